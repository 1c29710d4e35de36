"""The models and data behind the stored files. Both write.py and the tests use them."""

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.datasets import load_digits, load_wine
from torch import nn

from slowwave.data.samples import DataSet, Samples

TOKENS = (513, 8)


class Headed(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(64, 24), nn.Tanh()).requires_grad_(False)
        self.head = nn.Linear(24, 4)

    def forward(self, x):
        return self.head(self.body(x))


class Pooled(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Sequential(nn.Linear(TOKENS[1], 16), nn.ReLU())
        self.head = nn.Linear(16, 4)

    def forward(self, x):
        return self.head(self.mix(x).mean(1))


def perceptron():
    return nn.Sequential(nn.Linear(64, 24), nn.ReLU(), nn.Linear(24, 4))


def digits(classes):
    x, y = load_digits(return_X_y=True)
    rows = np.isin(y, classes)
    return torch.tensor(x[rows] / 16).float(), torch.tensor(y[rows])


def token_sets(classes):
    random = np.random.RandomState(classes)
    y = np.tile(classes, 30)
    own = 3 * np.eye(4, TOKENS[1])[y, None] + random.randn(len(y), 1, TOKENS[1]) / 3
    return torch.tensor(own + random.randn(len(y), *TOKENS)).float(), torch.tensor(y)


# Each memory's model, layer and data. It has observed classes 0 and 1, and 2 and 3 come next.
MEMORIES = {
    "plain": (perceptron, None, digits),
    "at": (Headed, "head", digits),
    "tokens": (Pooled, "mix", token_sets),
}


def train(model, data):
    optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], 0.03)
    for _ in range(60):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(data[0]), data[1]).backward()
        optimizer.step()


def write_table(folder, classes):
    """Wine, with a column of categories, and one whose scale changes with the class."""
    x, y = load_wine(return_X_y=True, as_frame=True)
    cellar = np.array(["north", "south", "east"])[(y + (y.index % 4 == 0)) % 3]
    table = x.assign(cellar=cellar, sugar=x["ash"] * 100.0**-y, label="grape " + y.astype(str))
    pd.DataFrame(table[y.isin(classes)]).to_csv(folder / "wine.csv", index=False)
    return folder / "wine.csv"


def write_array(folder, classes):
    x, y = digits(classes)
    np.savez(folder / "digits.npz", x=x.view(-1, 8, 8).numpy(), y=y.numpy())
    return folder / "digits.npz"


def write_images(folder, classes):
    folder = folder / "".join(map(str, classes))
    for label in classes:
        (folder / f"colour {label}").mkdir(parents=True)
        for index, noise in enumerate(np.random.RandomState(label).rand(12, 28, 28, 3)):
            pixels = (200 * np.eye(3)[label] + 55 * noise).astype(np.uint8)
            Image.fromarray(pixels).save(folder / f"colour {label}" / f"{index}.png")
    return folder


# Each model file has learnt class 0 and then class 1, and 2 comes next.
MODELS = {"table": write_table, "array": write_array, "images": write_images}


def pictures():
    x, y = digits([0, 1])
    samples = Samples(x.numpy()[:6], y.numpy()[:6])
    return DataSet(samples, samples, (1, 8, 8), ("0", "1"))
