import numpy as np
import pytest
from sklearn import datasets
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from slowwave import ForwardForwardClassifier
from slowwave import forward_forward as ff
from slowwave.core.errors import InputError
from slowwave.data.sets import load


@parametrize_with_checks(
    [
        ForwardForwardClassifier(epochs=15, widths=(24,), learning_rate=0.03),
        ForwardForwardClassifier("homeostatic", epochs=3),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("table", ["iris", "wine", "breast_cancer", "digits"])
def test_the_defaults_come_within_three_points_of_a_scaled_mlp(table):
    x, y = getattr(datasets, f"load_{table}")(return_X_y=True)
    x, x_test, y, y_test = train_test_split(x, y, test_size=0.4, stratify=y, random_state=0)
    mlp = make_pipeline(StandardScaler(), MLPClassifier(max_iter=500, random_state=0)).fit(x, y)
    ours = ForwardForwardClassifier(random_state=0).fit(x, y)
    assert ours.score(x_test, y_test) >= mlp.score(x_test, y_test) - 0.03


@pytest.mark.parametrize("rule", ["homeostatic", "groups"])
def test_the_new_rules_learn_at_128_awake_to_1_asleep(rule):
    digits = load("digits")
    model = ForwardForwardClassifier(rule, awake=128, epochs=25, random_state=0).fit(*digits.train)
    assert model.score(*digits.test) > 0.95
    assert model.passes_.positive == 149


@pytest.mark.parametrize("rule", ["baseline", "optimal", "weighted", "caffeine"])
def test_each_published_rule_learns_with_the_defaults_at_16_awake_to_1_asleep(rule):
    digits = load("digits")
    model = ForwardForwardClassifier(rule, awake=16, random_state=0).fit(*digits.train)
    assert model.score(*digits.test) > 0.7


@pytest.mark.parametrize(
    "options",
    [
        {"rule": ff.Optimal()},
        {"rule": "optimal", "repeats": 2},
        {"rule": "optimal", "rule_settings": {"thresholds": (1, 2, 3)}},
    ],
)
def test_settings_of_ones_own_start_from_the_papers_network(options):
    model = ForwardForwardClassifier(epochs=1, **options).fit([[0], [1]], ["a", "b"])
    assert [len(layer.weight) for layer in model.network_.layers] == [500] * 3


def test_the_baseline_learns_when_rested_and_far_less_when_deprived():
    digits = load("digits")

    def score(awake):
        options = {"widths": (100,), "batch_size": 32, "learning_rate": 0.003, "epochs": 40}
        model = ForwardForwardClassifier("baseline", awake=awake, random_state=0, **options)
        return model.fit(*digits.train).score(*digits.test)

    rested = score(None)
    assert rested > 0.85
    assert score(128) < rested - 0.3


def test_a_grid_search_over_a_pipeline_with_a_data_frame_and_string_labels():
    wine = datasets.load_wine(as_frame=True)
    labels = wine.target.map({0: "barolo", 1: "grignolino", 2: "barbera"})
    pipeline = make_pipeline(ForwardForwardClassifier(epochs=30, random_state=0))
    grid = {"forwardforwardclassifier__rule": ["groups", ff.Homeostatic(winners=1)]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(wine.data, labels)
    assert min(search.cv_results_["mean_test_score"]) > 0.85
    assert set(search.predict(wine.data)) == set(labels)


@pytest.mark.parametrize("rule", ["homeostatic", "groups"])
def test_units_and_offsets_of_features_do_not_matter(rule):
    x, y = datasets.load_iris(return_X_y=True)
    odd = x * [1e-25, 1, 1e25, 1] + [0, 1.7e9, 0, -5]
    model = ForwardForwardClassifier(rule, epochs=30, random_state=0)
    plain = model.fit(x, y).decision_function(x)
    np.testing.assert_allclose(model.fit(odd, y).decision_function(odd), plain, 0.05, 0.01)


def test_large_whole_numbers_keep_their_differences():
    seconds = np.arange(40)[:, None]
    x, y = 1_700_000_000 + seconds, seconds[:, 0] >= 20
    assert ForwardForwardClassifier(random_state=0).fit(x, y).score(x, y) > 0.9


def test_300_classes_of_12_features_are_learned_in_120_batches():
    rng = np.random.default_rng(0)
    y = np.arange(900) % 300
    x = rng.normal(size=(300, 12))[y] + rng.normal(0, 0.05, (900, 12))
    model = ForwardForwardClassifier(epochs=40, random_state=0).fit(x[:600], y[:600])
    assert model.passes_.positive == 120
    assert model.score(x[600:], y[600:]) > 0.97


def test_only_groups_offers_probabilities():
    assert hasattr(ForwardForwardClassifier(), "predict_proba")
    assert not hasattr(ForwardForwardClassifier("caffeine"), "predict_proba")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "group"}, "Did you mean 'groups'"),
        ({"asleep": 3}, "give awake too"),
        ({"awake": 2, "schedule": ff.Unseparated()}, "not both"),
        ({"awake": 1.5}, "awake must be a whole number"),
        ({"epochs": 0}, "epochs must be"),
        ({"negatives": "mask"}, "Did you mean 'masks'"),
        ({"learning_rate": -1}, "learning_rate must be"),
    ],
)
def test_bad_settings_are_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        ForwardForwardClassifier(**options).fit([[0], [1]], ["a", "b"])
