import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from slowwave.data import sets
from slowwave.data.samples import Samples
from slowwave.experiments.config.plan import plan
from slowwave.experiments.continual.curriculum import build_curriculum
from slowwave.experiments.continual.method import Task
from slowwave.experiments.continual.methods.discriminant import Discriminant
from slowwave.experiments.continual.methods.penalties import ElasticWeights, SynapticIntelligence
from slowwave.experiments.continual.methods.rehearsal import EqualBytesRehearsal, Rehearsal
from slowwave.experiments.continual.methods.spike_replay import PaperSpikeReplay
from slowwave.experiments.continual.networks import build_network, linear_layers
from slowwave.experiments.continual.protocol import PROTOCOL
from slowwave.experiments.continual.settings import ContinualSettings
from slowwave.experiments.continual.training import GradientDescent
from slowwave.experiments.experiment import load_experiment
from slowwave.experiments.protocol import Context

DIGITS = sets.load("digits")


def settings(preset="demo", **changes):
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    experiment = load_experiment(preset).with_changes({"methods": ["sequential"], **changes})
    return plan(experiment)[0].settings


def network(chosen, inputs=64):
    return build_network(chosen.network, (inputs,), 10, np.random.default_rng(0))


def task(index, samples=None):
    samples = samples or DIGITS.train.of_classes([2 * index, 2 * index + 1])
    return Task(index, samples, (samples.x.shape[1],), index, ())


def test_training_follows_the_papers_update_written_out_by_hand():
    chosen = settings(network__hidden=[7], network__dropout=0, training__batch_size=50)
    model, batch = network(chosen), DIGITS.train.take(slice(50))
    w1, w2 = (layer.weight.detach().double().numpy() for layer in linear_layers(model))
    trainer = GradientDescent(model, chosen.training, np.random.default_rng(0))
    v1 = v2 = 0
    for _ in range(3):
        trainer.begin_task()
        for gradients in trainer.gradients(batch):
            trainer.step(gradients)
        hidden = np.maximum(batch.x @ w1.T, 0)
        error = np.eye(10)[batch.y] - np.maximum(hidden @ w2.T, 0)
        v1 = 0.5 * v1 + 0.1 * ((error @ w2) * (hidden > 0)).T @ batch.x / 50
        v2 = 0.5 * v2 + 0.1 * error.T @ hidden / 50
        w1, w2 = w1 + v1, w2 + v2
    for layer, expected in zip(linear_layers(model), (w1, w2), strict=True):
        np.testing.assert_allclose(layer.weight.detach(), expected, atol=1e-6)


def test_adam_is_pytorchs_and_starts_anew_with_each_task():
    chosen, batch = settings("plain-mnist", network__hidden=[7]), DIGITS.train.take(slice(50))
    ours, theirs = network(chosen), network(chosen)
    trainer = GradientDescent(ours, chosen.training, np.random.default_rng(0))
    for _ in range(2):
        trainer.begin_task()
        optimiser = torch.optim.Adam(theirs.parameters())
        for _ in range(3):
            for gradients in trainer.gradients(batch):
                trainer.step(gradients)
            optimiser.zero_grad()
            x, y = map(torch.from_numpy, batch)
            torch.nn.functional.cross_entropy(theirs(x), y).backward()
            optimiser.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_dropout_masks_without_rescaling_and_scales_at_test_time():
    dropout, ones = network(settings(network__dropout=0.25))[2], torch.ones(100, 100)
    assert dropout(ones).unique().tolist() == [0.75]
    masked = dropout.train()(ones)
    assert masked.unique().tolist() == [0, 1]
    assert masked.mean() == pytest.approx(0.75, abs=0.02)


def test_spike_replay_keeps_the_mean_so_far_and_calibrates_as_the_paper_does():
    chosen = settings(network__dropout=0.25)
    model = network(chosen)
    method = PaperSpikeReplay(model, chosen)
    for index in range(2):
        method.remember(task(index))
    mean = DIGITS.train.of_classes(range(4)).x.mean(axis=0)
    np.testing.assert_allclose(method.kept["mean"], mean, atol=1e-5)
    activity, previous, expected = task(1).samples.x, 1, []
    for layer, kept in zip(linear_layers(model), (0.75, 0.75, 1), strict=True):
        weights = layer.weight.detach().numpy()
        activity = kept * np.maximum(activity @ weights.T, 0)
        previous = max(weights.max(), activity.max()) / previous
        expected.append(chosen.spike_replay.gain / previous)
    np.testing.assert_allclose(method.kept["scales"], expected, rtol=1e-4)


