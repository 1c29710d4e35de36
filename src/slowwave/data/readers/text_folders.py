"""A folder of text files, with one subfolder per class. It counts as a table of one column."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from slowwave.core.errors import InputError
from slowwave.data.encoders.text import MOST_CHARACTERS, TextColumns
from slowwave.data.readers.folders import file_names, find_files, folder_labels
from slowwave.data.readers.table.cells import as_text, column_of
from slowwave.data.readers.table.text_file import open_text
from slowwave.data.records import Layout, Options, Records

TEXT_SUFFIXES = (".txt", ".text", ".md", ".eml", "")
FILES_PER_CHUNK = 5_000


def read_texts(
    folder: Path, layout: Layout | None, options: Options, labelled: bool
) -> Iterator[Records]:
    layout = layout or Layout("table", columns=["text"], texts=["text"])
    if not layout.reads_text_alone:
        raise InputError(f"The model reads the columns of a table, and {folder} is a folder.")
    if not (files := find_files(folder, TEXT_SUFFIXES)):
        raise InputError(f"{folder} has no text files (.txt, .text, .md, .eml, or no extension).")
    labels = folder_labels(folder, files) if labelled else None
    texts = TextColumns(layout, options.backbone)
    for start in range(0, len(files), FILES_PER_CHUNK):
        rows = slice(start, start + FILES_PER_CHUNK)
        column = column_of([_beginning(file, options.encoding) for file in files[rows]])
        features = texts.features(as_text(column))
        yield Records(
            texts.noted_in(layout),
            np.empty((len(features), 0)),
            labels=labels and labels.take(rows),
            texts=[features],
            kept={"file": file_names(folder, files[rows])},
        )


def _beginning(path: Path, encoding: str) -> str:
    with open_text(path, encoding) as file:
        return file.read(MOST_CHARACTERS)[:MOST_CHARACTERS]
