"""The AUC and the ROC curve against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata
from support import assert_close, assert_equal

import oddsmith as od

score_values = st.floats(allow_nan=False) | st.integers(-3, 3).map(float)


@st.composite
def samples(draw):
    """Draw labels, scores and integer weights. Each class has a row of positive weight."""
    rows = [(False, draw(score_values), 1), (True, draw(score_values), 2)]
    rows += draw(st.lists(st.tuples(st.booleans(), score_values, st.integers(0, 4)), max_size=150))
    return tuple(np.array(column) for column in zip(*rows, strict=True))


@given(samples())
def test_auc_equals_the_fraction_of_concordant_pairs(sample):
    y, scores, _ = sample
    positives, negatives = scores[y, None], scores[~y]
    # A concordant pair counts twice and a tie once, so the sum is an exact integer.
    doubled_count = int((positives > negatives).sum()) + int((positives >= negatives).sum())
    assert od.roc_auc(y, scores) == doubled_count / (2 * len(positives) * len(negatives))


@given(samples())
def test_curve_is_invariant_to_strictly_increasing_transforms(sample):
    y, scores, _ = sample
    expected = od.roc(y, scores)
    actual = od.roc(y, np.exp(rankdata(scores)))
    assert (actual.auc, actual.average_precision) == (expected.auc, expected.average_precision)
    assert_equal((actual.fpr, actual.tpr), (expected.fpr, expected.tpr))


@given(samples())
def test_integer_weights_equal_repeated_rows(sample):
    y, scores, weights = sample
    weighted = od.roc(y, scores, sample_weight=weights)
    repeated = od.roc(y.repeat(weights), scores.repeat(weights))
    assert_equal(weighted.thresholds, repeated.thresholds)
    assert_equal((weighted.fpr, weighted.tpr), (repeated.fpr, repeated.tpr))
    assert_close(
        [weighted.auc, weighted.average_precision], [repeated.auc, repeated.average_precision]
    )


@given(samples(), score_values, st.booleans())
def test_curve_confusion_equals_the_confusion_of_decide(sample, threshold, is_inclusive):
    y, scores, _ = sample
    expected = od.confusion(y, od.decide(scores, threshold, inclusive=is_inclusive))
    assert od.roc(y, scores).confusion(threshold, inclusive=is_inclusive) == expected


# Each maps normal scores to a distribution that is hard to partition evenly.
SCORE_TRANSFORMS = {
    "normal": lambda z: z,
    "heavy_tails": lambda z: z**51,
    "large_offset": lambda z: 1e9 + z * 1e-5,
    "subnormal": lambda z: z * 1e-320,
    "mostly_zero": lambda z: np.where(abs(z) < 1, 0, z),
    "mostly_infinite": lambda z: np.where(abs(z) > 0.1, z * np.inf, z),
    "saturated_with_outliers": lambda z: np.where(z > 3, 1e300, 1 - np.exp(-(z**2) * 9)),
    "constant": np.zeros_like,
    "seven_values": lambda z: np.resize(z[:7], len(z)),
}


@pytest.mark.parametrize("transform", SCORE_TRANSFORMS.values(), ids=SCORE_TRANSFORMS)
@pytest.mark.parametrize("row_count", [16_385, 400_000])
def test_partitioned_sort_matches_the_mann_whitney_statistic(transform, row_count):
    rng = np.random.default_rng(row_count)
    y = rng.random(row_count) < 0.4
    scores = transform(rng.standard_normal(row_count) + y)
    positive_count = int(y.sum())
    u_statistic = rankdata(scores)[y].sum() - positive_count * (positive_count + 1) / 2
    assert od.roc_auc(y, scores) == u_statistic / (positive_count * (row_count - positive_count))
    assert_equal(od.roc(y, scores).thresholds[1:], np.unique(scores)[::-1])
