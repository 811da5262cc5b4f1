"""Parameter validation. Each check returns the value, or raises a `ValueError` that names it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, Literal, TypeVar

import numpy as np

T = TypeVar("T")

# The absolute error allowed in the sum of class proportions, which may have been rounded.
PROPORTION_SUM_TOLERANCE = 1e-5


def check_choice(name: str, value: T, *choices: object) -> T:
    """Return `value` if it equals one of `choices` and has its type."""
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_boolean(name: str, value: object) -> bool:
    """Return a Python or NumPy boolean as a `bool`."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_integer(name: str, value: Any, *, max_value: float = math.inf) -> int:
    """Return an integer from 1 to `max_value` as an `int`."""
    is_integer = type(value) is int or _is_number(value, Integral)
    if not is_integer or not 1 <= value <= max_value:
        bounds = "of 1 or more" if max_value == math.inf else f"from 1 to {max_value}"
        raise ValueError(f"{name} must be an integer {bounds}, not {value!r}.")
    return int(value)


def check_number(
    name: str,
    value: Any,
    lower: float = -math.inf,
    upper: float = math.inf,
    brackets: Literal["[]", "[)", "(]", "()"] = "[]",
) -> float:
    """Return a real number from `lower` to `upper` as a `float`.

    `brackets` specifies which bounds are inclusive, as in interval notation.
    """
    if type(value) in (float, int) or _is_number(value, Real):
        try:
            converted = float(value)
        except OverflowError:
            converted = math.nan
        is_above_lower = converted > lower or (converted == lower and brackets[0] == "[")
        is_below_upper = converted < upper or (converted == upper and brackets[1] == "]")
        if is_above_lower and is_below_upper:
            return converted
    interval = f"{brackets[0]}{lower:g}, {upper:g}{brackets[1]}"
    raise ValueError(f"{name} must be a number in {interval}, not {value!r}.")


def _is_number(value: object, number_type: type) -> bool:
    """Apply `isinstance`, but exclude `bool` and `np.timedelta64`, which count as `Integral`."""
    return isinstance(value, number_type) and not isinstance(value, bool | np.timedelta64)


def is_sequence(values: Any) -> bool:
    """Return whether `values` is a 1-D array or a non-text sequence. Items are not inspected."""
    if hasattr(values, "shape"):
        return len(values.shape) == 1
    return isinstance(values, Sequence) and not isinstance(values, str | bytes)


def check_class_proportions(name: str, values: Any, class_count: int) -> list[float]:
    """Return one non-negative proportion per class, normalized to sum to 1."""
    if not is_sequence(values) or len(values) != class_count:
        raise ValueError(f"{name} must have {class_count} numbers, one for each class: {values!r}.")
    proportions = values.tolist() if hasattr(values, "tolist") else values
    for proportion in proportions:
        if type(proportion) is not float or not 0 <= proportion <= 1:
            label = f"Each element of {name}"
            proportions = [check_number(label, item, 0, math.inf, "[)") for item in proportions]
            break
    total = math.fsum(proportions)
    if abs(total - 1) > PROPORTION_SUM_TOLERANCE:
        raise ValueError(f"{name} must sum to 1, not {total:g}. Divide counts by their total.")
    return list(proportions) if total == 1 else [proportion / total for proportion in proportions]


def make_generator(random_state: Any) -> np.random.Generator:
    """Return `np.random.default_rng(random_state)`."""
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        message = f"random_state must be an integer of 0 or more, not {random_state!r}."
        raise ValueError(message) from None


def draw_seed(random_state: Any) -> int:
    """Draw a 63-bit seed for the random number generators of the extension."""
    return int(make_generator(random_state).integers(2**63))
