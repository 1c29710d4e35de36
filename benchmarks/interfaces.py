"""Each interface at a usual size and at ten times it: python benchmarks/interfaces.py [NAME ...]

A case prepares its input, and returns the call to time, or the arguments of a command. It runs in
a process of its own, which prints the processor seconds, on one thread, and the peak memory.
"""

import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import megabytes, print_table, run_python

FEATURES, CLASSES = 37, 6
CASES = {}


def case(title, usual, unit):
    def register(prepare):
        CASES[prepare.__name__] = (title, usual, unit, prepare)
        return prepare

    return register


def rows(count, features=FEATURES, first=0):
    """Overlapping classes of features on unequal scales."""
    import numpy as np

    rng = np.random.default_rng(7)
    centres, scales = rng.normal(size=(2 * CLASSES, features)), rng.lognormal(size=features)
    y = first + np.arange(count) % CLASSES
    x = rng.standard_normal((count, features), np.float32)
    x += centres.astype(np.float32)[y] / 2
    x *= scales
    return x, y


def forgetful(width, count=3000):
    import torch
    from torch import nn

    import slowwave as sw

    torch.manual_seed(0)
    layers = [nn.Linear(300, width), nn.ReLU(), nn.Linear(width, 2 * CLASSES)]
    model, memory = nn.Sequential(*layers), sw.Memory()
    for first in (0, CLASSES):
        x, y = map(torch.from_numpy, rows(count, 300, first))
        optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=0.01)
        for batch in torch.randint(count, (100, 64)):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x[batch]), y[batch]).backward()
            optimizer.step()
        memory.observe(model, (x, y))
    return model, memory


@case("`Memory.observe`, arrays of 300 features", 20_000, "rows")
def observe(size, folder):
    (model, memory), data = forgetful(200), rows(size, 300)
    return lambda: memory.observe(model, data)


@case("`Memory.observe`, the same as a `TensorDataset`", 20_000, "rows")
def observe_dataset(size, folder):
    import torch

    model, memory = forgetful(200)
    data = torch.utils.data.TensorDataset(*map(torch.from_numpy, rows(size, 300)))
    return lambda: memory.observe(model, data)


@case("`Memory.save`, `load` and `dream`", 1_000, "dreams a class")
def dream(size, folder):
    _, memory = forgetful(200)
    return lambda: (memory.save(folder / "memory"), memory.load(folder / "memory").dream(size))


@case("`sleep`", 500, "hidden neurons")
def sleep(size, folder):
    import slowwave as sw

    model, memory = forgetful(size)
    return lambda: sw.sleep(model, memory).stages[0]


@case("`sleep` with `SpikeReplay()`", 500, "hidden neurons")
def spike_replay(size, folder):
    import slowwave as sw

    model, memory = forgetful(size)
    return lambda: sw.sleep(model, memory, stages=[sw.SpikeReplay()]).stages[0]


@case("`ContinualClassifier.fit`, then `learn`", 10_000, "rows each")
def continual_learn(size, folder):
    from slowwave import ContinualClassifier

    first, second = rows(size), rows(size, first=CLASSES)
    return lambda: ContinualClassifier(random_state=0).fit(*first).learn(*second)


@case("`ContinualClassifier.predict`", 100_000, "rows")
def continual_predict(size, folder):
    from slowwave import ContinualClassifier

    model, (x, _) = ContinualClassifier(random_state=0).fit(*rows(1000)), rows(size)
    return lambda: model.predict(x)


@case("`ForwardForwardClassifier.fit`", 10_000, "rows")
def forward_fit(size, folder):
    from slowwave import ForwardForwardClassifier

    data = rows(size)
    return lambda: ForwardForwardClassifier(random_state=0).fit(*data)


@case("`ForwardForwardClassifier.predict`", 100_000, "rows")
def forward_predict(size, folder):
    from slowwave import ForwardForwardClassifier

    model, (x, _) = ForwardForwardClassifier(random_state=0).fit(*rows(1000)), rows(size)
    return lambda: model.predict(x)


