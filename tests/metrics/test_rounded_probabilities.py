"""Probabilities with rounding errors, from few decimals or from a narrow float type."""

import math

import ml_dtypes
import numpy as np
import pytest
from assertions import raises_naming
from support import assert_close, assert_equal

import oddsmith as od

Y = np.array([0, 1, 0, 1])
EXACT = np.array([0, 0.25, 0.5, 1], np.float32)
# The first and the last lie one float32 epsilon outside [0, 1].
ROUNDED = np.array([-1.2e-7, 0.25, 0.5, np.nextafter(EXACT[-1], 2)], np.float32)
BFLOAT16 = EXACT.astype(ml_dtypes.bfloat16)


def to_matrix(p):
    return np.column_stack([1 - p, p])


def compute_stream_metrics(p):
    stream = od.ScoreStream().update(Y, p)
    return stream.auc, stream.log_loss


FUNCTIONS = {
    "log_loss": lambda p: od.log_loss(Y, p),
    "log_loss_matrix": lambda p: od.log_loss(Y, to_matrix(p)),
    "brier_score": lambda p: od.brier_score(Y, p),
    "brier_score_matrix": lambda p: od.brier_score(Y, to_matrix(p)),
    "ScoreStream": compute_stream_metrics,
    "reliability": lambda p: od.reliability(Y, p).predicted,
    "decompose": lambda p: od.decompose(Y, p).calibration,
    "report": lambda p: od.report(Y, p).calibration_p_value,
    "decide": lambda p: od.decide(p, od.Costs(fp=1, fn=2)),
    "decide_by_cost": lambda p: od.decide_by_cost(to_matrix(p), [[0, 1], [2, 0]]),
    "shift_prevalence": lambda p: od.shift_prevalence(p, 0.5, 0.1),
    "shift_prevalence_matrix": lambda p: od.shift_prevalence(to_matrix(p), [0.5, 0.5], [0.9, 0.1]),
}
parametrize_functions = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


@parametrize_functions
def test_rounding_errors_are_clamped(function):
    assert_equal(function(ROUNDED), function(EXACT))
    assert_equal(function(BFLOAT16), function(EXACT))


@parametrize_functions
def test_errors_above_the_rounding_tolerance_are_rejected(function):
    with raises_naming(od.DataError, "[0, 1]", row=3):
        function(np.array([0, 0.25, 0.5, 1.001]))


def test_net_benefit_accepts_rounding_errors():
    assert_equal(
        od.roc(Y, ROUNDED).net_benefit([0.2, 0.6]), od.roc(Y, EXACT).net_benefit([0.2, 0.6])
    )


def test_bfloat16_scores_and_features_are_read_exactly():
    assert_equal(od.roc_auc(Y, BFLOAT16), 0.75)
    assert_equal(od.LDA().fit(BFLOAT16[:, None], Y).coef_, od.LDA().fit(EXACT[:, None], Y).coef_)


def test_row_sum_tolerance_is_half_a_percent_per_class():
    proba = np.full((6, 6), 0.17)
    assert_close(od.log_loss(range(6), proba), -math.log(0.17))
    assert_equal(od.decide_by_cost(proba, np.diag([1, 1, 0, 1, 1, 1])), [2] * 6)
    with raises_naming(od.DataError, "y_prob", 1.08, row=0):
        od.log_loss(range(6), proba + 0.01)


def test_row_of_zeros_is_rejected_for_any_class_count():
    with raises_naming(od.DataError, "y_prob", row=0):
        od.log_loss([0], np.zeros((1, 300)), labels=range(300))
