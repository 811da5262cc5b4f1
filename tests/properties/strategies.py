"""Hypothesis strategies for scores, weights and features across the entire float64 range."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

MIN_SUBNORMAL = 5e-324
MAX_FLOAT = float(np.finfo(float).max)
MAGNITUDES = [MIN_SUBNORMAL, 1e-310, 1e-300, 1e-160, 1e-20, 1.0, 3.0, 1e20, 1e160, 1e300, MAX_FLOAT]
SIGNED_MAGNITUDES = [0.0, -0.0, *MAGNITUDES, *(-magnitude for magnitude in MAGNITUDES)]
EDGE_PROBABILITIES = [0.0, -0.0, MIN_SUBNORMAL, 1e-300, 1e-17, 0.25, 0.5, 1 - 2**-53, 1.0]

seeds = st.integers(0, 2**32 - 1)
rngs = seeds.map(np.random.default_rng)
magnitudes = st.sampled_from(MAGNITUDES) | st.floats(MIN_SUBNORMAL, MAX_FLOAT)
finite_floats = st.just(0.0) | magnitudes | magnitudes.map(float.__neg__)
probabilities = st.sampled_from(EDGE_PROBABILITIES) | st.floats(0, 1)
open_probabilities = probabilities.filter(lambda p: 0 < p < 1)


def scale_example_count(factor):
    """Return a decorator that multiplies the profile's `max_examples` by `factor`."""
    return settings(max_examples=max(round(factor * settings.default.max_examples), 1))


def replace_randomly(values, choices, fraction, rng):
    return np.where(rng.random(values.shape) < fraction, rng.choice(choices, values.shape), values)


# Each transform maps a column of normal values to a numerically difficult one.
# These keep all nonzero values of the column at a similar magnitude.
SINGLE_SCALE_TRANSFORMS = {
    "identity": lambda x, rng: x,
    "ties": lambda x, rng: x.round(),
    "constant": lambda x, rng: np.full_like(x, rng.choice(SIGNED_MAGNITUDES)),
    "edge_scale": lambda x, rng: x / abs(x).max() * rng.choice(MAGNITUDES[1:]),
    "random_scale": lambda x, rng: x * 10 ** rng.uniform(-300, 300),
    "adjacent_floats": lambda x, rng: (1 + x.round() * 2**-52) * rng.choice(MAGNITUDES[2:-1]),
}
TRANSFORMS = SINGLE_SCALE_TRANSFORMS | {
    "min_subnormal": lambda x, rng: x / abs(x).max() * MIN_SUBNORMAL,
    "mixed_scales": lambda x, rng: x * 10 ** rng.uniform(-300, 300, x.shape),
    "outliers": lambda x, rng: replace_randomly(x, SIGNED_MAGNITUDES, 0.1, rng),
    "edge_values": lambda x, rng: replace_randomly(x, SIGNED_MAGNITUDES, 1, rng),
}


def draw_column(draw, y, rng, transforms=TRANSFORMS):
    """Draw a transform, and apply it to normal values whose mean is the class index."""
    name = draw(st.sampled_from(list(transforms)))
    return transforms[name](rng.standard_normal(len(y)) + y, rng)


def draw_labels(draw, rng, class_count, min_class_size=1):
    min_row_count = class_count * min_class_size
    extra_row_count = draw(st.sampled_from([0, 1, 5, 18, 68]))
    labels = np.r_[
        np.arange(min_row_count) % class_count, rng.integers(class_count, size=extra_row_count)
    ]
    return rng.permutation(labels)


def draw_optional_weights(draw, y, rng, transforms=TRANSFORMS):
    if not transforms or draw(st.booleans()):
        return None
    return abs(draw_column(draw, y, rng, transforms))


def to_fractions(values):
    return np.array([Fraction(value) for value in values])


class Sample(NamedTuple):
    """Binary labels with scores or probabilities, and optional weights."""

    y: np.ndarray
    scores: np.ndarray
    weights: np.ndarray | None

    def apply(self, metric, **options):
        return metric(self.y, self.scores, sample_weight=self.weights, **options)

    def select_rows(self, rows):
        return Sample(*(None if values is None else values[rows] for values in self))

    @property
    def exact_weights(self):
        return to_fractions(np.ones(len(self.y)) if self.weights is None else self.weights)

    @property
    def class_totals(self):
        """The exact total weight of the negatives and of the positives."""
        weights = self.exact_weights
        return [sum(weights[self.y == label], Fraction(0)) for label in (0, 1)]


@st.composite
def score_samples(draw):
    rng = draw(rngs)
    y = draw_labels(draw, rng, 2)
    infinite_fraction = draw(st.sampled_from([0, 0, 0.2]))
    scores = replace_randomly(draw_column(draw, y, rng), [-np.inf, np.inf], infinite_fraction, rng)
    return Sample(y, scores, draw_optional_weights(draw, y, rng))


@st.composite
def probability_samples(draw):
    rng = draw(rngs)
    y = draw_labels(draw, rng, 2)
    # Uniform, concentrated near 1, or concentrated near 0.
    p = rng.random(len(y)) ** draw(st.sampled_from([1, 1e-14, 300]))
    p = replace_randomly(p, EDGE_PROBABILITIES, draw(st.sampled_from([0, 0.2, 1])), rng)
    return Sample(y, p, draw_optional_weights(draw, y, rng))


class Dataset(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    queries: np.ndarray
    """Up to five rows whose magnitudes are independent of those in `X`."""


@st.composite
def datasets(
    draw,
    *,
    max_class_count=3,
    min_class_size=1,
    min_feature_count=1,
    feature_transforms=TRANSFORMS,
    weight_transforms=TRANSFORMS,
):
    """Draw a training set. With no `weight_transforms`, its weights are None."""
    rng = draw(rngs)
    y = draw_labels(draw, rng, draw(st.integers(2, max_class_count)), min_class_size)
    feature_count = draw(st.integers(min_feature_count, 3))
    X = np.column_stack(
        [draw_column(draw, y, rng, feature_transforms) for _ in range(feature_count)]
    )
    queries = np.column_stack([draw_column(draw, y[:5], rng) for _ in range(feature_count)])
    return Dataset(X, y, draw_optional_weights(draw, y, rng, weight_transforms), queries)
