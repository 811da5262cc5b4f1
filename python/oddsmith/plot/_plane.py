"""A plane through a table: two columns vary, and the others keep a typical value."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import count
from numbers import Integral, Real
from typing import Any

import narwhals as nw
import numpy as np

from oddsmith._data.alignment import are_positional_names
from oddsmith._data.arrays import is_missing, to_array, to_numeric_array
from oddsmith._data.libraries import to_narwhals_frame
from oddsmith._data.reader import read_table
from oddsmith._data.tables import MAX_BLOCK_CELLS
from oddsmith._data.validation import format_column_label, format_values
from oddsmith._utils.parameters import is_sequence
from oddsmith.errors import DataError
from oddsmith.plot._score_axis import MAX_PLOTTED_VALUE, pad_limits

MARGIN = 0.06


class Plane:
    """Builds rows with the container type and dtypes of `X`, so that any model accepts them."""

    def __init__(self, X: Any, columns: Any, fitted_names: Sequence[Hashable]) -> None:
        frame = to_narwhals_frame("X", X)
        self._table: Any
        if frame is None:
            self._table = read_table("X", to_array("X", X)).data
            input_names: list[Any] = list(range(self._table.shape[1]))
            self._names = input_names
        else:
            input_names = frame.columns
            has_fitted = len(fitted_names) and set(fitted_names) <= set(input_names)
            self._names = list(fitted_names) if has_fitted else input_names
            self._table = frame[:, [input_names.index(name) for name in self._names]]
        self.row_count, self.column_count = self._table.shape
        self._axis_columns = (
            self._select_default_columns()
            if columns is None
            else self._resolve_columns(columns, input_names)
        )
        self.points = np.column_stack(
            [self._get_coordinates(index) for index in self._axis_columns]
        )
        self._typical_row = self._make_typical_row()

    @property
    def titles(self) -> list[str]:
        pattern = "Column {}" if are_positional_names(self._names) else "{}"
        return [pattern.format(self._names[index]) for index in self._axis_columns]

    def make_grid(self, step_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return evenly spaced coordinates over the padded range of each of the two columns."""
        x, y = (pad_limits(np.nanmin(each), np.nanmax(each), MARGIN) for each in self.points.T)
        return np.linspace(*x, step_count), np.linspace(*y, step_count)

    def evaluate(self, method: Callable[[Any], Any], x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Call `method` on each point of the grid, with x varying fastest."""
        x_values, y_values = (each.ravel() for each in np.meshgrid(x, y))
        step = max(MAX_BLOCK_CELLS // self.column_count, 1)
        blocks = (slice(start, start + step) for start in range(0, len(y_values), step))
        return np.concatenate(
            [method(self._make_rows(x_values[rows], y_values[rows])) for rows in blocks]
        )

    def _make_rows(self, *coordinates: np.ndarray) -> Any:
        rows = self._typical_row[np.zeros(len(coordinates[0]), int)]
        if isinstance(rows, np.ndarray):
            rows[:, self._axis_columns] = np.column_stack(coordinates)
            return rows
        varied = (
            nw.new_series(self._names[index], values, backend=rows.implementation)
            for index, values in zip(self._axis_columns, coordinates, strict=True)
        )
        return nw.maybe_reset_index(rows.with_columns(*varied)).to_native()

    def _make_typical_row(self) -> Any:
        table = self._table
        rows = [
            0 if j in self._axis_columns else self._find_typical_row(j)
            for j in range(self.column_count)
        ]
        if isinstance(table, np.ndarray):
            row = table[rows, range(self.column_count)][None]
            return row if row.dtype == object else row.astype(np.float64)
        cells = (table[:, index][[row]] for index, row in enumerate(rows))
        return table[[0]].with_columns(*cells)

    def _find_typical_row(self, index: int) -> int:
        """Return a row with the column's median or mode. An observed value is always valid."""
        values = self._get_column(index)
        if self._is_numeric(index):
            numbers = to_numeric_array(self._format_column(index), values)
            middle = max(int(np.count_nonzero(~np.isnan(numbers))) - 1, 0) // 2
            return int(np.argpartition(numbers, middle)[middle])
        cells = values.tolist()
        counts, last_rows = Counter(cells), dict(zip(cells, count()))
        present = (cell for cell in counts if not is_missing(cell))
        # A tie goes to the first by name, so that the order of the rows does not matter.
        mode = min(present, key=lambda cell: (-counts[cell], str(cell)), default=cells[0])
        return last_rows[mode]

    def _select_default_columns(self) -> list[int]:
        numeric = [index for index in range(self.column_count) if self._is_numeric(index)]
        if len(numeric) < 2:
            raise DataError(f"A boundary plot needs two numeric columns, and X has {len(numeric)}.")
        return numeric[:2]

    def _resolve_columns(self, columns: Any, input_names: list[Any]) -> list[int]:
        def find_index(column: Any) -> int:
            name = column
            if column not in input_names and isinstance(column, Integral):
                name = (
                    input_names[column]
                    if -len(input_names) <= int(column) < len(input_names)
                    else None
                )
            if name not in self._names:
                valid_names = format_values(self._names)
                raise ValueError(
                    f"columns names {column!r}, but the model reads only {valid_names}."
                )
            return self._names.index(name)

        indices = [find_index(column) for column in columns] if is_sequence(columns) else []
        if len(indices) != 2 or indices[0] == indices[1]:
            raise ValueError(f"columns must be two different names or positions, not {columns!r}.")
        return indices

    def _get_coordinates(self, index: int) -> np.ndarray:
        """Return a column as floats, with NaN for the values that cannot be drawn."""
        if self._is_numeric(index):
            values = to_numeric_array(self._format_column(index), self._get_column(index)).astype(
                np.float64
            )
            if (finite := abs(values) <= MAX_PLOTTED_VALUE).any():
                return np.where(finite, values, np.nan)
        raise DataError(
            f"{self._format_column(index)} has no numbers for an axis. Pass other columns=."
        )

    def _is_numeric(self, index: int) -> bool:
        column = self._table[:, index]
        if isinstance(column, nw.Series) and column.dtype != nw.Object:
            return column.dtype.is_numeric() or column.dtype == nw.Boolean
        values = self._get_column(index)
        return values.dtype.kind in "biuf" or all(
            isinstance(cell, Real) or is_missing(cell) for cell in values
        )

    def _get_column(self, index: int) -> np.ndarray:
        column = self._table[:, index]
        return np.asarray(column.to_numpy() if isinstance(column, nw.Series) else column)

    def _format_column(self, index: int) -> str:
        return format_column_label("X", self._names[index])
