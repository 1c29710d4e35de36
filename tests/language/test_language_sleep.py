"""`Memory.of`, `observe` and `sleep` on language models, judged on real held-out text."""

import copy

import accelerate
import pytest
import torch
import transformers

import slowwave as sw
from slowwave.consolidation.verdict import SleepWarning
from slowwave.models.language import batches
from slowwave.models.language.batches import read_passages
from slowwave.models.language.forward import CausalModel
from slowwave.models.language.tokens import Tokens

EFFORT = 0.6
CUDA = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
)


def weights(model):
    return copy.deepcopy(model.state_dict())


def same(first, second):
    return all(torch.equal(first[name], second[name]) for name in first)


@pytest.fixture(scope="module")
def learned(tiny):
    model, tokenizer = tiny.base(), tiny.tokenizer()
    memory = sw.Memory.of(model, tokenizer=tokenizer, effort=0.1)
    tiny.train(model, tokenizer, tiny.texts(1))
    return lambda: (copy.deepcopy(model), copy.copy(memory))


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize(
    "case",
    [
        "gpt2",
        "gpt2 data",
        "gpt2 lora",
        "gpt2 no-start",
        "gpt2 float16",
        "llama chat",
        "llama chat lora data",
        "llama chat bfloat16 observe",
        "llama chat added-tokens data",
    ],
)
def test_a_night_undoes_the_forgetting_and_keeps_the_gain(tiny, case, device):
    kind, *traits = case.split()
    chat, start = "chat" in traits, "no-start" not in traits
    dtype = next((getattr(torch, t) for t in traits if "float" in t), torch.float32)
    model, tokenizer = tiny.base(kind, chat, start).to(device, dtype), tiny.tokenizer(chat, start)
    base, texts = tiny.losses(model, tokenizer, chat=chat), tiny.texts(1, chat=chat)
    memory = sw.Memory.of(model, tokenizer=tokenizer, effort=EFFORT)

    model.to("cpu", torch.float32)
    if "added-tokens" in traits:
        model.resize_token_embeddings(96 + tokenizer.add_tokens(["new"]), mean_resizing=False)
        for text in texts[::4]:
            text["messages"][1]["content"] += " new"
    model = tiny.with_lora(model) if "lora" in traits else model
    tiny.train(model, tokenizer, texts, rate=1e-2 if "lora" in traits else 3e-3).to(device, dtype)
    tuned = tiny.losses(model, tokenizer, chat=chat)
    frozen = {n: p.clone() for n, p in model.named_parameters() if not p.requires_grad}
    if "observe" in traits:
        memory.observe(model, [tiny.batch(tokenizer, texts[:50])])
    report = sw.sleep(model, memory, recent=texts if "data" in traits else None)

    undone, kept = tiny.shares(base, tuned, tiny.losses(model, tokenizer, chat=chat))
    assert (report.status, undone > 0.7, kept > 0.9) == ("mended", True, True)
    assert report.undone == pytest.approx(undone, abs=0.15)
    assert same(frozen, model.state_dict())
    assert all(p.dtype == dtype and p.grad is None for p in model.parameters())
    assert all(list(one) == ["base", "fine-tuned", "slept"] for one in report.samples.values())


def test_one_memory_keeps_three_tasks(tiny):
    model, plain, tokenizer = tiny.base(), tiny.base(), tiny.tokenizer()
    memory = sw.Memory.of(model, tokenizer=tokenizer, effort=EFFORT)
    learned = []
    for task in 1, 2, 3:
        tiny.train(plain, tokenizer, tiny.texts(task))
        tiny.train(model, tokenizer, tiny.texts(task))
        learned += [*tiny.losses(model, tokenizer, [task])]
        memory.observe(model, tiny.texts(task))
        report = sw.sleep(model, memory)
    slept, unslept = (tiny.losses(one, tokenizer, range(4)) for one in (model, plain))
    base = tiny.losses(tiny.base(), tokenizer, range(4))
    assert len(report.after.earlier) == 2
    assert slept[0] - base[0] < 0.3 * (unslept[0] - base[0])
    assert ((base - slept)[1:] / (base[1:] - learned)).min() > 0.9
    assert (slept[1:3] < unslept[1:3] / 2).all()


