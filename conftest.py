"""Set-up shared by the tests and the doctests."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

# Avalanche has an environment of its own: see `make test-avalanche`.
collect_ignore = [] if find_spec("avalanche") else ["src/slowwave/integrations/avalanche.py"]

SHARED = Path(__file__).parent.parent / "shared"

# The test processes already fill the cores. Tests of threading ask for threads themselves.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def shared(monkeypatch):
    """The folder of data sets and reference nights, with SLOWWAVE_DATA pointing into it."""
    if not SHARED.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs ../shared, with the data sets and reference nights")
    monkeypatch.setenv("SLOWWAVE_DATA", str(SHARED / "data"))
    return SHARED


@pytest.fixture
def slowwave(capsys, monkeypatch):
    """Run the command in this process, and give its exit status, output and error output."""
    from slowwave.cli import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["slowwave", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        code = stop.value.code
        return (1, out, err + code) if isinstance(code, str) else (code or 0, out, err)

    return run


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
