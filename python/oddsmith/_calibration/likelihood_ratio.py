"""The ratio of a score's densities in the two classes, estimated in src/calibration."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import oddsmith._oddsmith as core
from oddsmith._calibration.base import Calibrator
from oddsmith._calibration.score_map import CalibratorFit, LogisticLine, apply_score_map
from oddsmith._metrics.curve import CumulativeCounts
from oddsmith._utils.parameters import check_number
from oddsmith._utils.results import cached_property


class Densities(NamedTuple):
    """The density of a score in each class."""

    negative: np.ndarray
    positive: np.ndarray


@dataclass(frozen=True, eq=False)
class LikelihoodRatioFit(CalibratorFit):
    knots: np.ndarray
    """Scores, in descending order."""
    log_ratios: np.ndarray
    pooled_densities: np.ndarray
    prevalence: float

    @cached_property
    def score_map(self) -> core.ScoreMap:
        return self.make_score_map(self.prevalence)

    @cached_property
    def log_ratio_map(self) -> core.ScoreMap:
        return core.ScoreMap(knots=self.knots, knot_values=self.log_ratios)

    def make_score_map(self, prevalence: float) -> core.ScoreMap:
        """Add the prior log odds to the log likelihood ratio."""
        prior_log_odds = math.log(prevalence / (1 - prevalence))
        line = LogisticLine(center=0, scale=1, slope=1, intercept=prior_log_odds)
        return core.ScoreMap(knots=self.knots, knot_values=self.log_ratios, line=line)


class LikelihoodRatio(Calibrator[LikelihoodRatioFit]):
    """The ratio of a score's density among positives to that among negatives.

    The ratio need not increase with the score, so this repairs a score that `Roc.monotonicity`
    rejects. Beyond the fitted scores, it is constant. The kernel bandwidths follow each class's
    effective sample size, unless `fit` is given `weight_type="frequency"`.

    Examples
    --------
    >>> scores = [-9, -8, -7, -1, -0.5, 0, 0.5, 1, 7, 8, 9]
    >>> model = od.LikelihoodRatio().fit(scores, [abs(score) > 5 for score in scores])
    >>> model.predict([-8, 0, 8]) > 0.5
    array([ True, False,  True])
    """

    def ratio(self, y_score: ArrayLike) -> np.ndarray:
        """Compute the likelihood ratio of each score.

        Parameters
        ----------
        y_score : array-like of shape (n_samples,)
            The scores, on the scale of those passed to `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The factor by which the score multiplies the odds of the positive class.

        Raises
        ------
        NotFittedError
            If the calibrator is not fitted.
        DataError
            If a score is missing.
        """
        logs = apply_score_map(self._fitted.log_ratio_map, y_score)
        np.exp(logs, out=logs)
        return logs

    def densities(self, y_score: ArrayLike) -> Densities:
        """Estimate the density of each score in the two classes.

        Parameters
        ----------
        y_score : array-like of shape (n_samples,)
            The scores, on the scale of those passed to `fit`.

        Returns
        -------
        negative : ndarray of shape (n_samples,)
            The density among negatives, per unit of score; 0 beyond the fitted scores.
        positive : ndarray of shape (n_samples,)
            The density among positives.

        Raises
        ------
        NotFittedError
            If the calibrator is not fitted.
        DataError
            If a score is missing.
        """
        fit = self._fitted
        top, bottom = fit.knots[0], fit.knots[-1]
        knots = np.r_[math.nextafter(top, np.inf), fit.knots, math.nextafter(bottom, -np.inf)]
        density_map = core.ScoreMap(knots=knots, knot_values=np.r_[0, fit.pooled_densities, 0])
        pooled = apply_score_map(density_map, y_score)
        ratio = self.ratio(y_score)
        mixture = fit.prevalence * ratio + (1 - fit.prevalence)
        with np.errstate(over="ignore"):
            return Densities(pooled / mixture, pooled * (ratio / mixture))

    def predict(self, y_score: ArrayLike, prevalence: float | None = None) -> np.ndarray:
        """Map scores to calibrated probabilities.

        Parameters
        ----------
        y_score : array-like of shape (n_samples,)
            The scores, on the scale of those passed to `fit`.
        prevalence : float, optional
            The prevalence of the target population, in (0, 1). The default is that of the fit.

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
        fit = self._fitted
        if prevalence is None:
            return apply_score_map(fit.score_map, y_score)
        prevalence = check_number("prevalence", prevalence, 0, 1, "()")
        return apply_score_map(fit.make_score_map(prevalence), y_score)

    def _fit_counts(
        self, counts: CumulativeCounts, sample_sizes: list[float]
    ) -> LikelihoodRatioFit:
        negatives, positives = counts.negative_total, counts.positive_total
        # If the positives are far heavier, the prevalence would round to 1.
        prevalence = min(positives / (negatives + positives), math.nextafter(1, 0))
        solution = core.fit_likelihood_ratio(counts.core_curve, sample_sizes=sample_sizes)
        return LikelihoodRatioFit(
            solution.knots, solution.log_ratios, solution.pooled_densities, prevalence
        )


def get_knots(model: LikelihoodRatio) -> np.ndarray:
    """Return the descending scores between which the fitted `model` interpolates."""
    return model._fitted.knots
