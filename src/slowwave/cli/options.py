"""What `run` and `tune` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from slowwave.experiments.experiment import Experiment

ExperimentName = Annotated[
    str, typer.Argument(metavar="PRESET_OR_TOML", help="A preset's name, or an experiment file.")
]
Out = Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="The output folder.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, such as training.epochs=3."),
]
Jobs = Annotated[int, typer.Option(min=1, help="Runs at a time, which share the cores.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
]
Device = Annotated[str | None, typer.Option(help="Where PyTorch computes, such as cuda.")]

INTERRUPTED = 130


def experiment_from(
    name: str, assignments: list[str] | None, flags: dict[str, Any]
) -> "Experiment":
    from slowwave.experiments.experiment import load_experiment, parse_changes

    given = {key: value for key, value in flags.items() if value is not None}
    return load_experiment(name).with_changes(parse_changes(assignments or []) | given)


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        message = f"Stopped. Finished work is kept in {folder}: run the same command to go on."
        typer.echo(message, err=True)
        raise typer.Exit(INTERRUPTED) from None
