"""Experiment files: reading one, and changing it from the command line."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from slowwave.core.errors import InputError, unknown
from slowwave.data.sets import LOADERS
from slowwave.experiments.config import plugins
from slowwave.experiments.config.settings import Settings, assign, flatten, validate
from slowwave.experiments.protocol import spelled_out

PRESETS = Path(__file__).parent / "presets"
MAX_RUNS = 1_000_000


class Range(Settings):
    """Where one setting is searched: between `low` and `high`, or among `choices`."""

    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    choices: list[Any] | None = Field(default=None, min_length=1)

    @model_validator(mode="after")
    def _is_a_range_or_choices(self) -> Self:
        if self.choices is None:
            if self.low is None or self.high is None or self.low >= self.high:
                raise ValueError("needs `choices`, or `low` below `high`")
            if self.log and self.low <= 0:
                raise ValueError("needs `low` above 0 for a logarithmic range")
        elif self.low is not None or self.high is not None:
            raise ValueError("takes `choices` or a range, not both")
        return self


class Search(Settings):
    """The `[tune]` table."""

    method: str | None = None
    """The method to tune, where the experiment has several."""
    space: dict[str, Range] = {}
    """A range for each setting to search, by its dotted name."""
    trials: int = Field(default=48, ge=1, le=100_000)
    """Settings to try in all."""
    batch: PositiveInt = 8
    """Trials proposed at a time, and so run in parallel; a generation of `evolutionary`."""
    sampler: Literal["tpe", "evolutionary", "random"] = "tpe"
    """`tpe`, `evolutionary` (NSGA-II) or `random`."""
    seeds: list[NonNegativeInt] = Field(default=[1000], min_length=1)
    """A trial's score is the mean over these. They are not the experiment's, which stay fresh."""

    @field_validator("space", mode="before")
    @classmethod
    def _by_dotted_names(cls, space: Any) -> Any:
        """Without quotes, TOML reads a dotted name as tables within tables."""
        if not isinstance(space, dict) or not all(isinstance(v, dict) for v in space.values()):
            return space
        ranges: dict[str, dict[str, Any]] = {}
        for key, value in flatten(space).items():
            name, _, end = key.rpartition(".")
            ranges.setdefault(name, {})[end] = value
        return ranges


class PublishedTable(Settings):
    """The published table that an experiment reproduces."""

    source: str
    table: str = ""
    dataset: str | None = None


class Experiment(Settings):
    """An experiment file. Its keys other than these are the protocol's settings."""

    name: str
    protocol: str
    description: str = ""
    reproduces: str = ""
    cost: str = ""
    published: PublishedTable | None = None
    methods: list[str] = Field(min_length=1)
    seeds: Annotated[int, Field(ge=1, le=MAX_RUNS)] | list[NonNegativeInt] = 3
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    cases: list[dict[str, Any]] = []
    per_method: dict[str, dict[str, Any]] = {}
    tune: Search = Search()
    tuned: dict[str, Any] = {}
    settings: dict[str, Any] = {}

    _spell_out = model_validator(mode="before")(spelled_out)

    @property
    def seed_list(self) -> list[int]:
        return list(range(self.seeds) if isinstance(self.seeds, int) else dict.fromkeys(self.seeds))

    def with_changes(self, changes: Mapping[str, Any]) -> "Experiment":
        """Set dotted keys. A setting that is given a value is no longer swept."""
        table = self.model_dump()
        for key, value in changes.items():
            head, _, rest = key.partition(".")
            if head == "sweep" and rest:
                table["sweep"][rest] = _located(rest, value, Path.cwd())
            elif head in Experiment.model_fields:
                table = assign(table, {key: value})
            else:
                table["settings"] = assign(
                    table["settings"], {key: _located(key, value, Path.cwd())}
                )
                for varied in (table["sweep"], *table["cases"], *table["per_method"].values()):
                    varied.pop(key, None)
        return validate(Experiment, table)


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def load_experiment(preset_or_path: str | Path) -> Experiment:
    """A preset by its name, or an experiment file by its path.

    >>> load_experiment("split-mnist").with_changes({"seeds": 2}).seed_list
    [0, 1]
    """
    plugins.search_in(Path.cwd())
    return validate(Experiment, _read(str(preset_or_path), Path.cwd(), ()))


def parse_changes(assignments: Sequence[str]) -> dict[str, Any]:
    """`key=value` pairs, the values in TOML. A bare word is a string.

    >>> parse_changes(["training.epochs=3", "data=fashion-mnist", "sweep.awake=[1, 2]"])
    {'training.epochs': 3, 'data': 'fashion-mnist', 'sweep.awake': [1, 2]}
    """
    changes = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise InputError(f"--set takes key=value, not {assignment!r}.")
        try:
            changes[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            changes[key] = text
    return flatten(changes)


def _read(name: str, folder: Path, chain: tuple[Path, ...]) -> dict[str, Any]:
    """The file's fields laid over those of the experiment that it `extends`."""
    path = PRESETS / f"{name}.toml" if name in preset_names() else (folder / name).resolve()
    if not path.is_file():
        if path.suffix == ".toml":
            raise InputError(f"There is no experiment file {path}.")
        if (folder / f"{name}.toml").is_file():
            raise InputError(f"There is no preset {name!r}. For your file, write {name}.toml.")
        raise unknown("preset", name, preset_names())
    if path in chain:
        raise InputError(f"{path} extends itself.")
    table = _parsed(path)
    if path.parent != PRESETS:
        plugins.search_in(path.parent)

    def located(values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {key: _located(key, value, path.parent) for key, value in flatten(values).items()}

    parent = table.pop("extends", None)
    base = _read(str(parent), path.parent, (*chain, path)) if parent else {}
    own = {key: table.pop(key) for key in Experiment.model_fields if key in table}
    settings = {**located(own.pop("settings", {})), **located(table)}
    if "sweep" in own:
        own["sweep"] = located(own["sweep"])
    if isinstance(own.get("cases"), list):
        own["cases"] = [located(case) for case in own["cases"]]
    if isinstance(own.get("per_method"), dict):
        own["per_method"] = {name: located(its) for name, its in own["per_method"].items()}
    if base:
        base = validate(Experiment, base).with_changes(settings).model_dump()
        # What describes the parent's results does not describe these.
        base |= {"description": "", "reproduces": "", "cost": "", "tuned": {}}
    return {"settings": assign({}, settings), **base, "name": path.stem, **own}


def _parsed(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text goes in straight quotes, and a path with "
            "backslashes in 'single' ones."
        ) from error
    for key in table:
        if key != key.lower() and key.lower() in ("extends", *Experiment.model_fields):
            raise InputError(f"{path}: write {key!r} in lower case.")
    return table


def _located(key: str, value: Any, folder: Path) -> Any:
    """Make the path of a user's data file absolute, so that any process finds it."""
    if key not in ("data", "test_data"):
        return value
    if isinstance(value, list):
        return [_located(key, item, folder) for item in value]
    if isinstance(value, str) and value not in LOADERS and Path(value).suffix:
        return str(folder / Path(value).expanduser())
    return value
