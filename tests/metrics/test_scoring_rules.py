"""`log_loss` and `brier_score` on inputs with known results."""

import numpy as np
import pytest
from assertions import raises_naming
from support import assert_close, assert_relatively_close

import oddsmith as od


def test_log_loss_does_not_clip_by_default():
    assert_close(od.log_loss([1, 0], [1e-30, 0.5]), 34.88534998519066)
    assert_close(od.log_loss([1], [5e-324]), 744.4400719213812)
    assert od.log_loss([1, 0], [0, 0.5]) == od.log_loss([1, 0], [0.5, 1]) == np.inf


def test_log_loss_clips_on_request():
    assert_close(od.log_loss([1, 0], [0, 1], clip=1e-30), 30 * np.log(10))
    assert_close(od.log_loss([1, 0], [[0, 1], [0, 1]], clip=0.1), -np.log(0.9 * 0.1) / 2)


def test_log_loss_is_accurate_for_tiny_probabilities():
    assert_relatively_close(od.log_loss([0, 0], [1e-20, 3e-20]), 2e-20)
    assert_close(od.log_loss([0, 1], [[1e-30, 1], [0, 1]]), 15 * np.log(10))


def test_log_loss_of_perfect_predictions_is_positive_zero():
    assert str(od.log_loss([0, 1], [0, 1])) == "0.0"


def test_log_loss_ignores_an_infinite_loss_of_zero_weight():
    assert_close(od.log_loss([1, 1], [0, 0.5], sample_weight=[0, 1]), np.log(2))


def test_scoring_rules_accept_a_single_class():
    assert od.log_loss([0, 0], np.ones((2, 1)), labels=[0]) == 0
    assert_close(od.log_loss([1, 1], [0.8, 0.8]), -np.log(0.8))
    assert_close(od.log_loss([1, 1], [[0.2, 0.8]] * 2, labels=[0, 1]), -np.log(0.8))
    assert_close(od.brier_score(["no", "no"], [0.1, 0.1], pos_label="yes"), 0.01)


@pytest.mark.parametrize("metric", [od.log_loss, od.brier_score])
def test_invalid_probability_error_names_the_value_and_location(metric):
    with raises_naming(od.DataError, "y_prob", 1.5, "1 more", row=1):
        metric([0, 1, 1], [0.5, 1.5, -1e-5])
    with raises_naming(od.DataError, "y_prob", -0.5, row=1) as raised:
        metric([0, 1], [[0.5, 0.5], [-0.5, 1.5]])
    raised.match(r"column (index )?0\b")
    with raises_naming(od.DataError, "y_prob", 0.7, row=1):
        metric([0, 1], [[0.5, 0.5], [0.2, 0.5]])
