"""slowwave explore"""

from pathlib import Path
from typing import Annotated

import typer


def explore(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8642,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Write a page that needs no server."),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Show why sleep brings a memory back, on an interactive page."""
    if export:
        from slowwave.explorer import page

        typer.echo("Recording the runs...", err=True)
        page.export(export)
        typer.echo(export)
    else:
        from slowwave.explorer.server import serve

        serve(port, lambda url: typer.echo(f"{url}  (Ctrl-C to stop)"), open_browser=browser)
