"""Time the public `night()` against a plain PyTorch stepper, with the same threads.

    python benchmarks/spike_replay.py [mnist] [shapes]

The MNIST network is trained here, on the digits 0 and 1, and sleeps with the paper's constants.
"""

import sys
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from timing import best_seconds, print_table

from slowwave.core.threads import default_threads
from slowwave.data.sets import load
from slowwave.spiking import Rule, Stimulus, calibrate, night

PAPER = {"decay": 0.999, "inc": 0.032064, "dec": 0.003344}
# PyTorch's cost per step is steady, so it is timed on the start of a night and scaled up.
TORCH_STEPS = 1000
ROUNDS = 5


@torch.inference_mode()
def torch_night(weights, raster, rule):
    """A dense product at each step, and an update of only the rows that fired."""
    weights = [torch.tensor(layer) for layer in weights]
    potentials = [layer.new_zeros(len(layer)) for layer in weights]
    for pre in torch.from_numpy(raster).to(weights[0].dtype):
        for w, v, scale, threshold in zip(
            weights, potentials, rule.scales, rule.thresholds, strict=True
        ):
            v.addmv_(w, pre, beta=rule.decay, alpha=scale)
            fired = v >= threshold
            rows = fired.nonzero()[:, 0]
            if len(rows):
                v[rows] = 0
                old = w[rows]
                change = 2 * (pre * (rule.inc + rule.dec) - rule.dec)
                w[rows] = old + change * torch.sigmoid(old * -1000)
            pre = fired.to(w.dtype)
    return [layer.numpy() for layer in weights]


def mnist_network():
    """784-1200-1200-10 after the first task of split MNIST: weights, rule and mean image."""
    data = load("mnist")
    first_task = np.flatnonzero(data.train.y < 2)[:5000]
    images = torch.tensor(data.train.x[first_task]).flatten(1).float()
    targets = torch.eye(10)[torch.tensor(data.train.y[first_task]).long()]
    torch.manual_seed(0)
    weights = [torch.empty(n, m).uniform_(-0.01, 0.01) for m, n in pairwise([784, 1200, 1200, 10])]
    optimizer = torch.optim.SGD([w.requires_grad_() for w in weights], lr=0.1, momentum=0.5)

    def activations(x, mask):
        for layer in weights[:-1]:
            yield (x := mask((x @ layer.T).relu()))
        yield x @ weights[-1].T

    for batch in torch.cat([torch.randperm(5000), torch.randperm(5000)]).split(100):
        *_, output = activations(images[batch], lambda x: x * (torch.rand_like(x) > 0.25))
        optimizer.zero_grad()
        output.backward((output.detach().relu() - targets[batch]) / len(batch))
        optimizer.step()
    peaks = [x.max().item() for x in activations(images, lambda x: x * 0.75)]
    arrays = [layer.detach().numpy() for layer in weights]
    rule = Rule(calibrate(arrays, peaks, 55.882454), [14.548273, 44.560317, 38.046326], **PAPER)
    return arrays, rule, images.mean(0).reshape(28, 28).numpy()


def firing(weights, spikes, rule):
    """Spikes per step in each layer."""
    result = night(weights, spikes, rule, keep_spikes=False)
    return [counts.sum() / spikes.shape[0] for counts in result.spike_counts]


def with_firing(weights, spikes, rule, share):
    """`rule`, with the first threshold at which `share` of the first layer fires each step."""
    low, high = 1e-3, 1e3
    for _ in range(12):
        middle = (low * high) ** 0.5
        first = replace(rule, scales=rule.scales[:1], thresholds=[middle])
        busier = firing(weights[:1], spikes, first)[0] > share * len(weights[0])
        low, high = (middle, high) if busier else (low, middle)
    return replace(rule, thresholds=[low, *rule.thresholds[1:]])


def compare(name, weights, stimulus, rule, torch_steps=TORCH_STEPS):
    steps, sparse = stimulus.shape[0], stimulus.raster()
    dense = sparse.toarray()
    jobs = [partial(torch_night, weights, dense[:torch_steps], rule)]
    jobs += [partial(night, weights, spikes, rule) for spikes in (dense, sparse, stimulus)]
    # Not in turns: PyTorch's threads spin on for longer than a short night takes.
    slow, *fast = (best_seconds(job, rounds=ROUNDS)[0] for job in jobs)
    slow /= min(steps, torch_steps)
    rates = ", ".join(f"{rate:.2g}" for rate in firing(weights, stimulus, rule))
    ratios = [f"{seconds / steps * 1e6:.3g} ({slow * steps / seconds:.0f}x)" for seconds in fast]
    return name, f"{steps:,}", rates, f"{slow * 1e6:.0f}", *ratios


def print_comparison(title, rows):
    header = "Night", "Steps", "Spikes a step", "PyTorch", "Dense", "Sparse", "Stimulus"
    print_table(f"{title}: microseconds a step, threads={default_threads()}", header, rows)


def mnist():
    weights, rule, mean = mnist_network()

    def stimulus(steps):
        return Stimulus(mean, 239.515363, steps, window=11)

    check = stimulus(TORCH_STEPS).raster().toarray()
    pairs = zip(torch_night(weights, check, rule), night(weights, check, rule).weights, strict=True)
    difference = max(abs(theirs - ours).max() for theirs, ours in pairs)
    print(f"Largest difference from PyTorch's weights: {difference:.1g}")
    doubles = [layer.astype(np.float64) for layer in weights]
    # Under the paper's dec, a neuron that fires soon falls silent for good.
    busy = with_firing(weights, stimulus(1000), replace(rule, dec=0.0001), 0.02)
    rows = [compare("MNIST", weights, stimulus(n), rule) for n in (1000, 5000, 15_000, 35_000)]
    rows.append(compare("MNIST, float64", doubles, stimulus(15_000), rule))
    rows.append(compare("Busy, both hidden layers", weights, stimulus(1000), busy))
    busy = replace(busy, thresholds=[busy.thresholds[0], 1e9, 1e9])
    rows.append(compare("Busy, first layer", weights, stimulus(1000), busy))
    print_comparison("784-1200-1200-10", rows)
    (copying,) = best_seconds(lambda: [layer.copy() for layer in weights], rounds=9)
    print(f"\nCopying the weights alone takes {copying * 1e3:.1f} ms.")


def shapes():
    random, rows = np.random.default_rng(0), []
    for sizes in [100, 4], [64, 128, 10], [2048, 1028, 256, 10], [4096, 4096, 1000]:
        weights = [random.normal(0, n**-0.5, (m, n)).astype("f4") for n, m in pairwise(sizes)]
        mean, ones = random.random(sizes[0]), [1] * len(weights)
        rule = Rule(ones, [10] * len(weights), **PAPER)
        rule = with_firing(weights, Stimulus(mean, 20, 2000), rule, 0.0001)
        torch_steps = min(TORCH_STEPS, 10**9 // sum(layer.size for layer in weights))
        name = "-".join(map(str, sizes))
        rows += [
            compare(name, weights, Stimulus(mean, 20, steps), rule, torch_steps)
            for steps in (1000, 15_000)
        ]
    print_comparison("Random weights, 2% of inputs firing", rows)


if __name__ == "__main__":
    torch.set_num_threads(default_threads())
    parts = {part.__name__: part for part in (mnist, shapes)}
    for part in sys.argv[1:] or parts:
        parts[part]()
