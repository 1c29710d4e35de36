"""Memories that choose their layer, follow a backbone as it is trained, or adopt a model."""

import copy
import warnings

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from torch import nn

import slowwave as sw
from slowwave.consolidation.stages.base import StageOutcome
from slowwave.data import sets
from slowwave.dreaming.gaussian import transport
from slowwave.dreaming.gaussian.fit import Statistics
from slowwave.dreaming.gaussian.transport import Transport

pytestmark = pytest.mark.filterwarnings("error::slowwave.SleepWarning")

DIGITS = sets.load("digits")
X, Y, *TEST = map(torch.from_numpy, (*DIGITS.train, *DIGITS.test))
OLD, NEW = (X[Y < 6], Y[Y < 6]), (X[Y >= 6], Y[Y >= 6])


def network():
    return nn.Sequential(nn.Linear(64, 48), nn.BatchNorm1d(48), nn.ReLU(), nn.Linear(48, 10))


@pytest.fixture
def moved(school):
    """A network trained whole on two tasks, and a memory of its head's input."""
    model, memory = network(), sw.Memory(at="3")
    for data in (OLD, NEW):
        school.train(model, *data)
        memory.observe(model, data)
    return model, memory


def test_the_map_is_ridge_regression_on_the_change(monkeypatch):
    monkeypatch.setattr(transport, "RIDGES", (0.1,))
    old, new = torch.randn(2, 80, 5, generator=torch.Generator().manual_seed(0))
    labels, x, change = torch.arange(80) % 4, old.numpy(), (new - old).numpy()

    def predicted(rows):
        ridge = Ridge(0.1 * rows.sum() * x[rows].var(0).mean()).fit(x[rows], change[rows])
        return ridge.predict(x)

    fitted = Transport.fitted(old, new, labels)
    assert fitted(old).numpy() == pytest.approx(x + predicted(np.ones(80, bool)), abs=1e-4)
    unseen = (change - predicted(labels.numpy() != 2))[2::4]
    assert fitted.errors[2::4].numpy() == pytest.approx(unseen, abs=1e-4)


@settings(max_examples=10)
@given(st.integers(2, 12), st.integers(0, 99))
def test_carried_statistics_are_those_of_the_carried_samples(features, seed):
    generator = torch.Generator().manual_seed(seed)
    rows, other = torch.randn(2, 900, features, generator=generator)
    matrix = torch.eye(features) + 0.3 * torch.randn(features, features, generator=generator)
    gatherer = Statistics.empty(features).updater(None, 0)
    gatherer.add(rows + 1, torch.zeros(900).long())
    fitted = Transport.fitted(other, other @ matrix + 5, torch.arange(900) % 3)
    dreams = fitted.carried(gatherer.finish()).sampler(generator).of_class(0, 8000)
    expected = (rows + 1) @ matrix + 5
    torch.testing.assert_close(dreams.mean(0), expected.mean(0), atol=0.12, rtol=0)
    torch.testing.assert_close(dreams.T.corrcoef(), expected.T.corrcoef(), atol=0.1, rtol=0)


def test_a_backbone_that_moved_is_followed_through_a_saved_file(school, moved, tmp_path):
    model, memory = moved
    before = school.weights(model)
    memory.save(tmp_path / "memory")
    memory = sw.Memory.load(tmp_path / "memory")
    assert memory.backbone_nbytes == 4 * (64 * 48 + 5 * 48)
    assert "a copy of the backbone" in repr(memory)
    accuracy, report = school.accuracy(model, *TEST), sw.sleep(model, memory)
    assert [stage.name for stage in report.stages] == ["downscale", "dream replay"]
    assert report.before.mean() == pytest.approx(accuracy, abs=0.15)
    assert accuracy < 0.6 < 0.9 < school.accuracy(model, *TEST)
    assert school.weights(model)["1.running_mean"] != before["1.running_mean"]
    assert sw.sleep(model, memory).status == "sound"


def test_observing_leaves_a_moved_backbone_as_it_is(school, moved):
    model, memory = moved
    school.train(model, *OLD, steps=5)
    before = school.weights(model)
    memory.observe(model, OLD)
    assert school.weights(model) == before


def test_an_interruption_undoes_the_downscaling_too(school, moved):
    class Interrupt:
        name = "interrupt"

        def run(self, context) -> StageOutcome:
            raise KeyboardInterrupt

    before = school.weights(moved[0])
    with pytest.raises(KeyboardInterrupt):
        sw.sleep(*moved, stages=[Interrupt()])
    assert school.weights(moved[0]) == before


