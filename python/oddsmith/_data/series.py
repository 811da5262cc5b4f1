"""Inspects and converts the series of pandas, polars and Arrow.

Each library is called directly: the overhead of narwhals for one series exceeds the time of a
kernel on thousands of its rows.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oddsmith._data.libraries import (
    NativeFrame,
    NativeSeries,
    get_frame_library,
    get_series_library,
)

# Up to this length, processing Python objects is faster than the overhead of a frame library call.
MAX_LISTED_VALUES = 500


def to_numpy(values: NativeSeries) -> np.ndarray:
    """Return the values of a series as an array, if possible as a view."""
    library = get_series_library(values)
    if library == "pandas":
        return values.to_numpy() if isinstance(values.dtype, np.dtype) else np.asarray(values)
    if library == "pyarrow":
        # NumPy would replace the nulls of a dictionary with another value.
        decoded = decode_arrow_dictionary(values)
        if str(decoded.type).startswith("time64"):  # NumPy rejects times in nanoseconds.
            decoded = decoded.cast("time64[us]", safe=False)
        return np.asarray(decoded)
    if is_int128(values):
        return np.fromiter(values.to_list(), object)
    return values.to_numpy()  # type: ignore[no-any-return]


def to_list(values: NativeSeries) -> list[Any]:
    """Return the values of a series or a vector as Python objects."""
    if isinstance(values, np.ndarray):
        return values.tolist()  # type: ignore[no-any-return]
    library = get_series_library(values)
    if library == "pandas" and values.dtype.name == "category":
        return decode_pandas_codes(values.array, values.array.codes)
    return values.to_pylist() if library == "pyarrow" else values.to_list()  # type: ignore[no-any-return]


def try_wrap_series(values: Any) -> NativeSeries | None:
    """Return a series as it is, and a pandas or Arrow array as a series. Otherwise return None."""
    library = get_series_library(values)
    if library == "pyarrow" and not hasattr(values, "chunks"):
        import pyarrow

        return pyarrow.chunked_array([values])
    if library is None and type(values).__module__.partition(".")[0] == "pandas":
        import pandas

        return pandas.Series(values) if values.ndim == 1 else None
    return None if library is None else values


def decode_pandas_codes(categorical: Any, codes: np.ndarray) -> list[Any]:
    """Return the level of a `pandas.Categorical` for each code, and None for the code -1."""
    categories = categorical.categories
    if len(categories) > len(codes) + MAX_LISTED_VALUES:
        # Listing all categories would be slower than taking one for each code.
        pairs = zip(categories.take(codes).tolist(), codes.tolist(), strict=True)
        return [level if code >= 0 else None for level, code in pairs]
    levels = [*categories.tolist(), None]
    return list(map(levels.__getitem__, codes.tolist()))


def decode_arrow_dictionary(values: NativeSeries) -> NativeSeries:
    """Cast an Arrow dictionary array to its value type. Return any other Arrow array unchanged."""
    if not hasattr(values.type, "index_type"):
        return values
    # Arrow cannot decode a dictionary of string views, which polars exports.
    if str(values.type.value_type) == "string_view":
        import pyarrow

        values = values.cast(pyarrow.dictionary(values.type.index_type, "large_string"))
    return values.cast(values.type.value_type)


def is_int128(values: NativeSeries) -> bool:
    """Return whether the dtype is a 128-bit integer, which polars does not convert to NumPy."""
    return type(getattr(values, "dtype", None)).__name__.endswith("Int128")


def is_categorical(values: Any) -> bool:
    """Return whether `values` is a series of text or categories."""
    match get_series_library(values):
        case "polars":
            return type(values.dtype).__name__ in ("String", "Categorical", "Enum")
        case "pyarrow":
            return is_categorical_arrow_type(values.type)
        case "pandas" if not isinstance(dtype := values.dtype, np.dtype):
            if arrow_type := getattr(dtype, "pyarrow_dtype", None):
                return is_categorical_arrow_type(arrow_type)
            return dtype.name in ("category", "str", "string")
        case "pandas" if values.dtype == object:
            # The first value that is not missing decides.
            objects = values.to_numpy()
            if len(objects) and not isinstance(objects[0], str):
                objects = objects[values.notna().to_numpy()]
            return len(objects) == 0 or isinstance(objects[0], str)
    return False


def is_categorical_arrow_type(arrow_type: object) -> bool:
    """Return whether `arrow_type` is a dictionary or string type."""
    is_dictionary = hasattr(arrow_type, "index_type")
    return is_dictionary or str(arrow_type) in ("string", "large_string", "string_view")


def is_declared_categorical(values: object) -> bool:
    """Return whether `values` is a series or frame with a category, enum or dictionary dtype."""
    if get_frame_library(values):
        return any(map(is_declared_categorical, get_columns(values)))
    dtype = getattr(values, "type" if get_series_library(values) == "pyarrow" else "dtype", None)
    is_dictionary = hasattr(getattr(dtype, "pyarrow_dtype", dtype), "index_type")
    return is_dictionary or type(dtype).__name__ in ("CategoricalDtype", "Categorical", "Enum")


def get_declared_levels(values: NativeSeries) -> list[Any] | None:
    """Return the levels of a pandas category or a polars enum in declared order, otherwise None."""
    categories: Any = getattr(getattr(values, "dtype", None), "categories", None)
    return categories.to_list() if hasattr(categories, "to_list") else None


def get_columns(frame: NativeFrame) -> list[NativeSeries]:
    """Return each column of a frame as a series."""
    if (library := get_frame_library(frame)) == "pandas":
        return [column for _, column in frame.items()]
    return frame.get_columns() if library == "polars" else frame.columns  # type: ignore[no-any-return]


def take_rows(values: Any, rows: np.ndarray) -> Any:
    """Return the rows at the indices `rows`, in a container of the same type."""
    if hasattr(values, "iloc"):
        return values.iloc[rows]
    if type(values) is np.ndarray and values.flags.c_contiguous:
        return values.take(rows, axis=0)  # Faster than indexing if there are few columns.
    is_arrow = hasattr(values, "num_rows") or hasattr(values, "num_chunks")
    return values.take(rows) if is_arrow else values[rows]


def take_columns(values: Any, indices: list[int] | np.ndarray) -> Any:
    """Select columns of a frame or array by index, since polars reads some names as patterns."""
    if hasattr(values, "iloc"):
        return values.take(indices, axis=1)
    return values.select(indices) if hasattr(values, "num_rows") else values[:, indices]
