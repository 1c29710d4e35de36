"""slowwave tune"""

from typing import Annotated

import typer

from slowwave.cli import options


def tune(
    name: options.ExperimentName,
    out: options.Out,
    method: Annotated[str | None, typer.Option(help="The method to tune.")] = None,
    trials: Annotated[int | None, typer.Option(min=1, help="Settings to try in all.")] = None,
    sampler: Annotated[str | None, typer.Option(help="tpe, evolutionary or random.")] = None,
    assignments: options.Set = None,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    device: options.Device = None,
) -> None:
    """Search settings on validation data, and write the best as an experiment file."""
    with options.resumable(out):
        from slowwave.experiments import tuning
        from slowwave.experiments.runner import Workers

        search = {"tune.method": method, "tune.trials": trials, "tune.sampler": sampler}
        experiment = options.experiment_from(name, assignments, {**search, "device": device})
        typer.echo(tuning.tune(experiment, out, Workers(jobs, scheduler)))
