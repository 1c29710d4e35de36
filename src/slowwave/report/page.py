"""The report: one HTML file that needs nothing else."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

import jinja2
import matplotlib

from slowwave.experiments.results.published import SOURCES
from slowwave.experiments.results.tables import Results, as_text
from slowwave.report import overview
from slowwave.report.pictures import STYLE, Picture
from slowwave.report.tables import accuracy_table, difference_table


def pictures(results: Results) -> Iterator[Picture]:
    """The overview, then `pictures` of the module that is named after the protocol."""
    if any(cell.runs for cell in results.cells):
        yield from overview.pictures(results)
        module = import_module(f"slowwave.report.{results.protocol.replace('-', '_')}")
        yield from module.pictures(results)


def render(experiments: Sequence[Results], baseline: str | None = None) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("slowwave.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with matplotlib.rc_context(STYLE):
        sections = [_section(results, baseline) for results in experiments]
        return templates.get_template("page.html").render(sections=sections)


def _section(results: Results, baseline: str | None) -> dict[str, Any]:
    cells = results.cells
    versions = {
        ", ".join(f"{name} {number}" for name, number in run.versions.items())
        for cell in cells
        for run in cell.runs
    }
    return {
        "results": results,
        "accuracy": accuracy_table(results),
        "differences": difference_table(results, baseline),
        "sources": sorted({SOURCES[cell.published.source] for cell in cells if cell.published}),
        "pictures": pictures(results),
        "failures": [
            (cell.method, ", ".join(map("=".join, results.labels(cell).items())), seed, error)
            for cell in cells
            for seed, error in cell.errors.items()
        ],
        "settings": {
            key: as_text(value)
            for key, value in cells[0].settings.items()
            if key not in results.shown and value is not None
        },
        "versions": sorted(versions),
    }
