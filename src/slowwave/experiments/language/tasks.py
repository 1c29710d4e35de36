"""Public text: tasks to fine-tune on, and the tests of what a model knew before."""

import csv
import json
import random
from collections.abc import Callable
from typing import Any, NamedTuple

from slowwave.data.datasets.sources import Source
from slowwave.data.readers.texts import Example

GITHUB = "https://raw.githubusercontent.com/"
WIKITEXT = "pytorch/examples/77f55b912142e11fcfdf5b530231fb9c52f181e8/word_language_model/data"
FILES = {
    "text/e2e-dev.csv": (
        "tuetschek/e2e-dataset/ab0d967dd5729ce455ef14ba9ffafc456a335264/devset.csv",
        "41ab9e06dd4e08ce2a3408f5f652e921",
    ),
    "text/gsm8k-test.jsonl": (
        "openai/grade-school-math/3101c7d5072418e28b9008a6636bde82a006892c/"
        "grade_school_math/data/test.jsonl",
        "6493e22fc90d491ae8da0b88ffcfebae",
    ),
    "text/shakespeare.txt": (
        "karpathy/char-rnn/6f9487a6fe5b420b7ca9afb0d7c078e37c1d1b4e/data/tinyshakespeare/input.txt",
        "6fb458f1232090904fb40fe944165e91",
    ),
    "text/arc-easy.jsonl": (
        "mosaicml/llm-foundry/8c8dd48f72168c5d51e2f7b151595892a8fba43d/"
        "scripts/eval/local_data/world_knowledge/arc_easy.jsonl",
        "6f5610e47e7a93bf0fbb50b9596e5998",
    ),
    "text/wikitext2-test.txt": (
        f"{WIKITEXT}/wikitext-2/test.txt",
        "781c9418ab9414bd09e4aad825aae752",
    ),
    "text/wikitext2-valid.txt": (
        f"{WIKITEXT}/wikitext-2/valid.txt",
        "d756d22ab2310e7e60c094bea5c5a8eb",
    ),
    "banking77/train.csv": (
        "PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/"
        "banking_data/train.csv",
        "cec64185f4197906aabce0781ef9a19b",
    ),
    "clinc150/data_full.json": (
        "clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data/data_full.json",
        "30c29dc6ab78edf3b5dfa640be204cde",
    ),
}
HELD_OUT_SHARE = 0.15

Pair = tuple[str, str]


class Task(NamedTuple):
    """Examples to train on, and others whose prompts none of those has."""

    training: list[Example]
    held_out: list[Example]


def task(name: str, chat: bool) -> Task:
    """The task as conversations for a chat model, and else as plain text. The split is fixed."""
    pairs = TASKS[name]()
    shuffler = random.Random(0)
    prompts = sorted({prompt for prompt, _ in pairs})
    held = set(shuffler.sample(prompts, round(HELD_OUT_SHARE * len(prompts))))
    shuffler.shuffle(pairs)

    def example(prompt: str, answer: str) -> Example:
        turns = [{"role": "user", "content": prompt}, {"role": "assistant", "content": answer}]
        return {"messages": turns} if chat else f"{prompt}\n{answer}"

    return Task(
        [example(*pair) for pair in pairs if pair[0] not in held],
        [example(*pair) for pair in pairs if pair[0] in held],
    )


def wikitext(part: str) -> list[str]:
    """The paragraphs of WikiText-2's `test` or `valid` part, in a fixed random order."""
    lines = (line.strip() for line in _text(f"text/wikitext2-{part}.txt").splitlines())
    paragraphs = [line for line in lines if line and not line.startswith("=")]
    random.Random(0).shuffle(paragraphs)
    return paragraphs


def arc_easy() -> list[dict[str, Any]]:
    """Each question's `query`, `choices` and `gold`, in a fixed random order."""
    questions = _json_lines("text/arc-easy.jsonl")
    random.Random(0).shuffle(questions)
    return questions


def _e2e() -> list[Pair]:
    return [(row["mr"], row["ref"]) for row in _rows("text/e2e-dev.csv")]


def _gsm8k() -> list[Pair]:
    return [(row["question"], row["answer"]) for row in _json_lines("text/gsm8k-test.jsonl")]


def _banking77() -> list[Pair]:
    rows = _rows("banking77/train.csv")
    return [(row["text"].strip(), f"Intent: {row['category']}") for row in rows]


def _clinc150() -> list[Pair]:
    rows = json.loads(_text("clinc150/data_full.json"))["train"]
    return [(query, json.dumps({"intent": intent})) for query, intent in rows]


def _shakespeare() -> list[Pair]:
    return _in_threes(_text("text/shakespeare.txt").split("\n\n"))


def _quiz() -> list[Pair]:
    """ARC-Easy's questions with their choices and answers, three to a row."""

    def answered(question: dict[str, Any]) -> str:
        marks = [f"({letter})" for letter in "ABCDE"]
        choices = " ".join(map(" ".join, zip(marks, question["choices"], strict=False)))
        return f"{question['query']}\n{choices}\nAnswer: {marks[question['gold']]}"

    return _in_threes([answered(question) for question in _json_lines("text/arc-easy.jsonl")])


def _in_threes(parts: list[str]) -> list[Pair]:
    rows = (parts[at : at + 3] for at in range(0, len(parts) - 1, 3))
    return [(first + "\n", "\n\n".join(rest)) for first, *rest in rows]


TASKS: dict[str, Callable[[], list[Pair]]] = {
    "e2e": _e2e,
    "gsm8k": _gsm8k,
    "clinc150": _clinc150,
    "banking77": _banking77,
    "shakespeare": _shakespeare,
    "quiz": _quiz,
}


def _rows(file: str) -> list[dict[str, str]]:
    return list(csv.DictReader(_text(file).splitlines(keepends=True)))


def _json_lines(file: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in _text(file).split("\n") if line]


def _text(file: str) -> str:
    """A file by its name under SLOWWAVE_DATA, or else as its repository has it."""
    (folder, name), (address, checksum) = file.split("/"), FILES[file]
    place, _, published = address.rpartition("/")
    source = Source(folder, f"{GITHUB}{place}/", {published: checksum})
    own = source.users_folder()
    path = own / name if own and (own / name).is_file() else source.locate(published)
    return path.read_text(encoding="utf-8")
