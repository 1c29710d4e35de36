import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("name", ["own_model.py", "frozen_backbone.py"])
def test_the_example_forgets_and_recovers(name, capsys):
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    before, after = map(int, re.findall(r"(\d+)% .*, (\d+)% after", capsys.readouterr().out)[-1])
    assert before < 75
    assert after > 90
