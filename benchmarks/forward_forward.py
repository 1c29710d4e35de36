"""Forward-Forward: speed against bare products, and accuracy under sleep deprivation.

python benchmarks/forward_forward.py speed                   # about a minute
python benchmarks/forward_forward.py race [RULE ...]         # up to 10 minutes a rule
python benchmarks/forward_forward.py deprived RULE AWAKE     # 3 seeds on two data sets
python benchmarks/forward_forward.py epsilon                 # about a minute
"""

import sys
import time
from itertools import pairwise

import numpy as np
import torch
from timing import best_seconds, print_table
from torch import nn
from torch.nn.functional import one_hot, softplus

from slowwave import ForwardForwardClassifier
from slowwave import forward_forward as ff
from slowwave.core.matmul import product
from slowwave.data.sets import load

BATCH, SIZES, CLASSES = 512, (784, 500, 500, 500), 10
TARGET, AWAKE, LIMIT_SECONDS = 72, 16, 600


def noise(count):
    return torch.rand(count, SIZES[0]), torch.arange(count) % CLASSES


def bare_products(multiply, batches, repeats):
    """Forward and back for each repeat, and the new output that the next layer takes."""
    layers = [
        (torch.randn(width, inputs), torch.randn(BATCH, inputs), torch.randn(width, BATCH))
        for inputs, width in pairwise(SIZES)
    ]

    def job():
        for _ in range(batches):
            for depth, (weight, inputs, grad) in enumerate(layers, 1):
                for _ in range(repeats):
                    multiply(weight, inputs)
                    multiply(grad, inputs.T)
                if depth < len(layers):
                    multiply(weight, inputs)

    return job


def plain_output(linear, x):
    return linear(x / (x.norm(dim=1, keepdim=True) + 1e-4)).relu()


def plain_loop(x, repeats):
    """The baseline rule's positive passes, in stock PyTorch."""
    linears = [nn.Linear(*shape) for shape in pairwise(SIZES)]
    optimisers = [torch.optim.Adam(linear.parameters()) for linear in linears]

    def job():
        for inputs in x.split(BATCH):
            for linear, optimiser in zip(linears, optimisers, strict=True):
                for _ in range(repeats):
                    optimiser.zero_grad()
                    softplus(1.5 - plain_output(linear, inputs).square().mean(1)).mean().backward()
                    optimiser.step()
                if linear is not linears[-1]:
                    inputs = plain_output(linear, inputs).detach()

    return job


def paper_trainer(name, x, y, epochs, repeats=1):
    rule = ff.as_rule(name, paired=False)
    negatives = ff.WrongLabel() if name == "homeostatic" else ff.Masks()
    settings = {"schedule": ff.Alternating(AWAKE), "negatives": negatives, "repeats": repeats}
    return ff.Trainer(rule.network(x, y, overwrite=True), rule, x, y, epochs=epochs, **settings)


def batch():
    rows = []
    for repeats, batches, rounds in ((1, AWAKE + 1, 9), (50, 1, 5)):
        x, y = noise(batches * BATCH)
        stock, fastest, plain, *ours = best_seconds(
            bare_products(lambda a, b: a @ b.T, batches, repeats),
            bare_products(product, batches, repeats),
            plain_loop(x, repeats),
            *(paper_trainer(r, x, y, rounds, repeats).run_epoch for r in ("baseline", "caffeine")),
            rounds=rounds,
        )
        names = ("plain autograd loop", "slowwave, baseline", "slowwave, caffeine")
        for name, seconds in zip(names, (plain, *ours), strict=True):
            ratios = (f"{seconds / bare:.2f}x" for bare in (stock, fastest))
            rows.append((repeats, name, f"{1000 * seconds / batches:.0f}", *ratios))
    header = ("repeats", "code", "ms a batch", "to bare `a @ b`", "to bare oneDNN products")
    print_table("Forward-Forward: a batch of 512 through 784-500-500-500", header, rows)
    print(
        "\nThe best of several turns, against the products that the batch needs and nothing else."
    )


