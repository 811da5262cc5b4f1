"""Calls leak no memory, and insufficient memory raises an exception without an abort or a stall."""

import json
import platform

import pytest
from assertions import assert_names
from runtime.oversized import FEASIBLE_CALLS, OVERSIZED_CALLS
from support import run_python

pytestmark = pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc", reason="requires /proc and glibc"
)

# The leak check repeats each call at least 250 times per interval, so a leak of one object or one
# malloc chunk per call exceeds these.
MAX_LEAKED_OBJECTS = 125
MAX_LEAKED_BYTES = 4000


@pytest.fixture(scope="module")
def failures():
    """The output of oversized.py: the exception name and message of each call, or None."""
    environment = {
        # Keep glibc from retaining free memory, which would be available beyond the limit.
        "MALLOC_ARENA_MAX": "1",
        "MALLOC_MMAP_THRESHOLD_": "65536",
        "RUST_BACKTRACE": "0",  # Backtraces are slow.
    }
    return json.loads(run_python("-m", "runtime.oversized", **environment).stdout)


@pytest.mark.parametrize(("name", "case"), OVERSIZED_CALLS.items(), ids=OVERSIZED_CALLS)
def test_oversized_call_raises(name, case, failures):
    failure = failures["oversized"][name]
    assert failure is not None
    error_name, message = failure
    assert error_name == case.error_type.__name__, message
    assert_names(message, *case.facts)


@pytest.mark.parametrize("name", FEASIBLE_CALLS)
def test_feasible_call_raises_memory_error_until_limit_is_sufficient(name, failures):
    assert failures["feasible"][name] is None


def test_repeated_calls_do_not_leak():
    object_count, byte_count = map(int, run_python("-m", "runtime.leak_check").stdout.split())
    assert object_count < MAX_LEAKED_OBJECTS
    assert byte_count < MAX_LEAKED_BYTES
