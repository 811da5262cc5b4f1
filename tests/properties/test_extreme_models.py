"""Models give valid probabilities for features, weights and penalties of any magnitude."""

from functools import partial

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from properties.invariants import (
    assert_consistent_predictions,
    assert_distributions,
    assert_in_range,
    assert_round_trip,
    assert_valid,
    assert_valid_coefficients,
    assert_valid_members,
    ignore_data_warnings,
    raises_from_oddsmith,
)
from properties.model_strategies import (
    MAX_BOUNDED_VALUE,
    bound_features,
    clip_features,
    clip_weights,
    make_model_cases,
    neighbor_datasets,
)
from properties.strategies import (
    MAX_FLOAT,
    MIN_SUBNORMAL,
    datasets,
    magnitudes,
    open_probabilities,
    probabilities,
    scale_example_count,
)
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from support import TINY_X, TINY_Y, TREE_MODELS, assert_close, generate_blobs

import oddsmith as od

pytestmark = ignore_data_warnings

MODEL_CASES = make_model_cases()


def fit_model(estimator, dataset):
    """Fit `estimator`, passing weights only if there are any, since KNN takes none."""
    options = {} if dataset.weights is None else {"sample_weight": dataset.weights}
    return estimator.fit(dataset.X, dataset.y, **options)


def has_bounded_values(values):
    if values is None:
        return True
    nonzero = abs(values[values != 0])
    return ((nonzero >= 1 / MAX_BOUNDED_VALUE) & (nonzero <= MAX_BOUNDED_VALUE)).all()


@pytest.mark.parametrize("name", MODEL_CASES)
@scale_example_count(0.2)
@given(st.data())
def test_fitted_model_is_valid(name, model_path, data):
    model, dataset = data.draw(MODEL_CASES[name])
    if isinstance(model, TREE_MODELS) and data.draw(st.booleans(), label="has_nan"):
        dataset.X[::3, 0] = dataset.queries[0] = np.nan
    fit_model(model, dataset)
    assert_consistent_predictions(model, dataset.X)
    assert_consistent_predictions(model, dataset.queries)
    assert_round_trip(model, dataset.X, model_path)
    assert_valid_members(model, dataset.queries)
    if has_bounded_values(dataset.X) and has_bounded_values(dataset.weights):
        assert_valid_coefficients(model)


@scale_example_count(0.6)
@given(st.one_of(MODEL_CASES[name] for name in ("LDA", "QDA", "NaiveBayes")))
def test_partial_fit_gives_valid_predictions(case):
    model, (X, y, weights, _) = case
    model = type(model)()
    for rows in (slice(1), slice(1, None)):
        model.partial_fit(
            X[rows], y[rows], np.unique(y), None if weights is None else weights[rows]
        )
    assert_consistent_predictions(model, X)


def make_cross_validation_cases(**options):
    """Return cases whose domain also contains each training fold and its test rows."""
    cases = make_model_cases(min_class_size=8, **options)
    # A fold can separate the classes.
    del cases["Logistic-overlapping"]
    # An outlier in the test rows can overflow when it is standardized by the training rows.
    cases["KNN-standardized"] = cases["KNN-standardized"].map(
        lambda case: (case[0], bound_features(case[1]))
    )
    return st.one_of(*cases.values())


def has_weight_in_every_fold(dataset):
    """Whether over half of each class has weight, so that both stratified folds have some."""
    if dataset.weights is None:
        return True
    return (2 * np.bincount(dataset.y, dataset.weights > 0) > np.bincount(dataset.y) + 1).all()


