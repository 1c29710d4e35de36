"""What each class's columns are like, so that its dreams get the values that real rows have.

A Gaussian dream has neither the spikes of a column of amounts nor the ties between columns, such
as a job that goes with a degree, and those are often what tells classes apart. So a dream's columns
are replaced one after another, each by a tree that looks at those before. A category is drawn by
lot. A number takes one of the class's quantiles, by the dream's rank among those that the tree
puts together, which keeps what the Gaussians knew.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.storage import Arrays, State, with_prefix
from slowwave.data.encoders.category import CategoryEncoder, nearest_codes
from slowwave.data.encoders.encoder import InputEncoder
from slowwave.data.encoders.numeric import FEWEST_FOR_QUANTILES, NumericEncoder, window_means
from slowwave.data.records import FEWEST_ROWS
from slowwave.estimators.continual.column_tree import Block, ColumnTree, Questions, range_edges

MOST_QUANTILES = 1024
MOST_ROWS, FEWEST_TREE_ROWS = 20_000, 1_000
TREE_VALUES = 5_000_000
"""The trees of all classes together grow on about so many values of the inputs, at most."""


@dataclass(frozen=True)
class ColumnStatistics:
    columns: int = 0
    """How many of the first inputs have quantiles."""
    budget: int = 0
    """In bytes, for all classes together. Half is for the quantiles, and half for the trees."""
    quantiles: dict[int, Block] = field(default_factory=dict)
    """For each output with enough rows, evenly spaced quantiles by inputs."""
    trees: dict[int, list[ColumnTree]] = field(default_factory=dict)
    """For each output with enough rows, one for each column, in the order of drawing."""

    def updated(
        self,
        x: Block,
        y: NDArray[np.int64],
        encoder: InputEncoder,
        counts: dict[int, int],
        dream: Callable[[int, int], Block] | None = None,
    ) -> "ColumnStatistics":
        """With these rows too. Of the `counts` rows from before, the trees get dreams."""
        classes, columns = sorted({*counts, *np.unique(y).tolist()}), self._columns(encoder)
        room = self.budget // (2 * len(classes))
        most = min(MOST_QUANTILES, room // (4 * max(self.columns, 1)))
        if most < 2 or not columns:
            return self.relabelled({})
        shared = [_shared(own) for own in x[:: 1 + len(x) // MOST_ROWS, : self.columns].T]
        taken = min(len(y) + sum(counts.values()), len(classes) * MOST_ROWS)
        stride = 1 + taken * x.shape[1] // TREE_VALUES
        quantiles, trees = {}, {}
        for output in classes:
            rows, old = np.flatnonzero(y == output), self.quantiles.get(output)
            if old is None and len(rows) < FEWEST_FOR_QUANTILES:
                continue
            if len(rows) < FEWEST_ROWS:
                rows = rows[:0]
            total = len(rows) + (0 if old is None else counts[output])
            own = self.trees.get(output, [])
            size = min(total, MOST_ROWS)
            sample = x[_evenly(rows, len(rows) * size // total)]
            quantiles[output] = _quantiles(sample[:, : self.columns], old, size, most, shared)
            if len(sample) or _nbytes(own) > room:
                if dream and size > len(sample):
                    sample = np.vstack([sample, dream(output, size - len(sample))])
                sample = sample[:: min(stride, 1 + size // FEWEST_TREE_ROWS)]
                own = list(_grow(sample, columns, room // len(columns)))
            trees[output] = own if _nbytes(own) <= room else []
        return replace(self, quantiles=quantiles, trees=trees)

    def impose(
        self, output: int, dreams: Block, encoder: InputEncoder, random: np.random.Generator
    ) -> Block:
        """Change one class's dreams in place."""
        if (quantiles := self.quantiles.get(output)) is None:
            return dreams
        # The noise breaks the ties of dreams that were clipped to a bound.
        guides = dreams[:, : self.columns] + 1e-4 * random.random((len(dreams), self.columns))
        levels = np.empty_like(guides)
        np.put_along_axis(levels, guides.argsort(0), np.arange(len(dreams))[:, None], 0)
        levels = (levels + random.random(levels.shape)) / len(dreams)
        dreams[:, : self.columns] = _at(quantiles, levels)
        trees = self.trees.get(output, [])
        for tree, (inputs, codes) in zip(trees, self._columns(encoder), strict=False):
            if codes is not None:
                lots = random.random(len(dreams))
                dreams[:, inputs] = codes[tree.kinds(dreams, lots, random) - 1]
            elif len(tree.counts) > 1:
                levels = tree.levels(dreams, guides[:, inputs.start], random)
                dreams[:, inputs] = _at(quantiles[:, inputs], levels[:, None])
        return dreams

    def relabelled(self, outputs: dict[int, int]) -> "ColumnStatistics":
        """The classes that are keys of `outputs`, under its values."""
        quantiles = {outputs[old]: own for old, own in self.quantiles.items() if old in outputs}
        trees = {outputs[old]: own for old, own in self.trees.items() if old in outputs}
        return replace(self, quantiles=quantiles, trees=trees)

    def state(self) -> State:
        arrays: dict[str, NDArray[Any]] = {}
        arrays |= {f"marginals.{output}": own for output, own in self.quantiles.items()}
        for output, trees in self.trees.items():
            if trees:
                parts = zip(ColumnTree._fields, zip(*trees, strict=True), strict=True)
                arrays |= {
                    f"trees.{output}.{name}": np.concatenate(own, None) for name, own in parts
                }
                arrays[f"trees.{output}.shapes"] = np.array([tree.counts.shape for tree in trees])
        return arrays, {"marginals": {"columns": self.columns, "budget": self.budget}}

    @classmethod
    def from_state(cls, arrays: Arrays, fields: dict[str, Any]) -> "ColumnStatistics":
        outputs = [int(name.split(".")[1]) for name in arrays if name.startswith("marginals.")]
        quantiles = {output: arrays[f"marginals.{output}"] for output in outputs}
        trees = {n: _split_up(own) for n in outputs if (own := with_prefix(arrays, f"trees.{n}."))}
        return cls(**fields.get("marginals", {}), quantiles=quantiles, trees=trees)

    def _columns(self, encoder: InputEncoder) -> list[tuple[slice, Block | None]]:
        """Each one's inputs and any codes: the marks of missing numbers, numbers, categories."""
        numbers = np.roll(range(self.columns), self.columns // 2).tolist()
        columns: list[tuple[slice, Block | None]] = [(slice(n, n + 1), None) for n in numbers]
        start = encoder.part(NumericEncoder).width
        for codes in encoder.part(CategoryEncoder).codes():
            columns.append((slice(start, start := start + codes.shape[1]), codes))
        return columns


def _grow(x: Block, columns: list[tuple[slice, Block | None]], room: int) -> Iterator[ColumnTree]:
    """The trees of one class. They see the columns before, and those that have no trees."""
    questions, drawn = Questions.about(x), np.ones(x.shape[1], bool)
    for inputs, _ in columns:
        drawn[inputs] = False
    for inputs, codes in columns:
        if codes is not None:
            # No category is kind 0, which stays true when a later lesson adds categories.
            kinds = (nearest_codes(x[:, inputs], codes) + 1) % len(codes)
        elif len(np.unique(cells := x[:, inputs.start])) < len(x) / 2:
            kinds = np.searchsorted(range_edges(cells), cells)
        else:  # Where values do not recur, the Gaussians do well.
            kinds = np.zeros(len(x), np.intp)
        yield ColumnTree.fit(questions.on(drawn & kinds.any()), kinds, room)
        drawn[inputs] = True


def _nbytes(trees: list[ColumnTree]) -> int:
    return sum(array.nbytes for tree in trees for array in tree)


def _split_up(arrays: Arrays) -> list[ColumnTree]:
    leaves, kinds = arrays["shapes"].T
    ends = (2 * leaves - 1).cumsum()[:-1]
    parts = (
        np.split(arrays["nodes"].reshape(-1, 3), ends),
        np.split(arrays["thresholds"], ends),
        map(
            np.reshape, np.split(arrays["counts"], (leaves * kinds).cumsum()[:-1]), arrays["shapes"]
        ),
    )
    return list(map(ColumnTree, *parts))


def _at(quantiles: Block, levels: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each column's values at these levels. If its values recur, there are none between them."""
    places, gaps = levels * len(quantiles) - 0.5, np.diff(quantiles, axis=0)
    steps = 2 * np.count_nonzero(gaps, axis=0) < len(gaps)
    places = np.where(steps, places.round().clip(0, len(gaps)), places)
    below, columns = places.astype(int).clip(0, len(gaps) - 1), np.arange(levels.shape[1])
    return np.asarray(quantiles[below, columns] + (places - below) * gaps[below, columns])


def _shared(column: Block) -> Block:
    values, counts = np.unique(column, return_counts=True)
    return values[counts >= FEWEST_ROWS]


def _quantiles(rows: Block, old: Block | None, size: int, most: int, shared: list[Block]) -> Block:
    """Of `size` rows: these, and `old` quantiles in place of the rest.

    Each is a value that several rows have, among its column's `shared`, or else a mean of several.
    """
    if old is not None and not len(rows):
        return _evenly(old, min(most, len(old)))
    ordered = np.sort(rows if old is None else np.vstack([rows, _evenly(old, size - len(rows))]), 0)
    places = _evenly(np.arange(size), min(most, size // FEWEST_ROWS))
    quantiles = window_means(ordered, places).astype(np.float32)
    for own, middles, values in zip(quantiles.T, ordered[places].T, shared, strict=True):
        np.copyto(own, middles, where=np.isin(middles, values))
    return quantiles


def _evenly(rows: NDArray[Any], count: int) -> NDArray[Any]:
    return rows[(2 * np.arange(count) + 1) * len(rows) // max(2 * count, 1)]
