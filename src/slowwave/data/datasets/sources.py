"""Finding a data set's files: under SLOWWAVE_DATA, then in the cache, then by download."""

import os
import struct
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from slowwave.core.errors import DownloadError, StorageError

DAMAGE = (EOFError, KeyError, OSError, ValueError, struct.error, tarfile.TarError, zlib.error)


def cache_folder() -> Path:
    """Where downloads and computed features are kept: SLOWWAVE_CACHE, or the user's cache."""
    import pooch

    return Path(os.environ.get("SLOWWAVE_CACHE") or pooch.os_cache("slowwave"))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise StorageError(f"{path} is damaged ({error}). Replace or delete it.") from error


@dataclass(frozen=True)
class Source:
    """A data set's folder name, its address, and the MD5 sum of each file there."""

    name: str
    url: str
    checksums: Mapping[str, str]

    def users_folder(self) -> Path | None:
        root = os.environ.get("SLOWWAVE_DATA")
        return Path(root).expanduser() / self.name if root else None

    def locate(self, file: str) -> Path:
        """The path of one of the files. Only downloads are held to the checksum."""
        cache = cache_folder() / self.name
        for folder in (self.users_folder(), cache):
            if folder and (folder / file).is_file():
                return folder / file
        return self._download(file, cache)

    def _download(self, file: str, cache: Path) -> Path:
        import pooch

        checksum = f"md5:{self.checksums[file]}"
        try:
            # pooch writes to a temporary name, and keeps the file only if the sum matches.
            return Path(pooch.retrieve(self.url + file, checksum, fname=file, path=cache))
        except (OSError, ValueError) as error:
            raise DownloadError(
                f"Could not download {self.url}{file}: {error}\n"
                f"Put {', '.join(self.checksums)} in {self.users_folder() or cache}, or set "
                f"SLOWWAVE_DATA to a folder that has them under {self.name}/."
            ) from error
