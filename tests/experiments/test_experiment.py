import re

import pytest

from slowwave.core.errors import InputError
from slowwave.experiments.config.plan import plan
from slowwave.experiments.experiment import load_experiment, parse_changes, preset_names


def cells(source, *assignments):
    return plan(load_experiment(source).with_changes(parse_changes(assignments)))


@pytest.mark.parametrize("name", preset_names())
def test_every_preset_plans_and_describes_itself(name):
    experiment = load_experiment(name)
    planned = plan(experiment)
    assert experiment.description
    assert experiment.cost
    assert any(cell.published for cell in planned) or "Table" not in experiment.reproduces


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("training.epocs=3", "Did you mean 'training.epochs'?"),
        ("epochs=3", "Did you mean 'training.epochs'?"),
        ("seed=3", "Did you mean 'seeds'?"),
        ("sweep.network.dropuot=[0]", "Did you mean 'network.dropout'?"),
        ("training.epochs=0", "training.epochs = 0"),
        ("training.learning_rate=nan", "finite"),
        ("methods=['spike_replay']", "Did you mean 'spike-replay'?"),
        ("methods=['no_such_module:Method']", "Cannot import the method"),
        ("methods=['math:pi']", "should be a subclass"),
        ("data=mnsit", "Did you mean 'mnist'?"),
        ("data=absent.csv", "There is no data file"),
        ("device=gpu", "should be cpu, cuda"),
        ("network.hidden=[8]", "thresholds has 3 values, and the network has 2 layers"),
        ("spike_replay.thresholds.3=1", "has no part '3'"),
        ("sweep.training.epochs=[]", "at least 1 item"),
        ("epochs", "key=value"),
    ],
)
def test_a_bad_setting_is_named(assignment, message):
    with pytest.raises(InputError, match=re.escape(message)):
        cells("split-mnist", assignment)


def test_a_huge_sweep_is_refused_before_it_is_spelled_out():
    values = list(range(1, 1001))
    with pytest.raises(InputError, match="the limit is 1,000,000"):
        cells("demo", f"sweep.training.epochs={values}", f"sweep.training.batch_size={values}")


def test_a_sweep_is_the_product_of_its_lists_and_cases(tiny):
    path = tiny("""
        sweep.training.batch_size = [8, 16]
        sweep."spike_replay.thresholds.1" = [1, 2, 3]
        cases = [{ network.dropout = 0 }, { network.dropout = 0.5, methods = ["joint"] }]
    """)
    planned = cells(path, "methods=['sequential', 'joint']")
    assert len(planned) == 6 * 3
    assert {cell.settings.spike_replay.thresholds[1] for cell in planned} == {1, 2, 3}
    assert {c.method for c in planned if c.settings.network.dropout} == {"joint"}


def test_setting_a_swept_key_pins_it(tiny):
    (cell,) = cells(tiny("sweep.training.batch_size = [8, 16]"), "training.batch_size=5")
    assert cell.settings.training.batch_size == 5


def test_a_cells_key_follows_its_settings_and_data_but_not_their_spelling(tiny, tmp_path):
    def key(*assignments):
        return cells(tiny('data = "own.csv"'), *assignments)[0].key

    (tmp_path / "own.csv").write_text("x,y\n1,a\n")
    first = key()
    assert key("penalty.ewc=2") == key("penalty.ewc=2.0") != first
    assert key("seeds=9", "description=other") == first
    (tmp_path / "own.csv").write_text("x,y\n12,a\n")
    assert key() != first


def test_a_file_as_windows_saves_it_reads_the_same(tiny, tmp_path):
    clean = tiny()
    saved = tmp_path / "saved.toml"
    saved.write_bytes(b"\xef\xbb\xbf" + clean.read_bytes().replace(b"\n", b"\r\n"))
    assert cells(saved)[0].key == cells(clean)[0].key


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = ", "line 1|end of document"),
        ('extends = "bad.toml"', "extends itself"),
        ("", "protocol"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_experiment(tmp_path / "bad.toml")


def test_a_method_may_have_settings_of_its_own_until_they_are_set(tiny):
    path, both = tiny("per_method.joint.training.epochs = 7"), "methods=['sequential', 'joint']"
    assert [cell.settings.training.epochs for cell in cells(path, both)] == [2, 7]
    assert [c.settings.training.epochs for c in cells(path, both, "training.epochs=1")] == [1, 1]
    with pytest.raises(InputError, match="Did you mean 'joint'"):
        cells(tiny("per_method.jiont.training.epochs = 7"))
