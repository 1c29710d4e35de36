import json

import numpy as np
import pytest
import torch

from slowwave.data.encoders.image import Backbone, as_features
from slowwave.data.samples import DataSet, Samples
from slowwave.experiments.config.plan import plan
from slowwave.experiments.continual.pretrained import TopBlocks
from slowwave.experiments.continual.protocol import PROTOCOL
from slowwave.experiments.experiment import load_experiment
from slowwave.experiments.protocol import Context

LABELS = np.arange(80) % 4
COLOURS = np.eye(4, 3).repeat(32 * 32, axis=1)
PIXELS = 0.8 * COLOURS[LABELS] + 0.2 * np.random.default_rng(0).random((80, 3072))
SAMPLES = Samples(PIXELS.astype(np.float32), LABELS)
IMAGES = DataSet(SAMPLES, SAMPLES, (3, 32, 32), ("red", "green", "blue", "black"))


@pytest.fixture
def pretrained(tmp_path, monkeypatch):
    from transformers import Dinov2Config, Dinov2Model

    monkeypatch.setenv("SLOWWAVE_CACHE", str(tmp_path / "cache"))
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "image_size": 28}
    Dinov2Model(Dinov2Config(**sizes, initializer_range=0.2)).save_pretrained(tmp_path / "model")
    processor = {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 28}}
    (tmp_path / "model" / "preprocessor_config.json").write_text(json.dumps(processor))
    return str(tmp_path / "model")


def test_the_top_on_cached_tokens_is_the_whole_model(pretrained):
    top = TopBlocks(Backbone(pretrained).model, blocks=2, classes=16)
    torch.nn.init.eye_(top.head.weight)
    tokens = as_features(IMAGES, pretrained, 28, without_blocks=2).train.x
    expected = as_features(IMAGES, pretrained, 28).train.x
    np.testing.assert_allclose(top(torch.from_numpy(tokens)).detach(), expected, atol=1e-4)


def test_old_classes_come_back_while_blocks_are_trained(pretrained):
    changes = {
        "methods": ["sequential", "sleep", "equal-bytes-rehearsal"],
        "pretrained": pretrained,
        "image_size": 28,
        "training.epochs": 10,
        "training.learning_rate": 0.01,
        "head_learning_rate": 0.01,
        "memory.bytes": 100_000,
    }
    cells = plan(load_experiment("fine-tune-cifar-10").with_changes(changes))
    forgot, slept, rehearsed = (
        PROTOCOL.run(cell.method, cell.settings, 0, Context([IMAGES])) for cell in cells
    )
    assert forgot.accuracy <= 75 < min(slept.accuracy, rehearsed.accuracy)
    assert rehearsed.summary["bytes_kept"] == 32 * 3072
