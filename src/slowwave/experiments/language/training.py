"""An ordinary fine-tune: cross-entropy on every token, with Adam."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from slowwave.core.errors import needs_extra
from slowwave.core.optimiser import Adam
from slowwave.dreaming.text import Passage, endless_batches
from slowwave.models.language.forward import CausalModel
from slowwave.models.language.loss import loss

WARM_UP_SHARE = 0.1


def with_lora(model: Any, rank: int, seed: int) -> Any:
    """The model with a LoRA adapter on every linear layer but its head."""
    with needs_extra("language"):
        from peft import LoraConfig, get_peft_model

    torch.manual_seed(seed)
    config = LoraConfig(
        task_type="CAUSAL_LM",
        r=rank,
        lora_alpha=2 * rank,
        target_modules="all-linear",
        fan_in_fan_out=model.config.model_type == "gpt2",
    )
    return get_peft_model(model, config).eval()


def fine_tune(
    model: CausalModel,
    sources: Sequence[tuple[Sequence[Passage], float]],
    steps: int,
    learning_rate: float,
    seed: int,
) -> None:
    """Each step takes the given number of tokens from each source. The rate rises, then falls."""
    parameters = [p for p in model.module.parameters() if p.requires_grad]
    streams = [endless_batches(*source, np.random.default_rng(seed)) for source in sources]
    adam = Adam(parameters)
    for step in range(steps):
        batch = [Passage.real(passage.tokens) for stream in streams for passage in next(stream)]
        rate = learning_rate * min((step + 1) / (WARM_UP_SHARE * steps), 1 - step / steps)
        adam.step(torch.autograd.grad(loss(model, batch), parameters), rate)
