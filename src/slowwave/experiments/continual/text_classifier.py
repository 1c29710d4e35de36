"""A pretrained text encoder under a new head, trained whole or through LoRA adapters."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from slowwave.core.errors import needs_extra
from slowwave.core.matmul import FastProducts
from slowwave.data.encoders.hub import pretrained_parts
from slowwave.data.samples import DataSet, Samples

PADDING = -1


def as_tokens(data: DataSet, pretrained: str) -> DataSet:
    """Each text as a row of token numbers, filled up with `PADDING`."""
    with pretrained_parts(pretrained, "text") as transformers:
        tokenizer = transformers.AutoTokenizer.from_pretrained(pretrained, trust_remote_code=False)
    texts = [*data.train.x, *data.test.x]
    encoded = tokenizer(texts, padding=True, truncation=True, return_tensors="np")
    rows = np.where(encoded["attention_mask"], encoded["input_ids"], PADDING)
    train, test = np.split(rows, [len(data.train.y)])
    parts = Samples(train, data.train.y), Samples(test, data.test.y)
    return DataSet(*parts, rows.shape[1:], data.class_names)


class TextClassifier(nn.Module):
    """A linear head on the mean of the encoder's last tokens."""

    def __init__(self, pretrained: str, lora_rank: int, classes: int) -> None:
        super().__init__()
        with pretrained_parts(pretrained, "text") as transformers:
            self.encoder: Any = transformers.AutoModel.from_pretrained(
                pretrained, use_safetensors=True, trust_remote_code=False
            ).float()
        self.encoder.pooler = None
        if lora_rank:
            with needs_extra("language"):
                import peft
            layers = [n for n, m in self.encoder.named_modules() if isinstance(m, nn.Linear)]
            config = peft.LoraConfig(r=lora_rank, lora_alpha=2 * lora_rank, target_modules=layers)
            peft.inject_adapter_in_model(config, self.encoder)
        self.head = nn.Linear(self.encoder.config.hidden_size, classes)

    def forward(self, tokens: Tensor) -> Tensor:
        # Texts of like length go through together, which spares most of the padding.
        order = (tokens != PADDING).sum(dim=1).argsort(stable=True)
        groups = tokens[order].tensor_split(max(1, int((len(tokens) / 3) ** 0.5)))
        with FastProducts():
            features = torch.cat([self._mean_token(group) for group in groups])
        scores: Tensor = self.head(features[order.argsort()])
        return scores

    def _mean_token(self, tokens: Tensor) -> Tensor:
        tokens = tokens[:, (tokens != PADDING).any(dim=0)]
        real = tokens != PADDING
        states: Tensor = self.encoder(tokens.clamp(min=0), attention_mask=real)[0]
        return (states * real[..., None]).sum(dim=1) / real.sum(dim=1, keepdim=True)
