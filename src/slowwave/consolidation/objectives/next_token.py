"""The objective of a language model: to predict each next token as its teachers did."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from slowwave.consolidation.language.dreams import TextDreamer
from slowwave.consolidation.language.new_task import new_task
from slowwave.consolidation.language.report import SLIGHT, Divergences, TextSleepReport
from slowwave.consolidation.language.workspace import SnapshotOnDisk
from slowwave.consolidation.objectives.base import NightOptions, ReplayPlan
from slowwave.consolidation.stages.base import Stage, StageRun
from slowwave.consolidation.stages.downscale import Downscale
from slowwave.consolidation.stages.dream_replay import DreamReplay
from slowwave.core.checks import number
from slowwave.core.errors import InputError
from slowwave.dreaming.text import Passage, endless_batches, first, size_of
from slowwave.models.forward import Snapshot
from slowwave.models.language import merging
from slowwave.models.language.forward import CausalModel
from slowwave.models.language.loss import divergences, loss
from slowwave.models.language.samples import checked_prompts, continuations
from slowwave.models.language.tokens import Tokens
from slowwave.models.language.weights import Origins, fingerprint
from slowwave.models.language.whitening import WhitenedMomentum, whiteners
from slowwave.models.split import layer_of
from slowwave.models.validation import check_trainable

if TYPE_CHECKING:
    from slowwave.consolidation.language.summary import TextSummary

STEPS = 48
"""At an effort of 1. They read each of the base's dreams about once."""
BATCH_TOKENS = 320
"""Of the base's dreams, and of each task."""
RATE_PER_DISTANCE = 0.6
"""The rate is this share of how far a parameter has to go, over the root of the steps."""
WHITENING_TOKENS = 4096
WARM_UP_SHARE = 0.1
LOSS_SCALE = 256
"""Steps are normalised and so ignore it. It keeps float16 gradients from vanishing."""
BALANCE = 0.35
"""A percent of the gain is worth about two of the forgetting."""
MOST_ODDS = 2


