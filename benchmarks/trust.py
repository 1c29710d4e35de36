"""Does a night do what its report says? Real accuracy and log loss, beside joint training.

    python benchmarks/trust.py [--seeds 3] [--validation] [CASE ...]

Each case of `trust_cases.py` is taught task by task, with `observe` and `sleep` after each.
"Before" and "after" are those of the last night, on held-out data.
"""

import argparse
import warnings
from collections import Counter

import numpy as np
import torch
import trust_cases as cases
from timing import print_table
from trust_cases import marks

import slowwave as sw


def run(case, seed):
    torch.manual_seed(seed)
    model, memory, costs = case.build(), sw.Memory(budget=case.budget), []
    for index, task in enumerate(case.tasks):
        so_far, last = cases.joined(*case.tasks[: index + 1]), task is case.tasks[-1]
        ((last and case.last_teach) or case.teach)(model, so_far if case.cumulative else task)
        if index < case.unobserved:
            continue
        if last:
            case.before_last(memory)
        memory.observe(model, task)
        test = case.test if last else cases.rows(case.test, torch.isin(case.test[1], so_far[1]))
        before = marks(model, *test)
        report = sw.sleep(model, memory, seed=seed)
        after = marks(model, *test)
        costs.append(before[0] - after[0])
    joint = case.build()
    case.teach(joint, case.joint_data or cases.joined(*case.tasks))
    watched = [
        [marks(m, *cases.rows(case.test, rows))[0] for m in (model, joint)]
        for rows in case.watched.values()
    ]
    return np.array([before, after, marks(joint, *case.test)]), max(costs), report.status, watched


def row(name, seeds):
    case = cases.CASES[name]()
    figures, costs, statuses, watched = zip(
        *(run(case, seed) for seed in range(seeds)), strict=True
    )
    mean, spread = np.mean(figures, 0), np.std(figures, 0, ddof=seeds > 1)
    shortfalls = [one[2, 0] - one[1, 0] for one in figures]
    wrong = sum(
        gap < 1.5 if status == "damaged" else gap > 5
        for gap, status in zip(shortfalls, statuses, strict=True)
    )
    parts = zip(case.watched, np.mean(watched, 0), strict=True)
    return [
        name,
        *(f"{m:.1f} ± {s:.1f}" for m, s in zip(mean[:, 0], spread[:, 0], strict=True)),
        " / ".join(f"{loss:.3f}" for loss in mean[:, 1]),
        ", ".join(f"{count} {status}" for status, count in Counter(statuses).items()),
        f"{max(0, *costs):.2f}",
        wrong,
        "; ".join(f"{part} {ours:.1f} ({joint:.1f})" for part, (ours, joint) in parts),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*", default=list(cases.CASES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--validation", action="store_true")
    options = parser.parse_args()
    cases.VALIDATION = options.validation
    warnings.simplefilter("ignore", sw.SleepWarning)
    header = ["Case", "Before", "After", "Joint", "Log loss: before / after / joint", "Status"]
    header += ["Worst cost of a night", "Wrong statuses", "Parts (joint)"]
    print_table(
        "A night beside joint training",
        header,
        (row(name, options.seeds) for name in options.cases),
    )
