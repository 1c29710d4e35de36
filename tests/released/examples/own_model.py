"""Teach your own PyTorch model five tasks of digits, and let it sleep after each.

    python examples/own_model.py

The model, the data loader and the training loop are ordinary. Only the lines marked are slowwave's.
"""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import slowwave as sw


def train(model, loader, epochs=10):
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    for _ in range(epochs):
        for x, y in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()


def accuracy(model, x, y):
    return (model(x).argmax(1) == y).float().mean().item()


torch.manual_seed(0)
pixels, labels = map(torch.tensor, load_digits(return_X_y=True))
images = pixels.float().view(-1, 1, 8, 8) / 16
is_test = torch.arange(len(labels)) % 4 == 0

model = nn.Sequential(nn.Conv2d(1, 8, 3), nn.GELU(), nn.Flatten(), nn.Linear(8 * 6 * 6, 2))
memory = sw.Memory()  # slowwave

for classes in (2, 4, 6, 8, 10):
    new = (labels >= classes - 2) & (labels < classes) & ~is_test
    loader = DataLoader(TensorDataset(images[new], labels[new]), batch_size=32, shuffle=True)
    test = images[is_test & (labels < classes)], labels[is_test & (labels < classes)]

    sw.grow_output(model, classes)  # slowwave
    train(model, loader)
    awake = accuracy(model, *test)
    memory.observe(model, loader)  # slowwave
    report = sw.sleep(model, memory)  # slowwave
    print(
        f"{classes:2} classes: {awake:.0%} after training, {accuracy(model, *test):.0%} after sleep"
    )

print(f"\n{memory}\n\n{report}")
