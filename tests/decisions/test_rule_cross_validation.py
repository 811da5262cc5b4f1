"""The `cv` parameter of `DecisionRule`: missing classes, repeated rows, groups and iterators."""

import pickle

import numpy as np
import pytest
from assertions import raises_naming
from rule_helpers import (
    RecordingLDA,
    make_constrained_threshold,
    make_late_positive_data,
    make_neyman_pearson_threshold,
    sample_logistic_data,
)
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, RepeatedStratifiedKFold, TimeSeriesSplit
from support import assert_close, assert_equal, generate_blobs

import oddsmith as od

X, Y = sample_logistic_data(300, 0)
SPLITS = list(KFold(3).split(X))


def fit_sensitivity_rule(X, y, cv, sample_weight=None):
    threshold = make_constrained_threshold(min_sensitivity=0.9)
    return od.DecisionRule(od.LDA(), threshold, cv=cv).fit(X, y, sample_weight)


def test_split_with_single_training_class_is_skipped():
    X, y = make_late_positive_data()
    splits = list(TimeSeriesSplit(3).split(X))
    expected = fit_sensitivity_rule(X, y, splits[1:]).threshold_
    assert fit_sensitivity_rule(X, y, splits).threshold_ == expected > 0.1


def test_split_with_zero_weight_training_class_is_skipped():
    X, y = make_late_positive_data()
    splits = list(TimeSeriesSplit(3).split(X))
    weights = np.where((y == 1) & (np.arange(40) < 20), 0, 1)
    expected = fit_sensitivity_rule(X, y, splits[2:], weights).threshold_
    assert fit_sensitivity_rule(X, y, splits, weights).threshold_ == expected > 0.1


def test_fit_raises_if_class_is_missing_from_all_training_sets():
    with raises_naming(od.DataError, "cv", "training", 1):
        fit_sensitivity_rule(*make_late_positive_data(), [(np.arange(10), np.arange(10, 20))])


def test_fit_raises_if_class_is_missing_from_all_test_sets():
    with raises_naming(od.DataError, "cv", "test", 1):
        fit_sensitivity_rule(*make_late_positive_data(), [(np.arange(5, 40), np.arange(5))])


@pytest.mark.parametrize("weights", [None, 1 + np.arange(300) % 3], ids=["unweighted", "weighted"])
def test_row_weight_is_divided_among_repeated_test_sets(weights):
    def fit_rule(splits):
        """Return the probabilities of the rule, and the out-of-fold confusion counts at 0.4."""
        confusions = []

        def record_confusion(curve):
            confusions.append(curve.confusion(0.4))
            return curve.max_f1()

        rule = od.DecisionRule(od.LDA(), record_confusion, calibration="isotonic", cv=splits)
        proba = rule.fit(X, Y, weights).predict_proba(X)
        (confusion,) = confusions
        return proba, [confusion.tp, confusion.fp, confusion.fn, confusion.tn]

    proba, counts = fit_rule([*SPLITS, SPLITS[0], SPLITS[0]])
    expected_proba, expected_counts = fit_rule(SPLITS)
    assert_close(proba, expected_proba)
    assert_close(counts, expected_counts)


@pytest.mark.parametrize("calibration", ["platt", "likelihood_ratio"])
@pytest.mark.parametrize("weights", [None, np.full(300, 7.5)], ids=["unweighted", "weighted"])
def test_repeated_splits_do_not_reduce_calibrator_smoothing(calibration, weights):
    rule = od.DecisionRule(od.LDA(), calibration=calibration, cv=SPLITS * 5).fit(X, Y, weights)
    reference = od.DecisionRule(od.LDA(), calibration=calibration, cv=SPLITS).fit(X, Y, weights)
    assert_close(rule.predict_proba(X), reference.predict_proba(X), 1e-6)


def test_neyman_pearson_counts_repeated_row_once():
    splitter = RepeatedStratifiedKFold(n_splits=4, n_repeats=5, random_state=0)
    rule = od.DecisionRule(od.LDA(), make_neyman_pearson_threshold(0.005), cv=splitter)
    # max_fpr=0.005 requires 598 negatives, which five repeats of each row would exceed.
    with raises_naming(od.DataError, 598, (~Y).sum()):
        rule.fit(X, Y)
    # This function depends on the curve, so it is evaluated on the out-of-fold scores first.
    rule.set_params(threshold=lambda curve: curve.neyman_pearson(0.2 if curve.auc else 0.1))
    assert not rule.fit(X, Y).inclusive_


@pytest.mark.parametrize("calibration", [None, "platt"])
@pytest.mark.parametrize("splitter", [GroupKFold(5), TimeSeriesSplit(5)], ids=["groups", "time"])
def test_neyman_pearson_holds_out_complete_folds(calibration, splitter):
    X, labels = generate_blobs(900, 4, 3)
    y = labels == 0
    groups = np.arange(900) // 10
    splits = splitter.split(X, y, groups if isinstance(splitter, GroupKFold) else None)
    threshold = make_neyman_pearson_threshold(0.1)
    RecordingLDA.calls.clear()
    rule = od.DecisionRule(RecordingLDA(), threshold, calibration=calibration, cv=splits)
    rule.fit(np.c_[groups, X], y)
    *earlier_calls, holdout_call = RecordingLDA.calls
    holdout_groups = holdout_call.first_column
    assert 300 <= len(holdout_groups) <= 600
    assert not any(np.isin(call.first_column, holdout_groups).any() for call in earlier_calls)


@pytest.mark.parametrize(
    "create_iterator",
    [lambda: KFold(3).split(X), lambda: map(tuple, SPLITS)],
    ids=["generator", "map"],
)
def test_split_iterator_is_reusable_after_clone_pickle_and_fit(create_iterator):
    reference = od.DecisionRule(od.LDA(), calibration="platt", cv=KFold(3)).fit(X, Y)
    rule = od.DecisionRule(od.LDA(), calibration="platt", cv=create_iterator())
    assert "3 splits" in repr(rule)
    rules = [clone(rule), pickle.loads(pickle.dumps(rule))]
    with raises_naming(od.DataError, "X", "NaN"):
        rule.fit(X * np.nan, Y)
    rule.fit(X, Y)
    rules += [rule, pickle.loads(pickle.dumps(rule)), clone(rule).set_params(cv=create_iterator())]
    for instance in rules:
        assert_equal(instance.fit(X, Y).predict_proba(X), reference.predict_proba(X))
