"""Progress bars for long calls, shown if tqdm is installed and the session is interactive.

Of nested calls, only the outermost shows a bar.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, TypeVar

import oddsmith._oddsmith as core

T = TypeVar("T")

# A call that finishes within this time shows no bar, unless one was requested.
DELAY_SECONDS = 0.5


class ProgressBar:
    """A tqdm bar that is created lazily, so that a short call never imports tqdm.

    If `is_enabled` is None, the bar appears after `DELAY_SECONDS` in an interactive session.
    """

    def __init__(self, description: str, is_enabled: bool | None) -> None:
        self._description = description
        self._is_enabled = is_enabled
        self._display_time = time.monotonic() + DELAY_SECONDS
        self._tqdm: Any = None

    def report(self, completed_count: int, total_count: int) -> None:
        """Show that `completed_count` of `total_count` steps are complete."""
        if self._is_enabled is None and time.monotonic() >= self._display_time:
            self._is_enabled = _can_display_progress()
        if not self._is_enabled:
            return
        if self._tqdm is None:
            from tqdm.auto import tqdm

            # By default tqdm adapts `miniters` to a fast loop, then skips updates of a slow one.
            self._tqdm = tqdm(
                desc=self._description,
                total=total_count,
                initial=completed_count,
                leave=False,
                miniters=1,
            )
        self._tqdm.total = total_count
        self._tqdm.update(completed_count - self._tqdm.n)

    def close(self) -> None:
        if self._tqdm is not None:
            self._tqdm.close()


def _can_display_progress() -> bool:
    """Return whether tqdm is installed, and the output is a terminal or a notebook."""
    try:
        is_terminal = sys.stderr.isatty()
    except (AttributeError, ValueError):  # stderr is None, closed, or replaced by a logger.
        return False
    return (is_terminal or "ipykernel" in sys.modules) and find_spec("tqdm") is not None


@contextmanager
def track_progress(description: str | None) -> Iterator[None]:
    """Show the progress that the extension reports within the block. None suppresses it."""
    if core.progress.get(None) is not None:
        yield
        return
    bar = ProgressBar(description or "", None if description else False)
    token = core.progress.set(bar.report)
    try:
        yield
    finally:
        core.progress.reset(token)
        bar.close()


@contextmanager
def track_iterations(
    description: str, items: Sequence[T], is_enabled: bool | None = None
) -> Iterator[Iterator[T]]:
    """Provide an iterator over `items` that shows the progress of a Python loop."""
    is_nested = core.progress.get(None) is not None
    bar = ProgressBar(description, bool(is_enabled) if is_nested else is_enabled)

    def iterate_items() -> Iterator[T]:
        for completed_count, item in enumerate(items):
            bar.report(completed_count, len(items))
            yield item

    try:
        with track_progress(None):
            yield iterate_items()
    finally:
        bar.close()
