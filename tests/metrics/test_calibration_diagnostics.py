"""`reliability` and `decompose`."""

import numpy as np
import pytest
from assertions import raises_naming
from score_samples import INTEGER_WEIGHTS, PROBABILITIES, ROW_COUNT, SCORES, Y
from sklearn.calibration import calibration_curve
from support import assert_close

import oddsmith as od

ROUNDED_PROBABILITIES = PROBABILITIES.round(2)
parametrize_scoring_rules = pytest.mark.parametrize(
    ("scoring", "metric"), [("brier", od.brier_score), ("log_loss", od.log_loss)]
)


@pytest.mark.parametrize("bins", [4, [0, 0.25, 0.5, 0.75, 1]], ids=["count", "edges"])
def test_binned_reliability_matches_sklearn(bins):
    observed, predicted = calibration_curve(Y, ROUNDED_PROBABILITIES, n_bins=4)
    result = od.reliability(Y, ROUNDED_PROBABILITIES, bins=bins)
    assert_close([result.predicted, result.observed], [predicted, observed])
    assert_close(result.ece, abs(predicted - observed) @ result.rows / ROW_COUNT)


def test_default_reliability_equals_isotonic_regression():
    result = od.reliability(Y, PROBABILITIES)
    assert_close(
        result.observed, np.unique(od.Isotonic().fit(PROBABILITIES, Y).predict(PROBABILITIES))
    )
    assert (result.low <= result.observed).all()
    assert (result.observed <= result.high).all()


def test_constant_sampling_weights_do_not_change_reliability_intervals():
    weights = np.full(ROW_COUNT, 9)
    weighted = od.reliability(Y, PROBABILITIES, sample_weight=weights, weight_type="sampling")
    unweighted = od.reliability(Y, PROBABILITIES)
    assert_close([weighted.low, weighted.high], [unweighted.low, unweighted.high])


def test_bin_of_negligible_sampling_weight_has_the_unweighted_interval():
    y, p = [0, 1, 1], [0.1, 0.3, 0.5]
    weighted = od.reliability(
        y, p, bins=10, sample_weight=[1e210, 1e250, 1e-250], weight_type="sampling"
    )
    assert_close(weighted.low[-1], od.reliability(y, p, bins=10).low[-1])


def test_opposite_errors_do_not_cancel_in_ece():
    assert_close(od.reliability([0, 1] * 500, [0.9, 0.1] * 500).ece, 0.4)


def test_weighted_ece_is_the_mean_distance_to_the_isotonic_fit():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=900)
    p = rng.random(900).round(2)
    weights = rng.random(900)
    calibrated = od.Isotonic().fit(p, y, sample_weight=weights).predict(p)
    result = od.reliability(y, p, sample_weight=weights, weight_type="sampling")
    assert_close(result.ece, np.average(abs(calibrated - p), weights=weights))


@pytest.mark.parametrize("label", [0, 1])
def test_reliability_accepts_a_single_class(label):
    y, p = np.full(ROW_COUNT, label), ROUNDED_PROBABILITIES
    result = od.reliability(y, p)
    assert_close(
        [*result.observed, *result.rows, result.ece], [label, ROW_COUNT, abs(label - p).mean()]
    )
    assert_close(od.reliability(y, p, bins=4).predicted, od.reliability(Y, p, bins=4).predicted)


@pytest.mark.parametrize("label", [0, 1])
def test_reliability_accepts_a_class_of_zero_weight(label):
    is_kept, p = np.equal(Y, label), ROUNDED_PROBABILITIES
    weighted = od.reliability(Y, p, sample_weight=9 * is_kept, weight_type="sampling")
    subset = od.reliability(Y[is_kept], p[is_kept])
    assert_close(
        [weighted.low, weighted.high, weighted.rows], [subset.low, subset.high, 9 * subset.rows]
    )


@pytest.mark.parametrize(
    "y", [Y, np.zeros(ROW_COUNT), np.ones(ROW_COUNT)], ids=["both", "negatives", "positives"]
)
def test_reliability_rejects_scores_outside_the_unit_interval(y):
    row_index = np.flatnonzero((SCORES < 0) | (SCORES > 1))[0]
    with raises_naming(od.DataError, "y_prob", row=row_index):
        od.reliability(y, SCORES)


def test_reliability_rejects_edges_that_do_not_span_the_unit_interval():
    with raises_naming(ValueError, "bins", "[0.2, 0.5]"):
        od.reliability(Y, PROBABILITIES, bins=[0.2, 0.5])


@parametrize_scoring_rules
@pytest.mark.parametrize("weights", [None, INTEGER_WEIGHTS], ids=["unweighted", "weighted"])
def test_decomposition_matches_its_definition(scoring, metric, weights):
    result = od.decompose(Y, PROBABILITIES, scoring=scoring, sample_weight=weights)
    calibrated = od.Isotonic().fit(PROBABILITIES, Y, sample_weight=weights).predict(PROBABILITIES)
    prevalence = np.full(ROW_COUNT, np.average(Y, weights=weights))
    assert_close(result.total, metric(Y, PROBABILITIES, sample_weight=weights))
    assert_close(result.refinement, metric(Y, calibrated, sample_weight=weights))
    assert_close(result.uncertainty, metric(Y, prevalence, sample_weight=weights))
    assert_close(result.calibration + result.uncertainty - result.discrimination, result.total)


@parametrize_scoring_rules
@pytest.mark.parametrize("label", [0, 1])
def test_decomposition_of_a_single_class_is_all_calibration(scoring, metric, label):
    y = np.full(ROW_COUNT, label)
    loss = metric(y, PROBABILITIES)
    assert od.decompose(y, PROBABILITIES, scoring=scoring) == od.Decomposition(loss, loss, 0, 0, 0)


@pytest.mark.parametrize("label", [0, 1])
def test_decompose_rejects_all_zero_weights(label):
    with raises_naming(od.DataError, "sample_weight", "zero"):
        od.decompose(np.full(ROW_COUNT, label), PROBABILITIES, sample_weight=np.zeros(ROW_COUNT))
