"""Calibrates a forest that has unequal sample weights.

Weights cancel in the probabilities of a pure leaf, so the mean over trees estimates the
probabilities of the rows as sampled. A prior shift alone would multiply the noise of that mean. So
the trees grow on weights divided by their class's mean, the mean over trees is calibrated on
out-of-bag rows by temperature scaling with biases, and the prior shift is added to the biases.
src/models/tree/calibration.rs has the formula.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._utils.parameters import make_generator

# The rows of one class that are used. More would change the coefficients by about 1%.
MAX_CLASS_ROWS = 10_000
# The rows times classes that are used: 4 MB as float64.
MAX_TERM_COUNT = 1 << 19
# Fewer out-of-bag rows cannot determine the coefficients, so only the prior shift is applied.
MIN_ROW_COUNT = 10
# The coefficients are the slope, the vote slope, and then a bias for each class.
SLOPE_COUNT = 2

TermsFunction = Callable[[np.ndarray], np.ndarray]
"""Computes the out-of-bag terms, of shape (row_count, class_count, 2), from row indices."""


def fit_calibration(
    compute_terms: TermsFunction,
    weights: core.FactoredWeights,
    class_indices: np.ndarray,
    seed: int,
) -> np.ndarray:
    """Return the coefficients of the calibration."""
    has_rows = weights.row_counts > 0
    slopes = [1.0, 1.0]
    biases = np.where(has_rows, _shrink_log_means(weights), -np.inf)
    rows = _sample_rows(weights, class_indices, seed)
    terms = compute_terms(rows)
    is_out_of_bag = np.isfinite(terms[:, 0, 0])
    if np.count_nonzero(is_out_of_bag) >= MIN_ROW_COUNT and np.count_nonzero(has_rows) > 1:
        rows = rows[is_out_of_bag]
        # The classes that have rows are numbered consecutively.
        new_class_indices = (has_rows.cumsum() - 1).astype(np.uint32)
        calibration = core.fit_forest_calibration(
            terms.compress(is_out_of_bag, axis=0).compress(has_rows, axis=1),
            class_indices=new_class_indices[class_indices[rows]],
            weights=weights.relative_weights[rows],
        )
        slopes = [calibration.slope, calibration.vote_slope]
        biases[has_rows] += calibration.biases + np.log(weights.row_counts[has_rows])
    return np.concatenate([slopes, biases])


def unpack_calibration(coefficients: np.ndarray) -> core.ForestCalibration:
    """Convert the result of `fit_calibration` to the argument of a forest's model."""
    slope, vote_slope, *biases = coefficients.tolist()
    return core.ForestCalibration(slope=slope, vote_slope=vote_slope, biases=biases)


def _shrink_log_means(weights: core.FactoredWeights) -> np.ndarray:
    """Center `log_means`, and shrink them by the positive-part James-Stein factor.

    This removes the differences that the variance of the weights within the classes accounts for.
    """
    has_rows = weights.row_counts > 0
    square_sums = weights.squared_deviation_sums[has_rows]
    sampling_variance = (square_sums / weights.row_counts[has_rows] ** 2.0).mean()
    deviations = weights.log_means - weights.log_means[has_rows].mean()
    total_variance = np.square(deviations[has_rows]).sum() / max(has_rows.sum() - 1, 1)
    factor = 1 - sampling_variance / total_variance if total_variance > sampling_variance else 0.0
    return np.asarray(factor * deviations)


def _sample_rows(weights: core.FactoredWeights, class_indices: np.ndarray, seed: int) -> np.ndarray:
    """Return the indices of rows of positive weight: all, or a random subset of a large class."""
    rows = np.flatnonzero(weights.relative_weights)
    row_counts = weights.row_counts
    max_class_rows = min(max(MAX_TERM_COUNT // len(row_counts) ** 2, 1), MAX_CLASS_ROWS)
    if row_counts.max() <= max_class_rows:
        return rows
    rows = make_generator(seed).permutation(rows)
    rows = rows[np.argsort(class_indices[rows], kind="stable")]
    class_starts = row_counts.cumsum() - row_counts
    ranks_in_class = np.arange(len(rows)) - np.repeat(class_starts, row_counts)
    return np.sort(rows[ranks_in_class < max_class_rows])
