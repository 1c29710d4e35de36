from slowwave.experiments.continual.method import Method


class Shrink(Method):
    def night(self, task):
        factor = self.settings.options.get("factor", 0.9)
        for parameter in self.network.parameters():
            parameter.detach().mul_(factor)
        return {"factor": factor}

from slowwave.experiments.experiment import load_experiment
from slowwave.experiments.runner import run_experiment

experiment = load_experiment("demo").with_changes({"methods": ["joint"], "training.epochs": 3})
results, errors = run_experiment(experiment, "runs/digits")
print(results.cells[0].mean)
