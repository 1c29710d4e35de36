"""A folder of images with one subfolder per class, seen through a pretrained backbone."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from slowwave.core.errors import InputError, needs_extra
from slowwave.data.encoders.image import Backbone, with_progress
from slowwave.data.readers.folders import file_names, find_files, folder_labels
from slowwave.data.records import IMAGE_SUFFIXES, Layout, Options, Records

if TYPE_CHECKING:
    from PIL.Image import Image

DEFAULT_BACKBONE = "facebook/dinov2-small"


def read_images(path: Path, layout: Layout | None, options: Options, labelled: bool) -> Records:
    root = path if path.is_dir() else path.parent
    files = find_files(path, IMAGE_SUFFIXES) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path} has no images ({', '.join(IMAGE_SUFFIXES)}).")
    labels = folder_labels(root, files) if labelled else None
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
        layout.check_backbone(backbone.name, backbone.signature())
    features = backbone.features(_open(file) for file in with_progress(files))
    return Records(layout, features, labels=labels, kept={"file": file_names(root, files)})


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
