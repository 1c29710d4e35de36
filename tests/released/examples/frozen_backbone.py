"""Add topics to a transformers text classifier, remembering only the input of its head.

    python examples/frozen_backbone.py

To run offline, this builds a tiny untrained BERT and makes up its sentences. With a real model,
use `AutoModelForSequenceClassification.from_pretrained` and batches from its tokenizer.
"""

import torch
from transformers import BertConfig, BertForSequenceClassification

import slowwave as sw


def batch(topics, size=32):
    """Each topic draws its tokens from a few words of its own."""
    labels = torch.tensor(topics).repeat(size // len(topics))
    tokens = 10 * labels[:, None] + torch.randint(3, (len(labels), 12))
    return {"input_ids": tokens, "attention_mask": torch.ones_like(tokens), "labels": labels}


def accuracy(model, test):
    return (model(**test).logits.argmax(1) == test["labels"]).float().mean().item()


torch.manual_seed(0)
sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
config = BertConfig(vocab_size=40, num_hidden_layers=1, initializer_range=0.2, **sizes)
model = BertForSequenceClassification(config)
model.eval().bert.requires_grad_(False)  # What lies below the remembered layer must not change.
memory = sw.Memory(at="classifier")

for topics in ([0, 1], [2, 3]):
    data = [batch(topics) for _ in range(40)]
    sw.grow_output(model, max(topics) + 1)
    optimizer = torch.optim.Adam(model.classifier.parameters(), lr=0.03)
    for inputs in data:
        optimizer.zero_grad()
        model(**inputs).loss.backward()
        optimizer.step()
    memory.observe(model, data)

test = batch([0, 1, 2, 3], size=400)
before = accuracy(model, test)
print(sw.sleep(model, memory))
print(f"\nAll four topics: {before:.0%} before sleep, {accuracy(model, test):.0%} after")
