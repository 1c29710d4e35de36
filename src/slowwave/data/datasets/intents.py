"""Two public sets of customers' queries, labelled by intent. Their samples are texts."""

import csv
import json
from collections.abc import Sequence

import numpy as np

from slowwave.data.datasets.sources import Source, reading
from slowwave.data.samples import DataSet, Samples

GITHUB = "https://raw.githubusercontent.com"
BANKING77 = Source(
    "banking77",
    f"{GITHUB}/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b"
    "/banking_data/",
    {
        "train.csv": "cec64185f4197906aabce0781ef9a19b",
        "test.csv": "8dcd9dc31b686c75ec1f24bf23c140cb",
    },
)
CLINC150 = Source(
    "clinc150",
    f"{GITHUB}/clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data/",
    {"data_full.json": "30c29dc6ab78edf3b5dfa640be204cde"},
)


def load_banking77() -> DataSet:
    parts = []
    for path in map(BANKING77.locate, ("train.csv", "test.csv")):
        with reading(path), path.open(encoding="utf-8-sig", newline="") as file:
            parts.append([(row["text"], row["category"]) for row in csv.DictReader(file)])
    with reading(path.parent):
        return _labelled(*parts)


def load_clinc150() -> DataSet:
    """The 150 intents, without the queries that are out of scope."""
    path = CLINC150.locate("data_full.json")
    with reading(path):
        parts = json.loads(path.read_bytes())
        return _labelled(parts["train"], parts["test"])


def _labelled(train: Sequence[Sequence[str]], test: Sequence[Sequence[str]]) -> DataSet:
    numbers = {name: n for n, name in enumerate(sorted({intent for _, intent in train}))}

    def samples(queries: Sequence[Sequence[str]]) -> Samples:
        texts, intents = zip(*queries, strict=True)
        return Samples(np.array(texts, object), np.array([numbers[name] for name in intents]))

    return DataSet(samples(train), samples(test), (), tuple(numbers))
