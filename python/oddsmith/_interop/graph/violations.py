"""Traces a value that a graph or its model rejects to a row and a column of the input."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._base.fit import Fit
from oddsmith._data import series
from oddsmith._data.categories import LevelEncoder, Levels
from oddsmith._data.columns import CategoricalColumn
from oddsmith._data.labels import to_builtin
from oddsmith._data.reader import read_table
from oddsmith._data.tables import MAX_BLOCK_CELLS, Block, Table
from oddsmith._data.validation import FINITE, describe_value, format_values, make_row_error
from oddsmith._interop.graph.column_graph import ColumnGraph, Operation
from oddsmith.errors import DataError

_LEVEL_REMEDY = "The source model rejects a level that it did not see in fit. Pass a known one."


class RejectedLevelError(Exception):
    """Locates an unseen level, whose value only the input has: a table holds codes."""

    def __init__(self, label: str, column: int, row: int) -> None:
        self.label, self.column, self.row = label, column, row

    def describe(self, reader: Fit, X: Any) -> DataError:
        """Return the error that names the value in `X`."""
        recorder = _ValueRecorder(self.row)
        encoders = {**reader.level_encoders, self.column: recorder}
        read_table("X", X, reader.feature_names, encoders, reader.decodes_numeric_categories)
        return make_row_error(self.label, repr(recorder.value), self.row, 1, _LEVEL_REMEDY)


class _ValueRecorder(LevelEncoder):
    """Stores the value of one row in place of encoding a column."""

    def __init__(self, row: int) -> None:
        super().__init__(np.empty(0, object))
        self.row = row
        self.value: Any = None

    def encode(self, name: str, values: CategoricalColumn) -> np.ndarray:
        self.value = to_builtin(series.to_list(series.take_rows(values, np.array([self.row])))[0])
        return np.zeros(len(values), np.int32)


class FeatureTable(Table):
    """The outputs `features` of a graph, computed by block and labeled by their inputs."""

    def __init__(
        self,
        table: Table,
        graph: ColumnGraph,
        program: core.ColumnProgram,
        inputs: list[int],
        features: list[int],
        levels: Levels,
    ) -> None:
        super().__init__(table.name, [], table.row_count, len(features), None, levels, False)
        self._table, self._graph, self._program, self._inputs = table, graph, program, inputs
        self._features = features

    def iterate_blocks(self, max_rows: int | None = None) -> Iterator[tuple[slice, Block]]:
        limit = max(MAX_BLOCK_CELLS // len(self._graph.outputs), 1)
        for rows, block in self._table.iterate_blocks(min(max_rows or limit, limit)):
            yield rows, self._program.transform(block)[:, self._features]

    def get_column(self, index: int) -> np.ndarray:
        return np.concatenate([block[:, index].copy() for _, block in self.iterate_arrays()])

    def format_label(self, index: int) -> str:
        output = int(self._graph.outputs[self._features[index]])
        columns = _find_table_columns(self._graph, self._inputs, output)
        if len(columns) > 1:
            names = self._table.column_names or range(self._table.column_count)
            return f"A feature of {self.name} columns {format_values([names[j] for j in columns])}"
        label = self._table.format_label(columns[0])
        return label if output < self._graph.input_count else f"{label}, after preprocessing,"


def check_requirements(
    table: Table, graph: ColumnGraph, program: core.ColumnProgram, inputs: list[int]
) -> None:
    """Raise for the first row of `table`, which has the columns `inputs`, that fails a check."""
    for rows, block in table.iterate_blocks():
        if (violation := program.find_violation(block)) is not None:
            instruction, row = violation
            columns = _find_table_columns(graph, inputs, graph.input_count + instruction)
            operation = graph.instructions["operation"][instruction]
            raise _make_error(table, columns, rows.start + row, operation) from None


def _find_table_columns(graph: ColumnGraph, inputs: list[int], column: int) -> list[int]:
    positions: list[int] = np.searchsorted(inputs, graph.find_input_columns(column)).tolist()
    return positions


def _make_error(table: Table, columns: list[int], row: int, operation: int) -> Exception:
    values = {j: table.get_column(j)[row].item() for j in columns}
    column = next((j for j in columns if not np.isfinite(values[j])), columns[0])
    label, value = table.format_label(column), values[column]
    is_level_check = operation == Operation.REQUIRE_KNOWN_LEVEL
    if column in table.levels and is_level_check:
        return RejectedLevelError(label, column, row)
    if column in table.levels:
        description, remedy = "missing or an unseen level", FINITE.remedy
    elif is_level_check:
        description, remedy = describe_value(value), _LEVEL_REMEDY
    elif np.isfinite(value):
        description = describe_value(value)
        remedy = "The source model's preprocessing gives no finite result for that row. Correct it."
    else:
        description, remedy = describe_value(value), FINITE.remedy
    return make_row_error(label, description, row, 1, remedy)
