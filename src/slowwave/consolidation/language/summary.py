"""What a memory holds of a language model: its dreams, its weights and its tokenizer."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from slowwave.consolidation.language.dreams import (
    HELD_OUT_TOKENS,
    NEW_TOKENS,
    OLD_TOKENS,
    Dreams,
    TextDreamer,
)
from slowwave.consolidation.language.workspace import Workspace
from slowwave.consolidation.objectives.base import NightOptions, Objective
from slowwave.core.checks import number, whole_number
from slowwave.core.storage import Arrays, State
from slowwave.dreaming.text import Passage, packed, shuffled, unpacked
from slowwave.models.batches import Adapter
from slowwave.models.language.batches import read_passages
from slowwave.models.language.checkpoints import tokenizer_files, tokenizer_from
from slowwave.models.language.forward import CausalModel
from slowwave.models.language.processes import Processes
from slowwave.models.language.tokens import Tokens
from slowwave.models.language.weights import Origins, fingerprint, weights_of

EFFORTS = {"least": 0.01, "most": 1000}
OBSERVED_TOKENS = 8192


class ObservedTask(NamedTuple):
    """A model's dreams of a task, and the fingerprint of the weights that dreamt them."""

    dreams: Dreams
    fingerprint: bytes


@dataclass(frozen=True, eq=False)
class TextSummary:
    """The summary of a causal language model.

    Attributes:
        dreams: What the base model wrote, with its next-token distributions.
        weights: Its trainable weights, on the CPU.
        tasks: The dreams of each observed task. They resemble the user's rows, so `state` leaves
            them out.
        unsaved_tasks: How many were left out before this summary was loaded.
        workspace: Where a night saves its progress, and its copies for undoing.
    """

    kind: ClassVar[str] = "text"
    dreams: Dreams
    weights: Mapping[str, Tensor]
    vocabulary: int
    tokenizer: Any
    effort: float
    tasks: tuple[ObservedTask, ...] = ()
    unsaved_tasks: int = 0
    processes: Processes = field(default_factory=Processes)
    workspace: Workspace | None = None
    progress: bool = True

    @classmethod
    def of(
        cls,
        model: nn.Module,
        tokenizer: Any,
        effort: float = 1,
        seed: int = 0,
        accelerator: Any = None,
        progress: bool = True,
        weights: Mapping[str, Tensor] | None = None,
    ) -> "TextSummary":
        """Have the model dream. Its weights are copied, unless `weights` has them already."""
        effort, seed = number("effort", effort, **EFFORTS), whole_number("seed", seed, least=0)
        causal, processes = CausalModel(model), Processes(accelerator)
        dreamer = TextDreamer(causal, Tokens(tokenizer), processes, seed, progress)
        dreams = Dreams.split(dreamer.of_everything(with_held_out(effort * OLD_TOKENS)))
        if weights is None:
            weights = {name: w.to("cpu", copy=True) for name, w in weights_of(model).items()}
        vocabulary = causal.vocabulary
        return cls(
            dreams, weights, vocabulary, tokenizer, effort, processes=processes, progress=progress
        )

    @property
    def counts(self) -> dict[int, int]:
        return {}

    @property
    def task_tokens(self) -> int:
        """How much text of a task a night takes."""
        return with_held_out(self.effort * NEW_TOKENS)

    def read(
        self, model: nn.Module, data: Any, adapter: Adapter | None, size: int
    ) -> list[Passage]:
        """About `size` tokens of the data. It refuses a model that is not of this lineage."""
        causal = CausalModel(model)
        Origins(causal.module, self.weights, self.vocabulary)
        return read_passages(data, adapter, causal, Tokens(self.tokenizer), size, seed=0)

    def observed(
        self, model: nn.Module, data: Any, adapter: Adapter | None, budget: int | None
    ) -> "TextSummary":
        """The model dreams the task. The data only shows how its rows open, and their length."""
        rows = self.read(model, data, adapter, OBSERVED_TOKENS)
        causal, tokens = CausalModel(model), Tokens(self.tokenizer)
        dreamer = TextDreamer(causal, tokens, self.processes, len(self.tasks), self.progress)
        dreams, mark = dreamer.like(rows, self.task_tokens), fingerprint(model)
        earlier = [task for task in self.tasks if task.fingerprint != mark]
        # Data observed on the same weights is more of the same task.
        for task in self.tasks[len(earlier) :]:
            dreams = shuffled([*dreams, *task.dreams.training, *task.dreams.held_out], seed=0)
        return replace(self, tasks=(*earlier, ObservedTask(Dreams.split(dreams), mark)))

    def objective(self, model: nn.Module, options: NightOptions) -> Objective[Any]:
        from slowwave.consolidation.objectives.next_token import NextTokenObjective

        return NextTokenObjective(model, self, options)

    def dream(self, count: int, seed: int) -> list[str]:
        """Some of the base model's dreams, as text."""
        chosen = shuffled(self.dreams.training, seed)[:count]
        return [self.tokenizer.decode(passage.tokens.tolist()) for passage in chosen]

    def state(self) -> State:
        arrays = packed(self.dreams.training, "training") | packed(self.dreams.held_out, "held_out")
        arrays |= {
            f"tokenizer/{name}": file for name, file in tokenizer_files(self.tokenizer).items()
        }
        for name, weight in self.weights.items():
            # NumPy has no bfloat16.
            as_bits = weight.dtype == torch.bfloat16
            plain = weight.view(torch.int16) if as_bits else weight
            arrays[f"{'bfloat16' if as_bits else 'weights'}/{name}"] = plain.numpy()
        tasks = self.unsaved_tasks + len(self.tasks)
        return arrays, {"vocabulary": self.vocabulary, "effort": self.effort, "tasks": tasks}

    @classmethod
    def restored(cls, arrays: Arrays, fields: dict[str, Any]) -> "TextSummary":
        def under(prefix: str) -> dict[str, NDArray[Any]]:
            return {n.removeprefix(prefix): a for n, a in arrays.items() if n.startswith(prefix)}

        weights = {name: torch.from_numpy(array) for name, array in under("weights/").items()}
        for name, bits in under("bfloat16/").items():
            weights[name] = torch.from_numpy(bits).view(torch.bfloat16)
        return cls(
            Dreams(unpacked(arrays, "training"), unpacked(arrays, "held_out")),
            weights,
            fields["vocabulary"],
            tokenizer_from(under("tokenizer/")),
            fields["effort"],
            unsaved_tasks=fields["tasks"],
        )


def with_held_out(training: float) -> int:
    return round(training + min(HELD_OUT_TOKENS, training / 4))