def test_real_data_can_veto_the_downscaling(school, moved):
    model, memory = moved
    as_the_model_has_it = X, school.scores(model.eval(), X).argmax(1)
    recent = [torch.cat(pair) for pair in zip(as_the_model_has_it, (X[:30], Y[:30]), strict=True)]
    before = school.weights(model)
    with pytest.warns(sw.SleepWarning):
        report = sw.sleep(model, memory, recent=recent, stages=[sw.DreamReplay(steps=1)])
    assert [stage.kept for stage in report.stages] == [False, False]
    assert school.weights(model) == before


def test_a_backbone_trained_with_its_old_data_is_left_alone(school):
    model, memory = network(), sw.Memory(at="3")
    for data in (OLD, (X, Y)):
        school.train(model, *data, steps=80, rate=0.005)
        memory.observe(model, data)
    before = school.weights(model[:3])
    sw.sleep(model, memory)
    assert school.weights(model[:3]) == before
    assert school.accuracy(model, *TEST) > 0.94


def test_a_frozen_backbone_stays_within_the_budget_though_its_statistics_move(school, tmp_path):
    model, memory = network(), sw.Memory(at="3", budget=30_000)
    model[:3].requires_grad_(False)
    for data in (OLD, NEW):
        school.train(model.train(), *data)
        memory.observe(model, data)
    memory.save(tmp_path / "memory")
    assert (tmp_path / "memory").stat().st_size <= 30_000
    sw.sleep(model, memory)
    assert school.accuracy(model, *TEST) > 0.88


def test_the_input_is_remembered_where_its_dreams_are_faithful(school):
    memory = sw.Memory()
    model = nn.Sequential(
        nn.Unflatten(1, (1, 8, 8)), nn.Conv2d(1, 4, 3), nn.Flatten(), nn.Linear(144, 10)
    )
    school.train(model, *OLD)
    memory.observe(model, OLD)
    assert (memory.at, memory.backbone_nbytes, memory.dream(1)[0].shape) == (None, 0, (6, 64))


def test_photographs_are_remembered_at_the_head():
    pooled = nn.Conv2d(3, 4, 8, 8), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    model = nn.Sequential(*pooled, nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))
    memory = sw.Memory()
    memory.observe(model, (torch.rand(24, 3, 80, 80), torch.arange(24) % 2))
    assert memory.at == "3"
    assert "at '3'" in repr(memory)


def test_every_obstacle_is_named_before_training(school):
    model = school.perceptron(64, 4).requires_grad_(False)
    with pytest.raises(sw.InputError, match=r"(?s)Unknown layer.*grow_output.*is frozen"):
        sw.Memory(at="head").check(model, OLD)
    sw.Memory().check(network(), OLD)


def test_layers_unfrozen_since_the_last_observation_have_a_remedy(school):
    model, memory = school.perceptron(64, 10), sw.Memory(at="2")
    model[0].requires_grad_(False)
    memory.observe(model, OLD)
    with pytest.raises(sw.InputError, match="observe some data once before training"):
        memory.check(model.requires_grad_(), NEW)
    memory.observe(model, OLD)
    memory.check(model, NEW)
    school.train(model, *NEW)
    memory.observe(model, NEW)


@pytest.mark.parametrize(("inputs", "least"), [(None, 0.72), (OLD[0][:300], 0.88)])
@pytest.mark.parametrize("build", [lambda: nn.Linear(64, 10), network])
def test_a_model_whose_data_is_gone_is_adopted(school, build, inputs, least, tmp_path):
    model = build()
    school.train(model, *OLD, steps=100)
    sw.Memory.of(model, inputs=inputs).save(tmp_path / "memory")
    memory = sw.Memory.load(tmp_path / "memory")
    with pytest.raises(sw.InputError, match="seen no task yet"):
        sw.sleep(model, memory)
    school.train(model, *NEW, steps=100)
    assert school.accuracy(model, *TEST) < 0.5
    memory.observe(model, NEW)
    assert memory.classes == list(range(10))
    assert sw.sleep(model, memory).status == "mended"
    assert school.accuracy(model, *TEST) > least


def test_unlabelled_inputs_that_the_model_doubts_are_left_out():
    model = nn.Linear(4, 4, bias=False)
    model.weight.data = 9 * torch.eye(4)
    inputs = torch.cat([torch.eye(4).repeat(20, 1), torch.zeros(30, 4)]) + 0.01 * torch.rand(110, 4)
    mixtures = sw.Memory.of(model, inputs=inputs).summary.inputs.mixtures
    assert [one.samples for one in mixtures.values()] == [20] * 4


