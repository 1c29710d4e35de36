"""Each family of image model goes through its own processor and pooling."""

import json

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image

from slowwave.data.encoders.cache import FEATURES
from slowwave.data.encoders.image import Backbone, as_features
from slowwave.data.samples import DataSet, Samples

PIXELS = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
IMAGE = Image.fromarray(PIXELS)
SQUARE = {"height": 32, "width": 32}
VIT = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 8}
VIT |= {"image_size": 32, "intermediate_size": 16, "initializer_range": 0.2}
FAMILIES = {
    "not normalised": (
        hf.ViTConfig(**VIT),
        {"image_processor_type": "ViTImageProcessor", "size": SQUARE, "do_normalize": False},
        lambda output: output.pooler_output,
    ),
    "MobileViT": (
        hf.MobileViTConfig(
            hidden_sizes=[8] * 3, neck_hidden_sizes=[8] * 7, image_size=32, initializer_range=0.4
        ),
        {
            "image_processor_type": "MobileViTImageProcessor",
            "size": {"shortest_edge": 32},
            "crop_size": SQUARE,
        },
        lambda output: output.pooler_output,
    ),
    "SegFormer": (
        hf.SegformerConfig(depths=[1] * 4, hidden_sizes=[8, 8, 10, 64]),
        {"image_processor_type": "SegformerImageProcessor", "size": SQUARE},
        lambda output: output.last_hidden_state.mean(dim=(2, 3)),
    ),
    "ViT-MAE": (
        hf.ViTMAEConfig(**VIT),
        {"image_processor_type": "ViTImageProcessor", "size": SQUARE},
        lambda output: output.last_hidden_state[:, 0],
    ),
}


def saved(family, folder):
    config, processor, _ = FAMILIES[family]
    torch.manual_seed(0)
    hf.AutoModel.from_config(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return str(folder)


@torch.no_grad()
def as_first_released(folder, pixels):
    """Scaled by the processor's mean and spread, if it has any, and pooled by position 0."""
    settings = hf.AutoImageProcessor.from_pretrained(folder).to_dict()
    scaled = (pixels / 255 - (settings.get("image_mean") or 0)) / (settings.get("image_std") or 1)
    batch = torch.tensor(scaled, dtype=torch.float32).permute(2, 0, 1)[None]
    output = hf.AutoModel.from_pretrained(folder)(batch)
    return output.get("pooler_output", output.last_hidden_state[:, 0]).flatten(1).numpy()


@pytest.mark.parametrize("family", FAMILIES)
def test_features_are_the_models_own_and_draw_no_random_number(family, tmp_path):
    folder = saved(family, tmp_path)
    inputs = hf.AutoImageProcessor.from_pretrained(folder)(IMAGE, return_tensors="pt")
    unmasked = {"mask_ratio": 0.0} if family == "ViT-MAE" else {}
    expected = FAMILIES[family][2](hf.AutoModel.from_pretrained(folder, **unmasked)(**inputs))
    backbone, state = Backbone(folder), torch.get_rng_state()
    scale = float(expected.detach().abs().max())
    np.testing.assert_allclose(backbone.features([IMAGE]), expected.detach(), atol=1e-4 * scale)
    assert torch.get_rng_state().equal(state)
    assert Backbone(folder, 64).features([IMAGE] * 2).shape == (2, expected.shape[1])


@pytest.mark.parametrize("family", ["not normalised", "MobileViT", "SegFormer"])
def test_a_model_of_the_first_release_gets_the_features_it_was_taught_on(family, tmp_path):
    folder = saved(family, tmp_path)
    noise = (127 + 127 * np.sin(np.arange(32 * 32 * 3.0))).astype(np.uint8).reshape(32, 32, 3)
    backbone, then = Backbone(folder), as_first_released(folder, PIXELS)
    own, now = backbone.signature(), backbone.features([IMAGE])
    backbone.preprocess_as(as_first_released(folder, noise)[0, :64].tolist())
    np.testing.assert_allclose(backbone.features([IMAGE]), then, atol=1e-4 * np.abs(then).max())
    backbone.preprocess_as(own)
    np.testing.assert_array_equal(backbone.features([IMAGE]), now)


def test_wrong_features_in_the_cache_are_computed_again(tmp_path, monkeypatch):
    monkeypatch.setenv("SLOWWAVE_CACHE", str(tmp_path / "cache"))
    folder = saved("not normalised", tmp_path / "model")
    part = Samples((PIXELS.transpose(2, 0, 1) / np.float32(255)).reshape(1, -1), np.array([0]))
    data = DataSet(part, part, (3, 32, 32), ("a",))
    right = as_features(data, folder, 32).test.x
    (path,) = tmp_path.glob("cache/features/*.safetensors")
    FEATURES.save(path, dict.fromkeys(("train", "test"), as_first_released(folder, PIXELS)), {})
    np.testing.assert_array_equal(as_features(data, folder, 32).test.x, right)
