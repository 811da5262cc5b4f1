"""Partitioned inputs for the Dask tests, and checks that run on more than one scheduler."""

from types import SimpleNamespace

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from assertions import raises_naming
from support import assert_relatively_close, generate_predictions

import oddsmith as od
import oddsmith.dask


def split_rows(values, *boundaries):
    """Return a Dask array with a chunk boundary at each of these row indices."""
    chunk_sizes = np.diff([0, *boundaries, len(values)])
    return da.from_array(values, (tuple(chunk_sizes.tolist()), *values.shape[1:]))


def hide_chunk_sizes(array):
    """Return the same rows in a Dask array whose chunk sizes are unknown."""
    return array[da.ones(len(array), dtype=bool, chunks=array.chunks[:1])]


# Each function partitions two arrays of 1,000 rows.
PARTITIONERS = {
    "aligned": lambda a, b: (split_rows(a, 300, 700), split_rows(b, 300, 700)),
    "empty_chunks": lambda a, b: (
        split_rows(a, 0, 1, 400, 400, 1000),
        split_rows(b, 0, 1, 400, 400, 1000),
    ),
    "many_chunks": lambda a, b: (
        split_rows(a, *range(50, 1000, 50)),
        split_rows(b, *range(50, 1000, 50)),
    ),
    "misaligned": lambda a, b: (split_rows(a, 300, 300, 700), split_rows(b, 10, 990)),
    "unknown_sizes": lambda a, b: (
        hide_chunk_sizes(split_rows(a, 300, 700)),
        hide_chunk_sizes(split_rows(b, 300, 700)),
    ),
    "unknown_sizes_misaligned": lambda a, b: (
        hide_chunk_sizes(split_rows(a, 300, 700)),
        hide_chunk_sizes(split_rows(b, 400, 800)),
    ),
    "frames": lambda a, b: (
        dd.from_dask_array(split_rows(a, 300, 700)),
        dd.from_dask_array(split_rows(b, 500)),
    ),
    "frame_and_list": lambda a, b: (dd.from_dask_array(split_rows(a, 300, 700)), b.tolist()),
}
parametrize_partitioners = pytest.mark.parametrize(
    "partition", PARTITIONERS.values(), ids=PARTITIONERS
)


def get_task_thread_counts():
    """Return the values that `od.get_num_threads` has inside oddsmith's Dask tasks."""
    probe = SimpleNamespace(classes_=[0], predict_proba=lambda X: X * od.get_num_threads())
    return set(oddsmith.dask.predict_proba(probe, da.ones((8, 1), chunks=2)).compute().flat)


def check_shuffle_requires_persist(shuffle):
    """Check that columns from two executions of `shuffle(frame, shops)` are rejected.

    The row order of a shuffle is nondeterministic, so such columns need not be aligned.
    """
    y, p, _ = generate_predictions(600)
    expected = od.roc_auc(y, p)
    frame = dd.from_pandas(pd.DataFrame({"y": y, "p": p, "shop": np.arange(600) % 3}), 3)
    shops = dd.from_pandas(pd.DataFrame({"shop": range(3)}), 2)
    shuffled = shuffle(frame, shops)
    assert oddsmith.dask.roc_auc(shuffled.y, shuffled.p) == expected
    persisted = shuffled.persist()
    for detach in (lambda column: column.to_dask_array(), lambda column: column.compute()):
        with raises_naming(od.DataError, "persist"):
            oddsmith.dask.roc_auc(detach(shuffled.y), shuffled.p)
        assert oddsmith.dask.roc_auc(detach(persisted.y), persisted.p) == expected


def check_joined_columns_stay_aligned():
    y, p, _ = generate_predictions(20_000)
    frame = dd.from_pandas(pd.DataFrame({"shop": np.arange(len(y)) % 100, "y": y, "p": p}), 12)
    shops = dd.from_pandas(pd.DataFrame({"shop": np.arange(100), "size": 1}), 4)
    joined = frame.merge(shops, on="shop", broadcast=False)
    assert oddsmith.dask.roc_auc(joined.y, joined.p) == od.roc_auc(y, p)
    assert_relatively_close(oddsmith.dask.summarize(joined.y, joined.p).log_loss, od.log_loss(y, p))
