"""Gives a foreign estimator the columns that it was fitted on."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from oddsmith._data import series
from oddsmith._data.alignment import are_positional_names
from oddsmith._data.categories import LevelEncoder
from oddsmith._data.frames import get_column_names
from oddsmith._data.libraries import get_frame_library
from oddsmith._data.records import (
    get_field_names,
    has_named_fields,
    is_record_sequence,
    is_series_row,
    make_unnamed_columns_error,
    select_fields,
)
from oddsmith._data.tables import ColumnNames
from oddsmith._data.validation import format_column_label, format_values, make_missing_columns_error
from oddsmith._interop.adapter.components import iterate_input_estimators
from oddsmith._interop.adapter.records import FrameBuilder, may_read_records
from oddsmith._utils.results import cached_property
from oddsmith.errors import DataError


@dataclass(frozen=True, eq=False)
class InputSchema:
    """The columns that a foreign estimator expects, which it may read by position."""

    names: ColumnNames = None
    category_dtypes: Mapping[Hashable, Any] = field(default_factory=dict)
    """The dtype of each pandas category column. Some estimators read its codes."""
    unused_names: frozenset[Hashable] = frozenset()
    """Columns that the estimator drops, so that they may be absent."""
    frame_builder: FrameBuilder = field(default_factory=FrameBuilder)
    takes_records: bool = True
    """Whether an estimator without `names` receives records unchanged, as `DictVectorizer` does."""

    @classmethod
    def infer(cls, estimator: Any, X: Any = None) -> InputSchema:
        """Take the names that `estimator` was fitted on, spelled as in `X`; else those of `X`."""
        names = _get_fitted_names(estimator)
        takes_records = names is None and may_read_records(estimator)
        if has_named_fields(X) and not (takes_records and is_record_sequence(X)):
            X = FrameBuilder().build(select_fields("X", X, None))
        actual = _get_column_names(X)
        unused = _get_unused_names(estimator)
        if actual is not None and not are_positional_names(actual):
            if names is None:
                names = actual
            else:
                names = tuple(actual[index] for index in _match_columns(names, actual, unused))
        dtypes = X.dtypes.items() if get_frame_library(X) == "pandas" else ()
        categories = {name: dtype for name, dtype in dtypes if dtype.name == "category"}
        return cls(names, categories, unused, FrameBuilder.infer(X), takes_records)

    def after_fit(self, estimator: Any) -> InputSchema:
        """Add what `estimator` reveals only once it is fitted."""
        return replace(self, unused_names=_get_unused_names(estimator))

    def align(self, X: Any) -> Any:
        """Return a frame or named fields as a frame with the expected columns in order.

        Other input is returned unchanged.
        """
        if has_named_fields(X) or is_series_row(X, self.names):
            X = self._convert_fields(X)
        if (actual := _get_column_names(X)) is None:
            return X
        if self.names is not None and actual != self.names:
            if are_positional_names(actual) and len(actual) == len(self.names):
                X = X.set_axis(list(self.names), axis=1)
            else:
                X = series.take_columns(X, _match_columns(self.names, actual, self.unused_names))
        return self._recode_categories(X) if self.category_dtypes else X

    def _convert_fields(self, X: Any) -> Any:
        if self.names is None:
            if self.takes_records:
                return X
            raise make_unnamed_columns_error("X")
        keys = get_field_names(X)
        indices = _index_spellings(keys)
        selected_keys = [
            keys[indices[name]] if name in indices else name
            for name in self.names
            if name not in self.unused_names
        ]
        return self.frame_builder.build(select_fields("X", X, selected_keys))

    @cached_property
    def _encoders(self) -> dict[Hashable, LevelEncoder]:
        dtypes = self.category_dtypes.items()
        return {name: LevelEncoder(dtype.categories.to_numpy(object)) for name, dtype in dtypes}

    def _recode_categories(self, X: Any) -> Any:
        """Return a pandas frame whose category columns have the codes of `category_dtypes`."""
        import pandas

        if get_frame_library(X) != "pandas":
            X = pandas.DataFrame(
                {name: series.to_numpy(X[name]) for name in _get_column_names(X) or ()}
            )
        for name in self.category_dtypes.keys() & set(X.columns):
            column, dtype = X[name], self.category_dtypes[name]
            levels = dtype.categories
            if column.dtype.name == "category" and column.dtype.categories.equals(levels):
                continue
            actual = column.astype("category").cat.remove_unused_categories().array
            codes = self._encoders[name].encode(
                format_column_label("X", name), actual.categories.to_numpy(object)
            )
            # Unseen levels are kept, so that the estimator's own policy applies to them.
            if len(unseen := np.flatnonzero(codes == len(levels))):
                codes[unseen] += np.arange(len(unseen))
                levels = levels.append(actual.categories[unseen])
            X = X.copy(deep=False)
            row_codes = np.append(codes, -1)[actual.codes]  # The code of a missing value is -1.
            X[name] = pandas.Categorical.from_codes(row_codes, levels, dtype.ordered)
        return X


def _get_column_names(X: Any) -> ColumnNames:
    return None if (library := get_frame_library(X)) is None else get_column_names(X, library)


def _get_fitted_names(estimator: Any) -> ColumnNames:
    for each in iterate_input_estimators(estimator):
        names = getattr(each, "feature_names_in_", getattr(each, "feature_names_", None))
        if names is not None:
            # The boosting libraries number unnamed columns as "0" or "Column_0".
            numbers = [str(name).removeprefix("Column_") for name in names]
            is_numbered = numbers == list(map(str, range(len(numbers))))
            return None if is_numbered else tuple(np.asarray(names, object).tolist())
    return None


def _get_unused_names(estimator: Any) -> frozenset[Hashable]:
    """Return the columns that a leading `ColumnTransformer` drops."""
    for each in iterate_input_estimators(estimator):
        if hasattr(each, "_transformer_to_input_indices") and hasattr(each, "feature_names_in_"):
            used = [
                index
                for name, transformer, _ in each.transformers_
                if transformer != "drop"
                for index in each._transformer_to_input_indices[name]
            ]
            return frozenset(np.delete(each.feature_names_in_, used))
    return frozenset()


def _index_spellings(names: Sequence[Hashable]) -> dict[Hashable, int]:
    """Return the index of each name, also under the spelling that an estimator may have stored."""
    # The boosting libraries store names as text, and LightGBM replaces spaces with underscores.
    indices: dict[Hashable, int] = {str(name).replace(" ", "_"): j for j, name in enumerate(names)}
    return indices | {name: j for j, name in enumerate(names)}


def _match_columns(
    expected: Sequence[Hashable], actual: Sequence[Hashable], optional: frozenset[Hashable]
) -> list[int]:
    """Return the index in `given` of each expected column that is present."""
    indices = _index_spellings(actual)
    if missing := [name for name in expected if name not in indices and name not in optional]:
        raise make_missing_columns_error("X", missing, actual)
    if len(set(actual)) < len(actual):
        repeated = [name for j, name in enumerate(actual) if indices[name] != j]
        raise DataError(f"X has several columns named {format_values(repeated)}. Rename them.")
    return [indices[name] for name in expected if name in indices]
