"""Writing a folder's results as a page, a spreadsheet or LaTeX."""

from pathlib import Path

from slowwave.core.errors import InputError, unknown
from slowwave.core.storage import PathLike, write_atomically
from slowwave.experiments.results.tables import load_results, to_csv
from slowwave.report.latex import to_latex
from slowwave.report.page import render
from slowwave.report.tables import accuracy_table, difference_table, summary_rows


def write_report(
    folder: PathLike,
    *,
    html: PathLike | None = None,
    csv: PathLike | None = None,
    latex: PathLike | None = None,
    baseline: str | None = None,
) -> Path:
    """Write the page, and the exports that are asked for. Returns the page's path."""
    experiments = load_results(folder)
    methods = dict.fromkeys(cell.method for results in experiments for cell in results.cells)
    if baseline and baseline not in methods:
        raise unknown("baseline", baseline, methods)
    per_run = (Path(folder) / "results.csv").resolve()
    if per_run in (Path(path).expanduser().resolve() for path in (html, csv, latex) if path):
        raise InputError(f"{per_run} is the table of single runs. Give the export another name.")
    page = Path(html or Path(folder) / "report.html")
    write_atomically(page, render(experiments, baseline))
    if csv:
        rows = [row for results in experiments for row in summary_rows(results, baseline)]
        write_atomically(csv, to_csv(rows))
    if latex:
        tables = (
            table
            for results in experiments
            for table in (accuracy_table(results), difference_table(results, baseline))
        )
        write_atomically(latex, "\n".join(to_latex(table) for table in tables if table))
    return page
