"""What a continual classifier knows, and its file. Predicting needs NumPy alone."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.errors import StorageError
from slowwave.core.storage import Format, PathLike, State
from slowwave.data.encoders.encoder import KINDS, InputEncoder
from slowwave.data.records import Layout, Records
from slowwave.estimators.continual.column_statistics import ColumnStatistics
from slowwave.estimators.continual.rescaling import Rescaling

MODEL = Format("model", 2)
VALUES_PER_CHUNK = 1 << 17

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
    statistics: ColumnStatistics
    settings: dict[str, Any]
    lessons: int

    @property
    def inputs(self) -> int:
        """The width of the encoded rows with their views."""
        return int(self.layers[0][0].shape[1])

    def counts(self) -> dict[int, int]:
        """How many rows each output was taught."""
        if "records" in (arrays := self.memory[0]):  # Then PyTorch need not be loaded.
            samples = arrays["records"][:, 0].astype(int).tolist()
            return dict(zip(arrays["labels"].tolist(), samples, strict=True))
        from slowwave.consolidation import Memory

        return Memory.from_state(*self.memory).counts

    def in_chunks(self, records: Records, real: type[np.floating[Any]]) -> Iterator[NDArray[Any]]:
        """Each row's probability of each output, for as many rows at a time as fit in cache.

        float32 is twice as fast. In float64, a row's result does not depend on its neighbours.
        """
        encoded = self.encoder.encode(records)
        views = self.rescaling.views(encoded)
        # Such as the marks of missing values, in most tables.
        used = encoded.any(0)
        inputs = np.vstack([encoded.T[used], views.T], dtype=real)
        weights = [weight.astype(real) for weight, _ in self.layers]
        weights[0] = weights[0][:, np.append(used, np.ones(views.shape[1], bool))]
        # relu(z + b) is max(z, -b) + b, and the next layer's bias can take that last b over.
        biases = [self.layers[0][1].astype(real)[:, None]]
        for weight, (_, bias) in zip(weights[1:], self.layers[1:], strict=True):
            biases.append(bias[:, None] + weight @ biases[-1])
        rows = max(256, VALUES_PER_CHUNK // max(map(len, biases)))
        for start in range(0, len(encoded), rows):
            values = weights[0] @ inputs[:, start : start + rows]
            for weight, bias in zip(weights[1:], biases, strict=False):
                values = weight @ np.maximum(values, -bias, out=values)
            yield softmax(values + biases[-1]).T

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
        for own_arrays, own_fields in (
            *(p.state() for p in self.encoder.parts),
            self.statistics.state(),
        ):
            arrays.update(own_arrays)
            fields.update(own_fields)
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
                ColumnStatistics.from_state(arrays, fields),
                fields["settings"],
                fields["lessons"],
            )
        except (KeyError, TypeError) as error:
            raise StorageError(f"{path} is damaged: {error} is wrong or missing.") from error


def softmax(scores: NDArray[Any]) -> NDArray[Any]:
    """Of classes by rows."""
    odds = np.exp(scores - scores.max(0))
    return np.asarray(odds / odds.sum(0))


@contextmanager
def taking_turns(path: PathLike) -> Iterator[None]:
    """Wait until no other process is changing this model file."""
    from filelock import FileLock, Timeout

    target = Path(path).expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another lesson of {path} to end.", file=sys.stderr)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
