"""The cost of `Memory.observe` and `sleep`.

    python benchmarks/sleep.py [stream] [night] [classes]

PyTorch is imported inside the functions, so that `stream` measures its child process alone.
"""

import copy
import sys
import time
from functools import partial

from timing import best_seconds, print_table, run_python

import slowwave as sw

STREAMED = 1_000_000


def perceptron(inputs=784, outputs=10):
    from torch import nn

    hidden = nn.Linear(inputs, 400), nn.ReLU(), nn.Linear(400, 400), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(400, outputs))


def train(model, x, y, epochs=1):
    """A user's own loop, with no DataLoader to slow it down."""
    import torch

    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(epochs):
        for rows in torch.randperm(len(y)).split(128):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
            optimizer.step()


def accuracy(model, x, y):
    return 100 * (model(x).argmax(1) == y).float().mean().item()


def tensors(name):
    import torch

    from slowwave.data.sets import load

    data = load(name)
    return map(torch.from_numpy, (*data.train, *data.test))


def observe_a_stream(classes, features):
    import torch

    batches = (
        (torch.rand(500, features), torch.randint(classes, [500])) for _ in range(STREAMED // 500)
    )
    sw.Memory().observe(torch.nn.Linear(features, classes), batches)


def stream():
    rows = []
    for classes, features in ((10, 784), (1000, 128)):
        seconds, megabytes = run_python(__file__, "--child", classes, features)
        rows.append([f"{classes:,}", features, f"{seconds:.0f}", f"{megabytes:.0f}"])
    header = ["Classes", "Features", "Seconds", "Peak memory (MB)"]
    print_table("Observing a million samples", header, rows)
    print("\nShuffled random batches and a linear model, in a new process, PyTorch included.")


def night():
    x, y, *_ = tensors("mnist")
    model, memory = perceptron(), sw.Memory()
    for rows in (y < 8, y >= 8):
        train(model, x[rows], y[rows])
        memory.observe(model, (x[rows], y[rows]))

    def default_night():
        assert sw.sleep(copy.deepcopy(model), memory).changed

    jobs = {
        "One epoch of joint training": partial(train, perceptron(), x, y),
        "`observe`, all 60,000 images": partial(sw.Memory().observe, model, (x, y)),
        "`sleep`, default night, ten classes": default_night,
    }
    times = best_seconds(*jobs.values(), rounds=2)
    rows = [[job, f"{t:.1f}", f"{t / times[0]:.1f}"] for job, t in zip(jobs, times, strict=True)]
    print_table("A night beside joint training", ["", "Seconds", "Epochs"], rows)
    print("\nMNIST, 784-400-400-10. The epoch is plain PyTorch: Adam, batches of 128. Best of two.")


def classes():
    import torch

    torch.manual_seed(0)
    rows = []
    for count in (10, 100, 300, 1000):
        labels = torch.arange(count).repeat(110)
        features = 0.7 * torch.randn(count, 128)[labels] + torch.randn(len(labels), 128)
        (x, x_test), (y, y_test) = features.split(100 * count), labels.split(100 * count)
        model, memory, observing = perceptron(128, count), sw.Memory(), 0
        for task in (y < count // 2, y >= count // 2):
            train(model, x[task], y[task], epochs=3)
            start = time.perf_counter()
            memory.observe(model, (x[task], y[task]))
            observing += time.perf_counter() - start
        before, start = accuracy(model, x_test, y_test), time.perf_counter()
        sw.sleep(model, memory)
        sleeping = time.perf_counter() - start
        per_class = (f"{1000 * seconds / count:.1f}" for seconds in (observing, sleeping))
        rows.append(
            [f"{count:,}", *per_class, f"{before:.1f}", f"{accuracy(model, x_test, y_test):.1f}"]
        )
    header = ["Classes", "`observe` (ms a class)", "`sleep` (ms a class)", "Before", "After"]
    print_table("Growth with the number of classes", header, rows)
    print(
        "\nGaussian classes of 100 samples in two tasks, on a 128-400-400 network; accuracy in %."
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        observe_a_stream(*map(int, sys.argv[2:]))
    else:
        parts = {part.__name__: part for part in (stream, night, classes)}
        for name in sys.argv[1:] or ["stream", "night", "classes"]:
            parts[name]()
