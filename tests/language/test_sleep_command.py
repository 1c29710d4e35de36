"""`slowwave sleep`, from folders to a folder that transformers loads."""

import json
import os
import re
import signal
import socket
import subprocess
import sys

import pytest
import torch
from peft import AutoPeftModelForCausalLM
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from slowwave.consolidation.language import workspace
from slowwave.consolidation.language.workspace import Workspace

QUICK = ("--effort", 0.3, "--balance", 0.4)


def contents(*folders):
    return {path: path.read_bytes() for f in folders for path in f.rglob("*") if path.is_file()}


def save(folder, model, tokenizer):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def pair(tiny, tmp_path_factory):
    root, tokenizer = tmp_path_factory.mktemp("models"), tiny.tokenizer(chat=True)
    model = tiny.base("llama", chat=True)
    base = save(root / "base", model.bfloat16(), tokenizer)
    tiny.train(model.float(), tokenizer, tiny.texts(1, chat=True))
    tuned = save(root / "tuned", model.bfloat16(), tokenizer)
    # As on the hub: transformers loads these settings, and refuses to save them.
    (tuned / "generation_config.json").write_text('{"temperature": 0.6, "eos_token_id": 0}')
    return tuned, base


def shares(tiny, tuned, base, out, load=AutoModelForCausalLM):
    tokenizer = AutoTokenizer.from_pretrained(out)
    models = [AutoModelForCausalLM.from_pretrained(base), *map(load.from_pretrained, (tuned, out))]
    return tiny.shares(*(tiny.losses(model, tokenizer, chat=True) for model in models))


def test_a_fine_tune_is_repaired_into_a_new_folder(tiny, pair, slowwave, tmp_path):
    (tuned, base), out, data = pair, tmp_path / "out", tmp_path / "train.jsonl"
    data.write_text("\n".join(map(json.dumps, tiny.texts(1, chat=True))))
    before, options = contents(tuned, base), ("--data", data, "--prompt", "w50 w51", *QUICK)
    status, printed, said = slowwave("sleep", tuned, "--base", base, "--out", out, *options)
    assert status == 0
    assert all(part in said for part in ("will take about", "train.jsonl: 400"))
    assert all(part in printed for part in ("loss on your text", "'w50 w51'", "slept", "mended"))
    undone, kept = shares(tiny, tuned, base, out)
    assert (undone > 0.7, kept > 0.9) == (True, True)
    assert contents(tuned, base) == before
    assert {path.name for path in out.iterdir()} == {path.name for path in tuned.iterdir()}
    assert AutoModelForCausalLM.from_pretrained(out).dtype == torch.bfloat16
    assert "0.6" in (out / "generation_config.json").read_text()


def test_an_adapter_with_added_tokens_comes_out_as_an_adapter(tiny, pair, slowwave, tmp_path):
    base, out, tokenizer = pair[1], tmp_path / "out", tiny.tokenizer(chat=True)
    model = AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32)
    model.resize_token_embeddings(96 + tokenizer.add_tokens(["new"]), mean_resizing=False)
    model = tiny.with_lora(model, modules_to_save=["lm_head"])
    tuned = save(
        tmp_path / "lora", tiny.train(model, tokenizer, tiny.texts(1, chat=True)), tokenizer
    )
    status, printed, said = slowwave("sleep", tuned, "--out", out, *QUICK)
    assert (status, "  base  " in printed) == (0, True), said
    assert not (out / "config.json").exists()
    undone, kept = shares(tiny, tuned, base, out, AutoPeftModelForCausalLM)
    assert (undone > 0.7, kept > 0.9) == (True, True)


