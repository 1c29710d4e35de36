import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("name", "least"),
    [("own_model.py", 90), ("frozen_backbone.py", 90), ("inherited_model.py", 80)],
)
def test_the_example_forgets_and_recovers(name, least, capsys):
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    before, after = map(int, re.findall(r"(\d+)% .*, (\d+)% after", capsys.readouterr().out)[-1])
    assert before < 75
    assert after > least
