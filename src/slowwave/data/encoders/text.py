"""A frozen pretrained sentence encoder."""

import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.errors import DownloadError, needs_extra
from slowwave.data.encoders.cache import FEATURES, features_file
from slowwave.data.encoders.image import _quiet, with_progress

DEFAULT_TEXT_BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
CHARACTERS_PER_BATCH = 4_000
MOST_CHARACTERS = 20_000
"""Far more than an encoder reads of one text. Cutting the rest off spares the tokenizer."""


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
        for batch in with_progress(np.split(order, 1 + np.flatnonzero(np.diff(numbers)))):
            with FastProducts():
                rows.append(self._encode([texts[place] for place in batch]))
        return np.concatenate(rows)[order.argsort()]

    def signature(self) -> list[float]:
        """Some features of a fixed sentence. They change if the weights or the tokenizer do."""
        return [float(value) for value in self._encode(["A Slow wave, at 3 o'clock?"])[0, :64]]

    def _encode(self, texts: list[str]) -> NDArray[np.float32]:
        options = {"normalize_embeddings": True, "show_progress_bar": False}
        return np.asarray(self._model.encode(texts, batch_size=len(texts), **options), np.float32)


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
        with _quiet(logging):
            return SentenceTransformer(
                name, device=device, trust_remote_code=False, model_kwargs={"use_safetensors": True}
            ).float()
    except (OSError, ValueError, ImportError) as error:
        raise DownloadError(
            f"Could not load the backbone {name!r}. It must be the hub name or the folder of a "
            f"sentence-transformers or transformers text model with safetensors weights. {error}"
        ) from error
