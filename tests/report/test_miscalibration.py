"""The size and power of the report's miscalibration test, by simulation."""

import numpy as np
import pytest
from probability_samples import sample_predictions

import oddsmith as od
from oddsmith._metrics.roc import get_counts
from oddsmith._report.miscalibration import compute_miscalibration_p_value

SIGNIFICANCE_LEVEL = 0.05
SIMULATION_COUNT = 150


def estimate_rejection_rate(row_count, negative_sampling_rate=None, **distribution):
    """Return the fraction of samples with both classes for which the test rejects calibration."""
    p_values = []
    for seed in range(SIMULATION_COUNT):
        y, p = sample_predictions(row_count, seed=seed, **distribution)
        weights = None
        if negative_sampling_rate is not None:
            is_sampled = np.arange(row_count) < negative_sampling_rate * row_count
            weights = np.where(y, 1, is_sampled / negative_sampling_rate)
        if y.any() and not y.all():
            curve = od.roc(y, p, sample_weight=weights, weight_type="sampling")
            p_values.append(compute_miscalibration_p_value(get_counts(curve)))
    return np.mean(np.array(p_values) <= SIGNIFICANCE_LEVEL)


@pytest.mark.parametrize(
    "scenario",
    [
        {"row_count": 10, "mean": -1},
        {"row_count": 500, "mean": -1},
        {"row_count": 1000, "mean": -7, "std": 1},
        {"row_count": 2000, "mean": -3, "negative_sampling_rate": 0.05},
    ],
    ids=["small-sample", "large-sample", "rare-positives", "downsampled-negatives"],
)
def test_size_does_not_exceed_significance_level(scenario):
    assert estimate_rejection_rate(**scenario) <= SIGNIFICANCE_LEVEL


@pytest.mark.parametrize(
    "scenario",
    [
        {"row_count": 500, "mean": -1, "slope": 2},
        {"row_count": 2000, "mean": -3, "slope": 0.5, "negative_sampling_rate": 0.05},
    ],
    ids=["overconfident", "underconfident-downsampled"],
)
def test_power_exceeds_90_percent(scenario):
    assert estimate_rejection_rate(**scenario) > 0.9
