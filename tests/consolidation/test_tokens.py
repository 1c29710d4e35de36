"""Remembering the input of a transformer block whose weights are being trained."""

import numpy as np
import pytest
import torch
from torch import nn

import slowwave as sw
from slowwave.dreaming.token_sets import gists_and_details, thinned

LENGTH, WIDTH = 65, 64
TOKENS = (LENGTH, WIDTH)


class Pooled(nn.Module):
    """Mixes tokens, then classifies their mean."""

    def __init__(self, mix=None):
        super().__init__()
        self.mix = mix or nn.TransformerEncoderLayer(WIDTH, 2, 32, 0, batch_first=True)
        self.head = nn.Linear(WIDTH, 4)

    def forward(self, x):
        return self.head(self.mix(x).mean(1))


class Masked(Pooled):
    def forward(self, x):
        mask = torch.zeros(LENGTH, LENGTH, dtype=torch.bool)
        return self.head(self.mix(x, mask).mean(1))


def token_sets(classes, count=30, seed=0):
    """A class shifts all of a sample's tokens, as does the sample itself."""
    generator = torch.Generator().manual_seed(seed)
    centres = torch.randn(4, 1, WIDTH, generator=torch.Generator().manual_seed(9))
    y = torch.tensor(classes).repeat(count)
    own = torch.randn(len(y), 1, WIDTH, generator=generator)
    return centres[y] + own / 2 + 2 * torch.randn(len(y), *TOKENS, generator=generator), y


def observed(model, at="mix", count=30):
    memory = sw.Memory(at=at)
    memory.observe(model, token_sets([0, 1], count))
    return memory


def test_a_gist_and_its_details_add_up_to_the_sample():
    samples = torch.randn(50, 5, 3, generator=torch.Generator().manual_seed(0))
    gists, details = gists_and_details(samples, torch.Generator().manual_seed(0))
    first, mean = gists.chunk(2, 1)
    torch.testing.assert_close((first, mean), (samples[:, 0], samples[:, 1:].mean(1)))
    rebuilt = mean[:, None] + details
    torch.testing.assert_close(rebuilt.sort(1).values, samples[:, 1:].sort(1).values)


@pytest.mark.parametrize(("length", "kept"), [(5, 5), (26, 9), (257, 86)])
def test_thinning_keeps_the_first_token_and_the_mean(length, kept):
    dreams = torch.randn(3, length, 4, generator=torch.Generator().manual_seed(0))
    thin = thinned(dreams)
    assert thin.shape == (3, kept, 4)
    assert thin[:, 0].equal(dreams[:, 0])
    torch.testing.assert_close(thin[:, 1:].mean(1), dreams[:, 1:].mean(1))


def test_dreams_vary_between_samples_and_within_them_as_real_tokens_do(school):
    real, labels = token_sets([0, 1], count=600)
    dreams, dreamt = map(torch.from_numpy, observed(Pooled(), count=600).dream(per_class=200))
    assert dreams.shape == (400, *TOKENS)
    ours, theirs = dreams[dreamt == 1, 1:], real[labels == 1, 1:]
    torch.testing.assert_close(ours.mean((0, 1)), theirs.mean((0, 1)), atol=0.2, rtol=0)
    assert 0.9 < ours.mean(1).std(0).mean() / theirs.mean(1).std(0).mean() < 1.1
    assert 0.9 < ours.std(1).mean() / theirs.std(1).mean() < 1.1


def test_only_an_inner_layer_that_ignores_order_is_taken_for_tokens(school):
    blind = Pooled()
    nn.init.zeros_(blind.head.weight)
    convolution = nn.Sequential(nn.Conv1d(LENGTH, 8, 3, padding=1), nn.ReLU())
    assert observed(Pooled()).summary.point.tokens
    assert not observed(Pooled(), at=None).summary.point.tokens
    assert not observed(Pooled(convolution)).summary.point.tokens
    assert not observed(blind).summary.point.tokens


@pytest.mark.parametrize("kind", [Pooled, Masked])
def test_old_classes_come_back_after_saving_and_loading(school, kind, tmp_path):
    model, path = kind(), tmp_path / "memory.safetensors"
    sw.Memory(at="mix", budget=100_000).save(path)
    for classes in ([0, 1], [2, 3]):
        data = token_sets(classes, count=20)
        school.train(model, *data, steps=25)
        memory = sw.Memory.load(path)
        memory.observe(model, data)
        memory.save(path)
    assert path.stat().st_size <= 100_000
    np.testing.assert_array_equal(sw.Memory.load(path).dream()[0], memory.dream()[0])
    test = token_sets([0, 1, 2, 3], seed=1)
    assert school.accuracy(model, *test) < 0.7
    records = memory.summary.records  # As distorted as those of DINOv2's blocks.
    records.update({label: one._replace(distortion=0.12) for label, one in records.items()})
    assert sw.sleep(model, memory, stages=[sw.DreamReplay(steps=100, learning_rate=0.05)]).faithful
    assert school.accuracy(model, *test) > 0.9


def test_classes_of_a_few_samples_can_be_dreamt(school):
    dreams, _ = observed(Pooled(), count=3).dream(per_class=2)
    assert dreams.shape == (4, *TOKENS)
    assert np.isfinite(dreams).all()


def test_a_transformers_model_sleeps_from_its_last_block(school):
    from transformers import Dinov2Config, Dinov2ForImageClassification

    sizes = {"hidden_size": WIDTH, "num_attention_heads": 2, "mlp_ratio": 1, "patch_size": 2}
    config = Dinov2Config(**sizes, num_hidden_layers=2, image_size=16, num_labels=4)
    model = Dinov2ForImageClassification(config).requires_grad_(False)
    block = model.dinov2.encoder.layer[1].requires_grad_(True)
    model.classifier.requires_grad_(True)

    def images(classes):
        y = torch.tensor(classes).repeat(15)
        return 2 * torch.eye(4, 3)[y, :, None, None] + torch.randn(len(y), 3, 16, 16), y

    memory = sw.Memory(at="dinov2.encoder.layer.1")
    for classes in ([0, 1], [2, 3]):
        data = images(classes)
        school.train(model, *data, steps=25)
        memory.observe(model, data)
    test, dusk = images([0, 1, 2, 3]), school.weights(block)
    assert memory.summary.point.tokens
    assert school.accuracy(model, *test) < 0.7
    assert sw.sleep(model, memory).changed
    assert school.accuracy(model, *test) > 0.9
    assert school.weights(block) != dusk
