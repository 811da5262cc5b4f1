"""The cumulative class counts behind a ROC curve: the internal form of `Roc`.

Cutoff search, intervals, tests, calibrators and plots all read these counts, so one sort of the
scores serves them all.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

import oddsmith._oddsmith as core
from oddsmith._data.validation import check_class_weights
from oddsmith._metrics.arguments import Scored, unrankable
from oddsmith._metrics.confusion import Confusion, make_confusion
from oddsmith._stats.weighting import (
    SampledRows,
    Weighting,
    WeightType,
    checked_weight_type,
    weight_type_needed,
)
from oddsmith._utils.results import Result, cached_property, set_read_only
from oddsmith.errors import DataError

# Above this total, float64 does not represent every integer.
MAX_EXACT_COUNT = 2**53


@dataclass(frozen=True, eq=False, repr=False)
class CumulativeCounts(Result):
    """The row count, or total weight, of each class at or above each threshold.

    An index into the arrays is a point. Point 0 has an infinite threshold and flags no row; each
    later point is one distinct score, in descending order.
    """

    thresholds: np.ndarray
    false_positives: np.ndarray
    true_positives: np.ndarray
    auc: float
    average_precision: float
    ks: float
    is_weighted: bool
    weight_type: WeightType = None
    sampled_rows: tuple[SampledRows, SampledRows] | None = None
    """The negative and the positive rows, kept under sampling weights."""
    is_derived: bool = False
    """Whether the points were fitted or reweighted, and so are not those of a sample."""

    def __post_init__(self) -> None:
        # Faster than the scan of all fields in `Result`, which matters for `roc` on small input.
        self.thresholds.setflags(write=False)
        self.false_positives.setflags(write=False)
        self.true_positives.setflags(write=False)

    @classmethod
    def from_points(
        cls,
        thresholds: np.ndarray,
        false_positives: np.ndarray,
        true_positives: np.ndarray,
        *,
        is_weighted: bool,
        weight_type: WeightType = None,
        is_derived: bool = False,
    ) -> Self:
        """Build the counts from their arrays, and compute `auc`, `average_precision` and `ks`."""
        arrays = thresholds, false_positives, true_positives
        auc, average_precision, ks = core.Curve(*arrays).summary()
        return cls(*arrays, auc, average_precision, ks, is_weighted, weight_type, None, is_derived)

    @cached_property
    def core_curve(self) -> core.Curve:
        """The extension module's view of the arrays, which has the kernels."""
        return core.Curve(self.thresholds, self.false_positives, self.true_positives)

    @cached_property
    def fpr(self) -> np.ndarray:
        return set_read_only(self.core_curve.rate("fpr"))

    @cached_property
    def tpr(self) -> np.ndarray:
        return set_read_only(self.core_curve.rate("tpr"))

    @cached_property
    def precision(self) -> np.ndarray:
        return set_read_only(self.core_curve.rate("precision"))

    @property
    def by_class(self) -> tuple[np.ndarray, np.ndarray]:
        """The counts of the negative class, then of the positive class."""
        return self.false_positives, self.true_positives

    @property
    def negative_total(self) -> float:
        return float(self.false_positives[-1])

    @property
    def positive_total(self) -> float:
        return float(self.true_positives[-1])

    def compute_flagged_counts(self) -> np.ndarray:
        """Return the sum of both classes' counts at each point."""
        return np.asarray(self.false_positives + self.true_positives)

    def get_counts_at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the false positives and the true positives at `points`."""
        return self.false_positives[points], self.true_positives[points]

    def compute_confusion(self, point: int) -> Confusion:
        """Return the four outcomes of flagging all rows up to and including `point`."""
        weighting = None
        if self.is_derived:
            weighting = Weighting(is_observed=False)
        elif self.sampled_rows is not None:
            (fp_rows, tn_rows), (tp_rows, fn_rows) = (
                rows.summarize_point(point) for rows in self.sampled_rows
            )
            means, row_counts = zip(tp_rows, fp_rows, fn_rows, tn_rows, strict=True)
            weighting = Weighting("sampling", means, row_counts)
        elif self.is_weighted:
            weighting = Weighting(self.weight_type)
        count_type = float if self.is_weighted else int
        fp = count_type(self.false_positives[point])
        tp = count_type(self.true_positives[point])
        tn = count_type(self.false_positives[-1]) - fp
        fn = count_type(self.true_positives[-1]) - tp
        return make_confusion(tp=tp, fp=fp, fn=fn, tn=tn, weighting=weighting)

    def replace_points(
        self,
        thresholds: np.ndarray,
        false_positives: np.ndarray,
        true_positives: np.ndarray,
        *,
        is_derived: bool,
    ) -> CumulativeCounts:
        """Return other points with the same weight type, and without `sampled_rows`."""
        return CumulativeCounts.from_points(
            thresholds,
            false_positives,
            true_positives,
            is_weighted=self.is_weighted,
            weight_type=self.weight_type,
            is_derived=is_derived,
        )

    def select_points(self, points: ArrayLike) -> CumulativeCounts:
        """Return the derived counts that have only these ascending `points`."""
        indices = np.asarray(points)
        return self.replace_points(
            self.thresholds[indices], *self.get_counts_at(indices), is_derived=True
        )

    def reweight(self, prevalence: float, scores: np.ndarray) -> CumulativeCounts:
        """Return the derived counts in a population with `prevalence`.

        `scores` replaces `thresholds[1:]`, and must be in the same order up to rounding error.
        """
        negatives, positives = self.false_positives[-1], self.true_positives[-1]
        total = max(negatives + positives, 1)  # A tiny fraction of a tiny total would underflow.
        fp = self.false_positives * ((1 - prevalence) * total / negatives)
        tp = self.true_positives * (prevalence * total / positives)
        thresholds = np.r_[np.inf, np.minimum.accumulate(scores)]
        # Rounding can tie adjacent scores. The last point of a tie has all of its rows.
        is_last = np.r_[True, thresholds[1:-1] > thresholds[2:], True]
        return CumulativeCounts.from_points(
            thresholds[is_last], fp[is_last], tp[is_last], is_weighted=True, is_derived=True
        )

    def check_observed(self, purpose: str) -> None:
        """Raise `DataError` unless the points are those of a sample, as `purpose` requires."""
        if self.is_derived:
            raise DataError(
                f"This curve was fitted or reweighted, as a hull is, so {purpose} from it would "
                "not hold. Use the curve from od.roc."
            )

    def check_inference(self) -> None:
        """Raise `DataError` unless the counts support a confidence interval or a test."""
        self.check_observed("an interval or a test")
        if self.is_weighted and self.weight_type is None:
            raise weight_type_needed("od.roc")

    def check_integer_counts(self) -> None:
        """Raise `DataError` unless the counts are exact integers, as resampling requires."""
        if self.is_weighted and any(
            (class_counts % 1).any() or class_counts[-1] > MAX_EXACT_COUNT
            for class_counts in self.by_class
        ):
            raise DataError(
                "Resampling needs frequency weights to be whole numbers, under 2^53 in all. Use "
                'weight_type="sampling" for others.'
            )


def compute_cumulative_counts(
    y_true: Any,
    score_name: str,
    scored: Scored,
    weight_type: WeightType = None,
    *,
    allow_one_class: bool = False,
) -> CumulativeCounts:
    """Sort the validated rows in `scored`, and accumulate the counts of each class.

    `y_true` and `score_name` are for error messages. With `allow_one_class`, rows of a single class
    give counts whose areas and rates are undefined.
    """
    scores, codes, positive, weights = scored
    if checked_weight_type(weight_type) == "sampling" and weights is not None:
        # A copy keeps `sampled_rows` consistent with the counts if another thread writes to it.
        weights = weights.astype(np.float64)
        scored = scores, codes, positive, weights
    try:
        arrays, (auc, average_precision, ks) = core.curve(scored)
    except core.BadValue:
        raise unrankable(y_true, score_name, scored) from None
    thresholds, fp, tp = arrays[0], arrays[1], arrays[2]
    if math.isnan(auc) and not allow_one_class:
        raise unrankable(y_true, score_name, scored)
    check_class_weights(float(fp[-1]), float(tp[-1]))
    sampled_rows = None
    if weights is not None and weight_type == "sampling":
        points = core.Curve(thresholds, fp, tp).locate(scores).astype(np.uint32)
        np.maximum(points, 1, out=points)  # A top row of negligible weight adds no point.
        is_negative = (weights > 0) & (codes != positive)
        is_positive = (weights > 0) & (codes == positive)
        sampled_rows = (
            SampledRows(points[is_negative], weights[is_negative]),
            SampledRows(points[is_positive], weights[is_positive]),
        )
    is_weighted = weights is not None
    return CumulativeCounts(
        thresholds, fp, tp, auc, average_precision, ks, is_weighted, weight_type, sampled_rows
    )
