"""`oddsmith.dask` on extreme values. Each example is slow, so there are few."""

import dask
import numpy as np
import pytest
from dask_helpers import split_rows
from hypothesis import assume, example, given
from hypothesis import strategies as st
from properties import weight_limits
from properties.invariants import assert_distributions, raises_from_oddsmith
from properties.model_strategies import make_model_cases
from properties.strategies import Sample, probability_samples, scale_example_count, score_samples
from support import assert_close, assert_equal

import oddsmith as od
import oddsmith.dask

MODEL_CASES = make_model_cases()
split_indices = st.integers(0, 69)


@pytest.fixture(scope="module", autouse=True)
def _use_synchronous_scheduler():
    with dask.config.set(scheduler="synchronous"):
        yield


def partition_rows(values, split_index):
    """Return a Dask array of three chunks, of which the second is empty."""
    if values is None:
        return None
    boundary = split_index % len(values)
    return split_rows(values, boundary, boundary)


def partition_sample(sample, split_index):
    return Sample(*(partition_rows(values, split_index) for values in sample))


def test_every_public_function_is_covered():
    assert set(oddsmith.dask.__all__) == {"fit", "predict_proba", "roc_auc", "summarize"}


# The class totals are equal, but differ by a factor of 1e300 within each range of scores.
IMBALANCED_RANGES = Sample(
    np.arange(64) % 2, np.arange(64.0), np.r_[[1e-150, 1e150] * 16, [1e150, 1e-150] * 16]
)


@scale_example_count(0.05)
@example(IMBALANCED_RANGES, 0)
@given(
    score_samples().filter(weight_limits.supports_auc).filter(weight_limits.supports_counts),
    split_indices,
)
def test_dask_auc_matches_in_memory_auc(sample, split_index):
    actual = partition_sample(sample, split_index).apply(oddsmith.dask.roc_auc)
    assert_close(actual, sample.apply(od.roc_auc))


@scale_example_count(0.05)
@given(probability_samples().filter(weight_limits.supports_stream), split_indices)
def test_summarize_matches_an_in_memory_stream(sample, split_index):
    # Each partition becomes a stream, so the limits apply to each.
    boundary = split_index % len(sample.y)
    parts = [sample.select_rows(slice(boundary)), sample.select_rows(slice(boundary, None))]
    assume(all(map(weight_limits.supports_stream, parts)))
    actual = partition_sample(sample, split_index).apply(oddsmith.dask.summarize)
    expected = sample.apply(od.ScoreStream().update)
    assert_close([actual.log_loss, actual.brier_score], [expected.log_loss, expected.brier_score])


@pytest.mark.parametrize(
    ("metric", "weight"),
    [
        (oddsmith.dask.roc_auc, 1e308),
        (oddsmith.dask.summarize, 1e308),
        (oddsmith.dask.summarize, 1e-310),
    ],
)
def test_dask_metrics_reject_a_total_weight_outside_the_limits(metric, weight):
    sample = Sample(np.arange(4) % 2, np.arange(4) / 4, np.full(4, weight))
    with raises_from_oddsmith(od.DataError, "sample_weight"):
        partition_sample(sample, 2).apply(metric)


@scale_example_count(0.05)
@given(st.one_of(MODEL_CASES[name] for name in ("LDA", "QDA", "NaiveBayes")), split_indices)
def test_dask_model_predicts_valid_probabilities(case, split_index):
    model, dataset = case
    X, y, weights = (partition_rows(values, split_index) for values in dataset[:3])
    oddsmith.dask.fit(model, X, y, sample_weight=weights)
    proba = oddsmith.dask.predict_proba(model, X).compute()
    assert_distributions(proba)
    assert_equal(proba, model.predict_proba(dataset.X))
