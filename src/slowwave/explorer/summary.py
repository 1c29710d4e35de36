"""The means of the stored runs, which ship in summary.json so that the page needs no results/.

python -m slowwave.explorer.summary results      # write summary.json afresh
"""

import json
import sys
from pathlib import Path

from slowwave.core.storage import write_atomically
from slowwave.experiments.config.plan import plan
from slowwave.experiments.config.settings import flatten
from slowwave.experiments.experiment import load_experiment
from slowwave.experiments.results.tables import load_results
from slowwave.explorer.playback import Json

SUMMARY = Path(__file__).with_name("summary.json")
# The preset of each data set, and its name on the page.
SETS = {
    "mnist": ("split-mnist", "MNIST"),
    "fashion-mnist": ("split-fashion-mnist", "Fashion-MNIST"),
    "cross-modal": ("cross-modal", "MNIST then Fashion"),
    "cifar-10": ("resnet-cifar-10", "CIFAR-10"),
}
METHODS = {
    "sequential": "No sleep",
    "spike-replay": "Spike replay",
    "rehearsal": "A few old images",
    "rehearsal+spike-replay": "Old images and spike replay",
    "sleep": "Dream replay",
    "joint": "All learned at once",
}


def load_summary() -> Json:
    """Each preset's `{method: {mean, seeds}}`."""
    summary: Json = json.loads(SUMMARY.read_text(encoding="utf-8"))
    return summary


def read_stored_runs(results: Path, preset: str) -> Json:
    """The mean of each method under the preset's own settings."""
    if not (results / preset).is_dir():
        return {}
    planned = plan(load_experiment(preset).with_changes({"methods": list(METHODS)}))
    own = {cell.method: flatten(cell.values) for cell in planned}
    return {
        cell.method: {"mean": round(cell.mean, 2), "seeds": len(cell.runs)}
        for experiment in load_results(results / preset)
        for cell in experiment.cells
        if cell.method in METHODS and cell.mean is not None
        if all(own[cell.method].get(key, value) == value for key, value in cell.settings.items())
    }


if __name__ == "__main__":
    fresh = {preset: read_stored_runs(Path(sys.argv[1]), preset) for preset, _ in SETS.values()}
    write_atomically(SUMMARY, json.dumps(fresh, indent=1) + "\n")
