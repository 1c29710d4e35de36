"""One four-pictures night, recorded for the page.

The kernel runs the night in pieces, and the reference stepper takes each step that is shown.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from slowwave.experiments.patches.model import spend_day
from slowwave.explorer.controls import Choices
from slowwave.explorer.playback import Json, Playback, rounded
from slowwave.spiking import LayerStep, night, step
from slowwave.spiking.arrays import FloatArray

A, C = 0, 2
KEYFRAME_EVERY = 200
WINDOW = 200
# A change below this share of the ungated one counts as none.
BARELY = 0.05


class Recording:
    """Step `t` is the state after `t` steps, so step 0 is the evening."""

    def __init__(self, choices: Choices) -> None:
        self.choices, self.evening = choices, spend_day(choices, choices.seed)
        self.inputs = self.evening.stimulus.raster().toarray()
        whole = night([self.evening.after_second], self.inputs, self.evening.rule)
        self.fired = whole.spikes[0].toarray(order="C")
        firing, cells = self.fired.sum(axis=1), self.inputs.shape[1]
        on, silent = self.inputs.sum(axis=1), self.fired.shape[1] - firing
        # How many connections meet each of the rule's cases: both fire, output alone, silent.
        self.cases = np.column_stack([firing * on, firing * (cells - on), silent * cells])
        self.cases_so_far, self.spikes_so_far = self.cases.cumsum(0), self.fired.cumsum(0)

    def overview(self) -> Json:
        """The story's stages, a frame every few steps, and a selection of C's spikes."""
        evening, length = self.evening, len(self.inputs)
        playback = Playback(evening.pictures)
        frames = [
            self._evening(playback),
            *self._frames(playback, range(0, length + 1, KEYFRAME_EVERY)[1:]),
        ]
        return {
            "pictures": [np.flatnonzero(picture).tolist() for picture in evening.pictures],
            "shared": np.flatnonzero(playback.shared).tolist(),
            "threshold": evening.rule.thresholds[0],
            "window": WINDOW,
            "stages": [playback.state(evening.after_first), frames[0], frames[-1]],
            "frames": frames,
            "spikes": list(self._spikes_of_c(playback)),
            "rows": playback.rows,
        }

    def window(self, number: int) -> Json:
        """A frame for each step from `number * WINDOW + 1` to `(number + 1) * WINDOW`."""
        playback, first = Playback(self.evening.pictures), number * WINDOW + 1
        return {
            "frames": list(self._frames(playback, range(first, first + WINDOW))),
            "rows": playback.rows,
        }

    def _visit(self, steps: Iterable[int]) -> Iterator[tuple[int, FloatArray, LayerStep]]:
        """Each of `steps`, in rising order, with the weights before it and its record."""
        weights: FloatArray = self.evening.after_second
        potentials: FloatArray = np.zeros(len(weights))
        rule, done = self.evening.rule, 0
        for t in steps:
            if done < t - 1:
                piece = night(
                    [weights],
                    self.inputs[done : t - 1],
                    rule,
                    potentials=[potentials],
                    keep_spikes=False,
                )
                (weights,), (potentials,) = piece.weights, piece.potentials
            record = step(weights, potentials, self.inputs[t - 1], rule)
            yield t, weights, record
            weights, potentials, done = record.weights, record.potentials, t

    def _evening(self, playback: Playback) -> Json:
        nothing = {"charged": [0] * 4, "spikes": [0] * 4, "cases": [0] * 3, "cases_so_far": [0] * 3}
        return {
            "step": 0,
            "on": [],
            "fired": [],
            **nothing,
            **playback.state(self.evening.after_second),
        }

    def _frames(self, playback: Playback, steps: Iterable[int]) -> Iterator[Json]:
        for t, _, record in self._visit(steps):
            yield {
                "step": t,
                "on": np.flatnonzero(record.pre).tolist(),
                "fired": np.flatnonzero(record.fired).tolist(),
                "charged": rounded(record.charged),
                "spikes": self.spikes_so_far[t - 1].tolist(),
                "cases": self.cases[t - 1].tolist(),
                "cases_so_far": self.cases_so_far[t - 1].tolist(),
                **playback.state(record.weights),
            }

    def _spikes_of_c(self, playback: Playback) -> Iterator[Json]:
        """C's first spikes, the first that meet one of A's own cells, and a spread of the rest."""
        times, rule = np.flatnonzero(self.fired[:, C]), self.evening.rule
        if not len(times):
            return
        groups = {"shared": np.flatnonzero(playback.shared), "own": np.flatnonzero(playback.own[A])}
        with_a = times[self.inputs[np.ix_(times, groups["own"])].any(axis=1)]
        spread = times[np.geomspace(1, len(times), 14).round().astype(int) - 1]
        for t, before, record in self._visit(
            (np.unique([*times[:6], *with_a[:3], *spread]) + 1).tolist()
        ):
            change = record.weights[C] - before[C]
            moved = np.abs(change) > BARELY * np.where(record.pre, rule.inc, rule.dec)
            yield {
                "step": t,
                "number": int(self.spikes_so_far[t - 1, C]),
                "on": np.flatnonzero(record.pre).tolist(),
                **{
                    name: {
                        "on": record.pre[cells].tolist(),
                        "weights": rounded(before[C, cells]),
                        "moves": (np.sign(change) * moved)[cells].astype(int).tolist(),
                        "before": rounded(before[C, cells].sum()),
                        "after": rounded(record.weights[C, cells].sum()),
                    }
                    for name, cells in groups.items()
                },
            }
