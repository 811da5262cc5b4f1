"""The expected outcome of each model on datasets at the limits of float64.

These lie outside the domains in model_strategies.py, so the outcome depends on the model.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pytest
from assertions import raises_naming
from properties.invariants import (
    assert_consistent_predictions,
    assert_round_trip,
    assert_valid_coefficients,
    assert_valid_members,
    ignore_data_warnings,
    raises_from_oddsmith,
)
from properties.strategies import MAX_FLOAT, MIN_SUBNORMAL, SIGNED_MAGNITUDES
from support import generate_blobs

import oddsmith as od

pytestmark = ignore_data_warnings

MODELS = {
    "LDA": od.LDA,
    "QDA": od.QDA,
    "LDA-shrinkage": partial(od.LDA, shrinkage="auto"),
    "QDA-shrinkage": partial(od.QDA, shrinkage=0.1),
    "NaiveBayes": od.NaiveBayes,
    "Logistic": od.LogisticRegression,
    "Logistic-firth": partial(od.LogisticRegression, firth=True),
    "Logistic-l1": partial(od.LogisticRegression, l1=1),
    "Logistic-l2": partial(od.LogisticRegression, l2=1),
    "Tree": od.DecisionTree,
    "Forest": partial(od.RandomForest, 3),
    "KNN": partial(od.KNN, 1),
    "KNN-standardized": partial(od.KNN, 1, standardize=True),
}
UNSHRUNK = ["LDA", "QDA"]
QUADRATIC = ["QDA", "QDA-shrinkage", "NaiveBayes"]
GAUSSIAN = ["LDA", "LDA-shrinkage", *QUADRATIC]
UNPENALIZED = ["Logistic", "Logistic-firth"]
LOGISTIC = [*UNPENALIZED, "Logistic-l1", "Logistic-l2"]
TREE_BASED = ["Tree", "Forest"]
NEIGHBOR_BASED = ["KNN", "KNN-standardized"]

X, Y = generate_blobs(40, 2, 2)
ROW_INDICES = np.arange(40)
OUTLIER_ROW = 7
LOG_UNIFORM = 10 ** np.random.default_rng(0).uniform(-300, 300, X.shape)
EDGE_VALUES = np.resize(SIGNED_MAGNITUDES, 40)
SEPARATED_X = np.c_[X[:, 0], Y + X[:, 1] / 100]


def replace_column(values):
    return np.c_[X[:, 0], np.broadcast_to(values, len(X))]


def insert_outlier(value):
    return replace_column(np.where(ROW_INDICES == OUTLIER_ROW, value, X[:, 1]))


@dataclass(frozen=True)
class Case:
    """A dataset and the models that fail on it. Every other model must succeed."""

    X: np.ndarray | list
    y: np.ndarray | list
    weights: np.ndarray | list | None = None
    fit_errors: dict = field(default_factory=dict)
    """For each model whose `fit` raises a DataError, the facts that the message names."""
    coefficient_errors: list = field(default_factory=list)
    """The models that predict, but whose coefficients overflow in the units of X."""

    def fit(self, model_name):
        options = {} if self.weights is None else {"sample_weight": self.weights}
        return MODELS[model_name]().fit(self.X, self.y, **options)


def expect_error(model_names, *facts):
    return dict.fromkeys(model_names, facts)


SINGULAR_QDA = expect_error(["QDA"], "singular", "shrinkage")
SINGULAR = expect_error(UNSHRUNK, "singular", "shrinkage")
OUT_OF_SEARCH_RANGE = expect_error(NEIGHBOR_BASED, "X", 1)

CASES = {
    "outlier_1e20": Case(insert_outlier(1e20), Y),
    # A class's variance underflows beside the outlier, and Newton's method does not converge.
    "outlier_1e160": Case(
        insert_outlier(1e160), Y, fit_errors=expect_error(GAUSSIAN + UNPENALIZED, "X", 1, 1e160)
    ),
    "outlier_max": Case(
        insert_outlier(MAX_FLOAT),
        Y,
        fit_errors=expect_error(GAUSSIAN + UNPENALIZED, "X", 1, "1.79769e+308")
        | OUT_OF_SEARCH_RANGE,
    ),
    "one_class_huge": Case(
        replace_column(X[:, 1] * np.where(Y, 1e200, 1)),
        Y,
        fit_errors=expect_error(GAUSSIAN, "X", 1, "float64"),
    ),
    "one_class_tiny": Case(
        replace_column(X[:, 1] * np.where(Y, 1e-200, 1)), Y, fit_errors=SINGULAR_QDA
    ),
    "log_uniform": Case(
        X * LOG_UNIFORM,
        Y,
        fit_errors=SINGULAR_QDA,
        coefficient_errors=["QDA-shrinkage", "NaiveBayes"],
    ),
    "edge_values": Case(
        replace_column(EDGE_VALUES), Y, fit_errors=OUT_OF_SEARCH_RANGE, coefficient_errors=QUADRATIC
    ),
    "range_overflows": Case(
        replace_column(np.sign(X[:, 1]) * MAX_FLOAT),
        Y,
        fit_errors=SINGULAR_QDA | OUT_OF_SEARCH_RANGE,
        coefficient_errors=["QDA-shrinkage", "NaiveBayes"],
    ),
    "constant_max": Case(
        replace_column(MAX_FLOAT), Y, fit_errors=OUT_OF_SEARCH_RANGE, coefficient_errors=QUADRATIC
    ),
    # Linear coefficients are inversely proportional to the scale, quadratic ones to its square.
    "scale_1e300": Case(X * 1e300, Y, coefficient_errors=QUADRATIC),
    "scale_1e-200": Case(X * 1e-200, Y, coefficient_errors=QUADRATIC),
    "scale_subnormal": Case(X * 1e-310, Y, coefficient_errors=GAUSSIAN + LOGISTIC),
    "min_subnormal": Case(
        np.sign(X) * MIN_SUBNORMAL,
        Y,
        fit_errors=SINGULAR_QDA,
        coefficient_errors=[name for name in GAUSSIAN + LOGISTIC if name != "QDA"],
    ),
    "constant_within_classes": Case(replace_column(Y), Y, fit_errors=SINGULAR),
    "one_row_per_class": Case([[0], [2]], [0, 1], fit_errors=SINGULAR),
    "three_rows": Case([[0, 1], [2, 5], [3, 3]], [0, 1, 1], fit_errors=SINGULAR),
    "weights_zero": Case(
        X,
        Y,
        np.zeros(40),
        fit_errors=expect_error(GAUSSIAN + LOGISTIC + TREE_BASED, "sample_weight", "zero"),
    ),
    "weights_max": Case(
        X,
        Y,
        np.full(40, MAX_FLOAT),
        fit_errors=expect_error(LOGISTIC + TREE_BASED, "sample_weight", "float64"),
    ),
    "weights_subnormal": Case(X, Y, np.full(40, MIN_SUBNORMAL)),
    "weights_outlier": Case(X, Y, np.where(ROW_INDICES == OUTLIER_ROW, 1e300, 1)),
    "weights_log_uniform": Case(X, Y, LOG_UNIFORM[:, 0]),
    "weights_edge_values": Case(X, Y, abs(EDGE_VALUES).clip(max=1e300), fit_errors=SINGULAR_QDA),
    "weights_one_class_zero": Case(X, Y, Y.astype(float)),
    "weights_one_class_tiny": Case(X, Y, np.where(Y, 1e-300, 1), fit_errors=SINGULAR_QDA),
    "weights_huge_and_separated": Case(SEPARATED_X, Y, np.full(40, 1e300)),
    "weights_make_variance_underflow": Case(
        [[-2, 2], [1, 0], [2, -3]],
        [1, 1, 0],
        [1e20, MIN_SUBNORMAL, 1e20],
        fit_errors=expect_error([*UNSHRUNK, "QDA-shrinkage"], "singular", "shrinkage"),
    ),
}


def parametrize_pairs(predicate):
    """Parametrize over the cases and models for which `predicate(case, model_name)` is true."""
    pairs = [
        pytest.param(case, model_name, id=f"{case_name}-{model_name}")
        for case_name, case in CASES.items()
        for model_name in MODELS
        if (case.weights is None or model_name not in NEIGHBOR_BASED)  # KNN takes no weights.
        and predicate(case, model_name)
    ]
    return pytest.mark.parametrize(("case", "model_name"), pairs)


@parametrize_pairs(lambda case, name: name not in case.fit_errors)
def test_fit_gives_valid_predictions(case, model_name, model_path):
    model = case.fit(model_name)
    assert_consistent_predictions(model, case.X)
    assert_round_trip(model, case.X, model_path)
    assert_valid_members(model, case.X)
    if model_name not in case.coefficient_errors:
        assert_valid_coefficients(model)


@parametrize_pairs(lambda case, name: name in case.fit_errors)
def test_fit_raises_data_error(case, model_name):
    with raises_from_oddsmith(od.DataError, *case.fit_errors[model_name]):
        case.fit(model_name)


@parametrize_pairs(lambda case, name: name in case.coefficient_errors)
def test_overflowing_coefficients_raise_data_error(case, model_name):
    model = case.fit(model_name)
    with raises_from_oddsmith(od.DataError, "X", "float64"):
        model.boundary()
    if model_name not in QUADRATIC:
        with raises_from_oddsmith(od.DataError, "X", "float64"):
            _ = model.coef_
    if model_name in LOGISTIC:
        with raises_from_oddsmith(od.DataError, "X", "float64"):
            model.summary()


# The scale of the training rows, and the models whose score overflows for a query of 1e300.
OVERFLOWING_MODELS = {1: QUADRATIC, 1e-300: [*GAUSSIAN, *LOGISTIC, "KNN-standardized"]}
DISTANT_QUERIES = [[0, 0], [1e300, -1e300]]


@pytest.mark.parametrize(
    ("scale", "model_name"),
    [(scale, name) for scale, names in OVERFLOWING_MODELS.items() for name in names],
)
def test_query_whose_score_overflows_raises_data_error(scale, model_name):
    model = Case(X * scale, Y).fit(model_name)
    with raises_naming(od.DataError, "X", "float64", row=1):
        model.predict_proba(DISTANT_QUERIES)


@pytest.mark.parametrize(
    ("scale", "model_name"),
    [
        (scale, name)
        for scale, overflowing_names in OVERFLOWING_MODELS.items()
        for name in MODELS
        if name not in overflowing_names
    ],
)
def test_distant_query_with_a_finite_score_gives_valid_predictions(scale, model_name):
    assert_consistent_predictions(Case(X * scale, Y).fit(model_name), DISTANT_QUERIES)


def test_naive_bayes_score_overflows_when_huge_weights_shrink_a_zero_variance():
    model = od.NaiveBayes().fit([[0], [1]], [0, 1], [MAX_FLOAT, MAX_FLOAT])
    with raises_naming(od.DataError, "X", "float64", row=0):
        model.predict_proba([[-9]])


@pytest.mark.parametrize(
    ("X", "y"),
    [([[0, -MAX_FLOAT], [1.5, 1e-300], [3, 1e160]], [0, 1, 2]), ([[0], [2]], [0, 1])],
    ids=["three_classes", "two_classes"],
)
def test_lda_rejects_a_shrinkage_that_leaves_a_subnormal_variance(X, y):
    with raises_from_oddsmith(od.DataError, "shrinkage", "float64"):
        od.LDA(shrinkage=MIN_SUBNORMAL).fit(X, y)


def test_logistic_rejects_a_subnormal_l2_for_separated_classes():
    with raises_from_oddsmith(od.DataError, "l2", "float64"):
        od.LogisticRegression(l2=MIN_SUBNORMAL).fit(SEPARATED_X, Y)
