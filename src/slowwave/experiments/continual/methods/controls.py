"""Parts of spike replay, and stand-ins for it that can revive nothing."""

import numpy as np
import torch
from numpy.typing import NDArray

from slowwave.data.samples import concatenate
from slowwave.experiments.continual.method import Method, Task
from slowwave.experiments.continual.methods.spike_replay import PaperSpikeReplay
from slowwave.experiments.continual.networks import layer_outputs, scores
from slowwave.spiking import Night

SAMPLES_PER_TASK = 500


class CentreLogits(Method):
    """Changes no weight, and subtracts each output's mean. It is given old data to measure that."""

    reads_old_data = True
    is_probed = False

    def remember(self, task: Task) -> None:
        seen = concatenate(t.take(slice(SAMPLES_PER_TASK)) for t in (*task.earlier, task.samples))
        outputs = scores(self.network, seen.x).numpy()
        self.kept = {"mean": outputs.mean(axis=0), "deviation": outputs.std(axis=0)}

    def predict(self, x: NDArray[np.float32]) -> NDArray[np.int64]:
        best: NDArray[np.int64] = self.balanced(scores(self.network, x).numpy()).argmax(axis=1)
        return best

    def balanced(self, outputs: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asarray(outputs - self.kept["mean"])


class RescaleLogits(CentreLogits):
    """Also divides each output by its standard deviation."""

    def balanced(self, outputs: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asarray(super().balanced(outputs) / self.kept["deviation"].clip(min=1e-12))


class AlteredNight(PaperSpikeReplay):
    is_probed = False


class SilenceLoudest(AlteredNight):
    """Discards the night, and cuts the inputs of as many hidden neurons as fired in it: those
    that are most active on the current task."""

    def wake(self, task: Task, night: Night) -> None:
        hidden = layer_outputs(self.network, task.samples.x[:SAMPLES_PER_TASK])[:-1]
        for layer, activity, counts in zip(self.layers, hidden, night.spike_counts, strict=False):
            loudest = activity.mean(dim=0).topk(int(np.count_nonzero(counts))).indices
            layer.weight.detach()[loudest] = 0


class ShuffledInput(AlteredNight):
    """The same night, with the mean input's values moved to other inputs."""

    shuffled = True


class FirstLayerOnly(AlteredNight):
    """Runs the whole night, and keeps the change to one layer."""

    layer = 0

    def wake(self, task: Task, night: Night) -> None:
        self.layers[self.layer].weight.detach().copy_(torch.from_numpy(night.weights[self.layer]))


class SecondLayerOnly(FirstLayerOnly):
    layer = 1


class OutputLayerOnly(FirstLayerOnly):
    layer = -1