def test_only_trained_or_named_outputs_are_adopted(school):
    model = network()
    untrained, named = sw.Memory.of(model), sw.Memory.of(model, classes=[0])
    school.train(model, X[Y < 4], Y[Y < 4], steps=100)
    trained = sw.Memory.of(model)
    school.train(model, X[Y > 7], Y[Y > 7])
    for memory in (untrained, named, trained):
        memory.observe(copy.deepcopy(model), (X[Y > 7], Y[Y > 7]))
    assert (untrained.classes, named.classes) == ([8, 9], [0, 8, 9])
    assert trained.classes == [0, 1, 2, 3, 8, 9]


@pytest.mark.parametrize(("classes", "least", "most"), [(2, 0, 0.2), (10, 0.5, 1)])
def test_a_narrow_first_task_cannot_vouch_for_its_change_to_a_pretrained_model(
    school, classes, least, most
):
    model = nn.Sequential(nn.Linear(64, 8), nn.Tanh(), nn.Linear(8, 10))
    memory, first = sw.Memory.of(model), model[0].weight.clone()
    data = X[classes > Y], Y[classes > Y]
    school.train(model, *data, steps=100)
    change = (model[0].weight - first).norm()
    memory.observe(model, data)
    with warnings.catch_warnings(action="ignore", category=sw.SleepWarning):
        sw.sleep(model, memory)
    assert least <= round(((model[0].weight - first).norm() / change).item(), 3) <= most


def test_a_first_task_gives_up_some_accuracy_for_the_classes_to_come(school, tmp_path):
    model = nn.Sequential(nn.Linear(64, 6), nn.BatchNorm1d(6), nn.Tanh(), nn.Linear(6, 10))
    memory, pair = sw.Memory.of(model), (Y == 3) | (Y == 8)
    data = X[pair], (Y[pair] == 8).long()
    school.train(model, *data, steps=100)
    memory.observe(model, data)
    memory.save(tmp_path / "memory")
    report = sw.sleep(model, sw.Memory.load(tmp_path / "memory"))
    assert report.accuracy[1] < report.accuracy[0] - 0.005
    assert [stage.kept for stage in report.stages] == [True, True]
    assert report.status == "mended"
    assert not model[1].running_mean.any()


@pytest.mark.parametrize("trainable", [True, False])
def test_a_text_models_pooler_is_part_of_its_head_if_it_is_trained(trainable):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=30, num_hidden_layers=1, **sizes)
    model, memory = transformers.BertForSequenceClassification(config), sw.Memory()
    model.bert.pooler.requires_grad_(trainable)
    memory.observe(model, ({"input_ids": torch.randint(30, (40, 6))}, torch.arange(40) % 2))
    assert memory.at == ("bert.pooler.dense" if trainable else "classifier")


@pytest.mark.parametrize("kind", ["gpt2", "llama", "llama with LoRA"])
def test_a_decoder_is_remembered_at_the_token_that_it_picks(kind, tmp_path):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 24}
    config = transformers.AutoConfig.for_model(
        kind.split()[0], **sizes, intermediate_size=32, num_labels=4, pad_token_id=0
    )
    model = transformers.AutoModelForSequenceClassification.from_config(config)
    if "LoRA" in kind:
        peft = pytest.importorskip("peft")
        model = peft.get_peft_model(model, peft.LoraConfig(task_type="SEQ_CLS", r=2))

    def texts(classes, width=6):
        labels = torch.tensor(classes).repeat(60)
        mask = torch.arange(width) < torch.randint(2, width + 1, (len(labels), 1))
        words = 1 + 5 * labels[:, None] + torch.randint(5, mask.shape)
        return {"input_ids": words * mask, "attention_mask": mask.long(), "labels": labels}

    def accuracy():
        test = texts(range(4), width=9)
        return (model.eval()(**test).logits.argmax(1) == test["labels"]).float().mean()

    memory = sw.Memory()
    for task in (texts([0, 1]), texts([2, 3], width=8)):
        optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], 0.01)
        for _ in range(30):
            optimizer.zero_grad()
            model.train()(**task).loss.backward()
            optimizer.step()
        memory.observe(model, task)
        memory.save(tmp_path / "memory")
        memory, before = sw.Memory.load(tmp_path / "memory"), accuracy()
        sw.sleep(model, memory)
    assert "score" in memory.at
    assert before < 0.8 < 0.9 < accuracy()
