import json
import os
from contextlib import suppress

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


def test_no_flipped_bit_changes_what_is_read(tmp_path):
    path, arrays = tmp_path / "a", {"x": np.arange(4, dtype=np.int32), "y": np.ones((2, 1))}
    THING.save(path, arrays, {"rate": 0.25})
    whole = path.read_bytes()
    for bit in range(8 * len(whole)):
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        with suppress(StorageError):
            loaded, fields = THING.load(path)
            np.testing.assert_equal((loaded, fields["rate"]), (arrays, 0.25))


def test_json_may_be_laid_out_anew_but_not_changed(tmp_path):
    path = tmp_path / "a"
    THING.save_json(path, {"recall": {10: 0.5, 9: 1e-9}})
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True))
    assert THING.load_json(path) == {"recall": {"10": 0.5, "9": 1e-9}}
    path.write_text(path.read_text().replace("0.5", "0.7"))
    with pytest.raises(StorageError, match="checksum"):
        THING.load_json(path)


def test_an_earlier_version_is_read(tmp_path):
    Format("thing", 1).save(tmp_path / "a", {}, {"name": "old"})
    assert THING.load(tmp_path / "a") == ({}, {"name": "old"})


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Format("note", 1).save("~/note", {}, {"text": "hello"})
    assert (tmp_path / "note").exists()
    assert Format("note", 1).load("~/note")[1] == {"text": "hello"}
