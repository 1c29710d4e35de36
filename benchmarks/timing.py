"""What the benchmarks share: timing side by side, peak memory, and a Markdown table."""

import os
import subprocess
import sys
import time
from itertools import chain


def best_seconds(*jobs, rounds=3):
    """The best time of each job. They take turns, so that a slow moment hits all of them."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def run_python(*arguments):
    """Run Python in a new process, and return its seconds and its peak memory in megabytes.

    A child starts from its parent's peak, so call this before importing or loading much.
    """
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), process.args)
    return time.perf_counter() - start, megabytes(usage)


def megabytes(usage):
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
