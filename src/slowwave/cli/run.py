"""slowwave run"""

from typing import Annotated

import typer

from slowwave.cli import running


def run(
    name: running.ExperimentName,
    out: running.Out,
    methods: Annotated[str | None, typer.Option(metavar="A,B", help="Methods to run.")] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="Run seeds 0 to N-1.")] = None,
    assignments: running.Set = None,
    jobs: running.Jobs = 1,
    scheduler: running.Scheduler = None,
    device: running.Device = None,
    checkpoint_every: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="Least time between checkpoints.")
    ] = 10,
) -> None:
    """Run an experiment, or resume it."""
    with running.resumable(out):
        from slowwave.experiments.runner import Workers, run_experiment

        chosen = None if methods is None else [method.strip() for method in methods.split(",")]
        flags = {"methods": chosen, "seeds": seeds, "device": device}
        experiment = running.experiment_from(name, assignments, flags)
        finished = run_experiment(experiment, out, Workers(jobs, scheduler, checkpoint_every))
    running.conclude(finished, out)
