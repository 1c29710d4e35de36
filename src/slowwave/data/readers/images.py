"""A folder of images with one subfolder per class, seen through a pretrained backbone."""

import os
import unicodedata
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from slowwave.core.errors import InputError, needs_extra
from slowwave.data.encoders.image import Backbone, with_progress
from slowwave.data.records import (
    IMAGE_SUFFIXES,
    MAX_CLASSES,
    Coded,
    Layout,
    Options,
    Records,
    check_limit,
)

if TYPE_CHECKING:
    from PIL.Image import Image

DEFAULT_BACKBONE = "facebook/dinov2-small"
MAX_IMAGES = 1_000_000
STRAY_PREFIXES = (".", "__MACOSX", "@eaDir")


def read_images(path: Path, layout: Layout | None, options: Options, labelled: bool) -> Records:
    root = path if path.is_dir() else path.parent
    files = _find_images(path) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path} has no images ({', '.join(IMAGE_SUFFIXES)}).")
    labels = _labels(root, files) if labelled else None
    # Headers are quick to read, and most broken files show there, before the slow part starts.
    for file in files:
        _open(file, header_only=True)
    if layout is None:
        backbone = Backbone(options.backbone or DEFAULT_BACKBONE, options.image_size)
        layout = Layout(
            "image",
            backbone=backbone.name,
            image_size=backbone.size,
            signature=backbone.signature(),
        )
    else:
        backbone = Backbone(options.backbone or str(layout.backbone), layout.image_size)
        backbone.preprocess_as(layout.signature)
        _check_same(backbone, layout)
    features = backbone.features(_open(file) for file in with_progress(files))
    names = [file.relative_to(root).as_posix() for file in files]
    return Records(layout, features, labels=labels, row_names=names)


def _find_images(folder: Path) -> list[Path]:
    files = []
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        here = Path(parent)
        if here.resolve() in (above.resolve() for above in here.parents if folder in above.parents):
            raise InputError(f"{here} is a link to a folder that contains it.")
        folders[:] = [name for name in folders if not name.startswith(STRAY_PREFIXES)]
        kept = (here / name for name in names if not name.startswith(STRAY_PREFIXES))
        files += [file for file in kept if file.suffix.lower() in IMAGE_SUFFIXES]
        check_limit(folder, len(files), "images or more", MAX_IMAGES)
    return sorted(files)


def _raise(error: OSError) -> None:
    raise error


def _labels(root: Path, files: list[Path]) -> Coded:
    places = [file.relative_to(root).parts for file in files]
    for file, place in zip(files, places, strict=True):
        if len(place) == 1:
            raise InputError(f"{file} has no class: put each image in a subfolder named after it.")
    labels = Coded.of(np.array([unicodedata.normalize("NFC", place[0]) for place in places]))
    if "train" in (str(name).lower() for name in labels.values) and min(map(len, places)) > 2:
        raise InputError(f"{root} holds splits, not classes: name one, such as {root / 'train'}.")
    check_limit(root, len(labels.values), "classes", MAX_CLASSES)
    return labels


def _check_same(backbone: Backbone, layout: Layout) -> None:
    now, then = np.array(backbone.signature()), np.array(layout.signature)
    if now.shape != then.shape or np.linalg.norm(now - then) > 0.01 * np.linalg.norm(then):
        raise InputError(
            f"{backbone.name} gives other features than {layout.backbone} did when this model "
            "was taught. Name a copy of that backbone with --backbone."
        )


def _open(file: Path, header_only: bool = False) -> "Image":
    """An image as a viewer shows it: upright, in 8-bit RGB, and on white where transparent."""
    with needs_extra("backbones"):
        from PIL import Image, ImageOps
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file) as stored:
            if header_only:
                return stored
            image = ImageOps.exif_transpose(stored)
        if image.mode.startswith(("I", "F")):
            # Pillow would clip such values at 255, and so turn a 16-bit image white.
            values = np.asarray(image, np.float32)
            white = 65535 if image.mode.startswith("I;16") else values.max() or 1
            image = Image.fromarray(np.rint(values.clip(0) * (255 / white)).astype(np.uint8))
        if image.has_transparency_data:
            white_page = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white_page, image.convert("RGBA"))
        return image.convert("RGB")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{file} cannot be read as an image ({error}).") from error
