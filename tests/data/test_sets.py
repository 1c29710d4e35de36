import gzip
import hashlib
import io
import struct
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from slowwave.core.errors import DownloadError, StorageError
from slowwave.data import sets
from slowwave.data.datasets.sources import Source
from slowwave.data.samples import Samples


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A folder that is served on loopback, its address, and an empty cache."""
    served = tmp_path / "served"
    served.mkdir()
    monkeypatch.setenv("SLOWWAVE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("SLOWWAVE_DATA", raising=False)
    handler = partial(SimpleHTTPRequestHandler, directory=served)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield served, f"http://127.0.0.1:{http.server_port}/"
        http.shutdown()


def md5(content):
    return hashlib.md5(content).hexdigest()


def test_the_users_folder_comes_first_then_the_cache_then_the_server(server, tmp_path, monkeypatch):
    served, url = server
    (served / "a").write_bytes(b"served")
    source = Source("set", url, {"a": md5(b"served")})
    assert source.locate("a").read_bytes() == b"served"
    (served / "a").unlink()
    assert source.locate("a") == tmp_path / "cache" / "set" / "a"
    (tmp_path / "own" / "set").mkdir(parents=True)
    (tmp_path / "own" / "set" / "a").write_bytes(b"own")
    monkeypatch.setenv("SLOWWAVE_DATA", str(tmp_path / "own"))
    assert source.locate("a").read_bytes() == b"own"


@pytest.mark.parametrize("content", [None, b"corrupt"])
def test_a_bad_download_caches_nothing_and_says_what_to_put_where(server, tmp_path, content):
    served, url = server
    if content:
        (served / "a").write_bytes(content)
    with pytest.raises(DownloadError) as error:
        Source("set", url, {"a": md5(b"right"), "b": ""}).locate("a")
    assert f"Put a, b in {tmp_path / 'cache' / 'set'}" in str(error.value)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_cifar_10_is_read_from_the_downloaded_archive(server, monkeypatch):
    served, url = server
    with tarfile.open(served / sets.CIFAR_ARCHIVE, "w:gz") as archive:
        for label, name in [(2, "data_batch_2"), (7, "test_batch"), (1, "data_batch_1")]:
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}.bin")
            member.size = 3073
            archive.addfile(member, io.BytesIO(bytes([label] + [255] * 1024 + [0] * 2048)))
    checksums = {sets.CIFAR_ARCHIVE: md5((served / sets.CIFAR_ARCHIVE).read_bytes())}
    monkeypatch.setattr(sets, "CIFAR_10", replace(sets.CIFAR_10, url=url, checksums=checksums))
    data = sets.load("cifar-10")
    assert (data.train.y.tolist(), data.test.y.tolist()) == ([1, 2], [7])
    assert data.test.x.reshape(data.shape).mean(axis=(1, 2)).tolist() == [1, 0, 0]


def test_a_damaged_file_is_named(tmp_path, monkeypatch):
    (tmp_path / "mnist").mkdir()
    too_short = gzip.compress(struct.pack(">4I", 2051, 5, 28, 28) + bytes(100))
    for name in sets.MNIST.checksums:
        (tmp_path / "mnist" / name).write_bytes(too_short)
    monkeypatch.setenv("SLOWWAVE_DATA", str(tmp_path))
    with pytest.raises(StorageError, match=r"train-images-idx3-ubyte\.gz is damaged"):
        sets.load("mnist")


@pytest.mark.parametrize(
    ("name", "rows", "first_labels"),
    [("mnist", 60_000, [5, 0, 4]), ("fashion-mnist", 60_000, [9, 0, 0]), ("cifar-10", 10_000, [])],
)
def test_the_real_sets(shared, name, rows, first_labels):
    data = sets.load(name)
    assert data.train.x.shape == (rows, np.prod(data.shape))
    assert len(data.test.y) == 10_000
    assert (data.train.x.min(), data.train.x.max()) == (0, 1)
    assert data.train.y[: len(first_labels)].tolist() == first_labels


def test_holding_out_splits_each_class_and_never_empties_one():
    labels = np.repeat([0, 1, 2], [40, 8, 1])
    rest, held = Samples(np.arange(49)[:, None], labels).hold_out(0.75)
    assert np.bincount(rest.y).tolist() == [10, 2, 1]
    assert sorted([*rest.x[:, 0], *held.x[:, 0]]) == list(range(49))
