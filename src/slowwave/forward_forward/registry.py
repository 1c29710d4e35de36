"""Rules and sources of negatives, by name."""

from dataclasses import fields, replace
from typing import Any

from slowwave.core.errors import unknown
from slowwave.forward_forward.negatives import Masks, Negatives, WrongLabel
from slowwave.forward_forward.rules.base import Rule
from slowwave.forward_forward.rules.groups import Groups
from slowwave.forward_forward.rules.homeostatic import Homeostatic
from slowwave.forward_forward.rules.published import Baseline, Caffeine, Optimal, Weighted

RULES: dict[str, Rule] = {
    "baseline": Baseline(),
    "optimal": Optimal(),
    "weighted": Weighted(),
    "caffeine": Caffeine(),
    "homeostatic": Homeostatic(),
    "groups": Groups(),
}


def as_rule(rule: str | Rule, **changes: Any) -> Rule:
    """A rule, or the rule of that name, with some of its settings changed.

    >>> as_rule("caffeine", beta=2.0).beta
    2.0
    """
    if not isinstance(rule, Rule):
        if not (isinstance(rule, str) and rule in RULES):
            raise unknown("rule", rule, RULES)
        rule = RULES[rule]
    known = [field.name for field in fields(rule)]
    for name in changes:
        if name not in known:
            raise unknown(f"{type(rule).__name__} setting", name, known)
    return replace(rule, **changes) if changes else rule


def as_negatives(negatives: str | Negatives, shape: tuple[int, ...] | None = None) -> Negatives:
    """A source of negatives, or the one of that name for samples of this shape."""
    if callable(negatives):
        return negatives
    named: dict[str, Negatives] = {"wrong-label": WrongLabel(), "masks": Masks(shape)}
    if negatives not in named:
        raise unknown("source of negatives", negatives, named)
    return named[negatives]
