"""What a night did to a language model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from slowwave.consolidation.stages.base import StageRun
from slowwave.consolidation.verdict import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SLIGHT = 0.02
"""A divergence, in nats a token, that is not worth a night: 2% more perplexity."""
TOLERABLE = 0.1
"""A night may leave this much, or half of what it found, since a model cannot agree with both of
its teachers where they disagree."""
LEAST_KEPT = 0.5


class Divergences(NamedTuple):
    """In nats a token, on text that nothing trained on.

    Attributes:
        old: From the base model, on its dreams.
        new: From the fine-tuned model, on the new task: the real text, or else its dreams.
        earlier: From the model that had just learned each earlier task, on its dreams.
        real: The loss on the real text, if any was given.
    """

    old: float
    new: float
    earlier: tuple[float, ...] = ()
    real: float | None = None

    @property
    def forgotten(self) -> float:
        return max(self.old, *self.earlier, 0)


@dataclass(frozen=True, eq=False, repr=False)
class TextSleepReport(Report):
    """The outcome of `sleep` for a language model.

    Attributes:
        base: The base model's divergences, if the memory's weights bring that model back.
        before: Those of the model before the night.
        after: Those of the model as it is now.
        stages: The stages that ran: none if nothing was forgotten.
        samples: For each prompt, how the `base`, `fine-tuned` and `slept` model continue it.
        unsaved_tasks: Tasks that were observed before the memory was saved, and are not in it.
    """

    base: Divergences | None
    before: Divergences
    after: Divergences
    stages: Sequence[StageRun]
    samples: Mapping[str, Mapping[str, str]]
    unsaved_tasks: int = 0

    @property
    def undone(self) -> float | None:
        """The share of the divergence from the base that is gone, if there was any."""
        return 1 - self.after.old / self.before.old if self.before.old > SLIGHT else None

    @property
    def kept(self) -> float | None:
        """The share of the fine-tune's gain that is left: on the real text, or else on dreams."""
        if self.base is None:
            return None
        scores = self.base, self.before, self.after
        base, tuned, now = (one.new if one.real is None else one.real for one in scores)
        return (base - now) / (base - tuned) if base - tuned > SLIGHT else None

    @property
    def causes(self) -> list[str]:  # type: ignore[override]
        causes = []
        if (left := self.after.forgotten) > max(TOLERABLE, self.before.forgotten / 2):
            causes.append(
                f"The model is still {left:.2f} nats a token from what it knew. "
                "Raise the effort or the balance."
            )
        if self.kept is not None and self.kept < LEAST_KEPT:
            causes.append(
                f"The night kept only {self.kept:.0%} of the gain on the new task. "
                "Lower the balance, or give it the task's text."
            )
        return causes

    def __repr__(self) -> str:
        return "\n".join([*self._table(), "", *self._notes(), *self._samples()])

    def plot(self) -> "Figure":
        """Both divergences, stage by stage. Show it in a notebook, or call `.savefig`."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(5.5, 4), layout="constrained")
        axes, points = figure.subplots(), self._columns()
        del points["after"]
        for name, score in points.items():
            axes.scatter(score.old, score.new, label=name, s=60)
        axes.set_xlabel("Divergence from the base (nats a token)")
        axes.set_ylabel("Divergence from the fine-tune, on the new task")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
        return figure

    def _columns(self) -> dict[str, Divergences]:
        base = {} if self.base is None else {"base": self.base}
        stages = {stage.name: stage.score for stage in self.stages}
        return base | {"before": self.before} | stages | {"after": self.after}

    def _table(self) -> Iterator[str]:
        columns, real = self._columns(), self.before.real is not None
        titles = [
            "from the base, on its dreams",
            *(f"from task {task + 1}, on its dreams" for task in range(len(self.before.earlier))),
            f"from the fine-tune, on {'your text' if real else 'its dreams'}",
            *(["loss on your text"] if real else []),
        ]
        cells = [(one.old, *one.earlier, one.new, one.real or 0) for one in columns.values()]
        width = max(map(len, titles))
        yield "Divergences in nats a token, on text that the night did not train on."
        yield "  ".join([" " * width, *(f"{name:>6}" for name in columns)])
        for row, title in enumerate(titles):
            values = zip(columns, cells, strict=True)
            shown = (f"{max(0, cell[row]):{max(6, len(name))}.3f}" for name, cell in values)
            yield "  ".join([f"{title:{width}}", *shown])

    def _notes(self) -> Iterator[str]:
        if not self.stages:
            yield "The model forgot nothing, so it was left as it was."
        for stage in self.stages:
            verdict = "kept" if stage.kept else "undone, since it did not help"
            yield f"{stage.name.capitalize()}: {verdict} ({stage.seconds:.1f} s)."
        if self.changed and self.undone is not None:
            kept = "" if self.kept is None else f", and {self.kept:.0%} of the gain is kept"
            yield f"By these measures {self.undone:.0%} of the forgetting is undone{kept}."
        if self.unsaved_tasks:
            yield (
                f"Tasks observed before the memory was saved: {self.unsaved_tasks}. A file holds "
                "no dream of a task, so only the one that the model learned last is protected."
            )
        yield f"The model is {self.status}."
        yield from self.causes

    def _samples(self) -> Iterator[str]:
        for prompt, answers in self.samples.items():
            yield f"\n{prompt!r}"
            yield from (f"  {model:10}  {answer!r}" for model, answer in answers.items())