def test_a_model_that_forgot_nothing_is_left_alone(tiny, learned):
    model, memory = tiny.base(), learned()[1]
    before, report = weights(model), sw.sleep(model, memory)
    assert (report.status, report.stages) == ("sound", [])
    assert "forgot nothing" in repr(report)
    assert sw.sleep(model, memory, force=True).status == "sound"
    assert same(before, weights(model))


def test_the_balance_trades_old_against_new(learned):
    low, high = (sw.sleep(*learned(), balance=balance).after for balance in (0.2, 0.7))
    assert high.old < low.old
    assert high.new > low.new


def test_a_stage_that_harms_is_undone_and_the_model_is_called_damaged(learned):
    model, memory = learned()
    before = weights(model)
    with pytest.warns(SleepWarning, match="Raise the effort"):
        report = sw.sleep(model, memory, stages=[sw.DreamReplay(3, learning_rate=5.0)])
    assert report.status == "damaged"
    assert same(before, weights(model))


def test_a_forward_that_accelerate_wrapped_in_autocast_sleeps_alike(learned):
    model, memory = learned()
    model.forward = torch.autocast("cpu", torch.bfloat16)(model.forward)
    wrapped, plain = (sw.sleep(*pair).stages for pair in ((model, memory), learned()))
    assert [run.score.old for run in wrapped] == pytest.approx(
        [r.score.old for r in plain], rel=0.1
    )


def test_layers_that_accelerate_dispatched_sleep_alike(learned):
    model, memory = learned()
    layers = [name for name, layer in model.named_modules() if [*layer.parameters(recurse=False)]]
    accelerate.dispatch_model(model, dict.fromkeys(layers, "cpu"), force_hooks=True)
    assert hasattr(model.lm_head, "_hf_hook")
    assert sw.sleep(model, memory).after == sw.sleep(*learned()).after


def test_an_untrained_adapter_in_the_memory_gives_the_night_of_the_bare_base(tiny):
    model, tokenizer = tiny.base(), tiny.tokenizer()
    memories = [sw.Memory.of(model, tokenizer=tokenizer, effort=0.05)]
    model = tiny.with_lora(model)
    memories.append(sw.Memory.of(model, tokenizer=tokenizer, effort=0.05))
    tiny.train(model, tokenizer, tiny.texts(1), steps=15, rate=1e-2)
    bare, adapted = (sw.sleep(copy.deepcopy(model), memory).stages[0] for memory in memories)
    assert adapted.score[:2] == pytest.approx(bare.score[:2], rel=0.05)


def test_downscale_chooses_among_shares(learned):
    report = sw.sleep(*learned(), stages=[sw.Downscale([1, 0.5, 0])])
    assert report.stages[0].outcome.settings == {"share": 0.5}
    assert len(report.plot().axes[0].collections) == 3


def test_after_ctrl_c_the_model_is_as_it_was(learned):
    class Interrupted(sw.DreamReplay):
        def run(self, context):
            super().run(context)
            raise KeyboardInterrupt

    model, memory = learned()
    before, random = weights(model.train()), torch.get_rng_state()
    with pytest.raises(KeyboardInterrupt):
        sw.sleep(model, memory, stages=[sw.Downscale(), Interrupted()])
    assert same(before, weights(model))
    assert model.training
    assert torch.equal(random, torch.get_rng_state())


def test_a_saved_memory_gives_the_same_night_and_has_nothing_of_the_task(tiny, learned, tmp_path):
    model, memory = learned()
    untouched, twin = memory.state()[0], copy.deepcopy(model)
    sw.sleep(twin, memory, recent=tiny.texts(1))
    memory.observe(model, tiny.texts(1))
    memory.save(tmp_path / "memory")
    loaded = sw.Memory.load(tmp_path / "memory")
    stored = loaded.state()[0]
    assert stored.keys() == untouched.keys()
    assert all((stored[n] == untouched[n]).all() for n in stored if "tokenizer" not in n)
    assert "observed before the memory was saved: 1" in repr(
        sw.sleep(model, loaded, recent=tiny.texts(1))
    )
    assert same(weights(twin), weights(model))
    assert loaded.dream(3) == memory.dream(3)


def test_bfloat16_weights_are_stored_exactly(tiny):
    model = tiny.base().bfloat16()
    memory = sw.Memory.of(model, tokenizer=tiny.tokenizer(), effort=0.01)
    assert same(sw.Memory.from_state(*memory.state()).summary.weights, model.state_dict())


