"""What a night did, as a table and as a plot."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from slowwave.consolidation.verdict import Report
from slowwave.core.errors import MOST_NAMES, listed
from slowwave.dreaming.gaussian.mixture import FEWEST_SAMPLES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ROWS = 30


@dataclass(frozen=True, eq=False)
class StageReport:
    """One stage. `after` is each class's recall on dreams when it ended, even if it was undone."""

    name: str
    kept: bool
    after: NDArray[np.float64]
    seconds: float
    settings: Mapping[str, Any]
    left_out: Mapping[str, str]

    def describe(self) -> Iterator[str]:
        verdict = "kept" if self.kept else "undone, since it did not help"
        yield f"{self.name.capitalize()}: {verdict} ({self.seconds:.1f} s)."
        if "share" in self.settings:
            yield f"  The backbone keeps {self.settings['share']:.0%} of the task's change."
            return
        layers = defaultdict(list)
        for layer, reason in self.left_out.items():
            layers[reason].append(layer or "the model itself")
        for reason, names in layers.items():
            yield f"  Left out, {reason}: {_layers(names)}."


@dataclass(frozen=True, eq=False, repr=False)
class SleepReport(Report):
    """The outcome of `sleep`. Recalls are shares from 0 to 1, on dreams, one for each class.

    Attributes:
        observed: The recall when the class was observed.
        before: The recall before the night.
        after: The recall of the model as it is now.
        stages: The stages that ran: none if nothing was forgotten.
        borrowers: The classes too small to keep a spread of their own.
        unknown_outputs: The model's outputs of which the memory has no class.
        recent: The mean recall on the `recent` data before and after, if any was given.
        causes: Why the model is damaged, if it is.
        faithful: Whether the model responds to the dreams as it does to real samples.
        at: The layer whose input is remembered, if any.
        accuracy: The estimated real accuracy, before and after, by which stages were judged.
    """

    classes: list[int]
    observed: NDArray[np.float64]
    before: NDArray[np.float64]
    after: NDArray[np.float64]
    stages: list[StageReport]
    borrowers: list[int]
    unknown_outputs: list[int]
    recent: tuple[float, float] | None
    causes: Sequence[str] = ()
    faithful: bool = True
    at: str | None = None
    accuracy: tuple[float, float] | None = None

    def __repr__(self) -> str:
        return "\n".join([*self._table(), "", *self._notes()])

    def plot(self) -> "Figure":
        """Each class's recall before and after. Show it in a notebook, or call `.savefig`."""
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator

        figure = Figure(figsize=(7, 3.4), layout="constrained")
        axes, places = figure.subplots(), np.array(self.classes)
        axes.bar(places - 0.2, 100 * self.before, 0.4, color="#e69f00", label="before the night")
        axes.bar(places + 0.2, 100 * self.after, 0.4, color="#0072b2", label="after")
        axes.hlines(100 * self.observed, places - 0.4, places + 0.4, "black", label="when observed")
        axes.set(xlabel="Class", ylabel="Recall on dreams (%)", ylim=(0, 103))
        axes.xaxis.set_major_locator(MaxNLocator(20, integer=True))
        axes.margins(x=0.02)
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
        return figure

    def _table(self) -> Iterator[str]:
        columns = [
            ("when observed", self.observed),
            ("before", self.before),
            *((stage.name, stage.after) for stage in self.stages),
            ("after", self.after),
        ]
        shown = np.sort(np.argsort(self.after, kind="stable")[:MOST_ROWS])
        yield "Recall in percent, estimated from dreams. On real data it is usually lower."
        yield "  ".join(["class", *(title for title, _ in columns)])
        groups = {str(self.classes[row]): slice(row, row + 1) for row in shown}
        for name, rows in (groups | {"all": slice(None)}).items():
            cells = (f"{100 * recall[rows].mean():{len(title)}.1f}" for title, recall in columns)
            yield "  ".join([f"{name:>5}", *cells])

    def _notes(self) -> Iterator[str]:
        if len(self.classes) > MOST_ROWS:
            yield f"The table has the {MOST_ROWS} weakest of {len(self.classes)} classes."
        yield " ".join([f"The model is {self.status}.", *self.causes])
        if self.at:
            yield f"The memory holds the input of layer {self.at!r}."
        if not (self.faithful or self.causes):
            yield "The dreams are not faithful, so a night could not mend much."
        if not (self.stages or self.causes):
            yield "No class in the memory was forgotten, so the model was left as it was."
        for stage in self.stages:
            yield from stage.describe()
        if self.recent:
            before, after = self.recent
            yield f"Recall on the recent real data: {before:.1%} before, {after:.1%} after."
        if self.borrowers:
            few = f"Classes with fewer than {FEWEST_SAMPLES} samples"
            yield f"{few}, which keep their mean and borrow a spread: {listed(self.borrowers)}."
        if self.unknown_outputs:
            yield f"Outputs never observed, so not protected: {listed(self.unknown_outputs)}."


def _layers(names: Sequence[str]) -> str:
    """A whole backbone goes by its own name."""
    parents = {name.partition(".")[0] for name in names}
    if len(names) > MOST_NAMES and len(parents) == 1:
        return f"{len(names)} layers in {parents.pop()}"
    return listed(names)
