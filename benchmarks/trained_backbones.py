"""Sleep while the whole network is trained, or LoRA, or after the old data is gone.

    python benchmarks/trained_backbones.py [--seeds 0 1 2] [--ways sleep joint] [--validation] CASE

Each line of output is one run, as JSON, which results/trained-backbones.jsonl collects. The
training loop is a plain one, in bfloat16.
"""

import argparse
import json
import re
import sys
import time
import warnings
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
import trust_cases
from torch.nn import functional

import slowwave as sw
from slowwave.data import sets

WAYS = {
    "sleep": "Memory() and sleep after each task",
    "protected": "the same, from Memory.of the pretrained model",
    "frozen": "the same as sleep, but only the head is trained",
    "frozen-later": "the same as sleep, but after the first task only the head is trained",
    "sequential": "no sleep",
    "joint": "all tasks at once",
}


class MeanPooled(torch.nn.Module):
    """A linear head on an encoder's mean token, as sentence encoders are meant to be used."""

    def __init__(self, encoder, classes):
        super().__init__()
        self.encoder, self.head = encoder, torch.nn.Linear(encoder.config.hidden_size, classes)

    def forward(self, input_ids, attention_mask):
        tokens, mask = (
            self.encoder(input_ids=input_ids, attention_mask=attention_mask)[0],
            attention_mask[..., None],
        )
        return self.head((tokens * mask).sum(1) / mask.sum(1))


class Intents:
    """Banking77 in 7 tasks, on all of MiniLM."""

    name, tasks, epochs, rate, batch = "banking77", 7, 2, 5e-5, 32
    pretrained = "sentence-transformers/all-MiniLM-L6-v2"

    def build(self):
        from transformers import AutoModel

        return MeanPooled(AutoModel.from_pretrained(self.pretrained, add_pooling_layer=False), 77)

    @cached_property
    def tokenizer(self):
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(self.pretrained)

    def batches(self, samples):
        """Shuffled batches of texts of like length, as with the Trainer's `group_by_length`."""
        lengths = torch.tensor([len(text) for text in samples.x])
        groups = (lengths * (1 + torch.rand(len(lengths)) / 3)).argsort().split(self.batch)
        for place in torch.randperm(len(groups)):
            texts, labels = (part[groups[place].tolist()] for part in samples)
            tokens = self.tokenizer(list(texts), padding=True, return_tensors="pt")
            yield (
                {name: tokens[name] for name in ("input_ids", "attention_mask")},
                torch.from_numpy(labels),
            )


class IntentsWithLora(Intents):
    rate = 5e-4

    def build(self):
        from peft import LoraConfig, get_peft_model

        model = super().build()
        model.encoder = get_peft_model(model.encoder, LoraConfig(r=8))
        return model


class IntentsWithPooler(Intents):
    """The same under the head that transformers gives BERT, which reads only the first token."""

    def build(self):
        from transformers import AutoModelForSequenceClassification

        return AutoModelForSequenceClassification.from_pretrained(self.pretrained, num_labels=77)


