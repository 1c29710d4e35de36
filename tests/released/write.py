"""Write the folder `stored`. It was run once, with the source of commit 77cd883 on the path.

The files stand for what users of that release have on disk, so never write them again.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import subjects
import torch
from safetensors.torch import save_file
from transformers import Dinov2Config, Dinov2Model

import slowwave as sw
from slowwave.data.backbone import as_features
from slowwave.data.files import read
from slowwave.data.records import Options
from slowwave.estimators.lessons import teach
from slowwave.estimators.settings import Settings
from slowwave.experiments.experiment import load_experiment
from slowwave.experiments.protocol import Context
from slowwave.experiments.runner import Workers, run_experiment
from slowwave.experiments.tuning import tune
from slowwave.integrations.lightning import SleepCallback

HERE = Path(__file__).parent.resolve()


def memories():
    for name, (build, at, data) in subjects.MEMORIES.items():
        torch.manual_seed(0)
        model, memory = build(), sw.Memory(at=at, budget=20_000)
        subjects.train(model, data([0, 1]))
        memory.observe(model, data([0, 1]))
        memory.save(f"memory-{name}.safetensors")
        save_file(model.state_dict(), f"memory-{name}-weights.safetensors")
        dreams = torch.tensor(memory.dream(per_class=2, seed=1)[0])
        save_file({"dreams": dreams}, f"memory-{name}-dreams.safetensors")
        if name == "plain":
            state = SleepCallback(memory).state_dict()
            arrays = state.pop("arrays")
            save_file(arrays, "lightning-state.safetensors", {"rest": json.dumps(state)})


def backbone():
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 3, "num_attention_heads": 2, "image_size": 28}
    Dinov2Model(Dinov2Config(**sizes, initializer_range=0.2)).save_pretrained("backbone")
    processor = {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 28}}
    Path("backbone/preprocessor_config.json").write_text(json.dumps(processor))
    os.environ["SLOWWAVE_CACHE"] = "cache"
    as_features(subjects.pictures(), "backbone", 28)


def models(scratch):
    for name, write in subjects.MODELS.items():
        model, path = None, f"model-{name}.safetensors"
        options = Options(backbone="backbone" if name == "images" else None)
        for label in (0, 1):
            records = read(write(scratch, [label]), options, model and model.layout)
            model, _ = teach(model, records, Settings((24, 12), memory_budget=20_000), seed=0)
        model.save(path)
        command = [sys.executable, "-m", "slowwave", "predict", path, write(scratch, [0, 1, 2])]
        Path(f"model-{name}.csv").write_bytes(subprocess.check_output(command))


def results(scratch):
    os.environ["SLOWWAVE_CACHE"] = str(scratch)
    experiments = {path.stem: load_experiment(path) for path in HERE.glob("experiments/*.toml")}
    tune(experiments.pop("search"), Path("search"), Workers())
    for experiment in experiments.values():
        run_experiment(experiment, "results")
    for failure in Path("results/failures").iterdir():
        failure.write_text(failure.read_text().replace(str(Path(sw.__file__).parents[1]), "src"))

    save = Context.checkpoint

    def stop_halfway(context, snapshot):
        context.calls = getattr(context, "calls", 0) + 1
        if context.calls == stop:
            context._started -= 1000  # A run that goes on from here shows it in its seconds.
            save(context, snapshot)
            raise KeyboardInterrupt

    Context.checkpoint = stop_halfway
    for name, stop in {"continual": 10, "forward-forward": 2}.items():  # noqa: B007
        for method in experiments[name].methods:
            with suppress(KeyboardInterrupt):
                alone = experiments[name].with_changes({"methods": [method]})
                run_experiment(alone, "interrupted", Workers(checkpoint_every=0))


with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as scratch:
    os.chdir(folder)
    memories()
    backbone()
    models(Path(scratch))
    results(Path(scratch))
    shutil.copytree(folder, HERE / "stored", ignore=shutil.ignore_patterns("*.lock"))
