"""What a lesson trains on: its own rows, mixed with dreams of everything known before."""

from collections.abc import Iterator

import torch
from torch import Tensor

from slowwave.consolidation import Memory
from slowwave.data.encoders.encoder import InputEncoder

BATCH_SIZE = 256
POOL_BATCHES = 128
POOL_VALUES = 1 << 23
LEAST_WEIGHT = 0.2
"""However few its rows, a class is sampled as if it had this share of the average class's."""


def training_batches(
    x: Tensor, y: Tensor, memory: Memory, encoder: InputEncoder, seed: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Endless batches, with the classes in about the shares that all the data together would give.

    `encoder` is the one from before this lesson, whose categories the dreams can have.
    """
    generator = torch.Generator().manual_seed(seed)
    counts = torch.tensor(list(memory.counts.values()), dtype=torch.float64)
    taught = set(y.bincount().nonzero().flatten().tolist())
    least = LEAST_WEIGHT * (len(y) + float(counts.sum())) / len(taught | set(memory.classes))
    weights = torch.cat([counts.clamp(min=least), torch.tensor([max(len(y), least * len(taught))])])
    pool = BATCH_SIZE * max(1, min(POOL_BATCHES, POOL_VALUES // (BATCH_SIZE * x.shape[1])))
    dreamer = memory.dreamer(seed) if memory.classes else None
    waiting = torch.empty(0, dtype=torch.long)
    while True:
        sources = torch.multinomial(weights, pool, replacement=True, generator=generator)
        *dreamt, real = sources.bincount(minlength=len(weights)).tolist()
        while len(waiting) < real:
            waiting = torch.cat([waiting, torch.randperm(len(y), generator=generator)])
        rows, waiting = waiting[:real], waiting[real:]
        samples, labels = [x[rows]], [y[rows]]
        for label, count in zip(memory.classes, dreamt, strict=True):
            if dreamer and count:
                samples.append(
                    torch.from_numpy(encoder.snap(dreamer.of_class(label, count).numpy()))
                )
                labels.append(torch.full([count], label))
        order = torch.randperm(pool, generator=generator).view(-1, BATCH_SIZE)
        yield from zip(torch.cat(samples)[order], torch.cat(labels)[order], strict=True)
