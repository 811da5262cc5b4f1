"""Cutoff selection, against exhaustive search in exact arithmetic."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from assertions import raises_naming
from hypothesis import assume, given
from hypothesis import strategies as st
from metrics.samples import tied_curves
from scipy.stats import binom
from support import TINY_Y, assert_equal

import oddsmith as od

limit_values = st.none() | st.sampled_from([0, 0.1, 0.25, 0.5, 0.6, 0.9, 1])
# Keyword arguments for `Roc.constrained`, at least one of which is not None.
limit_sets = st.fixed_dictionaries(
    dict.fromkeys(["min_sensitivity", "max_fpr", "min_ppv", "max_flagged_fraction"], limit_values)
).filter(lambda limits: set(limits.values()) != {None})


def list_confusions(curve):
    """Return the confusion at each threshold, in ascending order of the rows flagged."""
    return [curve.confusion(threshold) for threshold in curve.thresholds]


def list_feasible_confusions(curve, min_sensitivity, max_fpr, min_ppv, max_flagged_fraction):
    def is_feasible(c):
        flagged_fraction = (c.tp + c.fp) / (c.tp + c.fp + c.fn + c.tn)
        return (
            (min_sensitivity is None or c.sensitivity >= min_sensitivity)
            and (max_fpr is None or c.fpr <= max_fpr)
            and (min_ppv is None or c.ppv >= min_ppv)
            and (max_flagged_fraction is None or flagged_fraction <= max_flagged_fraction)
        )

    return list(filter(is_feasible, list_confusions(curve)))


def make_separated_curve(negative_count):
    """Return the curve of negatives with the scores 0, 1, ... and one positive above them."""
    scores = np.arange(negative_count + 1)
    return od.roc(scores == negative_count, scores)


@given(tied_curves, st.integers(1, 9), st.integers(1, 9), st.none() | st.integers(0, 10))
def test_min_cost_matches_exhaustive_search(curve, fp_cost, fn_cost, prevalence_tenths):
    def compute_cost(c):
        if prevalence_tenths is None:
            return fp_cost * c.fp + fn_cost * c.fn
        fpr, fnr = Fraction(c.fp, c.fp + c.tn), Fraction(c.fn, c.fn + c.tp)
        return fp_cost * (10 - prevalence_tenths) * fpr + fn_cost * prevalence_tenths * fnr

    costs = od.Costs(fp=fp_cost / 10 + 1, tn=1, fn=fn_cost / 10)
    prevalence = None if prevalence_tenths is None else prevalence_tenths / 10
    cutoff = curve.min_cost(costs, prevalence=prevalence)
    assert cutoff.confusion == min(list_confusions(curve), key=compute_cost)
    assert curve.confusion(cutoff.threshold, inclusive=cutoff.inclusive) == cutoff.confusion
    assert curve.hull().min_cost(costs) == curve.min_cost(costs)


@given(tied_curves)
def test_max_youden_and_max_f1_match_exhaustive_search(curve):
    confusions = list_confusions(curve)
    assert curve.max_youden().confusion == max(confusions, key=lambda c: c.tp * c.tn - c.fp * c.fn)
    assert curve.max_f1().confusion == max(
        confusions, key=lambda c: Fraction(c.tp, 2 * c.tp + c.fp + c.fn)
    )


@given(tied_curves, limit_sets)
def test_constrained_matches_exhaustive_search(curve, limits):
    feasible = list_feasible_confusions(curve, **limits)
    assume(feasible)
    if limits["min_sensitivity"] is None:
        expected = min(feasible, key=lambda c: (-c.tp, c.fp))
    else:
        expected = min(feasible, key=lambda c: (c.fp, -c.tp))
    assert curve.constrained(**limits).confusion == expected


@given(tied_curves, limit_sets)
def test_constrained_rejects_infeasible_limits(curve, limits):
    assume(not list_feasible_confusions(curve, **limits))
    facts = [f"{name}={limit}" for name, limit in limits.items() if limit is not None]
    with raises_naming(od.DataError, *facts):
        curve.constrained(**limits)


def test_constrained_error_names_the_highest_feasible_sensitivity():
    curve = od.roc([0, 1] * 4, [4, 4, 3, 3, 2, 2, 1, 1])
    assert curve.constrained(max_fpr=0.5).confusion.sensitivity == 0.5
    with raises_naming(od.DataError, "min_sensitivity=0.9", "max_fpr=0.6", 0.5):
        curve.constrained(max_fpr=0.6, min_sensitivity=0.9)


def test_constrained_requires_a_limit():
    with raises_naming(ValueError, "min_sensitivity", "max_fpr", "min_ppv", "max_flagged_fraction"):
        od.roc([0, 1], [0, 1]).constrained()


def test_cutoff_is_an_observed_score_and_can_be_pickled():
    cutoff = od.roc(TINY_Y, [0.001, 0.002, 0.003, 0.004, 0.005, 0.9]).max_youden()
    assert (cutoff.threshold, cutoff.confusion.accuracy) == (0.004, 1)
    assert pickle.loads(pickle.dumps(cutoff)) == cutoff


def test_cutoff_that_flags_nothing_excludes_infinite_scores():
    cutoff = od.roc([0, 1], [np.inf, 0]).min_cost(od.Costs(fp=9, fn=1))
    assert_equal(od.decide([np.inf, 0], cutoff), [False, False])
    assert_equal(od.decide([np.inf, 0], cutoff, inclusive=True), [True, False])


def test_neyman_pearson_cutoff_is_exclusive():
    cutoff = make_separated_curve(100).neyman_pearson(0.05)
    assert cutoff.inclusive is False
    assert cutoff.confusion.fp == od.decide(np.arange(100), cutoff).sum() == 1


def test_neyman_pearson_flags_nothing_when_all_scores_are_tied():
    assert od.roc(np.arange(200) > 150, np.zeros(200)).neyman_pearson(0.05).confusion.fp == 0


def test_neyman_pearson_requires_enough_negatives():
    assert make_separated_curve(59).neyman_pearson(0.05).confusion.fp == 0
    with raises_naming(od.DataError, 59, 58, "max_fpr"):
        make_separated_curve(58).neyman_pearson(0.05)


def test_neyman_pearson_rejects_weighted_curves():
    curve = od.roc(TINY_Y, TINY_Y, sample_weight=[100] * 6, weight_type="frequency")
    with raises_naming(od.DataError, "sample_weight"):
        curve.neyman_pearson(0.05)


def test_neyman_pearson_rejects_hulls():
    with raises_naming(od.DataError, "hull"):
        make_separated_curve(100).hull().neyman_pearson(0.05)


@pytest.mark.parametrize("negative_count", [700, 12_345, 3_000_000])
def test_neyman_pearson_rank_is_the_binomial_quantile(negative_count):
    curve = make_separated_curve(negative_count)
    for max_fpr, confidence in [(0.01, 0.99), (0.5, 0.6), (0.93, 0.95)]:
        fp = curve.neyman_pearson(max_fpr, confidence=confidence).confusion.fp
        low, high = binom.cdf([fp, fp + 1], negative_count, max_fpr)
        assert low <= 1 - confidence < high
