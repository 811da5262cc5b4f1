"""Agreement of the metrics with scikit-learn and SciPy."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import ks_2samp
from sklearn import metrics
from support import assert_close, assert_equal

import oddsmith as od

SCORE_TRANSFORMS = {
    "continuous": expit,
    "tied": lambda z: expit(z).round(1).clip(0.1, 0.9),
    "near-zero": lambda z: expit(2 * z - 9),
    "sorted": lambda z: np.sort(expit(z)),
}


@pytest.mark.parametrize("row_count", [50, 9000, 300_001])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("transform", SCORE_TRANSFORMS.values(), ids=SCORE_TRANSFORMS)
def test_binary_metrics_match(row_count, is_weighted, transform):
    rng = np.random.default_rng(row_count)
    y = rng.random(row_count) < 0.3
    p = transform(rng.standard_normal(row_count) + y)
    weights = rng.random(row_count) * (rng.random(row_count) > 0.1) if is_weighted else None
    options = {"sample_weight": weights}

    curve = od.roc(y, p, **options)
    expected_auc = metrics.roc_auc_score(y, p, **options)
    assert_close([od.roc_auc(y, p, **options), curve.auc], expected_auc)
    expected_precision = metrics.average_precision_score(y, p, **options)
    assert_close(
        [od.average_precision(y, p, **options), curve.average_precision], expected_precision
    )
    expected_points = metrics.roc_curve(y, p, drop_intermediate=False, **options)
    assert_close((curve.fpr, curve.tpr, curve.thresholds), expected_points)
    if not is_weighted:
        assert_close(curve.ks, ks_2samp(p[y], p[~y], method="asymp").statistic)

    assert_close(od.log_loss(y, p, **options), metrics.log_loss(y, p, **options))
    assert_close(od.brier_score(y, p, **options), metrics.brier_score_loss(y, p, **options))

    threshold = p[7]  # An observed score, to test that the comparison is inclusive.
    confusion = od.confusion(y, od.decide(p, threshold), **options)
    counts = [[confusion.tn, confusion.fp], [confusion.fn, confusion.tp]]
    assert_close(counts, metrics.confusion_matrix(y, p >= threshold, **options))
    assert_close(confusion.mcc, metrics.matthews_corrcoef(y, p >= threshold, **options), 1e-10)


@pytest.mark.parametrize("row_count", [60, 40_001])
def test_multiclass_metrics_match(row_count):
    rng = np.random.default_rng(row_count)
    y = rng.choice(4, row_count, p=[0.1, 0.2, 0.3, 0.4])
    proba = softmax(rng.standard_normal((row_count, 4)) + np.eye(4)[y], axis=1)
    for options in ({}, {"sample_weight": rng.random(row_count)}):
        assert_close(od.log_loss(y, proba, **options), metrics.log_loss(y, proba, **options))
        assert_close(
            od.brier_score(y, proba, **options), metrics.brier_score_loss(y, proba, **options)
        )
        expected_auc = metrics.roc_auc_score(y, proba, multi_class="ovr", **options)
        assert_close(od.roc_auc(y, proba, **options), expected_auc)
    expected_auc = metrics.roc_auc_score(y, proba, multi_class="ovo")
    assert_close(od.roc_auc(y, proba, multi_class="ovo"), expected_auc)
    predicted = proba.argmax(axis=1)
    assert_equal(od.confusion_matrix(y, predicted), metrics.confusion_matrix(y, predicted))