@case("A Lightning epoch with `SleepCallback`", 10_000, "rows")
def lightning(size, folder):
    import torch
    from lightning import LightningModule, Trainer

    from slowwave.integrations.lightning import SleepCallback

    class Module(LightningModule):
        def forward(self, x):
            return self.model(x)

        def training_step(self, batch):
            return torch.nn.functional.cross_entropy(self(batch[0]), batch[1])

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    module = Module()
    module.model, memory = forgetful(200)
    data = torch.utils.data.TensorDataset(*map(torch.from_numpy, rows(size, 300, CLASSES)))
    quiet = {"logger": False, "enable_progress_bar": False, "default_root_dir": folder}
    trainer = Trainer(max_epochs=1, callbacks=[SleepCallback(memory=memory)], **quiet)
    return lambda: trainer.fit(module, torch.utils.data.DataLoader(data, 128))


def write(path, count):
    import duckdb
    import numpy as np
    import pandas as pd
    from PIL import Image

    x, y = rows(count)
    frame = pd.DataFrame(x.astype(float).round(4)).add_prefix("x").assign(label=y)
    if path.suffix == ".npz":
        np.savez(path, x=x, y=y)
    elif path.suffix == ".xlsx":
        frame.to_excel(path, index=False)
    elif path.suffix:
        duckdb.execute("SET enable_progress_bar = false")
        duckdb.execute(f"COPY frame TO '{path}'")
    else:
        for number, (row, label) in enumerate(zip(x, y, strict=True)):
            (path / str(label)).mkdir(parents=True, exist_ok=True)
            picture = Image.fromarray((128 + 20 * row[:36]).astype("uint8").reshape(3, 4, 3))
            picture.resize((640, 480)).save(path / str(label) / f"{number}.jpg")


def on_files(suffix, usual, unit="rows", options=()):
    def prepare(size, folder):
        small, large = folder / f"small{suffix}", folder / f"large{suffix}"
        for path, count in ((small, 60), (large, size)):
            run_python(__file__, "--write", path, count)
        run_python("-m", "slowwave", "learn", folder / "model", small, *options)
        return "evaluate", folder / "model", large

    prepare.__name__ = suffix.lstrip(".") or "images"
    case(f"`slowwave evaluate`, {suffix or 'JPEG at 98 pixels'}", usual, unit)(prepare)


on_files(".csv", 50_000)
on_files(".parquet", 50_000)
on_files(".npz", 50_000)
on_files(".xlsx", 5_000)
on_files("", 60, "images", ("--image-size", 98))


@case("`slowwave tune`, spike replay on digits", 4, "trials")
def tune(size, folder):
    return "tune", "demo", "--method", "spike-replay", "--trials", size, "--out", folder


def measure(name, size):
    with TemporaryDirectory() as folder:
        job = CASES[name][-1](int(size), Path(folder))
        start = sum(os.times()[:4])
        if isinstance(job, tuple):
            _, memory = run_python("-m", "slowwave", *job)
        else:
            job()
            memory = megabytes(resource.getrusage(resource.RUSAGE_SELF))
        print(sum(os.times()[:4]) - start, memory)


def compare(names):
    os.environ["OMP_NUM_THREADS"] = "1"
    table = []
    for name in names or CASES:
        title, usual, unit, _ = CASES[name]
        commands = ([sys.executable, __file__, "--case", name, str(n * usual)] for n in (1, 10))
        costs = [list(map(float, subprocess.check_output(each).split()[-2:])) for each in commands]
        shown = (f"{seconds:.2f} s, {memory:,.0f} MB" for seconds, memory in costs)
        table.append([title, f"{usual:,} {unit}", *shown, f"{costs[1][0] / costs[0][0]:.1f}x"])
        print(*table[-1], file=sys.stderr)
    header = ["Interface", "Usual size", "At that size", "At ten times it", "Time grows"]
    print_table("Processor time and peak memory", header, table)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--case", name, size]:
            measure(name, size)
        case ["--write", path, count]:
            write(Path(path), int(count))
        case names:
            compare(names)