@pytest.mark.parametrize(
    "options",
    [
        {"modules_to_save": ["wte", "lm_head"]},  # unties them
        {"use_dora": True},
        {"trainable_token_indices": [96, 97]},
    ],
    ids=lambda options: next(iter(options)),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_base_is_found_within_each_kind_of_adapter(tiny, slowwave, tmp_path, options):
    model, tokenizer = tiny.base(), tiny.tokenizer()
    base = save(tmp_path / "base", model, tokenizer)
    if "trainable_token_indices" in options:
        model.resize_token_embeddings(96 + tokenizer.add_tokens(["a", "b"]), mean_resizing=False)
    model = tiny.train(tiny.with_lora(model, **options), tokenizer, tiny.texts(1), 10, 1e-2)
    model.save_pretrained(tmp_path / "lora", save_embedding_layers=False)
    _, printed, said = slowwave(
        "sleep", tmp_path / "lora", "--base", base, "--out", tmp_path / "out", "--effort", 0.05
    )
    assert re.search(r"from the base, on its dreams +0\.00", printed), printed + said
    assert "Downscale: kept" in printed


DYING = """
import os, runpy, signal
from slowwave.consolidation.language import workspace

def save(self, optimiser, done, save=workspace.Workspace.save):
    save(self, optimiser, done)
    if done == 3:
        os.kill(os.getpid(), signal.SIGKILL)

workspace.Workspace.save = save
workspace.SECONDS_BETWEEN_SAVES, workspace.MOST_TIME_SAVING = 0, float("inf")
runpy.run_module("slowwave", run_name="__main__")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGKILL")
def test_a_killed_night_resumes_to_the_same_weights(pair, slowwave, tmp_path, monkeypatch):
    command, steps = ("sleep", pair[0], "--base", pair[1], *QUICK, "--out"), []
    slowwave(*command, tmp_path / "whole")
    killed = subprocess.run([sys.executable, "-c", DYING, *map(str, command), tmp_path / "cut"])
    assert killed.returncode == -signal.SIGKILL
    assert [path.name for path in (tmp_path / "cut").iterdir()] == [workspace.WORK]
    monkeypatch.setattr(Workspace, "save", lambda self, optimiser, done: steps.append(done))
    assert "Going on" in slowwave(*command, tmp_path / "cut")[2]
    assert steps[0] == 4
    whole, cut = ((tmp_path / name / "model.safetensors").read_bytes() for name in ("whole", "cut"))
    assert whole == cut


def test_a_snapshot_on_disk_restores_any_weights_and_leaves_no_file(tmp_path):
    weights = [torch.randn(3, 4).T, torch.randn(5).bfloat16(), torch.randn(())]
    copies = [weight.clone() for weight in weights]
    snapshot = workspace.SnapshotOnDisk(weights, tmp_path)
    for _ in range(2):
        for weight in weights:
            weight += 1
        snapshot.restore()
        assert all(map(torch.equal, weights, copies))
    del snapshot
    assert not any(tmp_path.iterdir())


def launched(*command):
    """In two processes. Without --multi_gpu, Accelerate needs MPI to start several."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2"]
    address = ["--main_process_ip=127.0.0.1", f"--main_process_port={port}"]
    arguments = [sys.executable, *launch, *address, *map(str, command)]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    return subprocess.run(arguments, capture_output=True, text=True, env=os.environ | loopback)


TWO_PROCESSES = """
import contextlib, shutil, sys
from pathlib import Path
import accelerate, torch, transformers
from torch.distributed.fsdp import fully_shard
import slowwave as sw
from slowwave.consolidation.language import repair, workspace

def save(self, optimiser, done, save=workspace.Workspace.save):
    save(self, optimiser, done)
    if done == 3 and self.out.name == "cut":
        raise KeyboardInterrupt

workspace.Workspace.save = save
workspace.SECONDS_BETWEEN_SAVES, workspace.MOST_TIME_SAVING = 0, float("inf")
tuned, base, root = sys.argv[1:]
state = accelerate.PartialState(cpu=True)
for out in "whole", "cut", "cut":
    with contextlib.suppress(KeyboardInterrupt):
        repair.Repair(tuned, Path(root, out), base, effort=0.1, device="cpu").run(print)
    state.wait_for_everyone()
    if state.is_main_process:
        for shard in Path(root, out).glob("*/replay-?"):
            shutil.copy(shard, root)

model = fully_shard(transformers.AutoModelForCausalLM.from_pretrained(base))
try:
    sw.Memory.of(model, tokenizer=transformers.AutoTokenizer.from_pretrained(base))
except sw.InputError as error:
    print(error)
"""


