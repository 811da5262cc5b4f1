"""Reads any two-dimensional input into a `Table`, by calling each stage of the package in order."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

from oddsmith._data.arrays import READABLE_DTYPES, to_array
from oddsmith._data.categories import LevelEncoders, Levels, learn_levels
from oddsmith._data.columns import (
    ColumnSet,
    convert_array,
    convert_fields,
    convert_frame,
    convert_training_fields,
    convert_training_frame,
)
from oddsmith._data.fast_reader import get_numeric_reader, try_read_matrix
from oddsmith._data.frames import select_columns
from oddsmith._data.records import (
    has_named_fields,
    is_series_row,
    make_unnamed_columns_error,
    select_fields,
)
from oddsmith._data.tables import ColumnNames, Table

_NO_ENCODERS: LevelEncoders = MappingProxyType({})


def read_table(
    name: str,
    values: object,
    expected_names: ColumnNames = None,
    encoders: LevelEncoders = _NO_ENCODERS,
    decodes_numeric_categories: bool = False,
) -> Table:
    """Read an array-like, a frame or named fields whose columns are numeric or have an encoder.

    Parameters
    ----------
    name : str
        The name of the argument, for error messages.
    values : array-like or frame of shape (row_count, column_count)
        The input. It is not copied if the extension can read it in place. Given `expected_names`,
        it may also be a record, a sequence of records, a dict of columns or a Series row.
    expected_names : tuple or None, default None
        The columns to select from a frame, in order. None selects all.
    encoders : mapping of int to LevelEncoder, default empty
        The encoder of each categorical column, by column index. Any other text or category column
        raises a `DataTypeError`.
    decodes_numeric_categories : bool, default False
        Whether a category column of numbers that has no encoder is read as those numbers.
    """
    if expected_names and not encoders and type(values) is not np.ndarray:
        matrix = try_read_matrix(get_numeric_reader(expected_names), values)
        if matrix is not None:
            return Table.from_matrix(name, matrix, expected_names, {})

    is_matrix = type(values) is np.ndarray and values.ndim == 2
    if not is_matrix and (has_named_fields(values) or is_series_row(values, expected_names)):
        if not expected_names:
            raise make_unnamed_columns_error(name)
        fields = select_fields(name, values, expected_names)
        nan_indices = [
            index
            for index, encoder in encoders.items()
            if not (encoder.has_none_level or fields.is_series_row)
        ]
        columns = convert_fields(name, fields, encoders, nan_indices, decodes_numeric_categories)
    elif (selection := select_columns(name, values, expected_names)) is not None:
        columns = convert_frame(name, selection, encoders, decodes_numeric_categories)
    else:
        array = to_array(name, values)
        if not encoders and array.ndim == 2 and array.size:
            # Stages 3 and 4 would change nothing, and their overhead matters for a single row.
            row_count, column_count = array.shape
            is_readable_in_place = array.dtype in READABLE_DTYPES
            return Table(name, array, row_count, column_count, None, {}, is_readable_in_place)
        if isinstance(values, list | tuple) and any(e.rejects_floats for e in encoders.values()):
            array = np.array(values, object)  # The floats of a row must not promote its integers.
        columns = convert_array(name, array, encoders)

    codes, levels = {}, {}
    for index, column in columns.categorical.items():
        codes[index] = encoders[index].encode(columns.format_label(index), column)
        levels[index] = encoders[index].levels
    return _build_table(columns, codes, levels)


def read_training_table(name: str, values: object) -> Table:
    """Read all columns or fields of the training rows, which must be numeric."""
    if has_named_fields(values):
        return _build_table(convert_fields(name, select_fields(name, values, None), ()), {}, {})
    return read_table(name, values)


def read_training_columns(name: str, values: object) -> ColumnSet:
    """Run stages 1 to 3, and treat each text or category column of a frame as categorical.

    Levels depend on `sample_weight`, whose check needs the row count. The caller therefore checks
    the weights next, and then calls `build_training_table`.
    """
    if has_named_fields(values):
        return convert_training_fields(name, select_fields(name, values, None))
    selection = select_columns(name, values, None)
    if selection is None:
        return convert_array(name, to_array(name, values), ())
    return convert_training_frame(name, selection)


def build_training_table(columns: ColumnSet, weights: np.ndarray | None) -> Table:
    """Run stages 4 and 5, and learn the levels from the rows with a positive weight."""
    codes, levels = {}, {}
    for index, column in columns.categorical.items():
        levels[index], codes[index] = learn_levels(columns.format_label(index), column, weights)
    return _build_table(columns, codes, levels)


def _build_table(columns: ColumnSet, codes: Mapping[int, np.ndarray], levels: Levels) -> Table:
    """Insert the `codes` of each categorical column among the numeric columns, at its index."""
    data = columns.numeric
    if codes:
        numeric = iter(data.T if isinstance(data, np.ndarray) else data)
        data = [codes[j] if j in codes else next(numeric) for j in range(columns.column_count)]
    return Table(
        columns.name,
        data,
        columns.row_count,
        columns.column_count,
        columns.column_names,
        levels,
        columns.is_readable_in_place,
    )
