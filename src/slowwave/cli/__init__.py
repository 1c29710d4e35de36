"""The `slowwave` command: one short module per subcommand, each importing its work late."""

import sys

import typer

from slowwave.errors import SlowwaveError

app = typer.Typer(
    help="Sleep for neural networks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    try:
        app()
    except (SlowwaveError, OSError) as error:
        sys.exit(f"Error: {error}")
