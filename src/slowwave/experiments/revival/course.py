"""Courses that are examined only around their last night."""

from typing import Any

import numpy as np
from sklearn.linear_model import RidgeClassifier

from slowwave.data.samples import concatenate
from slowwave.experiments.continual.loop import Course
from slowwave.experiments.continual.method import Task
from slowwave.experiments.continual.networks import layer_outputs
from slowwave.experiments.protocol import Outcome

PROBE_TRAINING_PER_TASK = 1000
PROBE_TEST_SAMPLES = 4000


class FinalsOnly(Course):
    def examine(self, task: Task) -> dict[str, Any]:
        return super().examine(task) if self.is_last(task) else {}

    def outcome(self) -> Outcome:
        last = self.days[-1]
        summary = {
            "old_tasks": float(np.mean(last["after"]["by_task"][:-1])),
            "last_task": last["after"]["by_task"][-1],
            "reads_old_data": any(method.reads_old_data for method in self.methods),
        }
        details = {
            "nights": [day["night"] for day in self.days],
            **{f"probes_{when}": last[when].get("probes") for when in ("before", "after")},
        }
        return Outcome(last["after"]["accuracy"], summary, details)


class Probed(FinalsOnly):
    """Also asks how well a linear readout can tell the old classes apart: from the input, and
    from each hidden layer. The probes read old data, and change nothing in the network."""

    def examine(self, task: Task) -> dict[str, Any]:
        scores = super().examine(task)
        if self.is_last(task):
            train = concatenate(old.take(slice(PROBE_TRAINING_PER_TASK)) for old in task.earlier)
            test = self.curriculum.test.of_classes(np.unique(train.y).tolist(), PROBE_TEST_SAMPLES)
            fitted_on, scored_on = (
                [part.x, *(h.cpu().numpy() for h in layer_outputs(self.network, part.x)[:-1])]
                for part in (train, test)
            )
            scores["probes"] = []
            for seen, unseen in zip(fitted_on, scored_on, strict=True):
                # The penalty follows the layer's scale, which a night may change.
                probe = RidgeClassifier(alpha=float(seen.var(axis=0).sum()) + 1e-9)
                scores["probes"].append(100 * probe.fit(seen, train.y).score(unseen, test.y))
        return scores
