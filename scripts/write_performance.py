"""Run the benchmarks, or those that are named, and put their output in docs/performance.md."""

import os
import re
import subprocess
import sys
from pathlib import Path

import torch

from slowwave.core.storage import write_atomically

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "performance.md"

for name in sys.argv[1:] or re.findall(r"<!-- measured: (\w+) -->", PAGE.read_text("utf-8")):
    print(f"benchmarks/{name}.py", file=sys.stderr)
    command = [sys.executable, ROOT / "benchmarks" / f"{name}.py"]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    output += f"\nProcessor: {os.cpu_count()} cores with {torch.backends.cpu.get_cpu_capability()}."
    before, start, rest = PAGE.read_text("utf-8").partition(f"<!-- measured: {name} -->\n")
    write_atomically(PAGE, f"{before}{start}{output.strip()}\n{rest[rest.index('<!-- end -->') :]}")
