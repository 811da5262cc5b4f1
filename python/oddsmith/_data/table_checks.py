"""Locates the first invalid value of a `Table`, and raises a `DataError` that names it.

These checks scan the table, so they normally run only after a kernel has raised `BadValue`.
"""

from __future__ import annotations

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._data.tables import Table
from oddsmith._data.validation import (
    FINITE,
    MISSING_DESCRIPTION,
    PROBABILITY,
    Requirement,
    describe_value,
    make_row_error,
    reject_rows,
)
from oddsmith.errors import DataError


def check_table(table: Table, requirement: Requirement = FINITE) -> None:
    """Raise for the first value that violates `requirement`, with the count of invalid rows."""
    first_violation = None
    invalid_row_count = 0
    for start, block in table.iterate_arrays():
        is_invalid = requirement.find_violations(block)
        invalid_row_count += int(is_invalid.any(axis=1).sum())
        if invalid_row_count and first_violation is None:
            row, column = divmod(int(is_invalid.argmax()), table.column_count)
            first_violation = start + row, column, block[row, column]
    if first_violation is not None:
        row, column, value = first_violation
        label, description = table.format_label(column), describe_value(value)
        error = make_row_error(label, description, row, invalid_row_count, requirement.remedy)
        raise error from None


def check_missing_categories(table: Table) -> None:
    """Raise for the first missing value in a categorical column."""
    for index, levels in table.levels.items():
        is_missing = table.get_column(index) > len(levels)
        reject_rows(table.format_label(index), MISSING_DESCRIPTION, is_missing, FINITE.remedy)


def check_distributions(table: Table) -> None:
    """Raise for the first row that is not a probability distribution over the columns."""
    check_table(table, PROBABILITY)
    tolerance = core.get_sum_tolerance(table.column_count)
    for start, block in table.iterate_arrays():
        sums = block.sum(axis=1, dtype=np.float64)
        if len(invalid_rows := np.flatnonzero(abs(sums - 1) > tolerance)):
            row = invalid_rows[0]
            raise DataError(
                f"{table.name} sums to {sums[row]:g} at row index {start + row}, not to 1. Pass "
                "one column for each class, or normalize the rows."
            ) from None
