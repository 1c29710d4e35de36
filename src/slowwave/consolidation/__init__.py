"""Memory, the stages of a night, and sleep()."""

from slowwave.consolidation.dream_replay import DreamReplay
from slowwave.consolidation.growing import grow_output
from slowwave.consolidation.memory import Memory
from slowwave.consolidation.night import sleep
from slowwave.consolidation.report import SleepReport
from slowwave.consolidation.spike_replay import SpikeReplay

__all__ = ["DreamReplay", "Memory", "SleepReport", "SpikeReplay", "grow_output", "sleep"]
