"""Binormal scores that the calibration and metric tests use."""

import numpy as np
from scipy.special import expit

_rng = np.random.default_rng(0)

ROW_COUNT = 3000
Y = _rng.random(ROW_COUNT) < 0.3
# N(0, 1) for the negatives and N(1, 1) for the positives: the log likelihood ratio is score - 0.5.
SCORES = _rng.standard_normal(ROW_COUNT) + Y
# Miscalibrated: the true slope is 1.
PROBABILITIES = expit(2 * SCORES - 1)
INTEGER_WEIGHTS = _rng.integers(4, size=ROW_COUNT)
FRACTIONAL_WEIGHTS = _rng.random(ROW_COUNT)
# Scores at which two calibrators are compared. They extend beyond the range of SCORES.
SCORE_GRID = np.linspace(-5, 5, 201)
