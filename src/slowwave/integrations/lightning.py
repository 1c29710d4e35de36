"""Sleep as a callback for Lightning's trainer."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import torch
from torch import Tensor

from slowwave.consolidation import Memory, SleepReport, sleep
from slowwave.consolidation.stages.base import Stage
from slowwave.core.errors import InputError, needs_extra
from slowwave.models.batches import Adapter

with needs_extra("lightning"):
    from lightning.pytorch import Callback, LightningModule, Trainer
    from lightning.pytorch.callbacks import ModelCheckpoint
    from lightning_utilities import apply_to_collection

BUFFER_BYTES = 256_000_000


class SleepCallback(Callback):
    """Treat each `Trainer.fit` as one task: observe one epoch's batches, and sleep at the end.

    After the night, `best_model_path` and `last_model_path` hold the slept weights. Every
    checkpoint but a weights-only one has the memory, which `fit(ckpt_path=...)` restores.

    Args:
        memory: By default a new `Memory()`.
        stages: As for `sleep`.
        seed: As for `sleep`.
        adapter: Turns a training batch into `(inputs, labels)`, for the module's `forward`.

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
    ) -> None:
        self.memory = Memory() if memory is None else memory
        self.stages = stages
        self.seed = seed
        self.adapter = adapter
        self.reports: list[SleepReport] = []
        self._owes_night = False
        self._watch()

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage == "fit" and trainer.world_size > 1:
            raise InputError(
                "SleepCallback works on one device, since each process would see other data and "
                "dream other weights. After a distributed fit, call observe and sleep yourself."
            )

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._watch()

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        self._owes_night = True
        self._earlier_best = {saver.best_model_path for saver in _savers(trainer)}
        self._saw_start |= batch_idx == 0
        if not self._watching:
            return
        if batch_idx == 0:
            # What would stop the night should stop the fit now, before hours of training.
            Memory(self.memory.at).observe(pl_module, iter([batch]), adapter=self.adapter)
        if self._buffered_bytes > BUFFER_BYTES:
            self._observe(pl_module)
        self._buffer.append(apply_to_collection(batch, Tensor, self._copy))

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # A fit that resumed halfway through an epoch goes on to watch a whole one.
        self._watching = not self._saw_start

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self._buffer:
            return
        # As late as possible, since the memory notes how well the model knows each class.
        self._observe(pl_module)
        self.reports.append(sleep(pl_module, self.memory, stages=self.stages, seed=self.seed))
        self._owes_night = False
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

    def _watch(self) -> None:
        self._buffer: list[Any] = []
        self._buffered_bytes = 0
        self._watching = True
        self._saw_start: bool = False

    def _copy(self, tensor: Tensor) -> Tensor:
        self._buffered_bytes += tensor.nbytes
        return tensor.detach().to("cpu", copy=True)

    def _observe(self, module: LightningModule) -> None:
        self.memory.observe(module, iter(self._buffer), adapter=self.adapter)
        self._buffer, self._buffered_bytes = [], 0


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
