"""Sleep as a callback for Lightning's trainer."""

from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import Any, cast

import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel

from slowwave.consolidation import Memory, SleepReport, sleep
from slowwave.consolidation.objectives.base import Priors
from slowwave.consolidation.stages.base import Stage
from slowwave.core.errors import InputError, needs_extra
from slowwave.models.batches import Adapter

with needs_extra("lightning"):
    from lightning.pytorch import Callback, LightningModule, Trainer
    from lightning.pytorch.callbacks import ModelCheckpoint
    from lightning.pytorch.utilities import CombinedLoader
    from lightning.pytorch.utilities.model_helpers import is_overridden
    from lightning_utilities import apply_to_collection

BUFFER_BYTES = 256_000_000


class SleepCallback(Callback):
    """Treat each `Trainer.fit` as one task: at its end, observe one epoch's batches and sleep.

    The night comes after every other callback has had its turn, weight averaging included. Then
    `best_model_path` and `last_model_path` hold the slept weights. Every checkpoint but a
    weights-only one has the memory, which `fit(ckpt_path=...)` restores.

    Args:
        memory: By default a new `Memory()`.
        stages: As for `sleep`.
        seed: As for `sleep`.
        adapter: Turns a training batch into `(inputs, labels)`, for the module's `forward`.
        priors: As for `sleep`.

    Attributes:
        reports: One `SleepReport` for each night so far.
    """

    def __init__(
        self,
        memory: Memory | None = None,
        *,
        stages: Sequence[Stage] | None = None,
        seed: int = 0,
        adapter: Adapter | None = None,
        priors: Priors = None,
    ) -> None:
        self.memory = Memory() if memory is None else memory
        self.stages, self.seed, self.adapter, self.priors = stages, seed, adapter, priors
        self.reports: list[SleepReport] = []
        self._owes_night = False
        self._epoch = _Epoch()

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage == "fit" and trainer.world_size > 1:
            raise InputError(
                "SleepCallback works on one device, since each process would see other data and "
                "dream other weights. After a distributed fit, call observe and sleep yourself."
            )

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._epoch = _Epoch()
        # The trainer calls its callbacks in order, and weight averaging changes the module when
        # training ends. Savers stay last, as Lightning has them.
        savers, owner = trainer.checkpoint_callbacks, cast(Any, trainer)
        owner.callbacks = sorted(owner.callbacks, key=lambda one: (one in savers, one is self))

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        self._owes_night = True
        self._earlier_best = {saver.best_model_path for saver in _savers(trainer)}
        if not self._epoch.length:
            # What would stop the night should stop the fit now, before hours of training.
            self.memory.check(pl_module, iter([batch]), adapter=self.adapter)
        self._epoch.add(trainer, batch, batch_idx)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self._epoch.length:
            return
        self.memory.observe(pl_module, self._epoch.batches(trainer), adapter=self.adapter)
        options: dict[str, Any] = {"stages": self.stages, "seed": self.seed, "priors": self.priors}
        self.reports.append(sleep(pl_module, self.memory, **options))
        self._owes_night, self._epoch = False, _Epoch()
        _replace_averages(trainer, pl_module)
        for saver in _savers(trainer):
            _save_slept(trainer, saver, saved_last=saver.best_model_path not in self._earlier_best)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._owes_night:
            raise InputError(
                "This checkpoint is from before the night, and no training was left in which to "
                "observe the task. Resume it with one more epoch."
            )

    def state_dict(self) -> dict[str, Any]:
        arrays, fields = self.memory.state()
        # Tensors, since `torch.load(weights_only=True)` refuses NumPy arrays.
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        return {"arrays": tensors, "fields": fields, "owes_night": self._owes_night}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        arrays = {name: tensor.cpu().numpy() for name, tensor in state_dict["arrays"].items()}
        self.memory = Memory.from_state(arrays, state_dict["fields"])
        self._owes_night = state_dict["owes_night"]


class _Epoch:
    """One epoch's batches: copies while they are few, and otherwise the loader's, read again."""

    def __init__(self) -> None:
        self.length = self._bytes = 0
        self._copies: dict[int, Any] = {}

    def add(self, trainer: Trainer, batch: Any, index: int) -> None:
        self.length = max(self.length, index + 1)
        if self._bytes > BUFFER_BYTES and not isinstance(trainer.train_dataloader, Iterator):
            self._copies.clear()
        elif index not in self._copies:
            self._copies[index] = apply_to_collection(batch, Tensor, self._copy)

    def batches(self, trainer: Trainer) -> Iterator[Any]:
        loader = trainer.train_dataloader
        if len(self._copies) == self.length or isinstance(loader, Iterator):
            yield from self._copies.values()
            return
        module, datamodule = trainer.lightning_module, getattr(trainer, "datamodule", None)
        before, move, after = (
            getattr(datamodule if datamodule and is_overridden(hook, datamodule) else module, hook)
            for hook in (
                "on_before_batch_transfer",
                "transfer_batch_to_device",
                "on_after_batch_transfer",
            )
        )
        for batch, _, _ in islice(CombinedLoader(loader, "max_size_cycle"), self.length):
            yield after(move(before(batch, 0), module.device, 0), 0)

    def _copy(self, tensor: Tensor) -> Tensor:
        self._bytes += tensor.nbytes
        return tensor.detach().to("cpu", copy=True)


def _replace_averages(trainer: Trainer, module: LightningModule) -> None:
    """A callback that averages weights puts its own into checkpoints, and into validation."""
    for callback in cast(Any, trainer).callbacks:
        for kept in vars(callback).values():
            if isinstance(kept, AveragedModel) and type(kept.module) is type(module):
                kept.module.load_state_dict(module.state_dict())


def _savers(trainer: Trainer) -> list[ModelCheckpoint]:
    savers = [] if getattr(trainer, "fast_dev_run", False) else trainer.checkpoint_callbacks
    return [saver for saver in savers if isinstance(saver, ModelCheckpoint)]


def _save_slept(trainer: Trainer, saver: ModelCheckpoint, saved_last: bool) -> None:
    """Make the saver's best and last checkpoints the slept model, losing no earlier epoch's."""
    is_current = saver.monitor is None and saved_last
    if saver.save_top_k != 0 and not (saver.best_model_path and is_current):
        name = f"slept-step={trainer.global_step}"
        paths = (saver.format_checkpoint_name({}, name, version or None) for version in count())
        saver.best_model_path = next(path for path in paths if not saver.file_exists(path, trainer))
    for path in filter(None, (saver.best_model_path, saver.last_model_path)):
        trainer.save_checkpoint(path, saver.save_weights_only)
