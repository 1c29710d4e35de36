"""The settings of the four pictures. The defaults are those of the published runs."""

from pydantic import Field

from slowwave.experiments.config.settings import Settings

LIT_CELLS = 16


class LessonSettings(Settings):
    """How one pair of pictures is taught."""

    learning_rate: float = Field(default=0.1, gt=0, le=10)
    """The size of a step of plain gradient descent."""
    updates: int = Field(default=4, ge=0, le=1000)
    """Each update sees both pictures."""


class NightSettings(Settings):
    """The one night, after the second lesson."""

    steps: int = Field(default=30_000, ge=0, le=100_000_000)
    """The length of the night."""
    input_rate: float = Field(default=64, ge=0, le=500)
    """In hertz, for a cell that is lit in all four pictures."""
    gain: float = Field(default=4.25, gt=0, le=1000)
    """The layer's scale, times its largest weight or softmax output."""
    threshold: float = Field(default=1.045, gt=0, le=1000)
    """The potential at which an output fires."""
    decay: float = Field(default=0.999, ge=0, le=1)
    """The share of a potential that is left after a step."""
    inc: float = Field(default=0.0035, ge=0, le=1)
    """What a connection gains when both its ends fire."""
    dec: float = Field(default=0.0002, ge=0, le=1)
    """What it loses when the output fires alone."""
    gated: bool = True
    """`false`, with `decay = 1`, is the paper's pseudocode."""
    shuffled: bool = False
    """Move the mean picture's values to random cells."""


class PatchesSettings(Settings):
    """Four pictures of 10 x 10 cells, taught in two pairs to one layer without biases."""

    overlap: int = Field(default=13, ge=0, le=LIT_CELLS)
    """How many of a picture's 16 lit cells are shared by all four."""
    first: LessonSettings = LessonSettings()
    """The lesson on A and B."""
    second: LessonSettings = LessonSettings()
    """The lesson on C and D."""
    night: NightSettings = NightSettings()
