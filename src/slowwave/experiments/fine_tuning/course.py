"""A course for the top of a transformer, which learns from the tokens that enter it."""

from typing import Any

import numpy as np
from torch import Tensor, nn

from slowwave.consolidation import SpikeReplay
from slowwave.core.matmul import FastProducts
from slowwave.data.encoders.image import Backbone
from slowwave.experiments.continual.curriculum import Curriculum
from slowwave.experiments.continual.loop import Course
from slowwave.experiments.continual.method import Method
from slowwave.experiments.continual.methods.rehearsal import EqualBytesRehearsal
from slowwave.experiments.continual.methods.sleep import Sleep
from slowwave.experiments.fine_tuning.settings import FineTuningSettings

CIFAR_IMAGE_BYTES = 3 * 32 * 32


class Top(nn.Module):
    """The last blocks, the final norm, and a new head on the class token."""

    def __init__(self, model: Any, blocks: int, classes: int) -> None:
        super().__init__()
        self.width: int = model.config.hidden_size
        self.blocks = nn.Sequential(*model.encoder.layer[-blocks:])
        # Only the class token is read, so the last feed-forward layers need see no other.
        model.encoder.layer[-1].norm2.register_forward_pre_hook(lambda _, args: args[0][:, :1])
        self.norm = model.layernorm
        self.head = nn.Linear(self.width, classes)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, rows: Tensor) -> Tensor:
        with FastProducts():
            tokens = self.blocks(rows.reshape(len(rows), -1, self.width))
        scores: Tensor = self.head(self.norm(tokens[:, 0]))
        return scores


class FineTuningCourse(Course):
    def __init__(
        self, method: type[Method], curriculum: Curriculum, settings: FineTuningSettings, seed: int
    ) -> None:
        super().__init__([method], curriculum, settings, seed)
        in_head = [name.startswith("head.") for name, _ in self.network.named_parameters()]
        rates = (settings.head_learning_rate, settings.training.learning_rate)
        self.trainer.adam_rate = np.where(in_head, *rates)

    def build_network(self, settings: Any) -> nn.Module:
        model = Backbone(settings.pretrained).model
        return Top(model, settings.trained_blocks, len(self.curriculum.class_names)).eval()


class TokenSleep(Sleep):
    at = "blocks"


class TokenSpikeReplay(TokenSleep):
    settings: FineTuningSettings

    def stages(self) -> list[Any] | None:
        return [SpikeReplay(naps=self.settings.naps)]


class ImageRehearsal(EqualBytesRehearsal):
    """Holds tokens, and is charged for the smaller images that they can be computed from."""

    def sample_bytes(self, stored: Any) -> int:
        return CIFAR_IMAGE_BYTES
