"""A fine-tuned model or adapter on disk, together with the base that it came from."""

import shutil
from pathlib import Path
from typing import Any

from torch import Tensor

from slowwave.core.errors import InputError
from slowwave.models.language.checkpoints import Pretrained, without_bars
from slowwave.models.language.weights import Origins, unrelated, weights_of
from slowwave.models.validation import check_trainable

GENERATION_CONFIG = "generation_config.json"


class FineTune:
    """Both are folders or hub names. An adapter's base may be an earlier state of that adapter."""

    def __init__(self, tuned: str, base: str | None) -> None:
        self._tuned = Pretrained.find(tuned)
        if base is None and not self._tuned.is_adapter:
            raise InputError(f"Name the model that {tuned} was fine-tuned from, with --base.")
        self._base = _base_of(self._tuned) if base is None else Pretrained.find(base)
        if self._base.is_adapter and not self._tuned.is_adapter:
            raise InputError(f"The base {base} is an adapter. Merge it into its own base first.")
        self._whole = _base_of(self._base) if self._base.is_adapter else self._base
        self.sources = [self._tuned, self._base, self._whole]
        tokenizers = [source.tokenizer() for source in self.sources if source.has_tokenizer]
        if not tokenizers:
            raise InputError(f"Neither {tuned} nor its base has a tokenizer's files.")
        self.tokenizer, self.base_tokenizer = tokenizers[0], tokenizers[:2][-1]

    def tuned(self, device: str) -> Any:
        return self._load(self._tuned, device)

    def base(self, device: str) -> Any:
        return self._load(self._base, device)

    def base_weights(self) -> dict[str, Tensor]:
        """Mapped from their files. It refuses two models that are not of one lineage."""
        base, tuned = self.base("cpu"), self.tuned("cpu")
        if (kind := tuned.config.model_type) != base.config.model_type:
            raise unrelated(f"it is a {kind} model, and the base is a {base.config.model_type}")
        check_trainable(weights_of(tuned))
        weights = weights_of(base)
        Origins(tuned, weights, len(base.get_input_embeddings().weight))
        now, added = self.tokenizer.get_vocab(), self.base_tokenizer.added_tokens_decoder
        # Reserved tokens are there to be renamed.
        for token, index in self.base_tokenizer.get_vocab().items():
            if index not in added and now.get(token) != index:
                raise unrelated(f"their tokenizers differ, as in the number of {token!r}")
        return weights

    def save(self, model: Any, folder: Path) -> None:
        """In the form that the fine-tune came in."""
        if self._tuned.is_adapter:
            config, own = model.active_peft_config, self._tuned.adapter_config()
            config.base_model_name_or_path = own.get("base_model_name_or_path") or self._whole.name
            model.save_pretrained(folder, save_embedding_layers=self._tuned.has_table(model))
        else:
            # transformers loads generation settings that it refuses to save, so they are copied.
            model.generation_config = type(model.generation_config).from_model_config(model.config)
            with without_bars():
                model.save_pretrained(folder)
        if (settings := self._tuned.folder / GENERATION_CONFIG).is_file():
            shutil.copyfile(settings, folder / GENERATION_CONFIG)
        self.tokenizer.save_pretrained(folder)

    def _load(self, source: Pretrained, device: str) -> Any:
        if source.is_adapter:
            return source.adapted(self._whole.model(device))
        return source.model(device)


def _base_of(adapter: Pretrained) -> Pretrained:
    config = adapter.adapter_config()
    if not (name := config.get("base_model_name_or_path")):
        raise InputError(f"The adapter {adapter.name} does not name its base. Name it with --base.")
    try:
        return Pretrained.find(name, config.get("revision"))
    except OSError as error:
        raise InputError(f"The adapter's base was not found, so pass --base. {error}") from error
