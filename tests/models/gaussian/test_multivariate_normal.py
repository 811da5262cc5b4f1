"""Densities, distances and parameter validation of `MultivariateNormal`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from assertions import raises_naming
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from support import assert_close, assert_equal, assert_relatively_close, generate_blobs

import oddsmith as od


@pytest.mark.parametrize("feature_count", [1, 2, 5, 33])
def test_density_and_mahalanobis_distance_match_scipy(feature_count):
    X, _ = generate_blobs(200, feature_count)
    mean = X.mean(axis=0)
    cov = np.atleast_2d(np.cov(X.T))
    normal = od.MultivariateNormal(mean, cov)
    reference = multivariate_normal(mean, cov)
    assert_close(normal.logpdf(X), reference.logpdf(X))
    assert_relatively_close(normal.pdf(X), reference.pdf(X), 1e-11)
    assert_close(
        normal.mahalanobis(X), cdist(X, [mean], "mahalanobis", VI=np.linalg.inv(cov))[:, 0]
    )
    assert_equal(pickle.loads(pickle.dumps(normal)).logpdf(X), normal.logpdf(X))


def test_badly_scaled_covariance_is_accepted():
    normal = od.MultivariateNormal([0, 0], np.diag([1e6, 1e-6]))
    assert_close(normal.logpdf([[0, 0]]), [-np.log(2 * np.pi)])
    assert normal.logpdf([0, 0]) == normal.logpdf([[0, 0]])[0]


def test_univariate_distribution_accepts_1d_array_of_points():
    assert_equal(od.MultivariateNormal(1, 4).mahalanobis([1, 3, -5]), [0, 1, 3])


def test_density_underflows_to_zero_at_extreme_point():
    normal = od.MultivariateNormal([0], [[1]])
    assert normal.logpdf(1e200) == -np.inf
    assert normal.pdf(1e200) == 0


def test_mahalanobis_overflow_error_names_row():
    with raises_naming(od.DataError, "X", "float64", row=1):
        od.MultivariateNormal([0], [[1]]).mahalanobis([0, 1e200])


@pytest.mark.parametrize(
    ("mean", "cov", "facts"),
    [
        ([0, 0], [[1, 50], [0, 1]], ["cov", "symmetric", 50]),
        ([0, 0], [[1e-20, 5e-21], [0, 1e-20]], ["cov", "symmetric", 5e-21]),
        ([0, 0], [[1, 2], [2, 1]], ["cov", "positive definite"]),
        ([0, 0], [[1, 1], [1, 1]], ["cov", "positive definite"]),
        ([0, 0], [[1, 0], [0, -1]], ["cov", "positive definite"]),
        ([0, 0], [[1e-300, 1e300], [1e300, 1e-300]], ["cov", "positive definite"]),
        ([0, 0], [1, 1], ["cov", "mean", "(1, 2)"]),
        ([0, np.nan], np.eye(2), ["mean", "NaN", 1]),
        ([0, 0], [[1, 0], [0, np.inf]], ["cov", "column 1", "inf"]),
    ],
)
def test_invalid_parameters_raise(mean, cov, facts):
    with raises_naming(od.DataError, *facts):
        od.MultivariateNormal(mean, cov)


def test_columns_are_matched_by_name_after_pickling():
    X, _ = generate_blobs(200, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    normal = pickle.loads(pickle.dumps(od.MultivariateNormal(frame.mean(), frame.cov())))
    assert_equal(normal.logpdf(frame[list("cab")]), normal.logpdf(X))
