"""`LogisticRegression`: convergence, penalties, collinearity, weights and outputs."""

import numpy as np
import pandas as pd
import pytest
from assertions import raises_naming
from logistic_helpers import (
    OVERLAPPING_LAST_PROBABILITY,
    OVERLAPPING_Y,
    compute_kkt_violation,
)
from scipy.special import expit
from support import TINY_X, assert_close, assert_equal, assert_relatively_close, generate_blobs

import oddsmith as od


@pytest.fixture(scope="module")
def wide_data():
    return np.random.default_rng(0).standard_normal((100, 20_000)), np.arange(100) % 2


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e5), (1e-4, 0), (1, 1e12), (1e250, 0)])
def test_fit_is_invariant_to_scale_and_offset(scale, offset):
    X = TINY_X * scale + offset
    model = od.LogisticRegression().fit(X, OVERLAPPING_Y)
    assert_close(model.probability(X, 1)[-1], OVERLAPPING_LAST_PROBABILITY)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("l1", "l2"), [(0, 1), (0, 1e-3), (2, 0), (0.05, 0), (0.5, 3)])
@pytest.mark.parametrize(
    ("row_count", "feature_count", "class_count"),
    [(300, 6, 2), (300, 9, 4), (60, 400, 2), (90, 150, 3)],
)
def test_penalized_fit_satisfies_kkt_conditions(
    row_count, feature_count, class_count, l1, l2, fit_intercept
):
    X, y = generate_blobs(row_count, feature_count, class_count)
    X[:, 1] = X[:, 0] + 1e-3 * X[:, 1]
    model = od.LogisticRegression(l1=l1, l2=l2, fit_intercept=fit_intercept).fit(X, y)
    assert compute_kkt_violation(model, X, y) < 1e-10
    assert np.isnan(model.summary().p_value).all()
    assert not model.separated_


@pytest.mark.parametrize("penalties", [{"l2": 1}, {"l1": 1}, {"l1": 0.1, "l2": 10}], ids=str)
def test_penalized_fit_of_20000_features_satisfies_kkt_conditions(wide_data, penalties):
    X, y = wide_data
    assert compute_kkt_violation(od.LogisticRegression(**penalties).fit(X, y), X, y) < 1e-10


def test_unpenalized_fit_rejects_too_many_coefficients(wide_data):
    with raises_naming(od.DataError, "8,192", "20,001", "l2"):
        od.LogisticRegression().fit(*wide_data)


def test_large_l1_produces_exact_zeros():
    X, y = generate_blobs(200, 300, 2)
    assert 0 < np.count_nonzero(od.LogisticRegression(l1=30).fit(X, y).coef_) < 60
    null_model = od.LogisticRegression(l1=1e9).fit(X[:150], y[:150])
    assert_equal(null_model.coef_, 0)
    assert_close(null_model.probability(X, 1), y[:150].mean())


def test_l1_fit_converges_after_step_saturates_rare_indicator():
    for seed in range(0, 400, 2):
        rng = np.random.default_rng(seed)
        amount = rng.lognormal(3, 2.5, 500)
        dummy = rng.random(500) < 0.3
        y = rng.random(500) < expit(4 * dummy + 0.002 * amount - 6)
        y[0] = True
        X = np.c_[dummy, amount, np.arange(500) == 0]
        weights = rng.lognormal(0, 2, 500)
        model = od.LogisticRegression(l1=0.1).fit(X, y, weights)
        stds = np.sqrt(np.cov(X.T, aweights=weights, ddof=0).diagonal())
        gradient = (weights * (y - model.probability(X, True))) @ X / stds
        is_active = model.coef_[0] != 0
        assert_close(gradient[is_active], 0.1 * np.sign(model.coef_[0, is_active]), 1e-5)


def test_ill_conditioned_polynomial_matches_centered_polynomial():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 2, (3000, 1))
    y = rng.random(3000) < expit(np.sin(9 * x[:, 0]))
    X = x ** np.arange(1, 6)
    centered_X = (2 * x - 3) ** np.arange(1, 6)
    expected = od.LogisticRegression().fit(centered_X, y).predict_proba(centered_X)
    assert_close(od.LogisticRegression().fit(X, y).predict_proba(X), expected, 1e-9)


