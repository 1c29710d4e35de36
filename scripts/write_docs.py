"""Rewrite the generated parts of the manual.

A part lies between `<!-- generated: NAME ARGUMENTS -->` and `<!-- end -->`, where NAME is a
function of reference_parts.py or result_parts.py.
"""

import re
from pathlib import Path

import reference_parts
import result_parts

from slowwave.core.storage import write_atomically

ROOT = Path(__file__).parent.parent
PART = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def regenerated(text):
    def part(match):
        name, *arguments = match[2].split()
        write = getattr(reference_parts, name, None) or getattr(result_parts, name)
        return match[1] + write(*arguments) + match[3]

    return PART.sub(part, text)


if __name__ == "__main__":
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        text = path.read_text(encoding="utf-8")
        if PART.search(text):
            write_atomically(path, regenerated(text))
