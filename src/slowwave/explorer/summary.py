"""The page's tables: means over many seeds, which ship in summary.json, beside published ones.

python -m slowwave.explorer.summary results      # write summary.json afresh
"""

import json
import sys
from pathlib import Path
from statistics import fmean

from slowwave.core.storage import write_atomically
from slowwave.experiments.config.plan import plan
from slowwave.experiments.config.settings import flatten
from slowwave.experiments.experiment import load_experiment
from slowwave.experiments.patches.protocol import PROTOCOL
from slowwave.experiments.patches.settings import PatchesSettings
from slowwave.experiments.protocol import Context
from slowwave.experiments.results.published import Published, figures
from slowwave.experiments.results.tables import load_results
from slowwave.explorer.playback import Json

SUMMARY = Path(__file__).with_name("summary.json")
OVERLAPS = range(10, 17)
SEEDS = 100
# The preset of each data set, and its name on the page.
SETS = {
    "mnist": ("split-mnist", "MNIST"),
    "fashion-mnist": ("split-fashion-mnist", "Fashion-MNIST"),
    "cross-modal": ("cross-modal", "MNIST, then Fashion"),
    "cifar-10": ("split-cifar-10", "CIFAR-10"),
}
METHODS = {
    "sequential": "No sleep",
    "spike-replay": "Spike replay",
    "rehearsal": "A few old images",
    "rehearsal+spike-replay": "Old images and spike replay",
    "sleep": "Dream replay",
    "joint": "Everything learned at once",
}


def overlap_table() -> list[Json]:
    ours = _stored()["patches"]
    return [
        {"overlap": overlap}
        | {
            method: {
                "ours": ours[str(overlap)][method],
                "published": _published("patches", method, f"overlap={overlap}"),
            }
            for method in PROTOCOL.methods
        }
        for overlap in OVERLAPS
    ]


def larger_results() -> dict[str, list[Json]]:
    """For each data set, a row per method that either we or the paper have a figure for."""
    ours, tables = _stored(), {}
    for dataset, (preset, title) in SETS.items():
        rows = [
            {
                "name": name,
                "ours": ours[preset].get(method),
                "published": _published(dataset, method),
            }
            for method, name in METHODS.items()
        ]
        tables[title] = [row for row in rows if row["ours"] or row["published"]]
    return tables


def _stored() -> Json:
    summary: Json = json.loads(SUMMARY.read_text(encoding="utf-8"))
    return summary


def _published(dataset: str, method: str, setting: str = "") -> Published | None:
    wanted = dataset, method, setting
    return next((f for f in figures() if (f.dataset, f.method, f.setting) == wanted), None)


def measure_overlap(overlap: int) -> dict[str, float]:
    settings = PatchesSettings(overlap=overlap)
    return {
        method: fmean(PROTOCOL.run(method, settings, s, Context()).accuracy for s in range(SEEDS))
        for method in PROTOCOL.methods
    }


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
    fresh["patches"] = {str(overlap): measure_overlap(overlap) for overlap in OVERLAPS}
    write_atomically(SUMMARY, json.dumps(fresh, indent=1) + "\n")
