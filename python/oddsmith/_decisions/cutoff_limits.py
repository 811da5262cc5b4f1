"""Checks the limits of `Roc.constrained` against a rule's final model.

The cutoff comes from the scores of the fold models. The final model's scores can be on another
scale, as when a tree has other leaves, so the same threshold can flag many more rows, or fewer.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from oddsmith._metrics.curve import CumulativeCounts
from oddsmith._metrics.cutoff import Cutoff, get_limits
from oddsmith._metrics.roc import Roc

# Rates within this factor of a limit meet it, as in `Roc.constrained`.
ROUNDING_FACTOR = 1 + 8 * math.ulp(1.0)
# A model has memorized its training rows if its ranking error (1 - AUC) on them is under this
# fraction of the out-of-fold error. Forests are near 0; linear models and shallow trees, near 1.
OVERFIT_ERROR_RATIO = 0.1


def enforce_limits(
    cutoff: Cutoff, counts: CumulativeCounts, training_counts: CumulativeCounts
) -> tuple[float, bool]:
    """Find the threshold nearest to `cutoff` at which the final model meets its limits.

    Parameters
    ----------
    cutoff : Cutoff
        The result of `Roc.constrained` on `counts`.
    counts : CumulativeCounts
        The out-of-fold curve. Thresholds that also meet the limits on it take precedence.
    training_counts : CumulativeCounts
        The final model's curve on its training rows.

    Returns
    -------
    threshold : float
    inclusive : bool
    """
    limits = dict(get_limits(cutoff))
    if 1 - training_counts.auc < OVERFIT_ERROR_RATIO * (1 - counts.auc):
        # Overfitting makes the other limits easier to meet on the training rows. It makes this one
        # harder, because memorized positives are flagged, which says nothing about new rows.
        limits.pop("max_flagged_fraction", None)
    if _meets_limits(training_counts, np.array([cutoff.threshold]), limits).all():
        return cutoff.threshold, cutoff.inclusive

    thresholds = np.union1d(counts.thresholds, training_counts.thresholds)
    is_feasible = _meets_limits(training_counts, thresholds, limits)
    if not is_feasible.any():
        # Raises a DataError that says what is attainable.
        Roc(training_counts).constrained(**limits)
    is_feasible_on_both = is_feasible & _meets_limits(counts, thresholds, get_limits(cutoff))
    candidates = np.flatnonzero(is_feasible_on_both if is_feasible_on_both.any() else is_feasible)
    index = candidates[abs(candidates - thresholds.searchsorted(cutoff.threshold)).argmin()]
    if math.isinf(threshold := float(thresholds[index])):
        return threshold, False
    return _compute_midpoint(float(thresholds[index - 1]) if index else 0.0, threshold), True


def _meets_limits(
    counts: CumulativeCounts, thresholds: np.ndarray, limits: Mapping[str, float]
) -> np.ndarray:
    """Return whether flagging the scores at or above each threshold meets all `limits`."""
    ascending = counts.thresholds[:0:-1]
    points = len(ascending) - ascending.searchsorted(thresholds)
    fp, tp = counts.get_counts_at(points)
    negatives, positives = counts.negative_total, counts.positive_total
    with np.errstate(invalid="ignore"):
        rates = {
            "min_sensitivity": tp / positives,
            "max_fpr": fp / negatives,
            "min_ppv": tp / (tp + fp),
            "max_flagged_fraction": (tp + fp) / (positives + negatives),
        }
    is_met = np.ones(len(thresholds), bool)
    for name, limit in limits.items():
        if name.startswith("min_"):
            is_met &= rates[name] * ROUNDING_FACTOR >= limit
        else:
            is_met &= rates[name] <= limit * ROUNDING_FACTOR
    return is_met


def _compute_midpoint(low: float, high: float) -> float:
    """Return a threshold in (`low`, `high`] that rounding errors do not move a score across.

    The midpoint of the log odds is used, because it commutes with a prevalence shift.
    """
    positive, negative = math.sqrt(low * high), math.sqrt((1 - low) * (1 - high))
    midpoint = positive / (positive + negative) if positive else low
    return midpoint if low < midpoint <= high else high
