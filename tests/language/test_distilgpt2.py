import re
import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "language_model.py"


def test_the_example_forgets_and_recovers(tiny, capsys):
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    printed = capsys.readouterr().out
    losses = re.findall(r"loss (\S+) on prose, (\S+) on records", printed)
    undone, kept = tiny.shares(*([float(loss) for loss in pair] for pair in losses))
    assert (undone > 0.75, kept > 0.95) == (True, True), printed
