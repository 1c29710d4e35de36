"""What a continual classifier knows, and its file. Predicting needs NumPy alone."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.errors import StorageError
from slowwave.core.storage import Format, PathLike, State
from slowwave.data.encoders.encoder import KINDS, InputEncoder
from slowwave.data.records import Layout, Records
from slowwave.estimators.continual.rescaling import Rescaling

MODEL = Format("model", 1)
VALUES_PER_CHUNK = 2_000_000

Layer = tuple[NDArray[np.float32], NDArray[np.float32]]


@dataclass(frozen=True)
class Model:
    """A ReLU network with its preprocessing and memory. Output i stands for `labels[i]`.

    `labels` are in the order in which they were first taught. `memory` is a `Memory`'s state.
    """

    layout: Layout
    encoder: InputEncoder
    rescaling: Rescaling
    layers: list[Layer]
    labels: list[Any]
    memory: State
    settings: dict[str, Any]
    lessons: int

    @property
    def knots(self) -> list[NDArray[np.float64]]:
        return list(self.encoder.parts[0].knots)

    def probabilities(self, records: Records) -> NDArray[np.float64]:
        return np.concatenate(list(self._in_chunks(records)))

    def choose(self, records: Records) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Each row's likeliest output and its probability, without holding all the others."""
        best = [(chunk.argmax(axis=1), chunk.max(axis=1)) for chunk in self._in_chunks(records)]
        outputs, probabilities = zip(*best, strict=True)
        return np.concatenate(outputs), np.concatenate(probabilities)

    def _in_chunks(self, records: Records) -> Iterator[NDArray[np.float64]]:
        encoded = self.encoder.encode(records)
        # In float64, a row's result does not depend on the rows that come with it.
        layers = [(weight.T.astype(np.float64), bias) for weight, bias in self.layers]
        rows = 1 + VALUES_PER_CHUNK // max(max(weight.shape) for weight, _ in layers)
        for start in range(0, len(encoded), rows):
            inputs = encoded[start : start + rows]
            values = np.hstack([inputs, self.rescaling.views(inputs)], dtype=np.float64)
            for depth, (weight, bias) in enumerate(layers):
                values = (np.maximum(values, 0, out=values) if depth else values) @ weight
                values += bias
            odds = np.exp(values - values.max(axis=1, keepdims=True))
            yield odds / odds.sum(axis=1, keepdims=True)

    def save(self, path: PathLike) -> None:
        memory_arrays, memory_fields = self.memory
        arrays = {f"memory.{name}": array for name, array in memory_arrays.items()}
        for depth, (weight, bias) in enumerate(self.layers):
            arrays |= {f"layer.{depth}.weight": weight, f"layer.{depth}.bias": bias}
        arrays |= {f"zoom.{name}": part for name, part in self.rescaling._asdict().items()}
        fields = {
            "labels": self.labels,
            "lessons": self.lessons,
            "settings": self.settings,
            "layout": asdict(self.layout),
            "memory": memory_fields,
        }
        for own_arrays, own_fields in (part.state() for part in self.encoder.parts):
            arrays, fields = arrays | own_arrays, fields | own_fields
        MODEL.save(path, arrays, fields)

    @classmethod
    def load(cls, path: PathLike) -> "Model":
        arrays, fields = MODEL.load(path)
        memory = {n.partition(".")[2]: a for n, a in arrays.items() if n.startswith("memory.")}
        try:
            depths = range(len(fields["settings"]["hidden_layer_sizes"]) + 1)
            return cls(
                Layout(**fields["layout"]),
                InputEncoder([kind.from_state(arrays, fields) for kind in KINDS]),
                Rescaling(*(arrays[f"zoom.{name}"] for name in Rescaling._fields)),
                [(arrays[f"layer.{d}.weight"], arrays[f"layer.{d}.bias"]) for d in depths],
                fields["labels"],
                (memory, fields["memory"]),
                fields["settings"],
                fields["lessons"],
            )
        except (KeyError, TypeError) as error:
            raise StorageError(f"{path} is damaged: {error} is wrong or missing.") from error
