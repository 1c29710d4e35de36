"""A frozen pretrained image model, and data sets seen through it."""

import hashlib
import inspect
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from slowwave.core.checks import number, whole_number
from slowwave.core.errors import DownloadError, InputError, needs_extra
from slowwave.core.storage import Format
from slowwave.data.datasets.sources import cache_folder
from slowwave.data.samples import DataSet, Samples

if TYPE_CHECKING:
    from PIL.Image import Image

T = TypeVar("T")

FEATURES = Format("features", 1)
PIXELS_PER_BATCH = 300_000


class Backbone:
    """Turns images into pooled features, with a transformers model from the hub or a folder.

    Each image is stretched to `size` pixels square, by default the size that the model was made
    for. Only safetensors weights are loaded, and none of the model's own code.

    With `without_blocks` above 0, a DINOv2 model stops short of its last so many blocks, and the
    features are all the tokens that would enter them, flattened.
    """

    def __init__(
        self, name: str, size: int | None = None, device: str = "cpu", without_blocks: int = 0
    ) -> None:
        if size is not None:
            number("The image size", size, least=16, most=1024)
        self.name = str(Path(name).resolve()) if Path(name).is_dir() else name
        settings, model, missing = _load(self.name)
        self.model = getattr(model, "vision_model", model).to(device).eval()
        self._gives_tokens = without_blocks != 0
        if without_blocks:
            _drop_blocks(self.model, without_blocks)
        # transformers fills in a pooler that the checkpoint lacks with random weights.
        self._has_pooler = not missing
        sides = settings.get("crop_size") or settings["size"]
        self.size: int = size or sides.get("height") or sides["shortest_edge"]
        self._mean = np.array(settings.get("image_mean") or 0, np.float32)
        self._spread = np.array(settings.get("image_std") or 1, np.float32)
        self._device = device

    def features(self, images: Iterable["Image"]) -> NDArray[np.float32]:
        """One row for each RGB image. Only a batch of images is held at a time."""
        from PIL.Image import Resampling

        side = (self.size, self.size)
        squares = (np.asarray(image.resize(side, Resampling.BICUBIC)) for image in images)
        rows = []
        while batch := list(islice(squares, 1 + PIXELS_PER_BATCH // self.size**2)):
            rows.append(self._pool(np.stack(batch)))
        return np.concatenate(rows)

    def signature(self) -> list[float]:
        """Some features of a fixed picture. They change if the weights or preprocessing do."""
        noise = np.sin(np.arange(self.size**2 * 3.0)).reshape(1, self.size, self.size, 3)
        return [float(value) for value in self._pool((127 + 127 * noise).astype(np.uint8))[0, :64]]

    def _pool(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        import torch

        from slowwave.core.matmul import FastProducts

        scaled = (pixels / np.float32(255) - self._mean) / self._spread
        batch = torch.from_numpy(scaled).permute(0, 3, 1, 2).to(self._device)
        option = "interpolate_pos_encoding"
        accepted = inspect.signature(self.model.forward).parameters
        with torch.inference_mode(), FastProducts():
            output = self.model(pixel_values=batch, **{option: True} if option in accepted else {})
        pooled = output.get("pooler_output") if self._has_pooler else None
        if self._gives_tokens:
            pooled = output.last_hidden_state
        elif pooled is None:
            pooled = output.last_hidden_state[:, 0]
        return np.array(pooled.flatten(1).cpu().numpy(), np.float32)


def as_features(
    data: DataSet, backbone: str, size: int, device: str = "cpu", without_blocks: int = 0
) -> DataSet:
    """The same data set, with a backbone's features for its images. They are computed once."""
    whole_number("without_blocks", without_blocks, least=0)
    key = hashlib.sha256(repr((backbone, size, data.shape, len(data.train.x))).encode())
    key.update(b"-" * without_blocks)
    for part in (data.train, data.test):
        key.update(np.ascontiguousarray(part.x).data)
    for file in sorted(file for file in Path(backbone).glob("*") if file.is_file()):
        key.update(file.read_bytes())
    path = cache_folder() / "features" / f"{key.hexdigest()[:32]}.safetensors"
    path.parent.mkdir(parents=True, exist_ok=True)
    # Of several processes that want the same features, one computes and the others wait.
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            model = Backbone(backbone, size, device, without_blocks)
            parts = {"train": data.train, "test": data.test}
            computed = {n: model.features(_pictures(p.x, data.shape)) for n, p in parts.items()}
            FEATURES.save(path, computed, {"backbone": backbone, "image_size": size})
    rows, _ = FEATURES.load(path)
    train, test = Samples(rows["train"], data.train.y), Samples(rows["test"], data.test.y)
    return DataSet(train, test, train.x.shape[1:], data.class_names)


def with_progress(images: Iterable[T]) -> Iterable[T]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    hidden = not console.is_terminal
    return track(images, "Computing features", console=console, transient=True, disable=hidden)


def _pictures(rows: NDArray[np.float32], shape: tuple[int, ...]) -> Iterator["Image"]:
    from PIL.Image import fromarray

    if len(shape) != 3 or shape[0] not in (1, 3):
        raise InputError(f"A backbone needs images of 1 or 3 channels, not samples of {shape}.")
    for row in with_progress(rows):
        pixels = np.rint(row.reshape(shape) * 255).astype(np.uint8).transpose(1, 2, 0)
        yield fromarray(np.broadcast_to(pixels, (*shape[1:], 3)))


def _drop_blocks(model: Any, count: int) -> None:
    from torch import nn

    if (kind := model.config.model_type) != "dinov2":
        raise InputError(f"without_blocks needs a DINOv2 backbone, and this one is {kind}.")
    if not 0 < count <= (blocks := len(model.encoder.layer)):
        raise InputError(f"without_blocks must be from 0 to {blocks}, not {count}.")
    del model.encoder.layer[-count:]
    model.layernorm = nn.Identity()


def _load(name: str) -> tuple[dict[str, Any], Any, list[str]]:
    """The preprocessing settings, the model, and the weights that its checkpoint lacks."""
    with needs_extra("backbones"):
        import PIL  # noqa: F401
        import transformers
    auto: Any = transformers
    try:
        with _quiet(auto.logging):
            processor = auto.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
            model, report = auto.AutoModel.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
    except (OSError, ValueError, ImportError) as error:
        raise DownloadError(
            f"Could not load the backbone {name!r}. It must be the hub name or the folder of a "
            f"transformers image model with safetensors weights. {str(error).strip()}"
        ) from error
    missing = sorted(report["missing_keys"])
    if lacking := [key for key in missing if "pooler" not in key]:
        raise InputError(f"The backbone {name!r} has no weights for {lacking[0]}.")
    return processor.to_dict(), model.float(), missing


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """Hide transformers' report of the classifier head that a backbone does not use."""
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
