"""The continual settings, with a pretrained transformer in place of `network`."""

from pydantic import PositiveFloat, PositiveInt

from slowwave.experiments.continual.settings import ContinualSettings


class FineTuningSettings(ContinualSettings):
    pretrained: str = "facebook/dinov2-small"
    """The hub name or folder of a DINOv2 model."""
    trained_blocks: PositiveInt = 2
    """How many blocks, from the top, are trained with the head. The rest are frozen and cached."""
    train_per_class: PositiveInt | None = None
    """Use only the first so many training images of each class."""
    test_per_class: PositiveInt | None = None
    """Score on only the first so many of each class."""
    head_learning_rate: PositiveFloat = 0.001
    """That of the new head. `training.learning_rate` is the blocks'."""
    naps: PositiveInt = 150
    """Naps a night of `tuned-spike-replay`."""
