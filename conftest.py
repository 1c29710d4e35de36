"""Set-up shared by the tests and the doctests."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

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
