"""Sleep for neural networks. The public names load on first use, so importing this is instant."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from slowwave.errors import SlowwaveError as SlowwaveError

_HOMES = {
    "SlowwaveError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'slowwave' has no attribute {name!r}")
    return getattr(import_module(f"slowwave.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
