import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_wine, make_classification
from sklearn.decomposition import PCA
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from slowwave import ContinualClassifier, Memory
from slowwave.core.errors import InputError, StorageError
from slowwave.estimators.continual.descent import Descent


def small(**settings):
    return ContinualClassifier(**{"hidden_layer_sizes": (32,), "random_state": 0} | settings)


def blobs(labels, centres, rows=60, seed=0):
    noise = np.random.default_rng(seed).normal(size=(rows * len(labels), 3))
    return np.repeat(centres, rows, axis=0) + noise, np.repeat(labels, rows)


def test_scikit_learns_checks_all_pass():
    results = check_estimator(small(epochs=30, learning_rate=0.03), on_fail=None, on_skip=None)
    failed = {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"}
    assert len(results) > 40
    assert not failed


def test_in_a_pipeline_and_a_search(tmp_path):
    x, y = load_wine(return_X_y=True, as_frame=True)
    names = y.map({0: "barolo", 1: "grignolino", 2: "barbera"})
    pipeline = make_pipeline(StandardScaler(), PCA(4), small()).set_output(transform="pandas")
    grid = {"continualclassifier__epochs": np.array([1, 100])}
    search = GridSearchCV(pipeline, grid, cv=2).fit(x, names)
    assert search.best_params_ == {"continualclassifier__epochs": 100}
    assert search.best_score_ > 0.85
    search.best_estimator_[-1].save(tmp_path / "model")


def test_labels_with_gaps_are_stable_and_a_saved_model_goes_on_alike(tmp_path):
    first, second = blobs([40, 7], [[9, 0, 0], [0, 9, 0]]), blobs([-3, 19], [[0, 0, 9], [9, 9, 9]])
    unbroken = small().fit(*first)
    unbroken.save(tmp_path / "model")
    resumed = ContinualClassifier.load(tmp_path / "model", random_state=0).learn(*second)
    unbroken.learn(*second)
    centres = [[0, 0, 9], [0, 9, 0], [9, 9, 9], [9, 0, 0]]
    assert resumed.classes_.tolist() == resumed.predict(centres).tolist() == [-3, 7, 19, 40]
    assert resumed.predict_proba(centres).argmax(1).tolist() == [0, 1, 2, 3]
    np.testing.assert_array_equal(resumed.predict_proba(first[0]), unbroken.predict_proba(first[0]))
    assert resumed.get_params() == unbroken.get_params()


@pytest.mark.parametrize(("scale", "shift"), [(1000, 0), (1, 1e6), (1e-3, 0), (1e-3, -50)])
def test_a_later_lesson_with_other_ranges(scale, shift):
    def lessons(seed):
        x, y = blobs([2, 3], [[0, 3, 0], [0, -3, 0]], seed=seed + 1)
        return blobs([0, 1], [[3, 0, 0], [-3, 0, 0]], seed=seed), (x * scale + shift, y)

    classifier = ContinualClassifier(random_state=0)
    for lesson in lessons(seed=0):
        classifier.learn(*lesson)
    assert min(classifier.score(*lesson) for lesson in lessons(seed=5)) > 0.93


def test_overlapping_classes_in_lessons_come_close_to_all_at_once():
    x, y = make_classification(4000, 10, n_informative=8, n_classes=4, random_state=0)
    (x, test_x), (y, test_y) = np.split(x, [3000]), np.split(y, [3000])
    in_lessons = (
        ContinualClassifier(random_state=0).fit(x[y < 2], y[y < 2]).learn(x[y > 1], y[y > 1])
    )
    at_once = ContinualClassifier(random_state=0).fit(x, y)
    assert in_lessons.score(test_x, test_y) > at_once.score(test_x, test_y) - 0.05 > 0.7


def test_one_class_a_few_rows_and_more_of_an_old_class():
    classifier = small().fit(*blobs(["a"], [[0, 0, 0]], rows=2000))
    classifier.learn(*blobs(["b"], [[9, 0, 0]], rows=3)).learn(*blobs(["a"], [[18, 0, 0]]))
    assert classifier.predict([[0, 0, 0], [9, 0, 0], [18, 0, 0]]).tolist() == ["a", "b", "a"]
    assert Memory.from_state(*classifier.model_.memory).counts == {0: 2060, 1: 3}
    assert classifier.lesson_.rows.tolist() == [60, 0]


def test_a_frame_with_categories_and_gaps_in_any_column_order():
    def frame(colours):
        size = np.random.default_rng(0).normal(size=60)
        size[::7] = np.nan
        return pd.DataFrame({"size": size, "colour": colours * 30}), [
            f"is {c}" for c in colours
        ] * 30

    classifier = small().fit(*frame(["red", "green"])).learn(*frame(["blue", "pink"]))
    asked = pd.DataFrame({"Colour": ["pink", "RED", "green"], "other": 1, "size": [0, None, 1]})
    assert classifier.predict(asked).tolist() == ["is pink", "is red", "is green"]
    with pytest.raises(InputError, match="no column 'size'"):
        classifier.predict(asked[["Colour"]])
    with pytest.raises(InputError, match="column 'size': 'big' is not a finite number"):
        classifier.predict(asked.assign(size="big"))


def test_a_refused_lesson_changes_nothing():
    x, y = blobs([1, 2], [[9, 0, 0], [0, 9, 0]])
    classifier = small(epochs=5).fit(x, y)
    model = classifier.model_
    with pytest.raises(ValueError, match="2 features"):
        classifier.learn(x[:, :2], y)
    with pytest.raises(InputError, match="'cat' is not of the model's kind"):
        classifier.learn(x, ["cat"] * len(y))
    with pytest.raises(InputError, match="1,001 classes"):
        classifier.learn(np.zeros((1998, 3)), np.arange(3, 1002).repeat(2))
    with pytest.raises(InputError, match="settled hidden_layer_sizes"):
        classifier.set_params(hidden_layer_sizes=(8,)).learn(x, y)
    assert classifier.model_ is model


def test_the_global_random_state_is_left_alone():
    before = torch.get_rng_state()
    with torch.no_grad():
        small(epochs=2).fit(*blobs([0], [[0, 0, 0]])).learn(*blobs([1], [[5, 0, 0]]))
    assert torch.equal(torch.get_rng_state(), before)


def test_a_default_dtype_of_float64_changes_nothing():
    lessons = blobs([0, 1], [[0, 0, 0], [3, 0, 0]]), blobs([2], [[0, 3, 0]])
    expected = small(epochs=30).fit(*lessons[0]).learn(*lessons[1])
    torch.set_default_dtype(torch.float64)
    try:
        classifier = small(epochs=30).fit(*lessons[0]).learn(*lessons[1])
    finally:
        torch.set_default_dtype(torch.float32)
    x = lessons[0][0]
    np.testing.assert_allclose(classifier.predict_proba(x), expected.predict_proba(x), atol=0.15)


def test_saving_never_erases_a_lesson_that_the_file_got_meanwhile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = small(epochs=2).fit(*blobs([0], [[0, 0, 0]]))
    first.save("model")
    loaded, other = ContinualClassifier.load("model"), ContinualClassifier.load("model")
    other.learn(*blobs([1], [[5, 0, 0]])).save("model")
    other.save("model")
    for stale in (first, loaded):
        with pytest.raises(StorageError, match="has changed since it was loaded"):
            stale.save(tmp_path / "model")
    assert ContinualClassifier.load("model").classes_.tolist() == [0, 1]
    loaded.save("copy")
    loaded.save("model", overwrite=True)
    assert ContinualClassifier.load("model").classes_.tolist() == [0]


def test_a_noisy_table_is_not_learnt_by_heart():
    random = np.random.default_rng(0)
    x = random.normal(size=(6000, 12))
    chance = 1 / (1 + np.exp(2.5 - x[:, 0]))
    y = random.random(6000) < chance
    classifier = ContinualClassifier(random_state=0).fit(x[:2000], y[:2000])
    said = classifier.predict_proba(x[2000:])[:, 1]
    assert abs(said - chance[2000:]).mean() < 0.03
    assert log_loss(y[2000:], said) < log_loss(y[2000:], chance[2000:]) + 0.015
    assert classifier.score(x[2000:], y[2000:]) > 1 - y[2000:].mean() - 0.005
    lesson = classifier.lesson_
    assert lesson.held_out.sum() == pytest.approx(300, abs=2)
    assert lesson.learned[1] < 0.3 < 0.9 < lesson.learned[0]


def spiky(rows, seed):
    """Round amounts decide the class, as in many real tables."""
    random = np.random.default_rng(seed)
    level = random.integers(1, 9, rows) * (random.random(rows) < 0.5)
    x = np.column_stack([500 * level, random.normal(size=rows)])
    return x, (level % 3 == 1) ^ (random.random(rows) < 0.03)


@pytest.mark.parametrize("by", ["class", "row"])
def test_spiky_columns_survive_lessons(by):
    x, y = spiky(3000, seed=0)
    late = y if by == "class" else np.arange(len(y)) > 2700
    classifier = small(epochs=100).fit(x[~late], y[~late]).learn(x[late], y[late])
    assert classifier.score(*spiky(2000, seed=1)) > 0.93


def test_a_forgotten_class_stays_away_and_can_be_taught_anew():
    centres = {"a": [0, 0, 0], "b": [9, 0, 0], "c": [0, 9, 0], "d": [0, 0, 9]}
    classifier = small().fit(*blobs(list("abc"), [centres[name] for name in "abc"])).forget(["a"])
    assert classifier.model_.counts() == {0: 60, 1: 60}
    classifier.learn(*blobs(["d"], [centres["d"]]))
    assert classifier.classes_.tolist() == classifier.predict([*centres.values()][1:]).tolist()
    assert classifier.classes_.tolist() == list("bcd")
    classifier.learn(*blobs(["a"], [centres["a"]]))
    assert classifier.predict(list(centres.values())).tolist() == list("abcd")
    with pytest.raises(InputError, match="no class 'e'"):
        classifier.forget(["a", "e"])
    with pytest.raises(InputError, match="at least one class"):
        classifier.forget(list("abcd"))


def test_a_label_such_as_na_is_not_left_out_in_silence():
    x, y = blobs(["NA", "EU", None], [[0, 0, 0], [9, 0, 0], [0, 9, 0]])
    with pytest.warns(UserWarning, match="^60 rows are left out"):
        assert small().fit(x, y).classes_.tolist() == ["EU"]


def test_categories_that_were_never_taught_warn_and_abbreviations_stop():
    frame = pd.DataFrame({"sex": ["Female", "Male"] * 20})
    classifier = small().fit(frame, ["f", "m"] * 20)
    with pytest.warns(UserWarning, match="'sex': 1 of 2 rows count as missing.*'Other'"):
        classifier.predict(pd.DataFrame({"sex": ["male", "Other"]}))
    with pytest.raises(InputError, match="'F' for 'Female', 'M' for 'Male'"):
        classifier.predict(pd.DataFrame({"sex": ["F", "M"]}))


def test_a_file_of_another_kind_is_refused(tmp_path):
    Memory().save(tmp_path / "memory")
    with pytest.raises(StorageError, match="it is a slowwave memory file"):
        ContinualClassifier.load(tmp_path / "memory")


def survey(rows, seed):
    """A rare answer that one number hints at, among many categories that say nothing."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.choice(list("abcdefgh"), (rows, 8))).add_prefix("question ")
    frame["age"], frame["minutes"] = random.integers(20, 60, rows), random.normal(size=rows)
    chance = 1 / (1 + np.exp(3 - 1.7 * frame["minutes"].to_numpy()))
    return frame, random.random(rows) < chance, chance


@pytest.mark.parametrize("first", [False, True])
def test_a_noisy_table_whose_classes_never_share_a_lesson(first):
    (x, y, _), (test_x, test_y, chance) = survey(2500, seed=0), survey(6000, seed=1)
    classifier = ContinualClassifier(random_state=0)
    for label in (first, not first):
        classifier.learn(x[y == label], y[y == label])
    assert classifier.score(test_x, test_y) > 1 - test_y.mean()
    assert log_loss(test_y, classifier.predict_proba(test_x)) < log_loss(test_y, chance) + 0.025
    assert not classifier.lesson_.night.changed


def test_columns_that_matter_only_together_are_learnt():
    x = np.random.default_rng(0).normal(size=(3000, 12))
    y = x[:, 0] + 2 * x[:, 1] * x[:, 2] > 0
    assert ContinualClassifier(random_state=0).fit(x[:1000], y[:1000]).score(x, y) > 0.9


def test_a_small_lesson_gives_back_its_threads(monkeypatch):
    seen, before, steps = [], torch.get_num_threads(), Descent.steps
    monkeypatch.setattr(
        Descent, "steps", lambda own: seen.append(torch.get_num_threads()) or steps(own)
    )
    torch.set_num_threads(2)
    try:
        small(epochs=2).fit(*blobs([0, 1], [[0, 0, 0], [3, 0, 0]]))
        assert (seen, torch.get_num_threads()) == ([1], 2)
    finally:
        torch.set_num_threads(before)
