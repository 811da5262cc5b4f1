"""The error for a missing optional dependency."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def require_extra(name: str) -> Iterator[None]:
    """Add the command that installs the extra `name` to a `ModuleNotFoundError` in the block."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = f'{error}. Install the extra: in a clone of oddsmith, run pip install ".[{name}]"'
        raise ModuleNotFoundError(message, name=error.name) from None
