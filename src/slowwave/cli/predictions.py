"""The CSV that `slowwave predict` writes."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.data.records import Records
from slowwave.data.spelling import escape_formula

Predictor = Callable[[Records], Iterable[NDArray[Any]]]
"""Gives rows by outputs of probabilities, in one or more chunks."""

NEEDS_QUOTES = re.compile(r'[",\r\n]')


class PredictionWriter:
    def __init__(self, labels: list[Any], predictor: Predictor, top: int) -> None:
        self._predictor, self._top = predictor, min(top, len(labels))
        self._labels = _cells(map(str, labels))
        self._shares = _cells(f"{thousandths / 1000:.3f}" for thousandths in range(1001))
        self._last_shares = np.array([f"{cell[:-1]}\n" for cell in self._shares], object)

    def lines(self, records: Records) -> tuple[bytes, bytes]:
        """The header, and a line for each row."""
        chunks = map(self._likeliest, self._predictor(records))
        outputs, thousandths = map(np.hstack, zip(*chunks, strict=True))
        names = list(records.kept)
        columns = [_cells([*column.values, ""])[column.codes] for column in records.kept.values()]
        for rank in range(self._top):
            shares = self._shares if rank + 1 < self._top else self._last_shares
            columns += [self._labels[outputs[rank]], shares[thousandths[rank]]]
            names += [name + f"_{rank + 1}" * (rank > 0) for name in ("prediction", "probability")]
        header = "".join(_cells(names))[:-1] + "\n"
        lines = "".join(np.column_stack(columns).ravel().tolist())
        return header.encode(errors="replace"), lines.encode(errors="replace")

    def _likeliest(self, probabilities: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The outputs and their probabilities in thousandths, as ranks by rows."""
        rows, outputs, shares = np.arange(len(probabilities)), [], []
        for _ in range(self._top):
            outputs.append(probabilities.argmax(1))
            shares.append(probabilities[rows, outputs[-1]])
            probabilities[rows, outputs[-1]] = -1
        return np.array(outputs), np.rint(1000 * np.array(shares)).astype(np.intp)


def _cells(texts: Iterable[str]) -> NDArray[Any]:
    """Each text as a cell, with the comma that follows it."""
    cells = map(escape_formula, texts)
    quoted = ('"{}"'.format(c.replace('"', '""')) if NEEDS_QUOTES.search(c) else c for c in cells)
    return np.array([f"{cell}," for cell in quoted], object)
