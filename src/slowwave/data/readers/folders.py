"""A folder with one subfolder of files for each class."""

import os
import unicodedata
from collections.abc import Collection
from pathlib import Path

import numpy as np

from slowwave.core.errors import InputError
from slowwave.data.records import MAX_CLASSES, Coded, check_limit

MAX_FILES = 1_000_000
STRAY_PREFIXES = (".", "__MACOSX", "@eaDir")


def find_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    files = []
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        here = Path(parent)
        if here.resolve() in (above.resolve() for above in here.parents if folder in above.parents):
            raise InputError(f"{here} is a link to a folder that contains it.")
        folders[:] = [name for name in folders if not name.startswith(STRAY_PREFIXES)]
        kept = (here / name for name in names if not name.startswith(STRAY_PREFIXES))
        files += [file for file in kept if file.suffix.lower() in suffixes]
        check_limit(folder, len(files), "files or more", MAX_FILES)
    return sorted(files)


def _raise(error: OSError) -> None:
    raise error


def folder_labels(root: Path, files: list[Path]) -> Coded:
    places = [file.relative_to(root).parts for file in files]
    for file, place in zip(files, places, strict=True):
        if len(place) == 1:
            raise InputError(f"{file} has no class: put each file in a subfolder named after it.")
    labels = Coded.of(np.array([unicodedata.normalize("NFC", place[0]) for place in places]))
    if "train" in (str(name).lower() for name in labels.values) and min(map(len, places)) > 2:
        raise InputError(f"{root} holds splits, not classes: name one, such as {root / 'train'}.")
    check_limit(root, len(labels.values), "classes", MAX_CLASSES)
    return labels


def file_names(root: Path, files: list[Path]) -> Coded:
    names = [file.relative_to(root).as_posix() for file in files]
    return Coded(np.array(names, object), np.arange(len(names)))
