"""The kinds of model that users bring."""

from types import SimpleNamespace

import pytest
import torch
from sklearn.datasets import load_wine
from torch import nn
from torch.nn import functional
from torch.nn.utils.parametrizations import weight_norm

import slowwave as sw
from slowwave.core.errors import InputError

IMAGE = (1, 4, 4)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Linear(16, 32)
        self.block = nn.Sequential(nn.Linear(32, 32), nn.GELU(), nn.Linear(32, 32))
        self.head = nn.Sequential(nn.LayerNorm(32), nn.Linear(32, 4))
        self.unused = nn.Linear(2, 2)

    def forward(self, x):
        hidden = self.stem(x)
        return SimpleNamespace(logits=self.head(hidden + self.block(hidden)))


class Reshaping(nn.Module):
    """Its forward pass carries the batch size past the head."""

    def __init__(self):
        super().__init__()
        self.shift = nn.Parameter(torch.zeros(16))
        self.body = nn.Linear(16, 32)
        self.head = nn.Linear(32, 4)
        self.temperature = nn.Parameter(torch.ones(()))

    def forward(self, x):
        hidden = self.body(x.to(self.head.weight.dtype) + self.shift).relu()
        return self.head(hidden).view(len(x), 4) / self.temperature


class Recurrent(nn.Module):
    """It uses its head's weights without calling the head."""

    def __init__(self):
        super().__init__()
        self.attention = nn.TransformerEncoderLayer(4, 1, 8, dropout=0, batch_first=True)
        self.memory = nn.GRU(8, 16, batch_first=True)
        self.head = nn.Linear(16, 4)

    def forward(self, x):
        _, (state,) = self.memory(torch.cat([x, self.attention(x)], dim=2))
        return functional.linear(state, self.head.weight)


def convolutional():
    return nn.Sequential(
        *(nn.Conv2d(1, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(inplace=True)),
        *(nn.Flatten(), nn.Dropout(0.2), nn.Linear(128, 4)),
    )


def bert():
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=40, num_hidden_layers=1, num_labels=4, **sizes)
    return transformers.BertForSequenceClassification(config)


def assert_rescued(school, model, memory, shape=(16,)):
    test = school.samples(shape=shape, seed=1)
    assert school.accuracy(model, *test) < 0.85
    report = sw.sleep(model, memory, stages=[sw.DreamReplay(steps=150)])
    assert school.accuracy(model, *test) > 0.95
    return report


@pytest.mark.filterwarnings("ignore:`torch.jit.script")
@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (Residual, (16,)),
        (Recurrent, (4, 4)),
        (lambda: torch.jit.script(nn.Sequential(nn.Linear(16, 9), nn.Linear(9, 4))), (16,)),
        (lambda: nn.Sequential(weight_norm(nn.Linear(16, 32)), nn.Linear(32, 4)), (16,)),
        (convolutional, IMAGE),
        (lambda: convolutional().to(memory_format=torch.channels_last), IMAGE),
    ],
)
def test_at_the_input(school, build, shape):
    model = build()
    memory = school.forget(model, shape=shape, steps=80)
    assert_rescued(school, model, sw.Memory.from_state(*memory.state()), shape)


@pytest.mark.parametrize("at", [None, "0"])
@pytest.mark.parametrize(
    "place",
    [
        torch.float64,
        torch.bfloat16,
        torch.float16,
        pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="GPU")),
    ],
)
def test_any_dtype_and_device(school, place, at):
    model = school.perceptron()
    memory = school.forget(model, sw.Memory(at)) if at else school.forget(model)
    before = next(model.to(place).parameters())
    memory.observe(model, school.samples([2, 3], seed=2))
    assert_rescued(school, model, memory)
    assert all((p.dtype, p.device) == (before.dtype, before.device) for p in model.parameters())


