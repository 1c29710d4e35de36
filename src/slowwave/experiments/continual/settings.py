"""The settings of a continual-learning experiment. The defaults are the 2022 paper's on MNIST."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from slowwave.experiments.config.settings import DataSettings, Settings

Width = Annotated[int, Field(ge=1, le=16_384)]
FINE_TUNING = {"pretrained", "trained_blocks", "head_learning_rate"}
RECORDED_WITH_FINE_TUNING = {*FINE_TUNING, "train_per_class", "test_per_class", "naps"}
RECORDED_IF_CHANGED = {"probes", "classes_per_task", "lora_rank", "kernel"}


class NetworkSettings(Settings):
    kind: Literal["paper", "plain", "convolutional"] = "paper"
    """`paper` has no biases; `plain` has; `convolutional` puts two convolutions before `plain`."""
    hidden: list[Width] = Field(default=[1200, 1200], max_length=32)
    """The widths of the hidden layers."""
    dropout: float = Field(default=0.25, ge=0, lt=1)
    """The share of hidden units masked in training, with no rescaling."""
    initial_weight: PositiveFloat = 0.01
    """A `paper` network starts uniform within this of 0; the others start as in PyTorch."""


class TrainingSettings(Settings):
    epochs: PositiveInt = 2
    """Passes over each task."""
    batch_size: PositiveInt = 100
    """Samples per update."""
    loss: Literal["squared", "cross-entropy"] = "squared"
    """`squared` passes `target - relu(output)` back as if the output were linear."""
    optimiser: Literal["sgd", "adam"] = "sgd"
    """SGD keeps its velocity across tasks; Adam starts anew with each."""
    learning_rate: PositiveFloat = 0.1
    """The optimiser's step size."""
    momentum: float = Field(default=0.5, ge=0, lt=1)
    """For SGD."""


class SpikeReplaySettings(Settings):
    input_rate: float = Field(default=239.515363, gt=0, le=500)
    """Spikes a second of an input whose mean is 1."""
    window: PositiveInt | None = 11
    """The side of the square that is live at each step; ignored where inputs are not images."""
    shuffled: bool = False
    """Move the mean's values to other inputs, as a control."""
    gain: PositiveFloat = 55.882454
    """The factor on every layer's scale."""
    thresholds: list[PositiveFloat] = [14.548273, 44.560317, 38.046326]
    """One for each fully connected layer."""
    decay: float = Field(default=0.999, ge=0, le=1)
    """The share of a potential that is left after a step."""
    inc: NonNegativeFloat = 0.032064
    """The step up of a connection whose input fired with the neuron."""
    dec: NonNegativeFloat = 0.003344
    """The step down of one whose input did not."""
    pseudocode: bool = False
    """Follow the paper's Algorithm 1, with no gate and no decay."""
    steps: PositiveInt = 15_000
    """The length of the first night."""
    more_steps: NonNegativeInt = 5_000
    """How much longer each night is than the one before."""
    calibration: Literal["current-task", "tasks-so-far", "first-task"] = "current-task"
    """Whose activations set the scales. `tasks-so-far`, the authors' choice, reads old data.
    `first-task` keeps the first night's scales and mean input."""


class RehearsalSettings(Settings):
    share: float = Field(default=0.0075, gt=0, le=1)
    """The share of each task's samples that `rehearsal` stores."""
    weight: float = Field(default=1.0, gt=0, le=10)
    """How often a stored class is drawn, against 1 for a class of the current task."""


class MemorySettings(Settings):
    bytes: PositiveInt = 2_000_000
    """The budget of `sleep`, `tuned-spike-replay` and `equal-bytes-rehearsal`."""


class PenaltySettings(Settings):
    ewc: NonNegativeFloat = 30.0
    """The strength of elastic weight consolidation."""
    si: NonNegativeFloat = 3.0
    """The strength of synaptic intelligence."""


class KernelSettings(Settings):
    features: Width = 5000
    """How many random Fourier features `kernel-lda` has."""
    gamma: PositiveFloat = 0.1
    """Its kernel is `exp(-gamma * distance^2 / v)`, with `v` the first task's total variance."""
    shrinkage: PositiveFloat = 0.1
    """What it adds to each variance, as a share of their mean."""


class ContinualSettings(DataSettings):
    tasks: list[Annotated[list[str | int], Field(min_length=1)]] | None = Field(
        default=None, min_length=1
    )
    """The classes of each task, by label. Without it, classes come in order."""
    classes_per_task: PositiveInt = 2
    """How many classes make a task, where `tasks` is left out."""
    shuffle_classes: bool = False
    """Let the seed decide which class takes which place in the tasks."""
    then: list[str] = []
    """Further public data sets on the same outputs. Each set, `data` too, is then one task."""
    samples_per_task: PositiveInt | None = None
    """Train on only the first so many of each task. `joint` always has them all."""
    train_per_class: PositiveInt | None = None
    """Use only the first so many training samples of each class."""
    test_per_class: PositiveInt | None = None
    """Score on only the first so many of each class."""
    divide_by_maximum: bool = False
    """Divide inputs by the largest magnitude in the first task, as the paper does with features."""
    network: NetworkSettings = NetworkSettings()
    training: TrainingSettings = TrainingSettings()
    spike_replay: SpikeReplaySettings = SpikeReplaySettings()
    rehearsal: RehearsalSettings = RehearsalSettings()
    memory: MemorySettings = MemorySettings()
    penalty: PenaltySettings = PenaltySettings()
    kernel: KernelSettings = KernelSettings()
    naps: PositiveInt = 150
    """Naps a night of `tuned-spike-replay`."""
    probes: bool = False
    """Score only around the last night, and fit a linear probe to each layer there."""
    pretrained: str | None = None
    """The hub name or folder of a model to fine-tune in place of `network`: DINOv2 for images,
    or a text encoder."""
    trained_blocks: PositiveInt = 2
    """How many of DINOv2's blocks, from the top, are trained. The rest are frozen and cached."""
    lora_rank: int = Field(default=0, ge=0, le=256)
    """The rank of LoRA adapters on a text encoder's linear layers. With 0, all of it is trained."""
    head_learning_rate: PositiveFloat = 0.001
    """That of the new head. `training.learning_rate` is the pretrained model's."""
    options: dict[str, bool | int | float | str] = {}
    """Free settings for a method of your own."""

    def unrecorded(self) -> set[str]:
        optional = {*RECORDED_IF_CHANGED, *(() if self.pretrained else RECORDED_WITH_FINE_TUNING)}
        return optional - self.model_dump(exclude_defaults=True).keys()
