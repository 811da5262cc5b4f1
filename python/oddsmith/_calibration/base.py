"""The base class of the calibrators."""

from __future__ import annotations

from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

import oddsmith._oddsmith as core
from oddsmith._base.estimator import FittableEstimator
from oddsmith._base.sklearn_compat import make_calibrator_tags
from oddsmith._calibration.score_map import CalibratorFit, apply_score_map
from oddsmith._data.labels import encode_labels
from oddsmith._metrics.arguments import Scored, two_classes
from oddsmith._metrics.curve import CumulativeCounts, compute_cumulative_counts
from oddsmith._stats.weighting import WeightType
from oddsmith.errors import DataError

F = TypeVar("F", bound=CalibratorFit)


class Calibrator(FittableEstimator[F]):
    """A map from a score to the probability of the positive class."""

    def fit(
        self,
        y_score: ArrayLike,
        y_true: ArrayLike,
        pos_label: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        weight_type: WeightType = None,
    ) -> Self:
        """Fit the map, on rows that the model behind the scores was not trained on.

        Parameters
        ----------
        y_score : array-like of shape (n_samples,)
            The scores, in any units.
        y_true : array-like of shape (n_samples,)
            Labels of two classes.
        pos_label : object, optional
            The positive class, as for `roc`.
        sample_weight : array-like of shape (n_samples,), optional
            A non-negative weight for each row.
        weight_type : {"frequency", "sampling"}, optional
            With "frequency", a weight is equivalent to repeating the row. Otherwise the smoothing
            follows each class's effective sample size, so the scale of the weights does not matter.

        Returns
        -------
        self
            The fitted calibrator.

        Raises
        ------
        DataError
            If a score is missing, a weight is invalid, or `y_true` does not have two classes.
        """
        try:
            scored = two_classes(y_true, "y_score", y_score, pos_label, None, sample_weight)
        except DataError as error:
            if not _are_swapped(y_score, y_true):
                raise
            raise DataError(
                f"The arguments look swapped: {type(self).__name__}.fit takes the scores first, as "
                f"in fit(y_score, y_true). {error}"
            ) from None
        counts = compute_cumulative_counts(y_true, "y_score", scored, weight_type)
        return fit_calibrator(self, counts, scored)

    def predict(self, y_score: ArrayLike) -> np.ndarray:
        """Map scores to calibrated probabilities.

        Parameters
        ----------
        y_score : array-like of shape (n_samples,)
            The scores, on the scale of those passed to `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The probability of the positive class.

        Raises
        ------
        NotFittedError
            If the calibrator is not fitted.
        DataError
            If a score is missing.
        """
        return apply_score_map(self._fitted.score_map, y_score)

    def __sklearn_tags__(self) -> Any:
        return make_calibrator_tags()

    def _fit_counts(self, counts: CumulativeCounts, sample_sizes: list[float]) -> F:
        """`sample_sizes` has the effective number of negative and of positive rows."""
        raise NotImplementedError


C = TypeVar("C", bound=Calibrator[Any])


def fit_calibrator(calibrator: C, counts: CumulativeCounts, scored: Scored) -> C:
    """Fit and return `calibrator`, reusing the `counts` of the rows in `scored`."""
    calibrator._fit = calibrator._fit_counts(counts, _compute_class_sizes(counts, scored))
    return calibrator


def _compute_class_sizes(counts: CumulativeCounts, scored: Scored) -> list[float]:
    """Return each class's total frequency, or else Kish's effective sample size, (Σw)²/Σw²."""
    _, codes, positive, weights = scored
    totals = counts.negative_total, counts.positive_total
    if weights is None or counts.weight_type == "frequency":
        return core.bound_class_counts(totals)
    return core.compute_effective_sizes(weights, is_positive=codes == positive, class_totals=totals)


def _are_swapped(y_score: Any, y_true: Any) -> bool:
    try:
        return (
            len(encode_labels("y_score", y_score).classes)
            == 2
            < len(encode_labels("y_true", y_true).classes)
        )
    except DataError:
        return False