@pytest.mark.parametrize("squash", [nn.Softmax(1), nn.Sigmoid(), nn.ReLU(), nn.LogSoftmax(1)])
def test_squashed_outputs(school, squash):
    model = school.perceptron()
    memory = school.forget(model)
    model[-1].bias.data[:2] -= 8
    assert_rescued(school, model.append(squash), memory)


def test_a_bias_free_network_trained_by_squared_error_can_learn_on(school):
    def squared(scores, y):
        return functional.mse_loss(scores, functional.one_hot(y, 6).float())

    model = nn.Sequential(nn.Linear(16, 64, bias=False), nn.ReLU(), nn.Linear(64, 6, bias=False))
    memory = school.forget(model, loss=squared)
    assert_rescued(school, model, memory)
    assert model(school.samples()[0]).amax(1).mean() < 2
    school.train(model, *school.samples([4, 5]), loss=squared)
    memory.observe(model, school.samples([4, 5]))
    sw.sleep(model, memory)
    assert school.accuracy(model, *school.samples(range(6), seed=1)) > 0.95


def test_a_small_table_of_unscaled_features(school):
    x, y = map(torch.tensor, load_wine(return_X_y=True))
    model, memory = school.perceptron(13, 3), sw.Memory()
    for rows in (y[::2] < 2, y[::2] == 2):
        school.train(model, x[::2][rows], y[::2][rows], steps=300, rate=0.003)
        memory.observe(model, (x[::2][rows], y[::2][rows]))
    assert school.accuracy(model, x[1::2], y[1::2]) < 0.7
    sw.sleep(model, memory)
    assert school.accuracy(model, x[1::2], y[1::2]) > 0.88


@pytest.mark.parametrize(
    ("build", "at", "below"),
    [
        (Residual, "head", ["stem", "block"]),
        (Residual, "head.1", ["stem", "block", "head.0"]),
        (Reshaping, "head", ["shift", "body"]),
    ],
)
def test_at_a_layer_only_what_lies_above_changes(school, build, at, below):
    model = build()
    under = [name for name, _ in model.named_parameters() if name.startswith(tuple(below))]
    for name in under:
        model.get_parameter(name).requires_grad_(False)
    memory = school.forget(model, sw.Memory(at), steps=150)
    assert sorted(memory.summary.point.below) == sorted(under)
    before = school.weights(model.requires_grad_())
    report = assert_rescued(school, model, memory)
    assert all(school.weights(model)[name] == before[name] for name in under)
    assert f"below {at!r}" in report.stages[0].left_out.values()
    assert not any("forward" in vars(module) for module in model.modules())


def test_the_backbone_does_not_run_for_each_dream(school):
    model, runs = Residual(), []
    model.requires_grad_(False).head.requires_grad_()
    memory = school.forget(model, sw.Memory("head"), steps=150)
    model.block[0].register_forward_hook(lambda _, __, output: runs.append(len(output)))
    assert sw.sleep(model, memory).changed
    assert sum(runs) <= 5


def test_a_transformers_model_with_tokens_and_masks_of_changing_length(school):
    def sentences(classes, length):
        labels = torch.tensor(classes).repeat(50)
        tokens = 10 * labels[:, None] + torch.randint(3, (len(labels), length))
        return {"input_ids": tokens, "attention_mask": torch.ones_like(tokens), "labels": labels}

    model, memory = bert().eval(), sw.Memory()
    model.bert.requires_grad_(False)
    with pytest.raises(InputError, match=r"tokens.*Memory\(at="):
        sw.Memory(at="").observe(model, [sentences([0, 1], 5)])
    for classes in ([0, 1], [2, 3]):
        task = [sentences(classes, 8), sentences(classes, 11)]
        school.train(model, task[0]["input_ids"], task[0]["labels"])
        memory.observe(model, task)
    tokens, _, labels = sentences([0, 1, 2, 3], 9).values()
    assert school.accuracy(model, tokens, labels) < 0.6
    assert sw.sleep(model, memory).changed
    assert school.accuracy(model, tokens, labels) > 0.9


