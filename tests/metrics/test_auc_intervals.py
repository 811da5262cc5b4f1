"""AUC intervals, the bootstrap and `compare_auc`."""

import numpy as np
import pytest
from assertions import raises_naming
from metrics.samples import TIED_SCORES, Y, get_bounds
from scipy import stats
from support import TINY_Y, assert_close, use_threads

import oddsmith as od
from oddsmith import _oddsmith as core

CURVE = od.roc(Y, TIED_SCORES)


def test_delong_interval_known_value():
    estimate = od.roc(TINY_Y, [1, 2, 4, 3, 5, 6]).auc_interval(method="delong")
    assert_close([float(estimate), *get_bounds(estimate)], [8 / 9, 0.5809102612556, 1])
    assert str(estimate) == "0.8889 (95% interval 0.5809 to 1, delong)"


def test_delong_interval_requires_two_rows_per_class():
    with raises_naming(od.DataError, 'method="auto"'):
        od.roc([0, 1], [0, 1]).auc_interval(method="delong")


def test_default_interval_has_nonzero_width_when_the_variance_is_zero():
    assert od.roc(TINY_Y, range(6)).auc_interval().low < 0.7
    assert od.roc(TINY_Y, [1] * 6).auc_interval().high > 0.7
    assert od.roc([0, 1], [1, 0]).auc_interval().high > 0.5


@pytest.mark.parametrize("degrees_of_freedom", [1, 2.5, 9, 300, 10_000])
def test_t_quantile_matches_scipy(degrees_of_freedom):
    probabilities = [0.6, 0.975, 0.9995]
    actual = [
        core.compute_t_quantile(p, degrees_of_freedom=degrees_of_freedom) for p in probabilities
    ]
    assert_close(actual, stats.t.ppf(probabilities, degrees_of_freedom), 1e-7)


@pytest.mark.parametrize(
    ("curve", "fact"),
    [(od.roc(Y, TIED_SCORES, sample_weight=Y + 1), "weight_type"), (CURVE.hull(), "hull")],
    ids=["no_weight_type", "hull"],
)
@pytest.mark.parametrize(
    "run_inference",
    [
        lambda curve: curve.max_f1().confusion.interval("ppv"),
        lambda curve: curve.auc_interval(),
        lambda curve: curve.monotonicity(),
        lambda curve: curve.bootstrap(lambda resample: resample.ks),
    ],
    ids=["rate_interval", "auc_interval", "monotonicity", "bootstrap"],
)
def test_inference_rejects_curves_of_unknown_sample_size(curve, fact, run_inference):
    with raises_naming(od.DataError, fact):
        run_inference(curve)


def test_bootstrap_of_a_statistic_approximates_its_dedicated_interval():
    auc = CURVE.bootstrap(lambda resample: resample.auc)
    assert_close(get_bounds(auc), get_bounds(CURVE.auc_interval(method="bootstrap")), 0.005)
    sensitivity = CURVE.bootstrap(lambda resample: resample.confusion(0.5).sensitivity)
    assert_close(
        get_bounds(sensitivity), get_bounds(CURVE.confusion(0.5).interval("sensitivity")), 0.01
    )


def test_bootstrap_rejects_a_statistic_that_is_often_nan():
    with raises_naming(od.DataError, "statistic", "NaN", 50):
        CURVE.bootstrap(lambda resample: resample.confusion(TIED_SCORES.max()).ppv, n_resamples=50)


def test_bootstrap_counts_nan_resamples_toward_both_tails():
    curve = od.roc(np.arange(100) < 10, np.repeat([0.9, 0.2, 0.8, 0.1], [5, 5, 1, 89]))

    def bootstrap_ppv(nan):
        return curve.bootstrap(lambda resample: np.nan_to_num(resample.confusion(0.5).ppv, nan=nan))

    estimate = curve.bootstrap(lambda resample: resample.confusion(0.5).ppv)
    assert estimate.low == bootstrap_ppv(nan=0).low
    assert estimate.high == bootstrap_ppv(nan=1).high


@pytest.mark.parametrize(
    "y", [[0, 1], [1] + [0] * 50, [0] + [1] * 50], ids=["two_rows", "one_positive", "one_negative"]
)
def test_bootstrap_resamples_contain_both_classes(y):
    curve = od.roc(y, np.arange(len(y)))
    estimate = curve.bootstrap(lambda resample: resample.confusion(0).prevalence, n_resamples=200)
    assert 0 < estimate.low <= estimate.high < 1


def test_bootstrap_depends_on_the_seed_but_not_the_thread_count():
    def compute_interval(thread_count, seed):
        with use_threads(thread_count):
            return CURVE.auc_interval(method="bootstrap", random_state=seed)

    assert compute_interval(1, seed=0) == compute_interval(5, seed=0) != compute_interval(5, seed=1)


def test_compare_auc_of_equal_rankings_is_zero():
    result = od.compare_auc(Y, TIED_SCORES, TIED_SCORES * 2)
    assert (result.difference.value, result.z, result.p_value) == (0, 0, 1)


def test_compare_auc_against_a_constant_equals_the_delong_interval():
    difference = od.compare_auc(Y, TIED_SCORES, np.zeros(len(Y))).difference
    assert_close(
        np.add(get_bounds(difference), 0.5), get_bounds(CURVE.auc_interval(method="delong"))
    )


def test_compare_auc_names_the_score_that_contains_nan():
    with raises_naming(od.DataError, "score_b", "NaN", row=0):
        od.compare_auc(Y, TIED_SCORES, TIED_SCORES * np.nan)
