"""The library's own two calls, as methods of an experiment."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from slowwave.consolidation import Memory, SpikeReplay, sleep
from slowwave.experiments.continual.method import Method, Task

FIELDS = "fields"


class Sleep(Method):
    """`Memory.observe` after each task, then the default night."""

    @property
    def memory(self) -> Memory:
        if not self.kept:
            at = "blocks" if self.settings.pretrained else ""
            return Memory(at, self.settings.memory.bytes)
        arrays = {name: array for name, array in self.kept.items() if name != FIELDS}
        return Memory.from_state(arrays, json.loads(self.kept[FIELDS].tobytes()))

    @property
    def bytes_kept(self) -> int:
        return self.memory.nbytes

    def remember(self, task: Task) -> None:
        memory = self.memory
        memory.observe(self.network, tuple(task.samples))
        arrays, fields = memory.state()
        self.kept = {**arrays, FIELDS: np.frombuffer(json.dumps(fields).encode(), np.uint8)}

    def night(self, task: Task) -> Mapping[str, Any] | None:
        report = sleep(self.network, self.memory, stages=self.stages(), seed=task.seed)
        kept = [stage.name for stage in report.stages if stage.kept]
        return {"status": report.status, "stages_kept": kept}

    def stages(self) -> list[Any] | None:
        return None


class TunedSpikeReplay(Sleep):
    """Spike replay alone, in naps whose changes dreams accept or refuse."""

    def stages(self) -> list[Any] | None:
        return [SpikeReplay(naps=self.settings.naps)]
