"""The points of a `Roc`, its hull, partial AUC and net benefit."""

import dataclasses
import pickle

import numpy as np
import pytest
from assertions import raises_naming
from hypothesis import given
from hypothesis import strategies as st
from metrics.samples import tied_curves, tied_samples
from sklearn.metrics import roc_auc_score
from support import assert_close, assert_equal

import oddsmith as od


def test_curve_of_tied_and_infinite_scores():
    curve = od.roc([1, 0, 1, 0, 0], [np.inf, 2, 2, 0, -np.inf])
    assert_equal(curve.thresholds, [np.inf, np.inf, 2, 0, -np.inf])
    assert_equal(curve.fpr, [0, 0, 1 / 3, 2 / 3, 1])
    assert_equal(curve.tpr, [0, 0.5, 1, 1, 1])
    assert_equal(curve.precision, [np.nan, 1, 2 / 3, 0.5, 0.4])
    assert_close([curve.auc, curve.average_precision, curve.ks], [11 / 12, 5 / 6, 2 / 3])
    assert curve.confusion(np.inf) == od.Confusion(tp=1, fp=0, fn=1, tn=3)
    assert curve.confusion(np.inf, inclusive=False) == od.Confusion(tp=0, fp=0, fn=2, tn=3)
    assert "auc=0.9167" in repr(curve)


def test_confusion_rejects_nan_threshold():
    with raises_naming(ValueError, "threshold", "nan"):
        od.roc([0, 1], [0, 1]).confusion(np.nan)


def test_zero_weight_row_adds_no_point():
    assert_equal(od.roc([0, 1, 1], [1, 2, 3], sample_weight=[1, 0, 1]).thresholds, [np.inf, 3, 1])


def test_curve_is_immutable_before_and_after_pickling():
    original = od.roc([0, 0, 1, 1], [1, 3, 2, 4])
    assert_equal(original.fpr, [0, 0, 0.5, 0.5, 1])  # Caches `fpr` before the curve is pickled.
    for curve in (original, pickle.loads(pickle.dumps(original))):
        for array in (curve.thresholds, curve.fpr, curve.precision):
            assert not array.flags.writeable
        with pytest.raises(dataclasses.FrozenInstanceError):
            curve.auc = 1


@pytest.mark.parametrize(
    "weights",
    [[1e-310, 1e-310], [1e-150, 1e150], [1e308, 1e308]],
    ids=["underflow", "class_ratio", "overflow"],
)
def test_roc_rejects_weights_outside_the_float64_range(weights):
    with raises_naming(od.DataError, "sample_weight", "float64"):
        od.roc([0, 1], [0, 1], sample_weight=weights)


@given(tied_samples, st.sampled_from([0.01, 0.25, 0.5, 0.77, 1]))
def test_partial_auc_matches_sklearn(sample, max_fpr):
    actual = od.roc(*sample).partial_auc(max_fpr, standardized=True)
    assert_close(actual, roc_auc_score(*sample, max_fpr=max_fpr))


@given(tied_curves)
def test_hull_is_the_least_concave_majorant(curve):
    hull = curve.hull()
    angles = np.arctan2(np.diff(hull.tpr), np.diff(hull.fpr))
    assert (np.diff(angles) < 0).all()
    for slope in (0.1, 0.5, 1, 3, 20):
        assert_close(max(hull.tpr - slope * hull.fpr), max(curve.tpr - slope * curve.fpr))
    assert_close(hull.auc, np.trapezoid(hull.tpr, hull.fpr))


def test_net_benefit_known_values():
    curve = od.roc([0, 1, 0, 1], [0.1, 0.2, 0.5, 0.8])
    assert_close(curve.net_benefit([0, 0.2, 0.5, 0.9]), [0.5, (2 - 0.25) / 4, 0, 0])
    assert curve.net_benefit(0.8) == 0.25


def test_net_benefit_rejects_a_threshold_of_one():
    with raises_naming(od.DataError, "thresholds", "[0, 1)", row=0):
        od.roc([0, 1], [0.1, 0.8]).net_benefit([1])


def test_net_benefit_rejects_scores_that_are_not_probabilities():
    with raises_naming(od.DataError, "net_benefit", "y_score"):
        od.roc([0, 1], [3, 4]).net_benefit([0.5])
