"""`LDA`, `QDA` and `NaiveBayes` on inputs with known results."""

import numpy as np
import pandas as pd
import pytest
from assertions import raises_naming
from gaussian_helpers import (
    get_covariance,
    parametrize_discriminant_class,
    parametrize_gaussian_class,
    raises_naming_columns,
)
from sklearn.datasets import load_breast_cancer
from support import (
    TINY_POSTERIOR,
    TINY_X,
    TINY_Y,
    assert_close,
    assert_equal,
    assert_relatively_close,
    generate_blobs,
)

import oddsmith as od

# P(1 | x = 3) after a fit to X6 and Y6 with covariance="mle".
MLE_POSTERIOR = 0.9046505351008905


@parametrize_gaussian_class
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-2, 0), (1e-5, 0), (1, 1e9)])
def test_posterior_is_invariant_to_scale_and_offset(model_class, scale, offset):
    X = TINY_X * scale + offset
    query = [[3 * scale + offset]]
    assert_close(model_class().fit(X, TINY_Y).probability(query, 1), TINY_POSTERIOR)
    assert_close(model_class(covariance="mle").fit(X, TINY_Y).probability(query, 1), MLE_POSTERIOR)


@parametrize_gaussian_class
def test_large_offset_preserves_precision_of_fractional_means(model_class):
    X, y = generate_blobs(3000)
    X = X.round()
    shifted_X = X + 2.0**50
    expected = model_class().fit(X, y).predict_proba(X)
    assert_close(model_class().fit(shifted_X, y).predict_proba(shifted_X), expected)


