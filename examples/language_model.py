"""distilgpt2 learns to write weather records, forgets its English, and sleeps. About a minute."""

import random

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import slowwave as sw

NAME = "distilbert/distilgpt2"
PROSE = [
    "The river rose through the night, and by morning the lower town had been cut off from the "
    "railway. Boats were sent from the coast, but few people agreed to leave their houses.",
    "Most of what we know about the early kings comes from a single book, which was written by a "
    "monk who lived three hundred years after them and had reasons of his own to admire them.",
    "She put the letter back in the drawer and went to make some tea. It was not the first time "
    "that her brother had asked for money, and she doubted that it would be the last.",
]


def record():
    city = random.choice(["OSLO", "LIMA", "CAIRO", "PERTH", "QUITO"])
    sky = random.choice(["clear", "rain", "fog"])
    return f"{city} | sky={sky} | temp={random.randint(0, 35)}C | wind={random.randint(1, 9)}bft"


def loss(texts):
    end = tokenizer.eos_token
    batch = tokenizer([end + text + end for text in texts], padding=True, return_tensors="pt")
    labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
    return model(**batch, labels=labels).loss


@torch.no_grad()
def show(when):
    print(f"{when}: loss {loss(PROSE):.2f} on prose, {loss(unseen):.2f} on records")


random.seed(0)
records, unseen = [record() for _ in range(300)], [record() for _ in range(10)]
model, tokenizer = AutoModelForCausalLM.from_pretrained(NAME), AutoTokenizer.from_pretrained(NAME)
tokenizer.pad_token = tokenizer.eos_token
show("Base")

memory = sw.Memory.of(model, tokenizer=tokenizer, effort=0.25)

optimiser = torch.optim.Adam(model.parameters(), 2e-4, fused=True)
for _ in range(15):
    loss(random.sample(records, 4)).backward()
    optimiser.step()
    optimiser.zero_grad()
show("Fine-tuned")

print(sw.sleep(model, memory, recent=records))
show("Slept")
