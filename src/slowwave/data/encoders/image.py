"""A frozen pretrained image model, and data sets seen through it."""

import inspect
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from slowwave.core.checks import number, whole_number
from slowwave.core.errors import InputError, needs_extra
from slowwave.data.encoders.cache import FEATURES, features_file
from slowwave.data.encoders.hub import pretrained_parts
from slowwave.data.samples import DataSet, Samples

if TYPE_CHECKING:
    from PIL.Image import Image
    from torch import Tensor

T = TypeVar("T")

PIXELS_PER_BATCH = 300_000


class Backbone:
    """Turns images into pooled features, with a transformers model from the hub or a folder.

    Each image is stretched to `size` pixels square, by default the size that the model was made
    for, so that none of it is cropped. The model's own processor does the rest. The features are
    its pooler's output, or else its class token, or else the mean over positions. Only
    safetensors weights are loaded, and none of the model's own code.

    With `without_blocks` above 0, a DINOv2 model stops short of its last so many blocks, and the
    features are all the tokens that would enter them, flattened.
    """

    def __init__(
        self, name: str, size: int | None = None, device: str = "cpu", without_blocks: int = 0
    ) -> None:
        if size is not None:
            number("The image size", size, least=16, most=1024)
        self.name = str(Path(name).resolve()) if Path(name).is_dir() else name
        self._processor, model, missing = _load(self.name)
        self.model = getattr(model, "vision_model", model).to(device).eval()
        self._gives_tokens = without_blocks != 0
        if without_blocks:
            _drop_blocks(self.model, without_blocks)
        # transformers fills in a pooler that the checkpoint lacks with random weights.
        self._has_pooler = not missing
        self._has_class_token = any("cls_token" in name for name in self.model.state_dict())
        self._as_first_release = False
        settings = self._processor.to_dict()
        sides = settings.get("crop_size") or settings["size"]
        self.size: int = size or sides.get("height") or sides["shortest_edge"]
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

    def preprocess_as(self, signature: Sequence[float]) -> None:
        """Give a stored model, which has this `signature`, the features that it was taught on.

        The first release scaled and pooled every backbone alike. If that way comes nearer to the
        signature, it is used from here on.
        """

        def distance(as_first_release: bool) -> float:
            self._as_first_release = as_first_release
            now = self.signature()
            return math.dist(now, signature) if len(now) == len(signature) else math.inf

        self._as_first_release = min((False, True), key=distance)

    def _pool(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        import torch

        from slowwave.core.matmul import FastProducts

        batch = torch.from_numpy(self._preprocess(pixels)).to(self._device)
        # Convolutions are fastest with channels last.
        batch = batch.contiguous(memory_format=torch.channels_last)
        with torch.inference_mode(), FastProducts():
            output = self.model(pixel_values=batch, **self._options(batch))
        states = output.get("last_hidden_state")
        if self._gives_tokens:
            pooled = states
        elif self._has_pooler and output.get("pooler_output") is not None:
            pooled = output.pooler_output
        elif self._as_first_release or (self._has_class_token and states.ndim == 3):
            pooled = states[:, 0]
        else:
            pooled = states.mean(dim=(2, 3) if states.ndim == 4 else 1)
        return np.array(pooled.flatten(1).cpu().numpy(), np.float32)

    def _preprocess(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        if self._as_first_release:
            settings = self._processor.to_dict()
            mean, spread = settings.get("image_mean") or 0, settings.get("image_std") or 1
            return ((pixels / 255 - mean) / spread).astype(np.float32).transpose(0, 3, 1, 2)
        sized = {"do_resize": False, "input_data_format": "channels_last"}
        if getattr(self._processor, "do_center_crop", False):
            sized["do_center_crop"] = False
        return np.stack(self._processor(list(pixels), **sized)["pixel_values"], dtype=np.float32)

    def _options(self, batch: "Tensor") -> dict[str, Any]:
        import torch

        accepted = inspect.signature(self.model.forward).parameters
        options: dict[str, Any] = {"interpolate_pos_encoding": True}
        if "noise" in accepted:
            # A masked autoencoder shuffles its patches by this noise, or else at random.
            patches = (self.size // self.model.config.patch_size) ** 2
            options["noise"] = torch.arange(patches, device=batch.device).expand(len(batch), -1)
        return {name: value for name, value in options.items() if name in accepted}


def as_features(
    data: DataSet, backbone: str, size: int, device: str = "cpu", without_blocks: int = 0
) -> DataSet:
    """The same data set, with a backbone's features for its images. They are computed once."""
    whole_number("without_blocks", without_blocks, least=0)
    about = repr((backbone, size, data.shape, len(data.train.x))) + "-" * without_blocks
    images = {"train": data.train.x, "test": data.test.x}
    pixels = [np.ascontiguousarray(x).data for x in images.values()]
    with features_file(backbone, [about.encode(), *pixels]) as path:
        rows, fields = FEATURES.load(path) if path.exists() else ({}, {})
        if not fields.get("own_processor"):
            model = Backbone(backbone, size, device, without_blocks)
            # Features from the first release are kept only where its preprocessing was right.
            first = model.features(_pictures(data.train.x[:1], data.shape))
            if not (rows and _alike(first, rows["train"][:1])):
                rows = {
                    part: model.features(_pictures(x, data.shape)) for part, x in images.items()
                }
            about_file = {"backbone": backbone, "image_size": size, "own_processor": True}
            FEATURES.save(path, rows, about_file)
    train, test = Samples(rows["train"], data.train.y), Samples(rows["test"], data.test.y)
    return DataSet(train, test, train.x.shape[1:], data.class_names)


def _alike(a: NDArray[np.float32], b: NDArray[np.float32]) -> bool:
    return a.shape == b.shape and bool(np.linalg.norm(a - b) <= 0.001 * np.linalg.norm(a))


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


def _load(name: str) -> tuple[Any, Any, list[str]]:
    """The image processor, the model, and the weights that its checkpoint lacks."""
    with needs_extra("backbones"):
        import PIL  # noqa: F401
    with pretrained_parts(name, "image") as transformers:
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        model, report = transformers.AutoModel.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
    missing = sorted(report["missing_keys"])
    if lacking := [key for key in missing if "pooler" not in key]:
        raise InputError(f"The backbone {name!r} has no weights for {lacking[0]}.")
    if hasattr(model.config, "mask_ratio"):
        model.config.mask_ratio = 0.0
    return processor, model.float(), missing
