"""Memory, the stages of a night, and sleep()."""

from slowwave.consolidation.memory import Memory
from slowwave.consolidation.report import SleepReport
from slowwave.consolidation.sleep import sleep
from slowwave.consolidation.stages.downscale import Downscale
from slowwave.consolidation.stages.dream_replay import DreamReplay
from slowwave.consolidation.stages.spike_replay import SpikeReplay
from slowwave.consolidation.verdict import SleepWarning
from slowwave.models.grow import grow_output

__all__ = [
    "Downscale",
    "DreamReplay",
    "Memory",
    "SleepReport",
    "SleepWarning",
    "SpikeReplay",
    "grow_output",
    "sleep",
]
