"""The public data sets: images with pixels in [0, 1], and texts."""

import gzip
import math
import struct
import tarfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from slowwave.core.errors import unknown
from slowwave.data.datasets.intents import load_banking77, load_clinc150
from slowwave.data.datasets.sources import Source, reading
from slowwave.data.samples import DataSet, Samples

MNIST = Source(
    "mnist",
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    {
        "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
        "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
        "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
    },
)
FASHION_MNIST = Source(
    "fashion-mnist",
    "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    {
        "train-images-idx3-ubyte.gz": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "train-labels-idx1-ubyte.gz": "25c81989df183df01b3e8a0aad5dffbe",
        "t10k-images-idx3-ubyte.gz": "bef4ecab320f06d8554ea6380940ec79",
        "t10k-labels-idx1-ubyte.gz": "bb300cfdad3c16e7a12a480ee83cd310",
    },
)
CIFAR_ARCHIVE = "cifar-10-binary.tar.gz"
CIFAR_10 = Source(
    "cifar-10",
    "https://www.cs.toronto.edu/~kriz/",
    {CIFAR_ARCHIVE: "c32a1d4ab5d03f1284b67883e8d87530"},
)

DIGIT_NAMES = tuple("0123456789")
FASHION_NAMES = (
    *("T-shirt", "trouser", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "ankle boot"),
)
CIFAR_NAMES = (
    *("airplane", "automobile", "bird", "cat", "deer"),
    *("dog", "frog", "horse", "ship", "truck"),
)
CIFAR_SHAPE = (3, 32, 32)


def load(name: str) -> DataSet:
    """A public data set by name. `digits` ships with scikit-learn and needs no download.

    >>> load("digits").train.x.shape
    (1347, 64)
    """
    if name not in LOADERS:
        raise unknown("data set", name, LOADERS)
    return LOADERS[name]()


def _pixels(images: NDArray[np.uint8], labels: NDArray[np.uint8]) -> Samples:
    rows = images.reshape(len(labels), -1)
    return Samples(np.divide(rows, 255, dtype=np.float32), labels.astype(np.int64))


def _read_idx(path: Path) -> NDArray[np.uint8]:
    with reading(path):
        content = gzip.decompress(path.read_bytes())
        (dimensions,) = struct.unpack_from("B", content, offset=3)
        shape = struct.unpack_from(f">{dimensions}I", content, offset=4)
        return np.frombuffer(content, np.uint8, offset=4 + 4 * dimensions).reshape(shape)


def _load_idx(source: Source, class_names: tuple[str, ...]) -> DataSet:
    def part(prefix: str) -> Samples:
        images = _read_idx(source.locate(f"{prefix}-images-idx3-ubyte.gz"))
        return _pixels(images, _read_idx(source.locate(f"{prefix}-labels-idx1-ubyte.gz")))

    return DataSet(part("train"), part("t10k"), (1, 28, 28), class_names)


def _cifar_batches() -> Iterator[tuple[Path, bytes]]:
    """The user's own batch files, however many there are, or else those of the archive."""
    folder = CIFAR_10.users_folder()
    if folder and any(folder.glob("test_batch.bin*")) and any(folder.glob("data_batch_*")):
        for path in folder.glob("*_batch*.bin*"):
            with reading(path):
                content = path.read_bytes()
                yield path, gzip.decompress(content) if path.suffix == ".gz" else content
        return
    path = CIFAR_10.locate(CIFAR_ARCHIVE)
    with reading(path), tarfile.open(path) as archive:
        for member in archive:
            if member.name.endswith(".bin") and (file := archive.extractfile(member)):
                yield path / member.name, file.read()


def _load_cifar_10() -> DataSet:
    batches = {}
    for path, content in _cifar_batches():
        with reading(path):
            records = np.frombuffer(content, np.uint8).reshape(-1, 1 + math.prod(CIFAR_SHAPE))
        batches[path.name.split(".")[0]] = records
    test = batches.pop("test_batch")
    train = np.concatenate([batches[name] for name in sorted(batches)])
    parts = (_pixels(records[:, 1:], records[:, 0]) for records in (train, test))
    return DataSet(next(parts), next(parts), CIFAR_SHAPE, CIFAR_NAMES)


def _load_digits() -> DataSet:
    from sklearn.datasets import load_digits

    x, y = load_digits(return_X_y=True)
    train, test = Samples((x / 16).astype(np.float32), y.astype(np.int64)).hold_out(0.25)
    return DataSet(train, test, (1, 8, 8), DIGIT_NAMES)


TEXTS = {"banking77": load_banking77, "clinc150": load_clinc150}
LOADERS: dict[str, Callable[[], DataSet]] = {
    "digits": _load_digits,
    "mnist": partial(_load_idx, MNIST, DIGIT_NAMES),
    "fashion-mnist": partial(_load_idx, FASHION_MNIST, FASHION_NAMES),
    "cifar-10": _load_cifar_10,
    **TEXTS,
}
