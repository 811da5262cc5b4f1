"""Stage 2: selects the columns of a frame by name. No values are copied.

A frame with exactly the expected columns bypasses narwhals, whose overhead could exceed the scoring
time.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith._data.alignment import are_positional_names
from oddsmith._data.arrays import READABLE_DTYPES
from oddsmith._data.libraries import Library, NativeFrame, get_frame_library, to_narwhals_frame
from oddsmith._data.series import is_categorical
from oddsmith._data.validation import make_missing_columns_error

_ARRAY_TYPES = (np.ndarray, list)


@dataclass(slots=True, eq=False, repr=False)
class ColumnSelection:
    """A frame, and the columns to read from it."""

    frame: NativeFrame
    library: Library | None
    """None for a library that only narwhals supports."""
    frame_names: tuple[Hashable, ...]
    """All column names of `frame`."""
    selected_names: tuple[Hashable, ...]
    """The names of the columns to read, in order."""


def select_columns(
    name: str, values: object, expected_names: tuple[Hashable, ...] | None
) -> ColumnSelection | None:
    """Match the columns of a frame to `expected_names`. Return None if `values` is not a frame."""
    if isinstance(values, _ARRAY_TYPES):
        return None
    if (library := get_frame_library(values)) is not None:
        names = get_column_names(values, library)
        if names == expected_names if expected_names else len(set(names)) == len(names):
            return ColumnSelection(values, library, names, names)

    if (frame := to_narwhals_frame(name, values)) is None:
        return None
    native_frame, names = frame.to_native(), tuple(frame.columns)
    selected_names = _match_names(name, names, expected_names) if expected_names else names
    return ColumnSelection(native_frame, get_frame_library(native_frame), names, selected_names)


def _match_names(
    name: str, frame_names: tuple[Hashable, ...], expected_names: tuple[Hashable, ...]
) -> tuple[Hashable, ...]:
    """Return `expected_names`, or `frame_names` if the columns are matched by position."""
    available = set(frame_names)
    if missing := [column for column in expected_names if column not in available]:
        if are_positional_names(frame_names) or are_positional_names(expected_names):
            return frame_names
        raise make_missing_columns_error(name, missing, frame_names)
    if are_positional_names(frame_names) and are_positional_names(expected_names):
        return frame_names
    return expected_names


def get_column_names(frame: NativeFrame, library: Library | None) -> tuple[Hashable, ...]:
    """Return the column names of `frame`."""
    if library == "pandas":
        return tuple(frame.columns.tolist())
    return tuple(frame.schema.names if library == "pyarrow" else frame.columns)


def get_column_dtypes(frame: NativeFrame) -> list[Any]:
    """Return the dtype of each column, as an object of the frame's library."""
    return list(frame.schema.types if get_frame_library(frame) == "pyarrow" else frame.dtypes)


def find_categorical_columns(frame: NativeFrame) -> list[int]:
    """Return the indices of the text and category columns."""
    names = get_column_names(frame, get_frame_library(frame))
    return [
        index
        for index, (name, dtype) in enumerate(zip(names, get_column_dtypes(frame), strict=True))
        if not (isinstance(dtype, np.dtype) and dtype in READABLE_DTYPES)
        and is_categorical(frame[name])
    ]
