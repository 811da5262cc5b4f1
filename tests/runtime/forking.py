"""Runs a function in a forked child process, so that a crash or a deadlock fails only one test."""

import os
import pickle
import signal
import tempfile
from typing import NamedTuple


class ChildFailure(NamedTuple):
    """The name of the exception type or signal that ended a child, and the exception's message."""

    name: str
    message: str = ""


def run_forked(function, timeout_seconds=15):
    """Return the result of `function()` in a child process, or a `ChildFailure`.

    A child that exceeds `timeout_seconds` is killed by SIGALRM.
    """
    with tempfile.TemporaryFile() as result_file:
        child_pid = os.fork()
        if child_pid == 0:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(timeout_seconds)
                try:
                    result = function()
                except Exception as error:
                    result = ChildFailure(type(error).__name__, str(error))
                pickle.dump(result, result_file)
                result_file.flush()
            finally:
                os._exit(0)
        _, wait_status = os.waitpid(child_pid, 0)
        if exit_code := os.waitstatus_to_exitcode(wait_status):
            return ChildFailure(signal.Signals(-exit_code).name)
        result_file.seek(0)
        return pickle.load(result_file)
