"""How quickly the explorer redraws, timed inside Chromium against a real server.

python benchmarks/explorer.py
"""

import shutil
import subprocess
import sys

import numpy as np
from playwright.sync_api import sync_playwright
from timing import print_table

# Each script returns milliseconds. Two frames after a change, it has been painted.
TOOLS = """
const find = (selector) => document.querySelector(selector);
const frame = () => new Promise(requestAnimationFrame);
async function time(selector, value, event, isDone) {
  const start = performance.now();
  find(selector).value = value;
  find(selector).dispatchEvent(new Event(event, { bubbles: true }));
  while (!isDone()) await frame();
  await frame();
  await frame();
  return performance.now() - start;
}
const times = [];
"""
NEW_NIGHT = """
for (let seed = 2; seed <= 21; seed++) {
  const isDone = () => find("#night-status").dataset.state === "ready";
  times.push(await time("[name=seed]", seed, "change", isDone));
}
"""
JUMP = """
for (let step = 777; step < 30000; step += 1500) {
  const isDone = () => find("#step-label").textContent === `Step ${step.toLocaleString("en")}`;
  times.push(await time("#scrubber", step, "input", isDone));
}
"""
DRAG = """
for (let step = 1, last = await frame(); step < 30000; step += 101) {
  find("#scrubber").value = step;
  find("#scrubber").dispatchEvent(new Event("input"));
  const now = await frame();
  times.push(now - last);
  last = now;
}
"""
CASES = [
    ("A changed setting, until the new night is painted", "", NEW_NIGHT),
    ("The same without the gate, a busy night", "?night.gated=false", NEW_NIGHT),
    ("A jump, until the exact step is painted", "", JUMP),
    ("Between frames while dragging the slider", "", DRAG),
]


def measure(address):
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        for name, query, script in CASES:
            page.goto("about:blank")
            page.goto(f"{address}{query}#specialists")
            page.locator("#race polyline").first.wait_for(state="attached")
            page.evaluate("document.querySelector('#race').scrollIntoView({behavior: 'instant'})")
            times = page.evaluate(f"async () => {{ {TOOLS} {script} return times; }}")
            yield name, len(times), *(f"{t:.0f}" for t in np.percentile(times, [50, 95, 100]))


if __name__ == "__main__":
    command = [sys.executable, "-m", "slowwave", "explore", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            rows = list(measure(server.stdout.readline().split()[0]))
        finally:
            server.terminate()
    print_table("Milliseconds", ("What", "Times", "Median", "95th percentile", "Worst"), rows)
