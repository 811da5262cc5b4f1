"""Probabilities and predictive values at another prevalence."""

import numpy as np
import pytest
from assertions import raises_naming
from support import TINY_X, TINY_Y, assert_close, assert_equal, generate_blobs

import oddsmith as od


@pytest.mark.parametrize("priors", [[0.9, 0.1], [0.1, 0.2, 0.7]], ids=["binary", "multiclass"])
def test_shifting_a_matrix_equals_fitting_with_new_priors(priors):
    X, y = generate_blobs(200, 5, len(priors))
    model = od.QDA().fit(X, y)
    expected = od.QDA(priors=priors).fit(X, y).predict_proba(X)
    assert_close(od.shift_prevalence(model.predict_proba(X), model.priors_, priors), expected)


def test_shifting_a_vector_equals_fitting_with_new_priors():
    X, y = generate_blobs(200, 5, 2)
    model = od.QDA().fit(X, y)
    expected = od.QDA(priors=[0.9, 0.1]).fit(X, y).predict_proba(X)[:, 1]
    assert_close(od.shift_prevalence(model.probability(X, 1), model.priors_[1], 0.1), expected)


def test_shift_prevalence_preserves_zero_and_one():
    assert_equal(od.shift_prevalence([0, 1], 0.5, 1e-9), [0, 1])


def test_shift_prevalence_does_not_underflow():
    assert od.shift_prevalence(1e-200, 1e-200, 1e-200) == 1e-200


def test_shift_prevalence_rejects_zero_prevalence():
    with raises_naming(ValueError, "old", "(0, 1)"):
        od.shift_prevalence([0.5], 0, 0.5)


def test_shift_prevalence_rejects_invalid_probabilities():
    with raises_naming(od.DataError, "y_prob", 2.5, row=0):
        od.shift_prevalence([2.5], 0.1, 0.5)


def test_rule_at_prevalence_is_accurate_when_the_original_probability_rounds_to_one():
    rule = od.DecisionRule(od.LDA()).fit(TINY_X, TINY_Y).at_prevalence(1e-17)
    expected = od.LDA(priors=[1, 1e-17]).fit(TINY_X, TINY_Y).predict_proba([[15.5]])
    assert_close(rule.predict_proba([[15.5]]), expected)


def test_predictive_values_known_values():
    assert_close(od.predictive_values(0.9, 0.9, 0.1), (0.5, 81 / 82))
    assert_close(od.predictive_values(0.9, 0.9, [0.1, 0.5])[0], [0.5, 0.9])
    assert np.isnan(od.predictive_values(0.9, 1, 0)[0])


def test_predictive_values_broadcasts_its_arguments():
    sensitivity = np.array([[0.5], [0.9]])
    prevalence = np.linspace(0.1, 0.9, 700)
    tp = sensitivity * prevalence
    fp = (1 - 0.75) * (1 - prevalence)
    assert_equal(od.predictive_values(sensitivity, 0.75, prevalence)[0], tp / (tp + fp))


def test_predictive_values_rejects_incompatible_shapes():
    with raises_naming(od.DataError, "sensitivity", "(2,)", "prevalence", "(700,)"):
        od.predictive_values([0.5, 0.6], 0.5, np.linspace(0.1, 0.9, 700))


def test_predictive_values_rejects_percentages():
    with raises_naming(od.DataError, "sensitivity", 90.5):
        od.predictive_values(90.5, 0.9, 0.1)
