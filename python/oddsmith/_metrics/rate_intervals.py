"""Intervals for the rates of a `Confusion`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from oddsmith._stats.estimate import Estimate, checked_level, weighted_wilson, z_for
from oddsmith._stats.weighting import (
    Weighting,
    WeightTable,
    WeightType,
    checked_weight_type,
    mean_weight,
    weight_type_needed,
)
from oddsmith._utils.parameters import check_choice
from oddsmith.errors import DataError

TP, FP, FN, TN = range(4)
# Each proportion is its first cells over those and its second.
PROPORTIONS: dict[str, tuple[list[int], list[int]]] = {
    "accuracy": ([TP, TN], [FP, FN]),
    "misclassification_rate": ([FP, FN], [TP, TN]),
    "prevalence": ([TP, FN], [FP, TN]),
    "fpr": ([FP], [TN]),
    "fnr": ([FN], [TP]),
    "npv": ([TN], [FN]),
    **{name: ([TP], [FN]) for name in ("sensitivity", "tpr", "recall")},
    **{name: ([TN], [FP]) for name in ("specificity", "tnr")},
    **{name: ([TP], [FP]) for name in ("ppv", "precision")},
}
RATIOS = {"lr_positive": ("sensitivity", "fpr"), "lr_negative": ("fnr", "specificity")}


def interval(
    name: str,
    get_rate: Callable[[str], float],
    counts: Sequence[float],
    weighting: Weighting | None,
    level: float,
    weight_type: WeightType,
) -> Estimate:
    """Compute the interval of the rate `name` from the `counts` (tp, fp, fn, tn).

    `get_rate` returns the point estimate of a rate, by name.
    """
    check_choice("name", name, *PROPORTIONS, *RATIOS, "f1", "balanced_accuracy", "mcc")
    cells = tuple(map(float, counts))
    means = _mean_weights(cells, weighting, checked_weight_type(weight_type))
    value, level = float(get_rate(name)), checked_level(level)

    def proportion(part: list[int], rest: list[int]) -> tuple[float, float, float, float]:
        """A share, the total, and what a row weighs in the part and in the rest."""
        sizes = [sum(cells[i] for i in side) for side in (part, rest)]
        own, other = (_row_weight([(cells[i], means[i]) for i in side]) for side in (part, rest))
        return sizes[0] / sum(sizes), sum(sizes), own, other

    def bounds(part: list[int], rest: list[int]) -> tuple[float, float]:
        low, high = weighted_wilson(*proportion(part, rest), level)
        return float(low), float(high)

    if math.isnan(value):
        return Estimate(value, value, value, level, "undefined")
    if name in PROPORTIONS:
        return Estimate(value, *bounds(*PROPORTIONS[name]), level, "wilson")
    if name == "mcc":
        # Half a row more in each cell gives an empty one a variance, but pulls the ends toward 0.
        try:
            with np.errstate(all="raise", under="ignore"):
                ends = [end for more in (0, 0.5) for end in _mcc_bounds(cells, means, more, level)]
        except FloatingPointError:
            message = "These counts are too small or far apart for an interval of mcc. Use f1."
            raise DataError(message) from None
        return Estimate(value, min([value, *ends]), max([value, *ends]), level, "fisher-z")
    if name == "f1":
        low, high = (2 * jaccard / (1 + jaccard) for jaccard in bounds([TP], [FP, FN]))
        return Estimate(value, low, high, level, "wilson")
    if name == "balanced_accuracy":
        (a, b), (x, y) = bounds([TP], [FN]), bounds([TN], [FP])
        sensitivity, specificity = get_rate("sensitivity"), get_rate("specificity")
        below = math.hypot(sensitivity - a, specificity - x) / 2
        above = math.hypot(b - sensitivity, y - specificity) / 2
        return Estimate(value, max(value - below, 0), min(value + above, 1), level, "newcombe")

    top, bottom = (PROPORTIONS[rate] for rate in RATIOS[name])
    variance = sum(
        (1 - p) / p * ((own * (1 - p) + other * p) / total)
        for p, total, own, other in (proportion(*top), proportion(*bottom))
        if p
    )
    if 0 < value < math.inf and variance > 0:
        factor = math.exp(min(z_for(level) * math.sqrt(variance), 700))
        return Estimate(value, value / factor, value * factor, level, "log")
    # An empty cell leaves the logarithm no variance.
    (a, b), (x, y) = bounds(*top), bounds(*bottom)
    return Estimate(value, a / y, b / x if x else math.inf, level, "wilson")


def _row_weight(cells: list[tuple[float, float]]) -> float:
    """Σw²/Σw of some cells, each with two rows added (Agresti and Coull), as one may be empty."""
    if len({mean for _, mean in cells}) == 1:
        return cells[0][1]
    return mean_weight([size / 4 + mean / 2 for size, mean in cells], [mean for _, mean in cells])


def _mcc_bounds(
    cells: tuple[float, ...], means: tuple[float, ...], more: float, level: float
) -> tuple[float, ...]:
    """The delta method on Fisher's z, with `more` rows in each cell. None at ±1."""
    shares, weights = np.divide(cells, sum(cells)), np.divide(means, sum(cells))
    tp, fp, fn, tn = shares = shares + more * weights
    flagged = np.array([tp + fp, tp + fp, fn + tn, fn + tn])
    actual = np.array([tp + fn, fp + tn, tp + fn, fp + tn])
    scale = np.sqrt([flagged[TP], flagged[TN], actual[TP], actual[TN]]).prod()
    if abs(mcc := (tp * tn - fp * fn) / scale) > 1 - 1e-15:
        return ()
    slopes = np.array([tn, -fn, -fp, tp]) / scale - mcc / 2 * (1 / flagged + 1 / actual)
    reach = z_for(level) * np.linalg.norm(slopes * np.sqrt(shares * weights)) / (1 - mcc**2)
    return math.tanh(math.atanh(mcc) - reach), math.tanh(math.atanh(mcc) + reach)


def _mean_weights(
    cells: tuple[float, ...], weighting: Weighting | None, weight_type: WeightType
) -> tuple[float, ...]:
    ones = (1.0,) * 4
    if weighting is None and all(cell.is_integer() for cell in cells):
        return ones
    weighting = weighting or Weighting()
    if not weighting.is_observed:
        raise DataError(
            "These counts come from a hull or at_prevalence, so they give no interval. "
            "Take it from the counts as observed."
        )
    weight_type = weight_type or weighting.weight_type
    if weight_type is None:
        raise weight_type_needed("interval")
    if weight_type == "frequency":
        return ones
    if weighting.mean_weights is None:
        raise DataError('The rows\' weights were not kept. Pass weight_type="sampling" to od.roc.')
    fields = cells, weighting.mean_weights, weighting.row_counts
    table = WeightTable(*(np.array(field, float).reshape(2, 2).T for field in fields))
    return tuple(table.estimate_mean_weights().T.ravel().tolist())
