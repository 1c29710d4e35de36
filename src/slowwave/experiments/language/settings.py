"""The settings of an experiment on a language model."""

from typing import Annotated, Literal

from pydantic import Field

from slowwave.experiments.config.settings import Settings

TaskName = Literal["e2e", "gsm8k", "clinc150", "banking77", "shakespeare", "quiz"]


class FineTuning(Settings):
    """The fine-tune that every method is measured against."""

    steps: int = Field(default=60, ge=1)
    """Training steps for each task."""
    batch_tokens: int = Field(default=384, ge=1)
    """Tokens in a step."""
    learning_rate: float = Field(default=3e-4, gt=0)
    """Adam's rate at its peak."""
    lora_rank: int = Field(default=0, ge=0)
    """Train a LoRA adapter of this rank. With 0, the whole model is trained."""


class Rivals(Settings):
    """The other ways to forget less."""

    shares: list[Annotated[float, Field(ge=0, le=1)]] = Field(
        default=[0.9, 0.8, 0.65, 0.5, 0.3], min_length=1
    )
    """The shares of the change that `interpolation` keeps. The first is the run's result."""
    lower_rate: float = Field(default=5e-5, gt=0)
    """The learning rate of `lower-rate`."""
    lora_rank: int = Field(default=16, ge=1)
    """The rank of `lora`."""
    lora_rate: float = Field(default=1e-3, gt=0)
    """The learning rate of `lora`."""
    mixed_share: float = Field(default=0.5, gt=0)
    """The base's own tokens that `mixed` adds to a step, for each token of the task."""
    naps: int = Field(default=24, ge=1)
    """The naps of `spike-replay`."""


class LanguageSettings(Settings):
    """A causal language model learns some tasks in turn, and is scored on them and on WikiText."""

    model: str = "distilbert/distilgpt2"
    """The base model, as a hub name or a folder. A chat model gets the tasks as conversations."""
    tasks: list[TaskName] = Field(default=["e2e"], min_length=1)
    """The tasks to learn in turn: `e2e`, `gsm8k`, `clinc150`, `banking77`, `shakespeare` or
    `quiz` (ARC-Easy as text)."""
    training: FineTuning = FineTuning()
    rivals: Rivals = Rivals()
    effort: float = Field(default=1, ge=0.01, le=1000)
    """Multiplies a night's text, steps and time."""
    balance: float | None = Field(default=None, gt=0, lt=1)
    """How much the old counts against the new in a night, from 0 to 1. By default 0.35."""
    scored_tokens: int = Field(default=4096, ge=1)
    """How many tokens are scored of WikiText, and of each task's held-out examples."""
    arc_questions: int = Field(default=0, ge=0)
    """How many questions of ARC-Easy to ask."""
    score_on: Literal["test", "validation"] = "test"
    """The part of WikiText-2 that forgetting is measured on."""
    device: str = "cpu"
    """Where PyTorch computes, such as `cuda`."""
