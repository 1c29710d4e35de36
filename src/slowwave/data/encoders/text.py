"""Free text, through a frozen pretrained sentence encoder."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.errors import DownloadError, InputError, needs_extra
from slowwave.core.progress import track
from slowwave.core.storage import Arrays, State
from slowwave.data.encoders.cache import FEATURES, features_file
from slowwave.data.encoders.hub import quiet
from slowwave.data.records import Coded, Layout, Records
from slowwave.data.spelling import is_missing

DEFAULT_TEXT_BACKBONE = "sentence-transformers/all-mpnet-base-v2"
CHARACTERS_PER_BATCH = 4_000
MOST_CHARACTERS = 20_000
"""Far more than an encoder reads of one text. Cutting the rest off spares the tokenizer."""
TEXT_LENGTH = 8.0
"""Of the inputs that a text gives, as a vector."""


class TextBackbone:
    """Turns texts into features of length 1, with a model from the hub or a folder.

    A sentence-transformers model pools its tokens as it was trained to, and any other transformers
    model by their mean. Only safetensors weights are loaded, and none of the model's own code.
    """

    def __init__(self, name: str = DEFAULT_TEXT_BACKBONE, device: str = "cpu") -> None:
        self.name = str(Path(name).resolve()) if Path(name).is_dir() else name
        self._model = _load(self.name, device)

    def features(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row for each text. Texts of like length go together, so that little is padding."""
        from slowwave.core.matmul import FastProducts

        texts = [text[:MOST_CHARACTERS] for text in texts]
        lengths = np.array([len(text) + 10 for text in texts], int)
        order = lengths.argsort(kind="stable")
        numbers = lengths[order].cumsum() // CHARACTERS_PER_BATCH
        rows = []
        for batch in track(np.split(order, 1 + np.flatnonzero(np.diff(numbers))), "Encoding text"):
            with FastProducts():
                rows.append(self._encode([texts[place] for place in batch]))
        return np.concatenate(rows)[order.argsort()]

    def signature(self) -> list[float]:
        """Some features of a fixed sentence. They change if the weights or the tokenizer do."""
        return [float(value) for value in self._encode(["A Slow wave, at 3 o'clock?"])[0, :64]]

    def _encode(self, texts: list[str]) -> NDArray[np.float32]:
        options = {"normalize_embeddings": True, "show_progress_bar": False}
        return np.asarray(self._model.encode(texts, batch_size=len(texts), **options), np.float32)


class TextColumns:
    """The features of a table's columns of text. The backbone loads when it is first needed."""

    def __init__(self, layout: Layout, name: str | None) -> None:
        if name and not layout.texts:
            raise InputError("--backbone is for images and text, and no column holds free text.")
        self._layout, self._name = layout, name or layout.backbone or DEFAULT_TEXT_BACKBONE

    @cached_property
    def _backbone(self) -> tuple[TextBackbone, list[float]]:
        backbone = TextBackbone(self._name)
        if self._layout.signature:
            self._layout.check_backbone(backbone.name, backbone.signature())
        return backbone, self._layout.signature or backbone.signature()

    def features(self, column: Coded) -> NDArray[np.float32]:
        """Each distinct text is encoded once. A missing one is all 0."""
        features = self._backbone[0].features([*column.values, ""])
        features[[*map(is_missing, column.values), True]] = 0
        return features[column.codes]

    def noted_in(self, layout: Layout) -> Layout:
        if layout.backbone or not layout.texts:
            return layout
        return replace(layout, backbone=self._backbone[0].name, signature=self._backbone[1])


@dataclass(frozen=True)
class TextEncoder:
    """It only scales the features, and so keeps nothing of any text."""

    widths: list[int] = field(default_factory=list)

    @property
    def width(self) -> int:
        return sum(self.widths)

    def extend(self, records: Records) -> "TextEncoder":
        return TextEncoder([features.shape[1] for features in records.texts])

    def encode(self, records: Records, out: NDArray[np.float32]) -> None:
        if self.widths:
            np.multiply(np.hstack(records.texts), TEXT_LENGTH, out=out)

    def snap(self, dreams: NDArray[np.float32]) -> None:
        """Any features will do."""

    def state(self) -> State:
        return {}, {"text_widths": self.widths}

    @classmethod
    def from_state(cls, arrays: Arrays, fields: dict[str, Any]) -> "TextEncoder":
        return cls(fields.get("text_widths", []))


def cached_features(
    texts: Sequence[str], backbone: str = DEFAULT_TEXT_BACKBONE, device: str = "cpu"
) -> NDArray[np.float32]:
    """The features of a public data set's texts. They are computed once, and kept in the cache."""
    with features_file(backbone, [json.dumps([backbone, *texts]).encode()]) as path:
        if not path.exists():
            features = TextBackbone(backbone, device).features(texts)
            FEATURES.save(path, {"texts": features}, {"backbone": backbone})
    return FEATURES.load(path)[0]["texts"]


@lru_cache(maxsize=1)
def _load(name: str, device: str) -> Any:
    with needs_extra("text"):
        from sentence_transformers import SentenceTransformer
        from transformers import logging
    try:
        with quiet(logging):
            return SentenceTransformer(
                name, device=device, trust_remote_code=False, model_kwargs={"use_safetensors": True}
            ).float()
    except (OSError, ValueError, ImportError) as error:
        raise DownloadError(
            f"Could not load the backbone {name!r}. It must be the hub name or the folder of a "
            f"sentence-transformers or transformers text model with safetensors weights. {error}"
        ) from error
