"""Share tasks among threads that belong to one call, so nothing outlives it or a fork."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from numba import config

from slowwave.spiking.arrays import whole_number


def default_threads() -> int:
    """The cores that this process may use, capped by NUMBA_NUM_THREADS and OMP_NUM_THREADS."""
    limits = (os.environ.get(name, "") for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"))
    caps = [int(limit) for limit in limits if limit.isdecimal() and int(limit)]
    return min([config.NUMBA_DEFAULT_NUM_THREADS, *caps])


class Team(ThreadPoolExecutor):
    """The calling thread and its helpers, which start when first needed."""

    def __init__(self, threads: int | None) -> None:
        self.size = default_threads() if threads is None else whole_number("threads", threads, 1)
        super().__init__(self.size, "slowwave")

    def share(self, task: Callable[[int], None], count: int, *, worthwhile: bool) -> None:
        """Run `task(0)` to `task(count - 1)`. An error or Ctrl-C drops those not yet begun."""
        waiting = iter(range(count))

        def work() -> None:
            try:
                for index in waiting:
                    task(index)
            finally:
                deque(waiting, maxlen=0)

        helpers = [self.submit(work) for _ in range(min(self.size, count) - 1 if worthwhile else 0)]
        work()
        for helper in helpers:
            helper.result()
