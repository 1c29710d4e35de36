"""The time and peak memory of a whole process that sleeps for up to 10 million steps.

python benchmarks/long_night.py
"""

import os
import tempfile

from timing import print_table, run_python

NIGHT = """
import sys, numpy as np
from slowwave.spiking import Rule, Stimulus, night
random = np.random.default_rng(0)
weights = [random.normal(0, 0.01, s).astype("f4") for s in [(1200, 784), (1200, 1200), (10, 1200)]]
stimulus = Stimulus(np.full((28, 28), 0.22), 240, int(sys.argv[1]), window=11)
night(weights, stimulus, Rule([1] * 3, [3] * 3, 0.999, 0.032, 0.0033))
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        runs = [("1,000, compiling", run_python("-c", NIGHT, 1000))]
        runs += [(f"{n:,}", run_python("-c", NIGHT, n)) for n in (1000, 10**5, 10**6, 10**7)]
    rows = [(name, f"{seconds:.1f}", f"{megabytes:.0f}") for name, (seconds, megabytes) in runs]
    print_table("A whole process, 784-1200-1200-10", ("Steps", "Seconds", "Peak MB"), rows)
