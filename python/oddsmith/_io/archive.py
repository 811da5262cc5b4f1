"""The container: NumPy's .npz, holding a JSON entry, the arrays that it names, and their digest."""

from __future__ import annotations

import hashlib
import json
import math
import os
import zipfile
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from oddsmith._io.migrations import FORMAT_VERSION, UnknownContentError
from oddsmith._oddsmith import __version__, check_memory_limit
from oddsmith._utils.files import open_atomic

# Bytes read at a time.
READ_SIZE = 1 << 18


def write_archive(
    path: str | os.PathLike[str], content: Any, arrays: dict[str, np.ndarray]
) -> None:
    header = {
        "format": "oddsmith",
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "content": content,
    }
    entries = {
        "json": np.frombuffer(json.dumps(header, allow_nan=False).encode(), np.uint8)
    } | arrays
    entries["sha256"] = np.frombuffer(_compute_digest(entries), np.uint8)
    with open_atomic(path) as file:
        np.savez(file, **entries)  # type: ignore[arg-type]


def read_archive(file: IO[bytes]) -> tuple[Any, dict[str, np.ndarray], int]:
    """Return the content, the arrays and the format version.

    Allocates at most the file's size, whatever its headers claim.
    """
    size = os.fstat(file.fileno()).st_size
    check_memory_limit(size)
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > size:
            raise ValueError("its entries claim more bytes than it has")
        entries = {"json": _read_array(archive, archive.getinfo("json.npy"))}
        header = json.loads(entries["json"].tobytes())
        if (
            header["format"] != "oddsmith"
            or type(header["version"]) is not int
            or header["version"] < 1
        ):
            raise ValueError("it does not name the format")
        if header["version"] > FORMAT_VERSION:
            raise UnknownContentError(f"format version {header['version']}")
        for member in members:
            if (name := member.filename.removesuffix(".npy")) != "json":
                entries[name] = _read_array(archive, member)
    if entries.pop("sha256").tobytes() != _compute_digest(entries):
        raise ValueError("it was altered after it was written")
    return header["content"], entries, header["version"]


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    """Read one entry. NumPy's reader would allocate the size in the header before checking it."""
    with archive.open(member) as entry:
        is_version_1 = npy.read_magic(entry) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(entry)
        byte_count = member.file_size - entry.tell()
        max_length = max(shape, default=0)
        if math.prod(shape) * dtype.itemsize != byte_count or max_length > max(byte_count, 1 << 20):
            raise ValueError(f"{member.filename} is not of the size that it claims")
        if dtype.hasobject:
            raise ValueError(f"{member.filename} contains pickled objects")
        buffer = np.zeros(byte_count, np.uint8)
        for start in range(0, byte_count, READ_SIZE):
            entry.readinto(buffer[start : start + READ_SIZE])  # type: ignore[attr-defined]
    return np.ndarray(shape, dtype, buffer, order="F" if is_fortran else "C")


def _compute_digest(entries: dict[str, np.ndarray]) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(entries.items()):
        digest.update(json.dumps([name, array.dtype.descr, array.shape]).encode())
        digest.update(array.ravel().view(np.uint8).data)
    return digest.digest()