def test_rehearsal_replays_a_fixed_store_of_exact_pixels():
    pixels = np.random.default_rng(0).integers(256, size=(4000, 20)) / np.float32(255)
    first = Samples(pixels.astype(np.float32), np.arange(4000) % 2)
    method = Rehearsal(None, ContinualSettings(rehearsal={"weight": 0.5}))
    assert method.extra_samples(task(0, first)) is None
    method.remember(task(0, first))
    assert method.bytes_kept == 30 * 20
    draws = [method.extra_samples(task(i, Samples(first.x, first.y + 2))) for i in (1, 2)]
    assert np.bincount(draws[0].y).tolist() == [1000, 1000]
    stored = [{(*x, y) for x, y in zip(*draw, strict=True)} for draw in draws]
    assert stored[0] == stored[1] < {(*x, y) for x, y in zip(*first, strict=True)}


def test_equal_bytes_rehearsal_fills_its_budget_and_no_more():
    method = EqualBytesRehearsal(None, settings(memory__bytes=20_000))
    for index in range(5):
        method.remember(task(index))
        assert 18_000 < method.bytes_kept <= 20_000


def test_lda_learned_task_by_task_agrees_with_scikit_learn():
    method = Discriminant(None, settings())
    for index in range(5):
        method.remember(task(index))
    expected = LinearDiscriminantAnalysis().fit(*DIGITS.train).predict(DIGITS.test.x)
    assert np.mean(method.predict(DIGITS.test.x) == expected) > 0.99


def test_ewc_pulls_by_the_mean_squared_gradient():
    chosen = settings(network__hidden=[], penalty__ewc=3, training__loss="cross-entropy")
    model, samples = network(chosen), DIGITS.train.take(slice(30))
    method = ElasticWeights(model, chosen)
    method.remember(task(0, samples))
    errors = model(torch.from_numpy(samples.x)).softmax(1).detach().numpy() - np.eye(10)[samples.y]
    weight, pull = model[0].weight.data.add_(0.5), torch.zeros(10, 64)
    method.adjust_gradients([weight], [pull])
    np.testing.assert_allclose(pull, 3 * 0.5 * (errors.T**2 @ samples.x**2) / 30, atol=1e-6)


def test_si_credits_each_step_with_the_fall_in_loss():
    chosen = settings(network__hidden=[], penalty__si=1)
    model = network(chosen)
    method, weight = SynapticIntelligence(model, chosen), model[0].weight.data
    for gradient, step in [(2.0, -0.1), (1.0, -0.3)]:
        method.adjust_gradients([weight], [torch.full((10, 64), gradient)])
        weight += step
    method.remember(task(0))
    np.testing.assert_allclose(method.kept["importance/0"], 0.5 / (0.4**2 + 0.1), rtol=1e-4)


def test_two_data_sets_are_two_tasks_on_the_same_outputs():
    curriculum = build_curriculum([DIGITS, DIGITS], settings(then=["digits"]), 0)
    assert [len(lesson.y) for lesson in curriculum.lessons] == [1347, 1347]
    assert [rows.sum() for rows in curriculum.test_rows] == [450, 450]
    assert not (curriculum.test_rows[0] & curriculum.test_rows[1]).any()


class Stop(BaseException):
    pass


@pytest.mark.parametrize(
    ("method", "preset"),
    [("rehearsal+spike-replay", "demo"), ("ewc+si", "demo"), ("sleep", "convolutional-mnist")],
)
def test_a_run_that_stops_after_every_epoch_equals_an_unbroken_one(tmp_path, method, preset):
    chosen = settings(preset, data="digits", training__epochs=2, tasks=[[0, 1], [2], [1, 3]])

    class Stopping(Context):
        def checkpoint(self, snapshot):
            super().checkpoint(snapshot)
            raise Stop

    for _ in range(5):
        with pytest.raises(Stop):
            PROTOCOL.run(method, chosen, 0, Stopping([DIGITS], tmp_path / "state"))
    resumed = PROTOCOL.run(method, chosen, 0, Stopping([DIGITS], tmp_path / "state"))
    unbroken = PROTOCOL.run(method, chosen, 0, Context([DIGITS]))
    assert (resumed.summary, resumed.details) == (unbroken.summary, unbroken.details)


def test_sleep_brings_classes_back_on_real_mnist(shared):
    chosen = settings("split-mnist")
    outcome = PROTOCOL.run("spike-replay", chosen, 0, Context([sets.load("mnist")]))
    assert outcome.accuracy > 35
    assert outcome.accuracy > outcome.details["accuracy_before"][-1] + 10
