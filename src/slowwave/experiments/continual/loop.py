"""One run: teach each task, evaluate, sleep, and evaluate again."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from slowwave.core.errors import InputError
from slowwave.data.encoders.image import Backbone
from slowwave.data.samples import concatenate
from slowwave.experiments.continual import metrics
from slowwave.experiments.continual.curriculum import TaskSequence
from slowwave.experiments.continual.method import Method, Task
from slowwave.experiments.continual.networks import build_network, linear_layers
from slowwave.experiments.continual.pretrained import TopBlocks
from slowwave.experiments.continual.settings import ContinualSettings
from slowwave.experiments.continual.text_classifier import TextClassifier
from slowwave.experiments.continual.training import GradientDescent
from slowwave.experiments.protocol import Context, Outcome, State


class ContinualRun:
    """The methods act together, each hook in their order; the last one predicts."""

    def __init__(
        self,
        methods: Sequence[type[Method]],
        curriculum: TaskSequence,
        settings: ContinualSettings,
        seed: int,
    ) -> None:
        self.curriculum = curriculum
        self.settings = settings
        self.epochs = settings.training.epochs
        self.seed = seed
        self.generator = np.random.default_rng(seed)
        with self._seeded(0):
            self.network = self._build_network().to(settings.device).eval()
        self.trainer = GradientDescent(self.network, settings.training, self.generator)
        if settings.pretrained:
            in_head = [
                name.startswith("head.")
                for name, p in self.network.named_parameters()
                if p.requires_grad
            ]
            rates = (settings.head_learning_rate, settings.training.learning_rate)
            self.trainer.adam_rate = np.where(in_head, *rates)
        self.methods = [method(self.network, settings) for method in methods]
        self.epochs_done = 0
        self.days: list[dict[str, Any]] = []
        self.weights_before_night: list[NDArray[np.float32]] = []

    def _build_network(self) -> torch.nn.Module:
        settings, classes = self.settings, len(self.curriculum.class_names)
        if settings.pretrained and settings.is_text:
            return TextClassifier(settings.pretrained, settings.lora_rank, classes)
        if settings.pretrained:
            return TopBlocks(Backbone(settings.pretrained).model, settings.trained_blocks, classes)
        return build_network(settings.network, self.curriculum.shape, classes, self.generator)

    def run(self, context: Context) -> Outcome:
        if state := context.restore():
            self._restore(state)
        total = self.epochs * len(self.curriculum.lessons)
        while self.epochs_done < total:
            task = self._task(self.epochs_done // self.epochs)
            if self.methods[-1].trains_network:
                with self._seeded(1 + self.epochs_done):
                    self._train_epoch(task)
            self.epochs_done += 1
            if self.epochs_done % self.epochs == 0:
                self._end_task(task)
            context.progress(self.epochs_done / total)
            if self.epochs_done < total:
                context.checkpoint(self._snapshot)
        return self._probed_outcome() if self.settings.probes else self._outcome()

    @contextmanager
    def _seeded(self, epoch: int) -> Iterator[None]:
        """A pretrained model's dropout and adapters draw from PyTorch's global generator."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed * 1_000_003 + epoch)
            yield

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

    def _end_task(self, task: Task) -> None:
        for method in self.methods:
            method.remember(task)
        before = self._evaluate(task)
        if self._is_last(task):
            self.weights_before_night = [weights.copy() for weights in self._weights()]
        nights = [notes for method in self.methods if (notes := method.night(task)) is not None]
        night = {key: value for notes in nights for key, value in notes.items()} if nights else None
        after = self._evaluate(task) if nights else before
        self.days.append({"before": before, "after": after, "night": night})

    def _is_last(self, task: Task) -> bool:
        return task.index == len(self.curriculum.lessons) - 1

    def _evaluate(self, task: Task) -> dict[str, Any]:
        if self.settings.probes and not self._is_last(task):
            return {}
        test = self.curriculum.test
        scores = metrics.evaluate(self.methods[-1].predict(test.x), self.curriculum)
        if self.settings.probes and self.methods[-1].is_probed:
            from slowwave.experiments.continual.probes import probe_scores

            scores["probes"] = list(probe_scores(self.network, task.earlier, test))
        return scores

    def _weights(self) -> list[NDArray[np.float32]]:
        layers = [layer for layer in linear_layers(self.network) if layer.weight.requires_grad]
        return [layer.weight.detach().cpu().numpy() for layer in layers]

    def _outcome(self) -> Outcome:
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
            old, new = self.weights_before_night, self._weights()
            details["weights"] = metrics.weight_histograms(old, new)
            arrays = metrics.most_changed_fields(old[0], new[0], self.curriculum.shape)
        summary = {
            "forgetting": metrics.forgetting(details["matrix_before"], details["matrix_after"]),
            "bytes_kept": sum(method.bytes_kept for method in self.methods),
            "reads_old_data": any(method.reads_old_data for method in self.methods),
        }
        return Outcome(last["after"]["accuracy"], summary, details, arrays)

    def _probed_outcome(self) -> Outcome:
        last = self.days[-1]
        *old, newest = last["after"]["by_task"]
        summary = {"old_tasks": float(np.mean(old)), "last_task": newest}
        summary["reads_old_data"] = any(method.reads_old_data for method in self.methods)
        details = {f"probes_{when}": last[when].get("probes") for when in ("before", "after")}
        details["nights"] = [day["night"] for day in self.days]
        return Outcome(last["after"]["accuracy"], summary, details)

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
