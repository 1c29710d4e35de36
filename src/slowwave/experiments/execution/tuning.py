"""Searching settings on validation data.

Optuna keeps no database here. Its sampler is seeded and each trial is an ordinary stored run, so
a search resumes by asking the same questions again and finding the answers on disk.
"""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console

from slowwave.core.errors import InputError, SlowwaveError, needs_extra
from slowwave.core.storage import Format, PathLike, write_atomically
from slowwave.experiments.config.plan import Cell, plan
from slowwave.experiments.config.settings import DataSettings, assign, flatten
from slowwave.experiments.execution.job import Job
from slowwave.experiments.experiment import Experiment, Range, Search
from slowwave.experiments.protocol import protocol_named, spelled_out
from slowwave.experiments.results.store import Store
from slowwave.experiments.results.tables import to_csv
from slowwave.experiments.runner import Workers, execute, prepare

with needs_extra("tune"):
    import optuna
    import tomli_w

SEARCH = Format("search", 1)


@dataclass(frozen=True)
class ScoredTrial:
    number: int
    values: Mapping[str, Any]
    score: float | None
    """Mean accuracy on validation data, or None if the trial failed."""
    error: str | None


def tune(experiment: Experiment, folder: PathLike, workers: Workers | None = None) -> Path:
    """Search the experiment's `[tune]` space. Writes trials.csv, and returns best.toml's path."""
    folder, search = Path(folder).resolve(), experiment.tune
    base = _on_validation_data(experiment)
    _claim(folder, base)
    store, workers = Store(folder / "trials"), workers or Workers()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=_sampler(search))
    trials: list[ScoredTrial] = []
    while len(trials) < search.trials:
        asked = [study.ask() for _ in range(min(search.batch, search.trials - len(trials)))]
        points = {question.number: _propose(question, search.space) for question in asked}
        for trial in _try(points, base, store, workers):
            state = optuna.trial.TrialState.FAIL if trial.score is None else None
            study.tell(trial.number, trial.score, state)
            trials.append(trial)
        rows = [
            {"trial": t.number, "validation_accuracy": t.score, **t.values, "error": t.error}
            for t in trials
        ]
        write_atomically(folder / "trials.csv", to_csv(rows))
    scored = [trial for trial in trials if trial.score is not None]
    if not scored:
        raise SlowwaveError(f"Every trial failed, the first with {trials[0].error}")
    best = max(scored, key=lambda trial: trial.score or 0)
    write_atomically(folder / "best.toml", _winner(experiment, base, best, len(scored)))
    Console(stderr=True).print(
        f"Best of {len(scored)} trials ({len(trials) - len(scored)} more failed): "
        f"{best.score:.2f}% on validation data."
    )
    return folder / "best.toml"


def _on_validation_data(experiment: Experiment) -> Experiment:
    search = experiment.tune
    if not issubclass(protocol_named(experiment.protocol).settings, DataSettings):
        raise InputError(f"{experiment.name} has no validation data to tune on.")
    if not search.space:
        raise InputError(
            f"{experiment.name} declares nothing to search. Add a [tune.space] table with lines "
            'such as "training.learning_rate" = { low = 0.001, high = 0.1, log = true }.'
        )
    if fixed := search.space.keys() & {"score_on", "data", "test_data"}:
        raise InputError(f"{', '.join(fixed)} cannot be searched: it decides what is scored.")
    methods = [search.method] if search.method else experiment.methods
    if len(methods) > 1:
        raise InputError(f"Choose the method to tune with --method: {', '.join(methods)}.")
    base = experiment.with_changes({"methods": methods, "score_on": "validation"})
    # Both ends of each range are checked now, so that a slip does not cost a whole search.
    for end in (0, -1):
        ends = {key: (r.choices or [r.low, r.high])[end] for key, r in search.space.items()}
        cells = plan(base.with_changes(ends))
    if len(cells) > 1:
        varied = dict.fromkeys([*base.sweep, *(key for case in base.cases for key in case)])
        loose = ", ".join(key for key in varied if key not in {"methods", *search.space})
        raise InputError(f"{experiment.name} varies {loose}: pin each with --set to tune it.")
    return base


