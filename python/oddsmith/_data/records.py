"""Stage 2 for named fields: selects the columns of records, a dict of columns or a Series row."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from oddsmith._data import series
from oddsmith._data.alignment import are_positional_names
from oddsmith._data.arrays import to_array
from oddsmith._data.libraries import NativeSeries, get_series_library
from oddsmith._data.validation import format_column_label, format_values
from oddsmith.errors import DataError, DataTypeError

Field: TypeAlias = list[Any] | np.ndarray | NativeSeries
"""The values of one key, with an entry for each row."""


@dataclass(slots=True, eq=False, repr=False)
class FieldSet:
    """Columns of equal length, by name. Indexing it selects rows, as cross-validation does."""

    fields: dict[Hashable, Field]
    row_count: int
    is_series_row: bool = False
    """Whether None means what it does in a pandas frame. In a record it may stand for NaN."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.row_count, len(self.fields)

    def __len__(self) -> int:
        return self.row_count

    def __getitem__(self, rows: np.ndarray) -> FieldSet:
        def take_field(field: Field) -> Field:
            if isinstance(field, list):
                return list(map(field.__getitem__, rows.tolist()))
            return series.take_rows(field, rows)

        return FieldSet({key: take_field(field) for key, field in self.fields.items()}, len(rows))


def is_mapping(values: object) -> bool:
    """Return whether `values` is a record or a dict of columns. A DOK matrix is also a dict."""
    return isinstance(values, Mapping) and not hasattr(values, "nnz")


def is_record_sequence(values: object) -> bool:
    """Return whether `values` is a list, tuple or object vector that starts with a record."""
    if isinstance(values, np.ndarray):
        return values.ndim == 1 and len(values) > 0 and is_mapping(values[0])
    return isinstance(values, list | tuple) and len(values) > 0 and is_mapping(values[0])


def has_named_fields(values: object) -> bool:
    """Return whether `values` is a record, a sequence of records or a dict of columns."""
    return isinstance(values, FieldSet) or is_record_sequence(values) or is_mapping(values)


def is_series_row(values: Any, expected_names: Collection[Hashable] | None) -> bool:
    """Return whether `values` is a pandas Series whose labels are column names, not row labels."""
    if not expected_names or get_series_library(values) != "pandas":
        return False
    if are_positional_names(tuple(expected_names)):
        return len(values) == len(expected_names) and set(values.index) == set(expected_names)
    return not set(expected_names).isdisjoint(values.index)


def get_field_names(values: Any) -> tuple[Hashable, ...]:
    """Return the keys of an input that `select_fields` reads, or of its first record."""
    if isinstance(values, FieldSet):
        return tuple(values.fields)
    return tuple((values[0] if is_record_sequence(values) else values).keys())


def make_unnamed_columns_error(name: str) -> DataError:
    return DataError(
        f"{name} is a dict or a sequence of dicts, but there are no column names to match its keys "
        "to. Pass an array, or fit the model on a frame or on records."
    )


def select_fields(name: str, values: Any, keys: Sequence[Hashable] | None) -> FieldSet:
    """Select `keys`, or given None all keys, from named fields or a Series row."""
    if is_record_sequence(values):
        return _transpose_records(name, values, keys)
    if is_series := get_series_library(values) == "pandas":
        if not values.index.is_unique:
            repeated = values.index[values.index.duplicated()].tolist()
            raise DataError(f"{name} repeats the labels {format_values(repeated)}. Rename them.")
        record = dict(zip(values.index.tolist(), values.tolist(), strict=True))
        return FieldSet(_transpose_records(name, [record], keys).fields, 1, is_series)

    mapping = values.fields if isinstance(values, FieldSet) else values
    keys = tuple(mapping) if keys is None else keys
    column_keys = [key for key in keys if key in mapping and is_column(mapping[key])]
    if not column_keys:
        return _transpose_records(name, [mapping], keys)
    _check_keys(name, mapping, keys)
    if len(column_keys) < len(keys):
        scalar_key = next(key for key in keys if key not in column_keys)
        raise DataError(
            f"{name} has a sequence for the key {column_keys[0]!r} but the scalar "
            f"{mapping[scalar_key]!r} for {scalar_key!r}. Pass a scalar for each key of one "
            "record, or a column for each key."
        )
    fields = {key: _to_field(format_column_label(name, key), mapping[key]) for key in keys}
    row_count = len(fields[keys[0]])
    for key, field in fields.items():
        if len(field) != row_count:
            raise DataError(
                f"{name} is ragged: column {key!r} has {len(field):,} values, but column "
                f"{keys[0]!r} has {row_count:,}. Pass columns of equal length."
            )
    return FieldSet(fields, row_count)


def is_column(value: object) -> bool:
    """Return whether the value of a key is a column, as opposed to a field of one record."""
    if isinstance(value, list | tuple | range):
        return True
    return getattr(value, "ndim", 0) > 0 or get_series_library(value) is not None


def _to_field(label: str, column: Any) -> Field:
    if isinstance(column, list | tuple | range):
        return column if type(column) is list else list(column)
    if (native_series := series.try_wrap_series(column)) is not None:
        return native_series
    array = to_array(label, column)
    if array.ndim != 1:
        raise DataError(f"{label} has shape {array.shape}. Pass one value for each row.")
    return array.tolist() if array.dtype.kind in "OUT" else array


def _transpose_records(name: str, records: Any, keys: Sequence[Hashable] | None) -> FieldSet:
    # Indexing a subclass, such as `defaultdict`, might insert an absent key.
    if set(map(type, records)) != {dict}:
        for index, record in enumerate(records):
            if not is_mapping(record):
                raise DataTypeError(
                    f"{name} has a {type(record).__name__} at row index {index}, but a record at "
                    "row index 0. Pass a dict for each row."
                )
        records = list(map(dict, records))
    if keys is None:
        keys = tuple(dict.fromkeys(chain.from_iterable(records)))
    try:
        return FieldSet({key: list(map(itemgetter(key), records)) for key in keys}, len(records))
    except KeyError:
        for index, record in enumerate(records):
            _check_keys(f"The record at row index {index} of {name}", record, keys)
        raise


def _check_keys(label: str, mapping: Mapping[Hashable, Any], keys: Sequence[Hashable]) -> None:
    if absent := [key for key in keys if key not in mapping]:
        raise DataError(
            f"{label} lacks the keys {format_values(absent)}. Its keys are "
            f"{format_values(list(mapping)) or 'none'}. Pass None for a missing value."
        ) from None


def replace_none(values: list[Any]) -> list[Any]:
    """Return `values` with NaN in place of None."""
    return [np.nan if value is None else value for value in values]
