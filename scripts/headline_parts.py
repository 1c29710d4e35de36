"""The README's tables: each result beside its bounds and its best simple rival."""

from itertools import pairwise

import numpy as np
from matplotlib.ticker import EngFormatter
from reference_parts import markdown
from result_parts import RESULTS, stored

from slowwave.experiments.about import Role, about
from slowwave.experiments.results.tables import load_results
from slowwave.report.language import points
from slowwave.report.measures import ACCURACY, KEPT, LAST_TENTH, UNDONE, mean_of
from slowwave.report.naming import Names, grouped

SPACE = "\N{NO-BREAK SPACE}"
TITLES = {
    "plain-mnist": "MNIST, a perceptron",
    "plain-fashion-mnist": "Fashion-MNIST, a perceptron",
    "convolutional-mnist": "MNIST, a convolutional network",
    "split-cifar-10": "CIFAR-10, frozen DINOv2",
    "fine-tune-cifar-10": "Part of CIFAR-10, fine-tuning DINOv2",
    "split-banking77": "Banking77, a frozen text encoder",
    "split-clinc150": "CLINC150, a frozen text encoder",
    "fine-tune-banking77": "Banking77, fine-tuning MiniLM",
    "split-mnist": "MNIST",
    "split-fashion-mnist": "Fashion-MNIST",
    "resnet-cifar-10": "CIFAR-10 features, with searched constants",
}
SIMPLE_RIVALS = {
    "equal-bytes-rehearsal": "stored samples",
    "rehearsal": "stored samples",
    "nearest-mean": "nearest mean",
    "lda": "LDA",
    "kernel-lda": "kernel LDA",
}


def _figure(cell, measure=ACCURACY):
    if cell is None:
        return "not run"
    std = measure.std(cell)
    return f"{measure.mean(cell):.1f}" + ("" if std is None else f"{SPACE}±{SPACE}{std:.1f}")


def _size(cell):
    kept = mean_of(cell, "bytes_kept")
    return EngFormatter("B", sep=SPACE)(float(f"{kept:.2g}"))


def _seeds(cells):
    counts = sorted({len(cell.runs) for cell in cells if cell})
    span = " to ".join(dict.fromkeys(map(str, (counts[0], counts[-1]))))
    return "from one seed" if span == "1" else f"as mean ± standard deviation over {span} seeds"


def _conditions(name):
    """Each condition of a preset's stored results, with its finished cells by method."""
    results = stored(name)
    for condition, cells in Names(results).by_condition(results.cells).items():
        by_method = grouped((cell for cell in cells if cell.runs), lambda cell: cell.method)
        assert all(len(some) == 1 for some in by_method.values()), f"{name} has stale runs"
        yield condition, {method: cell for method, (cell,) in by_method.items()}


def _beside_rivals(names, method):
    for name in names:
        for condition, cells in _conditions(name):
            if method in cells:
                rivals = [cells[rival] for rival in SIMPLE_RIVALS if rival in cells]
                rival = max(rivals, key=ACCURACY.mean, default=None)
                title = ", ".join(filter(None, [TITLES.get(name, name), condition]))
                yield title, [cells.get("sequential"), cells[method], rival, cells.get("joint")]


def _continual_row(title, cells):
    lower, ours, rival, upper = cells
    known = f" ({SIMPLE_RIVALS[rival.method]}, {_size(rival)})" if rival else ""
    figures = f"{_figure(ours)} ({_size(ours)})", _figure(rival) + known
    return [title, _figure(lower), *figures, _figure(upper)]


def headline(*names):
    """A row for each preset, with what each method keeps in brackets."""
    found = list(_beside_rivals(names, "sleep"))
    header = ["Data and model", "No sleep", "`sleep`", "Best simple rival", "Joint training"]
    seeds = _seeds(cell for _, cells in found for cell in cells)
    note = f"\nTest accuracy in percent, {seeds}. In brackets is what a method stores.\n"
    return markdown(header, [_continual_row(*each) for each in found]) + note


