"""`LDA` and `QDA` distinguish nearly collinear columns from collinear ones with rounding error."""

import pickle

import numpy as np
import pandas as pd
import pytest
from gaussian_helpers import (
    fit_in_batches,
    fit_with_dask,
    make_intervals,
    parametrize_discriminant_class,
    raises_naming_columns,
)
from scipy.special import expit
from support import assert_close, assert_equal, generate_blobs

import oddsmith as od


def assert_equivalent_fits(model_class, X, reference_X, y, weights=None, tolerance=1e-6):
    """Assert that fits to `X` and to the well-conditioned `reference_X` have equal posteriors."""
    expected = model_class().fit(reference_X, y, weights).predict_proba(reference_X)
    assert_close(model_class().fit(X, y, weights).predict_proba(X), expected, tolerance)


def make_cubic_terms(x):
    return np.c_[x, x**2, x**3]


@parametrize_discriminant_class
@pytest.mark.parametrize("year_count", [1, 30])
@pytest.mark.parametrize("scale", [1, 1e3, 1e9, 1e-200, 1e200])
def test_start_and_end_are_equivalent_to_start_and_duration(model_class, year_count, scale):
    X, reference_X, y = make_intervals(year_count)
    X *= scale
    assert_equivalent_fits(model_class, X, reference_X, y)
    assert od.roc_auc(y, model_class().fit(X, y).probability(X, 1)) > 0.9


@parametrize_discriminant_class
@pytest.mark.parametrize("scale", [1, 1e3, 1e9])
def test_duration_is_preserved_for_integer_timestamps(model_class, scale):
    X, _, y = make_intervals()
    frame = pd.DataFrame((X * scale).astype(np.int64), columns=["start", "end"])
    assert_equivalent_fits(model_class, frame, frame.assign(end=frame.end - frame.start), y)


@parametrize_discriminant_class
@pytest.mark.parametrize(
    ("means", "stds"),
    [((60, 60), (2, 8)), ((60, 65, 80), (5, 3, 5)), ((60, 5000), (5, 5)), ((60, 60), (3, 3000))],
    ids=str,
)
def test_duration_is_preserved_for_any_class_distribution(model_class, means, stds):
    assert_equivalent_fits(model_class, *make_intervals(means=means, stds=stds))


@parametrize_discriminant_class
def test_duration_is_preserved_with_weights_and_collinear_columns(model_class):
    X, reference_X, y = make_intervals(means=(60, 65, 70), stds=(5, 5, 5))
    rng = np.random.default_rng(1)
    dummies = np.eye(3)[rng.integers(3, size=len(y))]
    other_columns = np.c_[rng.normal(y, 2), dummies, np.ones(len(y))]
    weights = rng.random(len(y)) * (np.arange(len(y)) % 7 > 0)
    X = np.c_[other_columns, X, X.mean(axis=1)]
    assert_equivalent_fits(model_class, X, np.c_[other_columns, reference_X], y, weights)


@parametrize_discriminant_class
def test_discriminative_duration_is_preserved_within_float32_rounding_error(model_class):
    X, _, y = make_intervals(means=(60, 64), stds=(2, 2))
    X = (X - 1.7e9).astype(np.float32)
    reference_X = np.c_[X[:, 0], X[:, 1].astype(float) - X[:, 0]]
    assert_equivalent_fits(model_class, X, reference_X, y)


def test_duration_is_preserved_in_lda_transform_and_coefficients():
    X, reference_X, y = make_intervals(means=(60, 65, 80), stds=(5, 5, 5))
    model = od.LDA().fit(X, y)
    reference = od.LDA().fit(reference_X, y)
    assert_close(model.transform(X), reference.transform(reference_X), 1e-6)
    assert_close(model.coef_[:, 1], reference.coef_[:, 1], 1e-6)


@parametrize_discriminant_class
def test_duration_is_preserved_by_serialization_and_later_partial_fit(model_class, tmp_path):
    X, _, y = make_intervals(means=(60, 65, 80), stds=(5, 5, 5))
    model = model_class().fit(X[y < 2], y[y < 2])
    od.save(model, tmp_path / "model.odd")
    for restored in (od.load(tmp_path / "model.odd"), pickle.loads(pickle.dumps(model))):
        assert_equal(restored.predict_proba(X), model.predict_proba(X))
        restored.partial_fit(X[y == 2], y[y == 2])
        assert_close(restored.predict_proba(X), model_class().fit(X, y).predict_proba(X), 1e-6)


