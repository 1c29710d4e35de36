import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

import slowwave as sw

transformers = pytest.importorskip("transformers")
peft = pytest.importorskip("peft")

from slowwave.integrations.transformers import MEMORY_FILE, SleepCallback  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

WORDS = [f"w{number}" for number in range(12)]


def sentences(classes, count=48, seed=0):
    """Each class has three words of its own."""
    rng, labels = np.random.default_rng(seed), list(classes) * count
    return [
        " ".join(rng.choice(WORDS[3 * y : 3 * y + 3], rng.integers(3, 7))) for y in labels
    ], labels


TEST = sentences(range(4), seed=1)


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    folder, vocabulary = (
        tmp_path_factory.mktemp("bert"),
        ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS],
    )
    (folder / "vocab.txt").write_text("\n".join(vocabulary))
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    config = transformers.BertConfig(
        vocab_size=17, num_hidden_layers=1, initializer_range=0.15, **sizes
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)
    transformers.BertTokenizer.from_pretrained(folder).save_pretrained(folder)
    return folder


def load(folder, labels=4):
    torch.manual_seed(0)
    return transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, num_labels=labels
    )


def trainer(model, pretrained, classes, folder, callback, **options):
    tokenizer = transformers.AutoTokenizer.from_pretrained(pretrained)
    data = [{**tokenizer(text), "labels": y} for text, y in zip(*sentences(classes), strict=True)]
    options = {"learning_rate": 0.003, "num_train_epochs": 3, "report_to": "none"} | options
    arguments = transformers.TrainingArguments(str(folder), disable_tqdm=True, **options)
    parts = {"train_dataset": data, "eval_dataset": data, "processing_class": tokenizer}
    return transformers.Trainer(model, arguments, callbacks=[callback], **parts)


def accuracy(model, pretrained):
    tokenizer = transformers.AutoTokenizer.from_pretrained(pretrained)
    tokens = tokenizer(TEST[0], padding=True, return_tensors="pt").to(model.device)
    return np.mean(model.eval()(**tokens).logits.argmax(1).cpu().numpy() == TEST[1])


def test_save_model_writes_the_slept_model_and_resuming_keeps_the_memory(pretrained, tmp_path):
    model, callback = load(pretrained), SleepCallback()
    best = {"load_best_model_at_end": True, "eval_strategy": "epoch", "save_strategy": "epoch"}
    for name, classes in {"first": [0, 1], "second": [2, 3]}.items():
        second = trainer(model, pretrained, classes, tmp_path / name, callback, **best)
        second.train()
    second.save_model(tmp_path / "slept")
    assert callback.memory.at == "bert.pooler.dense"
    assert accuracy(load(tmp_path / "slept"), pretrained) == accuracy(model, pretrained) > 0.85
    assert sw.Memory.load(tmp_path / "second" / MEMORY_FILE).classes == [0, 1, 2, 3]

    checkpoint = tmp_path / "second" / "checkpoint-24"
    assert accuracy(load(checkpoint), pretrained) < 0.7
    model, callback = load(pretrained), SleepCallback()
    trainer(model, pretrained, [2, 3], tmp_path / "again", callback).train(str(checkpoint))
    assert callback.memory.counts == dict.fromkeys(range(4), 48)
    assert accuracy(model, pretrained) > 0.85

    (checkpoint / MEMORY_FILE).unlink()
    with pytest.raises(sw.InputError, match="memory is not at"):
        trainer(model, pretrained, [2, 3], tmp_path / "lost", SleepCallback()).train(
            str(checkpoint)
        )


def test_the_example_with_lora(pretrained, tmp_path, capsys):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "trainer_with_lora.py"))
    tasks = [sentences([0, 1]), sentences([2, 3])]
    slept = example["teach_in_turn"](pretrained, tasks, TEST, tmp_path, 0.01, 8)
    reloaded = peft.PeftModel.from_pretrained(load(pretrained), tmp_path / "slept")
    assert slept == accuracy(reloaded, pretrained) > 0.85
    adapter = 2 * 2 * 8 * 32 * 4  # query and value, A and B, in float32
    assert f"{adapter:,} of them a copy" in capsys.readouterr().out


def test_an_unfit_model_is_refused_before_training(pretrained, tmp_path):
    unfit = trainer(load(pretrained, labels=2), pretrained, [2, 3], tmp_path, SleepCallback())
    with pytest.raises(sw.InputError, match="grow_output"):
        unfit.train()
    assert unfit.state.global_step == 0