def spike_replay_headline(*names):
    found = list(_beside_rivals(names, "spike-replay"))
    rows = [_continual_row(*each) for each in found]
    for row, (_, cells) in zip(rows, found, strict=True):
        row.insert(3, f"{cells[1].published.accuracy:.1f}")
    header = ["Five tasks of", "No sleep", "Spike replay", "Published", "Rival", "Joint training"]
    seeds = _seeds(cell for _, cells in found for cell in cells)
    return markdown(header, rows) + f"\nTest accuracy in percent, {seeds}.\n"


def language_headline(*names):
    rows, used = [], []
    for _, cells in (each for name in names for each in _conditions(name)):
        if ours := cells.get("sleep"):
            settings = ours.settings
            title = f"{settings['model'].rpartition('/')[2]} on {', '.join(settings['tasks'])}"
            title += ", with LoRA" * bool(settings["training.lora_rank"])
            rivals = [c for c in cells.values() if about("language", c.method).role == Role.RIVAL]
            scores = [(_undone_while_keeping(c, KEPT.mean(ours)), c.method) for c in rivals]
            best = "{:.1f} (`{}`)".format(*max(scores)) if scores else "not run"
            rows.append([title, _figure(ours, UNDONE), _figure(ours, KEPT), best])
            used.append(ours)
    header = [
        "Fine-tune",
        "`sleep`: undone",
        "`sleep`: kept",
        "Best rival: undone, keeping as much",
    ]
    return markdown(header, rows) + f"\nIn percent, {_seeds(used)}.\n"


def language_against_interpolation(name):
    """The forgetting that each night leaves, and that interpolation leaves at the same gain."""
    rows = []
    for _, cells in _conditions(name):
        for ours in filter(None, map(cells.get, ("sleep", "sleep-with-data"))):
            left = 100 - UNDONE.mean(ours)
            theirs = 100 - _undone_while_keeping(cells["interpolation"], KEPT.mean(ours))
            figures = f"{left:.1f}", f"{theirs:.1f}", f"{left / theirs:.2f}"
            task = ", ".join(ours.settings["tasks"])
            task += " (LoRA)" * bool(ours.settings["training.lora_rank"])
            rows.append([task, f"`{ours.method}`", *figures])
    header = ["Task", "Method", "Left by the night (%)", "Left by interpolation (%)", "Ratio"]
    return markdown(header, rows)


def _undone_while_keeping(cell, share):
    """The most that a rival undoes while it keeps this share, along lines between its points.

    Every rival's line ends at the plain fine-tune, which keeps all and undoes nothing.
    """
    line = [*zip(*points(cell), strict=True), (100, 0)]
    crossings = [
        np.interp(share, *zip(*sorted(ends), strict=True))
        for ends in pairwise(line)
        if min(ends)[0] <= share <= max(ends)[0]
    ]
    return max([*crossings, *(undone for kept, undone in line if kept >= share)], default=0)


def forward_forward_headline():
    """On MNIST: the caffeine paper's headline cell, and our rules under the worst deprivation."""
    folders = sorted(path.parent for path in RESULTS.glob("*/plans"))
    cells = [
        cell
        for results in (each for folder in folders for each in load_results(folder))
        if results.protocol == "forward-forward"
        for cell in results.cells
        if cell.runs and (cell.settings["data"], cell.settings["score_on"]) == ("mnist", "test")
    ]
    wanted = {
        ("baseline", 16): "the plain rule, on a narrow network",
        ("caffeine", 16): "the paper's remedy, on a narrow network",
        ("homeostatic", 128): "ours, on one wide layer",
        ("groups", 128): "ours, with no label in the input",
    }
    rows, used = [], []
    for (method, awake), remark in wanted.items():
        some = [c for c in cells if (c.method, c.settings["awake"]) == (method, awake)]
        if about("forward-forward", method).role == Role.PAPER:
            some = [c for c in some if c.published and c.settings["budget"] == "narrow"]
        if cell := max(some, key=lambda cell: len(cell.runs), default=None):
            theirs = f"{cell.published.accuracy:g}" if cell.published else "none"
            rows.append([f"`{method}`, {remark}", f"{awake}", _figure(cell, LAST_TENTH), theirs])
            used.append(cell)
    header = ["Forward-Forward on MNIST", "Batches awake for one asleep", "Here", "Published"]
    return markdown(header, rows) + f"\nTest accuracy in percent, {_seeds(used)}.\n"
