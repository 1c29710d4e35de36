"""What commit 77cd883 stored opens whole, gives the same answers and can go on."""

import io
import json
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file

import slowwave as sw
from slowwave.data.encoders.image import as_features
from slowwave.experiments.results.tables import load_results

HERE = Path(__file__).parent
subjects = SimpleNamespace(**runpy.run_path(str(HERE / "subjects.py")))


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / "stored", tmp_path / "stored"))
    monkeypatch.setenv("SLOWWAVE_CACHE", "cache")


def assert_dreams_as_before(memory, name):
    dreams, labels = memory.dream(per_class=2, seed=1)
    expected = load_file(f"memory-{name}-dreams.safetensors")["dreams"]
    np.testing.assert_allclose(dreams, expected, atol=1e-3)
    assert labels.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("name", subjects.MEMORIES)
def test_a_memory_dreams_as_before_also_when_saved_again(name):
    _, at, data = subjects.MEMORIES[name]
    sw.Memory.load(f"memory-{name}.safetensors").save("again")
    for path in (f"memory-{name}.safetensors", "again"):
        memory = sw.Memory.load(path)
        assert (memory.at, memory.budget) == (at, 20_000)
        assert memory.counts == dict(enumerate(data([0, 1])[1].bincount().tolist()))
        assert_dreams_as_before(memory, name)


@pytest.mark.parametrize("name", subjects.MEMORIES)
def test_a_memory_brings_its_classes_back(name):
    build, _, data = subjects.MEMORIES[name]
    model, memory = build(), sw.Memory.load(f"memory-{name}.safetensors")
    model.load_state_dict(load_file(f"memory-{name}-weights.safetensors"))

    def accuracy(classes):
        x, y = data(classes)
        return (model(x).argmax(1) == y).float().mean()

    for _ in range(3):
        subjects.train(model, data([2, 3]))
    assert accuracy([0, 1]) < 0.6
    memory.observe(model, data([2, 3]))
    sw.sleep(model, memory)
    assert min(accuracy([0, 1]), accuracy([2, 3])) > 0.9


def test_the_state_of_a_lightning_callback():
    from slowwave.integrations.lightning import SleepCallback

    with safe_open("lightning-state.safetensors", "pt") as file:
        rest = json.loads(file.metadata()["rest"])
    callback = SleepCallback()
    callback.load_state_dict({"arrays": load_file("lightning-state.safetensors"), **rest})
    assert_dreams_as_before(callback.memory, "plain")
    torch.manual_seed(0)
    callback.memory.observe(subjects.perceptron(), subjects.digits([2]))
    assert callback.memory.classes == [0, 1, 2]


@pytest.mark.parametrize("name", subjects.MODELS)
def test_a_model_answers_as_before_and_learns_on(name, slowwave, tmp_path):
    model, write = f"model-{name}.safetensors", subjects.MODELS[name]
    options = ["--backbone", "backbone"] if name == "images" else []
    expected = pd.read_csv(f"model-{name}.csv")

    def predict(path, data):
        status, out, error = slowwave("predict", path, data, *options)
        assert status == 0, error
        return pd.read_csv(io.StringIO(out))

    everything = write(tmp_path, [0, 1, 2])
    sw.ContinualClassifier.load(model).save("again")
    for path in (model, "again"):
        pd.testing.assert_frame_equal(predict(path, everything), expected, atol=0.0011)

    (tmp_path / "next").mkdir()
    assert slowwave("learn", model, write(tmp_path / "next", [2]), *options)[0] == 0
    for label in range(3):
        (tmp_path / str(label) / "own").mkdir(parents=True)
        answers = predict(model, write(tmp_path / str(label) / "own", [label]))["prediction"]
        assert answers.astype(str).str.endswith(str(label)).mean() > 0.9


def test_a_model_forgets_its_first_class():
    classifier = sw.ContinualClassifier.load("model-table.safetensors")
    first, *others = classifier.model_.labels
    assert classifier.forget([first]).model_.labels == others


def test_cached_features_are_used():
    [path] = Path("cache/features").iterdir()
    features = as_features(subjects.pictures(), "backbone", 28)
    np.testing.assert_array_equal(features.train.x, load_file(path)["train"])
    assert list(Path("cache/features").glob("*.safetensors")) == [path]


def runs(folder):
    return {path.stem: json.loads(path.read_text()) for path in Path(folder).glob("runs/*.json")}


def test_a_results_folder_opens_whole(slowwave):
    found = [
        run for results in load_results("results") for cell in results.cells for run in cell.runs
    ]
    assert {run.name for run in found} == set(runs("results"))
    for path in Path("results").glob("runs/*.safetensors"):
        [run] = [run for run in found if run.name == path.stem]
        assert set(run.arrays) == set(load_file(path))
    assert slowwave("report", "results", "--csv", "summary.csv")[0] == 0
    summary = pd.read_csv("summary.csv")
    assert summary.set_index("experiment")["status"]["failing"] == "failed"
    accuracies = sorted(run["accuracy"] for run in runs("results").values())
    assert sorted(summary["mean"].dropna()) == pytest.approx(accuracies, abs=0.01)


@pytest.mark.parametrize("name", ["continual", "forward-forward", "patches", "revival"])
def test_finished_runs_are_not_run_again(name, slowwave):
    before = runs("results")
    status, _, error = slowwave("run", HERE / "experiments" / f"{name}.toml", "--out", "results")
    assert status == 0, error
    assert runs("results") == before


@pytest.mark.parametrize("name", ["continual", "forward-forward"])
def test_interrupted_runs_go_on_from_their_checkpoints(name, slowwave):
    experiment = HERE / "experiments" / f"{name}.toml"
    status, _, error = slowwave("run", experiment, "--out", "interrupted")
    assert status == 0, error
    assert runs("interrupted")
    for key, run in runs("interrupted").items():
        assert run["seconds"] > 1000
        # Another processor rounds otherwise, and a better night may gain.
        assert run["accuracy"] > runs("results")[key]["accuracy"] - 5


def test_a_search_goes_on(slowwave):
    before = runs("search/trials")
    experiment = HERE / "experiments" / "search.toml"
    status, _, error = slowwave("tune", experiment, "--trials", 3, "--out", "search")
    assert status == 0, error
    after = runs("search/trials")
    assert len(after) == len(before) + 1
    assert {key: after[key] for key in before} == before