@scale_example_count(0.5)
@given(
    make_cross_validation_cases(max_class_count=2),
    st.sampled_from([0.5, od.Costs(fp=1, fn=9), lambda curve: curve.max_youden()]),
    st.sampled_from([None, "isotonic", "platt", "likelihood_ratio"]),
    open_probabilities,
)
def test_decision_rule_is_valid(model_path, case, threshold, calibration, prevalence):
    model, dataset = case
    assume(has_weight_in_every_fold(dataset))
    # The class totals are then within the limits of a curve.
    dataset = clip_weights(dataset, 1e-100, 1e100)
    rule = fit_model(od.DecisionRule(model, threshold, calibration=calibration, cv=2), dataset)
    assert_consistent_predictions(rule, dataset.queries)
    assert_round_trip(rule, dataset.X, model_path)
    if dataset.weights is None or np.ptp(np.log10(np.bincount(dataset.y, dataset.weights))) < 15:
        assert_consistent_predictions(rule.at_prevalence(prevalence), dataset.X)


def test_at_prevalence_rejects_a_training_prevalence_that_rounds_to_one():
    rule = od.DecisionRule(od.DecisionTree()).fit(
        TINY_X, TINY_Y, sample_weight=np.where(TINY_Y, 1, 1e-20)
    )
    with raises_from_oddsmith(od.DataError, "prevalence", 1):
        rule.at_prevalence(0.5)


@given(st.floats(-40, 40), st.floats(-30, -1))
def test_rule_at_a_tiny_prevalence_is_valid(x, exponent):
    rule = od.DecisionRule(od.LDA()).fit(TINY_X, TINY_Y).at_prevalence(10**exponent)
    assert_consistent_predictions(rule, [[x]])


@scale_example_count(0.5)
@given(make_cross_validation_cases(), st.none() | magnitudes)
def test_compare_is_valid(case, fp_cost):
    model, (X, y, _, _) = case
    is_binary = y.max() == 1
    costs = od.Costs(fp=fp_cost, fn=1) if fp_cost and is_binary else None
    # A tree accepts every dataset.
    comparison = od.compare({"model": model, "tree": od.DecisionTree()}, X, y, cv=2, costs=costs)
    assert_valid(comparison)
    assert_distributions(np.vstack(list(comparison.proba.values())))
    table = comparison.table()
    assert_in_range(table["auc"])
    assert_in_range([table["log_loss"], table["brier"]], 0, np.inf)


def test_compare_cost_interval_overflows_to_infinity():
    y = np.arange(8) % 2
    models = {"perfect": od.KNN(1), "constant": od.DecisionTree(min_samples_leaf=8)}
    costs = od.Costs(fp=MAX_FLOAT, fn=MAX_FLOAT)
    cv = [(np.arange(4), np.arange(4, 8))]
    table = od.compare(models, y[:, None], y, cv=cv, costs=costs).table()
    assert table["cost_diff_high"][1] == np.inf


@scale_example_count(0.5)
@given(
    MODEL_CASES["KNN"] | MODEL_CASES["KNN-standardized"],
    st.sampled_from(["log_loss", "brier", "error"]),
)
def test_tune_k_is_valid(case, scoring):
    knn, dataset = case
    options = knn.get_params()
    del options["n_neighbors"]
    tuning = od.tune_k(dataset.X, dataset.y, scoring=scoring, **options)
    assert_valid(tuning)
    assert_in_range(tuning.scores, 0, np.inf)
    assert_consistent_predictions(tuning.model, dataset.queries)


@pytest.mark.parametrize(
    "make_model",
    [
        partial(od.LDA, covariance="mle"),
        partial(od.QDA, covariance="mle"),
        partial(od.NaiveBayes, covariance="mle"),
        od.LogisticRegression,
        partial(od.DecisionTree, max_depth=2),
    ],
    ids=["LDA", "QDA", "NaiveBayes", "Logistic", "Tree"],
)
@scale_example_count(0.15)
@given(st.integers(-1070, 1010))
def test_predictions_are_invariant_to_weight_scale(make_model, exponent):
    X, y = generate_blobs(60, 2, 2)
    weights = np.arange(60) % 3 + 1.0
    expected = make_model().fit(X, y, weights).predict_proba(X)
    assert_close(
        make_model().fit(X, y, np.ldexp(weights, exponent)).predict_proba(X), expected, 1e-9
    )


def make_covariance(variances, correlation):
    sds = np.sqrt(variances)
    return np.where(np.eye(len(sds)), variances, np.outer(sds * correlation, sds))


