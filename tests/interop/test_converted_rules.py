"""A saved rule holds the import of its foreign estimator, and decides as the original does."""

import numpy as np
import pytest
from assertions import raises_naming
from serving_cases import (
    NUMERIC_NAMES,
    generate_customers,
    make_catboost,
    make_customer_pipeline,
    make_lightgbm,
    make_xgboost,
    save_and_load,
)
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from support import assert_close, assert_equal, generate_blobs

import oddsmith as od

TRAINING_FRAME, TRAINING_Y = generate_customers(300, seed=0)
FRAME, Y = generate_customers(400, seed=1)
NUMERIC_FRAME = FRAME[NUMERIC_NAMES].fillna(30)
ESTIMATORS = {
    "logistic": LogisticRegression(),
    "bayes": GaussianNB(),
    "forest": RandomForestClassifier(5, max_depth=3, random_state=0),
    "histogram": HistGradientBoostingClassifier(max_iter=5),
    "calibrated": CalibratedClassifierCV(GaussianNB(), method="isotonic", cv=2),
    "lightgbm": make_lightgbm(),
    "xgboost": make_xgboost(),
    "catboost": make_catboost(),
}
CALIBRATIONS = [None, "isotonic", "likelihood_ratio"]


def assert_same_rule(loaded, rule, X, tolerance=1e-9):
    assert isinstance(loaded.model_, od.ImportedModel)
    for actual, expected in [(loaded, rule), (loaded.at_prevalence(0.3), rule.at_prevalence(0.3))]:
        assert_equal(actual.predict(X), expected.predict(X))
        assert_close(actual.predict_proba(X), expected.predict_proba(X), tolerance)
        assert (actual.threshold_, actual.inclusive_) == (expected.threshold_, expected.inclusive_)


def make_thresholds():
    """Return functions whose cutoffs equal the scores of rows, inclusively or not."""
    cutoffs = [lambda curve, rate=rate: curve.constrained(max_fpr=rate) for rate in (0.2, 0.5)]
    return [*cutoffs, lambda curve: curve.neyman_pearson(0.3)]


@pytest.mark.parametrize("calibration", CALIBRATIONS)
@pytest.mark.parametrize("name", ESTIMATORS)
def test_prefit_rule_keeps_thresholds_among_tied_scores(name, calibration, tmp_path):
    # Class 1 of the model is the first label of the rule.
    training_frame = TRAINING_FRAME[NUMERIC_NAMES].fillna(30)
    model = clone(ESTIMATORS[name]).fit(training_frame, (TRAINING_Y == "left").astype(int))
    for threshold in make_thresholds():
        rule = od.DecisionRule(
            model, threshold, calibration=calibration, pos_label="left", cv="prefit"
        ).fit(NUMERIC_FRAME, Y)
        assert_same_rule(save_and_load(rule, tmp_path), rule, NUMERIC_FRAME)


@pytest.mark.parametrize("pos_label", ["left", "stayed"])
@pytest.mark.parametrize("name", ["logistic", "xgboost", "lightgbm"])
def test_cross_validated_pipeline_is_converted(name, pos_label, tmp_path):
    pipeline = make_customer_pipeline(ESTIMATORS[name])
    rule = od.DecisionRule(pipeline, od.Roc.max_f1, calibration="platt", pos_label=pos_label, cv=2)
    loaded = save_and_load(rule.fit(TRAINING_FRAME, TRAINING_Y), tmp_path)
    assert_same_rule(loaded, rule, FRAME)
    assert rule.model is pipeline
    assert_equal(loaded.probability(FRAME, "left"), loaded.predict_proba(FRAME)[:, 0])
    assert_equal(loaded.predict(FRAME.to_dict("records")), rule.predict(FRAME))
    assert_equal(save_and_load(loaded, tmp_path).predict(FRAME), rule.predict(FRAME))
    with raises_naming(ValueError, "imported", "prefit"):
        loaded.fit(FRAME, Y)


def test_weighted_search_over_pipeline_is_converted(tmp_path):
    pipeline = make_customer_pipeline(make_catboost())
    search = GridSearchCV(pipeline, {"catboostclassifier__depth": [2]}, scoring="accuracy", cv=2)
    rule = od.DecisionRule(search, pos_label="left")
    rule.fit(FRAME, Y, sample_weight=1 + np.arange(len(Y)) % 3)
    assert type(rule.model_.best_estimator_).__name__ == "WeightedPipeline"
    assert_same_rule(save_and_load(rule, tmp_path), rule, FRAME)


@pytest.mark.parametrize("calibration", CALIBRATIONS)
@pytest.mark.parametrize("model_type", [LogisticRegression, LinearDiscriminantAnalysis, GaussianNB])
def test_saturated_probabilities_keep_their_decisions(model_type, calibration, tmp_path):
    X, y = generate_blobs(400, class_count=2)
    model, X = model_type().fit(X, y), 20 * X
    assert (model.predict_proba(X)[:, 1] == 1).mean() > 0.1
    for threshold in make_thresholds():
        rule = od.DecisionRule(model, threshold, calibration=calibration, cv="prefit").fit(X, y)
        assert_same_rule(save_and_load(rule, tmp_path), rule, X)


def test_float32_source_keeps_thresholds_among_tied_scores(tmp_path):
    X = NUMERIC_FRAME.astype(np.float32)
    model = LogisticRegression().fit(X, Y)
    for threshold in make_thresholds():
        rule = od.DecisionRule(model, threshold, pos_label="left", cv="prefit").fit(X, Y)
        assert_same_rule(save_and_load(rule, tmp_path), rule, X, 2e-6)


def test_column_names_of_the_rule_are_kept(tmp_path):
    model = make_lightgbm().fit(NUMERIC_FRAME.to_numpy(), Y)
    rule = od.DecisionRule(model, pos_label="left", cv="prefit").fit(NUMERIC_FRAME, Y)
    loaded = save_and_load(rule, tmp_path)
    assert loaded.feature_names_in_.tolist() == NUMERIC_NAMES
    assert_equal(loaded.predict(NUMERIC_FRAME[NUMERIC_NAMES[::-1]]), rule.predict(NUMERIC_FRAME))


def test_model_that_reads_category_codes_is_rejected(tmp_path):
    model = make_lightgbm().fit(NUMERIC_FRAME.to_numpy(), Y)
    X = NUMERIC_FRAME.astype({"visits": "category"})
    rule = od.DecisionRule(model, pos_label="left", cv="prefit").fit(X, Y)
    with raises_naming(ValueError, "LGBMClassifier", "visits"):
        save_and_load(rule, tmp_path)


def test_nested_rule_is_converted(tmp_path):
    inner = od.DecisionRule(GaussianNB(), calibration="platt", pos_label="left", cv=2)
    rule = od.DecisionRule(inner, 0.3, pos_label="left").fit(NUMERIC_FRAME, Y)
    loaded = save_and_load(rule, tmp_path)
    assert_equal(loaded.predict(NUMERIC_FRAME), rule.predict(NUMERIC_FRAME))


def test_rule_around_knn_is_saved_only_without_tied_neighbors(tmp_path):
    X, y = generate_blobs(class_count=2)
    rule = od.DecisionRule(KNeighborsClassifier(), 0.5)
    assert_same_rule(save_and_load(rule.fit(X, y), tmp_path), rule, X + 0.1)
    with raises_naming(ValueError, "KNeighborsClassifier", "equal distances"):
        save_and_load(rule.fit(X.round(), y), tmp_path)
