"""The thread count follows the environment, `set_num_threads` and threadpoolctl."""

import numpy as np
import pytest
from assertions import assert_names, raises_naming
from support import run_python, use_threads
from threadpoolctl import threadpool_limits

import oddsmith as od
from oddsmith import _oddsmith as core


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"ODDSMITH_NUM_THREADS": "3", "OMP_NUM_THREADS": "5"}, 3),
        ({"OMP_NUM_THREADS": "5,2"}, 5),
        ({"OMP_NUM_THREADS": "many"}, core.count_available_cores()),
        ({}, core.count_available_cores()),
    ],
)
def test_default_thread_count_follows_environment(environment, expected):
    output = run_python("-c", "import oddsmith; oddsmith.show_config()", **environment).stdout
    assert_names(output, f"threads: {expected}")


def test_threadpool_limits_sets_and_restores_thread_count():
    with use_threads(5):
        with threadpool_limits(1):
            assert od.get_num_threads() == 1
        assert od.get_num_threads() == 5


@pytest.mark.parametrize("thread_count", [0, -1, 1.5, "2", 10**6])
def test_set_num_threads_rejects_invalid_count(thread_count):
    with raises_naming(ValueError, "n", repr(thread_count)):
        od.set_num_threads(thread_count)


def test_threadpool_limits_in_single_threaded_mode_restores_global_count():
    with use_threads(3):
        core.set_single_threaded(True)
        with threadpool_limits(1):
            pass
        core.set_single_threaded(False)
        assert od.get_num_threads() == 3


def test_call_succeeds_if_worker_threads_cannot_start(tmp_path):
    rng = np.random.default_rng(0)
    labels_and_scores = np.array([rng.integers(2, size=100_000), rng.random(100_000)])
    path = tmp_path / "input.npy"
    np.save(path, labels_and_scores)
    script = "import sys, numpy, oddsmith; print(oddsmith.roc_auc(*numpy.load(sys.argv[1])))"
    # A stack of this size cannot be allocated.
    process = run_python("-c", script, path, ODDSMITH_NUM_THREADS="2", RUST_MIN_STACK=str(2**62))
    assert float(process.stdout) == od.roc_auc(*labels_and_scores)
