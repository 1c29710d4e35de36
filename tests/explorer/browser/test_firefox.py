"""The exported file in an ordinary Firefox.

Playwright drives only its own build of Firefox, so this speaks the standard WebDriver BiDi.
"""

import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from websockets.sync.client import connect

PATIENCE = 120  # seconds
PROBES = Path(__file__).with_name("probes.js").read_text(encoding="utf-8")
# A new profile would otherwise fetch its maker's settings.
OFFLINE = 'user_pref("network.dns.disabled", true); user_pref("network.proxy.type", 0);'


class FirefoxTab:
    def __init__(self, socket):
        self.socket = socket
        self.send("session.new", capabilities={})
        self.send("script.addPreloadScript", functionDeclaration=f"() => {{ {PROBES} }}")
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 0, "method": method, "params": params}))
        reply = json.loads(self.socket.recv(PATIENCE))
        assert reply["type"] == "success", reply
        return reply["result"]

    def command(self, name, **params):
        return self.send(f"browsingContext.{name}", context=self.context, **params)

    def evaluate(self, script):
        outcome = self.send(
            "script.evaluate",
            expression=f"(async () => JSON.stringify(await ({script}) ?? null))()",
            target={"context": self.context},
            awaitPromise=True,
            userActivation=True,
        )
        assert outcome["type"] == "success", outcome
        return json.loads(outcome["result"]["value"])

    def wait_for(self, script, expected):
        deadline = time.monotonic() + PATIENCE
        while (found := self.evaluate(f"probes.painted().then(() => {script})")) != expected:
            assert time.monotonic() < deadline, (found, expected)


@pytest.fixture
def firefox(tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs firefox on PATH")
    (tmp_path / "user.js").write_text(OFFLINE)
    command = [program, "--headless", "--profile", tmp_path, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line for line in process.stderr if "BiDi listening" in line).split()[-1]
            with connect(f"{address}/session", proxy=None, open_timeout=PATIENCE) as socket:
                yield FirefoxTab(socket)
        finally:
            process.terminate()


def test_the_export_draws_and_keeps_its_view_in_firefox(firefox, exported, everything):
    caption = "document.querySelector('#caption').textContent.split('. ').at(-1)"
    firefox.command("navigate", url=exported + everything, wait="complete")
    firefox.wait_for(caption, "All four are right.")
    firefox.wait_for("document.querySelectorAll('.chart polyline').length", 6)
    for width in 390, 1280:
        firefox.command("setViewport", viewport={"width": width, "height": 700})
        firefox.wait_for("[innerWidth, probes.layoutFaults(12)]", [width, []])

    first = firefox.evaluate("probes.view()")
    for control in "#next", "[name=digits][value=second]", "[name=shared][value='12']":
        firefox.evaluate(f'document.querySelector("{control}").click()')
    firefox.wait_for(caption, "It has never seen C or D.")
    last = firefox.evaluate("probes.view()")
    firefox.command("reload", wait="complete")
    firefox.wait_for("probes.view()", last)
    firefox.evaluate("history.go(-3)")
    firefox.wait_for("probes.view()", first)
