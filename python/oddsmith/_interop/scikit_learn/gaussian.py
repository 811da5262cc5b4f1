"""Converts Gaussian naive Bayes and quadratic discriminant analysis."""

from __future__ import annotations

from typing import Any

import numpy as np

from oddsmith._interop.scikit_learn.source import (
    SourceColumns,
    copy_as_float64,
    make_conversion_error,
)
from oddsmith._models.gaussian.density_fit import DensityFit


def convert_naive_bayes(model: Any, columns: SourceColumns) -> DensityFit:
    variances = copy_as_float64(model.var_)
    max_scores = _compute_max_scores(model, model.class_prior_, variances)
    centers, residuals = columns.unscale_points(model.theta_)
    standard_deviations = np.sqrt(variances)
    scales = 1 / standard_deviations / columns.scales
    offsets = -residuals / standard_deviations
    return DensityFit(*columns.fit_fields, max_scores, centers, scales, offsets)


def convert_qda(model: Any, columns: SourceColumns) -> DensityFit:
    if any(len(class_variances) != model.n_features_in_ for class_variances in model.scalings_):
        raise make_conversion_error(model, "with fewer rows in a class than columns")
    variances = copy_as_float64(model.scalings_)
    centers, residuals = columns.unscale_points(model.means_)
    max_scores = _compute_max_scores(model, model.priors_, variances)
    rotations = copy_as_float64(model.rotations_)
    whitening = (rotations / np.sqrt(variances)[:, None]).transpose(0, 2, 1)
    # The lower triangle of the QL factorization gives the same norms for half the work.
    lower = np.asarray(np.linalg.qr(whitening[..., ::-1], "r"))[:, ::-1, ::-1]
    offsets = -np.einsum("kij,kj->ki", lower, residuals)
    return DensityFit(*columns.fit_fields, max_scores, centers, lower / columns.scales, offsets)


def _compute_max_scores(model: Any, priors: Any, variances: np.ndarray) -> np.ndarray:
    """Return each class's log score at its mean: `log(prior) - log(det(covariance)) / 2`."""
    if not ((variances > 0) & (variances < np.inf)).all():
        raise make_conversion_error(model, "with a variance that is zero or overflowed")
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(copy_as_float64(priors)) - np.log(variances).sum(axis=1) / 2)
