"""The tables and pictures of the manual that come from results/."""

from collections import Counter
from dataclasses import replace
from itertools import compress
from pathlib import Path
from textwrap import shorten

from images import image
from reference_parts import markdown

from slowwave.experiments.config.plan import plan
from slowwave.experiments.experiment import load_experiment, preset_names
from slowwave.experiments.results import published
from slowwave.experiments.results.tables import load_results
from slowwave.experiments.runner import run_experiment
from slowwave.report import measures, page, tables
from slowwave.report.answer import Judge
from slowwave.report.continual import through_the_tasks

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "results"
OUT_OF_REACH = {
    "owm": "not run: the method is not implemented",
}


def stored(name):
    (results,) = (each for each in load_results(RESULTS / name) if each.name == name)
    return results


def accuracy(name):
    table = tables.accuracy_table(stored(name))
    return markdown(table.header, table.rows)


def answer(name):
    """What the experiment's report opens with, as a quotation."""
    found = Judge(stored(name)).answer()
    text = "\n>\n".join(f"> {line}" for line in (f"**{found.headline}**", found.paper) if line)
    return text.replace("[", "\\[") + "\n"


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
    found = next(p for p in page.pictures(stored(name)) if p.title == " ".join(title))
    return f"![{found.title}: {name}]({image(found, '-'.join([name, *title]).lower())})\n"


def forgetting(name, *methods):
    """The README's picture: accuracy through the tasks, for these methods."""
    cells = {cell.method: cell for cell in stored(name).cells}
    path = image(through_the_tasks([(method, cells[method]) for method in methods]), "forgetting")
    return f"![Five tasks of MNIST, without sleep and with it](docs/{path})\n"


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
        if cell.settings.get("budget") not in ("quick", "custom")
    ]
    presets = {cell.published: e for e in map(load_experiment, preset_names()) for cell in plan(e)}
    rows, missing = [], Counter()
    for figure in (figure for figure in published.figures() if figure.source == source):
        mark = "*" if figure.second_hand else ""
        start = [figure.table, figure.dataset, figure.method, figure.setting]
        start.append(tables.spread(figure.accuracy, figure.std) + mark)
        ours = [_ours(cell, figure) for cell in cells if _corresponds(cell.published, figure)]
        if ours:
            rows += [start + each for each in ours]
        elif figure in presets:
            missing[figure.table, presets[figure].name] += 1
        else:
            reason = OUT_OF_REACH.get(figure.method) or OUT_OF_REACH.get(figure.dataset, "not run")
            rows.append([*start, "", reason])
    header = ["Table", "Data", "Method", "Setting", "Published", "Ours", "Verdict"]
    lines = [
        f"- Table {table}: {count} cells were not run. `slowwave run {name}` has them.\n"
        for (table, name), count in missing.items()
    ]
    filled = [any(column) for column in zip(*rows, strict=True)]
    header, *rows = (list(compress(row, filled)) for row in (header, *rows))
    return "\n".join(filter(None, [rows and markdown(header, rows), "".join(lines)]))


def _corresponds(matched, figure):
    if figure.setting.endswith(" old-task-only"):
        return (matched.method, f"{matched.setting} old-task-only") == (
            figure.method,
            figure.setting,
        )
    return matched == figure


def _ours(cell, figure):
    measure = measures.LAST_TENTH
    ours = f"{tables.spread(cell.mean, cell.std)}, n = {len(cell.runs)}"
    if figure != cell.published:
        measure = measures.Measure("old", lambda run: run.summary["old_accuracy"])
        ours = f"{measure.mean(cell):.2f}, n = {len(cell.runs)}"
    elif tables.mean_of(cell, "last_tenth_accuracy") is not None:
        ours = f"{measure.mean(cell):.1f} (last epoch {ours})"
    agrees = measures.agrees(replace(cell, published=figure), measure)
    return [ours, "agrees" if agrees else "**differs**"]


def language(name):
    """Each run's losses and shares, after those of the base. Interpolation is left to the plot."""
    rows, header = [], ["Tasks", "Method", "WikiText loss", "Task loss", "Undone (%)", "Kept (%)"]
    cells = [cell for cell in stored(name).cells if cell.runs and cell.method != "interpolation"]
    has_arc = any(cell.settings["arc_questions"] for cell in cells)
    for cell in cells:
        (run,) = cell.runs
        lora = " (LoRA)" if cell.settings["training.lora_rank"] else ""
        shares = [f"{run.summary[key]:.1f}" for key in ("undone", "kept")]
        lines = [(f"`{cell.method}`", run.details["scores"], shares)]
        if cell.method == "fine-tuned":
            lines.insert(0, ("base", run.details["plain"][0], ["", ""]))
        for method, scores, shown in lines:
            losses = ", ".join(f"{loss:.3f}" for loss in scores["tasks"].values())
            arc = [f"{scores['arc_easy']:.1f}"] if has_arc else []
            tasks = ", ".join(cell.settings["tasks"]) + lora
            rows.append([tasks, method, f"{scores['wikitext']:.3f}", losses, *shown, *arc])
    return markdown(header + ["ARC-Easy (%)"] * has_arc, rows)


def language_seeds(name):
    """The night's shares for each seed, with the rise in WikiText's loss before and after it."""
    (cell,) = (cell for cell in stored(name).cells if cell.method == "sleep")
    rows = []
    for run in cell.runs:
        base, tuned, slept = (
            scores["wikitext"] for scores in (*run.details["plain"], run.details["scores"])
        )
        shares = (f"{run.summary[key]:.1f}" for key in ("undone", "kept"))
        rows.append([str(run.seed), f"{tuned - base:.3f}", f"{slept - base:.3f}", *shares])
    header = ["Seed", "Rise in WikiText loss", "Left by the night", "Undone (%)", "Kept (%)"]
    return markdown(header, rows)


def language_answers(name, *questions):
    """How the base, the whole fine-tune and the slept model answer the numbered questions."""
    cells = [cell for cell in stored(name).cells if not cell.settings["training.lora_rank"]]
    details = next(cell for cell in cells if cell.method == "sleep").runs[0].details
    models = {"Base": details["plain"][0], "Fine-tuned": details["plain"][-1]}
    models["Slept"] = details["scores"]
    asked = [list(details["scores"]["samples"])[int(place)] for place in questions]
    rows = [
        [model, *(shorten(scores["samples"][one], 130, placeholder="…") for one in asked)]
        for model, scores in models.items()
    ]
    return markdown(["Model", *asked], rows)
