"""Tables of the runs of benchmarks/trained_backbones.py."""

import json

import numpy as np
from reference_parts import markdown
from result_parts import RESULTS


def _runs(case, *ways):
    lines = (RESULTS / "trained-backbones.jsonl").read_text().splitlines()
    return [run for run in map(json.loads, lines) if run["case"] == case and run["way"] in ways]


def _figure(runs):
    values = [run["accuracy"] for run in runs]
    if len(values) < 2:
        return f"{values[0]:.1f} (1 seed)" if values else "not run"
    return f"{np.mean(values):.1f} ± {np.std(values, ddof=1):.1f} ({len(values)} seeds)"


def backbone_accuracy(*cases):
    ways = {
        "sequential": "No sleep",
        "sleep": "`Memory()`",
        "protected": "`Memory.of(pretrained)`",
        "frozen": "Frozen, with sleep",
        "joint": "Joint training",
    }
    rows = [[f"`{case}`", *(_figure(_runs(case, way)) for way in ways)] for case in cases]
    return markdown(["Case", *ways.values()], rows)


def backbone_cost(*cases):
    parts, rows = ("train", "observe", "sleep"), []
    for case in cases:
        runs = _runs(case, "sleep", "protected")
        seconds = [np.mean([run["seconds"][part] for run in runs]) for part in parts]
        peaks = [max(run.get("megabytes", {}).get(part, 0) for run in runs) for part in parts]
        costs = [
            f"{time:.0f} s" + f", {peak / 1000:.1f} GB" * bool(peak)
            for time, peak in zip(seconds, peaks, strict=True)
        ]
        copy, whole = runs[0]["backbone_bytes"], runs[0]["bytes"]
        rows.append([f"`{case}`", *costs, f"{(whole - copy) / 1e6:.1f} MB", f"{copy / 1e6:.1f} MB"])
    return markdown(["Case", "Training", "`observe`", "`sleep`", "Statistics", "Copy"], rows)


def inherited_accuracy():
    given = {
        "none": "The weights alone",
        "old": "1,500 unlabelled queries of the old intents",
        "all": "1,500 unlabelled queries of all 77 intents",
    }
    rows = [[text, _figure(_runs("inherited", way))] for way, text in given.items()]
    return markdown(["`Memory.of` is given", "Accuracy"], rows)
