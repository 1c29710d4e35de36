"""A user's own method, named in an experiment file as `module:Name`."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from slowwave.core.errors import InputError

_searched: set[Path] = set()


def is_import_path(method: str) -> bool:
    return ":" in method


def search_in(folder: Path) -> None:
    """Let import paths name modules in `folder`. Installed packages still come first."""
    _searched.add(folder)
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def searched() -> list[Path]:
    return [Path(entry) for entry in sys.path if Path(entry) in _searched]


def imported(path: str) -> Any:
    try:
        return pkgutil.resolve_name(path)
    except (AttributeError, ImportError, ValueError) as error:
        raise InputError(f"Cannot import the method {path!r}: {error}.") from error


def source_files(method: str) -> list[Path]:
    """The files that define a method, or the methods joined by `+`, if they are the user's."""
    modules = [part.partition(":")[0] for part in method.split("+") if is_import_path(part)]
    return [Path(imported(module).__file__) for module in modules]


def loose_files(method: str) -> list[Path]:
    """Those that are single modules beside an experiment file, which other machines lack."""
    return [path for path in source_files(method) if path.parent in _searched]
