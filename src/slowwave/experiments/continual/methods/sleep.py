"""The library's own two calls, as methods of an experiment."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import nn

from slowwave.consolidation import Memory, SpikeReplay, sleep
from slowwave.experiments.continual.method import Method, Task
from slowwave.experiments.continual.settings import ContinualSettings

FIELDS = "fields"


class Sleep(Method):
    """`Memory.observe` after each task, then the default night."""

    def __init__(self, network: nn.Module, settings: ContinualSettings) -> None:
        super().__init__(network, settings)
        if settings.pretrained and settings.is_text:
            # Made before the first task, a memory also protects the pretrained features.
            self.keep(Memory.of(network, classes=[], budget=settings.memory.bytes))

    @property
    def memory(self) -> Memory:
        if not self.kept:
            return Memory("blocks" if self.settings.pretrained else "", self.settings.memory.bytes)
        arrays = {name: array for name, array in self.kept.items() if name != FIELDS}
        return Memory.from_state(arrays, json.loads(self.kept[FIELDS].tobytes()))

    def keep(self, memory: Memory) -> None:
        arrays, fields = memory.state()
        self.kept = {**arrays, FIELDS: np.frombuffer(json.dumps(fields).encode(), np.uint8)}

    @property
    def bytes_kept(self) -> int:
        return self.memory.nbytes

    def remember(self, task: Task) -> None:
        memory = self.memory
        memory.observe(self.network, tuple(task.samples))
        self.keep(memory)

    def night(self, task: Task) -> Mapping[str, Any] | None:
        memory = self.memory
        report = sleep(self.network, memory, stages=self.stages(), seed=task.seed)
        # A night that downscales a backbone changes the memory too.
        self.keep(memory)
        kept = [stage.name for stage in report.stages if stage.kept]
        return {"status": report.status, "stages_kept": kept}

    def stages(self) -> list[Any] | None:
        return None


class TunedSpikeReplay(Sleep):
    """Spike replay alone, in naps whose changes dreams accept or refuse."""

    def stages(self) -> list[Any] | None:
        return [SpikeReplay(naps=self.settings.naps)]
