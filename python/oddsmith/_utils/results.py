"""The base class and utilities of result objects."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from oddsmith._utils.formatting import escape_text

T = TypeVar("T")


class Result:
    """A base for frozen dataclasses that makes their arrays read-only, also after unpickling.

    Only the fields are pickled, not the cached properties.
    """

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                set_read_only(value)

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        Result.__post_init__(self)


class cached_property(functools.cached_property[T]):
    """A `functools.cached_property` without a lock.

    In Python 3.11 all instances use one lock, which can remain locked in a forked child.
    """

    if not TYPE_CHECKING:

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))


def set_read_only(array: np.ndarray) -> np.ndarray:
    """Clear the writeable flag of `array` in place, and return `array`."""
    array.setflags(write=False)
    return array


def compute_ratio(numerator: float, denominator: float) -> float:
    """Divide two non-negative numbers. 0 / 0 is NaN, and a positive number / 0 is infinite."""
    if denominator == 0:
        return np.inf if numerator > 0 else np.nan
    return numerator / denominator


def format_table(rows: Sequence[Sequence[object]]) -> str:
    """Format `rows` as text, with the first column left-aligned and the others right-aligned."""
    cells = [
        [f"{value:.6g}" if isinstance(value, float) else escape_text(value) for value in row]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells
    )
