"""The fitted state of a classifier, which builds its inference plan and runs it on any input."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._data.alignment import are_positional_names
from oddsmith._data.categories import LevelEncoder, LevelEncoders, Levels
from oddsmith._data.fast_reader import make_reader, try_read_matrix
from oddsmith._data.kernels import run_kernel
from oddsmith._data.reader import read_table
from oddsmith._data.table_checks import check_missing_categories, check_table
from oddsmith._data.tables import Block, ColumnNames, Table
from oddsmith._data.validation import format_values
from oddsmith._utils.results import Result, cached_property
from oddsmith.errors import DataError

# Rows predicted at a time, which bounds the temporary memory.
MAX_PREDICTION_BLOCK_ROWS = 1 << 20


@dataclass(frozen=True, eq=False)
class Fit(Result):
    """The state that all fitted classifiers share. A subclass adds its parameters and `model`."""

    classes: np.ndarray
    feature_count: int
    feature_names: ColumnNames
    levels: Levels

    accepts_any_value: ClassVar[bool] = False
    """Whether the model scores NaN and infinity."""
    progress_label: ClassVar[str | None] = None
    """The progress bar's label for a prediction, if one can take long."""
    decodes_numeric_categories: ClassVar[bool] = False
    """Whether a category column of numbers is read as those numbers if it was numeric in `fit`."""

    @cached_property
    def model(self) -> core.Model:
        raise NotImplementedError

    @cached_property
    def plan(self) -> core.Plan:
        return core.Plan(self.model)

    @cached_property
    def first_class_plan(self) -> core.Plan:
        """The plan that predicts the first of tied classes, as scikit-learn does."""
        return core.Plan(self.model, decision=core.Decision.from_argmax(core.TieBreak.FIRST))

    @cached_property
    def level_encoders(self) -> LevelEncoders:
        return {column: LevelEncoder(levels) for column, levels in self.levels.items()}

    @cached_property
    def _reader(self) -> core.Reader | None:
        return make_reader(
            self.feature_count,
            self.feature_names,
            self.level_encoders,
            self.decodes_numeric_categories,
        )

    @cached_property
    def column_names(self) -> list[str]:
        if self.feature_names is None or are_positional_names(self.feature_names):
            return [f"x{j}" for j in range(self.feature_count)]
        return list(map(str, self.feature_names))

    def raise_input_error(self, table: Table) -> None:
        """Raise a `DataError` that names the value in `table` that the model rejected."""
        check_table(table)
        check_missing_categories(table)

    def check_numeric_features(self, method: str) -> None:
        if names := [self.column_names[j] for j in self.levels]:
            raise DataError(
                f"{method} requires numeric columns, but this model has the text or category "
                f"columns {format_values(names)}. Encode them as numbers, and fit again."
            )

    def read_features(self, X: Any, owner: object) -> Table:
        """Select the fitted columns of `X` and encode its categories. Errors name `owner`."""
        table = read_table(
            "X", X, self.feature_names, self.level_encoders, self.decodes_numeric_categories
        )
        return table.check_column_count(self.feature_count, owner)

    def predict_values(
        self,
        plan: core.Plan,
        X: Any,
        owner: object,
        link: core.Link,
        class_index: int | None = None,
    ) -> np.ndarray:
        """Run `plan` on `X`, and return the values of `link`, or their column `class_index`.

        A small array is scored in one call, and so are a few records or a small frame once they are
        read. Any other input is scored block by block, which also locates an invalid value.
        """
        if not self.levels and (out := plan.try_predict_values(X, link, class_index)) is not None:
            return out
        matrix = try_read_matrix(self._reader, X)
        if (out := plan.try_predict_values(matrix, link, class_index)) is not None:
            return out
        table = self._to_table(X, matrix, owner)
        out = plan.try_predict_values(table.data, link, class_index, is_column_list=True)
        if out is not None:
            return out
        out = np.empty(
            (table.row_count, plan.output_count) if class_index is None else table.row_count
        )
        write = partial(plan.write_values, link=link, class_index=class_index)
        return self._predict_blocks(table, write, out)

    def predict_labels(self, plan: core.Plan, X: Any, owner: object) -> np.ndarray:
        """Run `plan` on `X` as `predict_values` does, and return the label of each decision."""
        if not self.levels and (indices := plan.try_predict_class_indices(X)) is not None:
            return self.classes[indices]  # type: ignore[no-any-return]
        matrix = try_read_matrix(self._reader, X)
        if (indices := plan.try_predict_class_indices(matrix)) is not None:
            return self.classes[indices]  # type: ignore[no-any-return]
        table = self._to_table(X, matrix, owner)
        indices = plan.try_predict_class_indices(table.data, is_column_list=True)
        if indices is not None:
            return self.classes[indices]  # type: ignore[no-any-return]
        out = np.empty(table.row_count, self.classes.dtype)
        return self._predict_blocks(table, partial(self._write_labels, plan), out)

    def _to_table(self, X: Any, matrix: np.ndarray | None, owner: object) -> Table:
        """Return the table of `X`, whose `matrix` the fast reader may already have produced."""
        if matrix is None:
            return self.read_features(X, owner)
        names = None if type(X) is np.ndarray else self.feature_names
        return Table.from_matrix("X", matrix, names, self.levels)

    def _write_labels(self, plan: core.Plan, block: Block, out: np.ndarray) -> None:
        indices = np.empty(len(out), np.int64)
        plan.write_class_indices(block, indices)
        if out.dtype == object:
            self.classes.take(indices, out=out, mode="clip")
        else:
            core.decode_labels(
                np.ascontiguousarray(self.classes), indices, out_bytes=out.view(np.uint8)
            )

    def _predict_blocks(
        self, table: Table, write: Callable[..., None], out: np.ndarray
    ) -> np.ndarray:
        return run_kernel(
            table,
            write,
            out,
            on_invalid_value=self.raise_input_error,
            max_rows=MAX_PREDICTION_BLOCK_ROWS,
            activity=self.progress_label,
        )
