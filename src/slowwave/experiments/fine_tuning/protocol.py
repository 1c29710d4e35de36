"""Split CIFAR-10 on a pretrained transformer whose last blocks are trained."""

from dataclasses import replace

import numpy as np

from slowwave.core.errors import InputError
from slowwave.data.samples import Samples
from slowwave.experiments.config import plugins
from slowwave.experiments.continual.curriculum import build_curriculum
from slowwave.experiments.continual.protocol import METHODS as CONTINUAL_METHODS
from slowwave.experiments.fine_tuning.settings import FineTuningSettings
from slowwave.experiments.protocol import Context, Outcome, Protocol

METHODS = {
    "sequential": CONTINUAL_METHODS["sequential"],
    "tuned-spike-replay": f"{__package__}.course:TokenSpikeReplay",
    "sleep": f"{__package__}.course:TokenSleep",
    "equal-bytes-rehearsal": f"{__package__}.course:ImageRehearsal",
    "joint": CONTINUAL_METHODS["joint"],
}


class FineTuning(Protocol[FineTuningSettings]):
    settings = FineTuningSettings
    methods = tuple(METHODS)
    has_old_tasks = True

    def check(self, method: str, settings: FineTuningSettings) -> None:
        super().check(method, settings)
        if settings.data != "cifar-10" or settings.backbone or settings.then:
            raise InputError("Fine-tuning takes data = 'cifar-10', with no backbone and no then.")
        if settings.training.optimiser != "adam":
            raise InputError("Fine-tuning takes training.optimiser = 'adam'.")

    def run(
        self, method: str, settings: FineTuningSettings, seed: int, context: Context
    ) -> Outcome:
        from slowwave.data.encoders.image import as_features
        from slowwave.experiments.fine_tuning.course import FineTuningCourse

        (data,) = context.data
        images = replace(
            data,
            train=_first_of_each_class(data.train, settings.train_per_class),
            test=_first_of_each_class(data.test, settings.test_per_class),
        )
        frozen = (settings.pretrained, settings.image_size, settings.device)
        tokens = as_features(images, *frozen, without_blocks=settings.trained_blocks)
        curriculum = build_curriculum([tokens], settings, seed, at_once=method == "joint")
        chosen = plugins.imported(METHODS[method])
        return FineTuningCourse(chosen, curriculum, settings, seed).run(context)


def _first_of_each_class(samples: Samples, count: int | None) -> Samples:
    rows = [np.flatnonzero(samples.y == label)[:count] for label in np.unique(samples.y)]
    return samples.take(np.sort(np.concatenate(rows)))


PROTOCOL = FineTuning()
