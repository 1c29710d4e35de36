"""Add classes to a trained model whose training data is gone."""

import torch
from sklearn.datasets import load_digits
from torch import nn

import slowwave as sw

torch.manual_seed(0)
x, y = load_digits(return_X_y=True)
x, y = torch.tensor(x / 16).float(), torch.tensor(y)
(x, x_test), (y, y_test) = x.split(1300), y.split(1300)


def train(model, x, y):
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(100):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()


def accuracy(model):
    return (model(x_test).argmax(1) == y_test).float().mean().item()


# Somebody else trained it on the digits 0 to 6. A few inputs are still around, with no labels.
model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 7))
train(model, x[y < 7], y[y < 7])
memory = sw.Memory.of(model, inputs=x[y < 7][:200])  # before training it any further

sw.grow_output(model, 10)
new = x[y >= 7], y[y >= 7]
train(model, *new)
before = accuracy(model)

memory.observe(model, new)
print(sw.sleep(model, memory))
after = accuracy(model)
print(f"Accuracy on all ten digits: {before:.0%} before the night, {after:.0%} after.")
