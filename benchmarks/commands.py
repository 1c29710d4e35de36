"""Whole commands, from a new process to its exit, once the kernel is compiled."""

import tempfile
from pathlib import Path

from timing import print_table, run_python

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            "--help": (),
            "list": (),
            "demo": ("--out", Path(folder, "demo")),
            "report": (Path(folder, "demo"),),
            "run patches": ("--out", Path(folder, "patches")),
            "explore --export": (Path(folder, "page.html"),),
        }
        run_python("-m", "slowwave", "run", "patches", "--seeds", 1, "--out", Path(folder, "warm"))
        rows = []
        for command, arguments in commands.items():
            seconds, memory = run_python("-m", "slowwave", *command.split(), *arguments)
            rows.append([f"`slowwave {command}`", f"{seconds:.2f} s", f"{memory:.0f} MB"])
    print_table("Commands, from start to exit", ["command", "time", "peak memory"], rows)
