"""Outliers and sentinel values that make a covariance singular in float64."""

import numpy as np
import pytest
from gaussian_helpers import (
    fit_in_batches,
    fit_with_dask,
    make_intervals,
    parametrize_discriminant_class,
    parametrize_gaussian_class,
    raises_naming_columns,
)
from support import assert_close, assert_equal, generate_blobs

SENTINEL = 999_999_999
FORMATTED_SENTINEL = f"{SENTINEL:g}"


@parametrize_discriminant_class
@pytest.mark.parametrize("outlier", [SENTINEL, -1e15, 1e140])
def test_outlier_row_raises_unless_its_weight_is_zero(model_class, outlier):
    X, y = generate_blobs(1000, 4, 2)
    X[17, :3] = outlier
    for fit in (model_class().fit, model_class().partial_fit):
        with raises_naming_columns([0, 1, 2], f"{outlier:g}", row=17):
            fit(X, y)
    is_inlier = np.arange(1000) != 17
    model = model_class().fit(X, y, sample_weight=is_inlier)
    assert_close(model.covariance_, model_class().fit(X[is_inlier], y[is_inlier]).covariance_)


@parametrize_gaussian_class
def test_outlier_with_negligible_weight_has_no_effect(model_class):
    X, y = generate_blobs(60, 2, 2)
    weights = np.r_[1e-60, np.full(60, 0.5)]
    model = model_class().fit(np.r_[[[1e15, 1e15]], X], np.r_[0, y], weights)
    assert_close(model.predict_proba(X), model_class().fit(X, y).predict_proba(X))


@parametrize_gaussian_class
def test_outlier_that_causes_variance_underflow_raises(model_class):
    X, y = generate_blobs(1000, 4, 2)
    X[17, 2] = 1e300
    with raises_naming_columns([2], "1e+300", "float64"):
        model_class().fit(X, y)


@parametrize_discriminant_class
def test_sentinel_in_majority_of_rows_raises(model_class):
    X, y = generate_blobs(1000, 4, 2)
    is_missing = np.random.default_rng(1).random(1000) < 0.6
    X[is_missing, :2] = SENTINEL
    with raises_naming_columns([0, 1], FORMATTED_SENTINEL, row=is_missing.argmax()):
        model_class().fit(X, y)


@parametrize_discriminant_class
def test_exactly_collinear_columns_with_outlier_are_projected(model_class):
    X, y = generate_blobs(1000, 2, 2)
    X[17, 0] = 1e5
    extended_X = np.c_[X, 2 * X[:, 0]]
    expected = model_class().fit(X, y).predict_proba(X)
    assert_close(model_class().fit(extended_X, y).predict_proba(extended_X), expected, 1e-9)


@parametrize_discriminant_class
@pytest.mark.parametrize("missing_fraction", [0.02, 0.4, 0.9])
def test_sentinel_raises_with_indicator_but_not_with_duplicate(model_class, missing_fraction):
    X, y = generate_blobs(2000, 3, 2)
    is_missing = np.random.default_rng(1).random(2000) < missing_fraction
    X[is_missing, 1] = SENTINEL
    with raises_naming_columns([1], FORMATTED_SENTINEL, row=is_missing.argmax()):
        model_class().fit(np.c_[X, is_missing], y)

    # An exact duplicate is collinear in every row, so the projection loses no information.
    duplicated_X = X[:, [0, 1, 1]]
    expected = model_class().fit(X[:, :2], y).predict_proba(X[:, :2])
    assert_close(model_class().fit(duplicated_X, y).predict_proba(duplicated_X), expected, 1e-9)


@parametrize_discriminant_class
@pytest.mark.parametrize("fit", [fit_in_batches, fit_with_dask])
@pytest.mark.parametrize("sentinel", [SENTINEL, -1e15, 9.97e36])
@pytest.mark.parametrize("batch_index", [0, 1, 2])
@pytest.mark.parametrize("has_indicator", [False, True])
def test_batch_of_sentinels_raises(model_class, fit, sentinel, batch_index, has_indicator):
    X, y = generate_blobs(300, 4, 2)
    batch_size = 100
    is_missing = np.arange(300) // batch_size == batch_index
    X[is_missing, 1] = sentinel
    X[:, 2] = is_missing if has_indicator else np.where(is_missing, sentinel, X[:, 2])
    with raises_naming_columns([1] if has_indicator else [1, 2], f"{abs(sentinel):g}"):
        fit(model_class(), X, y, batch_size)


@parametrize_discriminant_class
@pytest.mark.parametrize("start_index", [0, 4, 8])
def test_sentinels_in_early_small_batch_raise(model_class, start_index):
    X, y = generate_blobs(100, 6, 2)
    X[start_index : start_index + 4, :2] = SENTINEL
    with raises_naming_columns([0, 1], FORMATTED_SENTINEL):
        fit_in_batches(model_class(), X, y, 4)


@parametrize_discriminant_class
@pytest.mark.parametrize("batch_size", [1, 2, 4])
@pytest.mark.parametrize(("dtype", "sentinel"), [(np.float32, SENTINEL), (np.float64, 1e15)])
def test_initial_sentinels_raise_if_later_rows_are_below_rounding_error(
    model_class, dtype, sentinel, batch_size
):
    X, y = generate_blobs(100, 4, 2)
    X[:batch_size, :2] = sentinel
    with raises_naming_columns([0, 1], f"{sentinel:g}"):
        fit_in_batches(model_class(), X.astype(dtype), y, batch_size)


@parametrize_discriminant_class
def test_rejected_batch_leaves_model_unchanged(model_class):
    X, y = generate_blobs(300, 4, 2)
    model = model_class().fit(X, y)
    expected = model.predict_proba(X)
    with raises_naming_columns([0, 1, 2, 3], FORMATTED_SENTINEL, row=0):
        model.partial_fit(np.full((1, 4), SENTINEL), [0])
    assert_equal(model.predict_proba(X), expected)


@parametrize_discriminant_class
@pytest.mark.parametrize("batch_size", [600, 1200])
def test_nat_timestamps_cast_to_int64_raise(model_class, batch_size):
    X, _, y = make_intervals()
    X[600:] = np.iinfo(np.int64).min
    with raises_naming_columns([0, 1], "-9.22337e+18", row=600 % batch_size):
        fit_in_batches(model_class(), X, y, batch_size)
