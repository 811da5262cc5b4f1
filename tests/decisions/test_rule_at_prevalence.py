"""`DecisionRule.at_prevalence`: shifted probabilities and reselected thresholds."""

import numpy as np
import pytest
from rule_helpers import (
    COSTS,
    SPLITTER,
    STRING_Y,
    X,
    Y,
    make_constrained_threshold,
    make_neyman_pearson_threshold,
    predict_out_of_fold,
    sample_gaussian_data,
)
from sklearn.linear_model import LogisticRegression
from support import assert_close, assert_equal, generate_blobs

import oddsmith as od

MIN_SUBNORMAL = 5e-324


@pytest.mark.parametrize("priors", [None, [0.5, 0.5]], ids=str)
def test_fixed_threshold_applies_to_shifted_probabilities(priors):
    rule = od.DecisionRule(od.QDA(priors=priors), COSTS, pos_label="late").fit(X, STRING_Y)
    shifted_rule = rule.at_prevalence(0.5).at_prevalence(0.05)
    reference = od.QDA(priors=[0.05, 0.95]).fit(X, STRING_Y)
    assert_close(shifted_rule.predict_proba(X), reference.predict_proba(X))
    assert_close(shifted_rule.predict_log_proba(X * 50), reference.predict_log_proba(X * 50), 1e-10)
    assert_equal(
        shifted_rule.predict(X) == "late", od.decide(reference.probability(X, "late"), COSTS)
    )
    assert_equal(rule.predict_proba(X), od.QDA(priors=priors).fit(X, STRING_Y).predict_proba(X))


def test_min_cost_cutoff_is_reselected():
    rule = od.DecisionRule(od.QDA(), lambda curve: curve.min_cost(COSTS), cv=SPLITTER).fit(X, Y)
    cutoff = od.roc(Y, predict_out_of_fold(od.QDA())[:, 1]).min_cost(COSTS, prevalence=0.05)
    assert_equal(rule.at_prevalence(0.05).predict(X), od.decide(rule.probability(X, True), cutoff))


def test_neyman_pearson_decisions_are_independent_of_prevalence():
    rule = od.DecisionRule(od.QDA(), make_neyman_pearson_threshold(0.1), calibration="isotonic")
    shifted_rule = rule.fit(X, Y).at_prevalence(0.05)
    assert_equal(shifted_rule.predict(X), rule.predict(X))
    assert_equal(
        shifted_rule.predict(X), shifted_rule.probability(X, True) > shifted_rule.threshold_
    )


def test_min_sensitivity_decisions_are_independent_of_prevalence():
    rule = od.DecisionRule(od.QDA(), make_constrained_threshold(min_sensitivity=0.9)).fit(X, Y)
    expected = rule.predict(X)
    for prevalence in np.arange(1, 100) / 100:
        assert_equal(rule.at_prevalence(prevalence).predict(X), expected)


def test_youden_decisions_are_independent_of_prevalence_with_tiny_weights():
    X, y = generate_blobs(80, 2, 2)
    rule = od.DecisionRule(od.LDA(), lambda curve: curve.max_youden(), cv=2)
    rule.fit(X, y, np.full(80, 1e-200))
    assert_equal(rule.at_prevalence(1e-200).predict(X), rule.predict(X))


def test_shift_starts_from_prevalence_implied_by_model():
    X, y = sample_gaussian_data(20_000, 0.05)
    balanced_model = LogisticRegression().fit(*sample_gaussian_data(5000, 0.5, seed=1))
    for rule in (
        od.DecisionRule(balanced_model, cv="prefit"),
        od.DecisionRule(LogisticRegression(class_weight="balanced")),
    ):
        assert_close(rule.fit(X, y).at_prevalence(0.05).probability(X, True).mean(), 0.05, 0.005)


def test_shift_of_calibrated_model_starts_from_training_prevalence():
    X, y = sample_gaussian_data(20_000, 0.05)
    rule = od.DecisionRule(LogisticRegression()).fit(X, y)
    expected = od.shift_prevalence(rule.probability(X, True), y.mean(), 0.3)
    assert_close(rule.at_prevalence(0.3).probability(X, True), expected)


def test_shift_to_training_prevalence_preserves_nearly_perfect_probabilities():
    X = np.arange(2000.0)[:, None]
    rule = od.DecisionRule(od.DecisionTree(smoothing=1)).fit(X, np.arange(2000) >= 1900)
    assert_close(rule.at_prevalence(0.05).predict_proba(X), rule.predict_proba(X))


def test_log_probabilities_are_accurate_at_subnormal_prevalence():
    X = np.arange(14.0)[:, None]
    y = np.arange(14) >= 4
    tree = od.DecisionTree(smoothing=1e-300).fit(X, y)
    rule = od.DecisionRule(tree, cv="prefit").fit(X, y).at_prevalence(MIN_SUBNORMAL)
    log_odds = np.diff(tree.predict_log_proba(X[-1:])).item()
    assert_close(
        rule.predict_log_proba(X[-1:])[0, 1], log_odds + np.log(MIN_SUBNORMAL) - np.log(10 / 4)
    )


def test_shift_is_accurate_if_unshifted_probability_underflows():
    # The log odds of this model equal x.
    rule = od.DecisionRule(od.LDA()).fit([[-2], [0], [0], [2]], [0, 0, 1, 1])
    query = [[-np.log(MIN_SUBNORMAL)]]
    assert_close(rule.at_prevalence(MIN_SUBNORMAL).probability(query, 1), 0.5, 1e-9)


def test_at_prevalence_raises_if_one_class_has_zero_weight():
    X, y = generate_blobs(20, 2, 2)
    rule = od.DecisionRule(od.LDA()).fit(X, y, sample_weight=y)
    with pytest.raises(od.DataError, match="weight"):
        rule.at_prevalence(0.3)
