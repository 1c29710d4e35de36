"""The speed of the commands on users' own files. Arguments name the functions below to run."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import best_seconds, print_table, run_python

FEATURES = 20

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
WRITE_ORDERS = """
import sys, duckdb, numpy as np, pandas as pd
rng, rows = np.random.default_rng(0), int(sys.argv[2])
frame = pd.DataFrame({
    "OrderId": np.arange(rows),
    "reference": [f"C{number}" for number in rng.integers(2**63, size=rows)],
    "placed": pd.Timestamp("2023") + pd.to_timedelta(np.sort(rng.integers(6e7, size=rows)), "s"),
    "amount": rng.lognormal(3, 1, rows).round(2),
    "score": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
    "age": rng.integers(18, 90, rows),
    "town": rng.choice([f"Town {number}, Süd" for number in range(300)], rows),
    "plan": rng.choice(["basic", "plus", "pro"], rows),
})
frame["label"] = np.where((frame["amount"] > 30) ^ (frame["plan"] == "pro"), "yes", "no")
duckdb.execute("SET enable_progress_bar = false")
duckdb.from_df(frame).write_csv(f"{sys.argv[1]}/0.csv", na_rep="NA")
"""
PANDAS_READ = "import sys, pandas; pandas.read_csv(sys.argv[1])"


def shown(cost):
    return "{:.2f} s, {:,.0f} MB".format(*cost)


def tables(folder):
    table = []
    for rows in (1_000, 100_000, 1_000_000):
        run_python("-c", WRITE_TABLES, folder, rows)
        model, first, second = folder / f"{rows}.safetensors", folder / "0.csv", folder / "1.csv"
        commands = [("learn", first), ("learn", second), ("predict", first), ("evaluate", first)]
        costs = [
            run_python("-m", "slowwave", command, model, *rest)
            for command, *rest in [*commands, ("show",), ("forget", 0)]
        ]
        table.append([f"{rows:,}", *map(shown, costs)])
    others = (f"`{command}`" for command in ("predict", "evaluate", "show", "forget"))
    print_table(
        f"Whole commands on a CSV file of {FEATURES} numbers and a category: time, peak memory",
        ["Rows", "First `learn`", "Second `learn`", *others],
        table,
    )
    print("\nEach is a new process, with five classes a lesson.")


def predict(folder):
    table = []
    for name, writer in {"The same table": WRITE_TABLES, "Orders": WRITE_ORDERS}.items():
        model, data = folder / f"{name}.safetensors", folder / "0.csv"
        run_python("-c", writer, folder, 20_000)
        run_python("-m", "slowwave", "learn", model, data)
        run_python("-c", writer, folder, 1_000_000)
        commands = [("-m", "slowwave", "predict", model, data), ("-c", PANDAS_READ, data)]
        rounds = [[run_python(*command) for command in commands] for _ in range(4)]
        ours, plain = map(min, zip(*rounds, strict=True))
        table.append([name, shown(ours), shown(plain), f"{ours[0] / plain[0]:.1f}x"])
    print_table(
        "Predicting on a million rows of CSV, beside only reading them",
        ["Data", "`predict`", "`pandas.read_csv`", "Ratio"],
        table,
    )
    print(
        "\nEach is a new process, and the best of four. The orders have two identifiers, a time, "
        "three numbers with gaps, and two columns of categories."
    )


def busy(folder):
    run_python("-c", WRITE_TABLES, folder, 1_000)
    model, cores = folder / "model.safetensors", os.cpu_count()

    def learn(threads):
        model.unlink(missing_ok=True)
        command = [sys.executable, "-m", "slowwave", "learn", model, folder / "0.csv"]
        limit = {"OMP_NUM_THREADS": str(threads)}
        subprocess.run(command, env=os.environ | limit, stdout=subprocess.DEVNULL, check=True)

    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(cores)]
    try:
        every, one = best_seconds(partial(learn, cores), partial(learn, 1), rounds=4)
    finally:
        for spinner in spinners:
            spinner.kill()
    print_table(
        "A first `learn` of 1,000 rows, while other programs keep every core busy",
        ["With a thread for each core", "With one thread", "Ratio"],
        [[f"{every:.2f} s", f"{one:.2f} s", f"{every / one:.2f}x"]],
    )


def workbooks(folder):
    import numpy as np
    import openpyxl

    from slowwave.data.readers.files import read

    table = []
    for rows in (1_000, 30_000):
        book, path = openpyxl.Workbook(write_only=True), folder / f"{rows}.xlsx"
        sheet = book.create_sheet()
        sheet.append([*(f"x{n}" for n in range(FEATURES)), "site", "label"])
        for n, row in enumerate(np.random.default_rng(0).normal(size=(rows, FEATURES)).round(4)):
            sheet.append([*row.tolist(), ["north", "south", "east"][n % 3], n % 5])
        book.save(path)
        ours, plain = best_seconds(
            lambda path=path: read(path),
            lambda path=path: list(openpyxl.load_workbook(path, read_only=True).active.values),
            rounds=2,
        )
        table.append([f"{rows:,}", f"{ours:.3f} s", f"{plain:.2f} s", f"{plain / ours:.1f}x"])
    print_table(
        "Reading a workbook of the same columns",
        ["Rows", "slowwave", "openpyxl's bare cells", "Gain"],
        table,
    )


def encoders(folder):
    import pandas as pd
    import torch
    from PIL import Image
    from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

    from slowwave.data import sets
    from slowwave.data.encoders.image import Backbone
    from slowwave.data.encoders.text import TextBackbone
    from slowwave.data.readers.images import DEFAULT_BACKBONE

    data = Path(os.environ["SLOWWAVE_DATA"])
    queries = pd.read_csv(data / "banking77/test.csv")["text"].sample(256, random_state=0).tolist()
    lines = (data / "text/wikitext2-valid.txt").read_text(encoding="utf-8").splitlines()
    paragraphs = [line for line in lines if len(line) > 200][:64]
    pixels = (255 * sets.load("cifar-10").test.x[:32]).astype("uint8").reshape(-1, 3, 32, 32)
    images = [Image.fromarray(one.transpose(1, 2, 0)) for one in pixels]
    text, image = TextBackbone(), Backbone(DEFAULT_BACKBONE)
    tokenizer = AutoTokenizer.from_pretrained(text.name)
    processor = AutoImageProcessor.from_pretrained(image.name)

    def tokens(batch):
        return tokenizer(batch, padding=True, truncation=True, max_length=384, return_tensors="pt")

    cases = {
        "256 Banking77 queries": (text, queries, tokens),
        "64 Wikipedia paragraphs": (text, paragraphs, tokens),
        "32 images of 224 pixels": (image, images, lambda b: processor(b, return_tensors="pt")),
    }
    table = []
    for name, (backbone, items, prepare) in cases.items():
        model = AutoModel.from_pretrained(backbone.name)

        @torch.inference_mode()
        def loop(model=model, items=items, prepare=prepare):
            return [model(**prepare(items[n : n + 32])) for n in range(0, len(items), 32)]

        ours, plain = best_seconds(partial(backbone.features, items), loop, rounds=2)
        table.append([name, f"{ours:.2f} s", f"{plain:.2f} s", f"{plain / ours:.1f}x"])
    print_table(
        "Encoding with the default backbones, all-mpnet-base-v2 and dinov2-small",
        ["Input", "slowwave", "transformers in batches of 32", "Gain"],
        table,
    )


if __name__ == "__main__":
    topics = {topic.__name__: topic for topic in (tables, predict, busy, workbooks, encoders)}
    for name in sys.argv[1:] or topics:
        with TemporaryDirectory() as scratch:
            topics[name](Path(scratch))