class FromScratch:
    """CIFAR-10 in 2 tasks, on three convolutions with BatchNorm."""

    name, tasks, epochs, rate, batch = "cifar-10", 2, 4, 1e-3, 64

    def build(self):
        return trust_cases.convolutions()

    def batches(self, samples):
        x, y = map(torch.from_numpy, samples)
        for rows in torch.randperm(len(y)).tensor_split(-(-len(y) // self.batch)):
            yield ((x[rows].view(-1, 3, 32, 32) - 0.47) / 0.25,), y[rows]


class ResNet(FromScratch):
    """CIFAR-10 in 5 tasks at its own 32 pixels, on all of a pretrained ResNet."""

    tasks, epochs, rate, pretrained = 5, 2, 3e-4, "microsoft/resnet-18"

    def build(self):
        from transformers import AutoModelForImageClassification

        load = AutoModelForImageClassification.from_pretrained
        return load(
            self.pretrained, num_labels=10, ignore_mismatched_sizes=True, dtype=torch.float32
        )


def scores(model, inputs):
    device = next(model.parameters()).device
    with torch.autocast(device.type, torch.bfloat16):
        if isinstance(inputs, dict):
            output = model(**{name: x.to(device) for name, x in inputs.items()})
        else:
            output = model(inputs[0].to(device))
    return getattr(output, "logits", output).float()


def train(case, model, samples, head_only):
    if head_only:
        head = [layer for layer in model.modules() if isinstance(layer, torch.nn.Linear)][-1]
        model.requires_grad_(False), head.requires_grad_(True)
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trainable, max(case.rate, 1e-3 * head_only), fused=True)
    model.train(not head_only)
    for _ in range(case.epochs):
        for inputs, labels in case.batches(samples):
            optimizer.zero_grad()
            output = scores(model, inputs)
            functional.cross_entropy(output, labels.to(output.device)).backward()
            optimizer.step()


@torch.no_grad()
def accuracy(case, model, samples):
    model.eval()
    right = [scores(model, x).argmax(1).cpu() == y for x, y in case.batches(samples)]
    return round(100 * torch.cat(right).float().mean().item(), 2)


def peak_megabytes():
    """The process's peak memory since the last call. Only Linux can start that count again."""
    if sys.platform != "linux":
        return 0
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    Path("/proc/self/clear_refs").write_text("5")
    return round(int(peak) * 1024 / 1e6)


def run(case, data, way, seed, device):
    torch.manual_seed(seed)
    model = case.build().to(device)
    memory = sw.Memory.of(model) if way == "protected" else sw.Memory()
    seconds, nights = dict.fromkeys(["train", "observe", "sleep"], 0.0), []

    megabytes = dict.fromkeys(seconds, 0)

    def timed(part, job, *arguments, **options):
        peak_megabytes()
        start = time.process_time()
        result = job(*arguments, **options)
        megabytes[part] = max(megabytes[part], peak_megabytes())
        seconds[part] = round(seconds[part] + time.process_time() - start, 1)
        return result

    tasks = np.split(np.arange(len(data.class_names)), 1 if way == "joint" else case.tasks)
    for index, classes in enumerate(tasks):
        task = data.train.of_classes(classes)
        timed(
            "train", train, case, model, task, way == "frozen" or (way == "frozen-later" and index)
        )
        if way not in ("sequential", "joint"):
            timed("observe", memory.observe, model, case.batches(task))
            report = timed("sleep", sw.sleep, model, memory, seed=seed)
            shares = [
                stage.settings["share"] for stage in report.stages if stage.name == "downscale"
            ]
            nights.append([report.status, *shares])
    kept = {"at": memory.at, "bytes": memory.nbytes, "backbone_bytes": memory.backbone_nbytes}
    return {
        "accuracy": accuracy(case, model, data.test),
        "seconds": seconds,
        "megabytes": megabytes,
        "nights": nights,
    } | kept


def inherited(seed, unlabelled, validation):
    """A linear head on frozen features knows 55 intents, and then learns 22."""
    trust_cases.VALIDATION = validation
    data, test = trust_cases.load("banking77")
    old, new = trust_cases.by_class(data, 0, 55, 77)
    torch.manual_seed(seed)
    model = torch.nn.Linear(data[0].shape[1], 77)
    trust_cases.train(model, old, epochs=30, batch=64)
    queries = {"none": None, "old": old[0], "all": data[0]}[unlabelled]
    inputs = None if queries is None else queries[torch.randperm(len(queries))[:1500]]
    memory = sw.Memory.of(model, inputs=inputs)
    trust_cases.train(model, new, epochs=30, batch=64)
    before = trust_cases.marks(model, *test)[0]
    memory.observe(model, new)
    status = sw.sleep(model, memory, seed=seed).status
    return {"before": before, "accuracy": trust_cases.marks(model, *test)[0], "nights": [[status]]}


CASES = {
    "intents": Intents,
    "lora": IntentsWithLora,
    "pooler": IntentsWithPooler,
    "scratch": FromScratch,
    "resnet": ResNet,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("case", choices=[*CASES, "inherited"])
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=["sleep", "sequential", "joint"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--pretrained", help="a folder to load in place of the hub's model")
    options = parser.parse_args()
    warnings.simplefilter("ignore", sw.SleepWarning)
    for seed in options.seeds:
        for way in ("none", "old", "all") if options.case == "inherited" else options.ways:
            if options.case == "inherited":
                result = inherited(seed, way, options.validation)
            else:
                case = CASES[options.case]()
                case.pretrained = options.pretrained or getattr(case, "pretrained", None)
                data = sets.load(case.name)
                data = data.for_validation() if options.validation else data
                result = run(case, data, way, seed, options.device)
            print(json.dumps({"case": options.case, "way": way, "seed": seed} | result), flush=True)
