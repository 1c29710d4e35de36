import pytest

from slowwave.experiments.experiment import load_experiment
from slowwave.experiments.results.tables import load_results
from slowwave.experiments.runner import Workers, run_experiment
from slowwave.report.forward_forward import pictures


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    changes = {"data": "digits", "epochs": 2, "rule.widths": [10, 10], "sweep.awake": [1, 4]}
    methods = {"methods": ["baseline", "homeostatic", "groups"]}
    experiment = load_experiment("ff-deprivation").with_changes(changes | methods)
    assert not run_experiment(experiment, folder, Workers()).errors
    return load_results(folder)[0]


def test_the_pictures_show_the_stored_accuracies(results):
    waking, curves, *others = pictures(results)
    lines = {line.get_label(): line for line in waking.figure.axes[0].lines}
    for cell in results.cells:
        assert [cell.settings["awake"], cell.mean] in lines[cell.method].get_xydata().tolist()
    assert "different network" in waking.caption
    assert [len(axes.lines) for axes in curves.figure.axes] == [3, 3]
    kinds = [picture.title.partition(":")[0] for picture in others]
    assert kinds == ["Positive and negative samples", *["Activity of each layer"] * 3]
    assert all(picture.png().startswith(b"\x89PNG") for picture in (waking, curves, *others))
