"""Summarizes the dtypes of an input, on which the arithmetic of an imported pipeline depends."""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from oddsmith._data.arrays import READABLE_DTYPES
from oddsmith._data.fast_reader import get_numeric_reader
from oddsmith._data.frames import select_columns
from oddsmith._data.libraries import get_frame_library, get_series_library
from oddsmith._data.records import FieldSet, is_mapping

FLOAT64_CODE = np.dtype(np.float64).char

_SCALAR_TYPES = frozenset([float, int, str, bool, type(None)])


class InputTypes(NamedTuple):
    """The dtypes of the columns that a model reads, as scikit-learn's transformers see them."""

    type_codes: str
    """NumPy's character for each column, or a single one for all columns.

    Only NumPy's dtypes in `READABLE_DTYPES` count. scikit-learn converts any other column to
    float64: text, Python numbers, pandas' extension dtypes, and those of polars and Arrow.
    """
    is_numeric_array: bool = False


FLOAT64_COLUMNS = InputTypes(FLOAT64_CODE)
_ARRAY_TYPES = {dtype: InputTypes(dtype.char, True) for dtype in READABLE_DTYPES}
# A cache lookup is faster than constructing a named tuple.
_get_column_types = lru_cache(InputTypes)


def get_input_types(values: Any, expected_names: tuple[Hashable, ...] | None) -> InputTypes:
    """Return the dtypes of the columns that `read_table` selects from `values`."""
    if type(values) is dict:
        if not expected_names or type(values.get(expected_names[0])) in _SCALAR_TYPES:
            return FLOAT64_COLUMNS
    elif isinstance(values, np.ndarray):
        return _ARRAY_TYPES.get(values.dtype, FLOAT64_COLUMNS)
    elif type(values) is list:
        return FLOAT64_COLUMNS
    elif library := get_frame_library(values):
        return _get_pandas_types(values, expected_names) if library == "pandas" else FLOAT64_COLUMNS
    elif get_series_library(values) == "pandas":
        return _get_column_types(_get_type_code(values.dtype))

    fields = values.fields if isinstance(values, FieldSet) else values
    if not (expected_names and is_mapping(fields)):
        return FLOAT64_COLUMNS
    columns = map(fields.get, expected_names)
    dtypes = (
        getattr(each, "dtype", None) if getattr(each, "ndim", 0) else None for each in columns
    )
    return _get_column_types("".join(map(_get_type_code, dtypes)))


def _get_pandas_types(frame: Any, expected_names: tuple[Hashable, ...] | None) -> InputTypes:
    if expected_names and (
        type_codes := get_numeric_reader(expected_names).try_get_pandas_type_codes(frame)
    ):
        return _get_column_types(type_codes)
    selection = select_columns("X", frame, expected_names)
    if selection is None or not selection.selected_names:
        return FLOAT64_COLUMNS
    codes = dict(zip(selection.frame_names, map(_get_type_code, frame.dtypes), strict=True))
    return _get_column_types("".join(codes[name] for name in selection.selected_names))


def _get_type_code(dtype: object) -> str:
    return dtype.char if isinstance(dtype, np.dtype) and dtype in READABLE_DTYPES else FLOAT64_CODE
