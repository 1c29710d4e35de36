import json

import pytest

TINY = """
extends = "demo"
methods = ["sequential"]
seeds = 2
network.hidden = [16, 16]
training.epochs = 2
spike_replay.steps = 300
"""


@pytest.fixture
def tiny(tmp_path):
    """Write an experiment that runs in an instant, with more lines added, and give its path."""

    def write(more="", name="tiny"):
        path = tmp_path / f"{name}.toml"
        path.write_text(TINY + more)
        return path

    return write


@pytest.fixture
def records():
    """The finished runs of a folder, less their times."""

    def read(folder):
        found = {path.stem: json.loads(path.read_text()) for path in folder.glob("runs/*.json")}
        return {
            name: record | {"seconds": None, "checksum": None} for name, record in found.items()
        }

    return read
