"""A text file, gzipped or not, in blocks of whole lines. No copy of it is made."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from slowwave.core.errors import InputError
from slowwave.data.records import check_limit

MAX_BYTES = 4_000_000_000
MAX_LINE = 50_000_000


class TextFile:
    def __init__(self, path: Path, raw: io.BufferedReader, encoding: str) -> None:
        self.path, self.size, self._raw, self._count = path, path.stat().st_size, raw, 0
        check_limit(path, self.size, "bytes", MAX_BYTES)
        self._packed = path.suffix.lower() == ".gz"
        try:
            self._text = io.TextIOWrapper(gzip.open(raw) if self._packed else raw, encoding)  # noqa: SIM115
        except LookupError as error:
            raise InputError(f"Unknown --encoding {encoding!r}.") from error

    def read(self, characters: int = 0) -> str:
        """About so many characters, up to the end of a line. At the end of the file, none."""
        block, rest = self._text.read(characters), self._text.readline(MAX_LINE + 1)
        check_limit(self.path, len(rest), "characters or more in one line", MAX_LINE)
        block = block + rest if self._count else (block + rest).removeprefix("\ufeff")
        self._count += len(block)
        if self._packed:
            # What the part so far foretells, with room for error, refuses a huge file at once.
            foretold = self._count * self.size // max(self._raw.tell(), 1) // 2
            check_limit(self.path, max(self._count, foretold), "bytes or more unpacked", MAX_BYTES)
        return block


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextFile]:
    with decoding(path, encoding), path.open("rb") as raw:
        yield TextFile(path, raw, encoding)


@contextmanager
def decoding(path: Path, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding, as in "
            "--encoding cp1252 (Excel's plain CSV) or --encoding utf-16 (its Unicode text)."
        ) from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is truncated or damaged ({error}).") from error
