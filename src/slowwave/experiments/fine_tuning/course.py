"""A course for the top of a transformer, which learns from the tokens that enter it."""

from typing import Any

from torch import Tensor, nn

from slowwave.consolidation import DreamReplay, SpikeReplay
from slowwave.data.backbone import Backbone
from slowwave.experiments.continual.course import Course
from slowwave.experiments.continual.rehearsal import EqualBytesRehearsal
from slowwave.experiments.continual.sleep import Sleep
from slowwave.experiments.fine_tuning.settings import FineTuningSettings
from slowwave.products import FastProducts

CIFAR_IMAGE_BYTES = 3 * 32 * 32


class Top(nn.Module):
    """The last blocks, the final norm, and a new head on the class token."""

    def __init__(self, model: Any, blocks: int, classes: int) -> None:
        super().__init__()
        self.width: int = model.config.hidden_size
        self.blocks = nn.Sequential(*model.encoder.layer[-blocks:])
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
    def build_network(self, settings: Any) -> nn.Module:
        model = Backbone(settings.pretrained).model
        return Top(model, settings.trained_blocks, len(self.curriculum.class_names)).eval()


class TokenSleep(Sleep):
    settings: FineTuningSettings

    def stages(self) -> list[Any] | None:
        night = self.settings.night
        return [DreamReplay(night.dream_steps, night.dream_learning_rate, night.dream_batch_size)]


class TokenSpikeReplay(TokenSleep):
    def stages(self) -> list[Any] | None:
        return [SpikeReplay(naps=self.settings.night.naps)]


class ImageRehearsal(EqualBytesRehearsal):
    """Holds tokens, and is charged for the smaller images that they can be computed from."""

    def sample_bytes(self, stored: Any) -> int:
        return CIFAR_IMAGE_BYTES
