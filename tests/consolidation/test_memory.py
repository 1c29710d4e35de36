"""Observing data, and keeping the memory."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.utils.data import DataLoader, Subset, TensorDataset

import slowwave as sw
from slowwave.core.errors import InputError, StorageError
from slowwave.core.storage import Format

FORMS = {
    "numpy": lambda x, y: (x.double().numpy(), y.int().numpy()),
    "reversed numpy": lambda x, y: (x.flip(0).numpy()[::-1], y.flip(0).numpy()[::-1]),
    "lists": lambda x, y: [x.tolist(), y.tolist()],
    "pandas": lambda x, y: (pd.DataFrame(x.numpy(), index=y.numpy()), pd.Series(y.numpy())),
    "a column of float labels": lambda x, y: (x.requires_grad_(), y.float()[:, None]),
    "dataset": TensorDataset,
    "subset": lambda x, y: Subset(TensorDataset(x.flip(0), y.flip(0)), range(len(y))[::-1]),
    "loader": lambda x, y: DataLoader(TensorDataset(x, y), batch_size=7),
    "two batches": lambda x, y: list(zip(x.chunk(2), y.chunk(2), strict=True)),
    "generator": lambda x, y: zip(x.split(1), y.split(1), strict=True),
    "keywords": lambda x, y: [{"input": x, "labels": y}],
}


def observed(model, data, **options):
    memory = sw.Memory(**options)
    memory.observe(model, data)
    return memory


def stored(memory):
    arrays, fields = memory.state()
    return {name: array.tobytes() for name, array in arrays.items()}, json.dumps(fields)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_data_gives_the_same_dreams(school, form):
    model = school.perceptron()
    expected = observed(model, school.samples()).dream()
    np.testing.assert_equal(observed(model, FORMS[form](*school.samples())).dream(), expected)


def test_an_adapter_reads_other_batches(school):
    x, y = school.samples()
    data, memory = TensorDataset(y, x, y), sw.Memory()
    with pytest.raises(InputError, match=r"not 3 parts\. Pass adapter="):
        memory.observe(school.perceptron(), data)
    memory.observe(school.perceptron(), data, adapter=lambda batch: batch[1:])
    assert memory.counts == dict.fromkeys(range(4), 60)


def test_whole_numbers_are_measurements_unless_the_model_looks_them_up(school):
    x, y = school.samples()
    model = school.perceptron()
    np.testing.assert_equal(*(observed(model, (v, y)).dream() for v in (x.long(), x.trunc())))


def test_observing_leaves_the_model_the_data_and_the_random_state_alone(school):
    model = nn.Sequential(nn.ReLU(inplace=True), nn.BatchNorm1d(16), nn.Dropout(), nn.Linear(16, 4))
    x, y = school.samples()
    before = school.weights(model), torch.get_rng_state().tolist(), x.tolist()
    observed(model, DataLoader(TensorDataset(x, y), 32, shuffle=True))
    assert observed(model, (x, y)).dream()[0].min() < 0
    assert (school.weights(model), torch.get_rng_state().tolist(), x.tolist()) == before
    assert all(module.training for module in model.modules())


def test_dreams_have_the_shape_and_range_of_the_samples(school):
    x, y = school.samples(shape=(2, 2, 4))
    memory = observed(school.perceptron().insert(0, nn.Flatten()), (x, y))
    dreams, labels = memory.dream(per_class=50)
    assert (dreams.shape, dreams.dtype) == ((200, 2, 2, 4), np.float32)
    assert labels.tolist() == sorted(list(range(4)) * 50)
    assert ((x.amin(0).numpy() <= dreams) & (dreams <= x.amax(0).numpy())).all()
    assert torch.cdist(torch.from_numpy(dreams).flatten(1), x.flatten(1)).min() > 1


def test_tasks_of_one_class_of_very_unequal_size_and_seen_before(school):
    model, memory = school.perceptron(), sw.Memory()
    for seed, (label, count) in enumerate([(0, 2000), (1, 12), (2, 3), (0, 5), (3, 100)]):
        data = school.samples([label], count, seed=seed + 2)
        school.train(model, *data)
        memory.observe(model, data)
        report = sw.sleep(model, memory)
    assert memory.counts == {0: 2005, 1: 12, 2: 3, 3: 100}
    assert school.accuracy(model, *school.samples(seed=1)) > 0.9
    assert report.borrowers == [2]
    assert "borrow a spread: 2." in str(report)


@pytest.mark.parametrize("budget", [6_000, 12_000, 40_000])
def test_the_memory_and_its_file_keep_within_the_budget(school, budget, tmp_path):
    model, memory = school.perceptron(48, 8), sw.Memory(budget=budget)
    for label in [*range(8), 0]:
        memory.observe(model, school.samples([label], 400, shape=(48,)))
        memory.save(tmp_path / "memory")
        assert memory.nbytes < (tmp_path / "memory").stat().st_size <= budget
    assert memory.nbytes > 0.6 * budget


def bad_value(value):
    return lambda x, y: (x.index_fill(0, torch.tensor(200), value), y)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (bad_value(torch.nan), "has a NaN"),
        (bad_value(-torch.inf), "an infinity"),
        (lambda x, y: (x, y + 1), r"Label 4 is outside .*grow_output\(model, 5\)"),
        (lambda x, y: (x, y - 1), "Label -1 is outside"),
        (lambda x, y: (x, y / 2), "whole class numbers"),
        (lambda x, y: (x, y.numpy().astype(str)), "labels must be a dense array of numbers"),
        (lambda x, y: (x, torch.eye(4)[y]), "one-hot"),
        (lambda x, y: (x[:, :9], y), r"made for samples of shape \(16,\).*\(9,\)"),
        (lambda x, y: (x[1:], y), r"240 labels for inputs of shape \(239, 16\)"),
        (lambda x, y: (x[:0], y[:0]), "no samples"),
        (lambda x, y: x, r"must be \(x, y\), a Dataset or a DataLoader"),
        (lambda x, y: [{"x": x, "y": y}], "no 'labels'"),
        (lambda x, y: list(zip(x, y, strict=True)), "lone samples in a DataLoader"),
    ],
)
def test_bad_data_is_refused_and_the_memory_is_as_it_was(school, forgetful, spoil, message):
    model, memory = forgetful
    before = stored(memory)
    with pytest.raises(InputError, match=message):
        memory.observe(model, spoil(*school.samples()))
    assert stored(memory) == before


def test_a_stream_that_breaks_off_leaves_the_memory_as_it_was(school, forgetful):
    def stream():
        yield school.samples(seed=5)
        raise KeyboardInterrupt

    model, memory = forgetful
    before = stored(memory)
    with pytest.raises(KeyboardInterrupt):
        memory.observe(model, stream())
    assert stored(memory) == before


def test_a_budget_that_is_too_small_says_what_would_do(school):
    with pytest.raises(InputError, match="cannot hold 4 classes") as caught:
        observed(school.perceptron(), school.samples(), budget=2000)
    enough = int(str(caught.value).split("alone take ")[1].split(".")[0].replace(",", ""))
    assert observed(school.perceptron(), school.samples(), budget=enough).nbytes < enough


@pytest.mark.parametrize("options", [{"budget": 0}, {"budget": "2MB"}, {"at": nn.ReLU()}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must be"):
        sw.Memory(**options)


def test_an_empty_memory_survives_its_file(tmp_path):
    sw.Memory("head", 5000).save(tmp_path / "memory")
    memory = sw.Memory.load(tmp_path / "memory")
    assert (memory.at, memory.budget, memory.nbytes, memory.classes) == ("head", 5000, 0, [])


GO_ON = """
import torch, slowwave as sw
from safetensors.torch import load_file, save_file
model = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.ReLU(), torch.nn.Linear(32, 4))
model.load_state_dict(load_file("model"))
memory, data = sw.Memory.load("memory"), load_file("data")
memory.observe(model, (data["x"], data["y"]))
sw.sleep(model, memory, stages=[sw.DreamReplay(60)])
save_file(model.state_dict(), "model")
memory.save("memory")
"""


def test_going_on_in_a_new_process_equals_an_unbroken_run(school, forgetful, nap, tmp_path):
    model, memory = forgetful
    x, y = school.samples([1, 2], count=150, seed=3)
    memory.save(tmp_path / "memory")
    save_file(model.state_dict(), tmp_path / "model")
    save_file({"x": x, "y": y}, tmp_path / "data")
    subprocess.run([sys.executable, "-c", GO_ON], cwd=tmp_path, check=True)
    memory.observe(model, (x, y))
    assert sw.sleep(model, memory, stages=nap).changed
    assert {k: v.tolist() for k, v in load_file(tmp_path / "model").items()} == school.weights(
        model
    )
    assert stored(sw.Memory.load(tmp_path / "memory")) == stored(memory)


def without_basis(path, arrays, fields):
    Format("memory", 1).save(path, arrays | {"basis": arrays["basis"][:-1]}, fields)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path, *_: path.write_bytes(path.read_bytes()[:-9]), "truncated"),
        (lambda path, *_: torch.save({}, path), "not a slowwave memory file"),
        (lambda path, *_: save_file({"w": torch.ones(2)}, path), "not a slowwave memory file"),
        (lambda path, *state: Format("memory", 99).save(path, *state), "newer release"),
        (without_basis, "cannot be read"),
    ],
)
def test_a_bad_file_is_refused(forgetful, tmp_path, spoil, message):
    path = tmp_path / "memory.safetensors"
    forgetful[1].save(path)
    spoil(path, *forgetful[1].state())
    with pytest.raises(StorageError, match=message):
        sw.Memory.load(path)


def test_an_embedded_state_from_a_newer_release_is_refused(forgetful):
    arrays, fields = forgetful[1].state()
    with pytest.raises(StorageError, match="newer release"):
        sw.Memory.from_state(arrays, fields | {"version": 99})


def test_first_data_of_the_wrong_width_is_named(school):
    with pytest.raises(sw.InputError, match=r"fails on samples of shape \(5,\)"):
        sw.Memory().observe(school.perceptron(), school.samples(shape=(5,)))
