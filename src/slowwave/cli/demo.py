"""slowwave demo"""

from pathlib import Path
from typing import Annotated

import typer

from slowwave.cli import running


def demo(
    out: running.Out = Path("slowwave-demo"),
    seeds: Annotated[int | None, typer.Option(min=1, help="Run seeds 0 to N-1.")] = None,
) -> None:
    """Forget and recover on scikit-learn's digits, offline, and write a report."""
    from slowwave.experiments.runner import run_experiment
    from slowwave.report.export import write_report

    experiment = running.experiment_from("demo", None, {"seeds": seeds})
    running.conclude(run_experiment(experiment, out, afresh=True), out)
    typer.echo(f"\nReport: {write_report(out)}")
