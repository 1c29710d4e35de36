"""`slowwave sleep` on distilgpt2, beside `generate` and a plain loop with two live teachers.

The plain night runs in float32. It interpolates the weights, and then has as many dreams, steps
and tokens in a step as our default night. Ours reaches a better result, so it also runs at a lower
effort, to compare the times for the same result. Each night is a process of its own with one
thread, whose CPU time counts from loading to saving, and is scored on WikiText and E2E. The
fine-tune is that of the `language` preset, which the cache keeps.
"""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import print_table, run_python

BASE = "distilbert/distilgpt2"
EFFORTS = 0.25, 1
LENGTH, ROWS, SHARE, RATE = 64, 5, 0.7, 1e-4


def plain_night(tuned, out):
    import torch
    from transformers import AutoModelForCausalLM

    from slowwave.consolidation.language.dreams import NEW_TOKENS, OLD_TOKENS
    from slowwave.consolidation.objectives.next_token import STEPS

    torch.manual_seed(0)
    old, new, student = (AutoModelForCausalLM.from_pretrained(n) for n in (BASE, tuned, tuned))
    end, dreams, steps = old.config.eos_token_id, {}, STEPS
    for teacher, size in (old, OLD_TOKENS), (new, NEW_TOKENS):
        start = torch.full((size // LENGTH, 1), end)
        options = {"do_sample": True, "top_k": 0, "max_new_tokens": LENGTH, "pad_token_id": end}
        dreams[teacher] = teacher.generate(start, attention_mask=start > 0, **options)
    with torch.no_grad():
        for weight, origin in zip(student.parameters(), old.parameters(), strict=True):
            weight.lerp_(origin, 1 - SHARE)
    optimiser = torch.optim.Adam(student.parameters(), RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    for step in range(steps):
        for teacher, rows in dreams.items():
            batch = rows[(step * ROWS + torch.arange(ROWS)) % len(rows), :-1]
            counted = (batch == end).cumsum(1) == 1
            with torch.no_grad():
                wanted = teacher(batch).logits.log_softmax(-1)
            found = student(batch).logits.log_softmax(-1)
            divergence = torch.nn.functional.kl_div(
                found, wanted, log_target=True, reduction="none"
            )
            divergence.sum(-1)[counted].mean().backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    student.save_pretrained(out)


def with_trial(job, *folders):
    """In a process of its own too, since a child's peak of memory starts at its parent's."""
    from slowwave.experiments.language.protocol import shares
    from slowwave.experiments.language.settings import LanguageSettings
    from slowwave.experiments.language.trial import Trial
    from slowwave.models.language.checkpoints import Pretrained

    trial = Trial(LanguageSettings(model=BASE), seed=0)
    if job == "fine-tune":
        trial.fine_tuned(1).save_pretrained(folders[0])
        return
    for folder in folders:
        scores = trial.scorer.losses(Pretrained.find(folder).model())
        found = shares(scores, [trial.scores(0), trial.scores(1)])
        Path(folder, "shares.json").write_text(json.dumps(found))


def cost_of(arguments):
    """CPU seconds, and the peak of memory in megabytes."""
    before = os.times()
    _, peak = run_python(*arguments)
    after = os.times()
    user = after.children_user - before.children_user
    return user + after.children_system - before.children_system, peak


def main():
    os.environ["OMP_NUM_THREADS"] = "1"
    with TemporaryDirectory() as folder:
        tuned, plain = Path(folder, "tuned"), Path(folder, "plain")
        run_python(__file__, "fine-tune", tuned)
        nights = {"Plain": (__file__, "plain", tuned, plain)}
        for effort in EFFORTS:
            options = "--base", BASE, "--effort", effort, "--out", Path(folder, str(effort))
            nights[f"`--effort {effort}`"] = "-m", "slowwave", "sleep", tuned, *options
        costs = {name: cost_of(arguments) for name, arguments in nights.items()}
        run_python(__file__, "score", *(arguments[-1] for arguments in nights.values()))
        rows = []
        for name, (seconds, peak) in costs.items():
            found = json.loads((nights[name][-1] / "shares.json").read_text())
            cost = f"{seconds:.0f}", f"{costs['Plain'][0] / seconds:.1f}x", f"{peak / 1000:.1f}"
            rows.append([name, *cost, f"{found['undone']:.1f}", f"{found['kept']:.1f}"])
    header = "Night", "CPU seconds", "Speed", "Peak (GB)", "Undone (%)", "Kept (%)"
    print_table("A night on distilgpt2", header, rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["plain"]:
        plain_night(*sys.argv[2:])
    elif sys.argv[1:]:
        with_trial(*sys.argv[1:])
    else:
        main()
