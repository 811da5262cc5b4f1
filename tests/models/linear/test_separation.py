"""Detection of complete and quasi-complete separation, and the penalized fit that follows it."""

import numpy as np
import pandas as pd
import pytest
from assertions import warns_naming
from logistic_helpers import (
    THREE_CLASS_X,
    THREE_CLASS_Y,
    compute_kkt_violation,
    fit_without_warning,
)
from scipy.optimize import linprog
from support import TINY_X, TINY_Y, assert_close, assert_equal, generate_blobs

import oddsmith as od


def is_separable(X, y):
    """Test by linear programming if some direction increases a margin and decreases none."""
    design = np.c_[np.ones(len(X)), X]
    one_hot = np.eye(y.max() + 1)
    margins = np.array(
        [
            np.kron(one_hot[label] - other_class, row)
            for row, label in zip(design, y, strict=True)
            for other_class in one_hot
        ]
    )
    solution = linprog(-margins.sum(axis=0), -margins, np.zeros(len(margins)), bounds=(-1, 1))
    return -solution.fun > 1e-6


@pytest.mark.parametrize(
    "X",
    [TINY_X, TINY_X * 1e-9 + 1, np.array([[0], [1], [2], [2], [3], [4]])],
    ids=["complete", "small-scale", "quasi-complete"],
)
def test_binary_separation_warns_and_uses_firth_estimate(X):
    with warns_naming(od.SeparationWarning, "Firth", "'x0'"):
        model = od.LogisticRegression().fit(X, TINY_Y)
    firth_model = od.LogisticRegression(firth=True).fit(X, TINY_Y)
    assert model.separated_
    assert firth_model.separated_
    assert_equal(model.coef_, firth_model.coef_)
    assert np.isfinite([model.summary().coef, model.summary().se]).all()


def test_multiclass_separation_warns_and_uses_l2_penalty():
    with warns_naming(od.SeparationWarning, "l2=1", "'x0'"):
        model = od.LogisticRegression().fit(THREE_CLASS_X, THREE_CLASS_Y)
    assert_equal(model.coef_, od.LogisticRegression(l2=1).fit(THREE_CLASS_X, THREE_CLASS_Y).coef_)


@pytest.mark.parametrize(
    ("X", "y", "weight"),
    [(TINY_X, TINY_Y, 1 / 6), (THREE_CLASS_X, THREE_CLASS_Y, 1e-3)],
    ids=["binary", "multiclass"],
)
def test_fallback_fit_is_invariant_to_scale_of_fractional_weights(X, y, weight):
    model = fit_without_warning(X, y, np.full(len(y), weight))
    assert_close(model.coef_, fit_without_warning(X, y).coef_, 1e-8)


@pytest.mark.parametrize("class_count", [2, 3])
def test_separation_matches_linear_program_at_any_column_scale(class_count):
    rng = np.random.default_rng(class_count)
    separable_count = 0
    for _ in range(150):
        feature_count = rng.integers(1, 5)
        value_count = rng.integers(2, 6)
        row_count = rng.integers(8, 50)
        X = rng.integers(0, value_count, (row_count, feature_count)).astype(float)
        scores = X @ rng.standard_normal((feature_count, class_count))
        y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
        y[:class_count] = range(class_count)
        scales = 10.0 ** rng.integers(-9, 9, feature_count)
        expected = is_separable(X, y)
        assert fit_without_warning(X * scales, y).separated_ == expected
        separable_count += expected
    assert 20 < separable_count < 130


@pytest.mark.parametrize(
    ("row_count", "feature_count", "seed"), [(337, 18, 197), (205, 18, 1245), (290, 14, 3352)]
)
def test_separation_of_one_class_is_detected_at_any_offset(row_count, feature_count, seed):
    X, y = generate_blobs(row_count, feature_count, 5, seed)
    assert is_separable(X, y)
    for offset in range(0, 1000, 50):
        assert fit_without_warning(X + offset, y).separated_, offset


@pytest.mark.parametrize(
    ("row_count", "feature_count", "seed"),
    [(389, 18, 10025679), (350, 13, 40364), (299, 14, 73957)],
)
def test_likelihood_that_is_flat_within_rounding_error_is_separation(
    row_count, feature_count, seed
):
    """The first problem is only numerically separated: `is_separable` is false for it."""
    assert fit_without_warning(*generate_blobs(row_count, feature_count, 5, seed)).separated_


def test_separation_of_eight_classes_by_indicators_is_detected():
    """For a few seeds, a step diverges along a flat direction before the others have converged."""
    for seed in range(400):
        X, y = generate_blobs(100, 14, 8, seed)
        assert fit_without_warning(np.linspace(0, 2, 14) < X, y).separated_, seed


@pytest.mark.parametrize("class_count", [2, 3])
def test_separation_is_detected_if_step_leaves_zero_curvature(class_count):
    for seed in range(120):
        X, y = generate_blobs(300, 2, class_count, seed)
        X[:2] = 25
        y[:2] = [1, 0]
        indicator = (y == 1) & (np.arange(300) % 9 == 0)
        assert fit_without_warning(np.c_[X, indicator], y).separated_, seed


def test_separation_is_detected_with_more_features_than_rows():
    X = np.random.default_rng(0).standard_normal((100, 1500))
    assert fit_without_warning(X, np.arange(100) % 2).separated_


@pytest.mark.parametrize("level", ["a", "c"], ids=["reference-level", "other-level"])
def test_separation_by_two_row_level_is_detected_in_100000_rows(level):
    X, y = generate_blobs(100_000, 3, 2)
    frame = pd.DataFrame(X).assign(kind=np.where(X[:, 0] > 0, "b", "d"))
    frame.loc[np.flatnonzero(y == 0)[:2], "kind"] = level
    assert fit_without_warning(frame, y).separated_


def test_separated_polynomial_matches_centered_polynomial():
    x = np.arange(13.0, 25)[:, None]
    y = [0] * 6 + [1] * 6
    X = x ** [1, 2, 3, 4]
    centered_X = (x - 18) ** [1, 2, 3, 4]
    model = fit_without_warning(X, y)
    assert model.separated_
    expected = fit_without_warning(centered_X, y).predict_proba(centered_X)
    assert_close(model.predict_proba(X), expected, 1e-7)


def test_separation_is_independent_of_positive_weights():
    for seed in range(150):
        X, y = generate_blobs(150, 2, 3, seed)
        weights = np.exp(7 * np.random.default_rng(seed).standard_normal(150))
        expected = fit_without_warning(X, y).separated_
        assert fit_without_warning(X, y, weights).separated_ == expected, seed


def test_large_coefficient_is_not_separation():
    X = np.linspace(-1, 1, 20_001)[:, None]
    y = (X[:, 0] > 0).astype(int)
    y[[10_000, 10_001]] = [1, 0]
    model = od.LogisticRegression().fit(X, y)
    assert not model.separated_
    assert model.coef_[0, 0] > 10_000
    assert compute_kkt_violation(model, X, y) < 1e-14
