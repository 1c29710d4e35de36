"""Finding the published figure that a run corresponds to."""

from slowwave.experiments.forward_forward.settings import ForwardForwardSettings
from slowwave.experiments.results.published import Published
from slowwave.forward_forward import Rule, Weighted
from slowwave.forward_forward.rules.base import PAPER_WIDTHS


def matches(figure: Published, method: str, rule: Rule, settings: ForwardForwardSettings) -> bool:
    """Whether the run has every setting that the figure states. Budgets may differ."""
    # Tables 2 and 3 name their rows by activation, and Table 7 names no rule.
    names = {method, "unstated", rule.activation} if method == "optimal" else {method}
    if figure.dataset != settings.data or figure.method not in names or settings.waking_negatives:
        return False
    ours = {f"negatives={settings.negatives}", f"epochs={settings.paper_epochs}"}
    if settings.unseparated:
        ours.add("unseparated")
    else:
        breaks = "yes" if settings.breaks else "no"
        ours |= {f"awake={settings.awake}", f"asleep={settings.asleep}", f"breaks={breaks}"}
    thresholds = rule.thresholds_for(len(rule.widths or PAPER_WIDTHS))
    ours.add("thresholds=" + "/".join(map(str, thresholds)))
    if isinstance(rule, Weighted):
        alpha = "1/awake" if rule.alpha is None else f"{rule.alpha:g}"
        ours |= {f"alpha={alpha}", f"beta={rule.beta:g}"}
    return ours.issuperset(figure.setting.split())