def _claim(folder: Path, base: Experiment) -> None:
    """A folder has one winner and one list of trials, so it holds one search."""
    asked = {"protocol", "methods", "settings", "cases", "per_method"}
    question = base.model_dump(mode="json", include=asked)
    question["tune"] = base.tune.model_dump(mode="json", exclude={"trials", "method"})
    record = folder / "search.json"
    if record.exists():
        if spelled_out(SEARCH.load_json(record)) != question:
            raise InputError(
                f"{folder} holds another search, which would be lost. Use a new --out."
            )
        return
    for name in ("best.toml", "trials.csv"):
        if (folder / name).exists():
            raise InputError(f"{folder / name} would be lost. Use another --out.")
    SEARCH.save_json(record, question)


def _sampler(search: Search) -> optuna.samplers.BaseSampler:
    if search.sampler == "evolutionary":
        return optuna.samplers.NSGAIISampler(population_size=max(search.batch, 2), seed=0)
    if search.sampler == "random":
        return optuna.samplers.RandomSampler(seed=0)
    return optuna.samplers.TPESampler(seed=0, constant_liar=True)


def _propose(question: optuna.Trial, space: Mapping[str, Range]) -> dict[str, Any]:
    def value(key: str, span: Range) -> Any:
        if span.low is None or span.high is None:
            choices = span.choices or []
            return choices[question.suggest_categorical(key, list(range(len(choices))))]
        if isinstance(span.low, int) and isinstance(span.high, int):
            return question.suggest_int(key, span.low, span.high, log=span.log)
        return float(f"{question.suggest_float(key, span.low, span.high, log=span.log):.5g}")

    return {key: value(key, span) for key, span in space.items()}


def _try(
    points: Mapping[int, dict[str, Any]], base: Experiment, store: Store, workers: Workers
) -> list[ScoredTrial]:
    jobs: dict[int, list[Job]] = {}
    refusals: dict[int, str] = {}
    for number, values in points.items():
        try:
            jobs[number] = [Job(_cell(base, values), seed) for seed in base.tune.seeds]
        except InputError as error:
            refusals[number] = str(error)
    wanted = {job.name: job for group in jobs.values() for job in group}
    pending = [job for name, job in wanted.items() if not store.has_run(name)]
    prepare(pending, workers)
    title = f"trials {min(points) + 1} to {max(points) + 1} of {base.tune.trials}"
    errors = {job.name: error for job, error in execute(pending, store, workers, title) if error}
    trials = []
    for number, values in points.items():
        names = [job.name for job in jobs.get(number, [])]
        failure = refusals.get(number) or next((errors[n] for n in names if n in errors), None)
        score = None if failure else statistics.fmean(store.run(n)["accuracy"] for n in names)
        trials.append(ScoredTrial(number, values, score, failure))
    return trials


def _cell(base: Experiment, values: Mapping[str, Any]) -> Cell:
    (cell,) = plan(base.with_changes(values))
    return cell


def _winner(experiment: Experiment, base: Experiment, best: ScoredTrial, scored: int) -> str:
    """An experiment file with every setting spelled out, which scores on test data."""
    cell, search = _cell(base, best.values), experiment.tune
    settings = {key: value for key, value in flatten(cell.values).items() if value is not None}
    del settings["score_on"]
    fields = {
        "name": f"{experiment.name}-tuned",
        "description": f"{cell.method} with the best settings of {scored} trials.",
        **base.model_dump(include={"protocol", "published", "methods", "seeds"}, exclude_none=True),
        "tuned": {
            "scored_on": "validation",
            "validation_accuracy": best.score,
            "old_tasks_data_used": protocol_named(cell.protocol).has_old_tasks,
            "searched": list(search.space),
            **search.model_dump(include={"sampler", "trials", "seeds"}),
        },
    }
    return tomli_w.dumps(assign(fields, settings))
