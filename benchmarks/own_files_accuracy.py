"""How well `learn` does with its defaults, at once and in lessons, beside two rivals.

Arguments name data sets, by default all. They are read from $SLOWWAVE_DATA. Each result is also
added to results/own-files.jsonl, and one that is already there is not measured again.
"""

import json
import os
import sys
from functools import cache
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from timing import print_table

from slowwave import ContinualClassifier
from slowwave.cli.on_files import evaluate_file, learn_file
from slowwave.data.encoders.text import TextBackbone, cached_features
from slowwave.data.readers.table.cells import tidy
from slowwave.data.records import Options

DATA = Path(os.environ["SLOWWAVE_DATA"])
RESULTS = Path(__file__).parent.parent / "results" / "own-files.jsonl"
SEEDS = range(3)
ROW_LESSONS = 4


def table(name, label, **options):
    frame = pd.read_csv(DATA / "tables" / f"{name}.csv", skipinitialspace=True, **options)
    frame = frame.dropna(axis=1, how="all").dropna(subset=label)
    return frame.rename(columns={label: "label"}).rename(columns=str)


def adult():
    train, test = (table(f"adult-{part}", 14, header=None) for part in ("train", "test"))
    return train, test.assign(label=test["label"].str.rstrip("."))


def banking77():
    frames = (pd.read_csv(DATA / "banking77" / f"{part}.csv") for part in ("train", "test"))
    return [frame.rename(columns={"category": "label"}) for frame in frames]


def clinc150():
    parts = json.loads((DATA / "clinc150/data_full.json").read_text())
    return [pd.DataFrame(parts[part], columns=["text", "label"]) for part in ("train", "test")]


# Each set's rows, or its training and test rows, and how many lessons its classes come in.
SETS = {
    "Banking77": (banking77, 7),
    "CLINC150": (clinc150, 10),
    "Adult": (adult, 2),
    "Bank": (lambda: table("bank-additional", "y", sep=";"), 2),
    "Letter": (lambda: table("letter", "Letters"), 5),
    "Penguins": (lambda: table("penguins", "species"), 3),
    "Planets": (lambda: table("planets", "method"), 3),
}


@cache
def split(name, seed):
    rows = SETS[name][0]()
    if not isinstance(rows, pd.DataFrame):
        return rows
    # The training rows keep the file's order, which may be by class or by time.
    return [part.sort_index() for part in train_test_split(rows, test_size=0.3, random_state=seed)]


def lessons(name, plan, seed):
    train = split(name, seed)[0]
    if plan == "by class":
        classes = np.random.default_rng(seed).permutation(sorted(set(train["label"])))
        return [train[train["label"].isin(own)] for own in np.array_split(classes, SETS[name][1])]
    count = ROW_LESSONS if plan == "by rows" else 1
    return [train.iloc[rows] for rows in np.array_split(np.arange(len(train)), count)]


def encode_once(frames, patch):
    """The commands read the raw text, but the encoder answers from the cache."""
    known = {}
    for frame in frames:
        texts = frame["text"].tolist()
        known |= dict(zip(map(tidy, texts), cached_features(texts), strict=True))
    known[""] = 0 * next(iter(known.values()))
    patch.setattr(TextBackbone, "features", lambda _, texts: np.array([known[t] for t in texts]))


def ours(name, plan, seed):
    train, test = split(name, seed)
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        model, data = Path(folder, "model"), Path(folder, "data.csv")
        if "text" in train:
            encode_once([train, test], patch)
        for lesson in lessons(name, plan, seed):
            lesson.to_csv(data, index=False)
            learn_file(model, data, Options(), seed)
        test.to_csv(data, index=False)
        accuracy = evaluate_file(model, data, Options())["accuracy"]
        classifier = ContinualClassifier.load(model)
        return accuracy, loss(classifier, test.assign(label=test["label"].astype(str)))


def rival(name, plan, seed):
    train, test = split(name, seed)
    if plan == "commonest class":
        return np.mean(test["label"] == train["label"].mode()[0]), None
    words, numbers = (
        make_column_selector(**{key: "number"}) for key in ("dtype_exclude", "dtype_include")
    )
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False), words
    if "text" in train:
        steps = (
            make_column_transformer((TfidfVectorizer(sublinear_tf=True), "text")),
            LogisticRegression(C=20, max_iter=200),
        )
    elif plan == "boosted trees":
        # Its own early stopping, used above 10,000 rows, is left as it is.
        trees = HistGradientBoostingClassifier(random_state=seed)
        steps = make_column_transformer(one_hot, remainder="passthrough"), trees
    else:
        scaled = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), numbers
        steps = make_column_transformer(one_hot, scaled), LogisticRegression(max_iter=300)
    model = make_pipeline(*steps).fit(train.drop(columns="label"), train["label"])
    return model.score(test.drop(columns="label"), test["label"]), loss(model, test)


def loss(model, test):
    test = test[test["label"].isin(model.classes_)]
    probabilities = model.predict_proba(test.drop(columns="label"))
    return log_loss(test["label"], probabilities, labels=model.classes_)


PLANS = dict.fromkeys(["at once", "by class", "by rows"], ours)
PLANS |= dict.fromkeys(["boosted trees", "logistic regression", "commonest class"], rival)


def measured(name, plan, seed):
    key = {"data": name, "plan": plan, "seed": seed}
    RESULTS.touch()
    for line in map(json.loads, RESULTS.read_text().splitlines()):
        if key.items() <= line.items():
            return line
    accuracy, own_loss = PLANS[plan](name, plan, seed)
    line = key | {"accuracy": round(100 * accuracy, 2), "log_loss": own_loss and round(own_loss, 4)}
    with RESULTS.open("a") as file:
        print(json.dumps(line), file=file)
    return line


def cell(name, plan):
    if "text" in split(name, 0)[0] and plan in ("by rows", "boosted trees", "commonest class"):
        return ""
    runs = [measured(name, plan, seed) for seed in SEEDS]
    accuracies = [run["accuracy"] for run in runs]
    shown = f"{mean(accuracies):.1f} ± {stdev(accuracies):.1f}"
    losses = [run["log_loss"] for run in runs]
    return shown if None in losses else f"{shown} ({mean(losses):.2f})"


if __name__ == "__main__":
    print_table(
        f"Test accuracy in percent over {len(SEEDS)} seeds, and log loss",
        ["Data", *map(str.capitalize, PLANS)],
        [[name, *(cell(name, plan) for plan in PLANS)] for name in sys.argv[1:] or SETS],
    )
