"""`Confusion.interval` on unweighted counts."""

import numpy as np
import pytest
from assertions import raises_naming
from metrics.samples import get_bounds
from scipy.stats import binomtest, norm
from support import assert_close, assert_relatively_close

import oddsmith as od

CONFUSION = od.Confusion(tp=30, fn=10, fp=5, tn=55)
parametrize_counts = pytest.mark.parametrize(("tp", "fn"), [(7, 3), (0, 5), (12, 0)])


@parametrize_counts
def test_wilson_interval_matches_scipy(tp, fn):
    estimate = od.Confusion(tp=tp, fn=fn, fp=2, tn=9).interval("sensitivity", level=0.9)
    assert_close(get_bounds(estimate), binomtest(tp, tp + fn).proportion_ci(0.9, "wilson"))


@parametrize_counts
def test_intervals_contain_the_estimate_and_have_nonzero_width(tp, fn):
    confusion = od.Confusion(tp=tp, fn=fn, fp=2, tn=9)
    for name in ("f1", "mcc", "balanced_accuracy", "lr_positive", "lr_negative", "accuracy", "ppv"):
        estimate = confusion.interval(name)
        assert estimate.low <= estimate.value <= estimate.high
        assert estimate.low < estimate.high


def test_intervals_are_accurate_for_tiny_proportions():
    tiny = od.Confusion(tp=1, fp=0, fn=10**18, tn=1).interval("tpr")
    small = od.Confusion(tp=1, fp=0, fn=10**9, tn=1).interval("tpr")
    assert_relatively_close(np.multiply(get_bounds(tiny), 1e9), get_bounds(small), 1e-8)
    assert od.Confusion(tp=1, fp=0, fn=1, tn=10**18).interval("lr_positive").low > 1e16


def test_likelihood_ratio_interval_is_symmetric_on_the_log_scale():
    half_width = norm.ppf(0.975) * np.sqrt(1 / 30 - 1 / 40 + 1 / 5 - 1 / 60)
    assert_close(
        get_bounds(CONFUSION.interval("lr_positive")), 9 * np.exp([-half_width, half_width])
    )


def test_mcc_interval_under_independence_is_fishers_z_interval():
    estimate = od.Confusion(tp=10**6, fp=10**6, fn=10**6, tn=10**6).interval("mcc")
    assert_close(get_bounds(estimate), np.tanh(norm.ppf([0.025, 0.975]) / 2000))


def test_mcc_interval_of_perfect_predictions_has_nonzero_width():
    estimate = od.Confusion(tp=5, fp=0, fn=0, tn=5).interval("mcc")
    assert estimate.low < 0.5
    assert estimate.high == 1


def test_interval_of_an_undefined_rate_is_nan():
    assert np.isnan(od.Confusion(tp=0, fp=0, fn=1, tn=1).interval("ppv").low)


def test_interval_rejects_counts_from_at_prevalence():
    with raises_naming(od.DataError, "at_prevalence"):
        CONFUSION.at_prevalence(0.5).interval("ppv")


def test_interval_rejects_an_unknown_rate():
    with raises_naming(ValueError, "name", "'auc'"):
        CONFUSION.interval("auc")
