"""Which of an experiment's cells compete, and the fewest settings that tell them apart."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import TypeVar

from slowwave.experiments.about import problem_settings
from slowwave.experiments.results.tables import CellResults, Results, as_text

T = TypeVar("T")


def grouped(items: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def spelled(settings: dict[str, str]) -> str:
    return ", ".join(f"{key}={text}" for key, text in settings.items())


class Names:
    """A cell is named by its method, and by the settings that it has and most cells do not."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.usual: dict[str, str] = {}
        """What holds for a cell unless its name says otherwise."""
        self.conditions: list[str] = []
        """Cells compete if they agree in these. Other settings are part of a cell's method."""
        problem = problem_settings(results.protocol)
        for key in results.shown:
            values = [(cell.method, as_text(cell.settings.get(key))) for cell in results.cells]
            counts = Counter(text for _, text in values)
            swept_in = sum(n > 1 for n in Counter(method for method, _ in set(values)).values())
            if len(counts) > 1 and (key in problem or swept_in > 1):
                self.conditions.append(key)
            commonest, count = counts.most_common(1)[0]
            most = count == len(values) if key in problem else 2 * count > len(values)
            if most and "" not in counts:
                self.usual[key] = commonest
        # The same method and settings make a new cell after the user's code or data has changed.
        twins = grouped(results.cells, lambda cell: repr((cell.method, results.labels(cell))))
        self._versions = {
            id(cell): {"version": f"{number}"}
            for cells in twins.values()
            for number, cell in enumerate(cells, start=1)
            if len(cells) > 1
        }
        self._namesakes = Counter((cell.method, self.condition(cell)) for cell in results.cells)

    def unusual(self, cell: CellResults, without: Collection[str] = ()) -> dict[str, str]:
        return {
            key: text
            for key, text in self.results.labels(cell).items()
            if text and text != self.usual.get(key) and key not in without
        } | self._versions.get(id(cell), {})

    def full(self, cell: CellResults, without: Collection[str] = ()) -> str:
        settings = spelled(self.unusual(cell, without))
        return f"{cell.method} [{settings}]" if settings else cell.method

    def short(self, cell: CellResults) -> str:
        """Its name among the cells of the same condition."""
        return self.full(cell, self.conditions)

    def brief(self, cell: CellResults, without: Collection[str] = ()) -> str:
        """For prose and titles: a method's own settings are named only if it runs with several."""
        if self._namesakes[cell.method, self.condition(cell)] == 1:
            without = [*without, *(key for key in self.results.shown if key not in self.conditions)]
        return self.full(cell, without)

    def condition(self, cell: CellResults) -> str:
        return spelled({k: v for k, v in self.unusual(cell).items() if k in self.conditions})

    def by_condition(self, cells: Iterable[CellResults]) -> dict[str, list[CellResults]]:
        groups = grouped(cells, self.condition)
        unnamed = "the usual settings" if self.conditions else ""
        return {condition or unnamed: group for condition, group in groups.items()}
