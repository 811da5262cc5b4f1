"""The metrics and curve of a `ScoreStream`, against those of all its rows in one batch."""

import math
import pickle

import numpy as np
import pytest
from assertions import raises_naming
from hypothesis import given
from hypothesis import strategies as st
from metrics.streams.helpers import assert_matches_batch_metrics, assert_same_state, make_stream
from support import assert_equal, assert_relatively_close, generate_predictions, use_threads

import oddsmith as od

# Values at and next to the edges of the bins.
EDGE_PROBABILITIES = [0, 5e-324, 1e-300, 0.5 - 2**-54, 0.5, 0.5001, 1 - 2**-53, 1]
probabilities = st.floats(0, 1) | st.sampled_from(EDGE_PROBABILITIES)


def test_stream_known_values():
    stream = make_stream([0, 0, 1], [0.25, 0.5, 0.5])
    assert (stream.n, type(stream.n), stream.auc) == (3, int, 0.75)
    assert_relatively_close(stream.log_loss, -math.log(0.75 * 0.5 * 0.5) / 3)
    assert_relatively_close([stream.brier_score, stream.observed_over_expected], [0.1875, 0.8])
    assert_relatively_close(stream.auc_bound, 0.25, 1e-11)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("group_count", [1, 3, 300])
@pytest.mark.parametrize("row_count", [10_001, 1_300_003])
def test_update_is_exact_and_independent_of_thread_count(row_count, group_count, is_weighted):
    y, p, weights = generate_predictions(row_count)
    weights = weights if is_weighted else None
    group = np.random.default_rng(1).integers(group_count, size=row_count)
    with use_threads(1):
        stream = make_stream(y, p, sample_weight=weights, group=group)
    with use_threads(3):
        assert_same_state(make_stream(y, p, sample_weight=weights, group=group), stream)
    assert_matches_batch_metrics(stream, y, p, weights)

    is_last = group == group_count - 1
    last_weights = weights[is_last] if is_weighted else None
    assert_matches_batch_metrics(stream[group_count - 1], y[is_last], p[is_last], last_weights)


@pytest.mark.parametrize("logit_mean", [-80, -12, -7, 0, 9])
@pytest.mark.parametrize("logit_sd", [0.5, 3])
@pytest.mark.parametrize("prevalence", [0.001, 0.5])
def test_auc_bound_is_below_one_thousandth(logit_mean, logit_sd, prevalence):
    rng = np.random.default_rng(0)
    y = rng.random(200_000) < prevalence
    p = 1 / (1 + np.exp(-(logit_mean + logit_sd * rng.standard_normal(len(y)) + 0.1 * y)))
    stream = make_stream(y, p)
    assert abs(stream.auc - od.roc_auc(y, p)) <= stream.auc_bound < 1e-3


@given(st.lists(st.tuples(st.booleans(), probabilities, st.integers(0, 3)), max_size=40))
def test_integer_weights_equal_repeated_rows(rows):
    y, p, weights = map(np.array, zip((False, 0.5002, 1), (True, 0.5003, 2), *rows, strict=True))
    weighted = make_stream(y, p, sample_weight=weights)
    repeated = make_stream(y.repeat(weights), p.repeat(weights))
    assert_matches_batch_metrics(weighted, y, p, weights)
    assert_matches_batch_metrics(repeated, y, p, weights)
    assert (weighted.auc, weighted.auc_bound) == (repeated.auc, repeated.auc_bound)


@pytest.mark.parametrize("scale", [1e-250, 1e250])
def test_stream_accepts_extreme_weight_scales(scale):
    y, p, weights = generate_predictions(1000)
    weights *= scale
    assert_matches_batch_metrics(make_stream(y, p, sample_weight=weights), y, p, weights)


@pytest.mark.parametrize("p", [1e-300, 1e-17, 1e-9, 0.02, 0.6, 1 - 1e-12])
def test_log_loss_is_accurate_in_the_tails(p):
    assert_relatively_close(make_stream([0] * 2000, [p] * 2000).log_loss, -math.log1p(-p), 1e-14)
    assert_relatively_close(make_stream([1] * 2000, [p] * 2000).log_loss, -math.log(p), 1e-14)


def test_probabilities_of_zero_and_one_are_exact():
    correct = make_stream([0, 1, 0], [0.0, 1.0, -0.0])
    assert (correct.log_loss, correct.brier_score, correct.auc) == (0, 0, 1)
    with_errors = correct + make_stream([1, 0], [0.0, 1.0])
    assert (with_errors.log_loss, with_errors.auc) == (np.inf, 3.5 / 6)
    assert with_errors.auc_bound < 1e-11
    assert make_stream([1, 0], [0.0, 0.0], sample_weight=[0, 1]).log_loss == 0


def test_empty_stream_has_nan_metrics():
    stream = od.ScoreStream()
    assert (stream.n, stream.table()["n"]) == (0, [])
    assert np.isnan([stream.log_loss, stream.brier_score, stream.observed_over_expected]).all()


@pytest.mark.parametrize(
    ("stream", "note"),
    [(od.ScoreStream(), "no rows"), (make_stream([0], [0.2]), "no positives")],
    ids=["empty", "single_class"],
)
def test_auc_and_roc_require_both_classes(stream, note):
    assert note in repr(stream)
    # The message quotes the `note` column of the stream's table.
    with raises_naming(od.DataError, note):
        _ = stream.auc
    with raises_naming(od.DataError, note):
        stream.roc()


def test_curve_is_exact_at_bin_edges():
    y, p, _ = generate_predictions(20_000)
    stream = make_stream(y, p)
    curve, exact_curve = stream.roc(), od.roc(y, p)
    assert isinstance(curve, od.Roc)
    assert curve.auc == stream.auc
    for threshold in [*curve.thresholds[::97], curve.thresholds[-1], 0.5, 0, 1, -1, 2]:
        assert curve.confusion(threshold) == exact_curve.confusion(threshold)
    cutoff = curve.min_cost(od.Costs(fp=1, fn=5))
    assert od.confusion(y, od.decide(p, cutoff)) == cutoff.confusion
    assert_equal(curve.net_benefit([0.25, 0.5]), exact_curve.net_benefit([0.25, 0.5]))


@pytest.fixture(scope="module")
def binned_curve():
    y, p, _ = generate_predictions(20_000)
    return make_stream(y, p).roc()


def test_curve_rejects_thresholds_inside_a_bin(binned_curve):
    # 0.2998046875 and 0.25 are bin edges.
    with raises_naming(od.DataError, "inclusive", 0.2998046875):
        binned_curve.confusion(0.3)
    with raises_naming(od.DataError, "inclusive", 0.2998046875):
        binned_curve.net_benefit([0.25, 0.3])
    with raises_naming(od.DataError, "inclusive", 0.25):
        binned_curve.confusion(0.25, inclusive=False)


@pytest.mark.parametrize(
    "run_inference",
    [
        lambda curve: curve.neyman_pearson(0.1),
        lambda curve: curve.bootstrap(lambda resample: resample.auc),
        lambda curve: pickle.loads(pickle.dumps(curve)).auc_interval(),
        lambda curve: curve.monotonicity(),
    ],
    ids=["neyman_pearson", "bootstrap", "auc_interval_after_pickling", "monotonicity"],
)
def test_curve_rejects_inference(binned_curve, run_inference):
    with raises_naming(od.DataError, "od.roc") as raised:
        run_inference(binned_curve)
    raised.match(r"\bbin")
