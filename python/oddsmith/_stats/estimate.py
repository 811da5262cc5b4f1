"""A number with its interval, and the distributions that intervals come from."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith._utils.parameters import check_number


@dataclass(frozen=True)
class Estimate:
    """A `value`, and an interval from `low` to `high` at a confidence `level`. `float()` works."""

    value: float
    low: float
    high: float
    level: float
    method: str

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        interval = f"{100 * self.level:g}% interval {self.low:.4g} to {self.high:.4g}"
        return f"{self.value:.4g} ({interval}, {self.method})"


def normal_cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2


def normal_quantile(p: float) -> float:
    from statistics import NormalDist

    return NormalDist().inv_cdf(p) if 0 < p < 1 else math.copysign(math.inf, p - 0.5)


def checked_level(level: float) -> float:
    return check_number("level", level, 0, 1, "()")


def z_for(level: float) -> float:
    """The standard errors on each side of a normal interval."""
    level = checked_level(level)
    # A tiny level rounds the quantile to 0.
    return max(-normal_quantile((1 - level) / 2), level)


def wilson(share: Any, rows: Any, level: float) -> tuple[Any, Any]:
    """Wilson's score interval, for numbers or arrays."""
    pull = z_for(level) ** 2 / np.maximum(rows, 1e-300) + 1e-320  # Neither 0 nor infinite.
    far = share + pull / 2 + np.sqrt(pull) * np.sqrt(share * (1 - share) + pull / 4)
    # Nothing cancels in this form, and the ends are exactly 0 and 1 where the share is.
    return share * (share / far), np.minimum(np.maximum(far / (1 + pull), share), 1)


def weighted_wilson(share: Any, total: Any, own: Any, other: Any, level: float) -> tuple[Any, Any]:
    """The same where a row weighs `own` in the share's part and `other` in the rest.

    The variance is that at each end, as in any score interval. At a share of 1, the one seen would
    know nothing of the rows that were missed, though they may be far heavier.
    """
    if np.all(own == other):
        return wilson(share, total / own, level)
    # For each end, halve the range of what a row weighs there.
    light, heavy = (np.array([pick(own, other)] * 2) for pick in (np.minimum, np.maximum))
    for _ in range(44):
        weight = np.sqrt(light) * np.sqrt(heavy)
        with np.errstate(over="ignore"):
            lows, highs = wilson(share, total / weight, level)
        ends = np.array([lows[0], highs[1]])
        is_light = weight < own * (1 - ends) + other * ends
        light, heavy = np.where(is_light, weight, light), np.where(is_light, heavy, weight)
    return ends[0], ends[1]
