"""A decision tree that tells, from a row's other columns, what kind of value one column has.

The kinds of a column of categories are its categories, and those of numbers are ranges of them.
scikit-learn has such trees, but takes longer to import than a small lesson takes to learn.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slowwave.data.records import FEWEST_ROWS

LEAF_ROWS, MOST_LEAVES, BYTES_PER_LEAF = 25, 128, 32
SPLIT_EVIDENCE = 14
"""How many bits a split must save, over all its rows."""
RANGES, GRID = 12, 1 / 64

Block = NDArray[np.float32]


class Questions(NamedTuple):
    """What trees may ask of some rows: whether `x[row, inputs[i]] <= thresholds[i]`."""

    inputs: NDArray[np.intp]
    thresholds: Block
    answers: NDArray[np.bool_]

    @classmethod
    def about(cls, x: Block) -> "Questions":
        edges = [np.empty(0, np.float32)] * x.shape[1]
        for place in np.flatnonzero(np.ptp(x, axis=0)):
            edges[place] = range_edges(x[:, place])
        inputs, thresholds = np.arange(len(edges)).repeat([*map(len, edges)]), np.hstack(edges)
        return cls(inputs, thresholds, x.take(inputs, axis=1) <= thresholds)

    def on(self, allowed: NDArray[np.bool_]) -> "Questions":
        kept = allowed[self.inputs]
        return Questions(self.inputs[kept], self.thresholds[kept], self.answers.compress(kept, 1))


class ColumnTree(NamedTuple):
    nodes: NDArray[np.int32]
    """Each is an input and the two next nodes, or else -1 and twice the number of a leaf."""
    thresholds: Block
    counts: Block
    """Of rows, as leaves by kinds."""

    @classmethod
    def fit(cls, questions: Questions, kinds: NDArray[np.intp], room: int) -> "ColumnTree":
        """For the rows of `questions`, in about `room` bytes."""
        width = int(kinds.max()) + 1
        most = min(MOST_LEAVES, room // (BYTES_PER_LEAF + 4 * width))
        parts, nodes, thresholds = [kinds.argsort()], [], []
        leaves: list[NDArray[np.intp]] = []
        for rows in parts:
            best = (
                _best_question(questions.answers, kinds, rows)
                if len(parts) < 2 * most - 1
                else None
            )
            if best is None:
                nodes.append((-1, len(leaves), len(leaves)))
                leaves.append(np.bincount(kinds[rows], minlength=width))
            else:
                nodes.append((questions.inputs[best], len(parts), len(parts) + 1))
                parts += [rows[yes := questions.answers[rows, best]], rows[~yes]]
            thresholds.append(0 if best is None else questions.thresholds[best])
        counts = np.array(leaves, np.float32)
        # What few rows of a leaf have is spread over all leaves, and so says nothing of those rows.
        rare = counts * (counts < FEWEST_ROWS)
        counts += np.outer(rare.sum(1), rare.sum(0)) / max(rare.sum(), 1) - rare
        return cls(np.array(nodes, np.int32), np.array(thresholds, np.float32), counts)

    def leaves(self, x: Block) -> NDArray[np.int32]:
        at, rows = np.zeros(len(x), np.intp), np.arange(len(x))
        while len(rows := rows[self.nodes[at[rows], 0] >= 0]):
            inputs, low, high = self.nodes[at[rows]].T
            at[rows] = np.where(x[rows, inputs] <= self.thresholds[at[rows]], low, high)
        return np.asarray(self.nodes[at, 1])

    def kinds(self, x: Block, guide: NDArray[Any], random: np.random.Generator) -> NDArray[np.intp]:
        """Kinds in each leaf's shares. Within a leaf, they rise with the rows' `guide`."""
        leaves, width = self.leaves(x), self.counts.shape[1]
        shares = self.counts / self.counts.sum(1, np.float64, keepdims=True)
        places = np.searchsorted(shares.cumsum(), leaves + _ranks(guide, leaves, random))
        return np.asarray(places - leaves * width).clip(0, width - 1)

    def levels(self, x: Block, guide: NDArray[Any], random: np.random.Generator) -> NDArray[Any]:
        """For a column of numbers: which of its quantiles each row gets, from 0 to 1."""
        kinds, shares = self.kinds(x, guide, random), self.counts.sum(0) / self.counts.sum()
        above = 1 - _ranks(guide, kinds, random)
        return np.asarray(shares.cumsum()[kinds] - above * shares[kinds])


def range_edges(column: Block) -> Block:
    """Upper ends of ranges that each have rows: whole numbers, and quantiles that are rounded."""
    ordered = np.sort(column)
    quantiles = np.ceil(ordered[len(ordered) * np.arange(1, RANGES) // RANGES] / GRID) * GRID
    edges = np.sort(np.append(quantiles, np.arange(-RANGES, RANGES))).astype(np.float32)
    below, firsts = np.unique(np.searchsorted(ordered, edges, "right"), return_index=True)
    return edges[firsts[(below > 0) & (below < len(ordered))]]


def bits(counts: NDArray[Any]) -> NDArray[Any]:
    """What it takes to tell the kinds of rows, for each column of counts by kind."""
    shares = counts / counts.sum(0).clip(1)
    return np.asarray(-(counts * np.log2(shares.clip(1e-300))).sum(0))


def _best_question(
    answers: NDArray[np.bool_], kinds: NDArray[np.intp], rows: NDArray[np.intp]
) -> int | None:
    """For `rows` that are sorted by their kinds."""
    if len(rows) < 2 * LEAF_ROWS or not answers.size or kinds[rows[0]] == kinds[rows[-1]]:
        return None
    groups = np.split(rows, 1 + np.flatnonzero(np.diff(kinds[rows])))
    yes = np.array([answers[group].sum(0, np.int32) for group in groups])
    whole = np.array([[len(group)] for group in groups])
    saved = bits(whole) - bits(yes) - bits(whole - yes)
    saved[np.minimum(yes.sum(0), len(rows) - yes.sum(0)) < LEAF_ROWS] = 0
    return int(saved.argmax()) if saved.max() > SPLIT_EVIDENCE else None


def _ranks(values: NDArray[Any], groups: NDArray[Any], random: np.random.Generator) -> NDArray[Any]:
    """Each value's rank within its group, spread evenly at random from 0 to 1."""
    order = values.argsort()
    order = order[groups[order].astype(np.uint16).argsort(kind="stable")]
    places, sizes = np.empty(len(order)), np.bincount(groups)
    places[order] = np.arange(len(order)) + random.random(len(order))
    return np.asarray((places - (sizes.cumsum() - sizes)[groups]) / sizes[groups])
