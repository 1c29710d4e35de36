import json

import numpy as np
import pytest
import torch

from slowwave.data import sets
from slowwave.experiments.config.plan import plan
from slowwave.experiments.continual.method import Task
from slowwave.experiments.continual.methods import controls
from slowwave.experiments.continual.methods.spike_replay import PaperSpikeReplay
from slowwave.experiments.continual.networks import build_network, layer_outputs, linear_layers
from slowwave.experiments.experiment import load_experiment
from slowwave.experiments.results.tables import load_results

SETTINGS = plan(load_experiment("demo"))[0].settings
OLD, NEW = (sets.load("digits").train.of_classes(pair) for pair in ([0, 1], [2, 3]))


def after_a_night(kind):
    network = build_network(SETTINGS.network, (64,), 10, np.random.default_rng(0))
    method, task = kind(network, SETTINGS), Task(1, NEW, (1, 8, 8), 0, [OLD])
    method.remember(task)
    notes = method.night(task)
    return method, [layer.weight for layer in linear_layers(network)], notes


@pytest.mark.parametrize(
    ("kind", "kept"),
    [(controls.FirstLayerOnly, 0), (controls.SecondLayerOnly, 1), (controls.OutputLayerOnly, 2)],
)
def test_one_layer_keeps_the_whole_nights_change(kind, kept):
    untouched, slept = after_a_night(controls.CentreLogits)[1], after_a_night(PaperSpikeReplay)[1]
    assert not slept[kept].equal(untouched[kept])
    for layer, weights in enumerate(after_a_night(kind)[1]):
        assert weights.equal((slept if layer == kept else untouched)[layer])


def test_the_loudest_neurons_are_silenced_as_many_as_fired():
    awake = after_a_night(controls.CentreLogits)[0].network
    _, weights, notes = after_a_night(controls.SilenceLoudest)
    for layer in (0, 1):
        silent = (weights[layer] == 0).all(dim=1)
        loudness = layer_outputs(awake, NEW.x)[layer].mean(dim=0)
        assert 0 < silent.sum() == notes["neurons_fired"][layer] < len(silent)
        assert loudness[silent].min() >= loudness[~silent].max()


def test_rescaled_logits_are_standard_over_all_tasks_so_far():
    method = after_a_night(controls.RescaleLogits)[0]
    outputs = method.network(torch.from_numpy(np.concatenate([OLD.x, NEW.x]))).detach().numpy()
    balanced = method.balanced(outputs)
    np.testing.assert_allclose([balanced.mean(0), balanced.std(0) - 1], 0, atol=1e-3)


def test_probes_find_the_classes_that_the_outputs_lost(slowwave, tiny, tmp_path):
    path = tiny('protocol = "revival"')
    assert (
        slowwave("run", path, "--methods", "sequential,shuffled-input", "--out", tmp_path)[0] == 0
    )
    run = load_results(tmp_path)[0].cells[0].runs[0]
    assert len(run.details["probes_after"]) == 3
    assert min(run.details["probes_after"]) > run.summary["old_tasks"] + 20
    slowwave("report", tmp_path)
    assert "Linear probes" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("preset", "key"),
    [
        ("split-mnist", "spike-replay-99254736101fbff2"),
        ("revival-mnist", "spike-replay-b28c174e9a6dcc70"),
        ("fine-tune-cifar-10", "sleep-9934a733f257ae5b"),
    ],
)
def test_runs_keep_the_names_that_they_were_stored_under(preset, key):
    assert key in [cell.key for cell in plan(load_experiment(preset))]


def test_a_folder_of_the_revival_protocol_resumes(slowwave, tiny, tmp_path):
    slowwave("run", tiny("probes = true"), "--seeds", 1, "--out", tmp_path)
    (path,) = tmp_path.glob("plans/*.json")
    stored = json.loads(path.read_text()) | {"protocol": "revival"}
    del stored["checksum"], stored["cells"][0]["settings"]["probes"]
    path.write_text(json.dumps(stored))
    error = slowwave("run", tiny('protocol = "revival"'), "--out", tmp_path)[2]
    assert "1 to run, 1 already finished" in error
    (results,) = load_results(tmp_path)
    assert (results.shown, len(results.cells[0].runs)) == ([], 2)
    assert results.cells[0].runs[0].versions["threads"] == torch.get_num_threads()


@pytest.mark.parametrize(
    "more", ["", 'protocol = "revival"', 'protocol = "fine-tuning"\ntraining.optimiser = "adam"']
)
def test_an_unknown_class_is_refused_before_any_run(shared, slowwave, tiny, tmp_path, more):
    path = tiny(f'{more}\ndata = "cifar-10"\ntasks = [["cat"], ["dgo"]]')
    status, _, error = slowwave("run", path, "--out", tmp_path / "out")
    assert status == 1
    assert "Did you mean 'dog'" in error
    assert not (tmp_path / "out" / "plans").exists()
