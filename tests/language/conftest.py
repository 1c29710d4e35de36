"""Tiny language models that know one made-up language, and a second language to teach them."""

import copy
from functools import cache

import numpy as np
import pytest
import torch

transformers = pytest.importorskip("transformers")
peft = pytest.importorskip("peft")

WORDS = [f"w{index}" for index in range(90)]
SPECIAL = ["<end>", "<start>", "<turn>"]
TEMPLATE = (
    "{% for m in messages %}<turn> {{ m.role }} {{ m.content }} <end> {% endfor %}"
    "{% if add_generation_prompt %}<turn> assistant {% endif %}"
)
SIZES = {
    "hidden_size": 48,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": 24,
    "max_position_embeddings": 48,
}


class Tiny:
    """In the old language each word has three successors. A task has few words, and its own."""

    def tokenizer(self, chat=False, start=True):
        from tokenizers import Tokenizer, models, pre_tokenizers

        vocabulary = {w: i for i, w in enumerate([*SPECIAL, "user", "assistant", "?", *WORDS])}
        core = Tokenizer(models.WordLevel(vocabulary, unk_token="?"))
        core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        core.add_special_tokens(SPECIAL)
        marks = {"bos_token": "<start>", "eos_token": "<end>"} if start else {}
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, **marks)
        tokenizer.chat_template = TEMPLATE if chat else None
        return tokenizer

    def texts(self, task=0, count=400, seed=0, chat=False):
        words = WORDS[15 * task : 15 * task + 12] if task else WORDS
        successors = np.random.default_rng(task).integers(len(words), size=(len(words), 3))
        random, texts = np.random.default_rng([task, seed]), []
        for _ in range(count):
            row = [random.integers(len(words))]
            for choice in random.integers(3, size=random.integers(14, 22)):
                row.append(successors[row[-1], choice])
            # A task's words come in pairs with a mark, so that its rows can be told apart.
            texts.append(
                [f"{words[i]} w{task}" if task and n % 2 else words[i] for n, i in enumerate(row)]
            )
        if not chat:
            return [" ".join(text) for text in texts]
        roles = {"user": slice(5), "assistant": slice(5, None)}
        return [
            {"messages": [{"role": r, "content": " ".join(text[s])} for r, s in roles.items()]}
            for text in texts
        ]

    def untrained(self, kind="gpt2", seed=0, **changes):
        torch.manual_seed(seed)
        sizes = (
            {"n_embd": 48, "n_layer": 2, "n_head": 2, "n_positions": 48}
            if kind == "gpt2"
            else SIZES
        )
        ids = {"vocab_size": 96, "bos_token_id": 1, "eos_token_id": 0, "pad_token_id": None}
        config = transformers.AutoConfig.for_model(kind, **sizes | ids | changes)
        return transformers.AutoModelForCausalLM.from_config(config).eval()

    def base(self, kind="gpt2", chat=False, start=True):
        return copy.deepcopy(self._base(kind, chat, start))

    @cache  # noqa: B019
    def _base(self, kind, chat, start):
        texts = self.texts() + (self.texts(seed=1, chat=True) if chat else [])
        return self.train(self.untrained(kind), self.tokenizer(chat, start), texts, 120, 1e-2)

    def batch(self, tokenizer, texts):
        """As a Trainer's collator makes it."""
        start, end = tokenizer.bos_token or "", tokenizer.eos_token or ""
        rendered = [
            f"{start} {text} {end}"
            if isinstance(text, str)
            else tokenizer.apply_chat_template(text["messages"], tokenize=False)
            for text in texts
        ]
        rows = [torch.tensor(row) for row in tokenizer(rendered)["input_ids"]]
        labels = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-100)
        return {"input_ids": labels.clamp(min=0), "attention_mask": labels >= 0, "labels": labels}

    def train(self, model, tokenizer, texts, steps=40, rate=3e-3):
        optimiser = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], rate)
        random = np.random.default_rng(0)
        for _ in range(steps):
            rows = [texts[index] for index in random.integers(len(texts), size=16)]
            model(**self.batch(tokenizer, rows)).loss.backward()
            optimiser.step()
            optimiser.zero_grad()
        return model

    def with_lora(self, model, **options):
        torch.manual_seed(0)
        gpt2 = model.config.model_type == "gpt2"
        config = peft.LoraConfig(
            task_type="CAUSAL_LM", r=8, target_modules="all-linear", fan_in_fan_out=gpt2, **options
        )
        return peft.get_peft_model(model, config).eval()

    @torch.no_grad()
    def losses(self, model, tokenizer, tasks=(0, 1), chat=False):
        """transformers' own loss, on text that nothing else sees."""
        texts = (self.texts(task, 100, seed=99, chat=chat) for task in tasks)
        batches = (
            {k: v.to(model.device) for k, v in self.batch(tokenizer, t).items()} for t in texts
        )
        return np.array([float(model(**batch).loss) for batch in batches])

    def shares(self, base, tuned, slept):
        """Of the forgetting undone, and of the gain kept."""
        assert tuned[0] - base[0] > 0.3 and base[1] - tuned[1] > 1  # noqa: PT018
        return (tuned[0] - slept[0]) / (tuned[0] - base[0]), (base[1] - slept[1]) / (
            base[1] - tuned[1]
        )


@pytest.fixture(scope="session")
def tiny():
    return Tiny()
