"""Pretrain a Llama of 5 million parameters, for a machine that can reach no hub.

    python benchmarks/language_pretrain.py small-llama
    slowwave run language --set model=small-llama --device cuda --out runs/small-llama

It reads WikiText-2's validation part and Shakespeare. The experiment scores on the test part.
"""

import sys

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from slowwave.experiments.language import tasks

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
VOCABULARY, CONTEXT, ROWS = 4096, 256, 32


def pretrain(folder, steps=600):
    texts = tasks.wikitext("valid") + tasks.task("shakespeare", chat=False).training
    core = ByteLevelBPETokenizer()
    core.train_from_iterator(texts, VOCABULARY, special_tokens=["<end>"], show_progress=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core._tokenizer, eos_token="<end>")
    stream = torch.tensor([t for row in tokenizer(texts)["input_ids"] for t in (0, *row)])

    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=256,
        intermediate_size=1024,
        num_hidden_layers=4,
        num_attention_heads=4,
        max_position_embeddings=CONTEXT,
        tie_word_embeddings=True,
        bos_token_id=0,
        eos_token_id=0,
    )
    model = LlamaForCausalLM(config).to(DEVICE)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.3, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1.5e-3, int(steps))
    for _ in range(int(steps)):
        starts = torch.randint(len(stream) - CONTEXT, (ROWS, 1))
        batch = stream[starts + torch.arange(CONTEXT)].to(DEVICE)
        with torch.autocast(DEVICE, torch.bfloat16):
            loss = model(batch, labels=batch).loss
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    print(f"{len(stream):,} tokens, {model.num_parameters():,} parameters, loss {loss.item():.2f}")
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


if __name__ == "__main__":
    pretrain(*sys.argv[1:])
