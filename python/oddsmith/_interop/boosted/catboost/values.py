"""Converts the lists of a parsed model to vectors, and rejects entries that are not valid."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from oddsmith.errors import DataError


def read_floats(name: str, values: Iterable[Any]) -> np.ndarray:
    """Return `values`, which must be finite numbers."""
    floats = np.fromiter(map(operator.pos, values), np.float64)
    if not np.isfinite(floats).all():
        raise DataError(f"a value of {name} is not finite")
    return floats


def read_indices(name: str, values: Iterable[Any], count: int) -> np.ndarray:
    """Return `values`, which must be integers from 0 to `count - 1`."""
    indices = np.fromiter(map(operator.index, values), np.int64)
    if ((indices < 0) | (indices >= count)).any():
        raise DataError(f"a value of {name} is outside the range 0 to {count - 1}")
    return indices


def read_index(fields: Any, key: str, count: int) -> int:
    """Return `fields[key]`, which must be an integer from 0 to `count - 1`."""
    return int(read_indices(key, [fields[key]], count)[0])
