"""The top of a pretrained transformer, which learns from the tokens that enter it."""

from typing import Any

from torch import Tensor, nn

from slowwave.core.matmul import FastProducts


class TopBlocks(nn.Module):
    """The last blocks, the final norm, and a new head on the class token."""

    def __init__(self, model: Any, blocks: int, classes: int) -> None:
        super().__init__()
        self.width: int = model.config.hidden_size
        self.blocks = nn.Sequential(*model.encoder.layer[-blocks:])
        # Only the class token is read, so the last feed-forward layers need see no other.
        model.encoder.layer[-1].norm2.register_forward_pre_hook(lambda _, args: args[0][:, :1])
        self.norm = model.layernorm
        self.head = nn.Linear(self.width, classes)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, rows: Tensor) -> Tensor:
        with FastProducts():
            tokens = self.blocks(rows.reshape(len(rows), -1, self.width))
        scores: Tensor = self.head(self.norm(tokens[:, 0]))
        return scores
