"""Waking: ordinary gradient descent, one epoch at a time."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.sgd import sgd

from slowwave.core.optimiser import Adam, Rate
from slowwave.data.samples import Samples
from slowwave.experiments.continual.networks import device_of
from slowwave.experiments.continual.settings import TrainingSettings


def loss(kind: str, output: Tensor, labels: Tensor) -> Tensor:
    """The mean over a batch. The gradient of `squared` is `relu(output) - target`."""
    if kind == "cross-entropy":
        return functional.cross_entropy(output, labels)
    return (output.relu().square().sum() / 2 - output.gather(1, labels[:, None]).sum()) / len(
        labels
    )


class GradientDescent:
    """SGD or Adam, with its state as plain tensors that a checkpoint can hold."""

    def __init__(
        self, network: nn.Module, settings: TrainingSettings, generator: np.random.Generator
    ) -> None:
        self.network = network
        self.settings = settings
        self.generator = generator
        self.parameters: list[Tensor] = [p for p in network.parameters() if p.requires_grad]
        self.adam_rate: Rate = settings.learning_rate
        self.adam = Adam(self.parameters) if settings.optimiser == "adam" else None
        self.velocities = [] if self.adam else [torch.zeros_like(p) for p in self.parameters]

    @property
    def state(self) -> list[Tensor]:
        adam = self.adam
        return [*adam.means, *adam.squares, *adam.steps] if adam else self.velocities

    def begin_task(self) -> None:
        if self.adam:
            for tensor in self.state:
                tensor.zero_()

    def gradients(self, samples: Samples) -> Iterator[list[Tensor]]:
        """The gradient of each batch of one shuffled epoch, each taken when it is asked for."""
        x, y = map(torch.from_numpy, samples)
        device = device_of(self.network)
        self.network.train()
        order = torch.from_numpy(self.generator.permutation(len(y)))
        for rows in torch.split(order, self.settings.batch_size):
            output = self.network(x.index_select(0, rows).to(device))
            error = loss(self.settings.loss, output, y[rows].to(device))
            yield list(torch.autograd.grad(error, self.parameters))
        self.network.eval()

    @torch.no_grad()
    def step(self, gradients: list[Tensor]) -> None:
        settings = self.settings
        if self.adam:
            self.adam.step(gradients, self.adam_rate)
        else:
            sgd(
                self.parameters,
                gradients,
                list(self.velocities) if settings.momentum else [],
                fused=True,
                lr=settings.learning_rate,
                momentum=settings.momentum,
                weight_decay=0.0,
                dampening=0.0,
                nesterov=False,
                maximize=False,
            )
