import pytest
from matplotlib.figure import Figure

from slowwave.experiments.experiment import load_experiment
from slowwave.experiments.results.tables import load_results
from slowwave.experiments.runner import Workers, run_experiment
from slowwave.report.forward_forward import by_epoch, pictures


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    changes = {"data": "digits", "epochs": 2, "rule.widths": [10, 10], "sweep.awake": [1, 4]}
    methods = {"methods": ["baseline", "homeostatic", "groups"]}
    experiment = load_experiment("ff-deprivation").with_changes(changes | methods)
    assert not run_experiment(experiment, folder, Workers()).errors
    return load_results(folder)[0]


def lines(panel):
    axes = Figure().add_subplot()
    panel.draw(axes)
    by_rule = {line.get_label().split()[0]: line for line in axes.lines}
    return {rule: line for rule, line in by_rule.items() if not rule.startswith("_")}


def test_the_pictures_show_the_stored_accuracies(results):
    waking, curves, *others = pictures(results)
    drawn = lines(waking.panels[0])
    for cell in results.cells:
        score = cell.runs[0].summary.get("last_tenth_accuracy", cell.mean)
        assert [cell.settings["awake"], score] in drawn[cell.method].get_xydata().tolist()
    assert waking.caption.count("different network") == 2
    assert [len(lines(panel)) for panel in curves.panels] == [3, 3]
    kinds = [picture.title.partition(":")[0] for picture in others]
    assert kinds == ["Positive and negative samples", *["Activity of each layer"] * 3]
    assert all(panel.svg().startswith("<svg") for picture in others for panel in picture.panels)


def test_the_last_tenth_is_one_point_of_a_curve(cell):
    history = [{"epoch": epoch, "accuracy": epoch} for epoch in (15, 27, 28, 29, 30)]
    late = {"last_tenth_accuracy": 29}
    line = by_epoch("", cell("optimal", 30, summary=late, details={"history": history}))
    assert (line.x, line.y) == ([15, 27, 30], [15, 27, 29])
