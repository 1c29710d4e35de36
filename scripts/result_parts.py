"""The tables and pictures of the manual that come from results/."""

import math
from dataclasses import replace
from pathlib import Path

import matplotlib
from reference_parts import markdown

from slowwave.core.storage import write_atomically
from slowwave.experiments.config.plan import plan
from slowwave.experiments.experiment import load_experiment, preset_names
from slowwave.experiments.results import published
from slowwave.experiments.results.tables import as_text, load_results
from slowwave.experiments.runner import run_experiment
from slowwave.report import page, tables
from slowwave.report.continual import through_the_tasks
from slowwave.report.pictures import STYLE, Picture, panels

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "results"
AGREEMENT = 3
OUT_OF_REACH = {
    "owm": "not run: the method is not implemented",
}


def stored(name):
    (results,) = (each for each in load_results(RESULTS / name) if each.name == name)
    return results


def accuracy(name):
    table = tables.accuracy_table(stored(name))
    return markdown(table.header, table.rows)


def tuned(name, method):
    """A search's winner beside the preset's own constants, on the seeds that both ran."""
    (winner,) = stored(f"{name}-tuned").cells
    (paper,) = (cell for cell in stored(name).cells if cell.method == method)
    paper = replace(paper, runs=[run for run in paper.runs if run.seed in winner.seeds])
    gap = tables.paired_difference(winner, paper)
    row = [tables.spread(cell.mean, cell.std) for cell in (paper, winner)]
    row.append("{:+.1f} ({:+.1f} to {:+.1f})".format(gap.mean, *gap.interval))
    return markdown(["The paper's constants", "Tuned", "Paired difference (95% interval)"], [row])


def comparison(name, baseline):
    """Each method's accuracy, and its paired difference from the baseline's."""
    results, rows = stored(name), []
    for cell, gap in zip(results.cells, tables.differences(results, baseline), strict=True):
        interval = "({:+.1f} to {:+.1f})".format(*gap.interval) if gap and gap.interval else ""
        ours = tables.spread(cell.mean, cell.std) if cell.runs else "not run"
        difference = f"{gap.mean:+.1f} {interval}" if gap else ""
        rows.append([f"`{cell.method}`", ours, f"{len(cell.runs)}", difference])
    return markdown(["Method", "Accuracy (%)", "n", f"Against `{baseline}` (95% interval)"], rows)


def picture(name, *title):
    with matplotlib.rc_context(STYLE):
        found = next(p for p in page.pictures(stored(name)) if p.title == " ".join(title))
        path = Path("images") / f"{'-'.join([name, *title]).lower()}.png"
        write_atomically(ROOT / "docs" / path, found.png())
    return f"![{found.title}: {name}]({path.as_posix()})\n"


def forgetting(name, *methods):
    """The README's picture: accuracy through the tasks, for these methods."""
    cells = [(cell.method, cell) for cell in stored(name).cells if cell.method in methods]
    with matplotlib.rc_context(STYLE):
        write_atomically(ROOT / "docs/images/forgetting.png", through_the_tasks(cells).png())
    return "![Five tasks of MNIST, without sleep and with it](docs/images/forgetting.png)\n"


def curves(name, *experiments):
    """Accuracy by epoch in the quick cells of these Forward-Forward tables, one panel for each."""
    tables_run = {each.name: each for each in load_results(RESULTS / name)}
    with matplotlib.rc_context(STYLE):
        figure, grid = panels(len(experiments), columns=2, size=(4.2, 2.8))
        for axes, results in zip(grid, map(tables_run.get, experiments), strict=True):
            for cell in results.cells:
                if cell.runs and cell.settings["budget"] == "quick" and not _readings(cell):
                    history = cell.runs[0].details["history"]
                    points = ([point[key] for point in history] for key in ("epoch", "accuracy"))
                    (line,) = axes.plot(*points, ".-", label=cell.published.method)
                    axes.plot(107, cell.published.accuracy, "<", color=line.get_color())
            title = f"{results.name}: {cell.settings['data']}, awake {cell.settings['awake']}"
            axes.set(title=title, xlabel="epoch", ylabel="accuracy (%)", ylim=(0, 90))
            axes.legend(loc="upper left", ncols=3, columnspacing=1)
        path = f"images/{name}-curves.png"
        write_atomically(ROOT / "docs" / path, Picture("", "", figure).png())
    return f"![Accuracy by epoch]({path})\n\nTriangles mark the paper's final figures.\n"


def _readings(cell):
    """Where a cell reads the caffeine paper otherwise than its preset does."""
    usual = {"rule.paired": False, "breaks_change_rate": True}
    if cell.published.table in ("2", "3"):
        usual["rule.thresholds"] = None
    changed = (key for key, value in usual.items() if cell.settings.get(key, value) != value)
    return [f"`{key}={as_text(cell.settings[key])}`" for key in changed]


def reproduction(source):
    """Every figure of one source, beside the stored cell that corresponds to it."""
    if source == "explainer":  # Its 1,400 runs take seconds, and are not kept in the repository.
        run_experiment(load_experiment("patches"), RESULTS / "patches")
    folders = sorted(path.parent for path in RESULTS.glob("*/plans"))
    cells = [
        cell
        for folder in folders
        for results in load_results(folder)
        for cell in results.cells
        if cell.published and cell.runs and results.name in preset_names()
    ]
    presets = {cell.published: e for e in map(load_experiment, preset_names()) for cell in plan(e)}
    rows = []
    for figure in (figure for figure in published.figures() if figure.source == source):
        mark = "*" if figure.second_hand else ""
        start = [figure.table, figure.dataset, figure.method, figure.setting]
        start.append(tables.spread(figure.accuracy, figure.std) + mark)
        ours = [_ours(cell, figure) for cell in cells if _corresponds(cell.published, figure)]
        if ours:
            rows += [start + each for each in ours]
        elif figure in presets:
            rows.append([*start, "", f"not run: `{presets[figure].name}`, {presets[figure].cost}"])
        else:
            rows.append(
                [
                    *start,
                    "",
                    OUT_OF_REACH.get(figure.method) or OUT_OF_REACH.get(figure.dataset, "not run"),
                ]
            )
    return markdown(["Table", "Data", "Method", "Setting", "Published", "Ours", "Verdict"], rows)


def _corresponds(matched, figure):
    if figure.setting.endswith(" old-task-only"):
        return (matched.method, f"{matched.setting} old-task-only") == (
            figure.method,
            figure.setting,
        )
    return matched == figure


def _ours(cell, figure):
    mean, std = cell.mean, cell.std
    if figure != cell.published:
        mean, std = tables.mean_of(cell, "old_accuracy"), None
    error = (std or 0) / math.sqrt(len(cell.runs))
    agrees = abs(mean - figure.accuracy) <= max(AGREEMENT, 2 * math.hypot(error, figure.std or 0))
    ours = f"{tables.spread(mean, std)}, n = {len(cell.runs)}"
    if "epochs" in cell.settings:
        ours += f", {cell.settings['epochs']} epochs x {cell.settings['repeats']}"
    return [", ".join([ours, *_readings(cell)]), "agrees" if agrees else "**differs**"]
