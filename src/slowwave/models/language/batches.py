"""Users' text, as strings, records or a Trainer's batches, as passages."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch.utils.data import IterableDataset

from slowwave.core.errors import InputError
from slowwave.data.readers.texts import as_example
from slowwave.dreaming.text import Passage, shuffled
from slowwave.models.batches import Adapter
from slowwave.models.language.forward import CausalModel
from slowwave.models.language.tokens import Tokens, pieces

IGNORED_LABEL = -100
LONGEST = 512
"""Longer examples are cut into pieces of so many tokens."""
MOST_PIECES = 4
"""Of one example. Its other pieces are taken only if there is too little other text."""
MOST_CHARACTERS = 1 << 20
"""Of a longer document, one stretch is read. A tokenizer takes about 100 bytes for each."""


def read_passages(
    data: Any, adapter: Adapter | None, model: CausalModel, tokens: Tokens, size: int, seed: int
) -> list[Passage]:
    """Different passages in random order, with about `size` tokens in all if the data has them.

    A list or a Dataset is sampled. Of anything else, only the beginning is read.
    """
    chosen: dict[bytes, Passage] = {}
    spare, total = [], 0

    def take(passages: Iterable[Passage]) -> None:
        nonlocal total
        for passage in passages:
            if total >= size:
                return
            lowest, highest = int(passage.tokens.min()), int(passage.tokens.max())
            if lowest < 0 or highest >= model.vocabulary:
                raise InputError(
                    f"The text has token {lowest if lowest < 0 else highest}, and the model has "
                    f"{model.vocabulary:,} tokens. Is this the model's own tokenizer?"
                )
            if chosen.setdefault(passage.tokens.numpy().tobytes(), passage) is passage:
                total += len(tokens.after_opening(passage).positions)

    for index, item in islice(_items(data, seed), size):
        item = adapter(item) if adapter else item
        for example in _examples(item, f"Item {index}", tokens, min(LONGEST, model.context), seed):
            example = shuffled(example, seed)
            take(example[:MOST_PIECES])
            spare += example[MOST_PIECES:]
        if total >= size:
            break
    take(spare)
    if not chosen:
        raise InputError("The data has no text, or all of its labels are -100.")
    return shuffled([*chosen.values()], seed)


def _items(data: Any, seed: int) -> Iterator[tuple[int, Any]]:
    if isinstance(data, Mapping):
        return enumerate([data])
    indexed = hasattr(data, "__getitem__") and hasattr(data, "__len__")
    if isinstance(data, str | bytes) or not (indexed or isinstance(data, Iterable)):
        raise InputError(
            "The data must be a list of strings or records, a Dataset, or batches with input_ids, "
            f"not {type(data).__name__}."
        )
    if hasattr(data, "iloc"):
        data = data.to_dict("records") if data.ndim == 2 else data.tolist()
    if not indexed or isinstance(data, IterableDataset):
        return enumerate(data)
    order = np.random.default_rng(seed).permutation(len(data))
    return ((int(index), data[int(index)]) for index in order)


def _examples(
    item: Any, place: str, tokens: Tokens, longest: int, seed: int
) -> Iterator[list[Passage]]:
    if isinstance(item, torch.Tensor):
        item = {"input_ids": item}
    if isinstance(item, Mapping) and "input_ids" in item:
        yield from _tokenised(item, place, longest)
        return
    several = isinstance(item, Sequence) and all(isinstance(one, str) for one in item)
    for record in item if several and not isinstance(item, str) else [item]:
        if example := as_example(record, place):
            if isinstance(example, str) and len(example) > MOST_CHARACTERS:
                start = np.random.default_rng(seed).integers(len(example) - MOST_CHARACTERS)
                example = example[start : start + MOST_CHARACTERS]
            yield [*tokens.passages(example, longest)]


def _tokenised(batch: Mapping[str, Any], place: str, longest: int) -> Iterator[list[Passage]]:
    """One row or several, padded on either side or not at all, or packed with `position_ids`."""
    names = ("input_ids", "attention_mask", "labels", "position_ids")
    columns = {name: _rows(batch[name]) for name in names if batch.get(name) is not None}
    for index, ids in enumerate(columns["input_ids"]):
        row = {name: rows[index % len(rows)] for name, rows in columns.items()}
        if ids.is_floating_point() or any(values.shape != ids.shape for values in row.values()):
            raise InputError(
                f"{place}: input_ids must be whole numbers, with one label and one place in the "
                "attention_mask for each."
            )
        real = row.get("attention_mask", torch.ones_like(ids)) != 0
        counted = (row.get("labels", ids) != IGNORED_LABEL)[real]
        starts = (row.get("position_ids", torch.ones_like(ids))[real] == 0).nonzero()[:, 0]
        parts = (values.tensor_split(starts) for values in (ids[real].long(), counted))
        for own, counts in zip(*parts, strict=True):
            yield [*pieces(own, counts, longest)]


def _rows(values: Any) -> list[torch.Tensor]:
    nested = len(values) and hasattr(values[0], "__len__") and getattr(values[0], "ndim", 1)
    return [torch.as_tensor(row).cpu() for row in (values if nested else [values])]
