"""Share tasks among threads that belong to one call, so nothing outlives it or a fork."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from numba import config

from slowwave.core.checks import whole_number

Task = TypeVar("Task")
Result = TypeVar("Result")


def default_threads() -> int:
    """The cores that this process may use, capped by NUMBA_NUM_THREADS and OMP_NUM_THREADS."""
    limits = (os.environ.get(name, "") for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"))
    caps = [int(limit) for limit in limits if limit.isdecimal() and int(limit)]
    cores: int = config.NUMBA_DEFAULT_NUM_THREADS  # type: ignore[attr-defined]
    return min([cores, *caps])


class Team(ThreadPoolExecutor):
    """The calling thread and its helpers, which start when first needed."""

    def __init__(self, threads: int | None) -> None:
        self.size = default_threads() if threads is None else whole_number("threads", threads)
        super().__init__(self.size, "slowwave")

    def share(
        self, run: Callable[[Task], Result], tasks: Sequence[Task], *, worthwhile: bool
    ) -> list[Result]:
        """`[run(task) for task in tasks]`. An error or Ctrl-C drops the tasks not yet begun."""
        waiting = enumerate(tasks)
        results: dict[int, Result] = {}

        def work() -> None:
            for index, task in waiting:
                results[index] = run(task)

        try:
            workers = min(self.size, len(tasks)) if worthwhile else 1
            helpers = [self.submit(work) for _ in range(workers - 1)]
            work()
        finally:
            deque(waiting, maxlen=0)
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return [results[index] for index in range(len(tasks))]


ALONE = Team(1)
