"""The methods for a language model, as reports and the manual explain them."""

from slowwave.experiments.about import About, Role

PROBLEM = ("model", "tasks", "training.steps", "training.learning_rate", "training.lora_rank")

METHODS = {
    "fine-tuned": About(Role.LOWER_BOUND, "The plain fine-tune, which the shares are measured by."),
    "sleep": About(
        Role.SLOWWAVE,
        "Merges the fine-tune with its base, then distils both on text that they write "
        "themselves. It reads no real text.",
    ),
    "sleep-with-data": About(
        Role.SLOWWAVE, "A night of sleep that also reads the task's training text."
    ),
    "interpolation": About(
        Role.RIVAL, "Moves every weight part of the way back to the base (WiSE-FT)."
    ),
    "lower-rate": About(Role.RIVAL, "Fine-tunes afresh, at a lower learning rate."),
    "lora": About(Role.RIVAL, "Fine-tunes afresh, through a LoRA adapter."),
    "mixed": About(Role.RIVAL, "Fine-tunes afresh, with text that the base wrote mixed in."),
    "spike-replay": About(
        Role.RIVAL,
        "The spiking rule of Tadros et al. (2022), on the feed-forward layers. A night that does "
        "not help is undone, which leaves the plain fine-tune.",
    ),
    "downscale": About(Role.CONTROL, "Only the first stage of sleep: the merge with the base."),
    "dream-replay": About(Role.CONTROL, "Only the second stage of sleep: the distillation."),
}
