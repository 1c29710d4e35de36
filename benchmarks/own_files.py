"""The commands on users' own files: their speed, or with the argument `accuracy`, that."""

import sys
from dataclasses import replace
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory

from timing import print_table, run_python

FEATURES = 20
SEEDS = range(5)
THREE_LESSONS = [[0, 1, 2, 3], [4, 5, 6], [7, 8, 9]]

# In a process of its own, since a child's peak memory starts from its parent's.
WRITE_TABLES = f"""
import sys, duckdb, numpy as np, pandas as pd
folder, rows = sys.argv[1], int(sys.argv[2])
rng = np.random.default_rng(0)
duckdb.execute("SET enable_progress_bar = false")
centres = rng.normal(size=(10, {FEATURES}))
for lesson in (0, 1):
    y = rng.integers(5 * lesson, 5 * lesson + 5, rows)
    frame = pd.DataFrame(rng.normal(centres[y]).round(4)).add_prefix("x")
    frame["site"], frame["label"] = rng.choice(["north", "south", "east"], rows), y
    duckdb.from_df(frame).write_csv(f"{{folder}}/{{lesson}}.csv")
"""
IMPORTS = "import duckdb, numpy, safetensors.numpy, typer"
PANDAS_READ = "import sys, pandas; pandas.read_csv(sys.argv[1])"


def best(*arguments, rounds):
    return min(run_python(*arguments) for _ in range(rounds))


def speed(folder):
    table = []
    for rows in (1_000, 100_000, 1_000_000):
        run_python("-c", WRITE_TABLES, folder, rows)
        model, first, second = folder / f"{rows}.safetensors", folder / "0.csv", folder / "1.csv"
        rounds = 5 if rows == 1_000 else 1
        costs = [
            run_python("-m", "slowwave", "learn", model, first),
            run_python("-m", "slowwave", "learn", model, second),
            best("-m", "slowwave", "predict", model, first, rounds=rounds),
            best("-c", PANDAS_READ, first, rounds=rounds),
            best("-c", IMPORTS, rounds=rounds),
        ]
        table.append([f"{rows:,}", *(f"{s:.2f} s, {mb:,.0f} MB" for s, mb in costs)])
    print_table(
        f"Whole commands on a CSV file of {FEATURES} numbers and a category: time, peak memory",
        ["Rows", "First `learn`", "Second `learn`", "`predict`", "`pandas.read_csv`", "Imports"],
        table,
    )
    print(
        "\nEach is a new process, with five classes a lesson. The last two columns are floors: "
        "reading the file with pandas, and importing DuckDB, NumPy, safetensors and Typer."
    )


def table_files(load, folder, seed):
    from sklearn.model_selection import train_test_split

    frame = load(as_frame=True).frame
    parts = train_test_split(frame, test_size=0.3, stratify=frame.target, random_state=seed)
    for name, part in zip(("train.csv", "test.csv"), parts, strict=True):
        part.to_csv(folder / name, index=False)
    return folder / "train.csv", folder / "test.csv"


def image_folders(folder):
    from PIL import Image

    from slowwave.data import sets

    data = sets.load("cifar-10")
    for name, samples, count in (("train", data.train, 2500), ("test", data.test, 1000)):
        for number, (row, label) in enumerate(zip(*samples.take(slice(count)), strict=True)):
            path = folder / name / data.class_names[label] / f"{number}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            pixels = (255 * row).round().astype("uint8").reshape(data.shape)
            Image.fromarray(pixels.transpose(1, 2, 0)).save(path)
    return folder / "train", folder / "test"


def read_both(train, test, **options):
    from slowwave.data.readers.files import read
    from slowwave.data.records import Options

    records = read(train, Options(**options))
    return records, read(test, layout=records.layout)


def score(train, test, lessons, seed):
    """What `learn` and `evaluate` do once they have read their files."""
    import numpy as np

    from slowwave.data.records import Coded
    from slowwave.estimators.continual.labels import outputs_for
    from slowwave.estimators.continual.settings import Hyperparameters
    from slowwave.estimators.continual.training import teach

    model = None
    for classes in lessons:
        part = train.take(np.isin(train.labels.codes, classes))
        labels = Coded.of(part.labels.values[part.labels.codes])
        model, _ = teach(model, replace(part, labels=labels), Hyperparameters(), seed)
    return 100 * np.mean(model.choose(test)[0] == outputs_for(model.labels, test.labels)[1])


def accuracy(folder):
    from sklearn.datasets import load_digits, load_wine

    images = read_both(*image_folders(folder), image_size=98)
    cases = {
        "Digits": (lambda seed: read_both(*table_files(load_digits, folder, seed)), THREE_LESSONS),
        "Wine": (lambda seed: read_both(*table_files(load_wine, folder, seed)), [[0], [1], [2]]),
        "CIFAR-10 folder": (lambda seed: images, THREE_LESSONS),
    }
    table = []
    for name, (records, lessons) in cases.items():
        everything = [[label for classes in lessons for label in classes]]
        at_once, in_lessons = (
            [score(*records(seed), plan, seed) for seed in SEEDS] for plan in (everything, lessons)
        )
        gap = max(one - other for one, other in zip(at_once, in_lessons, strict=True))
        spreads = (f"{mean(runs):.1f} ± {stdev(runs):.1f}" for runs in (at_once, in_lessons))
        table.append([name, *spreads, f"{gap:.1f}"])
    print_table(
        f"Test accuracy in percent: mean and standard deviation of {len(SEEDS)} seeds",
        ["Data", "All at once", "In three lessons", "Worst loss of a seed"],
        table,
    )


if __name__ == "__main__":
    for topic in sys.argv[1:] or ["speed"]:
        with TemporaryDirectory() as scratch:
            {"speed": speed, "accuracy": accuracy}[topic](Path(scratch))
