"""Sleep as a callback for the `Trainer` of transformers."""

from collections.abc import Iterator, Sequence, Sized
from itertools import islice
from pathlib import Path
from typing import Any

from slowwave.consolidation import Memory, sleep
from slowwave.consolidation.objectives.base import Priors
from slowwave.consolidation.stages.base import Stage
from slowwave.core.checks import number
from slowwave.core.errors import InputError, needs_extra
from slowwave.models.batches import Adapter
from slowwave.models.forward import writes_text

with needs_extra("language"):
    from transformers import TrainerCallback

MEMORY_FILE = "slowwave-memory.safetensors"
SAVED_AT = "slowwave"


class SleepCallback(TrainerCallback):
    """Treat each `Trainer.train` as one task: at its end, observe the training data and sleep.

    The night comes after `load_best_model_at_end`, so `save_model` writes the slept model. Each
    checkpoint holds the memory, which `resume_from_checkpoint` restores, and so does `output_dir`
    after the night.

    Args:
        memory: By default a new `Memory()`, or for a language model `Memory.of` it.
        stages: As for `sleep`.
        seed: As for `sleep`.
        adapter: Turns a training batch into `(inputs, labels)`.
        priors: As for `sleep`.
        balance: As for `sleep`, for a language model.

    Attributes:
        reports: One report for each night so far.
    """

    def __init__(
        self,
        memory: Memory | None = None,
        *,
        stages: Sequence[Stage] | None = None,
        seed: int = 0,
        adapter: Adapter | None = None,
        priors: Priors = None,
        balance: float | None = None,
    ) -> None:
        self.memory, self._is_new = memory or Memory(), memory is None
        self.stages, self.seed, self.adapter, self.priors = stages, seed, adapter, priors
        self.balance = None if balance is None else number("balance", balance, above=0, below=1)
        self.reports: list[Any] = []

    def on_train_begin(self, args: Any, state: Any, control: Any, **trainer: Any) -> None:
        if args.world_size > 1:
            raise InputError(
                "SleepCallback works in one process, since each would see other data and dream "
                "other weights. After distributed training, call observe and sleep yourself."
            )
        model = trainer["model"]
        if self.balance is not None and not writes_text(model):
            raise InputError("balance is for language models. For a classifier, use priors.")
        if state.global_step:
            self.memory = _resumed(args, state)
        elif self._is_new and writes_text(model):
            self.memory = Memory.of(model, tokenizer=_tokenizer(trainer))
        self._is_new = False
        # What would stop the night should stop the training now, before hours of it.
        self.memory.check(model, _batches(args, state, trainer), adapter=self.adapter)

    def on_save(self, args: Any, state: Any, control: Any, **trainer: Any) -> None:
        self.memory.save(_checkpoint(args.output_dir, state) / MEMORY_FILE)

    def on_step_begin(self, args: Any, state: Any, control: Any, **trainer: Any) -> None:
        # The trainer's state goes into each checkpoint, and no callback is told where that lies.
        state.stateful_callbacks[SAVED_AT] = str(Path(args.output_dir).resolve())

    def on_train_end(self, args: Any, state: Any, control: Any, **trainer: Any) -> None:
        model = trainer["model"]
        self.memory.observe(model, _batches(args, state, trainer), adapter=self.adapter)
        # A language model's memory keeps none of the task's text, which the night needs.
        recent = _batches(args, state, trainer) if writes_text(model) else None
        options: dict[str, Any] = {"stages": self.stages, "seed": self.seed, "priors": self.priors}
        options |= {"adapter": self.adapter, "balance": self.balance}
        self.reports.append(sleep(model, self.memory, recent=recent, **options))
        self.memory.save(Path(args.output_dir) / MEMORY_FILE)


def _batches(args: Any, state: Any, trainer: dict[str, Any]) -> Iterator[Any]:
    """One pass over the training data, or as much of an endless stream as training reads."""
    loader = trainer["train_dataloader"]
    endless = not isinstance(loader.dataset, Sized)
    return islice(loader, state.max_steps * args.gradient_accumulation_steps if endless else None)


def _tokenizer(trainer: dict[str, Any]) -> Any:
    if (tokenizer := trainer.get("processing_class") or trainer.get("tokenizer")) is None:
        raise InputError(
            "A language model dreams through its tokenizer: give the Trainer processing_class=."
        )
    return tokenizer


def _checkpoint(folder: str, state: Any) -> Path:
    return Path(folder) / f"checkpoint-{state.global_step}"


def _resumed(args: Any, state: Any) -> Memory:
    for folder in (state.stateful_callbacks.get(SAVED_AT, args.output_dir), args.output_dir):
        if (path := _checkpoint(folder, state) / MEMORY_FILE).exists():
            return Memory.load(path)
    raise InputError(
        f"The checkpoint's memory is not at {path}. Resume from a checkpoint that was saved with "
        "a SleepCallback, and if it was moved, make its folder the output_dir."
    )
