"""The likelihood ratio and class densities, against the distributions that generated the scores."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import lognorm, norm
from score_samples import SCORES, Y
from support import assert_close, assert_equal

import oddsmith as od


def test_likelihood_ratio_restores_the_auc_of_a_non_monotonic_score():
    y = np.arange(40_000) % 2 == 1
    # The classes differ only in variance, so the AUC of the raw scores is 0.5.
    train_scores, test_scores = np.random.default_rng(1).normal(0, 1 + 2 * y, (2, 40_000))
    assert od.roc_auc(y, od.LikelihoodRatio().fit(train_scores, y).predict(test_scores)) > 0.78


@pytest.mark.parametrize(
    ("transform", "compute_density"),
    [
        (np.asarray, norm.pdf),
        (np.exp, lambda scores, mean: lognorm.pdf(scores, 1, scale=np.exp(mean))),
    ],
    ids=["normal", "lognormal"],
)
def test_ratio_and_densities_approximate_the_true_values(transform, compute_density):
    rng = np.random.default_rng(2)
    y = rng.random(200_000) < 0.3
    calibrator = od.LikelihoodRatio().fit(transform(rng.normal(y * 1.0)), y)
    grid = np.linspace(-1, 2, 13)
    assert_close(calibrator.ratio(transform(grid)) / np.exp(grid - 0.5), 1, 0.04)
    for density, mean in zip(calibrator.densities(transform(grid)), (0, 1), strict=True):
        assert_close(density / compute_density(transform(grid), mean), 1, 0.05)
    ratio = calibrator.ratio(grid)
    assert_close(calibrator.predict(grid, prevalence=0.5), ratio / (1 + ratio))
    assert_equal(calibrator.densities([-99, 1e9]), 0)


def test_discrete_scores_predict_non_monotonic_rates():
    rng = np.random.default_rng(3)
    scores = rng.integers(4, size=40_000)
    rates = np.array([0.5, 0.05, 0.9, 0.3])
    y = rng.random(40_000) < rates[scores]
    assert_close(od.LikelihoodRatio().fit(scores, y).predict(range(4)), rates, 0.01)


def test_discrete_scores_with_frequency_weights_predict_the_observed_rates():
    row_counts = np.array([400, 800, 900, 600, 300])
    positive_counts = np.array([11, 73, 242, 344, 250])
    calibrator = od.LikelihoodRatio().fit(
        np.arange(10) % 5,
        np.arange(10) >= 5,
        sample_weight=np.r_[row_counts - positive_counts, positive_counts],
        weight_type="frequency",
    )
    assert_close(calibrator.predict(np.arange(5)), positive_counts / row_counts, 0.003)


def test_densities_of_bounded_scores_have_no_boundary_bias():
    rng = np.random.default_rng(3)
    y = rng.random(100_000) < 0.5
    # The density on [0, 1] is 1 for the negatives and 2 * score for the positives.
    scores = rng.random(100_000) ** np.where(y, 0.5, 1)
    densities = od.LikelihoodRatio().fit(scores, y).densities([0.01, 0.5, 0.99])
    assert_close(densities, [[1, 1, 1], [0.02, 1, 1.98]], 0.05)


@pytest.mark.parametrize("slope", [1, 3, 6])
def test_densities_of_probabilities_integrate_to_one(slope):
    grid = expit(np.linspace(-36, 36, 100_001))
    calibrator = od.LikelihoodRatio().fit(expit(slope * (SCORES + Y - 1)), Y)
    assert_close(np.trapezoid(calibrator.densities(grid), grid), 1, 0.03)


@pytest.mark.parametrize("decimals", [1, 2])
def test_ratio_is_insensitive_to_rounding_when_a_class_is_rare(decimals):
    y = np.arange(100_000) < 40
    scores = np.random.default_rng(0).normal(1.5 * y)
    unrounded = od.LikelihoodRatio().fit(scores, y)
    rounded = od.LikelihoodRatio().fit(scores.round(decimals), y)
    grid = np.arange(0, 25) / 10
    assert_close(np.log(rounded.ratio(grid) / unrounded.ratio(grid)), 0, 0.1)
