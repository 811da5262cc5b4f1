"""`load` raises `DataError` for a corrupt archive and for content from a later release."""

import io
import json
import pickle
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from assertions import raises_naming
from hypothesis import assume, given
from hypothesis import strategies as st
from stored_examples import FILES_DIRECTORY, STORED_PATHS, compute_outputs
from support import assert_equal

import oddsmith as od
from oddsmith._io import archive
from oddsmith._io.migrations import FORMAT_VERSION

LDA_PATH = FILES_DIRECTORY / "version_1" / "lda.odd"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("corrupt") / "model"


def assert_rejected_as_corrupt(path, *facts):
    with raises_naming(od.DataError, path, *facts) as raised:
        od.load(path)
    assert "upgrade" not in str(raised.value).lower()


def assert_rejected_as_newer(path, *facts):
    with raises_naming(od.DataError, path, od.__version__, *facts) as raised:
        od.load(path)
    assert "upgrade" in str(raised.value).lower()


def write_lda_archive(path, **replaced_entries):
    """Write the entries of `LDA_PATH` with replacements, keeping the original SHA-256 digest."""
    with np.load(LDA_PATH) as entries, path.open("wb") as file:
        np.savez(file, **(dict(entries) | replaced_entries))


def read_platt_example():
    """Return the JSON content of a stored `Platt` calibrator, which has no arrays."""
    with (FILES_DIRECTORY / f"version_{FORMAT_VERSION}" / "platt.odd").open("rb") as file:
        content, _, _ = archive.read_archive(file)
    return content


def test_truncated_file_raises(path):
    content = (FILES_DIRECTORY / "version_1" / "forest.odd").read_bytes()
    for size in [*range(0, len(content), 97), len(content) - 1]:
        path.write_bytes(content[:size])
        assert_rejected_as_corrupt(path)


def read_zip_members(content):
    """Return the name, declared size and bytes of each member, or None for an unreadable ZIP."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as zip_file:
            return [
                (member.filename, member.file_size, zip_file.read(member))
                for member in zip_file.infolist()
            ]
    except Exception:  # zipfile and its decompressors raise many unrelated types.
        return None


class ByteChange(NamedTuple):
    """An XOR of `mask` into the byte at `offset` of a stored file."""

    original_path: Path
    offset: int
    mask: int

    def make_content(self):
        content = bytearray(self.original_path.read_bytes())
        content[self.offset] ^= self.mask
        return content

    def preserves_members(self):
        """Return whether the byte is ZIP metadata without effect, such as a timestamp."""
        original_members = read_zip_members(self.original_path.read_bytes())
        return read_zip_members(self.make_content()) == original_members


@st.composite
def draw_byte_change(draw):
    original_path = draw(st.sampled_from(STORED_PATHS))
    offset = draw(st.integers(0, original_path.stat().st_size - 1))
    return ByteChange(original_path, offset, mask=draw(st.integers(1, 255)))


@given(draw_byte_change())
def test_byte_change_that_affects_zip_members_raises(path, change):
    assume(not change.preserves_members())
    path.write_bytes(change.make_content())
    assert_rejected_as_corrupt(path)


@given(draw_byte_change())
def test_byte_change_in_unused_zip_metadata_preserves_outputs(path, change):
    assume(change.preserves_members())
    path.write_bytes(change.make_content())
    assert_equal(compute_outputs(od.load(path)), compute_outputs(od.load(change.original_path)))


def test_digest_detects_changed_array_in_valid_zip(path):
    write_lda_archive(path)
    assert isinstance(od.load(path), od.LDA)
    with np.load(path) as entries:
        reversed_array = entries["0"][::-1]
    write_lda_archive(path, **{"0": reversed_array})
    assert_rejected_as_corrupt(path)


def test_newer_format_version_requires_upgrade(path):
    header = json.dumps({"format": "oddsmith", "version": FORMAT_VERSION + 1})
    write_lda_archive(path, json=np.frombuffer(header.encode(), np.uint8))
    assert_rejected_as_newer(path, f"version {FORMAT_VERSION + 1}")


def test_unknown_kind_requires_upgrade(path):
    archive.write_archive(path, {"object": ["FutureModel", {}]}, {})
    assert_rejected_as_newer(path, "'FutureModel'")


def test_unknown_key_requires_upgrade(path):
    content = read_platt_example()
    content["object"][1]["fit"]["object"][1]["future_key"] = 1
    archive.write_archive(path, content, {})
    assert_rejected_as_newer(path, "'future_key'")


def test_unknown_parameter_requires_upgrade(path):
    content = read_platt_example()
    content["object"][1]["params"]["dict"].append(["future_parameter", 1])
    archive.write_archive(path, content, {})
    assert_rejected_as_newer(path, "'future_parameter'")


class FileCreator:
    """An object that creates the file at `path` when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_load_neither_unpickles_nor_resolves_class_names(path):
    marker_path = path.with_name("marker")
    path.write_bytes(pickle.dumps(FileCreator(marker_path)))
    assert_rejected_as_corrupt(path)

    write_lda_archive(path, **{"0": np.array([FileCreator(marker_path)])})
    assert_rejected_as_corrupt(path, "0.npy")

    archive.write_archive(path, {"object": ["Path", {}]}, {})
    assert_rejected_as_newer(path, "'Path'")
    assert not marker_path.exists()


def test_members_that_decompress_beyond_file_size_raise(path):
    archive.write_archive(path, read_platt_example(), {"padding": np.zeros(10**6)})
    assert isinstance(od.load(path), od.Platt)
    with np.load(path) as stored_entries:
        entries = dict(stored_entries)
    with path.open("wb") as file:
        np.savez_compressed(file, **entries)
    assert_rejected_as_corrupt(path)


def test_array_header_with_oversized_shape_raises_before_allocation(path):
    write_lda_archive(path)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**14,)}
    )
    with zipfile.ZipFile(path, "a") as zip_file:
        zip_file.writestr("huge.npy", header.getvalue())
    assert_rejected_as_corrupt(path, "huge.npy")
