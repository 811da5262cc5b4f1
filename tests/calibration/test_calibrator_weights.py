"""Calibrators smooth by the effective sample size, unless the weights are frequencies."""

import numpy as np
import pytest
from assertions import raises_naming
from plot_helpers import create_axes
from scipy.special import expit
from scipy.stats import norm
from score_samples import INTEGER_WEIGHTS, ROW_COUNT, SCORE_GRID, SCORES, Y
from support import assert_close

import oddsmith as od
from oddsmith import plot

parametrize_calibrators = pytest.mark.parametrize(
    "calibrator_type", [od.Isotonic, od.Platt, od.LikelihoodRatio]
)


def compute_true_probability(scores):
    return expit((scores - 150) / 40)


def generate_integer_scores(row_count, seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(300, size=row_count)
    return scores, rng.random(row_count) < compute_true_probability(scores)


SURVEY_SCORES, SURVEY_Y = generate_integer_scores(2000, seed=0)
SURVEY_WEIGHTS = np.random.default_rng(1).integers(500, 3000, 2000)
NORMALIZED_WEIGHTS = SURVEY_WEIGHTS / SURVEY_WEIGHTS.mean()


@parametrize_calibrators
def test_frequency_weights_equal_repeated_rows(calibrator_type):
    repeated = calibrator_type().fit(SCORES.repeat(INTEGER_WEIGHTS), Y.repeat(INTEGER_WEIGHTS))
    weighted = calibrator_type().fit(
        SCORES, Y, sample_weight=INTEGER_WEIGHTS, weight_type="frequency"
    )
    assert_close(weighted.predict(SCORE_GRID), repeated.predict(SCORE_GRID))


@parametrize_calibrators
@pytest.mark.parametrize("weight", [1e-9, 1.5, 1000])
def test_constant_weights_equal_no_weights_on_tied_scores(calibrator_type, weight):
    unweighted = calibrator_type().fit(SCORES.round(), Y)
    weighted = calibrator_type().fit(SCORES.round(), Y, sample_weight=[weight] * ROW_COUNT)
    assert_close(weighted.predict(SCORE_GRID), unweighted.predict(SCORE_GRID), 1e-8)


@parametrize_calibrators
@pytest.mark.parametrize("weight_type", [None, "sampling"])
def test_calibrator_is_invariant_to_weight_scale(calibrator_type, weight_type):
    expected = calibrator_type().fit(SURVEY_SCORES, SURVEY_Y, sample_weight=NORMALIZED_WEIGHTS)
    actual = calibrator_type().fit(
        SURVEY_SCORES, SURVEY_Y, sample_weight=SURVEY_WEIGHTS, weight_type=weight_type
    )
    assert_close(actual.predict(SURVEY_SCORES), expected.predict(SURVEY_SCORES), 1e-8)


@pytest.mark.parametrize("calibration", ["platt", "likelihood_ratio"])
def test_rule_calibration_is_invariant_to_weight_scale(calibration):
    X = SURVEY_SCORES[:, None]
    rule = od.DecisionRule(od.LDA().fit(X, SURVEY_Y), 0.5, calibration=calibration, cv="prefit")
    expected = rule.fit(X, SURVEY_Y, sample_weight=NORMALIZED_WEIGHTS).predict_proba(X)
    assert_close(
        rule.fit(X, SURVEY_Y, sample_weight=SURVEY_WEIGHTS).predict_proba(X), expected, 1e-8
    )


def test_likelihood_ratio_does_not_overfit_integer_scores_with_survey_weights():
    calibrator = od.LikelihoodRatio().fit(SURVEY_SCORES, SURVEY_Y, sample_weight=SURVEY_WEIGHTS)
    scores, y = generate_integer_scores(20_000, seed=2)
    optimal_loss = od.log_loss(y, compute_true_probability(scores))
    assert od.log_loss(y, calibrator.predict(scores)) < optimal_loss + 0.01


@pytest.mark.parametrize("decimals", [2, 9])
def test_likelihood_ratio_does_not_overfit_continuous_scores_with_survey_weights(decimals):
    weights = np.random.default_rng(0).integers(50, 500, ROW_COUNT)
    calibrator = od.LikelihoodRatio().fit(SCORES.round(decimals), Y, sample_weight=weights)
    grid = np.linspace(-1, 2, 301)
    assert_close(np.log(calibrator.ratio(grid)) - (grid - 0.5), 0, 0.4)


def test_likelihood_ratio_accepts_a_class_of_negligible_weight():
    calibrator = od.LikelihoodRatio().fit([0, 1], [0, 1], sample_weight=[1e-17, 1])
    assert_close(calibrator.predict([0, 1]), 1)


@pytest.mark.parametrize(("negative_weight", "decimals"), [(1000, 9), (999.9, 9), (999.9, 1)])
@pytest.mark.parametrize("calibrator_type", [od.Platt, od.LikelihoodRatio])
def test_class_weights_only_shift_the_log_odds(calibrator_type, negative_weight, decimals):
    y = np.arange(5500) < 500
    positives, negatives = (norm.ppf((np.arange(count) + 0.5) / count) for count in (500, 5000))
    scores = np.r_[2.5 + positives, negatives].round(decimals)
    calibrator = calibrator_type().fit(scores, y, sample_weight=np.where(y, 1, negative_weight))
    grid = np.arange(5, 26) / 10
    p = calibrator.predict(grid)
    # The prior odds are 1 / (10 * negative_weight).
    log_ratio = np.log(p / (1 - p) * 10 * negative_weight)
    assert abs(log_ratio - (2.5 * grid - 3.125)).max() < 0.5


@pytest.mark.parametrize("weight_type", [None, "frequency"])
def test_likelihood_ratio_plot_uses_weight_type(weight_type):
    options = {"sample_weight": SURVEY_WEIGHTS, "weight_type": weight_type}
    ax = plot.likelihood_ratio(SURVEY_Y, SURVEY_SCORES, ax=create_axes(), **options)
    scores, ratios = ax.lines[0].get_data()
    expected = od.LikelihoodRatio().fit(SURVEY_SCORES, SURVEY_Y, **options).ratio(scores)
    is_drawn = np.isfinite(ratios)
    assert is_drawn.sum() > 100
    assert_close(ratios[is_drawn], expected[is_drawn])


def test_fit_rejects_unknown_weight_type():
    with raises_naming(ValueError, "weight_type", "'counts'"):
        od.Platt().fit(SCORES, Y, weight_type="counts")
