"""slowwave report"""

from pathlib import Path
from typing import Annotated

import typer


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The output folder of a run.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The page; DIR/report.html by default.")
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the summary as CSV.")
    ] = None,
    latex: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the tables as LaTeX.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="METHOD", help="Compare with this, not the first method.")
    ] = None,
) -> None:
    """Write one HTML file with tables, published figures beside ours, and plots."""
    from slowwave.report.export import write_report

    typer.echo(write_report(folder, html=out, csv=csv, latex=latex, baseline=baseline))
