"""The intent data sets, frozen and fine-tuned, on a tiny encoder with random weights."""

import numpy as np
import pytest
import torch
import transformers
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NearestCentroid

from slowwave.core.errors import InputError, StorageError
from slowwave.data import sets
from slowwave.data.samples import DataSet, Samples
from slowwave.experiments.config.plan import plan
from slowwave.experiments.continual.curriculum import task_classes
from slowwave.experiments.continual.method import Task
from slowwave.experiments.continual.methods import discriminant
from slowwave.experiments.continual.protocol import PROTOCOL
from slowwave.experiments.continual.settings import ContinualSettings
from slowwave.experiments.continual.text_classifier import TextClassifier, as_tokens
from slowwave.experiments.experiment import load_experiment
from slowwave.experiments.protocol import Context
from slowwave.experiments.runner import run_experiment

TOPICS, FILLERS = ("card", "cash", "loan", "pin"), ("my", "the", "is", "a", "help", "now")
RANDOM, LABELS = np.random.default_rng(0), np.arange(160) % 4
TEXTS = [" ".join([*RANDOM.choice(FILLERS, RANDOM.integers(4)), TOPICS[y]]) for y in LABELS]
SAMPLES = Samples(np.array(TEXTS, object), LABELS)
QUERIES = DataSet(SAMPLES, SAMPLES, (), TOPICS)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *TOPICS, *FILLERS]
    (folder / "vocab.txt").write_text("\n".join(words))
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(words), num_hidden_layers=1, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


def fine_tuning(encoder, **changes):
    usual = {"pretrained": encoder, "classes_per_task": 2, "training.learning_rate": 0.002}
    usual |= {"head_learning_rate": 0.03, "training.epochs": 8}
    return plan(load_experiment("fine-tune-banking77").with_changes(usual | changes))


@pytest.mark.parametrize(
    ("name", "train", "test", "tasks"),
    [("banking77", 10003, 3080, 7), ("clinc150", 15000, 4500, 10)],
)
def test_the_official_splits_in_equal_tasks(shared, name, train, test, tasks):
    data = sets.load(name)
    assert (len(data.train.x), len(data.test.x)) == (train, test)
    for preset in (f"split-{name}", f"fine-tune-{name}"):
        classes = task_classes(data.class_names, plan(load_experiment(preset))[0].settings, 0)
        assert np.shape(classes) == (tasks, len(data.class_names) / tasks)


def test_a_damaged_file_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("SLOWWAVE_DATA", str(tmp_path))
    (tmp_path / "clinc150").mkdir()
    (tmp_path / "clinc150/data_full.json").write_text('{"train": [["hi", ')
    with pytest.raises(StorageError, match=r"data_full\.json is damaged"):
        sets.load("clinc150")


def test_frozen_features_through_the_runner(encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("SLOWWAVE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(sets.LOADERS, "banking77", lambda: QUERIES)
    changes = {"backbone": encoder, "classes_per_task": 2, "seeds": 1}
    changes["methods"] = ["sequential", "lda"]
    results, _ = run_experiment(load_experiment("split-banking77").with_changes(changes), tmp_path)
    assert results.cells[0].mean <= 75 < results.cells[1].mean


def test_texts_without_an_encoder_are_refused(shared, tmp_path):
    with pytest.raises(InputError, match="name one in `backbone`"):
        run_experiment(load_experiment("demo").with_changes({"data": "banking77"}), tmp_path)


def test_grouping_by_length_changes_no_score(encoder):
    network = TextClassifier(encoder, 0, 4).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    alone = [network.encoder(**tokenizer(text, return_tensors="pt"))[0].mean(1) for text in TEXTS]
    together = network(torch.from_numpy(as_tokens(QUERIES, encoder).train.x))
    torch.testing.assert_close(together, network.head(torch.cat(alone)), atol=1e-5, rtol=0)


def test_lora_trains_only_adapters_and_the_head(encoder):
    trained = [n for n, p in TextClassifier(encoder, 2, 4).named_parameters() if p.requires_grad]
    assert len(trained) == 2 * 6 + 2
    assert all("lora_" in name or name.startswith("head.") for name in trained)


@pytest.mark.parametrize(("rank", "rate"), [(0, 0.002), (4, 0.02)])
def test_old_intents_are_kept_while_the_encoder_is_trained(encoder, rank, rate):
    forgot, *kept = (
        PROTOCOL.run(cell.method, cell.settings, 0, Context([QUERIES])).accuracy
        for cell in fine_tuning(encoder, lora_rank=rank, **{"training.learning_rate": rate})
    )
    assert forgot <= 75 < min(kept)


@pytest.mark.parametrize("method", ["equal-bytes-rehearsal", "sleep"])
def test_fine_tuning_resumes_exactly_despite_dropout(encoder, tmp_path, method):
    (cell,) = fine_tuning(encoder, lora_rank=2, methods=[method], **{"training.epochs": 2})

    def run(progress=lambda share: None):
        context = Context([QUERIES], tmp_path / "state", 0, progress)
        PROTOCOL.run(method, cell.settings, 0, context)
        return context.restore()[0]

    def interrupt(share):
        if share > 0.5:
            raise KeyboardInterrupt

    whole = run()
    (tmp_path / "state").unlink()
    with pytest.raises(KeyboardInterrupt):
        run(interrupt)
    np.testing.assert_equal(run(), whole)


def taught(kind, samples, **settings):
    method = kind(None, ContinualSettings(**settings))
    for label in np.unique(samples.y):
        method.remember(Task(label, samples.of_classes([label]), (), int(label), []))
    return method


@pytest.mark.filterwarnings("ignore:self.within_class_std_dev_")
@pytest.mark.parametrize(
    ("kind", "reference"),
    [
        (discriminant.NearestMean, NearestCentroid()),
        (discriminant.Discriminant, LinearDiscriminantAnalysis(solver="lsqr", shrinkage=1e-3)),
    ],
)
def test_rivals_answer_as_scikit_learn_does(kind, reference):
    data = sets.load("digits")
    expected = reference.fit(*data.train).predict(data.test.x)
    np.testing.assert_array_equal(taught(kind, data.train).predict(data.test.x), expected)


def test_kernel_lda_parts_rings_that_lda_cannot():
    angles, y = np.random.default_rng(0).uniform(0, 2 * np.pi, 400), np.arange(400) % 2
    x = (np.stack([np.sin(angles), np.cos(angles)], 1) * (1 + y[:, None])).astype(np.float32)
    train, test = Samples(x, y).hold_out(0.5)
    kernel = taught(discriminant.KernelDiscriminant, train, kernel={"features": 200, "gamma": 1})
    assert (kernel.predict(test.x) == test.y).all()
    assert (taught(discriminant.Discriminant, train).predict(test.x) == test.y).mean() < 0.7
