"""Classifiers made of sums over each class: no network, and nothing to forget."""

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from slowwave.experiments.continual.method import Method, Task

Matrix = NDArray[np.float64]


class NearestMean(Method):
    """Keeps a sum and a count per class, and answers with the class whose mean is nearest."""

    trains_network = False

    def remember(self, task: Task) -> None:
        self.add(self.features(task.samples.x), task.samples.y)

    def features(self, x: NDArray[np.float32]) -> Matrix:
        return x.astype(np.float64)

    def add(self, x: Matrix, y: NDArray[np.int64]) -> None:
        for label in np.unique(y):
            rows = x[y == label]
            sum_and_count = np.append(rows.sum(axis=0), len(rows))
            self.kept[f"{label}"] = self.kept.get(f"{label}", 0) + sum_and_count

    def boundaries(self, means: Matrix, counts: Matrix) -> tuple[Matrix, Matrix]:
        """Each class's direction as a column, and the logarithm of its prior."""
        return means.T, np.zeros(len(means))

    def predict(self, x: NDArray[np.float32]) -> NDArray[np.int64]:
        labels = np.array(sorted(int(name) for name in self.kept if name.isdecimal()))
        totals = np.array([self.kept[f"{label}"] for label in labels])
        means = totals[:, :-1] / totals[:, -1:]
        directions, priors = self.boundaries(means, totals[:, -1])
        offsets = priors - np.einsum("cf,fc->c", means, directions) / 2
        best: NDArray[np.int64] = labels[(self.features(x) @ directions + offsets).argmax(axis=1)]
        return best


class Discriminant(NearestMean):
    """Linear discriminant analysis. It also keeps one matrix of second moments for all classes."""

    def shrinkage(self) -> float:
        return 1e-3

    def add(self, x: Matrix, y: NDArray[np.int64]) -> None:
        self.kept["moments"] = self.kept.get("moments", 0) + x.T @ x
        super().add(x, y)

    def boundaries(self, means: Matrix, counts: Matrix) -> tuple[Matrix, Matrix]:
        covariance = (self.kept["moments"] - (counts * means.T) @ means) / counts.sum()
        covariance.flat[:: len(covariance) + 1] += self.shrinkage() * covariance.diagonal().mean()
        factor = scipy.linalg.cho_factor(covariance.T, overwrite_a=True)
        return scipy.linalg.cho_solve(factor, means.T), np.log(counts)


class KernelDiscriminant(Discriminant):
    """The same on random Fourier features, which stand for a Gaussian kernel."""

    def shrinkage(self) -> float:
        return self.settings.kernel.shrinkage

    def remember(self, task: Task) -> None:
        if not self.kept:
            variance = task.samples.x.var(axis=0).sum()
            self.kept["seed_and_variance"] = np.array([task.seed, variance], np.float64)
        super().remember(task)

    def features(self, x: NDArray[np.float32]) -> Matrix:
        from sklearn.kernel_approximation import RBFSampler

        kernel, (seed, variance) = self.settings.kernel, self.kept["seed_and_variance"]
        waves = RBFSampler(
            gamma=kernel.gamma / variance, n_components=kernel.features, random_state=int(seed)
        )
        return super().features(waves.fit_transform(x))
