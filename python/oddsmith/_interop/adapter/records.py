"""Builds the frame that a foreign estimator needs in place of records or a dict of columns."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np

from oddsmith._data import series
from oddsmith._data.arrays import is_missing
from oddsmith._data.columns import convert_numeric_list
from oddsmith._data.frames import find_categorical_columns, get_column_dtypes, get_column_names
from oddsmith._data.libraries import (
    Library,
    NativeFrame,
    get_frame_library,
    get_series_library,
    to_narwhals_frame,
)
from oddsmith._data.records import Field, FieldSet, replace_none
from oddsmith._data.validation import format_column_label
from oddsmith._interop.adapter.components import iterate_input_estimators
from oddsmith.errors import DataError

_KNOWN_PACKAGES = frozenset(["oddsmith", "sklearn", "xgboost", "lightgbm", "catboost"])
# The classes of those packages that take a list of dicts, or pass it to a function of the user.
_RECORD_READERS = frozenset(
    [
        *("DictVectorizer", "FeatureHasher", "FeatureUnion", "FunctionTransformer"),
        *("CountVectorizer", "HashingVectorizer", "TfidfVectorizer"),
    ]
)


def may_read_records(estimator: Any) -> bool:
    """Return whether `estimator` might be designed for a list of dicts."""

    def has_record_reader(each: Any) -> bool:
        package = type(each).__module__.partition(".")[0]
        if package not in _KNOWN_PACKAGES or type(each).__name__ in _RECORD_READERS:
            return True
        members = getattr(each, "estimators", ())  # Of a voting or stacking ensemble.
        return any(may_read_records(member) for _, member in members if member != "drop")

    return any(map(has_record_reader, iterate_input_estimators(estimator)))


@dataclass(frozen=True, eq=False)
class FrameBuilder:
    """The column types of the training frame, which a few records would not reveal."""

    library: Library | None = None
    numeric_names: frozenset[Hashable] = frozenset()
    text_names: frozenset[Hashable] = frozenset()
    none_names: frozenset[Hashable] = frozenset()
    """The pandas columns that contained None, which scikit-learn distinguishes from NaN."""

    @classmethod
    def infer(cls, X: Any) -> FrameBuilder:
        library = get_frame_library(X)
        names = () if library is None else get_column_names(X, library)
        if not names or len(set(names)) < len(names):
            return cls()
        text_names = frozenset(names[index] for index in find_categorical_columns(X))
        if library == "pandas":
            dtypes = dict(zip(names, get_column_dtypes(X), strict=True))
            numeric_names = [name for name in names if dtypes[name].kind in "biuf"]
            none_names = [
                name
                for name in text_names
                if dtypes[name] == np.dtype(object) and None in X[name][X[name].isna()].tolist()
            ]
            return cls(library, frozenset(numeric_names), text_names, frozenset(none_names))
        frame = to_narwhals_frame("X", X)
        schema = {} if frame is None else frame.schema
        return cls(library, frozenset(n for n in schema if schema[n].is_numeric()), text_names)

    def build(self, field_set: FieldSet) -> NativeFrame:
        """Return a frame of the training frame's library, or else of any that is installed."""
        library = self.library or next(
            (name for name in ("pandas", "polars") if find_spec(name)), None
        )
        if library is None:
            raise DataError(
                "X has named fields, which another library's estimator reads only as a frame. "
                "Install pandas, or convert the estimator with from_sklearn."
            )
        if library == "pandas":
            import pandas

            columns = {
                key: self._to_pandas_column(key, field, field_set.is_series_row)
                for key, field in field_set.fields.items()
            }
            return pandas.DataFrame(columns)
        columns = {key: self._to_column(key, field) for key, field in field_set.fields.items()}
        if library == "polars":
            import polars

            text_dtypes = {
                str(key): polars.String
                for key in self.text_names & columns.keys()
                if isinstance(columns[key], list)
            }
            return polars.DataFrame(columns, schema_overrides=text_dtypes, strict=False)
        import pyarrow

        return pyarrow.table(columns)

    def _to_column(self, key: Hashable, field: Field) -> Any:
        """Return a column for polars or Arrow, in which missing text is None."""
        if isinstance(field, np.ndarray):
            return field
        values = field if isinstance(field, list) else series.to_list(field)
        if key in self.numeric_names:
            return convert_numeric_list(format_column_label("X", key), values)
        return [None if is_missing(value) else value for value in values]

    def _to_pandas_column(self, key: Hashable, field: Any, keeps_none: bool) -> Any:
        import pandas

        if get_series_library(field) == "pandas":
            return field.reset_index(drop=True)  # Rows go by position.
        if not isinstance(field, list):
            return field if isinstance(field, np.ndarray) else series.to_numpy(field)
        if key in self.numeric_names:
            return convert_numeric_list(format_column_label("X", key), field)
        values = field if keeps_none or key in self.none_names else replace_none(field)
        return pandas.Series(values, dtype=object if key in self.text_names else None)
