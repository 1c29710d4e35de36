import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from slowwave.core.errors import InputError
from slowwave.explorer import summary
from slowwave.explorer.server import HOST, serve


@pytest.fixture
def get(served):
    with httpx.Client(base_url=served, trust_env=False, timeout=120) as client:
        yield client.get


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("night?overlap=17", "overlap must be a whole number from 0 to 16, not '17'."),
        ("night?seed=-1&night.gated=maybe", "night.gated must be true or false, not 'maybe'. seed"),
        ("night?night.inc=nan", "night.inc must be a number from 0 to 1,"),
        ("night?night.threshold=0", "night.threshold must be a number above 0, up to 1,000,"),
        ("night?first.updates=1000000000", "first.updates must be a whole number from 0 to 1,000,"),
        ("night?second.learning_rate=", "second.learning_rate must be a number"),
        ("night?night.steps=100000000", "Unknown setting 'night.steps'"),
        ("night?overlpa=3", "Did you mean 'overlap'"),
        ("steps?window=150", "window must be a whole number from 0 to 149,"),
        ("seeds?overlap=17", "overlap must be"),
        ("steps?window=x", "window must be"),
        ("digits?seed=1", "seed is not a setting of this question."),
        ("forward-forward?rule=baseline&awake=0", "awake must be a whole number from 1 to 128,"),
        ("forward-forward?rule=tea", "rule must be baseline, caffeine, homeostatic or groups,"),
        ("nihgt", "Did you mean 'night'"),
    ],
)
def test_refusals_name_the_cause(get, question, message):
    response = get(f"/api/{question}")
    assert response.status_code == 400
    assert message in response.json()["error"]


def test_the_most_extreme_night_is_still_finite(get):
    lessons = "first.learning_rate=10&second.learning_rate=10&second.updates=1000"
    extremes = "night.threshold=1e-300&night.gain=1000&night.input_rate=500"
    response = get(f"/api/night?{lessons}&night.gated=false&night.inc=1&{extremes}")
    json.loads(response.text, parse_constant=pytest.fail)
    assert response.json()["frames"][-1]["step"] == 30_000


@pytest.mark.parametrize("path", ["/page.html", "/js/main.js", "/summary.json", "/docs"])
def test_no_file_is_served(get, path):
    assert get(path).status_code == 404


def test_only_its_own_name_is_answered(get):
    assert get("/", headers={"Host": "localhost:1234"}).status_code == 200
    assert get("/", headers={"Host": "elsewhere.invalid"}).status_code == 400


def test_a_busy_port_is_explained():
    with (
        socket.create_server((HOST, 0)) as taken,
        pytest.raises(InputError, match=r"in use.*--port"),
    ):
        serve(taken.getsockname()[1], print, open_browser=False)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_command_serves_on_loopback_until_ctrl_c():
    command = [sys.executable, "-m", "slowwave", "explore", "--port", "0", "--no-browser"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            address = run.stdout.readline().split()[0]
            assert address.startswith("http://127.0.0.1:")
            assert "Why sleep" in httpx.get(address, trust_env=False, timeout=60).text
        finally:
            run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.communicate(timeout=60)[1]


def test_the_shipped_summary_is_up_to_date():
    shipped = summary.load_summary()
    for preset, _ in summary.SETS.values():
        stored = summary.read_stored_runs(Path(__file__).parents[2] / "results", preset)
        assert shipped[preset] == stored, "run: python -m slowwave.explorer.summary results"
