import pytest
import torch
from torch import nn
from torch.utils.data import TensorDataset

from slowwave import Memory
from slowwave.core.errors import InputError
from slowwave.data import sets

pytest.importorskip("avalanche", reason="Avalanche has its own environment: make test-avalanche")

from avalanche.benchmarks import nc_benchmark
from avalanche.evaluation.metrics import accuracy_metrics
from avalanche.models import IncrementalClassifier, MTSimpleMLP
from avalanche.training import Naive
from avalanche.training.plugins import EvaluationPlugin, ReplayPlugin

from slowwave.integrations.avalanche import SleepPlugin

DIGITS = sets.load("digits")


def benchmark():
    parts = []
    for samples in (DIGITS.train, DIGITS.test):
        parts.append(TensorDataset(*map(torch.from_numpy, samples)))
        parts[-1].targets = samples.y.tolist()
    # Shuffled classes leave gaps in the head, which it masks.
    return nc_benchmark(*parts, n_experiences=5, task_labels=False, seed=1)


def final_accuracy(model, plugins):
    strategy = Naive(
        model=model,
        optimizer=torch.optim.Adam(model.parameters(), 0.01),
        criterion=nn.CrossEntropyLoss(),
        train_mb_size=32,
        train_epochs=5,
        eval_mb_size=256,
        plugins=plugins,
        evaluator=EvaluationPlugin(accuracy_metrics(stream=True), loggers=[]),
    )
    streams = benchmark()
    for experience in streams.train_stream:
        strategy.train(experience)
    [accuracy] = strategy.eval(streams.test_stream).values()
    return accuracy


def network(head=IncrementalClassifier):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(64, 100), nn.ReLU(), head(100))


@pytest.mark.parametrize("head", [IncrementalClassifier, lambda inputs: nn.Linear(inputs, 10)])
def test_sleep_keeps_what_the_naive_strategy_forgets(head):
    plugin = SleepPlugin()
    assert final_accuracy(network(head), []) < 0.4
    assert final_accuracy(network(head), [plugin]) > 0.9
    assert [len(report.classes) for report in plugin.reports] == [2, 4, 6, 8, 10]


def test_memory_at_a_growing_head():
    model = network()
    model[0].requires_grad_(False)
    assert final_accuracy(model, [SleepPlugin(Memory(at="2"))]) > 0.8


def test_what_another_plugin_replays_is_not_observed_again():
    plugin = SleepPlugin()
    assert final_accuracy(network(), [ReplayPlugin(mem_size=20), plugin]) > 0.85
    assert sum(plugin.memory.counts.values()) == len(DIGITS.train.y)


def test_a_model_with_a_head_for_each_task_is_refused():
    with pytest.raises(InputError, match="MultiTaskModule"):
        final_accuracy(MTSimpleMLP(input_size=64), [SleepPlugin()])
