"""A language model's training text: plain text, or JSON Lines of documents or dialogues."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from slowwave.core.errors import InputError, listed
from slowwave.core.storage import PathLike

Example = str | Mapping[str, Any]
"""A document, `{"prompt": ..., "completion": ...}` or `{"messages": [...]}`."""

MAX_BYTES = 1_000_000_000
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
UNREAD = (".csv", ".tsv", ".xls", ".xlsx", ".parquet", ".arrow", ".gz", ".zip", ".pdf", ".docx")
FORMS = '"text", or "prompt" and "completion", or "messages"'


def read_examples(path: PathLike, encoding: str = "utf-8") -> list[Example]:
    """A file's examples. Those of plain text are its paragraphs, or its lines if it has none."""
    path = Path(path).expanduser()
    text = _text_of(path, encoding)
    if path.suffix.lower() in JSON_SUFFIXES or re.match(r'\s*\{\s*"', text):
        examples = [as_example(record, f"{path}, {place}") for place, record in _json(path, text)]
    else:
        parts = re.split(r"\n\s*\n", text.strip())
        examples = [part.strip() for part in (parts if len(parts) > 1 else text.split("\n"))]
    if not (examples := [example for example in examples if example]):
        raise InputError(f"{path} has no text.")
    return examples


def as_example(record: Any, place: str) -> Example:
    """One record in one of the three forms, or an error that names its `place`."""
    if isinstance(record, str):
        return _string(record, "the text", place)
    if not isinstance(record, Mapping):
        raise InputError(f"{place}: expected an object with {FORMS}, not {record!r:.60}.")
    fields = _fields(record)
    if "messages" in fields:
        return {"messages": _messages(fields["messages"], place)}
    if "prompt" in fields and "completion" in fields:
        prompt, completion = fields["prompt"], fields["completion"]
        if isinstance(prompt, list) and isinstance(completion, list):
            return {"messages": _messages(prompt + completion, place)}
        return {key: _string(fields[key], f'"{key}"', place) for key in ("prompt", "completion")}
    if "text" in fields:
        return _string(fields["text"], '"text"', place)
    if not fields or record.get("text", "") is None:  # an empty row, as a data frame writes it
        return ""
    raise InputError(f"{place}: expected {FORMS}, and found {listed([*fields])}.")


def _fields(record: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).strip().lower(): value for key, value in record.items() if value is not None}


def _messages(messages: Any, place: str) -> list[dict[str, Any]]:
    listing = isinstance(messages, list) and all(isinstance(one, Mapping) for one in messages)
    turns = [_fields(message) for message in messages] if listing else []
    if not turns or not all(
        "role" in turn and {"content", "tool_calls"} & {*turn} for turn in turns
    ):
        raise InputError(f'{place}: "messages" must be a list of objects with a role and content.')
    for turn in turns:
        turn["role"] = _string(turn["role"], "a role", place).strip().lower()
        turn["content"] = _string(turn.get("content", ""), "a message's content", place)
    return turns


def _string(value: Any, what: str, place: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{place}: {what} must be a string, not {value!r:.60}.")
    if re.search(r"[\ud800-\udfff]", value):
        raise InputError(f"{place}: {what} has half of a surrogate pair, which is no character.")
    return value


def _json(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """The values in `text`, one after another, or the items of the one array that it is."""
    decode, blank = json.JSONDecoder().raw_decode, re.compile(r"\S")
    end, counted, line = 0, 0, 1
    while found := blank.search(text, end):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        try:
            value, end = decode(text, counted)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno} is not JSON: {error.msg}.") from None
        except RecursionError:
            raise InputError(f"{path}, line {line} is nested too deeply.") from None
        if isinstance(value, list) and not blank.search(text, end):
            yield from ((f"item {index}", item) for index, item in enumerate(value, 1))
        else:
            yield f"line {line}", value


def _text_of(path: Path, encoding: str) -> str:
    if not path.is_file():
        raise InputError(f"{path} is a folder." if path.is_dir() else f"{path} does not exist.")
    if path.suffix.lower() in UNREAD:
        raise InputError(
            f"{path}: {path.suffix} files are not read. Use plain text, or JSON Lines with {FORMS}."
        )
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is over {MAX_BYTES:,} bytes. A night reads only some thousands of examples: "
            "give it a random sample."
        )
    advice = "Name its encoding, such as --encoding cp1252 or --encoding utf-16."
    try:
        text = path.read_text(encoding=encoding).removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}.") from None
    except UnicodeError:
        raise InputError(f"{path} is not {encoding} text. {advice}") from None
    if "\0" in text:
        raise InputError(f"{path} is not {encoding} text. {advice}")
    return text
