"""An experiment spelled out as cells: one method with one set of settings, run once per seed."""

import hashlib
import itertools
import json
import math
import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from slowwave.data.sets import LOADERS
from slowwave.errors import InputError, unknown
from slowwave.experiments import own_code, published
from slowwave.experiments.experiment import MAX_RUNS, Experiment, Source
from slowwave.experiments.protocol import protocol_named
from slowwave.experiments.published import Published
from slowwave.experiments.settings import Settings, assign, flatten, validate


@dataclass(frozen=True)
class Cell:
    protocol: str
    method: str
    settings: Settings
    published: Published | None

    @cached_property
    def values(self) -> dict[str, Any]:
        """Every setting, defaults included, as JSON has it."""
        return self.settings.model_dump(mode="json")

    @cached_property
    def key(self) -> str:
        """A name that differs whenever a setting, the user's data or the user's code does."""
        paths = [
            Path(name)
            for name in (self.values.get("data"), self.values.get("test_data"))
            if name and name not in LOADERS
        ]
        paths += own_code.source_files(self.method)
        identity = [self.protocol, self.method, self.values, [content_digest(p) for p in paths]]
        return f"{re.sub(r'[^a-z0-9]+', '-', self.method.lower())[:40]}-{digest(identity)}"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def content_digest(path: Path) -> str:
    if not path.is_file():
        if path.suffix:
            raise InputError(f"There is no data file {path}.")
        raise unknown("data set", str(path), LOADERS)
    status = path.stat()
    return _content_digest(path, status.st_mtime_ns, status.st_size)


@cache
def _content_digest(path: Path, modified: int, size: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def plan(experiment: Experiment) -> list[Cell]:
    """Each case, at each point of the sweep, for each method. All are checked before any runs."""
    protocol = protocol_named(experiment.protocol)
    cases = experiment.cases or [{}]
    runs = math.prod(
        map(len, (cases, experiment.methods, experiment.seed_list, *experiment.sweep.values()))
    )
    if runs > MAX_RUNS:
        raise InputError(f"This sweep has {runs:,} runs, and the limit is {MAX_RUNS:,}.")
    table = _published_table(experiment.published)
    defaults = flatten(protocol.settings.model_construct().model_dump())
    default_lists = {k: v for k, v in defaults.items() if isinstance(v, list | tuple)}
    cells = {}
    for case, point in itertools.product(cases, itertools.product(*experiment.sweep.values())):
        changes = {**case, **dict(zip(experiment.sweep, point, strict=True))}
        only = changes.pop("methods", experiment.methods)
        if not isinstance(only, list):
            raise InputError(f"The `methods` of a case should be a list, not {only!r}.")
        given = flatten(experiment.settings) | flatten(changes)
        # To change one item of a list that the file leaves at its default, start from that.
        indexed = {key.rpartition(".")[0] for key in given} & default_lists.keys()
        values = assign({}, {key: default_lists[key] for key in indexed} | given)
        settings = validate(protocol.settings, values, "extends", *Experiment.model_fields)
        for method in experiment.methods:
            if method in only:
                protocol.check(method, settings)
                figure = protocol.published(method, settings, table)
                cell = Cell(experiment.protocol, method, settings, figure)
                cells[cell.key] = cell
    if not cells:
        raise InputError(f"No case of {experiment.name} has {' or '.join(experiment.methods)}.")
    return list(cells.values())


def _published_table(source: Source | None) -> list[Published]:
    return [
        figure
        for figure in published.figures()
        if source
        and (figure.source, figure.table) == (source.source, source.table)
        and source.dataset in (None, figure.dataset)
    ]