def test_every_form_of_data_gives_the_same_passages(tiny):
    tokenizer, texts = tiny.tokenizer(), tiny.texts(1, count=6)
    batch, model = tiny.batch(tokenizer, texts), CausalModel(tiny.base())
    rows = [row[row >= 0].tolist() for row in batch["labels"]]
    packed = {
        "input_ids": [[token for row in rows for token in row]],
        "position_ids": [[place for row in rows for place in range(len(row))]],
    }
    left = {
        key: torch.stack(
            [r.roll(48 - len(w) - (48 - len(r))) for r, w in zip(v, rows, strict=True)]
        )
        for key, v in batch.items()
    }
    forms = [
        *(texts, iter(texts), [texts[:3], texts[3:]], [{"text": text} for text in texts]),
        *(batch, [batch], [left], [{"input_ids": row} for row in rows], [packed]),
        torch.utils.data.DataLoader(texts, batch_size=4),
    ]
    for form in forms:
        passages = read_passages(form, None, model, Tokens(tokenizer), 1000, seed=0)
        assert sorted(passage.tokens.tolist() for passage in passages) == sorted(rows)


def test_only_answers_count_as_real_text(tiny):
    tokenizer = tiny.tokenizer(chat=True)
    turns = [{"role": role, "content": f"w{n}"} for n, role in enumerate(["user", "assistant"] * 2)]
    examples = {
        "w1 <end> w3 <end>": {"messages": turns},
        "w3 <end>": {"prompt": "w1 w2", "completion": " w3"},
        "w2": {"input_ids": [6, 7, 8, 0], "labels": [-100, -100, 8, -100]},
    }
    for counted, example in examples.items():
        (passage,) = read_passages(
            [example], None, CausalModel(tiny.base()), Tokens(tokenizer), 99, 0
        )
        assert tokenizer.decode(passage.tokens[passage.positions + 1]) == counted


def test_only_a_stretch_of_a_huge_document_is_tokenised(tiny, monkeypatch):
    monkeypatch.setattr(batches, "MOST_CHARACTERS", 400)
    text, model = " ".join(tiny.texts()), CausalModel(tiny.base())
    passages = read_passages([text], None, model, Tokens(tiny.tokenizer()), 10_000, seed=0)
    assert 90 < sum(len(passage.positions) for passage in passages) < 130


def test_a_frozen_model_is_told_how_to_thaw(learned):
    model, memory = learned()
    with pytest.raises(sw.InputError, match="is_trainable=True"):
        sw.sleep(model.requires_grad_(False), memory)


def test_one_short_text_is_enough(learned):
    assert sw.sleep(*learned(), recent=["w15 w16 w1"], balance=0.5).after.real > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"balance": 1}, "balance must be"),
        ({"priors": "equal"}, "use balance"),
        ({"prompts": "w1"}, "list of texts"),
        ({"recent": "train.txt"}, "must be a list of strings"),
        ({"recent": []}, "no text"),
        ({"recent": [{"question": "w1"}]}, "found question"),
        ({"recent": [{"input_ids": [1, 500]}]}, "own tokenizer"),
        ({"recent": [{"messages": [{"role": "user", "content": "w1"}]}]}, "no chat template"),
        ({"stages": [sw.SpikeReplay()]}, "for classifiers"),
    ],
)
def test_bad_arguments_are_named(learned, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.sleep(*learned(), **options)


def test_other_models_are_refused_with_the_cause(tiny, learned):
    strangers = {
        "it has no transformer.wte": tiny.untrained("llama"),
        "has the shape": tiny.untrained(n_embd=32),
        "unlike the base": tiny.untrained(seed=1),
    }
    for message, model in strangers.items():
        with pytest.raises(sw.InputError, match=message):
            sw.sleep(model, learned()[1])
    config = transformers.BertConfig(
        vocab_size=96, hidden_size=8, num_hidden_layers=1, num_attention_heads=1
    )
    for model in (
        transformers.BertForMaskedLM(config),
        tiny.base().transformer,
        torch.nn.Linear(2, 2),
    ):
        with pytest.raises(sw.InputError, match="not a causal language model"):
            sw.Memory.of(model, tokenizer=tiny.tokenizer())
