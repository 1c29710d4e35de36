"""What a report opens with: who won, by how much, and whether that agrees with the paper."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from slowwave.experiments.about import Role, about
from slowwave.experiments.results.tables import CellResults, Results
from slowwave.report import measures
from slowwave.report.naming import Names, grouped

MAX_CONDITIONS = 8
MAX_NAMED = 3
TIE = 0.05  # Less would be printed as 0.0 points.
BEST_OF = {
    Role.SLOWWAVE: "Of slowwave's own",
    Role.PAPER: "From the paper",
    Role.RIVAL: "Of the rivals",
    Role.CONTROL: "Of the controls",
    Role.LOWER_BOUND: "As the lower bound",
    Role.UPPER_BOUND: "As the upper bound",
}

Cells = Sequence[CellResults]


@dataclass(frozen=True)
class Answer:
    headline: str
    details: Sequence[str] = ()
    paper: str = ""


def _span(values: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{value:.1f}" for value in (min(values), max(values))))


class Judge:
    """Ranks the cells of each condition. An upper bound does not compete."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.names = Names(results)
        self.measure = measures.measures(results)[0]
        self.finished = [cell for cell in results.cells if cell.runs]
        self.groups = self.names.by_condition(self.finished)
        methods = {cell.method for cell in results.cells}
        self.roles = {method: about(results.protocol, method).role for method in methods}

    def answer(self) -> Answer:
        if not self.finished:
            return Answer("No run has finished yet.")
        if len(self.groups) == 1:
            ((condition, cells),) = self.groups.items()
            headline = self._standing(condition, cells, self._introduced)
            details = list(self._best_of_each_role(cells))
        else:
            headline = self._tally()
            shown = list(self.groups.items())[:MAX_CONDITIONS]
            details = [self._standing(*group, self._named) for group in shown]
            if more := len(self.groups) - len(shown):
                details.append(f"The table has {more:,} more.")
        if single := sum(len(cell.runs) == 1 for cell in self.finished):
            which = "Each figure is" if single == len(self.finished) else "Some figures are"
            details.append(f"{which} from one seed, so a small lead may be chance.")
        if missing := sum(len(cell.seeds) - len(cell.runs) for cell in self.results.cells):
            planned = sum(len(cell.seeds) for cell in self.results.cells)
            details.append(f"There is no result for {missing:,} of the {planned:,} planned runs.")
        return Answer(headline, details, " ".join(self._against_the_paper()))

    def _role(self, cell: CellResults) -> Role:
        return self.roles[cell.method]

    def _ranked(self, cells: Cells) -> list[CellResults]:
        field = [cell for cell in cells if self._role(cell) != Role.UPPER_BOUND] or cells
        return sorted(field, key=self.measure.mean, reverse=True)

    def _lead(self, first: CellResults, second: CellResults) -> float:
        return self.measure.mean(first) - self.measure.mean(second)

    def _named(self, cell: CellResults) -> str:
        return self.names.brief(cell, self.names.conditions)

    def _introduced(self, cell: CellResults) -> str:
        role = f" ({self._role(cell)})" if len(set(self.roles.values())) > 1 else ""
        return self._named(cell) + role

    def _figure(self, cell: CellResults) -> str:
        if self.measure is measures.LESSER_SHARE:
            undone, kept = measures.UNDONE.mean(cell), measures.KEPT.mean(cell)
            return f"{undone:.1f}% undone and {kept:.1f}% kept"
        return f"{self.measure.mean(cell):.1f}%"

    def _standing(self, condition: str, cells: Cells, named: Callable[[CellResults], str]) -> str:
        best, *rest = self._ranked(cells)
        name = f"With {condition}, {named(best)}" if condition else named(best)
        figure = self._figure(best)
        if not rest:
            return f"{name} scores {figure}."
        lead, second = self._lead(best, rest[0]), named(rest[0])
        if lead < TIE:
            return f"{name} ties with {second}, at {figure}."
        text = f"{name} is best, at {figure}: {lead:.1f} points ahead of {second}"
        gap = measures.paired_difference(best, rest[0], self.measure)
        if gap and gap.interval and gap.interval[0] <= 0:
            text += ", which is within the spread of the seeds"
        outsider = next((cell for cell in rest if self._role(cell) != self._role(best)), rest[0])
        if outsider is not rest[0]:
            text += f", and {self._lead(best, outsider):.1f} ahead of {named(outsider)}"
        return f"{text}."

    def _best_of_each_role(self, cells: Cells) -> Iterator[str]:
        winner = self._ranked(cells)[0]
        for role, title in BEST_OF.items():
            some = [cell for cell in cells if self._role(cell) == role]
            if some and role != self._role(winner):
                best = max(some, key=lambda cell: ("+" not in cell.method, self.measure.mean(cell)))
                yield f"{title}, {self._named(best)} scores {self._figure(best)}."

    def _tally(self) -> str:
        contests = [
            ranked for cells in self.groups.values() if len(ranked := self._ranked(cells)) > 1
        ]
        if not contests:
            least, *_, most = sorted(self.finished, key=self.measure.mean)
            low, high = (f"{self._figure(c)} for {self.names.brief(c)}" for c in (least, most))
            return f"Scores run from {low} to {high}."
        decided = [ranked for ranked in contests if self._lead(*ranked[:2]) >= TIE]
        if not decided:
            return f"The best methods tie in all {len(contests):,} comparisons."
        wins = grouped(decided, lambda ranked: self._introduced(ranked[0]))
        sentences: list[str] = []
        for name, won in sorted(wins.items(), key=lambda pair: -len(pair[1]))[:MAX_NAMED]:
            among = "" if sentences else f" of {len(contests):,} comparisons"
            sentences.append(f"{name} is best in {len(won):,}{among}, by {self._margins(won)}.")
        if ties := len(contests) - len(decided):
            sentences.append(f"There is a tie in {ties:,}.")
        return " ".join(sentences)

    def _margins(self, won: Sequence[Cells]) -> str:
        """Over the runner-up, and over the best rival too where that is another method."""
        text = f"{_span([self._lead(*ranked[:2]) for ranked in won])} points"
        rivals = [[cell for cell in ranked if self._role(cell) == Role.RIVAL] for ranked in won]
        if not all(rivals):
            return text
        pairs = [(ranked, some[0]) for ranked, some in zip(won, rivals, strict=True)]
        if all(rival is ranked[0] or rival is ranked[1] for ranked, rival in pairs):
            return text
        leads = [self._lead(ranked[0], rival) for ranked, rival in pairs]
        return f"{text}, and {_span(leads)} ahead of the best rival"

    def _against_the_paper(self) -> Iterator[str]:
        theirs = {id(c): c.published.accuracy for c in self.finished if c.published}
        compared = [cell for cell in self.finished if id(cell) in theirs]
        if not compared:
            if self.results.reproduces:
                yield "No published figure matches these runs."
            return
        differing = [cell for cell in compared if not measures.agrees(cell, self.measure)]
        agreeing = len(compared) - len(differing)
        yield f"Our figures agree with the published ones in {agreeing} of {len(compared)} cases."
        if differing:
            off = max(differing, key=lambda cell: abs(self.measure.mean(cell) - theirs[id(cell)]))
            yield (
                f"The furthest off is {self.names.brief(off)}, "
                f"with {self._figure(off)} here and {theirs[id(off)]:.1f}% in the paper."
            )
        winners = [
            (order[0], max(order, key=lambda cell: theirs[id(cell)]))
            for cells in self.names.by_condition(compared).values()
            if len(order := self._ranked(cells)) > 1
        ]
        same = sum(ours is papers for ours, papers in winners)
        if len(winners) == 1:
            ours, papers = map(self._named, winners[0])
            here = "and here too" if same else f"but {ours} here"
            yield f"Among methods with a published figure, {papers} wins in the paper, {here}."
        elif winners:
            yield f"The paper has the same winner in {same} of {len(winners)} comparisons."
        budgets = dict.fromkeys(cell.settings.get("budget", "paper") for cell in compared)
        if others := [budget for budget in budgets if budget != "paper"]:
            yield (
                f"These runs have the {' or '.join(others)} budget and not the paper's, "
                "so a difference does not refute it."
            )
