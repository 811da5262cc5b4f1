"""Folds a library's rounding of features to float32 into float64 thresholds."""

from __future__ import annotations

import numpy as np

# Rounding treats infinity as the float32 that would follow the largest one.
_OVERFLOW_VALUE = 2.0**128


def convert_float32_thresholds(thresholds: np.ndarray, *, is_strict: bool = False) -> np.ndarray:
    """Return the largest float64 x with `float32(x) <= threshold`, or `<` if `is_strict`.

    No x is less than -inf. That threshold gives NaN, as does NaN.
    """
    thresholds = np.asarray(thresholds, np.float64)
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        is_right = nearest >= thresholds if is_strict else nearest > thresholds
        lower = np.where(is_right, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        bounds = np.array([lower, np.nextafter(lower, np.float32(np.inf))], np.float64)
        midpoints = bounds.clip(-_OVERFLOW_VALUE, _OVERFLOW_VALUE).mean(axis=0)
        is_rounded_down = midpoints.astype(np.float32) == lower
    converted = np.where(is_rounded_down, midpoints, np.nextafter(midpoints, -np.inf))
    converted[lower == np.inf] = np.inf
    converted[is_right & (nearest == -np.inf)] = np.nan
    return np.asarray(converted)
