"""The ROC curve of two normal distributions."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

import oddsmith._oddsmith as core
from oddsmith._data.arrays import to_checked_array
from oddsmith._data.validation import FINITE, RATE, check_values
from oddsmith._metrics.arguments import two_classes
from oddsmith._stats.estimate import normal_cdf, normal_quantile
from oddsmith._utils.parameters import check_number
from oddsmith.errors import DataError

# Up to here, a ratio of two parameters is in range.
LARGEST = 1e150


@dataclass(frozen=True)
class Binormal:
    """Scores that are normal in each class.

    Examples
    --------
    >>> model = od.Binormal(mean_neg=0, sd_neg=1, mean_pos=1, sd_pos=2)
    >>> round(model.auc, 3), model.monotone
    (0.673, False)
    """

    mean_neg: float
    sd_neg: float
    mean_pos: float
    sd_pos: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            vars(self)[name] = check_number(
                name, value, 1 / LARGEST if "sd" in name else -LARGEST, LARGEST
            )

    @classmethod
    def from_scores(cls, y_true: ArrayLike, y_score: ArrayLike, *, pos_label: Any = None) -> Self:
        """From each class's mean and unbiased standard deviation."""
        scores, codes, positive, _ = two_classes(y_true, "y_score", y_score, pos_label, None, None)
        try:
            moments = core.Moments(core.ScatterType.PER_CLASS, column_count=1, class_count=2)
            moments = moments.with_rows((scores[:, None], codes, None))
        except core.BadValue:
            check_values("y_score", scores, FINITE)
            raise
        means = moments.compute_means().ravel().tolist()
        sds = [moments.compute_covariance(k, is_unbiased=True).item() ** 0.5 for k in (0, 1)]
        if not all(1 / LARGEST <= sd <= LARGEST for sd in sds) or max(map(abs, means)) > LARGEST:
            raise DataError(
                "y_score must vary within each of two classes. Add rows, or rescale it."
            )
        return cls(means[1 - positive], sds[1 - positive], means[positive], sds[positive])

    @property
    def auc(self) -> float:
        """The area under the model's curve."""
        return normal_cdf((self.mean_pos - self.mean_neg) / math.hypot(self.sd_neg, self.sd_pos))

    @property
    def monotone(self) -> bool:
        """Whether the likelihood ratio never falls, which takes equal standard deviations."""
        return self.sd_pos == self.sd_neg and self.mean_pos >= self.mean_neg

    def tpr(self, fpr: ArrayLike) -> Any:
        """The true positive rate at each false positive rate."""

        def at(rate: float) -> float:
            lead = self.mean_pos - self.mean_neg + self.sd_neg * normal_quantile(rate)
            return normal_cdf(lead / self.sd_pos)

        return np.vectorize(at, otypes=[float])(to_checked_array("fpr", fpr, RATE))[()]

    def likelihood_ratio(self, score: ArrayLike) -> Any:
        """The positives' density over the negatives', at each score."""
        centred = to_checked_array("score", score, FINITE) - self.mean_neg
        shift = (self.mean_neg - self.mean_pos) / self.sd_pos
        with np.errstate(over="ignore", invalid="ignore"):
            # The difference and the sum of the two standard scores. Their squares would cancel.
            gap = centred * (1 / self.sd_pos - 1 / self.sd_neg) + shift
            both = centred * (1 / self.sd_pos + 1 / self.sd_neg) + shift
            exponent = np.where((gap == 0) | (both == 0), 0, gap * both / 2)
            return np.exp(math.log(self.sd_neg / self.sd_pos) - exponent)
