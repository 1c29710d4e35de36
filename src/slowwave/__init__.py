"""Sleep for neural networks. The public names load on first use, so importing this is instant."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from slowwave.consolidation import Downscale as Downscale
    from slowwave.consolidation import DreamReplay as DreamReplay
    from slowwave.consolidation import Memory as Memory
    from slowwave.consolidation import SleepReport as SleepReport
    from slowwave.consolidation import SleepWarning as SleepWarning
    from slowwave.consolidation import SpikeReplay as SpikeReplay
    from slowwave.consolidation import grow_output as grow_output
    from slowwave.consolidation import sleep as sleep
    from slowwave.core.errors import InputError as InputError
    from slowwave.core.errors import SlowwaveError as SlowwaveError
    from slowwave.core.errors import StorageError as StorageError
    from slowwave.estimators.continual.classifier import ContinualClassifier as ContinualClassifier
    from slowwave.estimators.forward_forward import (
        ForwardForwardClassifier as ForwardForwardClassifier,
    )

_HOMES = {
    "Downscale": "consolidation",
    "DreamReplay": "consolidation",
    "Memory": "consolidation",
    "SleepReport": "consolidation",
    "SleepWarning": "consolidation",
    "SpikeReplay": "consolidation",
    "grow_output": "consolidation",
    "sleep": "consolidation",
    "SlowwaveError": "core.errors",
    "InputError": "core.errors",
    "StorageError": "core.errors",
    "ContinualClassifier": "estimators.continual.classifier",
    "ForwardForwardClassifier": "estimators.forward_forward",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'slowwave' has no attribute {name!r}")
    return getattr(import_module(f"slowwave.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
