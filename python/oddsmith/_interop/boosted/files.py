"""Reads untrusted model files, within limits that bound the time and memory of an import."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from oddsmith._oddsmith import check_memory_limit
from oddsmith.errors import DataError

# Parsing takes about ten times this memory, and half a minute.
MAX_FILE_SIZE = 1 << 30

# A file can claim any count in a few bytes. Each limit is far above what is trained in practice.
COUNT_LIMITS = {
    "classes": 1 << 12,
    "features": 1 << 18,
    "trees": 1 << 20,
    "nodes": 1 << 25,
    "leaf values": 1 << 26,
    "levels in categorical splits": 1 << 26,
    "counts in categorical statistics": 1 << 26,
    "splits between a root and a leaf": 1 << 12,
}

# What indexing and converting parsed content raises if it lacks the expected structure.
_MALFORMED_CONTENT_ERRORS = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


class UnsupportedModelError(ValueError):
    """Raised for a valid model whose predictions cannot be reproduced."""


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


@contextmanager
def report_malformed_model(source: object, expected_format: str) -> Iterator[None]:
    """Turn any failure to read or convert `source` into one `DataError` that names it.

    `source` is a path or a library's object. `OSError` and `UnsupportedModelError` pass through.
    """
    try:
        with np.errstate(all="ignore"):
            yield
    except UnsupportedModelError:
        raise
    except _MALFORMED_CONTENT_ERRORS as error:
        name = repr(str(source)) if is_path(source) else f"The {type(source).__name__}"
        reason = f"it lacks the key {error}" if isinstance(error, KeyError) else str(error)
        raise DataError(
            f"{name} cannot be read as {expected_format}: {reason[:300].rstrip('.')}."
        ) from error


def read_model_file(path: str | os.PathLike[str]) -> bytes:
    """Return the content of a regular file of at most `MAX_FILE_SIZE` bytes."""
    status = os.stat(path)  # Opening a pipe would block.
    if not stat.S_ISREG(status.st_mode):
        raise DataError("it is not a regular file")
    if status.st_size > MAX_FILE_SIZE:
        raise DataError(f"it has {status.st_size:,} bytes, and the limit is {MAX_FILE_SIZE:,}")
    check_memory_limit(status.st_size)
    with open(path, "rb") as file:
        return file.read(status.st_size)


def parse_json(content: bytes | bytearray | str) -> Any:
    try:
        return json.loads(content)
    except RecursionError:
        raise DataError("its JSON is nested too deeply") from None
    except ValueError as error:
        raise DataError(f"it is truncated or is not JSON ({error})") from None


def check_count(name: str, count: int, minimum: int = 1) -> int:
    """Return `count` if it is within the limit for `name`, which is a key of `COUNT_LIMITS`."""
    if not minimum <= count <= COUNT_LIMITS[name]:
        raise DataError(
            f"it has {count:,} {name}, and must have from {minimum} to {COUNT_LIMITS[name]:,}"
        )
    return count
