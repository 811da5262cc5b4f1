"""A long call shows a progress bar in an interactive session, and writes nothing otherwise."""

import io
import re
import sys
from types import SimpleNamespace

import pytest
from support import generate_blobs

import oddsmith as od
from oddsmith._utils import progress

X, Y = generate_blobs(4000, 8, 2)
LARGE_X, LARGE_Y = generate_blobs(30_000, 200, 2)

# Both tables are keyed by the description that the bar shows.
PYTHON_LOOPS = {
    "fits": lambda: od.compare({"forest": od.RandomForest(2)}, X, Y),
    "resamples": lambda: od.roc(Y, X[:, 0]).bootstrap(lambda curve: curve.ks, n_resamples=20),
}
# These would take minutes, so the test cancels them at the first progress report.
RUST_LOOPS = {
    "trees": lambda: od.RandomForest(100_000).fit(X, Y),
    "resamples": lambda: od.roc(LARGE_Y, LARGE_X[:, 0]).auc_interval(
        method="bootstrap", n_resamples=10**6
    ),
    "searching": lambda: od.KNN(metric="manhattan").fit(LARGE_X, LARGE_Y).predict(LARGE_X),
}


class CanceledError(Exception):
    pass


@pytest.fixture(autouse=True)
def _remove_delay(monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)


def capture_stderr(monkeypatch, *, is_terminal):
    stderr = io.StringIO()
    stderr.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stderr)
    return stderr


def find_bar_descriptions(stderr):
    return set(re.findall(r"\r([a-z ]+):", stderr.getvalue()))


@pytest.mark.parametrize("description", PYTHON_LOOPS)
def test_python_loop_shows_one_bar_on_terminal(description, monkeypatch):
    stderr = capture_stderr(monkeypatch, is_terminal=True)
    PYTHON_LOOPS[description]()
    assert find_bar_descriptions(stderr) == {description}


@pytest.mark.parametrize("description", RUST_LOOPS)
def test_rust_loop_shows_one_bar_on_terminal(description, monkeypatch):
    original_report = progress.ProgressBar.report

    def report_and_cancel(bar, completed_count, total_count):
        original_report(bar, completed_count, total_count)
        raise CanceledError

    stderr = capture_stderr(monkeypatch, is_terminal=True)
    monkeypatch.setattr(progress.ProgressBar, original_report.__name__, report_and_cancel)
    with pytest.raises(CanceledError):
        RUST_LOOPS[description]()
    assert find_bar_descriptions(stderr) == {description}


def test_notebook_shows_bar(monkeypatch):
    stderr = capture_stderr(monkeypatch, is_terminal=False)
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    PYTHON_LOOPS["fits"]()
    assert find_bar_descriptions(stderr) == {"fits"}


@pytest.mark.parametrize("description", PYTHON_LOOPS)
def test_no_output_if_stderr_is_not_terminal(description, monkeypatch):
    stderr = capture_stderr(monkeypatch, is_terminal=False)
    PYTHON_LOOPS[description]()
    assert stderr.getvalue() == ""


@pytest.mark.parametrize("description", PYTHON_LOOPS)
def test_no_output_without_tqdm(description, monkeypatch):
    stderr = capture_stderr(monkeypatch, is_terminal=True)
    monkeypatch.setitem(sys.modules, "tqdm", None)
    PYTHON_LOOPS[description]()
    assert stderr.getvalue() == ""


def test_call_shorter_than_delay_neither_writes_nor_imports_tqdm(monkeypatch):
    stderr = capture_stderr(monkeypatch, is_terminal=True)
    monkeypatch.setattr(progress, "DELAY_SECONDS", 1000)
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    PYTHON_LOOPS["resamples"]()
    assert stderr.getvalue() == ""


def test_call_succeeds_if_stderr_is_none_closed_or_write_only(monkeypatch):
    capture_stderr(monkeypatch, is_terminal=False)
    expected = PYTHON_LOOPS["resamples"]()
    closed_stream = io.StringIO()
    closed_stream.close()
    for stderr in (None, closed_stream, SimpleNamespace(write=len)):
        monkeypatch.setattr(sys, "stderr", stderr)
        assert PYTHON_LOOPS["resamples"]() == expected


@pytest.mark.parametrize("is_enabled", [True, False])
def test_compare_progress_argument_overrides_terminal_detection(is_enabled, monkeypatch):
    stderr = capture_stderr(monkeypatch, is_terminal=not is_enabled)
    od.compare({"forest": od.RandomForest(30)}, X, Y, progress=is_enabled)
    assert find_bar_descriptions(stderr) == ({"fits"} if is_enabled else set())
