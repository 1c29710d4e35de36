"""What a kind of experiment provides, and what the runner hands it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from slowwave.core.errors import unknown
from slowwave.core.storage import Arrays, Format
from slowwave.data.samples import DataSet
from slowwave.experiments.config.settings import Settings
from slowwave.experiments.results.published import Published

PROTOCOLS = ("continual", "patches", "forward-forward", "language")
SHORTHANDS: dict[str, dict[str, Any]] = {
    "revival": {"probes": True},
    "fine-tuning": {"pretrained": "facebook/dinov2-small"},
}
CHECKPOINT = Format("checkpoint", 1)

S = TypeVar("S", bound=Settings)
State = tuple[Arrays, Mapping[str, Any]]


@dataclass(frozen=True)
class Outcome:
    """What a run measured. Everything but `arrays` is stored as JSON."""

    accuracy: float
    """Percent."""
    summary: Mapping[str, float | str | bool | None] = field(default_factory=dict)
    """Single values, which become columns of results.csv."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Curves, matrices and whatever else the report draws."""
    arrays: Arrays = field(default_factory=dict)


class Context:
    """A run's data, its progress bar and its checkpoint. `Context(data)` keeps no checkpoint."""

    def __init__(
        self,
        data: Sequence[DataSet] = (),
        checkpoint: Path | None = None,
        checkpoint_every: float = 0,
        progress: Callable[[float], None] = lambda share: None,
    ) -> None:
        self.data = data
        """The sets that `Protocol.data_names` asked for, already split as `score_on` says."""
        self.progress = progress
        """Call with the share of the run that is done, from 0 to 1."""
        self._path = checkpoint
        self._interval = checkpoint_every
        self._started = self._saved = time.perf_counter()

    @property
    def seconds(self) -> float:
        """Time spent on this run, that before a restored checkpoint included."""
        return time.perf_counter() - self._started

    def restore(self) -> State | None:
        """The state that an interrupted attempt at this run left, if any."""
        if self._path is None or not self._path.exists():
            return None
        arrays, fields = CHECKPOINT.load(self._path)
        self._started -= fields["seconds"]
        return arrays, fields["state"]

    def checkpoint(self, snapshot: Callable[[], State]) -> None:
        """Call after each task or epoch. `snapshot` runs only when a checkpoint is due."""
        if self._path is not None and time.perf_counter() - self._saved >= self._interval:
            arrays, state = snapshot()
            CHECKPOINT.save(self._path, arrays, {"seconds": self.seconds, "state": state})
            self._saved = time.perf_counter()


class Group(NamedTuple):
    """Runs with equal keys are quicker together, up to `size` at a time."""

    key: Hashable
    size: int


class Protocol(ABC, Generic[S]):
    """A kind of experiment. A run's outcome depends on its method, settings and seed alone."""

    settings: type[S]
    methods: ClassVar[tuple[str, ...]]
    always_shown: ClassVar[tuple[str, ...]] = ()
    """Settings that every table names, swept or not."""
    has_old_tasks: ClassVar[bool] = False
    """Whether a score reads data of tasks that the learner can no longer see."""

    @abstractmethod
    def run(self, method: str, settings: S, seed: int, context: Context) -> Outcome: ...

    def group(self, method: str, settings: S, seed: int) -> Group | None:
        """Which runs `run_together` would like to have beside this one."""
        return None

    def run_together(
        self, runs: Sequence[tuple[str, S, int, Context]]
    ) -> list[Outcome | Exception]:
        """What `run` gives or raises for each of these arguments."""
        return [self.run(*run) for run in runs]

    def check(self, method: str, settings: S) -> None:
        """Refuse, before anything runs, a method that does not exist or does not fit."""
        if method not in self.methods:
            raise unknown("method", method, self.methods)

    def check_data(self, settings: S, data: Sequence[DataSet]) -> None:
        """Refuse, before anything runs, settings that do not fit the data."""
        return

    def data_names(self, settings: S) -> tuple[str, ...]:
        """The data sets that a run needs."""
        name = getattr(settings, "data", None)
        return (name,) if name else ()

    def published(self, method: str, settings: S, table: Sequence[Published]) -> Published | None:
        """The figure, among those of the table that is reproduced, to show beside this run."""
        return None

    def estimate(self, method: str, settings: S, data: Sequence[DataSet]) -> float | None:
        """About how many seconds a run takes here. Called once per cell, so keep it quick."""
        return None


def spelled_out(table: dict[str, Any]) -> dict[str, Any]:
    """A table whose `protocol` is a shorthand, as `continual` with the settings that it implies."""
    implied, given = SHORTHANDS.get(str(table.get("protocol"))), table.get("settings", {})
    return table | {"protocol": "continual", "settings": implied | given} if implied else table


def protocol_named(name: str) -> Protocol[Any]:
    """The `PROTOCOL` of the package `slowwave.experiments.<name>`."""
    if name not in PROTOCOLS:
        raise unknown("protocol", name, [*PROTOCOLS, *SHORTHANDS])
    module = import_module(f"slowwave.experiments.{name.replace('-', '_')}.protocol")
    protocol: Protocol[Any] = module.PROTOCOL
    return protocol
