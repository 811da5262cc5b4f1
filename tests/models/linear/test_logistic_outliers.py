"""`LogisticRegression` with outliers and sentinel values in X."""

import numpy as np
import pandas as pd
import pytest
from assertions import raises_naming
from logistic_helpers import (
    OVERLAPPING_LAST_PROBABILITY,
    OVERLAPPING_Y,
    compute_kkt_violation,
    compute_residuals,
    fit_without_warning,
)
from scipy.special import expit, softmax
from support import TINY_X, assert_close, assert_relatively_close, generate_blobs

import oddsmith as od


@pytest.mark.parametrize("outlier", [1e6, 999_999_999, 1e14, 1e100])
def test_correctly_classified_outlier_does_not_affect_probabilities(outlier):
    model = od.LogisticRegression().fit(np.r_[TINY_X, [[outlier]]], [*OVERLAPPING_Y, 1])
    assert_close(model.probability(TINY_X, 1)[-1], OVERLAPPING_LAST_PROBABILITY, 1e-9)


@pytest.mark.parametrize("class_count", [2, 4])
def test_correctly_classified_outlier_does_not_affect_standard_errors(class_count):
    X, y = generate_blobs(600, 2, class_count)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "shop": rng.choice(list("xyz"), 600)})
    weights = rng.integers(1, 4, 600)
    reference = od.LogisticRegression().fit(frame[1:], y[1:], weights[1:])
    frame.loc[0, "a"] = 999_999_999
    y[0] = reference.predict(frame[:1])[0]
    summary = od.LogisticRegression().fit(frame, y, weights).summary()
    assert_relatively_close(summary.coef, reference.summary().coef, 1e-8)
    assert_relatively_close(summary.se, reference.summary().se, 1e-8)


def test_outlier_row_does_not_make_columns_collinear():
    X = np.random.default_rng(0).standard_normal((2000, 2))
    y = (np.random.default_rng(1).random(2000) < expit(X @ [2, -2])).astype(int)
    X[0] = 99_999_999
    model = od.LogisticRegression().fit(X, y)
    assert_close(model.coef_, [[2, -2]], 0.1)
    assert compute_kkt_violation(model, X, y) < 1e-9


@pytest.mark.parametrize(
    ("class_count", "sentinel", "separable_seeds"),
    [
        (2, 999_999_999, [0]),
        (2, -99_999_999_999, [0, 16]),
        (3, 999_999_999, []),
        (3, -99_999_999_999, []),
    ],
)
def test_sentinel_in_two_columns_does_not_cause_false_separation(
    class_count, sentinel, separable_seeds
):
    """The data of `separable_seeds` are separable according to a linear program."""
    for seed in range(30):
        X, y = generate_blobs(300, 4, class_count, seed)
        X[0, 1:3] = sentinel
        assert fit_without_warning(X, y).separated_ == (seed in separable_seeds), seed


def test_sentinel_in_sparse_columns_does_not_cause_false_separation():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((3000, 4))
        y = rng.integers(3, size=3000)
        X[:, 1:3] *= rng.random((3000, 2)) < 0.01
        X[1, 1:3] = 99_999_999_999
        assert not fit_without_warning(X, y).separated_, seed


@pytest.mark.parametrize("is_outlier_in_indicator", [True, False])
def test_outlier_row_does_not_mask_separation(is_outlier_in_indicator):
    excluded_remainder = 1 if is_outlier_in_indicator else 0
    for seed in range(200):
        X, y = generate_blobs(200, 2, 2, seed)
        X[0] = 10 ** np.random.default_rng(seed).uniform(1, 11)
        y[0] = 1
        indicator = (y == 1) & (np.arange(200) % 9 != excluded_remainder)
        assert fit_without_warning(np.c_[X, indicator], y).separated_, seed


def compute_equal_slope_proba(X, y):
    """Fit three classes by Newton's method, with equal slopes of column 0 for classes 1 and 2."""
    # Axes: row, class, coefficient. Class 0 is the reference class.
    design = np.zeros((len(y), 3, 5))
    design[:, 1:, 0] = X[:, :1]
    design[:, 1, 1:3] = design[:, 2, 3:5] = np.c_[np.ones(len(y)), X[:, 1]]
    coefficients = np.zeros(5)
    for _ in range(30):
        proba = softmax(design @ coefficients, axis=1)
        centered = design - proba[:, None] @ design
        gradient = centered[np.arange(len(y)), y].sum(axis=0)
        if abs(gradient).max() < 1e-12 * len(y):
            return proba
        hessian = np.tensordot(proba[..., None] * centered, centered, axes=([0, 1], [0, 1]))
        coefficients += np.linalg.solve(hessian, gradient)
    raise AssertionError("The reference fit did not converge in 30 iterations.")


