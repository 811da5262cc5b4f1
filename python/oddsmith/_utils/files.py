"""Atomic file writes. Every file that oddsmith writes is opened here."""

from __future__ import annotations

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def open_atomic(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file whose content replaces `path` only if the block completes.

    An existing file keeps its owner, group and mode, and a symbolic link keeps its target. A pipe
    or device cannot be replaced, so it is written directly. An `OSError` names `path`.
    """
    filename = os.fspath(path)
    try:
        existing = os.stat(filename) if os.path.exists(filename) else None
        is_special = existing is not None and not stat.S_ISREG(existing.st_mode)
        with open(filename, "wb") if is_special else _open_replacement(filename, existing) as file:
            yield file
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), filename) from None


@contextmanager
def _open_replacement(filename: str, existing: os.stat_result | None) -> Iterator[BinaryIO]:
    """Open a temporary file in the same directory, and rename it to `filename` on success."""
    if existing is not None and not os.access(filename, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    target = Path(os.path.realpath(filename))
    temporary_path = target.parent / f".{secrets.token_hex(8)}.oddsmith"
    try:
        with open(temporary_path, "xb") as file:
            if existing is not None:
                _copy_permissions(existing, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary_path, target)
    finally:
        temporary_path.unlink(missing_ok=True)


def _copy_permissions(source: os.stat_result, path: Path) -> None:
    current = path.stat()
    if (current.st_uid, current.st_gid) != (source.st_uid, source.st_gid):
        try:
            os.chown(path, source.st_uid, source.st_gid)
        except PermissionError as error:
            reason = "Cannot keep the file's owner and group. Remove it first, or use another path"
            raise OSError(error.errno, reason) from None
    path.chmod(stat.S_IMODE(source.st_mode))
