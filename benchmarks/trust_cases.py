"""The situations in which `trust.py` judges a night: data, a network and a training habit."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import pairwise

import numpy as np
import torch
from scipy import ndimage
from sklearn import datasets
from torch import nn
from torch.nn import functional

from slowwave.data import sets

VALIDATION = False
"""Whether to score on a sixth of the training data, as when settings are being chosen."""


def train(
    model,
    data,
    epochs=3,
    rate=1e-3,
    batch=128,
    optimiser=torch.optim.Adam,
    loss=functional.cross_entropy,
):
    x, y = data
    steps = optimiser([p for p in model.parameters() if p.requires_grad], rate)
    model.train()
    for _ in range(epochs):
        for rows in torch.randperm(len(y)).tensor_split(-(-len(y) // batch)):
            steps.zero_grad()
            loss(model(x[rows]), y[rows]).backward()
            steps.step()
    model.eval()


@torch.no_grad()
def marks(model, x, y):
    """Accuracy in percent, and log loss."""
    scores = torch.cat([model(rows) for rows in x.split(500)])
    scores = functional.pad(scores, (1, 0)) if scores.shape[1] == 1 else scores
    return 100 * (scores.argmax(1) == y).float().mean().item(), functional.cross_entropy(
        scores, y
    ).item()


@dataclass
class Case:
    """Tasks taught in turn, each observed and slept on. Joint training gets all of them at once."""

    build: Callable
    tasks: list
    test: tuple
    teach: Callable = train
    last_teach: Callable | None = None
    """The habit for the last task, if it differs."""
    joint_teach: Callable | None = None
    cumulative: bool = False
    """Each task is trained with all the earlier data, so nothing is forgotten."""
    unobserved: int = 0
    """So many tasks come before the memory is made."""
    before_last: Callable = lambda memory: None
    budget: int | None = None
    joint_data: tuple | None = None
    watched: dict = field(default_factory=dict)
    """Masks of test rows whose accuracy is printed too."""


def perceptron(*sizes):
    layers = [part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def convolutions():
    blocks = [
        part
        for a, b in pairwise((3, 16, 32, 64))
        for part in (nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm2d(b), nn.ReLU(), nn.MaxPool2d(2))
    ]
    return nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(256, 10))


def held_out(x, y, test):
    if not VALIDATION:
        return (x, y), test
    aside = torch.randperm(len(y), generator=torch.Generator().manual_seed(0)) % 6 == 0
    return (x[~aside], y[~aside]), (x[aside], y[aside])


@cache
def load(name):
    if name in ("banking77", "clinc150"):
        from text_features import features

        x, y, *test = features(name)
    elif name in ("wine", "breast_cancer"):
        x, y = map(torch.tensor, getattr(datasets, f"load_{name}")(return_X_y=True))
        x, aside = ((x - x.mean(0)) / x.std(0)).float(), torch.arange(len(y)) % 3 == 0
        x, y, test = x[~aside], y[~aside], (x[aside], y[aside])
    else:
        data = sets.load(name)
        x, y, *test = map(torch.from_numpy, (*data.train, *data.test))
    return held_out(x, y, tuple(test))


def rows(data, which):
    return data[0][which], data[1][which]


def by_class(data, *edges):
    return [rows(data, (low <= data[1]) & (data[1] < high)) for low, high in pairwise(edges)]


def joined(*parts):
    return tuple(map(torch.cat, zip(*parts, strict=True)))


def thinned(data, shares):
    draws = torch.rand(len(data[1]), generator=torch.Generator().manual_seed(0))
    return rows(data, draws < torch.as_tensor(shares)[data[1]])


def split(name, sizes, edges=(0, 2, 4, 6, 8, 10), most=12_000, **options):
    data, test = load(name)
    return Case(
        partial(perceptron, *sizes), by_class(rows(data, slice(most)), *edges), test, **options
    )


SMALL, DIGITS = (784, 128, 10), (64, 64, 10)
LONGER = partial(train, epochs=30, batch=64, rate=0.003)


def intents(last_epochs, name="banking77", old=70, **options):
    data, test = load(name)
    classes, teach = int(data[1].max()) + 1, partial(train, epochs=30, batch=64)
    return Case(
        partial(nn.Linear, data[0].shape[1], classes),
        by_class(data, 0, old, classes),
        test,
        teach,
        partial(teach, epochs=last_epochs),
        watched={"old": test[1] < old, "new": test[1] >= old},
        **options,
    )


def domains(change, name="mnist"):
    data, test = load(name)
    first, second = rows(data, slice(10_000)), rows(data, slice(10_000, 20_000))
    both = joined(test, (change(test[0]), test[1]))
    old = {"old": torch.arange(len(both[1])) < len(test[1])}
    tasks = [first, (change(second[0]), second[1])]
    return Case(partial(perceptron, *SMALL), tasks, both, partial(train, epochs=5), watched=old)


def turned(x):
    return torch.from_numpy(ndimage.rotate(x.view(-1, 28, 28), 20, (1, 2), False, order=1)).flatten(
        1
    )


def permuted(x):
    return x[:, np.random.default_rng(0).permutation(784)]


def rare(label):
    """One class against the rest at 1%, then a task that has none of it."""
    data, test = load("fashion-mnist")
    shares = torch.ones(10).index_fill(0, torch.tensor(label), 0.09)
    (x, y), (x_test, y_test) = thinned(data, shares), thinned(test, shares)
    first, later = rows((x, y), slice(20_000)), rows((x, y), slice(20_000, 40_000))
    tasks = [(x, (y == label).long()) for x, y in (first, rows(later, later[1] != label))]
    return Case(partial(perceptron, 784, 128, 2), tasks, (x_test, (y_test == label).long()))


def long_tail():
    data, test = load("fashion-mnist")
    shares = torch.logspace(0, -2, 10)
    tasks = by_class(thinned(data, shares), 0, 2, 4, 6, 8, 10)
    return Case(partial(perceptron, *SMALL), tasks, thinned(test, shares), partial(train, epochs=5))


def spoiled_digits(spoil, spoil_test=lambda x: x):
    (x, y), test = load("digits")
    tasks = by_class((spoil(x.clone()), y), 0, 5, 10)
    watched = {"its class": test[1] == y[0]}
    test = spoil_test(test[0]), test[1]
    return Case(partial(perceptron, *DIGITS), tasks, test, LONGER, watched=watched)


def one_wild_row(x):
    x[0] *= 255
    return x


def cauchy(x):
    return x + 0.05 * torch.empty_like(x).cauchy_(generator=torch.Generator().manual_seed(len(x)))


def sentinels(x):
    draws = torch.rand(x.shape, generator=torch.Generator().manual_seed(0))
    return x.masked_fill(draws < 0.0005, -999)


def photographs():
    data, test = (((x.view(-1, 3, 32, 32) - 0.47) / 0.25, y) for x, y in load("cifar-10"))
    teach = partial(train, epochs=4, batch=64)
    return Case(convolutions, by_class(data, 0, 5, 10), rows(test, slice(4000)), teach)


def merged():
    data, test = load("digits")
    data8, test8 = ((x, y.masked_fill(y == 3, 8)) for x, y in (data, test))
    return Case(
        partial(perceptron, *DIGITS),
        [data, data8],
        test8,
        LONGER,
        before_last=lambda memory: memory.merge(3, into=8),
        joint_data=data8,
    )


def one_logit():
    def loss(scores, y):
        return functional.binary_cross_entropy_with_logits(scores[:, 0], y.float())

    (x, y), (x_test, y_test) = load("mnist")
    tasks = [(x, y % 2) for x, y in by_class((x[:12_000], y[:12_000]), 0, 4, 10)]
    teach = partial(train, loss=loss, epochs=5)
    return Case(partial(perceptron, 784, 128, 1), tasks, (x_test, y_test % 2), teach)


def noisy_labels():
    case = split("mnist", SMALL, (0, 5, 10))
    for x, y in case.tasks:
        wrong = torch.arange(len(x)) % 5 == 0
        y[wrong] = y[wrong].roll(1)
    return case


def few_shots():
    data, _ = load("banking77")
    shares = torch.ones(77).index_fill(0, torch.arange(70, 77), 0.04)
    return replace(intents(100), tasks=by_class(thinned(data, shares), 0, 70, 77))


def squared_error(scores, y):
    return functional.mse_loss(scores, functional.one_hot(y, 10).float())


def sound(name, sizes=SMALL, **habit):
    return split(name, sizes, (0, 10), teach=partial(train, **habit))


FROM_THE_SPECIFICATION = {
    "mild loss": partial(intents, 30),
    "short training": partial(intents, 3),
    "turned digits": partial(domains, turned),
    "permuted digits": partial(domains, permuted),
    "rare pullovers": partial(rare, 2),
    "rare sneakers": partial(rare, 7),
    "long tail": long_tail,
    "one wild row": partial(spoiled_digits, one_wild_row),
    "Cauchy noise": partial(spoiled_digits, cauchy, cauchy),
    "photographs": photographs,
    "inherited, unobserved": partial(intents, 30, unobserved=1),
    "merged classes": merged,
}
FURTHER = {
    "split MNIST": partial(split, "mnist", SMALL),
    "split Fashion": partial(split, "fashion-mnist", SMALL),
    "sound MNIST": partial(sound, "mnist", epochs=15),
    "sound, overfitted Fashion": partial(sound, "fashion-mnist", epochs=40),
    "sound, cumulative Fashion": partial(split, "fashion-mnist", SMALL, cumulative=True),
    "sound, squared error": partial(sound, "mnist", epochs=10, loss=squared_error),
    "small budget": partial(split, "mnist", SMALL, budget=80_000),
    "small budget, mild loss": lambda: replace(domains(turned), budget=80_000),
    "CLINC150, mild loss": partial(intents, 30, "clinc150", 135),
    "squared error": partial(split, "mnist", SMALL, teach=partial(train, loss=squared_error)),
    "noisy labels": noisy_labels,
}
HELD_BACK = {
    "five-shot intents": few_shots,
    "inverted Fashion": partial(domains, lambda x: 1 - x, "fashion-mnist"),
    "one logit": one_logit,
    "sentinel values": partial(spoiled_digits, sentinels),
    "SGD with momentum": partial(
        split,
        "mnist",
        SMALL,
        teach=partial(train, rate=0.05, optimiser=partial(torch.optim.SGD, momentum=0.9)),
    ),
    "sound, label smoothing": partial(
        sound,
        "fashion-mnist",
        epochs=10,
        loss=partial(functional.cross_entropy, label_smoothing=0.2),
    ),
    "sound, cumulative digits": partial(split, "digits", DIGITS, teach=LONGER, cumulative=True),
    "wine": partial(split, "wine", (13, 32, 3), (0, 2, 3), teach=LONGER),
    "one class at a time": partial(split, "breast_cancer", (30, 32, 2), (0, 1, 2), teach=LONGER),
}
"""No setting was chosen on these."""

CASES = FROM_THE_SPECIFICATION | FURTHER | HELD_BACK