def test_two_processes_that_accelerate_launches_share_a_night(tiny, pair, tmp_path):
    command = ["-m", "slowwave", "sleep", pair[0], "--base", pair[1], "--out", tmp_path / "out"]
    done = launched(*command, "--device=cpu", *QUICK)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("The model is mended") == 1
    undone, kept = shares(tiny, *pair, tmp_path / "out")
    assert (undone > 0.7, kept > 0.9) == (True, True)


def test_two_processes_shard_the_optimiser_resume_and_refuse_fsdp(pair, tmp_path):
    (tmp_path / "night.py").write_text(TWO_PROCESSES)
    done = launched(tmp_path / "night.py", *pair, tmp_path)
    assert done.returncode == 0, done.stderr
    assert (done.stdout.count("Going on"), done.stdout.count("sharded by FSDP")) == (1, 2)
    whole, cut = ((tmp_path / name / "model.safetensors").read_bytes() for name in ("whole", "cut"))
    assert whole == cut
    blocks = AutoModelForCausalLM.from_pretrained(pair[0]).model.layers
    state = 2 * sum(weight.numel() for weight in blocks.parameters())  # a copy and a momentum
    for rank in range(2):
        shard = load_file(tmp_path / f"replay-{rank}")
        assert sum(map(torch.numel, shard.values())) == pytest.approx(state / 2, rel=0.05)


def test_a_model_that_forgot_nothing_comes_out_unchanged(pair, slowwave, tmp_path):
    base = pair[1]
    status, printed, _ = slowwave(
        "sleep", base, "--base", base, "--out", tmp_path, "--effort", 0.05
    )
    assert (status, "forgot nothing" in printed) == (0, True)
    assert len({(folder / "model.safetensors").read_bytes() for folder in (base, tmp_path)}) == 1


def test_what_cannot_work_is_refused_before_anything_is_written(tiny, pair, slowwave, tmp_path):
    (tuned, base), out, tokenizer = pair, tmp_path / "out", tiny.tokenizer()
    other = save(tmp_path / "other", tiny.untrained("llama", seed=1), tokenizer)
    gpt2 = save(tmp_path / "gpt2", tiny.untrained(), tokenizer)
    diverged = tiny.base("llama", chat=True)
    diverged.model.norm.weight.data[0] = torch.nan
    diverged = save(tmp_path / "diverged", diverged, tokenizer)
    pickled, coded, renumbered, cut = (
        save(tmp_path / name, tiny.base("llama", chat=True), tokenizer) for name in "abcd"
    )
    (pickled / "model.safetensors").rename(pickled / "pytorch_model.bin")
    (cut / "model.safetensors").write_bytes((base / "model.safetensors").read_bytes()[:5000])
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    (coded / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (coded / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    words = renumbered / "tokenizer.json"
    words.write_text(words.read_text().replace('"w7"', '"seven"'))
    refusals = {
        "with --base": (tuned, "--out", out),
        "unlike the base": (tuned, "--base", other, "--out", out),
        "the base is a gpt2": (tuned, "--base", gpt2, "--out", out),
        "tokenizers differ": (tuned, "--base", renumbered, "--out", out),
        "training diverge": (diverged, "--base", base, "--out", out),
        "is a pickle": (pickled, "--base", base, "--out", out),
        "Could not load": (cut, "--base", base, "--out", out),
        "does not run": (coded, "--base", base, "--out", out),
        "Did you mean its folder": (tuned.parent, "--base", base, "--out", out),
        "neither a folder": (tmp_path / "missing", "--base", base, "--out", out),
        "overlaps the input": (tuned, "--base", base, "--out", tuned),
        f"overlaps the input {base}": (tuned, "--base", base, "--out", base / "inside"),
        "is not empty": (tuned, "--base", base, "--out", other),
        "--effort must be": (tuned, "--base", base, "--out", out, "--effort", 0),
        "--device tpu": (tuned, "--base", base, "--out", out, "--device", "tpu"),
        "does not exist": (tuned, "--base", base, "--out", out, "--data", tmp_path / "no.txt"),
    }
    before = contents(tmp_path, tuned, base)
    for message, arguments in refusals.items():
        status, _, said = slowwave("sleep", *arguments)
        assert (status, message in said) == (1, True), said
    assert contents(tmp_path, tuned, base) == before
