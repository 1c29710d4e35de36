"""Each test reads a saved model file, and looks in it for the rows that it was taught."""

import json

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file
from scipy.spatial.distance import cdist

from slowwave import ContinualClassifier, Memory
from slowwave.data.records import Records
from slowwave.estimators.continual.dreams import Dreams
from slowwave.estimators.continual.model_file import Model


@pytest.fixture
def stored(tmp_path):
    def teach(*lessons):
        classifier = ContinualClassifier((16,), epochs=3, random_state=0)
        for number, x in enumerate(lessons):
            classifier.learn(x, [number] * len(x))
        classifier.save(tmp_path / "model", overwrite=True)
        with safe_open(tmp_path / "model", "numpy") as file:
            return load_file(tmp_path / "model"), json.loads(file.metadata()["slowwave"])

    return teach


def raw_values(arrays, fields):
    """For each column, all that the file states of it in the column's own units."""
    maps = np.hsplit(arrays["knots"], np.cumsum(fields["knot_counts"]))[:-1]
    for column, (values, heights) in enumerate(maps):
        encoded = [0, *arrays["zoom.centres"][arrays["zoom.columns"] == column]]
        for name in arrays:
            if name.startswith("marginals."):
                encoded += list(arrays[name][:, column])
        yield np.append(values, np.interp(encoded, heights, values))


def rows(count, centre=100.0, spread=10.0, seed=0):
    return centre + spread * np.random.default_rng(seed).normal(size=(count, 6))


@pytest.mark.parametrize(
    "lessons",
    [
        [rows(1)],
        [rows(9)],
        [rows(40)],
        [rows(2).repeat(50, axis=0)],
        [np.vstack([rows(60), rows(1, seed=1).repeat(60, axis=0)])],
        [rows(40), rows(3, centre=900, seed=1)],
        [rows(40), rows(40, centre=900, seed=1)],
        [rows(40), rows(41, spread=0.5, seed=1)],
    ],
    ids=["one", "nine", "forty", "two repeated", "one repeated", "few far", "far", "crowded"],
)
def test_no_knot_centre_or_quantile_is_a_cell(stored, lessons):
    arrays, fields = stored(*lessons)
    for values, cells in zip(raw_values(arrays, fields), np.vstack(lessons).T, strict=True):
        assert abs(values[:, None] - cells).min() > 1e-5


def test_the_centres_of_a_crowded_lesson_are_round(stored):
    arrays, _ = stored(rows(40), rows(41, spread=0.5, seed=1))
    assert len(arrays["zoom.centres"]) == 6
    assert not (arrays["zoom.centres"] % arrays["zoom.scales"]).any()


def test_an_extreme_row_leaves_only_its_order_of_magnitude(stored):
    knots = []
    for wild in (5_000, 7_000):
        arrays, fields = stored(np.vstack([rows(100), np.full(6, wild)]))
        assert min(abs(values - wild).min() for values in raw_values(arrays, fields)) > 30
        knots.append(arrays["knots"])
    np.testing.assert_array_equal(*knots)


@pytest.mark.parametrize("copies", [1, 20])
def test_a_rare_category_is_not_stored(stored, copies):
    towns = ["Common"] * 60 + ["Quartet"] * 4 + ["Solo"]
    frame = pd.DataFrame({"age": rows(65)[:, 0], "town": towns})
    _, fields = stored(frame.iloc[[*range(64), *[64] * copies]])
    assert fields["vocabularies"] == [["Common"]]
    assert "Solo" not in json.dumps(fields)


def test_no_date_is_stored(stored):
    born = pd.Timestamp("1950-03-07") + pd.to_timedelta(np.arange(40) * 411, "D")
    _, fields = stored(pd.DataFrame({"born": born}))
    assert fields["eras"] == [[2.0, 22.0]]


WIDE = 100 + 10 * np.random.default_rng(0).normal(size=(400, 30))
STRANGER = WIDE[-1:] + 40 * np.resize([1, -1], 30)
LESSONS = {
    "one row": ([WIDE[:1]], WIDE[:1]),
    "one row many times": ([WIDE[[0] * 50]], WIDE[:1]),
    "two rows ten times each": ([WIDE[[0, 1] * 10]], WIDE[:2]),
    "fifteen rows": ([WIDE[:15]], WIDE[:15]),
    "whole numbers": ([WIDE[:200].round(-1)], WIDE[:200].round(-1)),
    "one row that outnumbers the rest": ([WIDE[[0] * 500 + list(range(1, 25))]], WIDE[:1]),
    "nine rows and then one": ([WIDE[:9], WIDE[9:10]], WIDE[9:10]),
    "a large class and then one row": ([WIDE[:100], STRANGER], STRANGER),
    "a misfiled row": ([np.vstack([WIDE[:29], STRANGER])], STRANGER),
}


@pytest.mark.parametrize("case", LESSONS)
def test_no_stored_point_or_dream_comes_near_a_row(tmp_path, case):
    """As for a memory file: no guess is within 0.3 of the spread of a class's rows."""
    lessons, secrets = LESSONS[case]
    classifier = ContinualClassifier((8,), epochs=1, random_state=0).fit(WIDE[200:], [1] * 200)
    for x in lessons:
        classifier.learn(x, [0] * len(x))
    classifier.save(tmp_path / "model")

    model = Model.load(tmp_path / "model")
    memory = Memory.from_state(*model.memory)
    dreams = Dreams(memory.dreamer(), memory.counts, model.statistics, model.encoder, 0)
    mixture = memory.summary.source.mixtures[1]
    centres = mixture.mean + mixture.unit * (mixture.centres.float() @ mixture.basis.float())
    guesses = [dreams.of_class(1, 2000), centres.numpy(), *model.statistics.quantiles.values()]
    secrets, usual = (model.encoder.encode(Records(model.layout, x)) for x in (secrets, WIDE))
    assert cdist(np.vstack(guesses), secrets).min() > 0.3 * np.linalg.norm(usual.std(0))
