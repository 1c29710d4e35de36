"""The settings of a Forward-Forward experiment. Its methods are the rules."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from slowwave.experiments.config.settings import DataSettings

PAPER_REPEATS = 50
QUICK_EPOCHS = 100


class ForwardForwardSettings(DataSettings):
    budget: Literal["quick", "paper", "custom"] = "quick"
    """`paper` is `paper_epochs` at 50 repeats; `quick` is at most 100 epochs at 1 repeat."""
    paper_epochs: PositiveInt = QUICK_EPOCHS
    """The epochs of the table that is reproduced."""
    epochs: PositiveInt = Field(default=0, validate_default=False)
    """By default the budget's. Any other number makes the budget `custom`."""
    repeats: PositiveInt = Field(default=0, validate_default=False)
    """A layer's updates on each batch. As with `epochs`, by default the budget's."""
    awake: PositiveInt = 1
    """Positive batches in a row."""
    asleep: NonNegativeInt = 1
    """Negative batches in a row."""
    unseparated: bool = False
    """Take a positive and a negative batch in every update, in place of phases."""
    breaks: bool = False
    """Run every second epoch at `awake = 1`."""
    breaks_change_rate: bool = True
    """Whether the positive rate, and the `weighted` rule's alpha, follow `awake` in a break."""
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
        spent = {"epochs": self.epochs or epochs, "repeats": self.repeats or repeats}
        as_named = spent == {"epochs": epochs, "repeats": repeats}
        # Frozen to users, but not yet handed to any.
        self.__dict__.update(spent, budget=self.budget if as_named else "custom")
        return self

    @model_validator(mode="after")
    def _has_one_schedule(self) -> Self:
        if self.unseparated and (self.awake, self.asleep, self.breaks) != (1, 1, False):
            raise ValueError("An unseparated run has no `awake`, `asleep` or `breaks`.")
        return self
