"""Simulated labels and predicted probabilities for the tests of plots and reports."""

import numpy as np


def sample_predictions(row_count, *, seed=0, mean=0.0, std=2.0, slope=1.0):
    """Return Boolean labels and predicted probabilities.

    The true log odds are normal with `mean` and `std`. The predicted log odds are `slope` times
    the true ones: calibrated if `slope` is 1, and overconfident if it is greater.
    """
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(mean, std, row_count)
    y = rng.random(row_count) < 1 / (1 + np.exp(-log_odds))
    return y, 1 / (1 + np.exp(-slope * log_odds))
