"""What weights stand for, which decides how much they say.

A frequency weight is that many rows. A sampling weight is one row that speaks for that many, so it
is no more certain than any other row. A group of such rows has the effective sample size of Kish:
its total weight over its mean weight Σw²/Σw.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oddsmith._utils.parameters import check_choice
from oddsmith.errors import DataError

WeightType = Literal["frequency", "sampling"] | None

# Weights differ between groups if one's mean is this many standard errors below the common mean.
# A group with no heavy row reaches it where about six were expected, with probability 0.2%.
MAX_WEIGHT_DEFICIT = 2.5
# A class's mean weight is taken to be at most this multiple of that of its sampled rows.
MAX_MEAN_WEIGHT_RATIO = 3.0
# Of a squared coefficient of variation; anything less is rounding error.
MIN_RELATIVE_VARIANCE = 1e-9


def checked_weight_type(weight_type: WeightType) -> WeightType:
    return check_choice("weight_type", weight_type, None, "frequency", "sampling")


def weight_type_needed(where: str) -> DataError:
    return DataError(
        f'An interval on weighted data needs weight_type="frequency" (a weight counts rows) or '
        f'"sampling" (a row stands for that many). Pass it to {where}.'
    )


def mean_weight(sums: ArrayLike, means: ArrayLike) -> float:
    """Σw²/Σw of some groups together, from each one's Σw and Σw²/Σw."""
    if not (total := np.sum(sums)):
        return 0.0
    # Tiny weights can round every term to 0.
    return max(float((np.divide(sums, total) * means).sum()), math.ulp(0))


class SampledRows(NamedTuple):
    """The rows of one class under sampling weights."""

    points: np.ndarray
    """The point of the curve at which each is flagged."""
    weights: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        return np.asarray(self.weights / self.weights.sum())

    def summarize_point(self, point: int) -> list[tuple[float, int]]:
        """Return Σw²/Σw and the row count, of the rows that `point` flags and of the rest."""
        groups = self.weights[self.points <= point], self.weights[self.points > point]
        return [(mean_weight(weights, weights), len(weights)) for weights in groups]


class WeightTable(NamedTuple):
    """The sampling weights in each cell of a table of two classes by groups of scores."""

    totals: np.ndarray
    mean_weights: np.ndarray
    """Σw²/Σw."""
    row_counts: np.ndarray

    @classmethod
    def from_rows(cls, classes: Sequence[SampledRows], edges: np.ndarray) -> WeightTable:
        """Tabulate the rows between consecutive points of the curve in `edges`."""
        group_count = len(edges) - 1
        totals, means, counts = np.zeros((3, 2, group_count))
        for k, (points, weights) in enumerate(classes):
            groups = np.searchsorted(edges[1:-1], points)
            # The differences of the curve's cumulative sums would lose a light group's precision.
            totals[k] = np.bincount(groups, weights, group_count)
            means[k] = np.bincount(groups, weights / totals[k, groups] * weights, group_count)
            counts[k] = np.bincount(groups, minlength=group_count)
        return cls(totals, means, counts)

    def estimate_mean_weights(self) -> np.ndarray:
        """Estimate each cell's Σw²/Σw in the population.

        A cell that lacks its heavy rows by chance underestimates both its total and its variance.
        So its own value is bounded below by that of all groups, and of both classes, unless the
        weights differ between them.
        """
        with np.errstate(all="ignore"):
            by_class = self._merge_cells(axis=1)
            pool = self if self._has_light_cell(axis=1) else by_class
            pooled_means = pool.mean_weights
            if not pool._has_light_cell(axis=0):
                merged = pool._merge_cells(axis=0)
                ratios = pool._compute_arithmetic_means() / merged._compute_arithmetic_means()
                pooled_means = merged.mean_weights * np.fmin(MAX_MEAN_WEIGHT_RATIO * ratios, 1)
            # Any cell may lack rows as heavy as both its class and its group have. An empty cell
            # gives no evidence against its class being heavier than the other.
            class_means = by_class.mean_weights
            factors = np.where(self.row_counts > 0, 1, np.fmax(class_means / class_means[::-1], 1))
            shared_means = np.fmin(self.mean_weights[::-1] * factors, class_means)
        means = np.maximum(np.maximum(self.mean_weights, pooled_means), shared_means)
        return np.asarray(means.clip(math.ulp(0)))

    def _compute_arithmetic_means(self) -> np.ndarray:
        return np.asarray(self.totals / self.row_counts)

    def _merge_cells(self, axis: int) -> WeightTable:
        totals = self.totals.sum(axis, keepdims=True)
        means = np.nansum(self.totals / totals * self.mean_weights, axis, keepdims=True)
        return WeightTable(totals, means, self.row_counts.sum(axis, keepdims=True))

    def _has_light_cell(self, axis: int) -> bool:
        """Test whether a cell's arithmetic mean weight is below that of all cells along `axis`.

        The test is one-sided, since one heavy row makes the upper tail far from normal.
        """
        merged = self._merge_cells(axis)
        means, merged_means = self._compute_arithmetic_means(), merged._compute_arithmetic_means()
        terms = self.totals / merged.totals * ((self.mean_weights - means) / merged_means)
        variance = np.nansum(terms, axis, keepdims=True).clip(MIN_RELATIVE_VARIANCE)
        deficits = (1 - means / merged_means) * np.sqrt(self.row_counts / variance)
        return bool((deficits > MAX_WEIGHT_DEFICIT).any())


class Weighting(NamedTuple):
    """What lies behind the four cells of a `Confusion` that are not plain counts."""

    weight_type: WeightType = None
    mean_weights: tuple[float, ...] | None = None
    """Σw²/Σw of tp, fp, fn and tn, if known."""
    row_counts: tuple[float, ...] | None = None
    """The rows of positive weight in each cell, known with `mean_weights`."""
    is_observed: bool = True
    """False once the cells were moved to another population."""


def joined(
    cells: Sequence[Sequence[float]], weightings: Sequence[Weighting | None]
) -> Weighting | None:
    """The weighting of a sum of several sets of cells."""
    if not (weighted := [each for each in weightings if each is not None]):
        return None
    types = {each.weight_type for each in weighted}
    weight_type = types.pop() if len(types) == 1 else None
    is_observed = all(each.is_observed for each in weighted)
    parts = [
        Weighting(None, (1.0,) * 4, tuple(own)) if each is None else each
        for own, each in zip(cells, weightings, strict=True)
    ]
    if any(part.mean_weights is None for part in parts):
        return Weighting(weight_type, is_observed=is_observed)
    means = np.array([part.mean_weights for part in parts])
    row_counts = np.array([part.row_counts for part in parts], float).sum(axis=0)
    joined_means = tuple(map(mean_weight, np.transpose(cells), means.T))
    return Weighting(weight_type, joined_means, tuple(row_counts.tolist()), is_observed)
