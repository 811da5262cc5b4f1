"""Labeled scores and helpers that several metric test modules use."""

import numpy as np
from hypothesis import strategies as st

import oddsmith as od

_rng = np.random.default_rng(0)

ROW_COUNT = 400
Y = _rng.random(ROW_COUNT) < 0.4
TIED_SCORES = (_rng.standard_normal(ROW_COUNT) + Y).round(1)
INTEGER_WEIGHTS = _rng.integers(4, size=ROW_COUNT)

# `y_true` and `y_score`, with many ties and at least one row of each class.
tied_samples = st.lists(st.tuples(st.booleans(), st.integers(0, 12)), max_size=40).map(
    lambda rows: tuple(zip((False, 5), (True, 6), *rows, strict=True))
)
tied_curves = tied_samples.map(lambda sample: od.roc(*sample))


def get_bounds(estimate):
    return [estimate.low, estimate.high]
