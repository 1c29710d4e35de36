"""Spike replay as in the 2022 paper: fixed constants, and only the mean input kept."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from slowwave.core.errors import InputError
from slowwave.data.samples import Samples
from slowwave.experiments.continual.method import Method, Task
from slowwave.experiments.continual.networks import in_batches, layer_outputs, linear_layers
from slowwave.experiments.continual.settings import ContinualSettings
from slowwave.spiking import Night, calibrate
from slowwave.spiking.replay import replay_mean


class PaperSpikeReplay(Method):
    shuffled = False

    def __init__(self, network: nn.Module, settings: ContinualSettings) -> None:
        super().__init__(network, settings)
        self.constants = settings.spike_replay
        self.reads_old_data = self.constants.calibration == "tasks-so-far"
        self.layers = linear_layers(network)

    def remember(self, task: Task) -> None:
        if task.index and self.constants.calibration == "first-task":
            return
        x = task.samples.x
        count, low, high = self.kept.get("count_and_range", (0, 0, 0))
        total = count * self.kept.get("mean", 0) + x.sum(axis=0, dtype=np.float64)
        self.kept["mean"] = (total / (count + len(x))).astype(np.float32)
        self.kept["count_and_range"] = np.array(
            [count + len(x), min(low, x.min()), max(high, x.max())], np.float64
        )
        sources = [*task.earlier, task.samples] if self.reads_old_data else [task.samples]
        peaks = peak_activations(self.network, sources)
        self.kept["scales"] = np.array(calibrate(self._weights(), peaks, self.constants.gain))

    def night(self, task: Task) -> Mapping[str, Any] | None:
        _, low, high = self.kept["count_and_range"]
        if low == high:
            raise InputError("Spike replay has nothing to replay: every input so far is 0.")
        mean = ((self.kept["mean"] - low) / (high - low)).clip(0, 1).reshape(task.shape)
        given = self.constants
        steps = given.steps + task.index * given.more_steps
        window = min(given.window, *task.shape[1:]) if given.window and mean.ndim == 3 else None
        shuffled = self.shuffled or given.shuffled
        tonight = given.model_copy(update={"steps": steps, "window": window, "shuffled": shuffled})
        result = replay_mean(
            self._weights(), self.kept["scales"].tolist(), mean, task.seed, tonight
        )
        self.wake(task, result)
        return {
            "steps": steps,
            "firing_rates": [float(counts.mean()) / steps for counts in result.spike_counts],
            "neurons_fired": [int(np.count_nonzero(counts)) for counts in result.spike_counts],
        }

    def wake(self, task: Task, night: Night) -> None:
        for layer, weights in zip(self.layers, night.weights, strict=True):
            layer.weight.detach().copy_(torch.from_numpy(weights))

    def _weights(self) -> list[NDArray[np.float32]]:
        return [layer.weight.detach().cpu().numpy() for layer in self.layers]


def peak_activations(network: nn.Module, sources: Sequence[Samples]) -> list[float]:
    """The largest value that each fully connected layer hands on, in test mode."""
    peaks = [
        [max(0.0, float(output.max())) for output in layer_outputs(network, rows)]
        for samples in sources
        for rows in in_batches(samples.x)
    ]
    return [max(layer) for layer in zip(*peaks, strict=True)]
