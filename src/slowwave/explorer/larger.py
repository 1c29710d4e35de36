"""The tables of larger networks. Every claim about them is worked out from their own figures."""

from collections.abc import Mapping

from slowwave.experiments.results.published import figures
from slowwave.explorer.playback import Json
from slowwave.explorer.summary import METHODS, SETS

CLEAR_GAIN = 5  # points
# Each use of spike replay: the method with it, and the method without.
ALONE = "spike-replay", "sequential"
USES = {
    "Spike replay, against no sleep": ALONE,
    "Adding it to old images": ("rehearsal+spike-replay", "rehearsal"),
}


def larger_results(summary: Json) -> Json:
    """A table for each data set, with what spike replay did there, and a sentence on them all."""
    tables, gains = [], {}
    for dataset, (preset, title) in SETS.items():
        ours = summary[preset]
        paper = {f.method: f for f in figures() if (f.dataset, f.setting) == (dataset, "")}
        our_means = {method: cell["mean"] for method, cell in ours.items()}
        paper_means = {method: figure.accuracy for method, figure in paper.items()}
        rows = [
            {"name": name, "ours": ours.get(method), "published": paper.get(method)}
            for method, name in METHODS.items()
            if method in ours or method in paper
        ]
        effects = [
            f"{use}: {_in_words(_gain(our_means, *pair))} here, "
            f"{_in_words(_gain(paper_means, *pair))} in the paper."
            for use, pair in USES.items()
        ]
        tables.append({"title": title, "rows": rows, "effects": effects})
        if (gain := _gain(our_means, *ALONE)) is not None:
            gains[title] = gain
    return {"tables": tables, "verdict": _verdict(gains)}


def _gain(means: Mapping[str, float], method: str, control: str) -> float | None:
    return means[method] - means[control] if method in means and control in means else None


def _in_words(gain: float | None) -> str:
    """
    >>> [_in_words(gain) for gain in (23.9, -0.7, 0.2, None)]
    ['24 points better', '1 point worse', 'no change', 'not run']
    """
    if gain is None:
        return "not run"
    if not (points := abs(round(gain))):
        return "no change"
    return f"{points} point{'s' if points > 1 else ''} {'better' if gain > 0 else 'worse'}"


def _verdict(gains: Mapping[str, float]) -> str:
    failed = [f"“{title}”" for title, gain in gains.items() if round(gain) < CLEAR_GAIN]
    claim = (
        f"In our runs, spike replay beats no sleep by {CLEAR_GAIN} points or more "
        f"on {len(gains) - len(failed)} of {len(gains)} benchmarks."
    )
    return f"{claim} It falls short on {' and '.join(failed)}." if failed else claim
