"""Atomic, versioned files. Arrays go in safetensors and the rest in JSON, so none runs code."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from slowwave.core.errors import InputError, StorageError

T = TypeVar("T")
PathLike = str | os.PathLike[str]
Arrays = Mapping[str, NDArray[Any]]
State = tuple[Arrays, dict[str, Any]]


def with_prefix(parts: Mapping[str, T], prefix: str) -> dict[str, T]:
    """The parts whose names begin with `prefix`, without it."""
    return {name.removeprefix(prefix): x for name, x in parts.items() if name.startswith(prefix)}


def write_atomically(path: PathLike, content: bytes | str) -> None:
    """Replace `path` in one step: after a kill or a full disk it holds the old or the new."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@dataclass(frozen=True)
class Format:
    """A kind of stored file. Each file names its kind and version, and carries a checksum.

    Files of every version up to this one are read, so their reader must know each by its fields.
    """

    kind: str
    version: int

    def save(self, path: PathLike, arrays: Arrays, fields: Mapping[str, Any]) -> None:
        """Write arrays as safetensors, with `fields` as JSON in the header."""
        packed = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        header = {"slowwave": self._encode(packed, fields)}
        write_atomically(path, safetensors.numpy.save(packed, header))

    def load(self, path: PathLike) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
        """Read back the arrays and fields of `save`."""
        path = Path(path).expanduser()
        if path.is_dir():
            raise StorageError(f"{path} is a folder, not a slowwave {self.kind} file.")
        with self._reading(path), safetensors.safe_open(path, framework="numpy") as file:
            if "slowwave" not in (header := file.metadata() or {}):
                raise StorageError(f"{path} is not a slowwave {self.kind} file.")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return arrays, self._decode(path, arrays, header["slowwave"])

    def save_json(self, path: PathLike, fields: Mapping[str, Any]) -> None:
        """Write a file that has no arrays."""
        write_atomically(path, self._encode({}, fields) + "\n")

    def load_json(self, path: PathLike) -> dict[str, Any]:
        """Read back the fields of `save_json`."""
        with self._reading(path):
            return self._decode(path, {}, Path(path).read_text(encoding="utf-8"))

    def _encode(self, arrays: Arrays, fields: Mapping[str, Any]) -> str:
        # Through JSON and back, since the checksum is of the fields as a reader will see them.
        own = json.loads(
            json.dumps({"format": self.kind, "format_version": self.version, **fields})
        )
        return json.dumps(own | {"checksum": _checksum(arrays, own)})

    def _decode(self, path: PathLike, arrays: Arrays, text: str) -> dict[str, Any]:
        fields = json.loads(text)
        kind = fields.get("format") if isinstance(fields, dict) else None
        if kind != self.kind:
            found = f": it is a slowwave {kind} file" if kind else ""
            raise StorageError(f"{path} is not a slowwave {self.kind} file{found}.")
        if (version := fields.get("format_version")) not in range(1, self.version + 1):
            raise StorageError(
                f"{path} has format version {version}, and this slowwave reads up to version "
                f"{self.version}. A newer release wrote it: upgrade slowwave."
            )
        # Files of the first release have no checksum.
        if "checksum" in fields and fields.pop("checksum") != _checksum(arrays, fields):
            raise StorageError(f"{path} is damaged: its contents do not match its checksum.")
        del fields["format"], fields["format_version"]
        return dict(fields)

    @contextmanager
    def _reading(self, path: PathLike) -> Iterator[None]:
        try:
            yield
        except (safetensors.SafetensorError, json.JSONDecodeError, UnicodeDecodeError) as error:
            raise StorageError(
                f"{path} is not a slowwave {self.kind} file, or is truncated or damaged ({error})."
            ) from error


def _checksum(arrays: Arrays, fields: Mapping[str, Any]) -> str:
    forms = {name: (array.dtype.name, array.shape) for name, array in arrays.items()}
    digest = hashlib.sha256(json.dumps([fields, forms], sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].ravel().data)
    return digest.hexdigest()
