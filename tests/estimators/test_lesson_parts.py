"""The numerics of a lesson: gradients, steps, and dreams of a table."""

import numpy as np
import pandas as pd
import pytest
import torch

from slowwave import ContinualClassifier, Memory
from slowwave.data.readers.frames import frame_records
from slowwave.data.records import Options
from slowwave.estimators.continual.batches import Batch, Curriculum
from slowwave.estimators.continual.column_tree import ColumnTree, Questions
from slowwave.estimators.continual.compiled import CompiledModel
from slowwave.estimators.continual.dreams import Dreams
from slowwave.estimators.continual.model_file import Model
from slowwave.estimators.continual.perceptron import FlatWeights, Perceptron, first_layers
from slowwave.estimators.continual.rescaling import Rescaling


@pytest.mark.parametrize("sizes", [[4], [16, 8, 4]])
def test_the_written_out_gradient_is_autograds(sizes):
    torch.manual_seed(0)
    layers = first_layers(np.ones(6, bool), sizes, np.random.default_rng(0))
    network, batch = Perceptron(layers, Rescaling()), Batch(*map(torch.rand, [(9, 6), (9, 4), 9]))
    taught = torch.tensor([False, True, False, True])
    curriculum = Curriculum(None, None, taught, None, network, "dreams", None)
    expected = torch.autograd.grad(curriculum.loss(network(batch.x), batch), network.parameters())
    weights = FlatWeights.of(network)
    activations, grads = weights.activations(batch.x), weights.copy()
    weights.backward(activations, curriculum.grad(activations[-1], batch), grads)
    torch.testing.assert_close(grads.values, torch.cat([grad.ravel() for grad in expected]))


@pytest.mark.parametrize("hidden", [(), (70, 9)])
def test_the_compiled_model_gives_numpys_probabilities(hidden, monkeypatch):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=500), "b": random.integers(0, 32, 500) / 16})
    y = (frame["b"] == 1) + 2 * (frame["a"] > 0)
    frame = frame.assign(same=1.5, site=random.choice(["n", "s"], 500))
    model = ContinualClassifier(hidden, epochs=5, random_state=0).fit(frame, y).model_
    assert len(model.rescaling.columns)
    frame.loc[:3, "a"] = [np.nan, 1e300, -1e300, 9]
    records = frame_records(frame, model.layout, Options())
    monkeypatch.setattr("slowwave.estimators.continual.compiled.VALUES_PER_CHUNK", 2_000)
    found = np.vstack(list(CompiledModel(model).probabilities(records)))
    np.testing.assert_allclose(found, np.vstack([*model.in_chunks(records, np.float64)]), atol=1e-5)


@pytest.mark.parametrize(("is_clean", "real_share"), [(False, 0.2), (True, 3 / 7)])
def test_real_rows_gain_on_a_clean_table_and_classes_keep_their_shares(is_clean, real_share):
    class Old(Dreams):
        def __init__(self):
            self.counts, self._random = {0: 400, 1: 400}, np.random.default_rng(0)

        def of_class(self, output, count):
            return np.full((count, 1), output, np.float32)

    y = torch.tensor([0] * 100 + [1] * 1100)
    x, taught = torch.full((1200, 1), 9.0), torch.ones(2, dtype=bool)
    teacher, generator = lambda x: 50 * torch.hstack([1 - x, x]), torch.Generator().manual_seed(0)
    curriculum = Curriculum(x, y, taught, Old(), teacher, None, generator, is_clean)
    x, targets, _ = curriculum.sample(torch.arange(1200), 20_000)
    assert targets.mean(0).tolist() == pytest.approx([0.25, 0.75], abs=0.01)
    assert targets[x[:, 0] == 9, 0].sum() / targets[:, 0].sum() == pytest.approx(
        real_share, abs=0.01
    )


def test_a_jump_between_close_values_gets_a_step_and_a_trend_none():
    random = np.random.default_rng(0)
    x = (random.integers(0, 32, (5000, 2)) / 16).astype(np.float32)
    y = random.random(5000) < 0.2 * x[:, 0] + 0.55 * (x[:, 1] == 1)
    steps = Rescaling().with_steps(x, y.astype(int))
    assert steps.columns.tolist() == [1, 1]
    assert sorted(steps.centres) == [1 - 1 / 32, 1 + 1 / 32]


def test_jumps_that_chance_makes_among_many_places_get_no_steps():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(30_000, 10)).astype(np.float32), random.integers(0, 5, 30_000)
    assert len(Rescaling().with_steps(x, y).columns) <= 1


def test_a_leaf_does_not_show_what_only_a_few_of_its_rows_have():
    x = np.repeat([[0.0], [2.0]], 50, axis=0).astype(np.float32)
    kinds, counts = np.repeat([0, 1], 50), []
    for rare in ([2, 3], [3, 2]):
        kinds[[0, 99]] = rare
        counts.append(ColumnTree.fit(Questions.about(x), kinds, room=1000).counts.tolist())
    assert counts[0] == counts[1] == [[49, 0, 0.5, 0.5], [0, 49, 0.5, 0.5]]


def test_dreams_keep_the_ties_and_the_spikes_of_columns(tmp_path):
    random = np.random.default_rng(0)
    grade = random.integers(0, 6, 3000)
    frame = pd.DataFrame({"pay": 100 * 2**grade, "job": np.array(list("cafbed"))[grade]})
    frame["bonus"] = 750 * (grade % 2) * random.integers(1, 3, 3000)
    frame["town"], frame["age"] = random.choice(list("xyz"), 3000), random.normal(size=3000)
    y = np.arange(3000) % 3
    classifier = ContinualClassifier((8,), epochs=1, random_state=0).fit(frame[:900], y[:900])
    classifier.learn(frame[900:], y[900:]).forget([0]).save(tmp_path / "model")

    model = Model.load(tmp_path / "model")
    memory = Memory.from_state(*model.memory)
    dreams = Dreams(memory.dreamer(), memory.counts, model.statistics, model.encoder, 0)
    real = model.encoder.encode(frame_records(frame, model.layout, Options()))
    known = {tuple(row) for row in np.delete(real, 2, axis=1).round(4)}
    assert len(known) == 27
    drawn = np.delete(dreams.of_class(1, 2000), 2, axis=1).round(4)
    assert np.mean([tuple(row) in known for row in drawn]) > 0.95


def test_the_statistics_keep_within_the_memory_budget():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, 9, (3000, 4)).cumsum(1)).add_prefix("count ")
    classifier = ContinualClassifier((8,), epochs=1, memory_budget=40_000, random_state=0)
    for first in (0, 3):
        model = classifier.learn(frame, first + np.arange(3000) % 3).model_
        arrays = [*model.statistics.state()[0].values(), *model.memory[0].values()]
        assert sum(array.nbytes for array in arrays) <= 40_000
        assert all(model.statistics.trees.values())
