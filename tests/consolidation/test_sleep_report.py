import numpy as np
import pytest

import slowwave as sw
from slowwave.consolidation.report import StageReport


def test_the_table_has_each_class_and_stage(school):
    model = school.perceptron(outputs=6)
    stages = [sw.SpikeReplay(naps=5), sw.DreamReplay(steps=100)]
    report = sw.sleep(model, school.forget(model), stages=stages)
    caveat, header, *rows = str(report).splitlines()
    assert "estimated from dreams" in caveat
    assert header == "class  when observed  before  spike replay  dream replay  after"
    table = np.array([row.split()[1:] for row in rows[:5]], float) / 100
    columns = [report.observed, report.before, *(s.after for s in report.stages), report.after]
    assert table[:4] == pytest.approx(np.transpose(columns), abs=6e-4)
    assert table[4] == pytest.approx(np.mean(columns, axis=1), abs=6e-4)
    assert "Dream replay: kept" in str(report)
    assert "never observed, so not protected: 4, 5." in str(report)


def test_a_long_table_shows_the_weakest_classes():
    recall = np.linspace(1, 0, 100)
    report = sw.SleepReport(list(range(100)), recall, recall, recall, [], [], [], None)
    shown = [row.split()[0] for row in str(report).splitlines()[2:33]]
    assert shown == [*map(str, range(70, 100)), "all"]


def test_the_plot_has_a_bar_for_each_class_before_and_after(forgetful, nap, tmp_path):
    report = sw.sleep(*forgetful, stages=nap)
    figure = report.plot()
    figure.savefig(tmp_path / "night.png")
    heights = [bar.get_height() / 100 for bar in figure.axes[0].patches]
    assert heights == pytest.approx([*report.before, *report.after])


def test_many_layers_left_out_take_one_short_line():
    left_out = {f"bert.{n}": "frozen" for n in range(99)} | {f"{n}": "odd" for n in range(10)}
    _, frozen, odd = StageReport("nap", True, np.ones(2), 1.0, {}, left_out).describe()
    assert frozen == "  Left out, frozen: 99 layers in bert."
    assert odd == "  Left out, odd: 0, 1, 2, 3, 4, 5, 6, 7 and 2 more."