@given(
    datasets(),
    st.lists(magnitudes.map(lambda variance: max(variance, 1e-290)), min_size=3, max_size=3),
    probabilities.map(lambda correlation: min(correlation, 0.999)),
)
def test_multivariate_normal_is_valid(dataset, variances, correlation):
    mean = dataset.X[0]
    variances = variances[: len(mean)]
    normal = od.MultivariateNormal(mean, make_covariance(variances, correlation))
    assert normal.mahalanobis([mean]) == 0
    # The squared distance is finite within 1e100 standard deviations.
    max_offsets = 1e100 * np.sqrt(variances)
    queries = dataset.queries.clip(mean - max_offsets, mean + max_offsets)
    for method in (normal.logpdf, normal.pdf, normal.mahalanobis):
        assert_valid(method(queries))


@pytest.mark.parametrize("correlation", [1.0, 1 - 2**-53])
@pytest.mark.parametrize("variances", [[1, 1], [1e-290, 1e300], [MIN_SUBNORMAL] * 2], ids=str)
def test_multivariate_normal_rejects_a_singular_covariance(variances, correlation):
    with raises_from_oddsmith(od.DataError, "cov", "positive definite"):
        od.MultivariateNormal([0, 0], make_covariance(variances, correlation))


def test_distance_that_overflows_has_zero_density_but_no_mahalanobis_distance():
    normal = od.MultivariateNormal([0], [[1e-290]])
    assert normal.logpdf([[1e300]]) == -np.inf
    assert normal.pdf([[1e300]]) == 0
    with raises_from_oddsmith(od.DataError, "X", "float64"):
        normal.mahalanobis([[1e300]])


def varies_within_classes(dataset):
    X, y, _, _ = dataset
    ranges = np.array([np.ptp(X[y == label], axis=0) for label in np.unique(y)])
    return (ranges > 1e-10 * abs(X).max(axis=0)).all()


# scikit-learn overflows or rejects the input outside these domains.
bounded_datasets = datasets(min_class_size=4).map(bound_features)
sklearn_cases = st.one_of(
    st.tuples(st.just(GaussianNB()), bounded_datasets.filter(varies_within_classes)),
    st.tuples(
        st.just(LinearDiscriminantAnalysis()), bounded_datasets.filter(varies_within_classes)
    ),
    st.tuples(st.just(LogisticRegression(max_iter=5)), bounded_datasets),
    st.tuples(st.just(KNeighborsClassifier(1)), neighbor_datasets()),
    st.tuples(
        st.just(DecisionTreeClassifier(random_state=0)),
        datasets().map(lambda each: each._replace(X=clip_features(each, 0, 1e35).X)),
    ),
)


@pytest.mark.filterwarnings("ignore:::sklearn", "ignore::sklearn.exceptions.ConvergenceWarning")
@scale_example_count(0.5)
@given(sklearn_cases)
def test_imported_model_is_valid(model_path, case):
    estimator, (X, y, _, queries) = case
    with np.errstate(all="ignore"):
        estimator = clone(estimator).fit(X, y)
    model = od.from_sklearn(estimator)
    assert_consistent_predictions(model, queries)
    assert_round_trip(model, X, model_path)
    with raises_from_oddsmith(ValueError, type(estimator).__name__, 'cv="prefit"'):
        model.fit(X, y)


@pytest.mark.parametrize(
    ("estimator_type", "attribute", "value", "fact"),
    [
        (LinearDiscriminantAnalysis, "coef_", np.inf, "coefficients"),
        (GaussianNB, "var_", np.inf, "variance"),
        (GaussianNB, "var_", 0, "variance"),
    ],
)
def test_from_sklearn_rejects_degenerate_parameters(estimator_type, attribute, value, fact):
    estimator = estimator_type().fit(TINY_X, TINY_Y)
    getattr(estimator, attribute)[0, 0] = value
    with raises_from_oddsmith(ValueError, estimator_type.__name__, fact):
        od.from_sklearn(estimator)
