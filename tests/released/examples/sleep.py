import torch
from sklearn.datasets import load_digits
from torch import nn

import slowwave as sw

x, y = load_digits(return_X_y=True)
x, y = torch.tensor(x / 16).float(), torch.tensor(y)
tasks = [(x[y < 5], y[y < 5]), (x[y >= 5], y[y >= 5])]
model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))


def train(model, data):  # your own loop
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(60):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(data[0]), data[1]).backward()
        optimizer.step()


memory = sw.Memory()
for data in tasks:
    train(model, data)
    memory.observe(model, data)
    report = sw.sleep(model, memory)

print(report)
assert (model(x).argmax(1) == y).float().mean() > 0.9

memory.save("memory.safetensors")
memory = sw.Memory.load("memory.safetensors")
dreams, labels = memory.dream(per_class=4)
print(memory.counts, memory.nbytes, dreams.shape)

papers = sw.SpikeReplay(
    input_rate=239.5, gain=55.88, thresholds=[14.55, 44.56, 38.05], inc=0.032, dec=0.0033, window=11
)
train(model, tasks[1])
report = sw.sleep(model, memory, stages=[sw.SpikeReplay(naps=20), sw.DreamReplay()])

report.plot().savefig("night.png")