@pytest.mark.parametrize("copy_count", [1, 2])
def test_cubic_in_year_matches_standardized_cubic(copy_count):
    rng = np.random.default_rng(0)
    year = rng.integers(1990, 2021, (5000, 1)).astype(float)
    z = (year - 2005) / 9
    y = rng.random(5000) < expit(z**3 - 2 * z)[:, 0]
    X = np.tile(year ** [1, 2, 3], copy_count)
    standardized_X = z ** [1, 2, 3]
    model = od.LogisticRegression().fit(X, y)
    reference = od.LogisticRegression().fit(standardized_X, y)
    assert_close(model.predict_proba(X), reference.predict_proba(standardized_X), 1e-7)
    assert_relatively_close(model.summary().z[3], reference.summary().z[3], 1e-6)
    assert_relatively_close(model.coef_[0, :3], model.coef_[0, -3:], 1e-6)


@pytest.mark.parametrize(("dtype", "offset"), [("float32", 0), ("float64", 0), ("float64", 1e9)])
def test_rounded_sum_is_treated_as_collinear(dtype, offset):
    X = (np.random.default_rng(0).standard_normal((900, 3)) + offset).astype(dtype)
    model = od.LogisticRegression().fit(np.c_[X, X.sum(axis=1)], np.arange(900) % 2)
    assert abs(model.coef_).max() < 1


def test_collinear_columns_are_projected_symmetrically():
    model = od.LogisticRegression().fit(np.c_[TINY_X, 2 * TINY_X, np.full(6, 7)], OVERLAPPING_Y)
    reference = od.LogisticRegression().fit(TINY_X, OVERLAPPING_Y)
    assert_close(
        model.predict_proba([[3, 6, 1e5], [3, 0, 7]]), reference.predict_proba([[3], [1.5]])
    )
    assert_close(model.summary().z[:3], reference.summary().z[[0, 1, 1]], 1e-8)
    assert model.coef_[0, 2] == 0
    assert np.isnan(model.summary().se[3])


@pytest.mark.parametrize("params", [{}, {"l2": 2}, {"l1": 2}, {"firth": True}], ids=str)
def test_integer_weights_are_equivalent_to_repeated_rows(params):
    X, y = generate_blobs(120, 3, 2)
    weights = np.arange(120) % 4
    X[0] = 1e200  # Row 0 has zero weight.
    model = od.LogisticRegression(**params).fit(X, y, weights)
    reference = od.LogisticRegression(**params).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_close(model.summary().coef, reference.summary().coef, 1e-8)
    assert_close(model.summary().se, reference.summary().se, 1e-8)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_weight_scale_affects_only_standard_errors(scale):
    X, y = generate_blobs()
    summary = od.LogisticRegression().fit(X, y, np.full(200, scale)).summary()
    expected = od.LogisticRegression().fit(X, y, np.full(200, 1)).summary()
    assert_close(summary.coef, expected.coef, 1e-9)
    assert_relatively_close(summary.se * scale**0.5, expected.se, 1e-8)


@pytest.mark.parametrize("label", [0, 1, 2])
def test_zero_weight_class_has_zero_probability(label):
    X, y = generate_blobs()
    has_weight = y != label
    proba = od.LogisticRegression().fit(X, y, has_weight).predict_proba(X)
    expected = od.LogisticRegression().fit(X[has_weight], y[has_weight]).predict_proba(X)
    assert_equal(proba[:, label], 0)
    assert_close(np.delete(proba, label, axis=1), expected)


def test_boundary_is_linear_and_matches_probability_threshold():
    X, y = generate_blobs(200, 4, 2)
    model = od.LogisticRegression().fit(X, y)
    boundary = model.boundary(0.2)
    assert_equal(X @ boundary.linear + boundary.constant >= 0, model.probability(X, 1) >= 0.2)
    assert boundary.n_coefficients == 5
    assert not boundary.quadratic.any()


def test_log_probabilities_are_accurate_in_tails():
    model = od.LogisticRegression().fit(*generate_blobs(200, 4, 2))
    query = 1e3 * model.coef_
    log_odds = query @ model.coef_[0] + model.intercept_
    assert_relatively_close(model.predict_log_proba(query)[0, 0], -log_odds[0])


def test_summary_converts_to_table_and_text():
    summary = od.LogisticRegression().fit(*generate_blobs(200, 2)).summary()
    assert summary.terms == ["(Intercept)", "x0", "x1"]
    assert pd.DataFrame(summary.table())["class"].tolist() == [1, 1, 1, 2, 2, 2]
    assert str(summary).splitlines()[0].split() == ["class", "term", "coef", "se", "z", "p_value"]
