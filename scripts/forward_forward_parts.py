"""The manual's tables and pictures from results/forward-forward."""

import statistics
from dataclasses import replace

import numpy as np
from images import image
from reference_parts import markdown
from result_parts import RESULTS

from slowwave import ForwardForwardClassifier
from slowwave.data.sets import load
from slowwave.experiments.results.tables import load_results
from slowwave.report.forward_forward import by_epoch
from slowwave.report.lines import PERCENT, line_picture
from slowwave.report.naming import grouped


def _cells(name, **settings):
    return [
        cell
        for results in load_results(RESULTS / "forward-forward")
        for cell in results.cells
        if cell.runs and results.name == name
        if all(cell.settings.get(key) == value for key, value in settings.items())
    ]


def _spread(values):
    spread = f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else ""
    return f"{statistics.fmean(values):.1f}{spread}"


def _late(cell):
    return _spread([run.summary["last_tenth_accuracy"] for run in cell.runs])


def caffeine_controls():
    """Each loss with and without negatives while awake."""
    rows, columns = {}, {}
    for cell in _cells("ff-caffeine-controls", data="mnist", budget="narrow"):
        settings = cell.settings
        waking = settings["waking_negatives"] or settings.get("rule.paired")
        row = rows.setdefault((f"`{cell.method}`", "yes" if waking else "no"), [])
        row += [_late(cell), f"{cell.runs[0].summary['negative_passes']:,}"]
        columns[f"Awake {settings['awake']}"] = None
    header = ["Loss", "Negatives while awake"]
    header += [name for column in columns for name in (column, "Negative batches")]
    return markdown(header, [[*name, *row] for name, row in rows.items()])


def stand_in():
    """One cell on the papers' network and on narrow ones, averaged over spans of epochs."""
    rows, spans = [], [(1, 5), (6, 10), (11, 12)]
    for cell in _cells("ff-wide") + _cells("ff-stand-in"):
        scores = np.array([[p["accuracy"] for p in run.details["history"]] for run in cell.runs])
        parts = (scores[:, first - 1 : last] for first, last in spans)
        means = [_spread(part.mean(1)) if part.size else "not run" for part in parts]
        shape = cell.settings.get("narrow") or 500, cell.settings.get("rows") or 512
        rows.append([*map(str, shape), cell.runs[0].summary["products"], *means, f"{len(scores)}"])
    names = [f"Epochs {first} to {last}" for first, last in spans]
    return markdown(["Neurons", "Rows", "Products", *names, "Seeds"], rows)


def weighted_scale():
    """`weighted` with its losses as published, and a million times as large."""
    rows = []
    for cell in _cells("ff-weighted-scale"):
        settings = cell.settings
        alpha = settings.get("rule.alpha") or 1 / settings["awake"]
        goodness = cell.runs[0].details["history"][-1]["positive"][0]
        rows.append(
            [f"{alpha:,.10g}", f"{settings['rule.beta']:,.10g}", _late(cell), f"{goodness:.1g}"]
        )
    return markdown(
        ["`alpha`", "`beta`", "Accuracy (%)", "First layer's goodness at the end"], rows
    )


def own_rules():
    """`homeostatic` and `groups` under the worst deprivation."""
    rows = [
        [
            f"`{cell.method}`",
            f"{cell.mean:.2f} ± {cell.std:.2f}",
            f"{len(cell.runs)}",
            *(f"{cell.runs[0].summary[f'{kind}_passes']:,}" for kind in ("positive", "negative")),
        ]
        for cell in _cells("ff-own-rules")
    ]
    header = ["Rule", "Test accuracy (%)", "Seeds", "Positive batches", "Negative batches"]
    return markdown(header, rows)


def through_the_estimator():
    """The papers' rules on the estimator's small network. They take seconds, and are not stored."""
    digits, rows = load("digits"), []
    for rule in ("baseline", "optimal", "weighted", "caffeine"):
        models = (ForwardForwardClassifier(rule, awake=16, random_state=seed) for seed in range(3))
        scores = [100 * model.fit(*digits.train).score(*digits.test) for model in models]
        rows.append([f"`{rule}`", _spread(scores)])
    return markdown(["Rule", "Test accuracy (%), over 3 seeds"], rows)


def curves():
    """Each rule's accuracy by epoch, at the paper's headline cell and under worse deprivation."""
    panels = {
        f"MNIST, awake {awake}": [
            _beside_published(by_epoch(cell.method, cell), cell)
            for cell in _cells(table, data="mnist", awake=awake, budget="narrow")
        ]
        for table, awake in (("ff-table-4", 16), ("ff-table-5", 64))
    }
    picture = line_picture("", "", panels, xlabel="epoch", **PERCENT)
    return f"![Each rule's accuracy by epoch]({image(picture, 'forward-forward-curves')})\n"


def _beside_published(line, cell):
    theirs = [None] * (len(line.x) - 1) + [cell.published and cell.published.accuracy]
    return replace(line, published=theirs)


def activation_curves():
    """The paper's Figures 2 and 5, with a panel for each activation."""
    cells = _cells("ff-activation-curves", budget="narrow")
    panels = {
        activation: [by_epoch(f"awake {cell.settings['awake']}", cell) for cell in some]
        for activation, some in grouped(cells, lambda c: c.settings["rule.activation"]).items()
    }
    picture = line_picture("", "", panels, xlabel="epoch", ylabel="accuracy (%)", ylim=(0, 60))
    picture = replace(picture, panels=[replace(panel, height=130) for panel in picture.panels])
    path = image(picture, "forward-forward-activations", columns=3)
    return f"![Each activation's accuracy by epoch]({path})\n"
