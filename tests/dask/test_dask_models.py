"""`oddsmith.dask.fit` and `predict_proba`, against the in-memory models."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from assertions import raises_naming
from dask_helpers import get_task_thread_counts, parametrize_partitioners, split_rows
from sklearn.pipeline import make_pipeline
from support import (
    assert_close,
    assert_equal,
    generate_blobs,
    parametrize_gaussian_models,
    use_threads,
)

import oddsmith as od
import oddsmith.dask


@parametrize_partitioners
def test_fit_and_predict_proba_are_independent_of_partitioning(partition):
    X, y = generate_blobs(1000)
    order = np.argsort(y)  # Most partitions then lack a class.
    X = X[order] + 1e6
    y = np.array(["ash", "birch", "cedar"])[y[order]]
    lazy_X, lazy_y = partition(X, y)
    model = oddsmith.dask.fit(od.QDA(), lazy_X, lazy_y)
    assert_equal(model.classes_, ["ash", "birch", "cedar"])
    assert_close(model.predict_proba(X), od.QDA().fit(X, y).predict_proba(X))
    assert_equal(oddsmith.dask.predict_proba(model, lazy_X).compute(), model.predict_proba(X))


@parametrize_gaussian_models
@pytest.mark.parametrize("scale", [1, 1e100])
def test_fit_merges_partitions_with_different_weight_and_feature_scales(model_factory, scale):
    X, y = generate_blobs(600)
    X[:200] /= scale
    weights = np.r_[np.zeros(100), np.ones(200), np.linspace(1, 2, 300) * scale]
    priors = {0: 0.5, 1: 0.3, 2: 0.2}
    model = model_factory(priors=priors)
    result = oddsmith.dask.fit(
        model, da.from_array(X, (100, 2)), split_rows(y, 250), sample_weight=split_rows(weights, 99)
    )
    assert result is model
    assert_close(
        model.predict_proba(X), model_factory(priors=priors).fit(X, y, weights).predict_proba(X)
    )


@pytest.mark.parametrize("model_type", [od.LDA, od.QDA])
@pytest.mark.parametrize("shrinkage", [0.3, "auto"])
def test_fit_with_shrinkage_replaces_a_previous_fit(model_type, shrinkage):
    X, y = generate_blobs(90, 12)
    model = model_type(shrinkage=shrinkage).fit(-X, y)
    oddsmith.dask.fit(model, split_rows(X, 1, 40), split_rows(y, 1, 40))
    assert_close(model.covariance_, model_type(shrinkage=shrinkage).fit(X, y).covariance_)


def test_fit_matches_the_columns_of_each_partition_by_name():
    X, y = generate_blobs(300, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    lazy = dd.from_map(pd.DataFrame, [frame[:100], frame[100:][list("cab")]], meta=frame[:0])
    model = oddsmith.dask.fit(od.LDA(shrinkage="auto"), lazy, y)
    assert_close(model.coef_, od.LDA(shrinkage="auto").fit(frame, y).coef_)


def test_predict_proba_is_lazy_matches_columns_by_name_and_copies_the_model():
    X, y = generate_blobs(300, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    model = oddsmith.dask.fit(od.LDA(), dd.from_pandas(frame, 3), y)
    expected = model.predict_proba(frame)
    computed_partitions = []

    def record_partition(partition):
        computed_partitions.append(partition)
        return partition

    lazy = dd.from_pandas(frame[list("cab")].assign(note="x"), 4)
    lazy = lazy.map_partitions(record_partition, meta=lazy._meta)
    proba = oddsmith.dask.predict_proba(model, lazy)
    model.fit(-frame, y)
    assert not computed_partitions
    assert_equal(proba[:, 1].compute(), expected[:, 1])


def test_predict_proba_copies_a_third_party_model():
    X, y = generate_blobs()
    pipeline = make_pipeline(od.LDA()).fit(X, y)
    expected = pipeline.predict_proba(X)
    proba = oddsmith.dask.predict_proba(pipeline, split_rows(X, 50))
    pipeline.fit(X, y[::-1])
    assert_equal(proba.compute(), expected)


@pytest.mark.parametrize("scheduler", ["threads", "sync"])
def test_tasks_are_single_threaded(scheduler):
    with use_threads(4), dask.config.set(scheduler=scheduler):
        assert get_task_thread_counts() == {1}
        assert od.get_num_threads() == 4


def test_fit_rejects_non_gaussian_models():
    X, y = generate_blobs(30, 2)
    with raises_naming(ValueError, "KNN", "LDA", "QDA", "NaiveBayes"):
        oddsmith.dask.fit(od.KNN(), split_rows(X, 9), split_rows(y, 9))


def test_fit_rejects_a_singular_covariance():
    X, y = generate_blobs(30, 2)
    with raises_naming(od.DataError, "singular", 2, "shrinkage"):
        oddsmith.dask.fit(od.QDA(), split_rows(np.c_[X, y], 9), split_rows(y, 9))


def test_fit_rejects_text_columns():
    X, y = generate_blobs(30, 2)
    frame = dd.from_pandas(pd.DataFrame({"x": X[:, 0], "town": ["a", "b"] * 15}), 2)
    with raises_naming(od.errors.DataTypeError, "X", "numeric", "'town'"):
        oddsmith.dask.fit(od.NaiveBayes(), frame, y)


def test_fit_rejects_labels_that_differ_in_case_across_partitions():
    y = split_rows(np.array(["yes", "no"] * 3 + ["Yes", "no"] * 3), 6)
    with raises_naming(od.DataError, "y", "'Yes', 'yes'"):
        oddsmith.dask.fit(od.LDA(), da.arange(12.0, chunks=6)[:, None], y)


def test_predict_proba_raises_before_fit():
    with raises_naming(od.NotFittedError, "fit"):
        oddsmith.dask.predict_proba(od.LDA(), split_rows(np.ones((30, 2)), 9))
