"""One run: teach each task, examine, sleep, and examine again."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from slowwave.core.errors import InputError
from slowwave.data.samples import concatenate
from slowwave.experiments.continual import metrics
from slowwave.experiments.continual.curriculum import Curriculum
from slowwave.experiments.continual.method import Method, Task
from slowwave.experiments.continual.networks import build_network, linear_layers
from slowwave.experiments.continual.settings import ContinualSettings
from slowwave.experiments.continual.training import Trainer
from slowwave.experiments.protocol import Context, Outcome, State


class Course:
    """The methods act together, each hook in their order; the last one predicts."""

    def __init__(
        self,
        methods: Sequence[type[Method]],
        curriculum: Curriculum,
        settings: ContinualSettings,
        seed: int,
    ) -> None:
        self.curriculum = curriculum
        self.epochs = settings.training.epochs
        self.seed = seed
        self.generator = np.random.default_rng(seed)
        self.network = self.build_network(settings).to(settings.device)
        self.trainer = Trainer(self.network, settings.training, self.generator)
        self.methods = [method(self.network, settings) for method in methods]
        self.epochs_done = 0
        self.days: list[dict[str, Any]] = []
        self.weights_at_dusk: list[NDArray[np.float32]] = []

    def build_network(self, settings: ContinualSettings) -> torch.nn.Module:
        classes = len(self.curriculum.class_names)
        return build_network(settings.network, self.curriculum.shape, classes, self.generator)

    def run(self, context: Context) -> Outcome:
        if state := context.restore():
            self._restore(state)
        total = self.epochs * len(self.curriculum.lessons)
        while self.epochs_done < total:
            task = self._task(self.epochs_done // self.epochs)
            if self.methods[-1].trains_network:
                self._train_epoch(task)
            self.epochs_done += 1
            if self.epochs_done % self.epochs == 0:
                self._end_day(task)
            context.progress(self.epochs_done / total)
            if self.epochs_done < total:
                context.checkpoint(self._snapshot)
        return self.outcome()

    def _task(self, index: int) -> Task:
        lessons = self.curriculum.lessons
        seed = int(np.random.SeedSequence([self.seed, index]).generate_state(1)[0])
        return Task(index, lessons[index], self.curriculum.shape, seed, lessons[:index])

    def _train_epoch(self, task: Task) -> None:
        if self.epochs_done % self.epochs == 0:
            self.trainer.begin_task()
        extra = [samples for method in self.methods if (samples := method.extra_samples(task))]
        for gradients in self.trainer.gradients(concatenate([task.samples, *extra])):
            for method in self.methods:
                method.adjust_gradients(self.trainer.parameters, gradients)
            self.trainer.step(gradients)
        if not all(parameter.sum().isfinite() for parameter in self.trainer.parameters):
            raise InputError(
                f"Training diverged in task {task.index + 1}: the weights are no longer finite. "
                "Lower training.learning_rate or the penalty, or scale the inputs down."
            )

    def _end_day(self, task: Task) -> None:
        for method in self.methods:
            method.remember(task)
        before = self.examine(task)
        if self.is_last(task):
            self.weights_at_dusk = [weights.copy() for weights in self._weights()]
        nights = [notes for method in self.methods if (notes := method.night(task)) is not None]
        night = {key: value for notes in nights for key, value in notes.items()} if nights else None
        after = self.examine(task) if nights else before
        self.days.append({"before": before, "after": after, "night": night})

    def is_last(self, task: Task) -> bool:
        return task.index == len(self.curriculum.lessons) - 1

    def examine(self, task: Task) -> dict[str, Any]:
        return metrics.examine(self.methods[-1].predict(self.curriculum.test.x), self.curriculum)

    def _weights(self) -> list[NDArray[np.float32]]:
        layers = [layer for layer in linear_layers(self.network) if layer.weight.requires_grad]
        return [layer.weight.detach().cpu().numpy() for layer in layers]

    def outcome(self) -> Outcome:
        last = self.days[-1]
        details: dict[str, Any] = {
            "tasks": self.curriculum.task_names,
            "classes": self.curriculum.class_names,
            "training_samples": sum(len(lesson.y) for lesson in self.curriculum.lessons),
            "nights": [day["night"] for day in self.days],
        }
        for moment in ("before", "after"):
            details[f"accuracy_{moment}"] = [day[moment]["accuracy"] for day in self.days]
            details[f"matrix_{moment}"] = [day[moment]["by_task"] for day in self.days]
            details[f"confusion_{moment}"] = last[moment]["confusion"]
        arrays = {}
        if last["night"] is not None:
            dusk, dawn = self.weights_at_dusk, self._weights()
            details["weights"] = metrics.weight_histograms(dusk, dawn)
            arrays = metrics.most_changed_fields(dusk[0], dawn[0], self.curriculum.shape)
        summary = {
            "forgetting": metrics.forgetting(details["matrix_before"], details["matrix_after"]),
            "bytes_kept": sum(method.bytes_kept for method in self.methods),
            "reads_old_data": any(method.reads_old_data for method in self.methods),
        }
        return Outcome(last["after"]["accuracy"], summary, details, arrays)

    def _tensors(self) -> list[torch.Tensor]:
        return [*self.network.state_dict().values(), *self.trainer.state]

    def _snapshot(self) -> State:
        arrays = {f"tensor/{i}": t.detach().cpu().numpy() for i, t in enumerate(self._tensors())}
        for index, method in enumerate(self.methods):
            arrays |= {f"method/{index}/{name}": array for name, array in method.kept.items()}
        return arrays, {
            "epochs_done": self.epochs_done,
            "days": self.days,
            "generator": self.generator.bit_generator.state,
            "kept": [list(method.kept) for method in self.methods],
        }

    def _restore(self, state: State) -> None:
        arrays, fields = state
        for index, tensor in enumerate(self._tensors()):
            tensor.copy_(torch.from_numpy(arrays[f"tensor/{index}"]))
        self.generator.bit_generator.state = fields["generator"]
        for index, (method, names) in enumerate(zip(self.methods, fields["kept"], strict=True)):
            method.kept = {name: arrays[f"method/{index}/{name}"] for name in names}
        self.epochs_done, self.days = fields["epochs_done"], fields["days"]