def test_a_transformers_model_at_its_input(school):
    transformers = pytest.importorskip("transformers")
    sizes = {"image_size": 4, "patch_size": 2, "num_channels": 1, "intermediate_size": 24}
    config = transformers.ViTConfig(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=2, num_labels=4, **sizes
    )
    model = transformers.ViTForImageClassification(config)
    memory = school.forget(model, shape=IMAGE)
    (stage,) = sw.sleep(model, memory, stages=[sw.SpikeReplay(naps=2)]).stages
    feed_forward, head = stage.settings["chains"]
    assert [model.get_submodule(name).out_features for name in feed_forward] == [24, 16]
    assert head == ["classifier"]
    assert list(stage.left_out.values()).count("not in a chain of Linear layers") == 4
    assert sw.sleep(model, memory).changed
    assert school.accuracy(model, *school.samples(shape=IMAGE, seed=1)) > 0.9


@pytest.mark.parametrize(
    "change", [lambda m: m[0].bias.data.add_(1e-6), lambda m: m.train()(torch.rand(5, *IMAGE))]
)
def test_stale_statistics_are_refused(school, change):
    model, memory, data = convolutional(), sw.Memory(at="5"), school.samples(shape=IMAGE)
    memory.observe(model, data)
    change(model)
    with pytest.raises(InputError, match=r"below '5' have changed.*call observe before sleep"):
        sw.sleep(model, memory)


def test_a_frozen_backbone_that_changes_cannot_be_followed(school):
    model, memory, data = convolutional(), sw.Memory(at="5"), school.samples(shape=IMAGE)
    model[0].requires_grad_(False)
    memory.observe(model, data)
    model[0].bias.data.add_(1e-6)
    for use in (lambda: memory.observe(model, data), lambda: sw.sleep(model, memory)):
        with pytest.raises(InputError, match=r"below '5' have changed.*BatchNorm"):
            use()


@pytest.mark.parametrize(
    ("at", "message"),
    [("haed", "Did you mean 'head'"), ("block", "goes around it"), ("unused", "ran 0 times")],
)
def test_a_layer_that_cannot_serve_is_refused(school, at, message):
    with pytest.raises(InputError, match=message):
        sw.Memory(at).observe(Residual(), school.samples())


def test_a_model_that_is_no_classifier_is_refused(school):
    with pytest.raises(InputError, match=r"one score for each sample and class.*\(4, 1, 4, 2\)"):
        sw.Memory().observe(nn.Linear(4, 2), school.samples(shape=IMAGE))


@pytest.mark.parametrize("bias", [True, False])
def test_growing_keeps_old_logits_and_predictions(school, bias):
    model = nn.Sequential(nn.Linear(16, 8), nn.ReLU(), nn.Linear(8, 3, bias)).double()
    x = school.samples()[0].double()
    before, state = model(x), torch.get_rng_state()
    sw.grow_output(model, 5)
    torch.testing.assert_close(model(x)[:, :3], before, rtol=0, atol=1e-14)
    assert model(x).argmax(1).equal(before.argmax(1))
    assert model(x).shape[1] == model[2].out_features == 5
    assert torch.get_rng_state().equal(state)
    with pytest.raises(InputError, match="already has 5 outputs"):
        sw.grow_output(model, 2)


def test_a_model_grows_between_tasks(school):
    model, memory = Residual(), sw.Memory()
    model.head[1] = nn.Linear(32, 2)
    for classes in ([0, 1], [2, 3]):
        sw.grow_output(model, max(classes) + 1, layer="head.1")
        school.train(model, *school.samples(classes), steps=80)
        memory.observe(model, school.samples(classes))
    assert_rescued(school, model, memory)


def test_a_grown_transformers_model_trains_and_reloads(tmp_path):
    model, tokens = bert().eval(), torch.ones(2, 3, dtype=torch.long)
    sw.grow_output(model, 6)
    assert model(tokens, labels=torch.tensor([4, 5])).loss.isfinite()
    model.save_pretrained(tmp_path)
    assert type(model).from_pretrained(tmp_path)(tokens).logits.allclose(model(tokens).logits)


