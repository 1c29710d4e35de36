"""The report: one HTML file that needs nothing else."""

import math
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

import jinja2
import matplotlib

from slowwave.experiments.about import about, meanings
from slowwave.experiments.results.published import SOURCES
from slowwave.experiments.results.tables import Results, as_text
from slowwave.report.answer import Judge
from slowwave.report.naming import spelled
from slowwave.report.pictures import STYLE, Picture
from slowwave.report.tables import MARKED, Figures, difference_figures, score_figures, usual_note


def pictures(results: Results) -> Iterator[Picture]:
    """The `pictures` of the module that is named after the protocol."""
    if any(cell.runs for cell in results.cells):
        module = import_module(f"slowwave.report.{results.protocol.replace('-', '_')}")
        yield from module.pictures(results)


def render(experiments: Sequence[Results], baseline: str | None = None) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("slowwave.report", "web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with matplotlib.rc_context(STYLE):
        sections = [_section(results, baseline) for results in experiments]
        return templates.get_template("page.html").render(sections=sections, marked=MARKED)


def _section(results: Results, baseline: str | None) -> dict[str, Any]:
    cells, judge = results.cells, Judge(results)
    names, differences = judge.names, difference_figures(results, baseline)
    versions = {
        ", ".join(f"{name} {number}" for name, number in run.versions.items())
        for cell in cells
        for run in cell.runs
    }
    return {
        "results": results,
        "answer": judge.answer(),
        "measure": judge.measure,
        "methods": {cell.method: about(results.protocol, cell.method) for cell in cells},
        "meanings": meanings(results.protocol, results.shown),
        "baseline": baseline or cells[0].method,
        "scores": _table(judge, score_figures(results)),
        "differences": differences and _table(judge, differences),
        "sources": sorted({SOURCES[cell.published.source] for cell in cells if cell.published}),
        "pictures": pictures(results),
        "failures": [
            (names.full(cell), seed, error) for cell in cells for seed, error in cell.errors.items()
        ],
        "settings": {
            key: as_text(value)
            for key, value in cells[0].settings.items()
            if key not in results.shown and value is not None
        },
        "versions": sorted(versions),
    }


def _table(judge: Judge, figures: Figures) -> dict[str, Any]:
    """Rows, best first, under a heading for each condition unless each would be alone there.

    A condition that has no result comes last.
    """
    names, rows = judge.names, figures.rows()
    entries = {id(cell): row for cell, row in rows}
    groups, told = names.by_condition(figures.cells), names.conditions
    for cells in groups.values():
        cells.sort(key=lambda cell: -judge.measure.mean(cell) if cell.runs else math.inf)
    groups = dict(sorted(groups.items(), key=lambda group: not group[1][0].runs))
    if len(groups) == len(rows):
        groups, told = {"": list(figures.cells)}, []
    return {
        "header": list(rows[0][1]),
        "groups": {
            heading: [
                (cell, spelled(names.unusual(cell, told)), entries[id(cell)]) for cell in some
            ]
            for heading, some in groups.items()
        },
        "rows": len(rows),
        "notes": [*usual_note(names), *figures.notes],
    }
