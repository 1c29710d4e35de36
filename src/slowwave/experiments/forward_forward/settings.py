"""The settings of a Forward-Forward experiment. Its methods are the rules."""

from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_serializer, model_validator

from slowwave.experiments.config.settings import DataSettings

PAPER_REPEATS = 50
QUICK_EPOCHS = 100
NARROW_EPOCHS = 200
NARROW = {"narrow": 16, "rows": 64, "stacked": True}
# Runs that use none of these are named without them, and so are found in older folders.
OPTIONAL = {"narrow": None, "rows": None, "stacked": False, "waking_negatives": False}


class ForwardForwardSettings(DataSettings):
    budget: Literal["quick", "narrow", "paper", "custom"] = "quick"
    """How much training a run gets. `paper` is `paper_epochs` at 50 repeats. `narrow` is at most
    200 of them, in a stack, with 16 neurons a layer and 64 rows a batch. `quick` is at most 100
    epochs at 1 repeat."""
    paper_epochs: PositiveInt = QUICK_EPOCHS
    """The epochs of the table that is reproduced."""
    epochs: PositiveInt = Field(default=0, validate_default=False)
    """Passes over the data. By default the budget's: any other number makes it `custom`."""
    repeats: PositiveInt = Field(default=0, validate_default=False)
    """A layer's updates on each batch. As with `epochs`, by default the budget's."""
    narrow: PositiveInt | None = None
    """Train layers of this many neurons, scaled to stand in for the rule's own."""
    rows: PositiveInt | None = None
    """Learn from only this many rows of each batch. An epoch keeps its number of batches."""
    stacked: bool = False
    """Train runs of the published rules together, in compiled code."""
    precision: Literal["bfloat16", "float32"] = "bfloat16"
    """Of the matrix products in a stack. All else, and a device without bfloat16, uses float32."""
    awake: PositiveInt = 1
    """How many batches of positive (real) data come in a row, before the network sleeps."""
    asleep: NonNegativeInt = 1
    """How many batches of negative (made-up) data come in a row, before it wakes."""
    unseparated: bool = False
    """Take a positive and a negative batch in every update, in place of phases."""
    breaks: bool = False
    """Run every second epoch at `awake = 1`."""
    breaks_change_rate: bool = True
    """Whether the positive rate, and the `weighted` rule's alpha, follow `awake` in a break."""
    waking_negatives: bool = False
    """Learn from a negative batch in every waking update too: the control for a paired rule."""
    negatives: Literal["wrong-label", "masks"] = "wrong-label"
    """A real sample under a wrong label, or two images joined by a mask."""
    label_position: Literal["append", "overwrite"] = "append"
    """`overwrite` is the papers' way: the label replaces the first pixels."""
    rule: dict[str, Any] = {}
    """Changes to the rule's own settings, such as `activation`, `thresholds` or `widths`."""
    scorings: PositiveInt = 10
    """How many times accuracy is measured, at even steps up to the last epoch."""

    @model_validator(mode="after")
    def _spend_the_budget(self) -> Self:
        epochs, repeats = min(self.paper_epochs, QUICK_EPOCHS), 1
        if self.budget == "paper":
            epochs, repeats = self.paper_epochs, PAPER_REPEATS
        elif self.budget == "narrow":
            epochs, repeats = min(self.paper_epochs, NARROW_EPOCHS), PAPER_REPEATS
        named: dict[str, Any] = {"epochs": epochs, "repeats": repeats, "narrow": None, "rows": None}
        named |= NARROW if self.budget == "narrow" else {}
        # Frozen to users, but not yet handed to any.
        self.__dict__.update({k: v for k, v in named.items() if k not in self.model_fields_set})
        if any(getattr(self, key) != named[key] for key in named.keys() - {"stacked"}):
            self.__dict__["budget"] = "custom"
        return self

    @model_serializer(mode="wrap")
    def _without_unused(self, serialise: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        values = serialise(self)
        if all(values.get(key) == unused for key, unused in OPTIONAL.items()):
            return {k: v for k, v in values.items() if k not in (*OPTIONAL, "precision")}
        return values

    @model_validator(mode="after")
    def _has_one_schedule(self) -> Self:
        phases = self.awake, self.asleep, self.breaks, self.waking_negatives
        if self.unseparated and phases != (1, 1, False, False):
            raise ValueError(
                "An unseparated run has no `awake`, `asleep`, `breaks` or `waking_negatives`."
            )
        return self
