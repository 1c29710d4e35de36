"""The `slowwave` command: one short module per subcommand, each importing its work late."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

import slowwave
from slowwave.cli import (
    demo,
    evaluate,
    explore,
    forget,
    learn,
    list_presets,
    predict,
    report,
    run,
    show,
    sleep,
    tune,
)
from slowwave.core.errors import SlowwaveError

app = typer.Typer(
    help="Sleep for neural networks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(run.run)
app.command("list")(list_presets.list_presets)
app.command()(report.report)
app.command()(tune.tune)
app.command()(learn.learn)
app.command()(predict.predict)
app.command()(evaluate.evaluate)
app.command()(sleep.sleep)
app.command()(show.show)
app.command()(forget.forget)
app.command()(explore.explore)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(slowwave.__version__)
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    if context.invoked_subcommand in ("learn", "predict", "evaluate", "show", "forget"):
        # Their imports make many objects and no garbage. Searching those again and again, and once
        # more at the exit, would take a fifth of a short command's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)


def main() -> None:
    # OpenBLAS's idle threads would spin for 2**28 cycles, a tenth of a short command's time.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    try:
        app()
    except (SlowwaveError, OSError) as error:
        sys.exit(f"Error: {error}")
