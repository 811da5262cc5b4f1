"""Firth's penalized likelihood. With outliers it has local optima; the fit finds the global one."""

from itertools import product

import numpy as np
import pytest
from assertions import raises_naming
from logistic_helpers import fit_without_warning
from scipy.optimize import minimize
from scipy.special import expit
from support import TINY_X, TINY_Y, assert_close, generate_blobs

import oddsmith as od


def compute_objective(coefficients, X, y):
    """Return the negative log likelihood minus half the log determinant of the information."""
    design = np.c_[np.ones(len(X)), X]
    scores = design @ coefficients
    stds = np.sqrt(expit(scores) * expit(-scores))
    singular_values = np.linalg.svd(design * stds[:, None], compute_uv=False)
    return np.logaddexp(0, np.where(y, -scores, scores)).sum() - np.log(singular_values).sum()


def get_coefficients(model):
    return np.r_[model.intercept_, model.coef_[0]]


def test_firth_adds_one_half_to_each_cell_of_contingency_table():
    counts = np.array([9, 2, 0, 5])
    model = od.LogisticRegression(firth=True).fit([[0], [0], [1], [1]], [0, 1, 0, 1], counts)
    assert_close(model.probability([[0], [1]], 1), [2.5 / 12, 5.5 / 6], 1e-9)


def test_firth_solves_modified_score_equations():
    X, y = generate_blobs(40, 8, 2)
    p = fit_without_warning(X, y).probability(X, 1)
    design = np.c_[np.ones(40), X]
    weighted_design = design * np.sqrt(p * (1 - p))[:, None]
    leverages = (np.linalg.qr(weighted_design).Q ** 2).sum(axis=1)
    assert_close(design.T @ (y - p + leverages * (0.5 - p)), 0, 1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_polynomial_without_intercept_matches_orthonormal_basis(seed):
    X, y = generate_blobs(120, 12, 2, seed)
    X = np.c_[X[:, 1:], (X[:, :1] + 320) ** [1, 2, 3]]
    basis = np.linalg.qr(X).Q
    model = fit_without_warning(X, y, firth=True, fit_intercept=False)
    reference = fit_without_warning(basis, y, firth=True, fit_intercept=False)
    assert_close(model.predict_proba(X), reference.predict_proba(basis), 1e-7)


def test_firth_finds_optimum_with_larger_coefficients():
    rng = np.random.default_rng(44)
    X = rng.lognormal(size=(60, 8))
    y = (X - X.mean(axis=0)) @ rng.normal(size=8) > 0
    assert compute_objective(get_coefficients(fit_without_warning(X, y)), X, y) < -5


@pytest.mark.parametrize("outlier", [300, 1e4, 999_999, 1e10])
@pytest.mark.parametrize("feature_count", [1, 3])
def test_outlier_does_not_shrink_coefficients_of_separated_classes(outlier, feature_count):
    X = np.random.default_rng(0).standard_normal((200, feature_count))
    y = X.sum(axis=1) > 0
    model = fit_without_warning(np.r_[X, np.full((1, feature_count), outlier)], [*y, True])
    assert model.separated_
    assert_close(get_coefficients(model), get_coefficients(fit_without_warning(X, y)), 1e-7)


@pytest.mark.parametrize("outlier", [1e5, 1e7])
def test_firth_finds_lowest_of_four_local_minima(outlier):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((300, 2))
    y = rng.random(300) < expit(X @ [2, 0.25])
    X[:2] = outlier * np.eye(2)
    y[:2] = True

    def find_local_minimum(slope_scales):
        scales = np.r_[1, slope_scales]
        return minimize(
            lambda coefficients: compute_objective(coefficients * scales, X, y),
            [0.1, 1, 0.5],
            method="Nelder-Mead",
            options={"fatol": 1e-10},
        ).fun

    # At a local minimum, each outlier row is either saturated or has a score near 1.
    minima = [find_local_minimum(scales) for scales in product([1, 1 / outlier], repeat=2)]
    assert np.argmin(minima) == 1
    model = od.LogisticRegression(firth=True).fit(X, y)
    assert_close(compute_objective(get_coefficients(model), X, y), minima[1], 1e-8)


@pytest.mark.parametrize("refund_sigma", [1, 2])
def test_firth_finds_optimum_with_large_coefficient_of_separating_column(refund_sigma):
    """Any positive `refund` implies y = False, regardless of `price`."""
    for seed in range(60, 80):
        rng = np.random.default_rng(seed)
        price = rng.lognormal(3, 1.5, 300).round(2)
        refund = (rng.random(300) < 0.04) * rng.lognormal(5, refund_sigma, 300).round(2)
        X = np.c_[price, refund]
        y = (rng.random(300) < expit((price - 20) / 4)) & (refund == 0)
        initial_point = get_coefficients(od.LogisticRegression(l2=1e-6).fit(X, y))
        local_minimum = minimize(compute_objective, initial_point, (X, y), method="Nelder-Mead").fun
        coefficients = get_coefficients(fit_without_warning(X, y))
        assert compute_objective(coefficients, X, y) < local_minimum + 1e-6, seed


def test_one_hot_coding_of_rare_levels_matches_treatment_coding():
    frequencies = np.arange(1, 21) ** -2.0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        values = rng.choice(20, 500, p=frequencies / frequencies.sum())
        levels, codes = np.unique(values, return_inverse=True)
        X = np.c_[np.eye(len(levels))[codes], rng.lognormal(3, 2, 500)]
        y = rng.random(500) < 0.15
        expected = fit_without_warning(X[:, 1:], y).predict_proba(X[:, 1:])
        assert_close(fit_without_warning(X, y).predict_proba(X), expected, 1e-9)


@pytest.mark.parametrize("seed", [265, 500, 660, 770, 974, 2306, 4783, 5606])
def test_selection_among_nearly_equal_optima_is_invariant_to_row_order(seed):
    rng = np.random.default_rng(seed)
    X, y = generate_blobs(rng.integers(20, 300), rng.integers(4, 20), 2, seed)
    order = rng.permutation(len(y))
    expected = fit_without_warning(X, y).predict_proba(X)
    assert_close(fit_without_warning(X[order], y[order]).predict_proba(X), expected, 1e-9)


def test_firth_rejects_multiclass_labels():
    with raises_naming(od.DataError, "firth=True", "y", "0, 1, 2"):
        od.LogisticRegression(firth=True).fit(*generate_blobs())


def test_firth_rejects_additional_penalty():
    with raises_naming(ValueError, "firth=True", "l1", "l2"):
        od.LogisticRegression(firth=True, l2=1).fit(TINY_X, TINY_Y)
