"""What spike replay needs to know about each chain of `Linear` layers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor, nn


@dataclass
class Activity:
    """The input of a chain over all observations, and its layers' peaks in the latest one."""

    layers: list[str]
    rows: int
    peaks: list[float]
    summary: Tensor  # float32 rows: the mean, the lowest and the highest input

    def scaled(self, values: Tensor) -> Tensor:
        """An input to the chain, mapped to [0, 1] by the observed range."""
        low, high = self.summary[1], self.summary[2]
        return ((values - low) / (high - low)).nan_to_num(0, 0, 0).clamp(0, 1)

    def note(self, depth: int, _: nn.Module, args: tuple[Tensor, ...], output: Tensor) -> None:
        if not output.numel():  # an expert that got no sample of this batch
            return
        self.peaks[depth] = max(self.peaks[depth], float(output.max()))
        if depth == 0:
            rows = args[0].reshape(-1, args[0].shape[-1]).float()
            mean, low, high = self.summary
            self.rows += len(rows)
            mean = mean.lerp(rows.mean(0).cpu(), len(rows) / self.rows)
            low, high = low.minimum(rows.amin(0).cpu()), high.maximum(rows.amax(0).cpu())
            self.summary = torch.stack([mean, low, high])


def continued(
    model: nn.Module, chains: Sequence[list[str]], known: Mapping[str, Activity]
) -> dict[str, Activity]:
    """Fresh records for the chains, by first layer, that go on from the known ones."""
    activities = {}
    for layers in chains:
        width = model.get_submodule(layers[0]).get_parameter("weight").shape[1]
        empty = torch.tensor([[0], [torch.inf], [-torch.inf]]).float().repeat(1, width)
        old = known.get(layers[0])
        if old is None or old.summary.shape != empty.shape:
            old = Activity(layers, 0, [], empty)
        activities[layers[0]] = replace(old, layers=layers, peaks=[0.0] * len(layers))
    return activities


@contextmanager
def recording(model: nn.Module, activities: Mapping[str, Activity]) -> Iterator[None]:
    """Note every forward pass of the block in `activities`."""
    with ExitStack() as stack:
        for activity in activities.values():
            for depth, name in enumerate(activity.layers):
                hook = partial(activity.note, depth)
                stack.enter_context(model.get_submodule(name).register_forward_hook(hook))
        yield
