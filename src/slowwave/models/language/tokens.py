"""Between text and tokens: how rows open and end, and users' examples as passages."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from slowwave.core.errors import InputError
from slowwave.dreaming.text import Passage

Message = Mapping[str, Any]
MARK = "\ue000"
"""A private-use character, which shows where a chat template puts a message's content."""


class Tokens:
    """A tokenizer, and the conventions of the model that it belongs to.

    Attributes:
        start: The tokens that open a document. There may be none.
        user_turn: For a chat model, the tokens before the first word of a conversation.
        bridge: For a chat model, the tokens between a question and its answer.
        ends: The tokens that end a document or a turn.
    """

    def __init__(self, tokenizer: Any) -> None:
        if not all(hasattr(tokenizer, name) for name in ("get_vocab", "all_special_ids")):
            raise InputError(
                f"tokenizer must be one of transformers, not {type(tokenizer).__name__}."
            )
        self.tokenizer = tokenizer
        eos, bos = tokenizer.eos_token_id, tokenizer.bos_token_id
        self.ends: list[int] = [] if eos is None else [eos]
        self.user_turn: list[int] = []
        self.bridge: list[int] = []
        self.start: list[int] = self.ends if bos is None else [bos]
        self.always_starts = bool(self.start) and tokenizer.encode("a")[:1] == self.start
        if tokenizer.chat_template:
            turns = [{"role": role, "content": MARK} for role in ("user", "assistant")]
            parts = self.render(turns).split(MARK)
            if len(parts) != 3:
                raise InputError("The chat template does not show each message once.")
            # A space before a message belongs to its first word.
            self.user_turn, self.bridge, after = (self.encode(part.rstrip(" ")) for part in parts)
            self.ends = sorted({*self.ends, *self._marks(after)[:1]})
            if self.user_turn[:1] == self.start and not self.always_starts:
                self.start = []  # it opens a turn, and no document

    def encode(self, text: str) -> list[int]:
        tokens: list[int] = self.tokenizer.encode(text, add_special_tokens=False, verbose=False)
        return tokens

    def random_openings(self, vocabulary: int, count: int, generator: torch.Generator) -> Tensor:
        """One ordinary token each, after the start token if the model always sees that."""
        ordinary = torch.ones(min(len(self.tokenizer), vocabulary))
        special = {*self.tokenizer.all_special_ids, *self.tokenizer.added_tokens_decoder}
        ordinary[[token for token in special if token < len(ordinary)]] = 0
        words = torch.multinomial(ordinary, count, replacement=True, generator=generator)
        start = torch.tensor(self.start if self.always_starts else [], dtype=torch.long)
        return torch.cat([start.expand(count, -1), words[:, None]], 1)

    def render(self, messages: Sequence[Message], to_answer: bool = False) -> str:
        from jinja2 import TemplateError

        if not self.tokenizer.chat_template:
            raise InputError("The data has messages, but the tokenizer has no chat template.")
        try:
            text: str = self.tokenizer.apply_chat_template(
                list(messages), tokenize=False, add_generation_prompt=to_answer
            )
        except (TemplateError, TypeError) as error:
            raise InputError(f"The chat template refuses a conversation: {error}") from error
        return text

    def prompt(self, text: str) -> list[int]:
        """A question for a chat model, or else the beginning of a document."""
        if self.bridge:
            return self.encode(self.render([{"role": "user", "content": text}], to_answer=True))
        return self.start + self.encode(text)

    def is_dialogue(self, passage: Passage) -> bool:
        """Whether it has the tokens between a question and an answer."""
        tokens, size = passage.tokens.tolist(), len(self.bridge)
        return size > 0 and any(tokens[at : at + size] == self.bridge for at in range(len(tokens)))

    def after_opening(self, passage: Passage) -> Passage:
        """The passage up to its last counted token. All count but a dialogue's fixed opening."""
        tokens = passage.tokens[: int(passage.positions[-1]) + 2]
        opening = min(_shared(self.user_turn, tokens.tolist()), len(tokens) - 1)
        return Passage.real(tokens, torch.arange(len(tokens)) >= opening)

    def passages(self, example: str | Mapping[str, Any], longest: int) -> Iterator[Passage]:
        """An example in pieces of at most `longest` tokens. Of a dialogue, the answers count."""
        tokens, counted = self._tokenised(example)
        yield from pieces(torch.tensor(tokens, dtype=torch.long), counted, longest)

    def _tokenised(self, example: str | Mapping[str, Any]) -> tuple[list[int], Tensor]:
        if isinstance(example, str):
            example = {"prompt": "", "completion": example}
        if "messages" in example:
            return self._conversation(example["messages"])
        end = [] if self.tokenizer.eos_token_id is None else [self.tokenizer.eos_token_id]
        prompt, whole = self.encode(example["prompt"]), example["prompt"] + example["completion"]
        tokens = self.encode(whole)
        start = [] if tokens[:1] == self.start else self.start
        tokens = start + tokens + ([] if tokens[-1:] == end else end)
        return tokens, torch.arange(len(tokens)) >= _shared(start + prompt, tokens)

    def _conversation(self, messages: Sequence[Message]) -> tuple[list[int], Tensor]:
        tokens = self.encode(self.render(messages))
        counted = torch.zeros(len(tokens), dtype=torch.bool)
        for turn, message in enumerate(messages):
            if turn and message["role"] == "assistant":
                asked = self.encode(self.render(messages[:turn], to_answer=True))
                answered = self.encode(self.render(messages[: turn + 1]))
                counted[_shared(asked, tokens) : len(answered)] = True
        return tokens, counted if counted.any() else ~counted

    def _marks(self, tokens: list[int]) -> list[int]:
        return [token for token in tokens if token in self.tokenizer.added_tokens_decoder]


def pieces(tokens: Tensor, counted: Tensor, longest: int) -> Iterator[Passage]:
    """Consecutive pieces share a token, so that every position counts once."""
    for start in range(0, len(tokens) - 1, longest - 1):
        piece = Passage.real(tokens[start : start + longest], counted[start : start + longest])
        if len(piece.positions):
            yield piece


def _shared(first: list[int], second: list[int]) -> int:
    """The length of the common beginning."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))
