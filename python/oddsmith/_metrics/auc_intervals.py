"""Intervals for a curve's AUC, and the bootstrap."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, SupportsFloat

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._metrics.curve import CumulativeCounts
from oddsmith._stats.estimate import Estimate, checked_level, normal_cdf, z_for
from oddsmith._stats.weighting import WeightTable
from oddsmith._utils.parameters import check_choice, check_integer, draw_seed
from oddsmith._utils.progress import track_iterations, track_progress
from oddsmith.errors import DataError

MOST_RESAMPLES = 10**7


def auc_interval(
    counts: CumulativeCounts, level: float, method: str, n_resamples: int, random_state: Any
) -> Estimate:
    check_choice("method", method, "auto", "delong", "bootstrap")
    level, auc = checked_level(level), counts.auc
    if method == "bootstrap":
        count = check_integer("n_resamples", n_resamples, max_value=MOST_RESAMPLES)
        with track_progress("resamples"):
            aucs = _resampler(counts).aucs(draw_seed(random_state), count)
        return _percentiles(auc, aucs, level, (1 - level) / 2)

    sizes, variance = _delong(counts)
    if method == "delong":
        if math.isnan(variance):
            raise DataError('DeLong\'s variance needs two rows of each class. Use method="auto".')
        reach = z_for(level) * math.sqrt(variance)
        return Estimate(auc, max(auc - reach, 0.0), min(auc + reach, 1.0), level, "delong")

    # Newcombe's interval assumes a shape of curve; DeLong's assumes none, but needs many rows.
    score_sizes = _pool_class_sizes(counts, sizes)
    low, high = _newcombe(auc, score_sizes, level), 1 - _newcombe(1 - auc, score_sizes, level)
    if 0 < auc < 1 and variance > 0:
        t = core.t_quantile((1 + level) / 2, max(min(sizes) - 1, 1))
        factor = math.exp(-t * math.sqrt(variance) / (auc * (1 - auc)))
        low = min(low, auc * factor / (auc * factor + 1 - auc))
        high = max(high, auc / (auc + (1 - auc) * factor))
    return Estimate(auc, low, high, level, "newcombe-delong")


def _pool_class_sizes(counts: CumulativeCounts, sizes: list[float]) -> list[float]:
    """Reduce the effective `sizes` to allow for heavy rows that a class lacks by chance."""
    if counts.sampled_rows is None:
        return sizes
    totals = np.array([[counts.negative_total], [counts.positive_total]])
    row_counts = np.array([[len(rows.weights)] for rows in counts.sampled_rows])
    means = WeightTable(totals, totals / np.c_[sizes], row_counts).estimate_mean_weights()
    return [max(size, 1.0) for size in (totals / means).ravel().tolist()]


def _delong(counts: CumulativeCounts) -> tuple[list[float], float]:
    """The effective rows of each class, and the variance of the AUC: NaN with a single row."""
    counts.check_inference()
    if counts.sampled_rows is None:
        sizes = [counts.negative_total, counts.positive_total]
        spreads = counts.core_curve.placement_spread(counts.auc, None)
        terms = [spread / size for spread, size in zip(spreads, sizes, strict=True)]
    else:
        squares = [
            np.bincount(rows.points, rows.shares**2, len(counts.thresholds))
            for rows in counts.sampled_rows
        ]
        sizes = [1 / float(each.sum()) for each in squares]
        terms = counts.core_curve.placement_spread(counts.auc, squares)
    if min(sizes) <= 1:
        return sizes, math.nan
    return sizes, sum(term * size / (size - 1) for term, size in zip(terms, sizes, strict=True))


def _newcombe(auc: float, sizes: list[float], level: float) -> float:
    """The least true AUC that is within reach of `auc`, by the variance that it would have."""
    m, n = sizes
    z, low, high = z_for(level), 0.0, auc
    for _ in range(60):
        true = (low + high) / 2
        shape = (1 - true) / (2 - true) + true / (1 + true)
        variance = true * (1 - true) * (1 + ((m + n) / 2 - 1) * shape) / m / n
        low, high = (true, high) if auc - true > z * math.sqrt(variance) else (low, true)
    return low


def bootstrap(
    counts: CumulativeCounts,
    statistic: Callable[[CumulativeCounts], SupportsFloat],
    level: float,
    n_resamples: int,
    random_state: Any,
) -> Estimate:
    level, count = (
        checked_level(level),
        check_integer("n_resamples", n_resamples, max_value=MOST_RESAMPLES),
    )

    def measure(each: CumulativeCounts) -> float:
        value = statistic(each)
        try:
            return float(value)
        except (TypeError, ValueError):
            raise ValueError(f"statistic must return one number, not {value!r}.") from None

    resampler, seed, value = _resampler(counts), draw_seed(random_state), measure(counts)
    # A resample of sampling weights has no rows of its own to give an interval from.
    is_derived = counts.sampled_rows is not None
    with track_iterations("resamples", range(count)) as indices:
        resamples = (resampler.curve(seed, index, counts.thresholds) for index in indices)
        values = [
            measure(counts.replace_points(*arrays, is_derived=is_derived)) for arrays in resamples
        ]
    return _percentiles(value, values, level, _compute_expanded_tail(counts, level))


def _compute_expanded_tail(counts: CumulativeCounts, level: float) -> float:
    """Return the tail probability at which normal percentiles would give Student's interval."""
    size = max(min(_pool_class_sizes(counts, _delong(counts)[0])), 2)
    t = core.t_quantile((1 + level) / 2, size - 1)
    return normal_cdf(-t * math.sqrt(size / (size - 1)))


def _resampler(counts: CumulativeCounts) -> core.Resampler:
    counts.check_inference()
    if counts.sampled_rows is None:
        counts.check_integer_counts()
    return core.Resampler(counts.core_curve, counts.sampled_rows)


def _percentiles(
    value: float, values: list[float], level: float, tail_probability: float
) -> Estimate:
    ordered = sorted(each for each in values if not math.isnan(each))
    undefined_count = len(values) - len(ordered)
    # An undefined value counts toward both tails, so the limits hold whatever it would have been.
    tail = int((len(values) - 1) * tail_probability) - undefined_count
    if tail < 0:
        raise DataError(
            f"The statistic is NaN in {undefined_count:,} of {len(values):,} resamples, more than "
            "one tail of the interval holds. Make it defined for every curve."
        )
    return Estimate(value, ordered[tail], ordered[-1 - tail], level, "bootstrap")
