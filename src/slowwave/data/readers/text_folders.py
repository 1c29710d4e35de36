"""A folder of text files, with one subfolder per class. It counts as a table of one column."""

import email.policy
import html
import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np

from slowwave.core.errors import InputError
from slowwave.data.encoders.text import MOST_CHARACTERS, TextColumns
from slowwave.data.readers.folders import file_names, find_files, folder_labels
from slowwave.data.readers.table.cells import as_text, column_of
from slowwave.data.readers.table.text_file import open_text
from slowwave.data.records import Layout, Options, Records

TEXT_SUFFIXES = (".txt", ".text", ".md", ".eml", "")
FILES_PER_CHUNK = 5_000
MESSAGE_BYTES = 1_000_000
MARKUP = re.compile(r"<(style|script)\b.*?(</\1>|\Z)|<[^<>]*>", re.IGNORECASE | re.DOTALL)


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
    if path.suffix.lower() == ".eml":
        return _message(path, encoding)[:MOST_CHARACTERS]
    with open_text(path, encoding) as file:
        return file.read(MOST_CHARACTERS)[:MOST_CHARACTERS]


def _message(path: Path, encoding: str) -> str:
    """An email's subject and body. Its other headers alone would fill what an encoder reads."""
    with path.open("rb") as file:
        message = email.message_from_bytes(file.read(MESSAGE_BYTES), policy=email.policy.default)
    text = ""
    if (body := message.get_body(("plain", "html"))) is not None:
        content = cast(bytes, body.get_payload(decode=True))
        try:
            text = content.decode(body.get_content_charset(encoding), "replace")
        except LookupError as error:
            raise InputError(f"{path} cannot be read: {error}.") from error
        if body.get_content_subtype() == "html":
            text = " ".join(html.unescape(MARKUP.sub(" ", text)).split())
    return f"{message.get('subject', '')}\n{text}"
