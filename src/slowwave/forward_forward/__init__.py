"""Forward-Forward learning, with waking and sleeping phases of any lengths."""

from slowwave.forward_forward.batch import Batch
from slowwave.forward_forward.layer import ACTIVATIONS, Layer
from slowwave.forward_forward.negatives import Masks, Negatives, WrongLabel
from slowwave.forward_forward.network import GroupNetwork, LabelNetwork, Network
from slowwave.forward_forward.registry import RULES, as_negatives, as_rule
from slowwave.forward_forward.rules.base import Response, Rule
from slowwave.forward_forward.rules.groups import Groups
from slowwave.forward_forward.rules.homeostatic import Homeostatic
from slowwave.forward_forward.rules.published import Baseline, Caffeine, Optimal, Weighted
from slowwave.forward_forward.schedule import Alternating, Phase, Schedule, Unseparated
from slowwave.forward_forward.training import Passes, Trainer

__all__ = [
    "ACTIVATIONS",
    "RULES",
    "Alternating",
    "Baseline",
    "Batch",
    "Caffeine",
    "GroupNetwork",
    "Groups",
    "Homeostatic",
    "LabelNetwork",
    "Layer",
    "Masks",
    "Negatives",
    "Network",
    "Optimal",
    "Passes",
    "Phase",
    "Response",
    "Rule",
    "Schedule",
    "Trainer",
    "Unseparated",
    "Weighted",
    "WrongLabel",
    "as_negatives",
    "as_rule",
]
