"""The adapter respects a third-party estimator's methods, tags, parameters and priors."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from assertions import raises_naming
from interop.adapter_cases import (
    FRAME,
    SPLITTER,
    Y_STRINGS,
    X,
    Y,
    make_lightgbm,
    predict_through_rule,
)
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import get_tags
from support import assert_close

import oddsmith as od

# These have decision_function but not predict_proba.
parametrize_margin_classifiers = pytest.mark.parametrize(
    "estimator", [LinearSVC(), SVC(), make_pipeline(StandardScaler(), RidgeClassifier())], ids=repr
)


@pytest.mark.parametrize("pos_label", ["fraud", "ok"])
@parametrize_margin_classifiers
def test_decision_function_is_calibrated(estimator, pos_label):
    sign = 1 if pos_label == "ok" else -1
    fitted = clone(estimator).fit(X, Y_STRINGS)
    scores = sign * fitted.decision_function(X)
    out_of_fold_scores = sign * cross_val_predict(
        estimator, X, Y_STRINGS, cv=SPLITTER, method="decision_function"
    )
    for cv, training_scores in ((SPLITTER, out_of_fold_scores), ("prefit", scores)):
        expected = od.Platt().fit(training_scores, pos_label == Y_STRINGS).predict(scores)
        actual = predict_through_rule(fitted, pos_label=pos_label, calibration="platt", cv=cv)
        assert_close(actual, expected, 1e-3)


@parametrize_margin_classifiers
def test_decision_function_without_calibration_raises(estimator):
    with raises_naming(ValueError, "predict_proba", 'calibration="platt"'):
        predict_through_rule(estimator)


def test_set_params_replaces_step_before_setting_its_parameters():
    rule = od.DecisionRule(Pipeline([("step", GaussianNB())]))
    assert rule.set_params(model__step__C=3, model__step=LogisticRegression()).model["step"].C == 3


def test_input_tags_match_wrapped_model():
    models = [
        od.DecisionTree(),
        make_lightgbm(),
        od.from_sklearn(DecisionTreeClassifier().fit(X, Y)),
        od.LDA(),
        od.from_sklearn(GaussianNB().fit(X, Y)),
    ]
    for estimators in (models, map(od.DecisionRule, models)):
        allow_nan = [get_tags(estimator).input_tags.allow_nan for estimator in estimators]
        assert allow_nan == [True, True, True, False, False]
    assert get_tags(od.DecisionRule(SVC(kernel="precomputed"))).input_tags.pairwise


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("threshold", [od.Roc.max_f1, lambda curve: curve.neyman_pearson(0.2)])
def test_precomputed_distances_are_sliced_on_both_axes(threshold, convert):
    results = []
    for metric, table in (("euclidean", X), ("precomputed", convert(cdist(X, X)))):
        model = KNeighborsClassifier(metric=metric)
        rule = od.DecisionRule(model, threshold, calibration="platt", cv=2)
        comparison = od.compare({"model": make_pipeline(model), "rule": rule}, table, Y, cv=2)
        results.append([*comparison.proba.values(), rule.fit(table, Y).predict_proba(table)])
    assert_close(*results)
    with raises_naming(od.DataError, "X", "(300, 3)"):
        rule.fit(X, Y)


class UnnormalizedPriorsClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose `priors_` do not sum to 1."""

    def fit(self, X, y):
        self.model_ = od.LDA(priors=[0.25, 0.75]).fit(X, y)
        self.priors_ = [1, 3]
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


def test_priors_are_normalized_for_prevalence_shift():
    qda = QuadraticDiscriminantAnalysis(priors=[0.2, 0.6]).fit(X, Y)
    models = [UnnormalizedPriorsClassifier(), BernoulliNB(class_prior=[1, 3])]
    for model in (qda, od.from_sklearn(qda), *(model.fit(X, Y) for model in models)):
        shifted = od.DecisionRule(model, cv="prefit").fit(X, Y).at_prevalence(0.1)
        expected = od.shift_prevalence(model.predict_proba(X)[:, 1], 0.75, 0.1)
        assert_close(shifted.probability(X, 1), expected)


def test_splitter_that_requires_groups_raises():
    with raises_naming(ValueError, "splitter.split(X, y, groups)"):
        od.DecisionRule(GaussianNB(), calibration="platt", cv=GroupKFold()).fit(FRAME, Y)
