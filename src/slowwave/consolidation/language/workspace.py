"""The output folder of a repair, and the work in it that lets a killed night go on."""

import shutil
import time
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import safetensors.torch
import torch
from filelock import FileLock, Timeout
from torch import Tensor

from slowwave.core.errors import InputError, StorageError
from slowwave.core.storage import Format
from slowwave.models.forward import Snapshot
from slowwave.models.language.processes import Processes
from slowwave.models.language.whitening import WhitenedMomentum

PLAN = Format("night in progress", 1)
WORK = "night-in-progress"
SECONDS_BETWEEN_SAVES = 30
MOST_TIME_SAVING = 0.05


class Workspace:
    """Everything unfinished is in one folder within `out`, which goes when the model is there."""

    def __init__(self, out: Path, processes: Processes) -> None:
        self.out, self._processes = out.expanduser().resolve(), processes
        self.folder = self.out / WORK
        self.memory, self._replay = self.folder / "memory", self.folder / f"replay-{processes.rank}"
        self._due = time.perf_counter() + SECONDS_BETWEEN_SAVES

    def check(self, inputs: Sequence[Path]) -> None:
        for path in inputs:
            if self.out.is_relative_to(path) or path.is_relative_to(self.out):
                raise InputError(f"--out {self.out} overlaps the input {path}. Name a new folder.")
        if self.out.is_file():
            raise InputError(f"{self.out} is a file. Name a new folder.")
        if self.out.exists() and any(self.out.iterdir()) and not self.folder.is_dir():
            raise InputError(f"{self.out} is not empty. Name a new folder.")

    @contextmanager
    def opened(self, plan: Mapping[str, Any]) -> Iterator[None]:
        """Work that was left by a night with another plan is dropped."""
        if self._processes.rank:
            yield
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        lock, path = FileLock(self.folder / "lock"), self.folder / "plan.json"
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(f"Another night is writing to {self.out}.") from None
        try:
            if not path.exists() or PLAN.load_json(path) != plan:
                for stale in self.memory, *self.folder.glob("replay*"):
                    stale.unlink(missing_ok=True)
                PLAN.save_json(path, plan)
            yield
        finally:
            lock.release()
        shutil.rmtree(self.folder)

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """A folder to save into. Its files then move out, and last the one that makes them load."""
        draft = self.folder / "model"
        shutil.rmtree(draft, ignore_errors=True)
        yield draft
        configs = ("config.json", "adapter_config.json")
        for path in sorted(draft.iterdir(), key=lambda path: path.name in configs):
            shutil.rmtree(self.out / path.name, ignore_errors=True)
            path.replace(self.out / path.name)

    @torch.no_grad()
    def restore(self, optimiser: WhitenedMomentum) -> int:
        """Each process has its own shard. If a kill fell between their saves, all start again."""
        try:
            saved = safetensors.torch.load_file(self._replay) if self._replay.exists() else {}
            done = int(saved.get("done", 0))
            if len({*self._processes.gathered([done])}) > 1 or not done:
                return 0
            for index, tensor in enumerate(optimiser.state()):
                tensor.copy_(saved[str(index)])
        except (safetensors.SafetensorError, KeyError, RuntimeError) as error:
            raise StorageError(f"{self._replay} is damaged ({error}). Delete it.") from error
        optimiser.update_model()
        return done

    def save(self, optimiser: WhitenedMomentum, done: int) -> None:
        start = time.perf_counter()
        if self._processes.first(lambda: start < self._due):
            return
        draft = self._replay.with_suffix(".part")
        state = {str(index): tensor.contiguous() for index, tensor in enumerate(optimiser.state())}
        safetensors.torch.save_file(state | {"done": torch.tensor(done)}, draft)
        draft.replace(self._replay)
        now = time.perf_counter()
        self._due = now + max(SECONDS_BETWEEN_SAVES, (now - start) / MOST_TIME_SAVING)


class SnapshotOnDisk(Snapshot):
    """The copy is in a file without a name, so it takes no memory and a kill leaves nothing."""

    def __init__(self, tensors: Iterable[Tensor], folder: Path) -> None:
        self._tensors, self._file = list(tensors), TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        for tensor in self._tensors:
            self._file.write(_bytes_of(tensor.detach().cpu()))
        self._file.flush()  # a full disk must show before any weight changes

    @torch.no_grad()
    def restore(self) -> None:
        self._file.seek(0)
        for tensor in self._tensors:
            copy = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
            self._file.readinto(_bytes_of(copy))
            tensor.copy_(copy)


def _bytes_of(tensor: Tensor) -> memoryview:
    return tensor.flatten().view(torch.uint8).numpy().data
