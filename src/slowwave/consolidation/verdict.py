"""What every night ends in, whatever the kind of model."""

from collections.abc import Sequence
from typing import Literal, Protocol

Status = Literal["sound", "mended", "damaged"]


class SleepWarning(UserWarning):
    """The model is damaged, and the night could not mend it."""


class _Stage(Protocol):
    @property
    def kept(self) -> bool: ...


class Report:
    """What the reports of all kinds of night share.

    Attributes:
        stages: The stages that ran.
        causes: Why the model is damaged, if it is, each with a remedy.
    """

    stages: Sequence[_Stage]
    causes: Sequence[str]

    @property
    def changed(self) -> bool:
        """Whether the model's weights changed."""
        return any(stage.kept for stage in self.stages)

    @property
    def status(self) -> Status:
        """`sound` if the model needed nothing, `mended` if the night restored it, or `damaged`."""
        return "damaged" if self.causes else "mended" if self.changed else "sound"
