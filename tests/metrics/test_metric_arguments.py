"""How the metrics interpret and validate labels, scores and weights."""

from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from assertions import raises_naming
from support import assert_close, assert_equal

import oddsmith as od

Y = [0, 0, 1, 1]
PROBABILITIES = [0.1, 0.6, 0.4, 0.9]
BINARY_METRICS = [od.log_loss, od.brier_score, od.roc_auc, od.average_precision]
DATES = [date(2020, 1, 1), date(2020, 1, 2)]
NUMPY_DATES = np.array(DATES, "M8[D]")


def test_matrix_columns_follow_the_order_of_labels():
    y, proba = ["up", "down"], [[0.8, 0.2], [0.2, 0.8]]
    assert_close(od.log_loss(y, proba, labels=["up", "down"]), -np.log(0.8))
    assert_close(od.log_loss(y, pd.DataFrame(proba, columns=y)), -np.log(0.8))
    assert_close(od.brier_score(y, proba, labels=["up", "down"]), 0.04)
    assert od.roc_auc(y, proba, labels=["up", "down"]) == 1
    # The default order is sorted: "down", "up".
    assert_close(od.log_loss(y, proba), -np.log(0.2))
    assert od.roc_auc(y, proba) == 0


def test_absent_class_must_be_listed_in_labels():
    y, proba = ["a", "c"], [[0.5, 0.25, 0.25], [0, 0.5, 0.5]]
    assert_close(od.brier_score(y, proba, labels=list("abc")), (0.375 + 0.5) / 2)
    with raises_naming(od.DataError, "y_prob", 3, "'a'", "'c'", "labels"):
        od.log_loss(y, proba)
    with raises_naming(od.DataError, "y_true", "'b'", 'multi_class="ovo"'):
        od.roc_auc(y, proba, labels=list("abc"))
    with raises_naming(od.DataError, "y_true", "'c'", "labels", "'d'"):
        od.log_loss(y, proba, labels=list("abd"))


@pytest.mark.parametrize("metric", BINARY_METRICS)
def test_label_encodings_give_equal_results(metric):
    expected = metric(Y, PROBABILITIES)
    assert metric([False, False, True, True], PROBABILITIES) == expected
    assert metric([-1, -1, 1, 1], PROBABILITIES) == expected
    assert metric([2, 2, 1, 1], PROBABILITIES, pos_label=1) == expected
    assert metric(list("bbaa"), PROBABILITIES, pos_label="a") == expected


@pytest.mark.parametrize("metric", BINARY_METRICS)
@pytest.mark.parametrize(
    ("y", "pos_label", "facts"),
    [
        ([1, 1, 2, 2], None, ["1, 2", "pos_label"]),
        ([0, 1, 2, 2], 1, [3, "0, 1, 2"]),
        (list("bbaa"), "c", ["pos_label='c'", "'a', 'b'"]),
    ],
    ids=["no_pos_label", "three_classes", "unknown_pos_label"],
)
def test_ambiguous_positive_class_is_rejected(metric, y, pos_label, facts):
    with raises_naming(od.DataError, "y_true", *facts):
        metric(y, PROBABILITIES, pos_label=pos_label)


@pytest.mark.parametrize(
    ("y", "pos_label"),
    [(NUMPY_DATES, DATES[1]), (DATES, NUMPY_DATES[1]), (DATES, datetime(2020, 1, 2))],
    ids=["date", "datetime64", "datetime"],
)
def test_date_label_equals_its_midnight(y, pos_label):
    assert_close(od.log_loss(y[1:], [0.9], pos_label=pos_label), -np.log(0.9))
    assert_close(od.ScoreStream(pos_label).update(y[1:], [0.9]).log_loss, -np.log(0.9))
    assert od.roc_auc(y, [0, 1], pos_label=pos_label) == 1
    confusion = od.confusion(NUMPY_DATES, DATES, pos_label=pos_label)
    assert confusion == od.Confusion(tp=1, fp=0, fn=0, tn=1)
    assert_equal(od.KNN(1).fit([[0], [1]], y).probability([[0], [1]], pos_label), [0, 1])


@pytest.mark.parametrize(
    ("y", "pos_label"),
    [(NUMPY_DATES[1:], datetime(2020, 1, 2, tzinfo=UTC)), ([1], DATES[1]), ([b"1"], 1)],
    ids=["aware_and_naive", "date_and_int", "int_and_bytes"],
)
def test_pos_label_of_another_type_is_rejected_for_a_single_class(y, pos_label):
    with raises_naming(od.DataError, "pos_label", "y_true"):
        od.log_loss(y, [0.9], pos_label=pos_label)


@pytest.mark.parametrize(
    ("metric", "score_name"),
    [
        (od.log_loss, "y_prob"),
        (od.brier_score, "y_prob"),
        (od.roc_auc, "y_score"),
        (od.average_precision, "y_score"),
        (od.roc, "y_score"),
    ],
)
@pytest.mark.parametrize("row_count", [4, 300_001])
def test_invalid_scores_are_rejected(metric, score_name, row_count):
    y, scores = np.arange(row_count) % 2, np.full(row_count, 0.5)
    with raises_naming(od.DataError, "y_true", f"{row_count:,}", score_name, f"{row_count - 1:,}"):
        metric(y, scores[1:])
    with raises_naming(od.DataError, "y_true", "empty"):
        metric([], [])
    scores[-1] = np.nan
    with raises_naming(od.DataError, score_name, "NaN", row=row_count - 1):
        metric(y, scores)


@pytest.mark.parametrize("metric", BINARY_METRICS)
@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_metrics_are_invariant_to_weight_scale(metric, scale):
    weights = np.array([1, 2, 3, 4])
    expected = metric(Y, PROBABILITIES, sample_weight=weights)
    assert_close(metric(Y, PROBABILITIES, sample_weight=weights * scale), expected)
