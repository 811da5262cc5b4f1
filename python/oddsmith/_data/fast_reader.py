"""Reads records and small frames in one call of the extension, in place of stages 2 to 4.

The result is the matrix of numbers and codes that the stages would produce. It is None for any
input that needs a warning, an error or normalization, and for a frame that is faster to view.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._data.categories import LevelEncoders
from oddsmith._data.libraries import (
    NativeFrame,
    get_frame_type_library,
    get_series_type_library,
    try_export_arrow,
    try_export_polars,
)

# Up to these cell counts, copying a polars or Arrow frame is faster than viewing its columns. Each
# categorical column adds the overhead of several library calls to the views.
MAX_COPIED_NUMERIC_CELLS = 1 << 14
MAX_COPIED_MIXED_CELLS = 1 << 18
# Up to this row count, polars lists its rows faster than it exports its columns.
MAX_LISTED_POLARS_ROWS = 16

_ReadFunction: TypeAlias = Callable[[core.Reader, Any], np.ndarray | None]


def make_reader(
    column_count: int,
    names: tuple[Hashable, ...] | None,
    encoders: LevelEncoders,
    decodes_numeric_categories: bool = False,
) -> core.Reader | None:
    """Return the reader of a model's columns, or None if the extension lacks one of `encoders`."""
    core_encoders = {index: encoder.core_encoder for index, encoder in encoders.items()}
    if None in core_encoders.values():
        return None
    return core.Reader(
        names=names or (),
        encoders=[core_encoders.get(index) for index in range(column_count)],
        decodes_numeric_categories=decodes_numeric_categories,
    )


@lru_cache
def get_numeric_reader(names: tuple[Hashable, ...]) -> core.Reader:
    """Return the reader of the numeric columns `names`."""
    encoders = [None] * len(names)
    return core.Reader(names=names, encoders=encoders, decodes_numeric_categories=False)


def try_read_matrix(reader: core.Reader | None, values: Any) -> np.ndarray | None:
    """Return the matrix of `values`, or None if it must pass through the stages."""
    read = _select_read_function(values.__class__)
    return None if read is None or reader is None else read(reader, values)


@lru_cache
def _select_read_function(value_type: type) -> _ReadFunction | None:
    if value_type is dict:
        return core.Reader.try_read_dict
    if value_type in (list, tuple):
        return core.Reader.try_read_records
    if value_type is np.ndarray:
        return core.Reader.try_read_array
    match get_frame_type_library(value_type):
        case "pandas":
            return core.Reader.try_read_pandas_frame
        case "polars":
            return _try_read_polars
        case "pyarrow":
            return _try_read_arrow
    is_series = get_series_type_library(value_type) == "pandas"
    return core.Reader.try_read_pandas_series if is_series else None


def _try_read_polars(reader: core.Reader, frame: NativeFrame) -> np.ndarray | None:
    if reader.has_names and frame.height <= MAX_LISTED_POLARS_ROWS:
        try:
            rows = frame.rows()
        except _get_polars_listing_errors():
            return None
        return reader.try_read_rows(frame.columns, rows)
    return reader.try_read_arrow(try_export_polars(frame)) if _is_copied(reader, frame) else None


def _get_polars_listing_errors() -> tuple[type[BaseException], ...]:
    """Return what polars raises for a value that Python lacks, which may be in an unused column."""
    from polars.exceptions import PanicException

    return ArithmeticError, LookupError, ValueError, PanicException


def _try_read_arrow(reader: core.Reader, frame: NativeFrame) -> np.ndarray | None:
    return reader.try_read_arrow(try_export_arrow(frame)) if _is_copied(reader, frame) else None


def _is_copied(reader: core.Reader, frame: NativeFrame) -> bool:
    """Return whether `reader` should copy a polars or Arrow frame."""
    row_count, column_count = frame.shape
    max_cells = MAX_COPIED_NUMERIC_CELLS if reader.is_numeric else MAX_COPIED_MIXED_CELLS
    return reader.has_names and bool(row_count * column_count <= max_cells)
