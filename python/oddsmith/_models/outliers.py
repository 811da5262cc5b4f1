"""The outlier check that diagnoses a rank deficiency or a failure to converge.

It is Hampel's identifier, a distance from the median in MADs, on a column's distinct values. A
sentinel such as 999999999 then counts once, even if most rows hold it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oddsmith._data.tables import Table
from oddsmith.errors import DataError

# In MADs. The square of such a value leaves a float64 sum at most 6 significant digits for the
# others.
OUTLIER_RATIO = 1e5
# Order statistics kept for each column: enough for a median and MAD within a few percent.
SUMMARY_SIZE = 257

OUTLIER_ADVICE = "Remove or correct such rows, or log-transform the column."


class Outlier(NamedTuple):
    """The value of a column that is farthest from its median."""

    ratio: float
    """The distance from the median, in MADs."""
    column: int
    value: float
    lower_limit: float
    upper_limit: float
    """The column's values between the limits are not outliers."""


def summarize_values(values: np.ndarray) -> np.ndarray:
    """Return evenly spaced order statistics of the distinct finite `values`, with both extremes."""
    distinct = np.unique(values[np.isfinite(values)]).astype(np.float64)
    if len(distinct) <= SUMMARY_SIZE:
        return distinct
    return distinct[np.linspace(0, len(distinct) - 1, SUMMARY_SIZE).round().astype(np.intp)]


def find_outliers(summaries: dict[int, np.ndarray]) -> list[Outlier]:
    """Return the outlier of each column that has one, given `summarize_values` by column."""
    outliers = []
    for column, values in summaries.items():
        if len(values) < 3:
            continue
        median = float(values[len(values) // 2])
        # Halves cannot overflow. The smallest distance is that of the median itself.
        distances = abs(values / 2 - median / 2)
        half_mad = float(np.sort(distances)[len(values) // 2])
        if half_mad > 0 and (ratio := float(distances.max()) / half_mad) > OUTLIER_RATIO:
            value, radius = float(values[distances.argmax()]), 2 * half_mad * OUTLIER_RATIO
            outliers.append(Outlier(ratio, column, value, median - radius, median + radius))
    return outliers


def raise_outlier_error(table: Table) -> None:
    """After a fit has failed to converge, name the largest outlier in `table`, if there is one."""
    numeric = (j for j in range(table.column_count) if j not in table.levels)
    if outliers := find_outliers({j: summarize_values(table.get_column(j)) for j in numeric}):
        _, column, value, *_ = max(outliers)
        row = int((table.get_column(column) == np.float64(value)).argmax())
        raise DataError(
            f"The fit did not converge in float64: {table.format_label(column)} contains the "
            f"outlier {value:g} at row index {row}. {OUTLIER_ADVICE}"
        ) from None
