"""Linear discriminant analysis: no network, and nothing to forget."""

import numpy as np
from numpy.typing import NDArray

from slowwave.experiments.continual.method import Method, Task

SHRINKAGE = 1e-3


class Discriminant(Method):
    """Keeps a sum and a count per class, and one matrix of second moments for all of them."""

    trains_network = False

    def remember(self, task: Task) -> None:
        x, y = task.samples.x.astype(np.float64), task.samples.y
        self.kept["moments"] = self.kept.get("moments", 0) + x.T @ x
        for label in np.unique(y):
            rows = x[y == label]
            sum_and_count = np.append(rows.sum(axis=0), len(rows))
            self.kept[f"{label}"] = self.kept.get(f"{label}", 0) + sum_and_count

    def predict(self, x: NDArray[np.float32]) -> NDArray[np.int64]:
        labels = np.array(sorted(int(name) for name in self.kept if name.isdecimal()))
        totals = np.array([self.kept[f"{label}"] for label in labels])
        sums, counts = totals[:, :-1], totals[:, -1:]
        means = sums / counts
        covariance = (self.kept["moments"] - sums.T @ means) / counts.sum()
        covariance += SHRINKAGE * covariance.diagonal().mean() * np.eye(len(covariance))
        directions = np.linalg.solve(covariance, means.T)
        offsets = np.log(counts[:, 0]) - np.einsum("cf,fc->c", means, directions) / 2
        predictions: NDArray[np.int64] = labels[(x @ directions + offsets).argmax(axis=1)]
        return predictions
