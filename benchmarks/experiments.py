"""A whole `split-mnist` command against its bare matrix products, and the cost of sweeps.

python benchmarks/experiments.py [products] [jobs] [folder]
"""

import os
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from timing import best_seconds, print_table, run_python

WIDTHS = (784, 1200, 1200, 10)


def command(*arguments):
    """The seconds and peak megabytes of `slowwave run` into a new folder."""
    with tempfile.TemporaryDirectory() as out:
        return run_python("-m", "slowwave", "run", *arguments, "--out", out)


def bare_products(product):
    """The products of one spike-replay run: 500 batches, 10 tests and 5 calibrations."""
    import torch

    def operands(rows):
        return [(torch.rand(rows, n), torch.rand(m, n)) for n, m in pairwise(WIDTHS)]

    training, scoring = operands(100), operands(1000)
    grads = [torch.rand(100, width) for width in WIDTHS[1:]]
    grads = [(grad, grad.T.contiguous()) for grad in grads]

    def run():
        for _ in range(500):
            for layer, ((x, weights), (grad, transposed)) in enumerate(
                zip(training, grads, strict=True)
            ):
                product(x, weights)
                product(transposed, x.T)
                if layer:
                    product(grad, weights.T)
        for _ in range(10 * 10 + 5 * 5):
            for x, weights in scoring:
                product(x, weights)

    return run


def products():
    def whole(seeds):
        return command("split-mnist", "--methods", "spike-replay", "--seeds", seeds)

    times = {seeds: min(whole(seeds) for _ in range(2)) for seeds in (1, 3)}

    from slowwave.core.matmul import product

    plain, fastest = best_seconds(
        bare_products(lambda a, b: a @ b.T), bare_products(product), rounds=2
    )
    rows = [
        [seeds, f"{seconds:.1f} s", f"{memory:.0f} MB"]
        + [f"{seconds / (seeds * bare):.2f}x of {seeds * bare:.1f} s" for bare in (plain, fastest)]
        for seeds, (seconds, memory) in times.items()
    ]
    header = ["seeds", "whole process", "peak memory", "against `a @ b`", "against oneDNN's"]
    print_table("`slowwave run split-mnist --methods spike-replay`", header, rows)


def jobs():
    sweep = ("plain-mnist", "--methods", "sequential", "--seeds", 10)
    sweep += ("--set", "sweep.training.learning_rate=[0.001, 0.0003]")
    two, _ = command(*sweep, "--jobs", 2)
    os.environ["OMP_NUM_THREADS"] = "1"
    one, _ = command(*sweep)
    del os.environ["OMP_NUM_THREADS"]
    header = ["one single-threaded job", "`--jobs 2`", "ratio"]
    print_table(
        "A sweep of 20 runs", header, [[f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}x"]]
    )


def folder():
    """One real record stands in for each of 10,000 runs, since only reading them is timed."""
    from slowwave.experiments.config.plan import plan
    from slowwave.experiments.experiment import load_experiment, parse_changes
    from slowwave.experiments.results.store import run_name
    from slowwave.experiments.runner import run_experiment

    rows = []
    for cells, seeds in ((100, 100), (5000, 2)):
        changes = ["methods=['sequential']", f"seeds={seeds}"]
        changes.append(f"sweep.training.batch_size={list(range(1, cells + 1))}")
        experiment = load_experiment("demo").with_changes(parse_changes(changes))
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as out:
            run_experiment(experiment.with_changes({"seeds": 1, "training.batch_size": 99}), one)
            record = next(Path(one).glob("runs/*.json")).read_bytes()
            Path(out, "runs").mkdir()
            for cell in plan(experiment):
                for seed in range(seeds):
                    Path(out, "runs", f"{run_name(cell.key, seed)}.json").write_bytes(record)
            sets = [word for change in changes for word in ("--set", change)]
            resume, _ = run_python("-m", "slowwave", "run", "demo", *sets, "--out", out)
            report, _ = run_python("-m", "slowwave", "report", out)
        rows.append([cells, seeds, f"{resume:.1f} s", f"{report:.1f} s"])
    print_table("A folder of 10,000 runs", ["cells", "seeds", "resume", "report"], rows)


if __name__ == "__main__":
    parts = {"products": products, "jobs": jobs, "folder": folder}
    for name in sys.argv[1:] or parts:
        parts[name]()
