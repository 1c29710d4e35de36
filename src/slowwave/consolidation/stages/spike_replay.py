"""The stage that runs a model's chains of `Linear` layers as spiking networks."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from slowwave.consolidation.objectives.classes import ClassObjective
from slowwave.consolidation.stages.base import StageContext, StageOutcome
from slowwave.core.checks import whole_number
from slowwave.core.errors import InputError
from slowwave.models.activity import Activity
from slowwave.models.split import Split, layer_of

CONSTANTS = ("input_rate", "gain", "thresholds", "inc", "dec")


@dataclass(frozen=True, kw_only=True)
class SpikeReplay:
    """The rule of Tadros et al. (2022) on each chain of `Linear` layers. Biases take no part.

    By default it tunes itself on dreams, in `naps` short naps. Given the five constants from
    `input_rate` to `dec`, it runs one night with those instead, driven by the mean input alone.

    Args:
        naps: How many naps to take when tuning.
        input_rate: The firing rate of an input whose mean is at the top of its range, in hertz.
        gain: Scales each layer's input, as in `slowwave.spiking.calibrate`.
        thresholds: One for all layers, or one for each layer of a chain.
        inc: The rise of a weight whose input fired with its neuron.
        dec: The fall of a weight whose input did not.
        decay: The share of a potential that is left after a step.
        steps: The length of the night.
        window: For square images, the side of the patch that is live at each step.
    """

    name: ClassVar[str] = "spike replay"
    naps: int = 150
    input_rate: float | None = None
    gain: float | None = None
    thresholds: float | Sequence[float] | None = None
    inc: float | None = None
    dec: float | None = None
    decay: float = 0.999
    steps: int = 15_000
    window: int | None = None

    def __post_init__(self) -> None:
        missing = [name for name in CONSTANTS if getattr(self, name) is None]
        customised = (self.decay, self.steps, self.window) != (
            SpikeReplay.decay,
            SpikeReplay.steps,
            None,
        )
        if missing and (customised or len(missing) < len(CONSTANTS)):
            raise InputError(f"A night with fixed constants also needs {', '.join(missing)}.")
        whole_number("naps", self.naps)

    def run(self, context: StageContext) -> StageOutcome:
        objective = context.objective
        if not isinstance(objective, ClassObjective):
            raise InputError("Spike replay is a stage for classifiers.")
        split, chains = objective.split, []
        reasons: dict[str, str] = {}
        for layers in split.trace.chains:
            if np.ndim(self.thresholds) and np.size(self.thresholds) != len(layers):  # type: ignore[arg-type]
                reason = f"in a chain of {len(layers)} layers, which needs as many thresholds"
                reasons |= dict.fromkeys(layers, reason)
            elif any(map(split.may_change, split.weights(layers))):
                chains.append(Activity(split, layers, objective.test.dreams))
        left_out = _unchained(split) | reasons | split.left_out
        found = {"chains": [chain.layers for chain in chains]}
        if self.thresholds is not None:
            for chain in chains:
                self._fixed_night(split, chain, context.seed)
            constants = {name: value for name, value in asdict(self).items() if name != "naps"}
            return StageOutcome(found | constants, left_out)

        from slowwave.consolidation.stages.spike_search import Naps  # Numba is slow to import.

        kept = Naps(objective.training, chains, context.seed).take(self.naps) if chains else 0
        return StageOutcome(found | {"naps": self.naps, "naps_kept": kept}, left_out)

    def _fixed_night(self, split: Split, chain: Activity, seed: int) -> None:
        from slowwave.spiking import calibrate
        from slowwave.spiking.replay import replay_mean

        weights = split.weights(chain.layers)
        precision = torch.promote_types(weights[0].dtype, torch.float32)
        matrices = [weight.detach().to("cpu", precision).numpy() for weight in weights]
        scales = calibrate(matrices, chain.peaks, self.gain or 0)
        mean = chain.mean.numpy()
        if self.window and (side := math.isqrt(len(mean))) ** 2 == len(mean):
            mean = mean.reshape(side, side)
        result = replay_mean(matrices, scales, mean, seed, self)
        for weight, matrix in zip(weights, result.weights, strict=True):
            if split.may_change(weight):
                weight.copy_(torch.from_numpy(matrix))


def _unchained(split: Split) -> dict[str, str]:
    """The layers with weights that are in no chain, each with the reason."""
    chained = {name for chain in split.trace.chains for name in chain}
    reasons = {}
    for name in dict.fromkeys(map(layer_of, split.parameters)):
        layer = split.model.get_submodule(name)
        if not isinstance(layer, nn.Linear):
            reasons[name] = f"not a Linear layer ({type(layer).__name__})"
        elif name not in chained:
            reasons[name] = "not in a chain of Linear layers"
    return reasons
