"""The network's states in the form that the page draws, with every sum already made."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slowwave.spiking.arrays import FloatArray

Json = dict[str, Any]
DECIMALS = 6


def rounded(values: ArrayLike, decimals: int = DECIMALS) -> Any:
    return np.round(np.asarray(values, float), decimals).tolist()


class Playback:
    """Collects outputs' rows of weights. States name them by number, as few change in a step."""

    def __init__(self, pictures: FloatArray) -> None:
        self.pictures = pictures
        self.shared = pictures.all(axis=0)
        self.own = pictures * ~self.shared
        self.rows: list[Json] = []
        self._numbers: dict[bytes, int] = {}

    def state(self, weights: FloatArray) -> Json:
        """Each output's row, and the answer to each picture."""
        scores = self.pictures @ weights.T
        return {
            "outputs": [self.row(row) for row in weights],
            "answers": scores.argmax(axis=1).tolist(),
        }

    def row(self, weights: FloatArray) -> int:
        """The number in `rows` of one output's weights, with its votes for each picture."""
        number = self._numbers.setdefault(weights.tobytes(), len(self.rows))
        if number == len(self.rows):
            self.rows.append(
                {
                    "weights": rounded(weights, 4),
                    "shared": rounded(weights @ self.shared),
                    "own": rounded(self.own @ weights),
                    "score": rounded(self.pictures @ weights),
                }
            )
        return number
