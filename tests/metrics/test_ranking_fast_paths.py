"""The fast paths for sorted scores and for a rare class give the results of the general sort."""

import numpy as np
import pytest
from assertions import raises_naming
from sklearn.metrics import average_precision_score, roc_auc_score
from support import assert_close, assert_equal

import oddsmith as od

ROW_COUNT = 40_000


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("distinct_count", [1, 3, 700, 10**9])
@pytest.mark.parametrize("prevalence", [0.001, 0.3, 0.999])
def test_sorted_scores_give_the_results_of_unsorted_scores(prevalence, distinct_count, is_weighted):
    rng = np.random.default_rng(0)
    y = rng.random(ROW_COUNT) < prevalence
    scores = rng.integers(distinct_count, size=ROW_COUNT).astype(float)
    weights = rng.integers(4, size=ROW_COUNT) if is_weighted else None
    expected_auc = roc_auc_score(y, scores, sample_weight=weights)
    expected_precision = average_precision_score(y, scores, sample_weight=weights)
    expected_curve = od.roc(y, scores, sample_weight=weights)

    ascending = scores.argsort()
    for order in (np.arange(ROW_COUNT), ascending, ascending[::-1]):
        arguments = {
            "y_true": y[order],
            "y_score": scores[order],
            "sample_weight": weights[order] if is_weighted else None,
        }
        assert_close(od.roc_auc(**arguments), expected_auc)
        assert_close(od.average_precision(**arguments), expected_precision)
        curve = od.roc(**arguments)
        assert_equal(curve.fpr, expected_curve.fpr)
        assert_equal(curve.thresholds, expected_curve.thresholds)


@pytest.mark.parametrize("row_index", [1, 479, 480, 481, ROW_COUNT - 2])
def test_sortedness_check_detects_a_single_exception(row_index):
    y = np.arange(ROW_COUNT) % 3 == 1
    scores = np.arange(ROW_COUNT, dtype=float)
    scores[row_index] = ROW_COUNT / 2 + 0.5
    assert_close(od.roc_auc(y, scores), roc_auc_score(y, scores))
    scores[row_index] = np.nan
    with raises_naming(od.DataError, "y_score", "NaN", row=row_index):
        od.roc_auc(y, scores)
