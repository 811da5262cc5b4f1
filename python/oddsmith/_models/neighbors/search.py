"""Builds, queries and serializes the search index, for `NeighborIndex` and `KNN`."""

from __future__ import annotations

import copyreg
from functools import partial
from typing import Any, Literal

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._data.kernels import run_kernel
from oddsmith._data.table_checks import check_table
from oddsmith._data.tables import Table
from oddsmith._data.validation import Requirement, make_row_error
from oddsmith._utils.parameters import check_choice, check_integer
from oddsmith.errors import DataError

Metric = Literal["euclidean", "manhattan", "chebyshev", "cosine"]
Algorithm = Literal["auto", "brute", "kd_tree"]
Standardization = tuple[list[float], list[float]] | None
"""Each column's mean, and the reciprocal of its standard deviation."""

_METRICS = {
    "euclidean": core.Metric.EUCLIDEAN,
    "manhattan": core.Metric.MANHATTAN,
    "chebyshev": core.Metric.CHEBYSHEV,
    "cosine": core.Metric.COSINE,
}
_ALGORITHMS = {
    "auto": core.Algorithm.AUTO,
    "brute": core.Algorithm.BRUTE,
    "kd_tree": core.Algorithm.KD_TREE,
}
_IN_RANGE = Requirement(
    lambda x: abs(x) > np.float64(core.MAX_FEATURE_VALUE),
    f"Neighbor search accepts values up to {core.MAX_FEATURE_VALUE:g}: rescale the data.",
)


def build_index(
    table: Table, metric: Metric, algorithm: Algorithm, k: int, *, standardize: bool = False
) -> core.Index:
    """Index `table`. `k` is the neighbor count for which "auto" selects an algorithm."""
    check_choice("metric", metric, *_METRICS)
    check_choice("algorithm", algorithm, *_ALGORITHMS)
    rows, standardization = table.to_block(), None
    try:
        standardization = core.compute_standardization(rows) if standardize else None
        return create_index(rows, metric, standardization, algorithm, k)
    except core.BadValue:
        check_rows(table, standardization)
        raise


def create_index(
    rows: Any, metric: Metric, standardization: Standardization, algorithm: Algorithm, k: int
) -> core.Index:
    """Call the extension with validated arguments, such as those of `get_index_arguments`."""
    return core.Index(
        rows,
        metric=_METRICS[metric],
        standardization=standardization,
        algorithm=_ALGORITHMS[algorithm],
        k=k,
    )


def get_index_arguments(index: core.Index) -> tuple[Any, ...]:
    """Return the arguments with which `create_index` rebuilds `index`."""
    algorithm = next(name for name, value in _ALGORITHMS.items() if value == index.algorithm)
    return index.export_rows(), get_metric_name(index), index.standardization, algorithm, index.k


def get_metric_name(index: core.Index) -> str:
    return next(name for name, value in _METRICS.items() if value == index.metric)


# The layout depends on the processor, so a pickle holds the arguments instead.
copyreg.pickle(core.Index, lambda index: (create_index, get_index_arguments(index)))


def check_neighbor_count(name: str, k: object, row_count: int) -> int:
    if (value := check_integer(name, k)) > row_count:
        raise DataError(
            f"{name} is {value:,}, but there are only {row_count:,} rows to search "
            f"(n_samples={row_count}). Lower {name}, or add rows."
        )
    return value


def query_index(index: core.Index, table: Table, k: int) -> tuple[np.ndarray, np.ndarray]:
    distances, indices = np.empty((table.row_count, k)), np.empty((table.row_count, k), np.int64)
    run_kernel(
        table,
        index.query,
        distances,
        indices,
        on_invalid_value=partial(raise_query_error, index),
        activity="searching",
    )
    return distances, indices


def raise_query_error(index: core.Index, table: Table) -> None:
    """Raise a `DataError` that names the row of `table` that `index` rejected."""
    check_rows(table, index.standardization)


def check_rows(table: Table, standardization: Standardization) -> None:
    check_table(table)
    check_table(table, _IN_RANGE)
    if standardization is None:
        return
    means, scales = standardization
    invalid_rows: list[int] = []
    for start, block in table.iterate_arrays():
        with np.errstate(over="ignore"):
            standardized = (block.astype(np.float64) - means) * scales
        invalid_rows += (start + np.flatnonzero(np.isinf(standardized).any(axis=1))).tolist()
    if invalid_rows:
        remedy = "Its cosine distance overflows float64: correct or remove the row."
        raise make_row_error(
            table.name, "out of range once standardized", invalid_rows[0], len(invalid_rows), remedy
        ) from None
