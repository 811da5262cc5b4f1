"""The binormal ROC model."""

from dataclasses import astuple

from assertions import raises_naming
from metrics.samples import TIED_SCORES, Y
from scipy.stats import norm
from support import assert_close

import oddsmith as od


def test_binormal_matches_scipy():
    model = od.Binormal(mean_neg=1, sd_neg=2, mean_pos=4, sd_pos=3)
    negatives, positives = norm(1, 2), norm(4, 3)
    assert_close(model.auc, norm.cdf(3 / 13**0.5))
    assert_close(model.tpr([0, 0.1, 1]), [0, positives.sf(negatives.isf(0.1)), 1])
    assert_close(model.likelihood_ratio([-9, 2.0]), positives.pdf([-9, 2]) / negatives.pdf([-9, 2]))


def test_monotone_requires_equal_sds_and_a_higher_positive_mean():
    assert od.Binormal(0, 1, 1, 1).monotone
    assert not od.Binormal(1, 2, 4, 3).monotone
    assert not od.Binormal(1, 1, 0, 1).monotone


def test_from_scores_uses_class_means_and_unbiased_sds():
    negatives, positives = TIED_SCORES[Y], TIED_SCORES[~Y]
    expected = [negatives.mean(), negatives.std(ddof=1), positives.mean(), positives.std(ddof=1)]
    assert_close(astuple(od.Binormal.from_scores(Y, TIED_SCORES, pos_label=False)), expected)


def test_binormal_is_accurate_for_extreme_parameters():
    assert_close(od.Binormal(1e20, 1, 1e20, 1).tpr(0.1), 0.1)
    assert od.Binormal(0, 1e-100, 0, 1e-100).likelihood_ratio(1e300) == 1


def test_binormal_rejects_zero_sd():
    with raises_naming(ValueError, "sd_pos", 0):
        od.Binormal(0, 1, 0, 0)