@parametrize_discriminant_class
@pytest.mark.parametrize("fit", [fit_in_batches, fit_with_dask])
def test_duration_is_preserved_across_batches(model_class, fit):
    X, reference_X, y = make_intervals()
    expected = model_class().fit(reference_X, y).predict_proba(reference_X)
    assert_close(fit(model_class(), X, y, 300).predict_proba(X), expected, 1e-6)


@parametrize_discriminant_class
def test_duration_is_preserved_across_chronological_dask_partitions(model_class):
    X, reference_X, y = make_intervals()
    order = X[:, 0].argsort()
    expected = model_class().fit(reference_X, y).predict_proba(reference_X)
    assert_close(
        fit_with_dask(model_class(), X[order], y[order], 200).predict_proba(X), expected, 1e-6
    )


@parametrize_discriminant_class
@pytest.mark.parametrize("batch_size", [1, 20])
def test_partial_fit_raises_if_rank_deficiency_appears_in_later_batch(model_class, batch_size):
    X, _, y = make_intervals()
    order = X[:, 0].argsort()
    with raises_naming_columns([0, 1], "partial_fit", "float64"):
        fit_in_batches(model_class(), X[order], y[order], batch_size)


@parametrize_discriminant_class
def test_fit_raises_if_duration_is_constant_within_classes(model_class):
    X, _, y = make_intervals(stds=(0, 0))
    X = np.c_[np.random.default_rng(1).random(len(y)), X]
    with raises_naming_columns([1, 2], "singular"):
        model_class().fit(X, y)


@parametrize_discriminant_class
def test_cubic_in_integer_year_matches_centered_cubic(model_class):
    rng = np.random.default_rng(0)
    t = rng.integers(-5, 6, 2000).astype(float)
    y = rng.random(2000) < expit((t**3 - 18 * t) / 20)
    assert_equivalent_fits(model_class, make_cubic_terms(t + 2015), make_cubic_terms(t), y)


@parametrize_discriminant_class
def test_cubic_in_fractional_year_matches_centered_cubic(model_class):
    rng = np.random.default_rng(0)
    t = rng.uniform(-15, 15, 4000)
    y = rng.random(4000) < expit((t**3 - 135 * t) / 400)
    X = make_cubic_terms(t + 2005)
    assert_equivalent_fits(model_class, X, make_cubic_terms(t), y, tolerance=1e-3)


@parametrize_discriminant_class
@pytest.mark.parametrize("offset", [0, 8, 20])
def test_sum_computed_in_float32_is_treated_as_collinear(model_class, offset):
    X, y = generate_blobs(200, 2, 2)
    X = (X + offset).astype(np.float32)
    assert_equivalent_fits(model_class, np.c_[X, X.sum(axis=1)], X, y, tolerance=1e-5)


@parametrize_discriminant_class
@pytest.mark.parametrize(
    "round_values",
    [np.float32, np.float64, lambda values: values.round(2)],
    ids=["float32", "float64", "two-decimals"],
)
@pytest.mark.parametrize("batch_size", [1, 400])
def test_rounded_sum_is_treated_as_collinear(model_class, round_values, batch_size):
    X, y = generate_blobs(400, 3, 2)
    extended_X = round_values(np.c_[X, X.sum(axis=1)] * 1e4)
    model = fit_in_batches(model_class(), extended_X, y, batch_size)
    assert_close(model.predict_proba(extended_X), model_class().fit(X, y).predict_proba(X), 1e-5)


@parametrize_discriminant_class
@pytest.mark.parametrize("seed", range(6))
def test_small_batches_of_exactly_collinear_columns_match_fit(model_class, seed):
    X, y = generate_blobs(120, 5, 3, seed)
    X += 30 * np.eye(3, 5)[y]
    rng = np.random.default_rng(seed)
    X = np.c_[X, X @ rng.normal(size=(5, 2)), np.eye(3)[rng.integers(3, size=120)]]
    model = fit_in_batches(model_class(), X, y, 3)
    assert_close(model.predict_proba(X), model_class().fit(X, y).predict_proba(X))
