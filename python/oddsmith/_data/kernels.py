"""Runs a kernel of the extension over the blocks of a `Table`, and translates its exceptions."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._data.table_checks import check_table
from oddsmith._data.tables import Table
from oddsmith._utils.progress import track_progress
from oddsmith.errors import DataError

# Up to this row count, a call is too short to justify the overhead of progress tracking.
MAX_UNTRACKED_ROWS = 32


def run_kernel(
    table: Table,
    kernel: Callable[..., None],
    *outputs: np.ndarray,
    on_invalid_value: Callable[[Table], None] = check_table,
    max_rows: int | None = None,
    activity: str | None = None,
) -> np.ndarray:
    """Call `kernel(block, *output_rows)` for each block of `table`, and return the first output.

    Parameters
    ----------
    table : Table
        The input rows.
    kernel : callable
        Writes the results for a block into the corresponding rows of each output.
    *outputs : ndarray
        Arrays with one row for each row of `table`.
    on_invalid_value : callable, default check_table
        Called with `table` if `kernel` raises `BadValue`, to raise an error that names the value.
    max_rows : int or None, default None
        The maximum row count of a block.
    activity : str or None, default None
        The description on the progress bar. None disables progress tracking.
    """
    if activity and table.row_count > MAX_UNTRACKED_ROWS:
        with track_progress(activity):
            return run_kernel(
                table, kernel, *outputs, on_invalid_value=on_invalid_value, max_rows=max_rows
            )
    core.check_memory_limit(sum(output.nbytes for output in outputs))
    start = 0
    try:
        if table.is_readable_in_place and table.row_count <= (max_rows or table.row_count):
            kernel(table.data, *outputs)
        else:
            for rows, block in table.iterate_blocks(max_rows):
                start = rows.start
                kernel(block, *(output[rows] for output in outputs))
    except core.BadValue:
        on_invalid_value(table)
        raise
    except core.Overflow as error:
        raise make_overflow_error(table, start + error.args[0]) from None
    return outputs[0]


def make_overflow_error(table: Table, row_index: int) -> DataError:
    """Return the error for a row of `table` whose result is not representable."""
    return DataError(
        f"The result for {table.name} overflows float64 at row index {row_index}. Check the "
        "values and units of that row."
    )
