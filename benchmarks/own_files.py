"""The speed of the commands on users' own files. Arguments: `tables`, `workbooks`, `encoders`."""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import best_seconds, print_table, run_python

FEATURES = 20
SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"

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
IMPORTS = "import numpy, safetensors.numpy, typer"
PANDAS_READ = "import sys, pandas; pandas.read_csv(sys.argv[1])"


def best(*arguments, rounds):
    return min(run_python(*arguments) for _ in range(rounds))


def tables(folder):
    table = []
    for rows in (1_000, 100_000, 1_000_000):
        run_python("-c", WRITE_TABLES, folder, rows)
        model, first, second = folder / f"{rows}.safetensors", folder / "0.csv", folder / "1.csv"
        rounds = 5 if rows == 1_000 else 3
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
        "reading the file with pandas, and importing NumPy, safetensors and Typer."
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
    import os

    import pandas as pd
    import torch
    from PIL import Image
    from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

    from slowwave.data import sets
    from slowwave.data.encoders.image import Backbone
    from slowwave.data.encoders.text import TextBackbone
    from slowwave.data.readers.images import DEFAULT_BACKBONE

    data = Path(os.environ["SLOWWAVE_DATA"])
    queries = pd.read_csv(data / "banking77/test.csv")["text"].sample(640, random_state=0).tolist()
    lines = (data / "text/wikitext2-valid.txt").read_text(encoding="utf-8").splitlines()
    paragraphs = [line for line in lines if len(line) > 200][:96]
    pixels = (255 * sets.load("cifar-10").test.x[:32]).astype("uint8").reshape(-1, 3, 32, 32)
    images = [Image.fromarray(one.transpose(1, 2, 0)) for one in pixels]
    text, image = TextBackbone(SMALL_ENCODER), Backbone(DEFAULT_BACKBONE)
    tokenizer = AutoTokenizer.from_pretrained(text.name)
    processor = AutoImageProcessor.from_pretrained(image.name)

    def tokens(batch):
        return tokenizer(batch, padding=True, truncation=True, max_length=256, return_tensors="pt")

    cases = {
        "640 Banking77 queries": (text, queries, tokens),
        "96 Wikipedia paragraphs": (text, paragraphs, tokens),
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
        "Encoding with all-MiniLM-L6-v2 and dinov2-small",
        ["Input", "slowwave", "transformers in batches of 32", "Gain"],
        table,
    )


if __name__ == "__main__":
    for topic in sys.argv[1:] or ["tables", "workbooks", "encoders"]:
        with TemporaryDirectory() as scratch:
            {"tables": tables, "workbooks": workbooks, "encoders": encoders}[topic](Path(scratch))
