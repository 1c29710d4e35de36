"""One pass over a task's data: from a memory's contents to its next contents."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from itertools import chain

import torch
from torch import Tensor, nn

from slowwave.consolidation.class_memory import Contents, Recall
from slowwave.consolidation.evaluation import Exam
from slowwave.core.errors import InputError
from slowwave.dreaming.gaussian.fit import Gatherer, Statistics
from slowwave.dreaming.token_sets import GIST_TOKENS, gists_and_details
from slowwave.models.activity import Activity, continued, recording
from slowwave.models.batches import Inputs
from slowwave.models.entry import AT_HINT, Entry
from slowwave.models.forward import check_labels
from slowwave.models.split import Network

HEADER_BYTES = 1500
"""Room for a file's list of arrays, so that the saved file keeps within the budget too."""

WIDEST_WHOLE_TOKENS = 4096
"""Up to so many numbers a sample, a memory can afford to keep each token in its place."""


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
        samples, scores = network.read(few)
        _check_no_bypass(network, samples, scores)
        if not old and _takes_a_set_of_tokens(network, samples):
            entry = replace(entry, tokens=True)
            network = Network(model, entry)

    activities = continued(model, network.trace.chains, old.activities if old else {})
    gather = partial(
        Gatherer, budget=budget, reserved=_reserved(entry, activities), ways=1 + entry.tokens
    )
    gatherer = gather(old.statistics if old else Statistics.empty(entry.remembered))
    detailer = None
    if entry.tokens:
        detailer = gather(old.details if old and old.details else Statistics.empty(entry.shape[1]))
    seen: Counter[int] = Counter()
    right: Counter[int] = Counter()
    generator = torch.Generator().manual_seed(0)
    with recording(model, activities):
        for inputs, labels in chain([first], batches):
            check_labels(labels, network.outputs)
            samples, scores = network.read(inputs)
            if detailer:
                samples, details = gists_and_details(samples.view(-1, *entry.shape), generator)
                detailer.add(details.flatten(0, 1), labels.repeat_interleave(details.shape[1]))
            gatherer.add(samples, labels)
            seen.update(labels.tolist())
            right.update(labels[scores.argmax(1).cpu() == labels].tolist())

    activities = {name: activity for name, activity in activities.items() if activity.rows}
    recalls = dict(old.recalls) if old else {}
    contents = Contents(
        entry, gatherer.finish(), detailer.finish() if detailer else None, recalls, activities
    )
    exam = Exam(contents.dreamer(seed=0), sorted(seen))
    for label, dreamt in zip(exam.classes, exam.recall(network).tolist(), strict=True):
        best = max(dreamt, recalls[label].dreamt) if label in recalls else dreamt
        recalls[label] = Recall(right[label] / seen[label], best)
    return contents


def _check_no_bypass(network: Network, samples: Tensor, scores: Tensor) -> None:
    if _differ(network(samples), scores):
        raise InputError(
            f"The model's scores depend on more than the input of layer {network.entry.at!r}: a "
            f"skip connection, a mask or another branch goes around it. {AT_HINT}"
        )


def _takes_a_set_of_tokens(network: Network, samples: Tensor) -> bool:
    """Whether the scores depend on what is in each row of a sample, and not on the rows' order."""
    shape = network.entry.shape
    if len(shape) != 2 or shape[0] <= GIST_TOKENS or network.features <= WIDEST_WHOLE_TOKENS:
        return False
    generator = torch.Generator().manual_seed(0)
    samples = samples.view(-1, *shape)
    # With noise, even a sample whose rows are all alike has an order.
    samples = samples + samples.std() / 2 * torch.randn(samples.shape, generator=generator)
    order = [0, *(1 + torch.randperm(shape[0] - 1, generator=generator)).tolist()]
    scores = network(samples)
    return _differ(network(samples.flip(2)), scores) and not _differ(
        network(samples[:, order]), scores
    )


def _differ(found: Tensor, scores: Tensor) -> bool:
    tolerance = max(1e-3, 4 * torch.finfo(scores.dtype).eps) * scores.abs().max()
    return bool((found - scores).abs().max() > tolerance)


def _reserved(entry: Entry, activities: dict[str, Activity]) -> int:
    """The bytes that a memory needs apart from its classes."""
    bounds = 8 * entry.remembered
    for_details = HEADER_BYTES + 8 * entry.shape[1] if entry.tokens else 0
    text = json.dumps([asdict(entry), [one.layers for one in activities.values()]])
    chains = sum(one.summary.nbytes + 150 + 25 * len(one.layers) for one in activities.values())
    return HEADER_BYTES + bounds + for_details + len(json.dumps(text)) + chains
