"""A forked child process can use the library, whatever the parent's threads were running."""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from estimator_cases import (
    ESTIMATORS,
    X,
    Y,
    compute_curve_bytes,
    fit_estimator,
    parametrize_estimators,
    predict_bytes,
)
from runtime.forking import run_forked
from support import generate_blobs, generate_predictions, use_threads

import oddsmith as od

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="requires os.fork"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]

# Enough rows for the calls to use the thread pool.
LARGE_X, LARGE_Y = generate_blobs(40_000, 4, 2)
Y_TRUE, Y_PROB, _ = generate_predictions(200_000)


@pytest.fixture(autouse=True)
def _use_worker_threads():
    with use_threads(3):
        yield


@contextmanager
def repeat_in_background(call):
    """Run `call` in a loop on another thread for the duration of the block."""
    start_event = threading.Event()
    stop_event = threading.Event()

    def repeat_until_stopped():
        start_event.set()
        while not stop_event.is_set():
            call()

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(repeat_until_stopped)
        start_event.wait()
        try:
            yield
        finally:
            stop_event.set()
            future.result()


@parametrize_estimators
def test_child_predicts_and_fits_after_parent_used_estimator(make_estimator):
    inherited = fit_estimator(make_estimator(), LARGE_X, LARGE_Y)
    expected = predict_bytes(inherited, X)

    def predict_and_refit():
        inherited_bytes = predict_bytes(inherited, X)
        return inherited_bytes, predict_bytes(fit_estimator(make_estimator(), LARGE_X, LARGE_Y), X)

    assert run_forked(predict_and_refit) == (expected, expected)


def test_child_computes_metrics_after_parent_did():
    def compute_metrics():
        return (
            od.ScoreStream().update(Y_TRUE, Y_PROB).auc,
            od.log_loss(Y_TRUE, Y_PROB),
            od.roc(Y_TRUE, Y_PROB).auc_interval().low,
        )

    expected = compute_metrics()
    assert run_forked(compute_metrics) == expected


def test_child_computes_metric_if_forked_while_thread_pool_is_busy():
    expected = od.roc_auc(Y_TRUE, Y_PROB)
    with repeat_in_background(lambda: od.roc_auc(Y_TRUE, Y_PROB)):
        for _ in range(5):
            assert run_forked(lambda: od.roc_auc(Y_TRUE, Y_PROB)) == expected


def test_child_inherits_only_complete_batches_if_forked_during_stream_update():
    stream = od.ScoreStream()
    with repeat_in_background(lambda: stream.update(Y_TRUE, Y_PROB)):
        for _ in range(10):
            assert run_forked(lambda: stream.update([1], [0.5]).n % len(Y_PROB)) == 1


def is_extension_function(function):
    module_name = function.__module__ or type(function.__self__).__module__
    return module_name.endswith("_oddsmith")


@pytest.mark.parametrize("name", ["LDA", "KNN-kd_tree", "Logistic", "Tree", "Roc"])
def test_child_does_not_deadlock_if_forked_while_another_thread_enters_extension(name):
    """A lock that the other thread holds at the fork is never released in the child."""

    def compute_result():
        if name == "Roc":
            return compute_curve_bytes(od.roc(Y_TRUE[:500], Y_PROB[:500]))
        return predict_bytes(fit_estimator(ESTIMATORS[name](), X, Y), X)

    expected = compute_result()
    futures = {}

    def fork_at_first_call(frame, event, function):
        is_extension_call = event == "c_call" and is_extension_function(function)
        if is_extension_call and function.__qualname__ not in futures:
            futures[function.__qualname__] = executor.submit(run_forked, compute_result)
            time.sleep(0.02)  # Stay at this call until the executor has forked.

    with ThreadPoolExecutor(32) as executor:
        sys.setprofile(fork_at_first_call)
        try:
            compute_result()
        finally:
            sys.setprofile(None)
    assert futures
    assert [function for function, future in futures.items() if future.result() != expected] == []
