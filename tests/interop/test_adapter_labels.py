"""The adapter maps `pos_label` to the class 1 that a third-party estimator assumes."""

import numpy as np
import pytest
from assertions import raises_naming
from interop.adapter_cases import (
    SPLITTER,
    Y_STRINGS,
    X,
    Y,
    make_lightgbm,
    make_search,
    make_xgboost,
    predict_through_rule,
)
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, make_scorer, recall_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from support import assert_close

import oddsmith as od

# (negative label, positive label)
LABEL_PAIRS = [("ok", "fraud"), (1, 2), (2, 1), (-1, 1), (1, 0)]
# Estimators with a parameter that implicitly refers to class 1.
CLASS_ONE_ESTIMATORS = {
    "xgboost": make_xgboost(scale_pos_weight=6, monotone_constraints=(1, 1, 0)),
    "lightgbm": make_lightgbm(scale_pos_weight=6),
    "lightgbm alias": make_lightgbm(monotone_constraint=[1, 1, 0]),
    "histogram": HistGradientBoostingClassifier(max_iter=3, monotonic_cst=[1, 1, 0]),
    "nested": CalibratedClassifierCV(
        make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=2, monotonic_cst=[1] * 3)),
        cv=SPLITTER,
    ),
    "voting": VotingClassifier(
        [("a", make_lightgbm(scale_pos_weight=6)), ("b", GaussianNB())], voting="soft"
    ),
    "stacking": StackingClassifier([("model", make_lightgbm(scale_pos_weight=6))], cv=SPLITTER),
    "grid": make_search(make_lightgbm(), {"scale_pos_weight": [6]}),
    "scoring": make_search(GaussianNB(), {"var_smoothing": [100, 1e-9]}, scoring="recall"),
}


@pytest.mark.parametrize("estimator", CLASS_ONE_ESTIMATORS.values(), ids=CLASS_ONE_ESTIMATORS)
def test_class_one_parameters_apply_to_positive_class(estimator):
    expected = clone(estimator).fit(X, Y).predict_proba(X)[:, 1]
    for labels in LABEL_PAIRS:
        assert_close(predict_through_rule(estimator, np.take(labels, Y), labels[1]), expected, 1e-6)
    comparison = od.compare({"model": estimator}, X, Y_STRINGS, cv=SPLITTER, pos_label="fraud")
    train, test = next(SPLITTER.split(X))
    expected = clone(estimator).fit(X[train], Y[train]).predict_proba(X[test])
    assert_close(comparison.proba["model"][test], expected[:, ::-1], 1e-6)


def test_compare_requires_pos_label_for_class_one_parameter():
    with raises_naming(od.DataError, "scale_pos_weight", "'fraud', 'ok'", "pos_label"):
        od.compare({"model": make_xgboost(scale_pos_weight=6)}, X, Y_STRINGS)


def make_label_dependent_estimators(negative, positive):
    """Return estimators that mix parameters for class 1 with parameters that name labels."""
    constrained = DecisionTreeClassifier(max_depth=3, monotonic_cst=[1, 1, 0], random_state=0)
    class_weights = [{positive: 0.01, negative: 1}, {positive: 6, negative: 1}]
    priors = [0.9, 0.1] if positive < negative else [0.1, 0.9]

    def score_recall(estimator, X, y):
        return np.mean(estimator.predict(X)[y == positive] == positive)

    def score_probability(estimator, X, y):
        return estimator.predict_proba(X)[:, list(estimator.classes_).index(positive)].mean()

    scorers = [
        make_scorer(recall_score, pos_label=positive),
        make_scorer(od.roc_auc, response_method="predict_proba", pos_label=positive),
        score_recall,
        score_probability,
    ]
    candidates = [GaussianNB(priors=priors), od.LDA(priors={positive: 0.9, negative: 0.1})]
    return [
        make_lightgbm(scale_pos_weight=2, class_weight={positive: 6}),
        *(
            make_search(constrained, {"class_weight": class_weights}, scoring=scorer)
            for scorer in scorers
        ),
        *(
            make_search(
                Pipeline([("model", constrained)]),
                {"model": [constrained, candidate]},
                scoring=make_scorer(fbeta_score, beta=9, pos_label=positive),
            )
            for candidate in candidates
        ),
    ]


@pytest.mark.parametrize("labels", [("ok", "fraud"), (1, 0)])
def test_parameters_that_name_labels_are_remapped(labels):
    references = make_label_dependent_estimators(0, 1)
    estimators = make_label_dependent_estimators(*labels)
    for reference, estimator in zip(references, estimators, strict=True):
        original_repr = repr(estimator)
        expected = reference.fit(X, Y).predict_proba(X)[:, 1]
        assert_close(predict_through_rule(estimator, np.take(labels, Y), labels[1]), expected, 1e-9)
        assert repr(estimator) == original_repr


def test_estimator_without_class_one_parameters_receives_original_labels():
    rule = od.DecisionRule(make_lightgbm(class_weight={"fraud": 6}), pos_label="fraud")
    assert rule.fit(X, Y_STRINGS).model_.classes_.tolist() == ["fraud", "ok"]


@pytest.mark.parametrize("labels", LABEL_PAIRS[:4])
def test_prefit_model_maps_class_one_to_pos_label(labels):
    y = np.take(labels, Y)
    fitted = make_xgboost(scale_pos_weight=6).fit(X, Y)
    frozen = FrozenEstimator(fitted)
    expected = fitted.predict_proba(X)[:, 1]
    assert_close(predict_through_rule(fitted, y, labels[1], cv="prefit"), expected)
    assert_close(predict_through_rule(frozen, y, labels[1]), expected)
    comparison = od.compare({"model": frozen}, X, y, cv=2, pos_label=labels[1])
    assert_close(comparison.proba["model"][:, sorted(labels).index(labels[1])], expected)
    calibrated = CalibratedClassifierCV(frozen)
    assert_close(
        predict_through_rule(calibrated, y, labels[1]), calibrated.fit(X, Y).predict_proba(X)[:, 1]
    )


def test_prefit_model_is_not_remapped_if_y_has_same_labels():
    fitted = make_xgboost().fit(X, Y)
    assert_close(predict_through_rule(FrozenEstimator(fitted), Y, 0), fitted.predict_proba(X)[:, 0])


def test_prefit_model_with_inverted_label_encoding_raises():
    fitted = LogisticRegression().fit(X, 1 - Y)
    for estimator, cv in ((fitted, "prefit"), (FrozenEstimator(fitted), 5)):
        with raises_naming(od.DataError, "'ok'", "pos_label", "'fraud'"):
            predict_through_rule(estimator, cv=cv)
