"""Image folders and backbones, on tiny models with random weights."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from slowwave.cli.on_files import evaluate_file, learn_file, predict_file
from slowwave.core.errors import DownloadError, InputError
from slowwave.data.encoders import image as backbones
from slowwave.data.encoders.image import Backbone, as_features
from slowwave.data.readers.files import read
from slowwave.data.records import Options
from slowwave.data.samples import DataSet, Samples

PIXELS = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
PREPROCESSING = """{"image_processor_type": "ViTImageProcessor",
    "size": {"height": 16, "width": 16},
    "image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4]}"""


def tiny_vit(folder, seed):
    """A classifier's checkpoint: it has a head that is not wanted, and lacks a pooler."""
    torch.manual_seed(seed)
    config = transformers.ViTConfig(
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        image_size=16,
        patch_size=8,
    )
    transformers.ViTForImageClassification(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(PREPROCESSING)
    return str(folder)


@pytest.fixture(scope="module")
def vit(tmp_path_factory):
    return tiny_vit(tmp_path_factory.mktemp("vit"), seed=0)


def put(path, pixels=PIXELS, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def test_features_are_those_that_transformers_gives(vit):
    image = Image.fromarray(PIXELS)
    inputs = transformers.AutoImageProcessor.from_pretrained(vit)(image, return_tensors="pt")
    model = transformers.ViTForImageClassification.from_pretrained(vit)
    expected = model.vit(**inputs).last_hidden_state[:, 0].detach()
    np.testing.assert_allclose(Backbone(vit).features([image]), expected, atol=1e-4)
    assert Backbone(vit, size=32).features([image] * 300).shape == (300, 16)


def test_a_convolutional_backbone(tmp_path):
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    transformers.ResNetModel(config).save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(PREPROCESSING)
    assert Backbone(str(tmp_path)).features([Image.fromarray(PIXELS)]).shape == (1, 8)


def test_the_tokens_that_enter_the_last_blocks(tmp_path, vit):
    config = transformers.Dinov2Config(
        hidden_size=8, num_hidden_layers=3, num_attention_heads=2, image_size=16, patch_size=8
    )
    transformers.Dinov2Model(config).save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(PREPROCESSING)
    whole, images, entering = Backbone(str(tmp_path)), [Image.fromarray(PIXELS)], []
    whole.model.encoder.layer[1].register_forward_pre_hook(lambda _, x: entering.append(x[0]))
    whole.features(images)
    tokens = Backbone(str(tmp_path), without_blocks=2).features(images)
    np.testing.assert_allclose(tokens, entering[0].flatten(1))
    with pytest.raises(InputError, match="from 0 to 3"):
        Backbone(str(tmp_path), without_blocks=4)
    with pytest.raises(InputError, match="needs a DINOv2"):
        Backbone(vit, without_blocks=1)


def test_pickled_weights_are_not_loaded(tmp_path):
    folder = tiny_vit(tmp_path, seed=0)
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(DownloadError, match="safetensors"):
        Backbone(folder)


def test_features_are_cached_by_backbone_size_and_data(tmp_path, monkeypatch):
    monkeypatch.setenv("SLOWWAVE_CACHE", str(tmp_path / "cache"))
    folder = tiny_vit(tmp_path / "vit", seed=0)
    part = Samples((PIXELS.transpose(2, 0, 1) / np.float32(255)).reshape(1, -1), np.array([0]))
    data = DataSet(part, part, (3, 16, 16), ("a",))
    first = as_features(data, folder, 16)
    np.testing.assert_allclose(first.test.x, Backbone(folder).features([Image.fromarray(PIXELS)]))
    others = [
        as_features(data, folder, 24),
        as_features(DataSet(part, part._replace(x=1 - part.x), (3, 16, 16), ("a",)), folder, 16),
        as_features(data, tiny_vit(tmp_path / "vit", seed=1), 16),
    ]
    assert not any(np.allclose(other.test.x, first.test.x) for other in others)
    monkeypatch.setattr(backbones, "Backbone", None)
    np.testing.assert_array_equal(as_features(data, folder, 16).test.x, others[-1].test.x)


def test_an_image_is_read_as_a_viewer_shows_it(tmp_path, vit):
    grey = PIXELS[..., 0].copy()
    grey[:4] = 255
    alpha = np.full_like(grey, 255)
    alpha[:4] = 0
    turned = Image.Exif()
    turned[0x0112] = 6
    put(tmp_path / "007/a.png", np.dstack([grey] * 3))
    put(tmp_path / "007/b.PNG", grey)
    put(tmp_path / "007/deep/c.tif", grey.astype(np.uint16) * 257)
    put(tmp_path / "b/d.png", np.dstack([grey * (alpha > 0)] * 3 + [alpha]))
    put(tmp_path / "b/e.png", np.rot90(grey), exif=turned)
    for stray in (".DS_Store", "b/Thumbs.db", "b/._e.png", "__MACOSX/f.png", "b/.cache/g.png"):
        (tmp_path / stray).parent.mkdir(exist_ok=True)
        (tmp_path / stray).write_text("stray")
    records = read(tmp_path, Options(backbone=vit))
    assert list(records.kept["file"].values) == [
        "007/a.png",
        "007/b.PNG",
        "007/deep/c.tif",
        "b/d.png",
        "b/e.png",
    ]
    assert records.labels.values[records.labels.codes].tolist() == ["007"] * 3 + ["b"] * 2
    np.testing.assert_allclose(records.numbers, records.numbers[[0] * 5], atol=1e-5)


@pytest.mark.parametrize("kept", [0, 200])
def test_a_broken_image_is_named(tmp_path, vit, kept):
    put(tmp_path / "a/good.png")
    broken = put(tmp_path / "a/broken.png")
    broken.write_bytes(broken.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"broken\.png cannot be read as an image"):
        read(tmp_path, Options(backbone=vit))


def test_a_folder_that_is_not_one_of_classes(tmp_path):
    with pytest.raises(InputError, match="has no images"):
        read(tmp_path)
    put(tmp_path / "train/cat/a.png")
    with pytest.raises(InputError, match="holds splits, not classes"):
        read(tmp_path)
    put(tmp_path / "loose.png")
    with pytest.raises(InputError, match=r"loose\.png has no class"):
        read(tmp_path)
    (tmp_path / "train/again").symlink_to(tmp_path)
    with pytest.raises(InputError, match="link to a folder that contains it"):
        read(tmp_path)


def test_lessons_from_folders(tmp_path, vit):
    for channel, name in enumerate(["1/red", "1/green", "2/blue"]):
        for n in range(12):
            pixels = np.roll(PIXELS, n, axis=0) // 4
            pixels[..., channel] += 180
            put(tmp_path / name / f"{n}.png", pixels)
    model = tmp_path / "model.safetensors"
    learn_file(model, tmp_path / "1", Options(backbone=vit), seed=0)
    learn_file(model, tmp_path / "2", Options(), seed=0)
    assert evaluate_file(model, tmp_path / "1", Options())["accuracy"] == 1
    output = b"".join(predict_file(model, tmp_path / "2/blue/3.png", Options()))
    assert output.startswith(b"file,prediction,probability\n3.png,blue,")
    with pytest.raises(InputError, match="gives other features"):
        learn_file(model, tmp_path / "2", Options(backbone=tiny_vit(tmp_path / "other", 1)), 0)
