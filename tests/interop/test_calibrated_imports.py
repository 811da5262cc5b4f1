"""`from_sklearn` for `CalibratedClassifierCV`."""

import numpy as np
import pytest
from assertions import raises_naming
from serving_cases import (
    assert_reproducible,
    generate_customers,
    make_catboost,
    make_customer_pipeline,
    make_lightgbm,
    make_xgboost,
)
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from support import assert_close, assert_equal, generate_blobs, use_threads

import oddsmith as od

ESTIMATORS = {
    "linear_svc": LinearSVC(),
    "hinge": SGDClassifier(random_state=0),
    "ridge": RidgeClassifier(),
    "scaled_logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "lda": LinearDiscriminantAnalysis(),
    "qda": QuadraticDiscriminantAnalysis(),
    "gaussian_bayes": GaussianNB(),
    "bernoulli_bayes": BernoulliNB(),
    "neighbors": KNeighborsClassifier(),
    "forest": RandomForestClassifier(3, max_depth=4, random_state=0),
    "histogram": HistGradientBoostingClassifier(max_iter=3),
    "lightgbm": make_lightgbm(),
    "xgboost": make_xgboost(),
    "catboost": make_catboost(),
    "nested": CalibratedClassifierCV(GaussianNB(), cv=2),
    "native": od.LDA(),
}
parametrize_methods = pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])


def assert_agreement(source, X, tolerance=1e-9):
    model = od.from_sklearn(source)
    assert_close(model.predict_proba(X), source.predict_proba(X), tolerance)
    assert_equal(model.predict(X), source.predict(X))
    return model


def calibrate_frozen(estimator, method, class_count):
    """Return the calibrated `estimator`, and rows that include those of its calibration."""
    X, y = generate_blobs(600, class_count=class_count)
    frozen = FrozenEstimator(estimator.fit(X[:200], y[:200]))
    return CalibratedClassifierCV(frozen, method=method, cv=2).fit(X[200:400], y[200:400]), X


@parametrize_methods
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_ensemble_agrees_with_source(name, class_count, method):
    X, y = generate_blobs(600, class_count=class_count)
    source = CalibratedClassifierCV(ESTIMATORS[name], method=method, cv=2).fit(X[:200], y[:200])
    assert_agreement(source, X, 2e-6 if name == "xgboost" else 1e-9)


@parametrize_methods
@pytest.mark.parametrize(
    ("estimator", "class_count"),
    [
        (GradientBoostingClassifier(loss="exponential", n_estimators=4), 2),
        (make_lightgbm(sigmoid=0.6), 2),
        (make_lightgbm(boosting_type="rf", subsample=0.6, subsample_freq=1), 2),
        (make_lightgbm(objective="multiclassova"), 3),
    ],
    ids=["exponential", "sigmoid", "rf", "one_vs_all"],
)
def test_frozen_booster_is_calibrated_on_its_raw_scores(estimator, class_count, method):
    assert_agreement(*calibrate_frozen(estimator, method, class_count))


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("linear_svc", "sigmoid"),
        ("neighbors", "isotonic"),
        ("forest", "temperature"),
        ("xgboost", "isotonic"),
    ],
)
def test_bits_do_not_depend_on_batch_threads_or_storage(name, method, tmp_path):
    X, y = generate_blobs(3200)
    estimator = make_pipeline(StandardScaler(), ESTIMATORS[name])
    source = CalibratedClassifierCV(estimator, method=method, cv=2).fit(X[:100], y[:100])
    model = od.from_sklearn(source)
    assert_reproducible(model, X, tmp_path)
    expected = model.predict_proba(X)
    with use_threads(3):
        assert_equal(model.probability(X, 1), expected[:, 1])
    assert_close(np.exp(model.predict_log_proba(X)), expected)


@pytest.mark.parametrize("ensemble", [True, False])
@pytest.mark.parametrize("is_inside", [True, False])
def test_pipeline_may_be_inside_or_outside(is_inside, ensemble):
    def calibrate(estimator):
        return CalibratedClassifierCV(estimator, cv=2, ensemble=ensemble)

    if is_inside:
        source = calibrate(make_customer_pipeline(LinearSVC()))
    else:
        source = make_customer_pipeline(calibrate(LinearSVC()))
    queries, _ = generate_customers(100, seed=1)
    model = assert_agreement(source.fit(*generate_customers(200, seed=0)), queries)
    assert_equal(model.predict_proba(queries.to_dict("records")), model.predict_proba(queries))


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize("class_count", [3, 4])
@pytest.mark.parametrize("name", ["linear_svc", "gaussian_bayes"])
def test_member_may_lack_a_class(name, class_count, method):
    X, y = generate_blobs(400, class_count=class_count)
    even, odd = np.arange(0, 400, 2), np.arange(1, 400, 2)
    splits = [(even, odd), (odd[y[odd] != 1], even)]
    source = CalibratedClassifierCV(ESTIMATORS[name], method=method, cv=splits).fit(X, y)
    assert_agreement(source, X + 0.01)


@parametrize_methods
def test_qda_scores_agree_far_from_every_class(method):
    source, X = calibrate_frozen(QuadraticDiscriminantAnalysis(), method, 3)
    queries = X * np.geomspace(1, 1000, len(X))[:, None]
    assert source.estimator.decision_function(queries).max(axis=1).min() < -1e4
    assert_close(
        od.from_sklearn(source).predict_proba(queries), source.predict_proba(queries), 1e-9
    )


def test_members_determine_the_valid_values():
    forest, X = calibrate_frozen(RandomForestClassifier(2, random_state=0), "sigmoid", 2)
    linear, _ = calibrate_frozen(LinearSVC(), "sigmoid", 2)
    X[3, 1] = np.nan
    assert_agreement(forest, X)
    with raises_naming(od.DataError, "column 1", row=3):
        od.from_sklearn(linear).predict(X)
    X[5, 2] = np.inf
    with raises_naming(od.DataError, "column 2", row=5):
        od.from_sklearn(forest).predict(X)


def test_unsupported_configurations_are_rejected():
    with raises_naming(ValueError, "SVC"):
        od.from_sklearn(calibrate_frozen(SVC(), "sigmoid", 2)[0])
    one_vs_all = make_catboost(loss_function="MultiClassOneVsAll")
    with raises_naming(ValueError, "temperature", "one-vs-all"):
        od.from_sklearn(calibrate_frozen(one_vs_all, "temperature", 3)[0])
    with raises_naming(od.NotFittedError, "CalibratedClassifierCV"):
        od.from_sklearn(CalibratedClassifierCV())