def prediction():
    x, y = noise(5000)
    network = ff.Baseline().network(x, y, overwrite=True)
    linears = [nn.Linear(*shape) for shape in pairwise(SIZES)]

    def own_passes():
        for rows in network.scaler(x).split(BATCH):
            for label in range(CLASSES):
                for activity in network.activities(rows, torch.full((len(rows),), label)):
                    activity.square().mean(1)

    @torch.no_grad()
    def plain_passes():
        for rows in network.scaler(x).split(BATCH):
            for label in one_hot(torch.arange(CLASSES)):
                rows[:, :CLASSES] = label
                activity = rows
                for linear in linears:
                    activity = plain_output(linear, activity)
                    activity.square().mean(1)

    ours, *others = best_seconds(lambda: network.predict(x), own_passes, plain_passes)
    names = ("slowwave's layers", "stock PyTorch")
    rows = [(n, f"{s:.2f}", f"{s / ours:.2f}x") for n, s in zip(names, others, strict=True)]
    header = ("one full pass per label, with", "seconds", f"`predict` ({ours:.2f} s) is faster by")
    print_table("Forward-Forward: predicting 5,000 images", header, rows)


def race(*names):
    """Processor seconds on one thread, scoring excluded. 500 test images screen each epoch."""
    torch.set_num_threads(1)
    data = load("mnist")
    rows = []
    for name in names or ff.RULES:
        start = time.process_time()
        # The two rules whose rate falls get the shortest training there is. The others' is open.
        falls = name in ("homeostatic", "groups")
        trainer = paper_trainer(name, *data.train, epochs=1 if falls else 10**6)
        seconds, accuracy, best = time.process_time() - start, 0, 0
        while accuracy < TARGET and seconds < LIMIT_SECONDS and trainer.epoch < trainer.epochs:
            start = time.process_time()
            trainer.run_epoch()
            seconds += time.process_time() - start
            accuracy = trainer.network.accuracy(*data.test.take(slice(500)))
            if accuracy > TARGET - 10:
                accuracy = trainer.network.accuracy(*data.test)
            best = max(best, accuracy)
            print(f"{name} {trainer.epoch} {seconds:.0f} s {accuracy:.1f}%", file=sys.stderr)
        reached = f"{seconds:.1f} s" if accuracy >= TARGET else "not reached in 10 minutes"
        rows.append((name, reached, trainer.epoch, f"{best:.1f}"))
    header = ("rule", "time", "epochs", "best accuracy (%)")
    print_table(f"Time to {TARGET}% on MNIST at awake {AWAKE}, 1 repeat", header, rows)


def deprived(rule, awake):
    rows = []
    for name in ("mnist", "fashion-mnist"):
        data = load(name)
        for seed in range(3):
            start = time.process_time()
            model = ForwardForwardClassifier(rule, awake=int(awake), epochs=20, random_state=seed)
            accuracy = 100 * model.fit(*data.train).score(*data.test)
            seconds = time.process_time() - start
            rows.append((name, seed, f"{accuracy:.2f}", f"{seconds:.0f}", model.passes_))
            print(*rows[-1], file=sys.stderr)
    header = ("data", "seed", "test accuracy (%)", "processor seconds", "passes")
    print_table(f"{rule}, {awake} awake to 1 asleep, 20 epochs", header, rows)


def epsilon():
    """Whether `weighted` can differ from `optimal`: Adam divides by a gradient's size plus 1e-8."""
    data, rows = load("fashion-mnist"), []
    for name in ("baseline", "optimal", "weighted"):
        trainer = paper_trainer(name, *data.train, epochs=5)
        trainer.run()
        state, _ = trainer.state()
        for phase in ("awake", "asleep"):
            cells = []
            for layer in range(len(SIZES) - 1):
                square, steps = (state[f"{layer}.{phase}.weight_{p}"] for p in ("square", "steps"))
                cells.append(f"{np.median(square / (1 - 0.999**steps)) ** 0.5:.0e}")
            rows.append((f"`{name}`", phase, *cells))
    header = ("Rule", "Phase", "Layer 1", "Layer 2", "Layer 3")
    print_table(f"The median size of a gradient, at awake {AWAKE}, epoch 5", header, rows)


def speed():
    batch()
    prediction()


if __name__ == "__main__":
    part, *arguments = sys.argv[1:] or ["speed"]
    {"speed": speed, "race": race, "deprived": deprived, "epsilon": epsilon}[part](*arguments)
