"""Methods that pull important weights back toward where the last task left them."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn

from slowwave.experiments.continual.method import Method, Task
from slowwave.experiments.continual.networks import device_of
from slowwave.experiments.continual.settings import ContinualSettings
from slowwave.experiments.continual.training import loss

FISHER_SAMPLES = 200
SI_DAMPING = 0.1


class Anchored(Method, ABC):
    """Adds `strength / 2 * importance * (weight - anchor)^2` to the loss."""

    strength: float

    def __init__(self, network: nn.Module, settings: ContinualSettings) -> None:
        super().__init__(network, settings)
        self.parameters: list[Tensor] = [p for p in network.parameters() if p.requires_grad]
        self.keep("anchor", self.parameters)
        self.keep("importance", [torch.zeros_like(p) for p in self.parameters])

    def keep(self, name: str, tensors: list[Tensor]) -> None:
        for index, tensor in enumerate(tensors):
            self.kept[f"{name}/{index}"] = tensor.detach().cpu().numpy().copy()

    def tensors(self, name: str) -> list[Tensor]:
        """Views of what is kept, on the CPU: changing them changes `kept`."""
        return [torch.from_numpy(self.kept[f"{name}/{i}"]) for i in range(len(self.parameters))]

    @abstractmethod
    def importance_of(self, task: Task) -> list[Tensor]: ...

    @torch.no_grad()
    def adjust_gradients(self, parameters: list[Tensor], gradients: list[Tensor]) -> None:
        held = zip(self.tensors("anchor"), self.tensors("importance"), strict=True)
        for weight, gradient, (anchor, importance) in zip(parameters, gradients, held, strict=True):
            drift = weight - anchor.to(weight.device)
            gradient.addcmul_(importance.to(weight.device), drift, value=self.strength)

    def remember(self, task: Task) -> None:
        for total, new in zip(self.tensors("importance"), self.importance_of(task), strict=True):
            total += new.cpu()
        self.keep("anchor", self.parameters)


class ElasticWeights(Anchored):
    """Online EWC (Kirkpatrick et al., 2017): importance is the mean squared gradient."""

    def __init__(self, network: nn.Module, settings: ContinualSettings) -> None:
        super().__init__(network, settings)
        self.strength = settings.penalty.ewc

    def importance_of(self, task: Task) -> list[Tensor]:
        rows = np.random.default_rng(task.seed).permutation(len(task.samples.y))[:FISHER_SAMPLES]
        x, y = (torch.from_numpy(part[rows]).to(device_of(self.network)) for part in task.samples)
        fisher = [torch.zeros_like(p) for p in self.parameters]
        for sample, label in zip(x[:, None], y[:, None], strict=True):
            error = loss(self.settings.training.loss, self.network(sample), label)
            gradients = torch.autograd.grad(error, self.parameters)
            for total, gradient in zip(fisher, gradients, strict=True):
                total.addcmul_(gradient, gradient, value=1 / len(rows))
        return fisher


class SynapticIntelligence(Anchored):
    """SI (Zenke et al., 2017): importance is the fall in loss that a weight's path brought,
    over the square of how far it went."""

    def __init__(self, network: nn.Module, settings: ContinualSettings) -> None:
        super().__init__(network, settings)
        self.strength = 2 * settings.penalty.si
        self._clear_path()

    @property
    def bytes_kept(self) -> int:
        return sum(t.nbytes for name in ("anchor", "importance") for t in self.tensors(name))

    def adjust_gradients(self, parameters: list[Tensor], gradients: list[Tensor]) -> None:
        self._follow_path(gradients)
        super().adjust_gradients(parameters, gradients)

    @torch.no_grad()
    def importance_of(self, task: Task) -> list[Tensor]:
        self._follow_path(self.tensors("gradient"))
        paths = zip(self.tensors("gain"), self.parameters, self.tensors("anchor"), strict=True)
        importance = [
            gain.relu() / ((weight.cpu() - anchor).square() + SI_DAMPING)
            for gain, weight, anchor in paths
        ]
        self._clear_path()
        return importance

    @torch.no_grad()
    def _follow_path(self, gradients: list[Tensor]) -> None:
        """Credit the last step to its gradient, and note where the next one starts."""
        state = (self.tensors(name) for name in ("gain", "gradient", "position"))
        for weight, gradient, gain, last_gradient, position in zip(
            self.parameters, gradients, *state, strict=True
        ):
            gain.addcmul_(last_gradient, position.sub_(weight.cpu()))
            position.copy_(weight)
            last_gradient.copy_(gradient)

    def _clear_path(self) -> None:
        for name in ("gain", "gradient", "position"):
            self.keep(name, [torch.zeros_like(p) for p in self.parameters])
