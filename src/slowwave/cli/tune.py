"""slowwave tune"""

from typing import Annotated

import typer

from slowwave.cli import running


def tune(
    name: running.ExperimentName,
    out: running.Out,
    method: Annotated[str | None, typer.Option(help="The method to tune.")] = None,
    trials: Annotated[int | None, typer.Option(min=1, help="Settings to try in all.")] = None,
    sampler: Annotated[str | None, typer.Option(help="tpe, evolutionary or random.")] = None,
    assignments: running.Set = None,
    jobs: running.Jobs = 1,
    scheduler: running.Scheduler = None,
    device: running.Device = None,
) -> None:
    """Search settings on validation data, and write the best as an experiment file."""
    with running.resumable(out):
        from slowwave.experiments.execution import tuning
        from slowwave.experiments.runner import Workers

        search = {"tune.method": method, "tune.trials": trials, "tune.sampler": sampler}
        experiment = running.experiment_from(name, assignments, {**search, "device": device})
        typer.echo(tuning.tune(experiment, out, Workers(jobs, scheduler)))
