import itertools

import numpy as np
import torch

from slowwave.dreaming.replay import WARM_UP_STEPS, Recipe, replay


def test_it_takes_the_steps_of_adam_whatever_the_memory_order():
    generator = torch.Generator().manual_seed(0)
    x, y, start = (torch.randn(rows, 3, generator=generator) for rows in (8, 8, 3))
    ours, theirs = start.T.contiguous().T.requires_grad_(), start.clone().requires_grad_()
    replay(
        lambda x, y: (x @ (ours + 0) - y).square().sum(), [ours], itertools.repeat((x, y)), 40, 0.1
    )
    optimizer = torch.optim.Adam([theirs], betas=(0.9, 0.99))
    for step in range(40):
        optimizer.param_groups[0]["lr"] = 0.1 * min(1, (step + 1) / WARM_UP_STEPS) * (1 - step / 40)
        optimizer.zero_grad()
        (x @ theirs - y).square().sum().backward()
        optimizer.step()
    torch.testing.assert_close(ours, theirs)
    assert ours.grad is None


def test_a_recipe_gives_the_steps_of_adamw():
    ours, theirs = ([torch.ones(3, requires_grad=True) for _ in range(2)] for _ in range(2))

    def loss(first, second):
        return (first * torch.arange(3) - second.sin()).square().sum()

    recipe = Recipe(beta1=0.8, beta2=0.9, cool_down=0.5, decay=np.array([0.3, 0]))
    replay(loss, ours, itertools.repeat(ours), 40, 0.1, warm_up=1, recipe=recipe)
    groups = [{"params": theirs[:1], "weight_decay": 0.3}, {"params": theirs[1:]}]
    optimizer = torch.optim.AdamW(groups, betas=(0.8, 0.9), weight_decay=0)
    for step in range(40):
        for group in optimizer.param_groups:
            group["lr"] = 0.1 * min(1, (40 - step) / 20)
        optimizer.zero_grad()
        loss(*theirs).backward()
        optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)


def test_steps_too_small_for_bfloat16_add_up():
    weight = torch.ones(1, dtype=torch.bfloat16, requires_grad=True)
    replay(lambda *_: weight.sum(), [weight], itertools.repeat((None, None)), 400, 1e-3)
    assert 0.78 < weight.item() < 0.84


def test_each_weight_may_have_its_own_rate():
    slow, fast = (torch.zeros(1, requires_grad=True) for _ in range(2))
    batches = itertools.repeat((None, None))
    replay(lambda *_: (slow + fast).sum(), [slow, fast], batches, 30, np.array([0.01, 0.2]))
    torch.testing.assert_close(fast, 20 * slow)
    assert slow < 0
