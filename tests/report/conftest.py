import pytest

from slowwave.experiments.results.published import Published
from slowwave.experiments.results.tables import CellResults, Results, StoredRun


@pytest.fixture
def cell():
    """A cell with one run for each accuracy. Keywords are its settings."""

    def make(method, *accuracies, published=None, summary=None, details=None, **settings):
        runs = [
            StoredRun(None, "", seed, accuracy, 0, summary or {}, details or {}, {})
            for seed, accuracy in enumerate(accuracies)
        ]
        figure = published and Published(
            "replay-paper", "1", "", method, "", published, None, False
        )
        return CellResults(method, settings, figure, set(range(len(runs) or 1)), runs)

    return make


@pytest.fixture
def experiment():
    return lambda protocol, *cells: Results("trial", protocol, "", "", list(cells), [])
