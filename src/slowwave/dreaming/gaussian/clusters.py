"""Groups of similar samples, known only by their count, centre and covariance."""

from typing import NamedTuple

import torch
from torch import Tensor

from slowwave.dreaming.gaussian.mixture import FEWEST_SAMPLES

K_MEANS_ROUNDS = 12


class Clusters(NamedTuple):
    counts: Tensor
    centres: Tensor
    covariances: Tensor

    def covariance(self) -> Tensor:
        """The covariance of all the clusters' samples together."""
        shares = self.counts.float() / self.counts.sum()
        offsets = self.centres - shares @ self.centres
        return torch.einsum("k,kij->ij", shares, self.covariances) + offsets.T * shares @ offsets

    def moved(self, matrix: Tensor, shift: Tensor) -> "Clusters":
        """The clusters of `samples @ matrix + shift`."""
        centres = self.centres @ matrix + shift
        return Clusters(self.counts, centres, matrix.T @ self.covariances @ matrix)

    def merged(self, most: int, fewest: int = FEWEST_SAMPLES) -> "Clusters":
        """Join neighbours by Ward's rule until `most` are left and none has under `fewest` rows."""
        clusters = self
        while len(clusters.counts) > 1:
            counts, centres, _ = clusters
            too_small = counts < fewest
            if len(counts) <= most and not too_small.any():
                break
            costs = torch.cdist(centres, centres) ** 2 / (1 / counts + 1 / counts[:, None])
            costs.fill_diagonal_(torch.inf)
            if too_small.any():
                costs[~too_small] = torch.inf
            clusters = clusters._joined(*divmod(int(costs.argmin()), len(counts)))
        return clusters

    def resized(self, total: int) -> "Clusters":
        """With counts in the same proportions, and without those that round to none."""
        ends = self.counts.cumsum(0) * total // self.counts.sum()
        counts = ends.diff(prepend=ends.new_zeros(1))
        return Clusters(*(part[counts > 0] for part in self._replace(counts=counts)))

    def _joined(self, one: int, other: int) -> "Clusters":
        pair = Clusters(*(part[[one, other]] for part in self))
        count = pair.counts.sum()
        joined = Clusters(count, pair.counts.float() / count @ pair.centres, pair.covariance())
        rest = [index for index in range(len(self.counts)) if index not in (one, other)]
        parts = zip(self, joined, strict=True)
        return Clusters(*(torch.cat([old[rest], new[None]]) for old, new in parts))


def cluster(points: Tensor, count: int, generator: torch.Generator) -> Clusters:
    """Split rows into at most `count` clusters by k-means."""
    means = points[torch.randperm(len(points), generator=generator)[:count]]
    for _ in range(K_MEANS_ROUNDS if count > 1 else 1):
        nearest = torch.addmm(means.square().sum(1), points, means.T, alpha=-2).min(1).indices
        _, members, counts = torch.unique(nearest, return_inverse=True, return_counts=True)
        means = centres(points, members)
    offsets = torch.split((points - means[members])[members.argsort(stable=True)], counts.tolist())
    return Clusters(counts, means, torch.stack([rows.T @ rows / len(rows) for rows in offsets]))


def centres(rows: Tensor, places: Tensor) -> Tensor:
    """The mean row of each group, where `places` numbers the groups from 0 with no gap."""
    sizes = places.bincount()
    return rows.new_zeros(len(sizes), rows.shape[1]).index_add_(0, places, rows) / sizes[:, None]
