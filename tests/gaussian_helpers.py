"""Helpers for the tests of `LDA`, `QDA` and `NaiveBayes`."""

import re
from contextlib import contextmanager

import dask.array as da
import numpy as np
import pytest
from assertions import raises_naming

import oddsmith as od
import oddsmith.dask

SECONDS_PER_YEAR = 365 * 86_400

parametrize_gaussian_class = pytest.mark.parametrize("model_class", [od.LDA, od.QDA, od.NaiveBayes])
parametrize_discriminant_class = pytest.mark.parametrize("model_class", [od.LDA, od.QDA])


def get_covariance(model):
    """Return `covariance_`, or `var_` for `NaiveBayes`."""
    return model.var_ if isinstance(model, od.NaiveBayes) else model.covariance_


def make_intervals(year_count=1, means=(60, 70), stds=(5, 5)):
    """Return 1,200 time intervals as (start, end) and as (start, duration), and their labels.

    Start times are epoch seconds, uniform over `year_count` years. Durations are normal, with the
    `means` and `stds` of their class. The covariance of (start, end) is singular in float64.
    """
    rng = np.random.default_rng(0)
    y = rng.integers(len(means), size=1200)
    start = 1.7e9 + rng.uniform(0, year_count * SECONDS_PER_YEAR, len(y))
    end = start + rng.normal(np.take(means, y), np.take(stds, y))
    return np.c_[start, end], np.c_[start, end - start], y


def fit_in_batches(model, X, y, batch_size):
    for start in range(0, len(y), batch_size):
        model.partial_fit(X[start : start + batch_size], y[start : start + batch_size])
    return model


def fit_with_dask(model, X, y, batch_size):
    chunked_X = da.from_array(X, (batch_size, -1))
    return oddsmith.dask.fit(model, chunked_X, da.from_array(y, batch_size))


@contextmanager
def raises_naming_columns(column_indices, *facts, row=None):
    """Expect a `DataError` that names `facts`, `row`, and exactly the columns `column_indices`."""
    with raises_naming(od.DataError, *facts, row=row) as raised:
        yield
    index_lists = re.findall(r"\bcolumns? (?:index |indices )?(\d+(?:, \d+)*)", str(raised.value))
    named_indices = {int(index) for indices in index_lists for index in indices.split(", ")}
    assert named_indices == set(column_indices), raised.value