def test_a_grown_peft_model_trains_and_reloads(tmp_path):
    peft = pytest.importorskip("peft")
    config = peft.LoraConfig(task_type="SEQ_CLS", r=2)
    model, tokens = peft.get_peft_model(bert(), config).eval(), torch.ones(2, 3, dtype=torch.long)
    before = model(tokens).logits
    sw.grow_output(model, 6)
    model(tokens, labels=torch.tensor([4, 5])).loss.backward()
    torch.testing.assert_close(model(tokens).logits[:, :4], before)
    assert model.classifier.modules_to_save["default"].weight.grad[4:].all()
    assert model.merge_and_unload()(tokens).logits.shape == (2, model.config.num_labels) == (2, 6)


def test_grown_rows_are_learned_by_the_layers_below_them(school):
    """At a low rate the head hardly moves, so here it is frozen."""
    model = nn.Sequential(nn.Linear(16, 64), nn.Linear(64, 2))
    school.train(model, *school.samples([0, 1]))
    sw.grow_output(model, 4)
    model[1].requires_grad_(False)
    school.train(model, *school.samples([2, 3]), steps=100)
    assert school.accuracy(model, *school.samples([2, 3], seed=1)) > 0.95


class Squeezed(nn.Sequential):
    def forward(self, x):
        return super().forward(x).squeeze()


@pytest.mark.parametrize("kind", [nn.Sequential, Squeezed])
@pytest.mark.parametrize("last", [nn.Identity, nn.Sigmoid])
def test_a_binary_model_with_one_logit(school, kind, last):
    def loss(logits, y):
        return functional.binary_cross_entropy_with_logits(logits[:, 0], y.float())

    layers, memory = school.perceptron(outputs=1), sw.Memory()
    model, (x, y) = kind(*layers, last()), school.samples([0, 1], seed=1)
    for label in (0, 1):
        school.train(layers, *school.samples([label]), loss=loss, steps=80)
        memory.observe(model, school.samples([label]))
    assert (layers(x) > 0).float().mean() > 0.9
    assert sw.sleep(model, memory).status == "mended"
    answers = (layers(x)[:, 0] > 0).long()
    assert (answers == y).float().mean() > 0.97
    for outputs in (2, 3):
        sw.grow_output(layers, outputs)
        assert layers(x).argmax(1).equal(answers)


@pytest.mark.parametrize("at", [None, "2"])
def test_a_compiled_model(school, at):
    plain = school.perceptron()
    plain[0].requires_grad_(at is None)
    model = torch.compile(plain, backend="eager")
    assert_rescued(school, model, school.forget(model, sw.Memory(at), steps=100))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="GPU")
def test_a_recurrent_model_on_cudnn(school):
    model = Recurrent().cuda()
    assert_rescued(school, model, school.forget(model, shape=(4, 4), steps=80), (4, 4))


def test_a_recurrent_layer_keeps_its_dropout(school):
    model = Recurrent()
    model.memory.dropout = 0.3
    sw.Memory().observe(model.eval(), school.samples(shape=(4, 4)))
    assert (model.memory.dropout, model.memory.training) == (0.3, False)


@pytest.mark.parametrize("width", [32, 256])
def test_a_model_that_casts_its_own_weights_sleeps(school, width):
    """Accelerate wraps `forward` so, for a Trainer with mixed precision."""
    model = nn.Sequential(nn.Linear(16, width), nn.ReLU(), nn.Linear(width, 4))
    model.forward = torch.autocast("cpu", torch.bfloat16)(model.forward)
    memory = school.forget(model)
    assert school.accuracy(model, *school.samples(seed=1)) < 0.8
    assert sw.sleep(model, memory).status == "mended"
    assert school.accuracy(model, *school.samples(seed=1)) > 0.95
