"""`Confusion`, `confusion`, `confusion_matrix` and `Costs`."""

import pickle

import numpy as np
import pytest
from assertions import raises_naming
from support import assert_close, assert_equal

import oddsmith as od

CONFUSION = od.Confusion(tp=6, fp=2, fn=4, tn=8)


def test_rates_known_values():
    expected = {
        "accuracy": 0.7,
        "misclassification_rate": 0.3,
        "prevalence": 0.5,
        "sensitivity": 0.6,
        "tpr": 0.6,
        "recall": 0.6,
        "specificity": 0.8,
        "tnr": 0.8,
        "fpr": 0.2,
        "fnr": 0.4,
        "ppv": 0.75,
        "precision": 0.75,
        "npv": 2 / 3,
        "f1": 2 / 3,
        "mcc": 40 / 9600**0.5,
        "balanced_accuracy": 0.7,
        "lr_positive": 3,
        "lr_negative": 0.5,
    }
    actual = {name: getattr(CONFUSION, name) for name in expected}
    assert actual == pytest.approx(expected, abs=1e-15)


def test_confusion_supports_addition_pickling_and_str():
    assert od.Confusion(tp=12, fp=4, fn=8, tn=16) == CONFUSION + CONFUSION
    assert pickle.loads(pickle.dumps(CONFUSION)) == CONFUSION
    assert "predicted positive" in str(CONFUSION)
    assert "actual negative" in str(CONFUSION)


def test_undefined_rates_are_nan():
    confusion = od.confusion([0, 1], [False, False])
    assert np.isnan([confusion.ppv, confusion.mcc, confusion.lr_positive]).all()
    assert (confusion.f1, confusion.npv) == (0, 0.5)


def test_lr_positive_is_infinite_without_false_positives():
    assert od.confusion([0, 1], [0, 1]).lr_positive == np.inf


def test_mcc_does_not_overflow_for_large_counts():
    y = np.arange(2**17) % 2  # The product of the four margins is 2**64.
    assert od.confusion(y, y).mcc == 1


@pytest.mark.parametrize("weight", [1e-300, 1e-90, 1e90, 1e300])
def test_mcc_is_invariant_to_weight_scale(weight):
    assert_close(
        od.confusion([0, 0, 1, 1, 1], [0, 1, 1, 1, 0], sample_weight=[weight] * 5).mcc, 1 / 6
    )


def test_cost_is_the_mean_per_row():
    assert CONFUSION.cost(od.Costs(fp=1, fn=10, tp=0.5)) == 45 / 20


def test_cost_does_not_overflow():
    confusion = od.Confusion(tp=0, fp=1e300, fn=1e300, tn=0)
    assert_close(confusion.cost(od.Costs(fp=1e300, fn=3e300)), 2e300)


def test_confusion_rejects_a_total_above_the_limit():
    with raises_naming(ValueError, "5e+307"):
        od.Confusion(tp=1e308, fp=1e308, fn=0, tn=0)


def test_at_prevalence_preserves_sensitivity_and_specificity():
    shifted = od.Confusion(tp=45, fp=5, fn=5, tn=45).at_prevalence(0.1)
    assert_close([shifted.sensitivity, shifted.specificity], [0.9, 0.9])
    assert_close([shifted.prevalence, shifted.ppv, shifted.npv], [0.1, 0.5, 81 / 82])


def test_true_in_y_pred_means_the_positive_class():
    expected = od.Confusion(tp=1, fp=0, fn=1, tn=1)
    assert od.confusion([1, 0, 0], [False, True, False], pos_label=0) == expected
    assert od.confusion([1, 0, 0], [1, 0, 1], pos_label=0) == expected
    assert od.confusion(list("baa"), list("bab"), pos_label="a") == expected


def test_boolean_y_pred_is_ambiguous_when_pos_label_is_false():
    with raises_naming(od.DataError, "y_pred", "pos_label=False", "~y_true"):
        od.confusion([True, False], [True, False], pos_label=False)


@pytest.mark.parametrize(
    ("y_pred", "facts"),
    [([0, 2], [3, "0, 1, 2"]), ([0.2, 0.7], [0.2, "od.decide"]), (["0", "1"], ["'0'", "'1'"])],
    ids=["third_class", "scores", "mixed_types"],
)
def test_confusion_rejects_predictions_that_are_not_labels_of_y_true(y_pred, facts):
    with raises_naming(od.DataError, "y_pred", *facts):
        od.confusion([0, 1], y_pred)


def test_confusion_matrix_known_values():
    matrix = od.confusion_matrix(list("aabcc"), list("abbca"), labels=list("cbad"))
    assert_equal(matrix, [[1, 0, 1, 0], [0, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 0]])
    assert np.asarray(matrix).dtype == np.int64
    assert matrix.labels.tolist() == list("cbad")
    assert (matrix.accuracy, matrix.misclassification_rate) == (0.6, 0.4)
    assert matrix.for_class("b") == od.Confusion(tp=1, fp=1, fn=0, tn=3)
    assert str(pickle.loads(pickle.dumps(matrix))).startswith("actual \\ predicted  c  b  a  d\nc ")


def test_confusion_matrix_rejects_a_class_missing_from_labels():
    with raises_naming(od.DataError, "'c'", "labels"):
        od.confusion_matrix(list("abc"), list("aba"), labels=list("ab"))


def test_confusion_matrix_does_not_round_large_integer_labels_to_float():
    matrix = od.confusion_matrix(np.array([2**53, 2**53 + 1]), np.array([2.0**53, 0]))
    assert_equal(matrix, [[0, 0, 0], [0, 1, 0], [1, 0, 0]])


def test_costs_threshold_known_values():
    assert od.Costs(fp=1, fn=10).threshold == 1 / 11
    assert od.Costs(fp=3, fn=5, tp=-1, tn=1).threshold == 0.25
    assert od.Costs(fp=5e-324, fn=5e-324).threshold == 0.5


@pytest.mark.parametrize(
    ("arguments", "facts"),
    [
        ({"fp": 0, "fn": 1}, ["fp", "tn"]),
        ({"fp": 1, "fn": 1, "tp": 2}, ["fn", "tp"]),
        ({"fp": np.nan, "fn": 1}, ["fp", "nan"]),
    ],
    ids=["fp_equals_tn", "fn_below_tp", "nan"],
)
def test_costs_rejects_invalid_values(arguments, facts):
    with raises_naming(ValueError, *facts):
        od.Costs(**arguments)
