"""What the commands that run experiments share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from slowwave.core.errors import SlowwaveError

if TYPE_CHECKING:
    from slowwave.experiments.experiment import Experiment
    from slowwave.experiments.runner import Finished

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


def conclude(finished: "Finished", folder: Path) -> None:
    """Print the experiment's table, and fail if any run did."""
    from slowwave.report.tables import accuracy_table
    from slowwave.report.terminal import print_table

    print_table(accuracy_table(finished.results))
    if errors := finished.errors:
        raise SlowwaveError(
            f"{len(errors)} of the runs failed. Their errors are in {folder / 'failures'}, "
            "and the same command tries them again."
        )
