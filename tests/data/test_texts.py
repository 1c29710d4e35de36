"""The reader of a language model's training text."""

import json

import pytest

from slowwave.core.errors import InputError
from slowwave.data.readers import texts
from slowwave.data.readers.texts import read_examples

TURNS = [{"role": "user", "content": "Café?"}, {"role": "assistant", "content": "Oui\u2028."}]
RECORDS = [{"text": "a"}, {"prompt": "b", "completion": "c"}, {"messages": TURNS}]
LINES = "\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS)


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.jsonl", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_examples(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (LINES, "data.jsonl"),
        (LINES, "data.txt"),
        ("\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n"), "DATA.JSONL"),
        (LINES.replace('"text"', '"id": 1, "messages": null, "Text"'), "data.jsonl"),
        (LINES + '\n{"id": 4, "text": null}\n{}', "data.jsonl"),
        (json.dumps(RECORDS, indent=2), "data.json"),
        (json.dumps([*RECORDS[:2], {"prompt": TURNS[:1], "completion": TURNS[1:]}]), "data.json"),
    ],
)
def test_the_three_forms_however_they_are_saved(read, content, name):
    assert read(content, name) == ["a", *RECORDS[1:]]


def test_plain_text_is_paragraphs_or_else_lines(read):
    assert read("a\r\nb\r\n \r\n\r\nc\r\n", "data.txt") == ["a\nb", "c"]
    assert read("\na\nb\n\n", "data.txt") == ["a", "b"]
    assert read("é".encode("utf-16"), "data.txt", encoding="utf-16") == ["é"]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (" \n", "data.txt", "has no text"),
        ("é".encode("cp1252"), "data.txt", "--encoding"),
        ("abc".encode("utf-16-le"), "data.txt", "--encoding"),
        ("a,b\n1,2", "data.csv", ".csv files are not read"),
        (LINES + '\n{"text": ', "data.jsonl", "line 4 is not JSON"),
        (LINES + '\n\n{"question": "a"}', "data.jsonl", "line 5: expected .* found question"),
        ('{"text": 5}', "data.jsonl", "must be a string"),
        ('{"text": "\\ud83d"}', "data.jsonl", "surrogate"),
        ('{"messages": [{"from": "human"}]}', "data.jsonl", "role and content"),
    ],
)
def test_faults_are_named(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(texts, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="random sample"):
        read(LINES)
