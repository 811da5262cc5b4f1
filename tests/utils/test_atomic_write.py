"""`save` and `save_html` replace a file atomically and preserve its metadata."""

import errno
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from support import TINY_X, TINY_Y

import oddsmith as od

pytestmark = pytest.mark.skipif(os.name != "posix", reason="requires POSIX owners, modes and pipes")


@pytest.fixture(params=["save", "save_html"])
def write_file(request, monkeypatch):
    if request.param == "save":
        return partial(od.save, od.LDA().fit(TINY_X, TINY_Y))
    monkeypatch.setattr("oddsmith._report.page.render_figures", lambda *_: {})  # Plotting is slow.
    return od.report(TINY_Y, TINY_X[:, 0] / 6).save_html


def test_failed_write_keeps_existing_file_and_names_its_path(write_file, tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "output"
    path.write_text("old")
    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space") as raised:
        write_file(path)
    assert raised.value.filename == str(path)
    assert path.read_text() == "old"
    assert os.listdir(tmp_path) == ["output"]


@pytest.mark.parametrize(
    ("relative_path", "error_type"),
    [("absent/output", FileNotFoundError), (".", IsADirectoryError)],
)
def test_error_names_destination_and_not_temporary_file(
    write_file, relative_path, error_type, tmp_path
):
    path = tmp_path / relative_path
    with pytest.raises(error_type) as raised:
        write_file(path)
    assert raised.value.filename == str(path)
    assert raised.value.filename2 is None


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="chown requires root")
def test_existing_file_keeps_owner_and_mode(write_file, tmp_path):
    path = tmp_path / "output"
    path.touch()
    os.chown(path, 1234, 5678)
    path.chmod(0o640)
    write_file(path)
    status = path.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (1234, 5678, 0o640)
    assert status.st_size > 0


def test_named_pipe_is_written_and_not_replaced(write_file, tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    # With both ends open, the test cannot block even if the pipe is replaced.
    descriptor = os.open(path, os.O_RDWR)
    with path.open("rb") as reader, ThreadPoolExecutor(1) as executor:
        content = executor.submit(reader.read)
        try:
            write_file(path)
        finally:
            os.close(descriptor)
        assert content.result().startswith((b"PK", b"<!DOCTYPE html>"))
    assert path.is_fifo()