@pytest.mark.parametrize("row_count", [300, 20_000])
def test_sentinel_in_two_classes_constrains_their_slopes_to_be_equal(row_count):
    class_means = np.array([[0, 0], [0.7, 1], [1.5, -1]])
    for seed in range(5):
        rng = np.random.default_rng(seed)
        y = rng.integers(3, size=row_count)
        X = rng.standard_normal((row_count, 2)) + class_means[y]
        expected = compute_equal_slope_proba(X, y)
        for sentinel in (999_999_999, 99_999_999_999):
            model = od.LogisticRegression().fit(np.r_[X, [[sentinel, 0]] * 2], [*y, 1, 2])
            # Beyond the constraint, the two rows change the slopes by only about 1 / sentinel.
            assert_close(model.predict_proba(X), expected, 1e-6)


def test_maximum_likelihood_fit_with_outliers_is_invariant_to_row_order():
    separable_seeds = {41, 57, 101, 148}
    for seed in sorted(set(range(150)) - separable_seeds):
        rng = np.random.default_rng(seed)
        X, y = generate_blobs(200, 3, rng.integers(2, 5), seed)
        X[:3] = np.where(rng.random((3, 3)) < 0.6, 10 ** rng.uniform(7, 10, (3, 1)), X[:3])
        model = od.LogisticRegression().fit(X, y)
        reversed_model = od.LogisticRegression().fit(X[::-1], y[::-1])
        assert_close(model.predict_proba(X[3:]), reversed_model.predict_proba(X[3:]), 1e-7)


@pytest.mark.parametrize("params", [{"firth": True}, {"l2": 1e-16}], ids=str)
def test_penalized_fit_with_outliers_is_invariant_to_row_order(params):
    for seed in range(40):
        X, y = generate_blobs(200, 3, 2, seed)
        X[:3] = np.where(np.random.default_rng(seed).random((3, 3)) < 0.6, 1e10, X[:3])
        model = od.LogisticRegression(**params).fit(X, y)
        reversed_model = od.LogisticRegression(**params).fit(X[::-1], y[::-1])
        assert_close(model.predict_proba(X[3:]), reversed_model.predict_proba(X[3:]), 1e-5)


@pytest.mark.parametrize("class_count", [2, 3])
def test_small_l2_fit_with_outlier_satisfies_stationarity(class_count):
    X, y = generate_blobs(300, 2, class_count)
    # The outlier belongs to the class with the largest slope, so it is classified correctly.
    y[0] = 1 if class_count == 2 else fit_without_warning(X, y).coef_[:, 0].argmax()
    X[0, 0] = 1e9
    model = od.LogisticRegression(l2=1e-15).fit(X, y)
    assert model.probability(X[:1], y[0]) == 1
    gradient = compute_residuals(model, X[1:], y[1:]).T @ X[1:]
    assert_close(gradient, -1e-15 * X.var(axis=0) * model.coef_, 1e-8)


@pytest.mark.parametrize(("class_count", "column_indices"), [(2, [1, 2]), (3, [1, 2]), (4, [1])])
def test_optimum_beyond_float64_precision_raises_and_names_outlier(class_count, column_indices):
    X, y = generate_blobs(300, 3, class_count)
    X[7:9, column_indices] = 9.97e36
    y[7:9] = [0, 1]
    with raises_naming(od.DataError, "X", "9.97e+36", row=7) as raised:
        od.LogisticRegression().fit(X, y)
    assert any(f"column {index}" in str(raised.value) for index in column_indices)


INDICATOR_ENCODERS = {
    "is-missing": lambda is_missing: is_missing,
    "is-present": lambda is_missing: ~is_missing,
    "text": lambda is_missing: is_missing.astype(str),
    "reference-level": lambda is_missing: np.where(is_missing, "a", np.resize(["b", "c"], 1000)),
}


@pytest.mark.parametrize("encode_indicator", INDICATOR_ENCODERS.values(), ids=INDICATOR_ENCODERS)
@pytest.mark.parametrize("sentinel", [999_999, -999_999_999])
@pytest.mark.parametrize("missing_fraction", [0.05, 0.7])
@pytest.mark.parametrize("class_count", [2, 3])
def test_sentinel_value_has_no_effect_with_indicator_column(
    class_count, missing_fraction, sentinel, encode_indicator
):
    X, y = generate_blobs(1000, 2, class_count)
    is_missing = np.random.default_rng(1).random(1000) < missing_fraction

    def compute_proba(fill_value):
        x = np.where(is_missing, fill_value, X[:, 0])
        frame = pd.DataFrame({"x": x, "other": X[:, 1], "missing": encode_indicator(is_missing)})
        return od.LogisticRegression().fit(frame, y).predict_proba(frame)

    assert_close(compute_proba(sentinel), compute_proba(0), 1e-6)
