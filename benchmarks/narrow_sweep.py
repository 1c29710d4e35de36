"""A sweep of narrow Forward-Forward cells: stacked, one by one, and as a plain autograd loop.

python benchmarks/narrow_sweep.py     # about 20 seconds
"""

from itertools import pairwise

import numpy as np
import torch
from timing import best_seconds, print_table
from torch import nn
from torch.nn.functional import relu, softplus, tanhshrink

from slowwave import forward_forward as ff
from slowwave.forward_forward.stack.training import Stack, has_bfloat16

PERIODS = (1, 2, 4, 8, 16, 32, 64, 128)
PIXELS, WIDTH, ROWS, REPEATS, BATCHES = 784, 16, 64, 50, 4
X, Y = torch.rand(512 * BATCHES, PIXELS), torch.arange(512 * BATCHES) % 10


def plain_loss(activity, threshold, awake, paired):
    goodness = activity.square().mean(1)
    if not paired:
        return softplus(threshold - goodness if awake else goodness - threshold).mean()
    good, bad = goodness.chunk(2)
    ratio = bad / (good + 1e-5)
    if awake:
        unrest = (activity[:ROWS].mean() - 0.15).square()
        return 1.2 * softplus(threshold - good - ratio).mean() + 0.25 * unrest
    return (2.4 * softplus(bad - threshold + ratio) + 1.5 * relu(bad - good + 0.15)).mean()


def plain_cell(period, paired):
    """Stock PyTorch. It normalises once for all repeats, and is given its batches ready made."""
    linears = [nn.Linear(*shape) for shape in pairwise((PIXELS, WIDTH, WIDTH, WIDTH))]
    adams = [
        [torch.optim.Adam(linear.parameters(), rate) for rate in (0.001, 0.001 / period)]
        for linear in linears
    ]

    def epoch():
        for batch in range(BATCHES):
            awake, inputs = batch % (period + 1) < period, X[: ROWS * (1 + paired)]
            for linear, adam, threshold in zip(linears, adams, (1, 1.25, 1.5), strict=True):
                inputs = inputs / (inputs.norm(dim=1, keepdim=True) + 1e-4)
                for _ in range(REPEATS):
                    adam[awake].zero_grad()
                    plain_loss(tanhshrink(linear(inputs)), threshold, awake, paired).backward()
                    adam[awake].step()
                inputs = tanhshrink(linear(inputs)).detach()

    return epoch


def trainers(rule):
    made = []
    for period in PERIODS:
        options = {"epochs": 100, "repeats": REPEATS, "rows": ROWS, "negatives": ff.Masks()}
        options |= {"schedule": ff.Alternating(period), "scaled": made[0].data if made else None}
        made.append(ff.Trainer(rule.network(X, Y, overwrite=True), rule, X, Y, **options))
    return made


def sweep(name):
    rule = ff.as_rule(name, narrow=WIDTH)
    plain, alone = [plain_cell(period, rule.paired) for period in PERIODS], trainers(rule)
    jobs = {
        "plain autograd loop": lambda: [epoch() for epoch in plain],
        "`Trainer`, one by one": lambda: [each.run_epoch() for each in alone],
    }
    for dtype in ("bfloat16", "float32")[not has_bfloat16(X.device) :]:
        jobs[f"stacked, in {dtype}"] = Stack(trainers(rule), getattr(torch, dtype)).run_epoch
    seconds = np.array(best_seconds(*jobs.values()))
    micros = 1e6 * seconds / (len(PERIODS) * BATCHES * REPEATS)
    return [
        (f"`{name}`", label, f"{each:.0f}", f"{micros[0] / each:.1f}x")
        for label, each in zip(jobs, micros, strict=True)
    ]


if __name__ == "__main__":
    torch.set_num_threads(1)
    header = ("rule", "code", "µs an update", "faster by")
    rows = sweep("optimal") + sweep("caffeine")
    print_table("Forward-Forward: a sweep of 8 narrow cells", header, rows)
    print("\nOne update of one cell's three layers, on one thread.")
