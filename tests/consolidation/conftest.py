"""Four small classes, taught to a model in two tasks so that it forgets the first."""

import pytest
import torch
from torch import nn
from torch.nn import functional

import slowwave as sw


class School:
    """Gaussian classes with signed features, and a user's own training loop."""

    def samples(self, classes=range(4), count=60, shape=(16,), seed=0):
        features = torch.Size(shape).numel()
        centres = 1.2 * torch.randn(8, features, generator=torch.Generator().manual_seed(99))
        y = torch.tensor(list(classes)).repeat(count)
        noise = torch.randn(len(y), features, generator=torch.Generator().manual_seed(seed))
        return (centres[y] + noise).view(-1, *shape), y

    def perceptron(self, inputs=16, outputs=4):
        return nn.Sequential(nn.Linear(inputs, 32), nn.ReLU(), nn.Linear(32, outputs))

    def scores(self, model, x):
        output = model(x.to(next(model.parameters())) if x.is_floating_point() else x)
        return getattr(output, "logits", output)

    def train(self, model, x, y, steps=40, rate=0.02, loss=functional.cross_entropy):
        """Weight decay makes the forgetting as thorough as it is in large networks."""
        trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
        optimizer = torch.optim.Adam(trainable, rate, weight_decay=0.01)
        for _ in range(steps):
            optimizer.zero_grad()
            scores = self.scores(model, x)
            loss(scores, y.to(scores.device)).backward()
            optimizer.step()

    @torch.no_grad()
    def accuracy(self, model, x, y):
        return float((self.scores(model.eval(), x).argmax(1).cpu() == y).float().mean())

    def forget(self, model, memory=None, shape=(16,), **training):
        memory = memory or sw.Memory()
        for classes in ([0, 1], [2, 3]):
            data = self.samples(classes, shape=shape)
            self.train(model, *data, **training)
            memory.observe(model, data)
        return memory

    def weights(self, model):
        return {name: value.tolist() for name, value in model.state_dict().items()}


@pytest.fixture
def school():
    torch.manual_seed(0)
    return School()


@pytest.fixture
def forgetful(school):
    """A model that has forgotten classes 0 and 1, and its memory."""
    model = school.perceptron()
    memory = school.forget(model)
    assert school.accuracy(model, *school.samples(seed=1)) < 0.7
    return model, memory


@pytest.fixture
def nap():
    """A short night, for tests that are not about accuracy."""
    return [sw.DreamReplay(steps=60)]
