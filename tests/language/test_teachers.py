"""Stored teachers, the loss and dreaming, against whole logits and plain autograd."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from slowwave.dreaming.teacher import LIKELIEST, Teacher
from slowwave.dreaming.text import Form, Passage, spliced, write
from slowwave.models.language import forward, merging, whitening
from slowwave.models.language import loss as losses
from slowwave.models.language.forward import CausalModel
from slowwave.models.language.processes import Processes
from slowwave.models.language.weights import Origins, weights_of

KINDS = {
    "gpt2": {},
    "llama": {"tie_word_embeddings": True},
    "gemma2": {"final_logit_softcapping": 0.2, "sliding_window": 4},
    "cohere": {},
    "phi": {},
    "qwen2_moe": {"num_experts": 4, "moe_intermediate_size": 16},
    "mamba": {},
    "opt": {"word_embed_proj_dim": 16, "ffn_dim": 32},
}


@pytest.fixture
def exact(monkeypatch):
    monkeypatch.setattr(forward, "fast_dtype", lambda device: torch.float32)


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def rows(*lengths):
    return [Passage.real(torch.randint(96, (n,), generator=seeded(n))) for n in lengths]


@settings(max_examples=25)
@given(st.integers(2, 3000), st.floats(0.1, 30), st.integers(0, 99))
def test_a_teacher_keeps_the_likeliest_tokens_and_agrees_with_itself(vocabulary, spread, seed):
    logits = spread * torch.randn(5, vocabulary, generator=seeded(seed))
    teacher, count = Teacher.of(logits, seeded()), min(LIKELIEST, vocabulary)
    top = logits.softmax(1).topk(count).values
    assert torch.allclose(teacher.weights[:, :count].float(), top, atol=1e-3)
    assert torch.allclose(teacher.weights.float().sum(1), torch.ones(5), atol=2e-3)
    assert teacher.divergence(logits).abs().max() < 1e-3


def test_the_divergence_its_gradient_and_the_draws_are_unbiased():
    p, q = 1.5 * torch.randn(2, 1, 500, generator=seeded())
    count, student = 20_000, q.expand(20_000, -1).clone()
    teacher = Teacher.of(p.expand(count, -1), seeded())
    true = float((p.softmax(1) * (p.log_softmax(1) - q.log_softmax(1))).sum())
    assert teacher.weights[0, :LIKELIEST].sum() < 0.7
    assert teacher.divergence(student, torch.ones(count)).mean().item() == pytest.approx(
        true, rel=0.005
    )
    assert torch.allclose(student.mean(0), (q.softmax(1) - p.softmax(1))[0], atol=3e-4)
    drawn = teacher.draw(seeded()).bincount(minlength=500) / count
    assert torch.allclose(drawn, p.softmax(1)[0], atol=0.006)


@pytest.mark.parametrize("kind", KINDS)
def test_the_loss_in_chunks_is_the_models_own(tiny, exact, monkeypatch, kind):
    monkeypatch.setattr(losses, "LOGITS_AT_ONCE", 96 * 7)
    model, passages = tiny.untrained(kind, **KINDS[kind]), rows(20, 18, 3, 9)
    logits = torch.cat([model(p.tokens[None]).logits[0, :-1] for p in passages])
    own = torch.nn.functional.cross_entropy(logits, torch.cat([p.tokens[1:] for p in passages]))
    causal, widths = CausalModel(model), []
    causal.output_layer.register_forward_hook(lambda *call: widths.append(call[2].numel() // 96))
    ours = losses.loss(causal, passages)
    assert ours.item() == pytest.approx(own.item(), abs=1e-5)
    assert max(widths) <= 7
    grads = (
        torch.autograd.grad(v, [*model.parameters()], materialize_grads=True) for v in (ours, own)
    )
    assert all(torch.allclose(*pair, atol=1e-5) for pair in zip(*grads, strict=True))


@pytest.mark.parametrize("kind", KINDS)
def test_dreams_have_the_teachers_of_one_whole_pass(tiny, exact, kind):
    causal, ends = CausalModel(tiny.untrained(kind, **KINDS[kind])), list(range(8))
    with causal.writer() as writer:
        dreams = write(
            writer, torch.randint(96, (24, 2), generator=seeded()), Form(12, ends), seeded()
        )
    assert len({len(dream.tokens) for dream in dreams}) > 4
    for dream in dreams:
        assert not set(dream.tokens[2:-1].tolist()) & set(ends)
        assert len(dream.tokens) == 14 or dream.tokens[-1] in ends
    assert losses.divergences(causal, dreams).abs().max() < 1e-4


def test_a_temperature_changes_the_draws_and_not_the_teacher():
    logits = torch.randn(96, generator=seeded())
    openings, form = torch.ones(20_000, 1, dtype=torch.long), Form(1, [], temperature=0.5)
    dreams = write(lambda tokens, _: logits.expand(len(tokens), -1), openings, form, seeded())
    drawn = torch.stack([dream.tokens[1] for dream in dreams]).bincount(minlength=96)
    assert torch.allclose(drawn / len(dreams), (2 * logits).softmax(0), atol=0.01)
    assert dreams[0].teacher.divergence(logits[None]).abs() < 1e-3


@pytest.mark.parametrize(("lead", "runs"), [(9, False), (1000, True)])
def test_a_dream_leaves_a_run_of_one_token_if_any_other_has_a_chance(lead, runs):
    logits = lead * torch.eye(96)[7]
    openings, form = torch.ones(50, 1, dtype=torch.long), Form(9, [], runs=False)
    dreams = write(lambda tokens, _: logits.expand(len(tokens), -1), openings, form, seeded())
    sevens = torch.stack([dream.tokens for dream in dreams]).unfold(1, 3, 1).eq(7).sum(2)
    assert sevens.max() == (3 if runs else 2)


@pytest.mark.parametrize("inputs_first", [False, True])
def test_a_whitened_step_follows_the_inverse_of_the_second_moment(monkeypatch, inputs_first):
    monkeypatch.setattr(whitening, "RIDGE", 0)
    strong, grad = torch.randn(40, 3, generator=seeded()), torch.randn(5, 40, generator=seeded(1))
    strong /= strong.norm(dim=1, keepdim=True)
    moment = 9 * strong @ strong.T + torch.eye(40)
    wanted = torch.linalg.solve(moment, grad.T).T
    grad, wanted = (grad.T.contiguous(), wanted.T) if inputs_first else (grad, wanted)
    weight = torch.zeros_like(grad)
    whiteners = {weight: whitening.Whitener.of(moment, inputs_first)}
    whitening.WhitenedMomentum([weight], whiteners, Processes()).step([grad], 0.1)
    assert torch.allclose(weight, -0.1 * wanted / wanted.square().mean().sqrt(), atol=1e-3)


def test_spliced_dreams_read_as_one_document():
    dreams = [[1, 5, 6, 0], [1, 7, 7, 8], [9, 10, 11, 0], [1, 12, 0], [1, 13, 14, 15, 16]]
    documents = spliced([Passage.real(torch.tensor(d)) for d in dreams], [8, 6], marks=[0, 1])
    assert [document.tokens.tolist() for document in documents] == [
        [1, 5, 6, 7, 7, 8],
        [9, 10, 11, 12, 0],
        [1, 13, 14, 15, 16],
    ]


def test_inputs_that_neither_text_shows_go_back_to_the_base(tiny, exact):
    base, model = tiny.untrained(), tiny.untrained()
    weight, origin = (one.transformer.h[1].mlp.c_proj.weight for one in (model, base))
    weight.data += (change := 0.01 * torch.randn(weight.shape, generator=seeded()))
    origins = Origins(model, weights_of(base), 96)
    merging.keep_share(CausalModel(model), origins, [weight], 0.5, (rows(5), rows(6)), False)
    assert (weight - origin).norm() < 0.3 * change.norm()


def test_every_dialogue_gets_its_answer(tiny):
    with CausalModel(tiny.untrained()).writer() as writer:
        dreams = write(writer, torch.full((30, 1), 2), Form(20, [0, 9], [0, 2, 4]), seeded())
    for tokens in (dream.tokens.tolist() for dream in dreams):
        at = tokens.index(0)
        assert at <= 11
        assert tokens[at : at + 3] == [0, 2, 4]
        assert len(tokens) > at + 3


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_downscaling_solves_its_least_squares_problem(tiny, exact, monkeypatch, kind):
    monkeypatch.setattr(merging, "OLD_RIDGE", 1e-7)
    monkeypatch.setattr(merging, "NEW_RIDGE", 1e-7)
    base, model = tiny.untrained(kind), tiny.untrained(kind)
    name = "transformer.h.1.mlp.c_fc" if kind == "gpt2" else "model.layers.1.mlp.down_proj"
    layer, inputs = model.get_submodule(name), []
    change = 0.01 * torch.randn_like(layer.weight)
    layer.weight.data += change
    texts = rows(*range(20, 34)), rows(*range(34, 46))
    with (
        layer.register_forward_pre_hook(lambda _, given: inputs.append(given[0][0])),
        torch.no_grad(),
    ):
        for passage in texts[0] + texts[1]:
            model(passage.tokens[None, :-1])
    old, new = torch.cat(inputs[:14]), torch.cat(inputs[14:])
    old, new = old * (0.3 / len(old)) ** 0.5, new * (0.7 / len(new)) ** 0.5

    origins = Origins(model, weights_of(base), 96)
    merging.keep_share(CausalModel(model), origins, [layer.weight], 0.7, texts, progress=False)
    kept = (layer.weight - base.get_submodule(name).weight).detach()
    change, kept = (change, kept) if kind == "gpt2" else (change.T, kept.T)
    both, wanted = torch.cat([old, new]), torch.cat([0 * old @ change, new @ change])
    best = torch.linalg.lstsq(both.double(), wanted.double(), driver="gelsd", rcond=1e-5).solution
    assert (both @ (kept - best.float())).norm() < 0.01 * wanted.norm()