@parametrize_gaussian_class
def test_float32_input_is_accumulated_in_float64(model_class):
    X = np.tile(np.float32([1000, 1001]), 500_000)[:, None]
    model = model_class(covariance="mle").fit(X, np.arange(1_000_000) // 500_000)
    assert_close(model.means_, 1000.5)
    assert_close(get_covariance(model), 0.25)


@parametrize_gaussian_class
def test_distant_class_preserves_precision_of_other_classes(model_class):
    X, y = generate_blobs(300, 4)
    is_distant = y == 2
    model = model_class().fit(X + 1e8 * is_distant[:, None], y)
    reference = model_class().fit(X + 1e3 * is_distant[:, None], y)
    queries = X[~is_distant]
    assert_close(model.predict_proba(queries), reference.predict_proba(queries), 1e-6)


def test_log_probabilities_are_accurate_in_tails():
    lda = od.LDA(covariance="mle").fit(TINY_X, TINY_Y)
    assert_relatively_close(lda.predict_log_proba([[12]]), [[-42.75, -np.exp(-42.75)]])
    assert_close(od.NaiveBayes().fit(TINY_X, TINY_Y).predict_log_proba([[100]])[0, 0], -292.5)
    assert_close(od.QDA().fit(TINY_X, TINY_Y).predict_log_proba([[1000]])[0, 0], -2992.5)


@parametrize_gaussian_class
def test_equal_variances_cause_no_cancellation_for_extreme_queries(model_class):
    log_proba = model_class().fit(TINY_X, TINY_Y).predict_log_proba([[1e12], [1e17]])
    assert_relatively_close(log_proba[:, 0], [7.5 - 3e12, -3e17])

    uninformative_column = [0, 1, 0, 0, 1, 0]
    model = model_class().fit(np.c_[TINY_X, uninformative_column], TINY_Y)
    tolerance = 1e-6 if model_class is od.LDA else 1e-12
    assert_close(model.probability([[3, 999_999_999], [3, 0]], 1), TINY_POSTERIOR, tolerance)


def test_naive_bayes_variance_is_independent_of_other_columns():
    X = np.c_[TINY_X, np.tile([-1e6, 0, 1e6], 2)]
    assert_close(od.NaiveBayes().fit(X, TINY_Y).probability([[3, 0]], 1), TINY_POSTERIOR)


def test_naive_bayes_variance_is_independent_of_other_classes():
    X = np.r_[TINY_X, [[-1e6], [1e6]]]
    y = np.r_[TINY_Y, 2, 2]
    assert od.NaiveBayes().fit(X, y).var_[0, 0] == 1
    assert od.NaiveBayes().partial_fit(X[:2], y[:2]).partial_fit(X[2:], y[2:]).var_[0, 0] == 1


def test_zero_variance_is_replaced_by_total_variance_over_row_count():
    X = np.array([[2.0], [2], [2], [3], [4], [8]])
    assert_close(od.NaiveBayes().fit(X, TINY_Y).var_, [[X.var(ddof=1) / 3], [7]])
    assert_close(
        od.LDA(shrinkage=0.5).fit(TINY_Y[:, None], TINY_Y).covariance_,
        [[0.5 * TINY_Y.var(ddof=1) / 6]],
    )


@parametrize_gaussian_class
@pytest.mark.parametrize("constant", [0, 0.1, 1e9 + 0.1])
def test_constant_column_is_ignored(model_class, constant):
    model = model_class().fit(np.c_[TINY_X, np.full(6, constant)], TINY_Y)
    assert_close(model.predict_proba([[3, 1e5]]), [[1 - TINY_POSTERIOR, TINY_POSTERIOR]])


@parametrize_gaussian_class
def test_extreme_query_in_constant_column_does_not_overflow(model_class):
    model = model_class().fit(np.c_[np.full(6, 1e-300), TINY_X], TINY_Y)
    assert_close(model.probability([[1e300, 3]], 1), TINY_POSTERIOR)


@parametrize_gaussian_class
def test_posterior_equals_prior_if_all_columns_are_constant(model_class):
    model = model_class().fit(np.ones((4, 2)), [0, 1, 1, 1])
    assert_close(model.predict_proba([[5, 6]]), [[0.25, 0.75]])


@parametrize_discriminant_class
def test_collinear_columns_are_projected_symmetrically(model_class):
    model = model_class().fit(np.c_[TINY_X, 2 * TINY_X], TINY_Y)
    swapped_model = model_class().fit(np.c_[2 * TINY_X, TINY_X], TINY_Y)
    assert_close(model.probability([[3, 6]], 1), TINY_POSTERIOR)
    assert_close(model.predict_proba([[3, 0]]), swapped_model.predict_proba([[0, 3]]))
    assert_close(model.predict_proba([[3, 0]]), model.predict_proba([[1.5, 3]]))


@parametrize_discriminant_class
def test_projection_is_orthogonal_in_standardized_coordinates(model_class):
    X, y = generate_blobs(400, 3)
    dummies = np.eye(3)[np.arange(400) % 7 % 3]
    X = np.c_[X, X @ [1e3, -2e3, 0.5e3], dummies]
    rank = 5
    means, stds = X.mean(axis=0), X.std(axis=0)
    queries = X[:40] + stds * np.random.default_rng(1).standard_normal((40, 7))
    standardized_X = (X - means) / stds
    basis = np.linalg.svd(standardized_X, full_matrices=False).Vh[:rank].T
    reference = model_class().fit(standardized_X @ basis, y)
    expected = reference.predict_proba((queries - means) / stds @ basis)
    assert_close(model_class().fit(X, y).predict_proba(queries), expected, 1e-9)


@parametrize_discriminant_class
def test_projection_handles_collinear_columns_across_cholesky_panels(model_class):
    X, y = generate_blobs(900, 100, 2)
    extended_X = np.c_[X, X @ np.random.default_rng(1).standard_normal((100, 80))]
    expected = model_class().fit(X, y).predict_proba(X)
    assert_close(model_class().fit(extended_X, y).predict_proba(extended_X), expected, 1e-9)


def test_qda_fits_ill_conditioned_full_rank_data():
    X, y = load_breast_cancer(return_X_y=True)
    assert od.QDA().fit(X, y).score(X, y) > 0.97


@parametrize_discriminant_class
def test_column_that_is_constant_within_classes_requires_shrinkage(model_class):
    X = pd.DataFrame({"noise": [3, 1, 4, 1, 5, 9], "leak": TINY_Y})
    with raises_naming(od.DataError, "singular", "'leak'", "shrinkage=0.1"):
        model_class().fit(X, TINY_Y)
    assert model_class(shrinkage=0.1).fit(X, TINY_Y).score(X, TINY_Y) == 1


def test_qda_singular_covariance_error_names_class_and_columns():
    X, y = generate_blobs(90, 4)
    X[y == 1, 3] = X[y == 1, 0] - X[y == 1, 2]
    with raises_naming_columns([0, 2, 3], "singular", "'b'"):
        od.QDA().fit(X, np.array(list("abc"))[y])


@pytest.mark.parametrize(
    "priors",
    [(0.9, 0.1), {1: 0.1, 0: 0.9}, pd.Series([0.1, 0.9], [1, 0])],
    ids=["tuple", "dict", "series"],
)
def test_priors_do_not_affect_pooled_covariance(priors):
    model = od.LDA(priors=priors, covariance="mle").fit([[0], [1], [2], [2], [4], [6]], TINY_Y)
    assert_close(model.probability([[3]], 1), 0.2146324865965302)


@pytest.mark.parametrize(
    ("model_class", "params"),
    [
        (od.LDA, {}),
        (od.QDA, {}),
        (od.NaiveBayes, {}),
        (od.LDA, {"shrinkage": "auto"}),
        (od.QDA, {"shrinkage": "auto"}),
    ],
)
def test_integer_weights_are_equivalent_to_repeated_rows(model_class, params):
    X, y = generate_blobs()
    weights = np.random.default_rng(0).integers(4, size=len(y))
    reference = model_class(**params).fit(X.repeat(weights, axis=0), y.repeat(weights))
    X[weights == 0] = 1e300
    model = model_class(**params).fit(X, y, weights)
    assert_close(model.predict_proba(X[weights > 0]), reference.predict_proba(X[weights > 0]))


@parametrize_gaussian_class
@pytest.mark.parametrize("scale", [1e-300, 1e-3, 1, 1e6])
def test_covariance_is_invariant_to_scale_of_fractional_weights(model_class, scale):
    X, y = generate_blobs(200, 5, 1)
    weights = np.random.default_rng(0).random(len(y))
    expected = np.cov(X.T, aweights=weights)
    if model_class is od.NaiveBayes:
        expected = expected.diagonal()
    assert_close(np.squeeze(get_covariance(model_class().fit(X, y, weights * scale))), expected)


@parametrize_gaussian_class
def test_zero_weight_class_has_zero_probability(model_class):
    X, y = generate_blobs()
    has_weight = y != 1
    proba = model_class().fit(X, y, has_weight).predict_proba(X)
    assert_close(proba[:, [0, 2]], model_class().fit(X[has_weight], y[has_weight]).predict_proba(X))
    assert_equal(proba[:, 1], 0)


@parametrize_gaussian_class
def test_fit_rejects_positive_prior_for_zero_weight_class(model_class):
    X, y = generate_blobs()
    with raises_naming(od.DataError, 1) as raised:
        model_class(priors=[0.2, 0.3, 0.5]).fit(X, y, y != 1)
    assert raised.match("prior")


@pytest.mark.parametrize(
    ("model_class", "coefficient_count", "parameter_count"),
    [(od.LDA, 6, 26), (od.QDA, 21, 41), (od.NaiveBayes, 11, 21)],
)
@pytest.mark.parametrize("scale", [1, 1e-60])
def test_boundary_polynomial_equals_log_odds_minus_threshold_logit(
    model_class, coefficient_count, parameter_count, scale
):
    X, y = generate_blobs(200, 5, 2)
    X = (X + 3) * scale
    model = model_class().fit(X, y)
    boundary = model.boundary(0.2)
    quadratic_term = np.einsum("ij,jk,ik->i", X, boundary.quadratic, X)
    polynomial = quadratic_term + X @ boundary.linear + boundary.constant
    log_odds = np.diff(model.predict_log_proba(X))[:, 0]
    assert_close(polynomial, log_odds - np.log(0.2 / 0.8), 1e-10)
    assert boundary.n_coefficients == coefficient_count
    assert model.n_parameters_ == parameter_count
    assert model_class(priors=[0.5, 0.5]).fit(X, y).n_parameters_ == parameter_count - 1


@parametrize_gaussian_class
def test_boundary_rejects_multiclass_model(model_class):
    model = model_class().fit(*generate_blobs())
    with raises_naming(od.DataError, "boundary", "0, 1, 2"):
        model.boundary()


@pytest.mark.parametrize("model_class", [od.QDA, od.NaiveBayes])
@pytest.mark.parametrize("scale", [1e-160, 1e200])
def test_boundary_raises_if_coefficients_exceed_float64_range(model_class, scale):
    model = model_class().fit(TINY_X**2 * scale, TINY_Y)
    with raises_naming(od.DataError, "X", "float64"):
        model.boundary()


def test_lda_transform_whitens_and_is_invariant_to_column_order_and_scale():
    X, y = generate_blobs(200, 5, 4)
    coordinates = od.LDA().fit_transform(X, y)
    assert_close(od.LDA().fit(coordinates, y).covariance_, np.eye(3))
    assert_close(od.LDA().fit_transform(X[:, ::-1] * 1e3 + 5, y), coordinates, 1e-10)
    assert od.LDA().fit_transform(X, np.zeros_like(y)).shape == (200, 0)
