"""One pass over a task's data: from a memory's contents to its next contents."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain

import torch
from torch import Tensor, nn

from slowwave.consolidation.activity import Activity, continued, recording
from slowwave.consolidation.batches import Inputs
from slowwave.consolidation.calling import check_labels
from slowwave.consolidation.contents import Contents, Recall
from slowwave.consolidation.entry import AT_HINT, Entry
from slowwave.consolidation.exam import Exam
from slowwave.consolidation.network import Network
from slowwave.dreaming.dreamer import Bounds
from slowwave.dreaming.statistics import Gatherer
from slowwave.errors import InputError

HEADER_BYTES = 1500
"""Room for a file's list of arrays, so that the saved file keeps within the budget too."""


def observe(
    model: nn.Module,
    batches: Iterator[tuple[Inputs, Tensor]],
    old: Contents | None,
    at: str | None,
    budget: int | None,
) -> Contents:
    first = next(batches)
    few = {name: values[:4] for name, values in first[0].items()}
    entry = old.entry if old else Entry.of(model, few, at)
    network = Network(model, entry)
    if at:
        _check_no_bypass(network, few)

    activities = continued(model, network.trace.chains, old.activities if old else {})
    unbounded = torch.full([network.features], torch.inf, dtype=torch.float32)
    bounds = old.bounds if old else Bounds(unbounded, -unbounded)
    gatherer = Gatherer(old.mixtures if old else {}, bounds, budget, _reserved(entry, activities))
    seen: Counter[int] = Counter()
    right: Counter[int] = Counter()
    with recording(model, activities):
        for inputs, labels in chain([first], batches):
            check_labels(labels, network.outputs)
            samples, scores = network.read(inputs)
            gatherer.add(samples, labels)
            seen.update(labels.tolist())
            right.update(labels[scores.argmax(1).cpu() == labels].tolist())

    activities = {name: activity for name, activity in activities.items() if activity.rows}
    recalls = dict(old.recalls) if old else {}
    contents = Contents(entry, gatherer.bounds, gatherer.finish(), recalls, activities)
    exam = Exam(contents.dreamer(seed=0), sorted(seen))
    for label, dreamt in zip(exam.classes, exam.recall(network).tolist(), strict=True):
        best = max(dreamt, recalls[label].dreamt) if label in recalls else dreamt
        recalls[label] = Recall(right[label] / seen[label], best)
    return contents


def _check_no_bypass(network: Network, inputs: Inputs) -> None:
    samples, scores = network.read(inputs)
    tolerance = max(1e-3, 4 * torch.finfo(scores.dtype).eps) * scores.abs().max()
    if (network(samples) - scores).abs().max() > tolerance:
        raise InputError(
            f"The model's scores depend on more than the input of layer {network.entry.at!r}: a "
            f"skip connection, a mask or another branch goes around it. {AT_HINT}"
        )


def _reserved(entry: Entry, activities: dict[str, Activity]) -> int:
    """The bytes that a memory needs apart from its classes."""
    bounds = 8 * int(torch.Size(entry.shape).numel())
    text = json.dumps([asdict(entry), [one.layers for one in activities.values()]])
    chains = sum(one.summary.nbytes + 150 + 25 * len(one.layers) for one in activities.values())
    return HEADER_BYTES + bounds + len(json.dumps(text)) + chains
