"""Features of a whole data set, computed once and kept in the cache folder."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from slowwave.core.storage import Format
from slowwave.data.datasets.sources import cache_folder

FEATURES = Format("features", 1)


@contextmanager
def features_file(backbone: str, inputs: Iterable[bytes | memoryview]) -> Iterator[Path]:
    """Where the features of these inputs belong. One process at a time is in the block, so that
    of several that want the same features, one computes and the others wait."""
    key = hashlib.sha256()
    for content in inputs:
        key.update(content)
    for file in sorted(file for file in Path(backbone).glob("*") if file.is_file()):
        key.update(file.read_bytes())
    path = cache_folder() / "features" / f"{key.hexdigest()[:32]}.safetensors"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        yield path
