"""Extracts the values of an all-numeric frame in one step, by the fastest call of its library."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._data.arrays import READABLE_DTYPES, try_view_series
from oddsmith._data.libraries import Library, NativeFrame

# Up to these sizes, copying a frame is faster than viewing each of its columns.
MAX_COPIED_PANDAS_ROWS = 1 << 14
MAX_COPIED_PANDAS_CELLS = 1 << 20
MAX_COPIED_ARROW_CELLS = 1 << 16  # Also for polars.
# Up to this cell count, polars lists its rows faster than it exports its columns.
MAX_LISTED_POLARS_CELLS = 400

# Any mix of these dtypes, with or without nulls, converts to the same values as float64.
_POLARS_NUMERIC_DTYPES = frozenset(
    ["Float64", "Float32", "Int64", "Int32", "Int16", "Int8", "UInt8"]
)


def try_extract_numeric_frame(
    frame: NativeFrame, library: Library | None, row_count: int, column_count: int
) -> np.ndarray | list[np.ndarray] | None:
    """Return an array or a list of columns, or None if the columns need separate conversion."""
    cell_count = row_count * column_count
    if library is None or cell_count == 0:
        return None
    if library == "polars":
        return _extract_polars(frame, cell_count)
    if library == "pyarrow":
        return _extract_arrow(frame, cell_count)
    if row_count <= MAX_COPIED_PANDAS_ROWS and cell_count <= MAX_COPIED_PANDAS_CELLS:
        return _extract_small_pandas(frame, column_count)
    return _view_large_pandas(frame)


def try_view_pandas_columns(
    frame: NativeFrame, names: Sequence[Hashable]
) -> list[np.ndarray] | None:
    """Return a view of each of the columns `names` of a long frame, which `take` would copy."""
    if len(frame) <= MAX_COPIED_PANDAS_ROWS:
        return None
    views: list[Any] = [try_view_series(frame[name]) for name in names]
    return None if any(view is None for view in views) else views


def _extract_small_pandas(frame: NativeFrame, column_count: int) -> np.ndarray | None:
    # Listing the dtypes is 10 times slower than viewing a single block. pandas has no public test
    # for a single block, and only the speed depends on this private attribute.
    is_single_block = getattr(getattr(frame, "_mgr", None), "is_single_block", False)
    # A single column may be categorical, and `to_numpy` would return its values.
    if is_single_block and column_count > 1:
        view: np.ndarray = frame.to_numpy()
        if view.dtype in READABLE_DTYPES:
            return view
    dtypes = set(frame.dtypes.tolist())
    if READABLE_DTYPES.issuperset(dtypes):
        return np.asarray(frame.to_numpy(np.result_type(*dtypes)))
    if _are_numeric_pandas_dtypes(dtypes):
        return np.asarray(frame.to_numpy(np.float64, na_value=np.nan))
    return None


def _view_large_pandas(frame: NativeFrame) -> np.ndarray | list[np.ndarray] | None:
    """Return a view of the frame if it is a single block, otherwise a view of each column."""
    import pandas

    dtypes = set(frame.dtypes.tolist())
    if not _are_numeric_pandas_dtypes(dtypes):
        return None
    frame = pandas.DataFrame(frame)  # Drops `attrs`, which each slice would copy.
    if len(dtypes) == 1 and READABLE_DTYPES.issuperset(dtypes):
        first_row = frame.iloc[:1]
        # pandas 2 may copy despite `copy=False`. Two results share memory only if they are views.
        if np.may_share_memory(first_row.to_numpy(), first_row.to_numpy()):
            return np.asarray(frame.to_numpy())
    views: list[Any] = [try_view_series(column) for _, column in frame.items()]
    return None if any(view is None for view in views) else views


def _are_numeric_pandas_dtypes(dtypes: set[Any]) -> bool:
    """Return whether each dtype is in `READABLE_DTYPES`, or is a nullable form of one."""
    return READABLE_DTYPES.issuperset(getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes)


def _extract_polars(frame: NativeFrame, cell_count: int) -> np.ndarray | list[np.ndarray] | None:
    dtype_classes = set(map(type, frame.dtypes))
    if not all(dtype_class.__name__ in _POLARS_NUMERIC_DTYPES for dtype_class in dtype_classes):
        return None
    is_small = cell_count <= MAX_COPIED_ARROW_CELLS
    values: np.ndarray | list[np.ndarray] | None = None
    if cell_count <= MAX_LISTED_POLARS_CELLS:
        values = core.try_convert_list([*map(list, frame.rows())])
    # To export a frame with several chunks, polars might copy it to align them.
    elif is_small or max(frame.n_chunks("all")) == 1:
        values = core.try_view_arrow_columns(frame)
    return np.asarray(frame.to_numpy()) if values is None and is_small else values


def _extract_arrow(frame: NativeFrame, cell_count: int) -> np.ndarray | list[np.ndarray] | None:
    from pyarrow.types import is_float32, is_float64, is_integer

    batch, *other_batches = frame.to_batches() if hasattr(frame, "to_batches") else [frame]
    if other_batches:
        return None
    # Arrow raises for nulls and for non-numeric types.
    with suppress(TypeError, ValueError, NotImplementedError):
        if cell_count <= MAX_COPIED_ARROW_CELLS:
            array: np.ndarray = batch.to_tensor().to_numpy()
            if array.dtype == np.float64:  # Any other dtype may have rounded a mix of types.
                return array
        if all(
            is_float64(arrow_type) or is_float32(arrow_type) or is_integer(arrow_type)
            for arrow_type in batch.schema.types
        ):
            return [column.to_numpy() for column in batch.columns]
    return None
