"""Formats numbers and labels for display. A value in (0, 1) is never rounded to 0 or 1."""

from __future__ import annotations

import math
import re

# Magnitudes in this range print as integers with thousands separators. From the minimum, three
# significant digits would need an exponent; from the maximum, float64 has too little precision.
MIN_INTEGER_FORMAT = 999.5
MAX_INTEGER_FORMAT = 1e15
# A value within this distance of 1 differs from it only by the rounding error of a sum.
SUMMATION_TOLERANCE = 1e-14

# Control characters, line separators and bidirectional overrides.
_LAYOUT_CHARACTER_PATTERN = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


def escape_text(value: object) -> str:
    """Return `str(value)` with characters that would break a printed line as escape sequences."""
    text = str(value)
    if text.isprintable():
        return text
    return re.sub(_LAYOUT_CHARACTER_PATTERN, lambda match: ascii(match[0])[1:-1], text)


def format_number(value: float, precision: int = 3, *, padded: bool = False) -> str:
    """Format `value` with `precision` significant digits, or more if it would round up to 1.

    `padded` keeps trailing zeros. NaN is "undefined", and an infinity is "infinite".
    """
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "infinite"
    if MIN_INTEGER_FORMAT <= abs(value) < MAX_INTEGER_FORMAT:
        return f"{value:,.0f}"
    alternate_form = "#" if padded and value else ""
    return f"{value:{alternate_form}.{_choose_precision(value, precision)}g}".rstrip(".")


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage with at least three significant digits."""
    if math.isnan(fraction):
        return "undefined"
    return f"{format_number(100 * fraction, _choose_precision(fraction, 3))}%"


def _choose_precision(value: float, min_precision: int) -> int:
    """Return the number of significant digits at which a `value` below 1 does not round to 1."""
    if 0 < value < 1 - SUMMATION_TOLERANCE:
        return max(min_precision, math.floor(-math.log10(1 - value)) + 1)
    return min_precision
