"""An experiment spelled out as cells: one method with one set of settings, run once per seed."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from slowwave.core.errors import InputError, unknown
from slowwave.data.sets import LOADERS
from slowwave.experiments.config import plugins
from slowwave.experiments.config.settings import Settings, assign, flatten, validate
from slowwave.experiments.experiment import MAX_RUNS, Experiment, PublishedTable
from slowwave.experiments.protocol import protocol_named
from slowwave.experiments.results import published
from slowwave.experiments.results.published import Published


@dataclass(frozen=True)
class Cell:
    protocol: str
    method: str
    settings: Settings
    published: Published | None

    @cached_property
    def values(self) -> dict[str, Any]:
        """Every setting, defaults included, as JSON has it."""
        return self.settings.model_dump(mode="json", exclude=self.settings.unrecorded())

    @cached_property
    def key(self) -> str:
        """A name that differs whenever a setting, the user's data or the user's code does."""
        paths = [
            Path(name)
            for name in (self.values.get("data"), self.values.get("test_data"))
            if name and name not in LOADERS
        ]
        paths += plugins.source_files(self.method)
        # Fine-tuning and probed runs are stored under the names of their shorthand protocols.
        values = dict(self.values)
        protocol = "fine-tuning" if values.get("pretrained") else self.protocol
        if protocol == "continual" and values.pop("probes", False):
            protocol = "revival"
        identity = [protocol, self.method, values, [content_digest(p) for p in paths]]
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
    points = math.prod(len(values) for values in experiment.sweep.values())
    runs = points * len(cases) * len(experiment.methods) * len(experiment.seed_list)
    if runs > MAX_RUNS:
        raise InputError(f"This sweep has {runs:,} runs, and the limit is {MAX_RUNS:,}.")
    for method in experiment.per_method.keys() - {*experiment.methods, *protocol.methods}:
        raise unknown("method in per_method", method, protocol.methods)
    table = _published_table(experiment.published)
    cells = {}
    for case, point in itertools.product(cases, itertools.product(*experiment.sweep.values())):
        changes = {**case, **dict(zip(experiment.sweep, point, strict=True))}
        only = changes.pop("methods", experiment.methods)
        if not isinstance(only, list):
            raise InputError(f"The `methods` of a case should be a list, not {only!r}.")
        for method in (method for method in experiment.methods if method in only):
            layers = (experiment.settings, experiment.per_method.get(method, {}), changes)
            settings = _layered(protocol.settings, layers)
            protocol.check(method, settings)
            figure = protocol.published(method, settings, table)
            cell = Cell(experiment.protocol, method, settings, figure)
            cells[cell.key] = cell
    if not cells:
        raise InputError(f"No case of {experiment.name} has {' or '.join(experiment.methods)}.")
    return list(cells.values())


def _layered(model: type[Settings], layers: Sequence[Mapping[str, Any]]) -> Settings:
    """Settings from tables that each override the ones before."""
    given = {key: value for layer in layers for key, value in flatten(layer).items()}
    # To change one item of a list that the file leaves at its default, start from that.
    lists = {key.rpartition(".")[0] for key in given if key.rpartition(".")[2].isdecimal()}
    defaults = flatten(model.model_construct().model_dump()) if lists else {}
    values = assign({}, {key: defaults[key] for key in lists & defaults.keys()} | given)
    return validate(model, values, "extends", *Experiment.model_fields)


def _published_table(source: PublishedTable | None) -> list[Published]:
    return [
        figure
        for figure in published.figures()
        if source
        and (figure.source, figure.table) == (source.source, source.table)
        and source.dataset in (None, figure.dataset)
    ]
