"""`from_sklearn` agrees with scikit-learn's two gradient boosters."""

import numpy as np
import pytest
from assertions import raises_naming
from booster_helpers import (
    CODE_VALUES,
    SPECIAL_VALUES,
    assert_agrees,
    assert_agrees_on_dtypes,
    assert_round_trips,
    generate_arrays,
    generate_frame,
    generate_queries,
    limit_openmp_threads,  # noqa: F401 - an autouse fixture
)
from booster_helpers import FLOAT64_TOLERANCE as TOLERANCE
from sklearn._loss import HalfBinomialLoss
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

import oddsmith as od


def fit_histogram_booster(X, y, **parameters):
    defaults = {"max_iter": 5, "max_leaf_nodes": 8, "min_samples_leaf": 5, "random_state": 0}
    return HistGradientBoostingClassifier(**defaults | parameters).fit(X, y)


def fit_exact_booster(X, y, **parameters):
    return GradientBoostingClassifier(**{"n_estimators": 5, "random_state": 0} | parameters).fit(
        X, y
    )


@pytest.mark.parametrize(
    ("class_count", "parameters"),
    [
        (2, {}),
        (3, {"class_weight": "balanced"}),
        (2, {"early_stopping": True, "tol": 1, "n_iter_no_change": 2}),
        (3, {"min_samples_leaf": 1000}),
    ],
)
def test_histogram_booster_agrees(class_count, parameters, tmp_path):
    X, y = generate_arrays(class_count)
    fitted = fit_histogram_booster(X, np.array(["c", "a", "b"])[y], **parameters)
    nodes = np.concatenate([tree.nodes for trees in fitted._predictors for tree in trees])
    queries = generate_queries(X, nodes[["feature_idx", "num_threshold"]].tolist())
    assert_agrees_on_dtypes(model := od.from_sklearn(fitted), fitted, queries, TOLERANCE)
    assert_round_trips(model, queries, tmp_path)


def test_histogram_booster_agrees_on_categories_of_an_array():
    X, y = generate_arrays()
    X[:, 3] = 0.5 * X[:, 3] - 1
    fitted = fit_histogram_booster(X, y, categorical_features=[3])
    queries = generate_queries(X, [], (*CODE_VALUES, np.nan))
    assert_agrees_on_dtypes(od.from_sklearn(fitted), fitted, queries, TOLERANCE)


@pytest.mark.parametrize("class_count", [2, 3])
def test_histogram_booster_agrees_on_category_columns(class_count, tmp_path):
    frame, y = generate_frame(class_count)
    fitted = fit_histogram_booster(frame, y)
    unseen = frame.assign(
        plan=frame["plan"].cat.rename_categories({"gold": "platinum"}),
        zone=frame["zone"].cat.rename_categories({30: 2}),
    )
    for X in (frame, unseen):
        assert_agrees(model := od.from_sklearn(fitted), fitted, X, TOLERANCE)
    assert_round_trips(model, unseen, tmp_path)


def test_histogram_booster_distinguishes_none_from_nan():
    values = np.array(["a", "b", None, np.nan] * 40, object)[:, None]
    fitted = fit_histogram_booster(values, [0, 1, 1, 0] * 40, categorical_features=[0])
    assert_agrees(od.from_sklearn(fitted), fitted, values, TOLERANCE)


@pytest.mark.parametrize(
    ("class_count", "parameters"),
    [
        (2, {}),
        (3, {"learning_rate": 0.7, "subsample": 0.5}),
        (2, {"loss": "exponential"}),
        (2, {"max_leaf_nodes": 6, "n_iter_no_change": 1, "tol": 1}),
        (3, {"init": "zero"}),
        (3, {"init": DummyClassifier(strategy="uniform")}),
        (2, {"min_samples_split": 1000}),
    ],
)
def test_exact_booster_agrees(class_count, parameters, tmp_path):
    X, y = generate_arrays(class_count, has_nan=False)
    fitted = fit_exact_booster(X, np.array(["c", "a", "b"])[y], **parameters)
    trees = [estimator.tree_ for estimator in fitted.estimators_.ravel()]
    splits = [pair for tree in trees for pair in zip(tree.feature, tree.threshold, strict=True)]
    queries = generate_queries(X, [pair for pair in splits if pair[0] >= 0], SPECIAL_VALUES)
    assert_agrees_on_dtypes(model := od.from_sklearn(fitted), fitted, queries, TOLERANCE)
    assert_round_trips(model, queries, tmp_path)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_exact_booster_rejects_non_finite_input(value):
    X, y = generate_arrays(has_nan=False)
    model = od.from_sklearn(fit_exact_booster(X, y))
    X[7, 2] = value
    with raises_naming(od.DataError, "column 2", row=7):
        model.predict(X)


@pytest.mark.parametrize(
    ("fit_booster", "label"), [(fit_histogram_booster, 0), (fit_exact_booster, 1)]
)
def test_label_agrees_at_a_score_of_zero(fit_booster, label):
    X = np.zeros((20, 1))
    fitted = fit_booster(X, [0, 1] * 10)
    assert not fitted.decision_function(X).any()
    assert set(od.from_sklearn(fitted).predict(X)) == set(fitted.predict(X)) == {label}


@pytest.mark.parametrize("init", [LogisticRegression(), DummyClassifier(strategy="stratified")])
def test_init_that_is_not_constant_is_rejected(init):
    with raises_naming(ValueError, "init", type(init).__name__):
        od.from_sklearn(fit_exact_booster(*generate_arrays(has_nan=False), init=init))


def test_custom_loss_is_rejected():
    with raises_naming(ValueError, "loss"):
        od.from_sklearn(fit_histogram_booster(*generate_arrays(), loss=HalfBinomialLoss()))
