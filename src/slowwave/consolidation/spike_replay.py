"""The stage that runs the model's chains of `Linear` layers as spiking networks."""

from dataclasses import dataclass
from typing import ClassVar

from slowwave.consolidation.stage import Bedtime, Treatment


@dataclass(frozen=True)
class SpikeReplay:
    name: ClassVar[str] = "spike replay"

    def run(self, bedtime: Bedtime) -> Treatment:
        raise NotImplementedError
