"""DeLong's paired test of two scores on the same rows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import oddsmith._oddsmith as core
from oddsmith._data.arrays import to_score_vector
from oddsmith._data.validation import check_lengths
from oddsmith._metrics.arguments import Scored, two_classes
from oddsmith._metrics.curve import compute_cumulative_counts
from oddsmith._stats.estimate import Estimate, checked_level, normal_cdf, z_for
from oddsmith.errors import DataError


@dataclass(frozen=True)
class AucComparison:
    """The `difference` of two AUCs, its `z`, and a two-sided `p_value`. Made by `compare_auc`."""

    difference: Estimate
    z: float
    p_value: float

    def __str__(self) -> str:
        return f"AUC difference {self.difference}, z = {self.z:.3g}, p = {self.p_value:.3g}"


def compare_auc(
    y_true: ArrayLike,
    score_a: ArrayLike,
    score_b: ArrayLike,
    *,
    pos_label: Any = None,
    level: float = 0.95,
) -> AucComparison:
    """DeLong's paired test of the AUC of `score_a` less that of `score_b`, as R's pROC has it.

    Examples
    --------
    >>> od.compare_auc([0, 0, 1, 1], [1, 2, 3, 4], [1, 3, 2, 4]).difference.value
    0.25
    """
    first = two_classes(y_true, "score_a", score_a, pos_label, None, None)
    codes, other = first[1], to_score_vector("score_b", score_b)
    check_lengths("y_true", len(codes), "score_b", len(other))
    auc_a, influences = auc_and_influences(y_true, "score_a", first)
    auc_b, others = auc_and_influences(y_true, "score_b", (other, *first[1:]))
    influences -= others
    difference, error = auc_a - auc_b, standard_error(influences, codes, 2)
    if math.isnan(error):
        raise DataError("y_true needs two rows of each class for DeLong's variance. Add rows.")
    z = difference / error if error else math.copysign(math.inf, difference) if difference else 0.0
    reach = z_for(level) * error
    low, high = max(difference - reach, -1.0), min(difference + reach, 1.0)
    estimate = Estimate(difference, low, high, checked_level(level), "delong")
    return AucComparison(estimate, z, 2 * normal_cdf(-abs(z)))


def auc_and_influences(y_true: Any, name: str, scored: Scored) -> tuple[float, np.ndarray]:
    """The AUC of unweighted rows, and how far each row moves it."""
    counts = compute_cumulative_counts(y_true, name, scored)
    return counts.auc, counts.core_curve.influences(counts.auc, *scored[:3])


def standard_error(influences: np.ndarray, codes: np.ndarray, classes: int) -> float:
    """Of a sum of influences, with each class's size fixed. NaN if a class has a single row."""
    moments = core.Moments(core.ScatterType.PER_CLASS, column_count=1, class_count=classes)
    moments = moments.with_rows(([influences], codes, None))
    sizes = moments.weight_sums
    if (sizes == 1).any():
        return math.nan
    return math.sqrt(
        sum(n * moments.compute_covariance(k, is_unbiased=True)[0, 0] for k, n in enumerate(sizes))
    )
