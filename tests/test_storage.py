import os

import numpy as np
import pytest

from slowwave.core.errors import StorageError
from slowwave.core.storage import Format, write_atomically

THING = Format("thing", 2)


def test_arrays_and_fields_come_back(tmp_path):
    arrays = {"transposed": np.arange(6.0).reshape(2, 3).T, "scalar": np.array(3, np.int64)}
    THING.save(tmp_path / "new" / "a", arrays, {"name": "é"})
    loaded, fields = THING.load(tmp_path / "new" / "a")
    assert fields == {"name": "é"}
    for name, array in arrays.items():
        np.testing.assert_array_equal(loaded[name], array, strict=True)


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    write_atomically(tmp_path / "a", "old")

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "a", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_replacing_keeps_permissions_and_links(tmp_path):
    (tmp_path / "real").touch(mode=0o600)
    (tmp_path / "link").symlink_to("real")
    write_atomically(tmp_path / "link", "new")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("writer", "message"),
    [(Format("other", 2), "it is a slowwave other file"), (Format("thing", 3), "newer release")],
)
def test_another_kind_or_a_newer_version_is_named(tmp_path, writer, message):
    writer.save(tmp_path / "a", {"x": np.zeros(1)}, {})
    writer.save_json(tmp_path / "b", {})
    with pytest.raises(StorageError, match=message):
        THING.load(tmp_path / "a")
    with pytest.raises(StorageError, match=message):
        THING.load_json(tmp_path / "b")


def test_a_truncated_file_is_named(tmp_path):
    THING.save(tmp_path / "a", {"x": np.zeros(100)}, {})
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes()[:-8])
    with pytest.raises(StorageError, match="truncated"):
        THING.load(tmp_path / "a")


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Format("note", 1).save("~/note", {}, {"text": "hello"})
    assert (tmp_path / "note").exists()
    assert Format("note", 1).load("~/note")[1] == {"text": "hello"}
