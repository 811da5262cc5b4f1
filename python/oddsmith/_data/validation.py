"""Requirements on values and weights, and the errors that name a violation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from oddsmith._oddsmith import ROUNDING_TOLERANCE
from oddsmith.errors import DataError

# Limits on sums of weights, so that their fractions and ratios stay within the range of float64.
MAX_TOTAL_WEIGHT = 1e307
MIN_CLASS_WEIGHT = 1e-305
MIN_CLASS_WEIGHT_RATIO = 1e-240

MISSING_DESCRIPTION = "missing (NaN or null)"


class Requirement(NamedTuple):
    """A condition on each value of an array."""

    find_violations: Callable[[np.ndarray], np.ndarray]
    """Returns a boolean mask of the values that violate the condition."""
    remedy: str
    """The last sentence of the error message."""


FINITE = Requirement(lambda x: ~np.isfinite(x), "Drop or impute those rows.")
SCORE = Requirement(np.isnan, "Drop those rows, or impute their scores.")
PROBABILITY = Requirement(
    lambda p: ~((p >= np.float64(-ROUNDING_TOLERANCE)) & (p <= np.float64(1 + ROUNDING_TOLERANCE))),
    "A probability must be in [0, 1]: calibrate raw scores first, and drop missing values.",
)
RATE = Requirement(lambda rate: ~((rate >= 0) & (rate <= 1)), "A rate must be in [0, 1].")
WEIGHT = Requirement(
    lambda weight: ~(np.isfinite(weight) & (weight >= 0)),
    "A weight must be finite and non-negative.",
)


def check_values(name: str, values: np.ndarray, requirement: Requirement) -> None:
    """Raise a `DataError` for the first of `values` that violates `requirement`."""
    is_invalid = requirement.find_violations(values)
    if np.count_nonzero(is_invalid):
        reject_rows(name, describe_value(values[is_invalid][0]), is_invalid, requirement.remedy)


def reject_rows(name: str, description: str, is_invalid: np.ndarray, remedy: str) -> None:
    """Raise a `DataError` for the first true entry of the 1-D or 2-D mask `is_invalid`, if any."""
    if is_invalid.any():
        row, *column = map(int, np.unravel_index(is_invalid.argmax(), is_invalid.shape))
        label = format_column_label(name, *column)
        raise make_row_error(label, description, row, int(is_invalid.sum()), remedy) from None


def check_lengths(name: str, row_count: int, other_name: str, other_row_count: int) -> None:
    """Raise a `DataError` if two arguments have different row counts."""
    if row_count != other_row_count:
        raise DataError(
            f"{name} has {row_count:,} rows but {other_name} has {other_row_count:,}: inconsistent "
            "numbers of samples. Pass one entry for each row."
        )


def check_weights(weights: np.ndarray | None) -> None:
    """Raise a `DataError` if a weight is negative or not finite, or if all weights are zero."""
    if weights is not None:
        check_values("sample_weight", weights, WEIGHT)
        if not weights.any():
            raise make_zero_weights_error() from None


def check_total_weight(total_weight: float) -> None:
    """Raise a `DataError` if `total_weight` exceeds `MAX_TOTAL_WEIGHT`."""
    if total_weight > MAX_TOTAL_WEIGHT:
        raise make_weight_overflow_error()


def check_class_weights(negative_weight: float, positive_weight: float) -> None:
    """Raise a `DataError` if float64 cannot represent the fractions or ratio of the two totals."""
    check_total_weight(negative_weight + positive_weight)
    smaller, larger = sorted([negative_weight, positive_weight])
    if 0 < smaller < larger * MIN_CLASS_WEIGHT_RATIO:
        raise make_weight_ratio_error()
    if (smaller or larger) < MIN_CLASS_WEIGHT:
        raise DataError(
            "The sum of sample_weight in one class is too small for float64. Scale the weights up."
        )


def make_row_error(
    label: str, description: str, row_index: int, invalid_count: int, remedy: str
) -> DataError:
    """Return the error "`label` is `description` at row index `row_index`. `remedy`"."""
    others = f" (and {invalid_count - 1:,} more)" if invalid_count > 1 else ""
    return DataError(f"{label} is {description} at row index {row_index}{others}. {remedy}")


def make_missing_columns_error(
    name: str, missing_names: Sequence[object], actual_names: Sequence[object]
) -> DataError:
    return DataError(
        f"{name} lacks the columns {format_values(missing_names)}, which were seen at fit time. "
        f"Its columns are {format_values(actual_names)}."
    )


def make_zero_weights_error() -> DataError:
    return DataError("Every sample_weight is zero. Pass at least one non-zero weight.")


def make_weight_overflow_error() -> DataError:
    return DataError("The sum of sample_weight overflows float64. Scale the weights down.")


def make_weight_ratio_error() -> DataError:
    return DataError(
        "The ratio between the class sums of sample_weight is too large for float64. Rescale the "
        "weights of one class."
    )


def format_column_label(name: str, column: object = None) -> str:
    """Return a label such as "X column 'age'", or only `name` if `column` is None."""
    return name if column is None else f"{name} column {column!r}"


def describe_value(value: float) -> str:
    """Return the description of an invalid number, for `make_row_error`."""
    if np.isnan(value):
        return MISSING_DESCRIPTION
    return f"infinite ({value})" if np.isinf(value) else str(value)


def format_values(values: Sequence[object], max_count: int = 8) -> str:
    """Return the reprs of the first `max_count` values, and the count of any others."""
    text = ", ".join(map(repr, values[:max_count]))
    return text if len(values) <= max_count else f"{text} and {len(values) - max_count:,} more"
