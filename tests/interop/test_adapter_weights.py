"""The adapter passes `sample_weight` through third-party pipelines, searches and ensembles."""

import pickle

import numpy as np
import pytest
from assertions import raises_naming
from interop.adapter_cases import (
    WEIGHTS,
    X,
    Y,
    make_search,
)
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import (
    AdaBoostClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, recall_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from support import assert_close, assert_equal

import oddsmith as od


@pytest.mark.parametrize("is_routing_enabled", [False, True])
def test_weights_are_passed_to_nested_pipelines(is_routing_enabled):
    pipeline = Pipeline([("scale", StandardScaler()), ("model", LogisticRegression())])
    expected = clone(pipeline).fit(X, Y, model__sample_weight=WEIGHTS).predict_proba(X)
    wrappers = [
        pipeline,
        make_search(pipeline, {"model__C": [1e-9, 1]}),
        make_search(pipeline, {"model": [LogisticRegression()]}, scoring="neg_log_loss"),
        make_pipeline(VotingClassifier([("model", pipeline)], voting="soft")),
        OneVsRestClassifier(pipeline),
    ]
    boosted = make_pipeline(AdaBoostClassifier(n_estimators=2, random_state=0))
    expected_boosted = clone(boosted[0]).fit(X, Y, WEIGHTS).predict_proba(X)
    with config_context(enable_metadata_routing=is_routing_enabled):
        for wrapper in wrappers:
            assert_close(od.DecisionRule(wrapper).fit(X, Y, WEIGHTS).predict_proba(X), expected)
        for wrapper in (boosted, make_search(boosted, {})):
            assert_close(
                od.DecisionRule(wrapper).fit(X, Y, WEIGHTS).predict_proba(X), expected_boosted
            )


@pytest.mark.parametrize("is_routing_enabled", [False, True])
def test_nested_estimator_without_weight_support_raises(is_routing_enabled):
    search = make_search(make_pipeline(KNeighborsClassifier()), {})
    with (
        config_context(enable_metadata_routing=is_routing_enabled),
        raises_naming(ValueError, "KNeighborsClassifier", "sample_weight"),
    ):
        od.DecisionRule(search).fit(X, Y, WEIGHTS)


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_weights_are_passed_to_scorer_of_classifier_without_routing(scoring):
    model = AdaBoostClassifier(n_estimators=2, random_state=0)
    expected = make_search(model, {}, scoring=scoring).fit(X, Y, sample_weight=WEIGHTS)
    rule = od.DecisionRule(make_search(make_pipeline(model), {}, scoring=scoring))
    fitted = pickle.loads(pickle.dumps(rule.fit(X, Y, WEIGHTS))).model_
    assert_close(fitted.best_score_, expected.best_score_)


def test_weights_follow_explicit_requests_and_are_passed_to_scorer():
    with config_context(enable_metadata_routing=True):
        model = od.LogisticRegression(l2=9).set_fit_request(sample_weight=True)
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=True), model)
        scorer = make_scorer(recall_score).set_score_request(sample_weight=True)
        expected = make_search(pipeline, {}, scoring=scorer).fit(X, Y, sample_weight=WEIGHTS)
        rule = od.DecisionRule(make_search(pipeline, {}, scoring="recall")).fit(X, Y, WEIGHTS)
    assert_close(rule.predict_proba(X), expected.predict_proba(X))
    assert rule.model_.best_score_ == expected.best_score_


def test_weights_are_passed_to_step_that_requests_an_alias():
    weights = np.where(Y, 3.0, 1.0)
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(LogisticRegression().set_fit_request(sample_weight="case_weight"))
        rule = od.DecisionRule(model).fit(X, Y, weights)
    assert_equal(rule.model_[-1].coef_, LogisticRegression().fit(X, Y, weights).coef_)
