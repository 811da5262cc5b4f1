"""Stage 5: the table of numeric columns that models and metrics read."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from oddsmith._data.arrays import to_numeric_array
from oddsmith._data.categories import Levels
from oddsmith._data.columns import NumericData
from oddsmith._data.validation import format_column_label
from oddsmith.errors import DataError

Block: TypeAlias = np.ndarray | list[np.ndarray]
"""Rows that the extension reads in place: a two-dimensional array, or a list of columns."""

ColumnNames: TypeAlias = tuple[Hashable, ...] | None
"""The column names of a frame, or None for an array."""

# Cells converted at a time, which limits the temporary copy to 16 MB of float64.
MAX_BLOCK_CELLS = 1 << 21


@dataclass(slots=True, eq=False, repr=False)
class Table:
    """A non-empty table whose categorical columns are encoded. `reader` constructs it.

    A table is never modified. It is not a frozen dataclass, as those are slower to construct.
    """

    name: str
    """The name of the argument, for error messages."""
    data: NumericData
    """All columns, in order. A categorical column contains its int32 codes."""
    row_count: int
    column_count: int
    column_names: ColumnNames
    levels: Levels
    is_readable_in_place: bool
    """Whether `data` is a `Block`. Otherwise the methods below convert the rows they return."""

    @classmethod
    def from_matrix(cls, name: str, matrix: np.ndarray, names: ColumnNames, levels: Levels) -> Self:
        """Wrap a result of `fast_reader`, in which the codes are floats."""
        data: NumericData = matrix
        if levels:
            data = [x.astype(np.int32) if j in levels else x for j, x in enumerate(matrix.T)]
        row_count, column_count = matrix.shape
        return cls(name, data, row_count, column_count, names, levels, True)

    def check_column_count(self, expected_count: int, owner: object) -> Self:
        """Return the table, or raise if it lacks the column count that `owner` expects."""
        if self.column_count != expected_count:
            # scikit-learn's estimator checks match this wording.
            raise DataError(
                f"{self.name} has {self.column_count} features, but {type(owner).__name__} is "
                f"expecting {expected_count} features as input."
            )
        return self

    def iterate_blocks(self, max_rows: int | None = None) -> Iterator[tuple[slice, Block]]:
        """Yield consecutive row ranges with their blocks, of at most `max_rows` rows each.

        If rows need conversion, `MAX_BLOCK_CELLS` also limits the size of a block.
        """
        step = self.row_count if self.is_readable_in_place else self._get_max_block_rows()
        step = min(step, max_rows or step)
        for start in range(0, self.row_count, step):
            rows = slice(start, min(start + step, self.row_count))
            if isinstance(self.data, list):
                yield rows, [column[rows] for column in self.data]
            else:
                yield rows, to_numeric_array(self.name, self.data[rows], start)

    def iterate_arrays(self) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the first row index and a two-dimensional array for each block of limited size."""
        for rows, block in self.iterate_blocks(self._get_max_block_rows()):
            yield rows.start, np.column_stack(block) if isinstance(block, list) else block

    def to_block(self) -> Block:
        """Return all rows as one block."""
        if isinstance(self.data, list):
            return [self.get_column(index) for index in range(self.column_count)]
        return to_numeric_array(self.name, self.data)

    def get_column(self, index: int) -> np.ndarray:
        """Return the values of a numeric column, or the codes of a categorical one."""
        if isinstance(self.data, list):
            return self.data[index][0 : self.row_count]
        return to_numeric_array(self.format_label(index), self.data[:, index])

    def take_rows(self, indices: np.ndarray) -> np.ndarray:
        """Return a copy of the rows at `indices`, as a two-dimensional array."""
        if isinstance(self.data, list):
            return np.column_stack([self.get_column(j)[indices] for j in range(self.column_count)])
        return to_numeric_array(self.name, self.data[indices])

    def replace_codes(self, index: int, values: np.ndarray) -> Table:
        """Return a shallow copy with `values` instead of the codes of a categorical column."""
        columns = [*self.data]
        columns[index] = values
        return replace(self, data=columns)

    def format_label(self, index: int) -> str:
        """Return the label of a column for an error message, such as "X column 'age'"."""
        names = self.column_names
        return format_column_label(self.name, names[index] if names else index)

    def _get_max_block_rows(self) -> int:
        return max(MAX_BLOCK_CELLS // self.column_count, 1)
