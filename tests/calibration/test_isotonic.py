"""Isotonic regression as a calibrator."""

import numpy as np
import pytest
from score_samples import FRACTIONAL_WEIGHTS, SCORE_GRID, SCORES, Y
from sklearn.isotonic import IsotonicRegression
from support import assert_close, assert_equal

import oddsmith as od


@pytest.mark.parametrize("decimals", [1, 9])
@pytest.mark.parametrize("weights", [None, FRACTIONAL_WEIGHTS], ids=["unweighted", "weighted"])
def test_isotonic_matches_sklearn(decimals, weights):
    scores = SCORES.round(decimals)
    reference = IsotonicRegression(out_of_bounds="clip").fit(scores, Y, weights)
    calibrator = od.Isotonic().fit(scores, Y, sample_weight=weights)
    assert_close(calibrator.predict(SCORE_GRID), reference.predict(SCORE_GRID), 1e-9)


@pytest.mark.parametrize(
    ("scores", "y"),
    [
        (np.float32([1e-10, 1e-9, 1e-8, 1e-7]), [0, 0, 1, 1]),
        ([-np.inf, -1e308, 1e308, np.inf], [0, 0, 1, 1]),
        ([-np.inf, np.inf], [0, 1]),
    ],
    ids=["tiny", "huge", "infinite"],
)
def test_isotonic_does_not_merge_extreme_scores(scores, y):
    assert_equal(od.Isotonic().fit(scores, y).predict(scores), y)