class NextTokenObjective:
    """The divergence from the base on its dreams, and from each task's model on that task."""

    def __init__(self, model: nn.Module, summary: "TextSummary", options: NightOptions) -> None:
        if options.priors is not None:
            raise InputError("priors is for classifiers. For a language model, use balance.")
        balance = BALANCE if options.balance is None else options.balance
        balance = number("balance", balance, above=0, below=1)
        self._summary, self._options, self._tokens = summary, options, Tokens(summary.tokenizer)
        self._prompts = checked_prompts(options.prompts, self._tokens)
        self.model = CausalModel(model)
        self._origins = Origins(self.model.module, summary.weights, summary.vocabulary)
        named = dict(model.named_parameters())
        trainable = {name: weight for name, weight in named.items() if weight.requires_grad}
        if not trainable:
            raise InputError(
                "Every parameter is frozen. Load an adapter with is_trainable=True, or after "
                "merging one, call model.requires_grad_()."
            )
        check_trainable(trainable)
        changed = {name: w for name, w in trainable.items() if self._origins.has_changed(w)}
        self.parameters = changed or trainable
        self.left_out = {
            layer_of(name): "unchanged" if name in trainable else "frozen"
            for name in named
            if name not in self.parameters
        }
        self._changes = self._origins.changes(self.parameters)
        old = summary.dreams.within(self.model.vocabulary)

        dreamer = TextDreamer(
            self.model, self._tokens, summary.processes, options.seed, options.progress
        )
        mark = fingerprint(model)
        earlier = [task.dreams for task in summary.tasks if task.fingerprint != mark]
        observed = summary.tasks[-1].dreams if len(earlier) < len(summary.tasks) else None
        new, self._real = new_task(dreamer, summary, options, observed)
        self.sources = [old, *earlier, new]

        self._samples = {"fine-tuned": self._continuations()}
        with self._origins.restored(list(self.parameters.values())):
            base = self.score()
            self._base = base if base.old < SLIGHT else None
            if self._base:
                self._samples = {"base": self._continuations()} | self._samples

        # Each divergence counts as a share of what is at stake: the forgetting, and the gain.
        self._forgetting = forgetting = summary.processes.first(lambda: self._mean(old.held_out))
        stakes = base.new / forgetting if self._base and forgetting > SLIGHT else 1
        odds = balance / (1 - balance) * min(max(stakes, 1 / MOST_ODDS), MOST_ODDS)
        tasks = len(self.sources) - 1
        self._weights = [odds / (1 + odds), *[1 / (1 + odds) / tasks] * tasks]

    def snapshot(self) -> Snapshot:
        workspace, weights = self._summary.workspace, self.parameters.values()
        return SnapshotOnDisk(weights, workspace.folder) if workspace else Snapshot(weights)

    def default_stages(self) -> Sequence[Stage]:
        return [Downscale(), DreamReplay()]

    def schedule(self, stages: Sequence[Stage]) -> Sequence[Stage]:
        return stages

    @property
    def default_shares(self) -> Sequence[float]:
        return [1 - self._weights[0]]

    def keep_share(self, share: float) -> None:
        old, *tasks = self.sources
        size = self._summary.task_tokens
        new = [passage for task in tasks for passage in first(task.training, size)]
        weights, texts = list(self.parameters.values()), (old.training, new)
        merging.keep_share(self.model, self._origins, weights, share, texts, self._options.progress)
        self._summary.processes.copy_first(weights)

    def replay_plan(self, batch_size: int | None) -> ReplayPlan:
        """Embeddings stay as they are, which saves a quarter of the time and much memory."""
        embeddings = self.model.embeddings
        inner = {name: w for name, w in self.parameters.items() if w not in embeddings}
        trained, processes = inner or self.parameters, self._summary.processes
        parameters = list(trained.values())
        head = self.model.head()._replace(leaves={}) if inner else None

        def batch_loss(passages: list[Passage], weights: Tensor) -> Tensor:
            return processes.mean(
                loss(self.model, passages, LOSS_SCALE * weights, head), parameters
            )

        changes = np.array([self._changes[name] for name in trained])
        usual = float(np.median(changes)) or 1.0
        steps, size = max(4, round(self._summary.effort * STEPS)), batch_size or BATCH_TOKENS
        share = WHITENING_TOKENS / len(self.sources)
        sample = [passage for one in self.sources for passage in first(one.training, share)]
        found = whiteners(self.model, processes.own(parameters), sample, self._options.progress)
        return ReplayPlan(
            batch_loss,
            self.batches(size / processes.count),
            size,
            steps,
            RATE_PER_DISTANCE * usual * self._share_to_go() / steps**0.5,
            changes / usual,
            parameters=parameters,
            warm_up=max(1, round(WARM_UP_SHARE * steps)),
            optimiser=WhitenedMomentum(parameters, found, processes),
            checkpoint=self._summary.workspace,
        )

    def score(self) -> Divergences:
        def measure() -> Divergences:
            old, *earlier, new = (self._mean(source.held_out) for source in self.sources)
            real = self._mean(self._real) if self._real else None
            return Divergences(old, new, tuple(earlier), real)

        return self._summary.processes.first(measure)

    def needs_night(self, score: Divergences) -> bool:
        return score.forgotten > SLIGHT

    def improves(self, new: Divergences, old: Divergences) -> bool:
        return self._weighted(new) < self._weighted(old)

    def report(
        self, before: Divergences, after: Divergences, runs: Sequence[StageRun]
    ) -> TextSleepReport:
        slept = {"slept": self._continuations()} if any(run.kept for run in runs) else {}
        samples = {
            prompt: {name: texts[index] for name, texts in (self._samples | slept).items()}
            for index, prompt in enumerate(self._prompts)
        }
        unsaved = self._summary.unsaved_tasks
        return TextSleepReport(self._base, before, after, runs, samples, unsaved)

    def _weighted(self, score: Divergences) -> float:
        return float(np.dot([score.old, *score.earlier, score.new], self._weights))

    def _share_to_go(self) -> float:
        """Of the way that the fine-tune went. A divergence grows as the square of a distance."""
        left = max(0, self._weighted(self.score())) / max(SLIGHT, self._forgetting)
        return math.sqrt(min(1, left))

    def batches(self, size: float = BATCH_TOKENS) -> Iterator[tuple[list[Passage], Tensor]]:
        """So many tokens of each source, with a weight for each position."""
        random = np.random.default_rng([self._options.seed, self._summary.processes.rank])
        streams = [endless_batches(source.training, size, random) for source in self.sources]
        for parts in zip(*streams, strict=True):
            sizes = torch.tensor([size_of(part) for part in parts])
            weights = (torch.tensor(self._weights) / sizes).repeat_interleave(sizes)
            yield [passage for part in parts for passage in part], weights

    def _mean(self, passages: list[Passage]) -> float:
        return float(divergences(self.model, passages).mean())

    def _continuations(self) -> list[str]:
        return continuations(self.model, self._tokens, self._prompts)
