"""Rewrite the generated parts of the manual, or of the pages that are named.

A part lies between `<!-- generated: NAME ARGUMENTS -->` and `<!-- end -->`, where NAME is a
function of one of the modules in `WRITERS`.
"""

import re
import sys
from pathlib import Path

import api_parts
import backbone_parts
import forward_forward_parts
import four_pictures_parts
import headline_parts
import reference_parts
import result_parts

from slowwave.core.storage import write_atomically

ROOT = Path(__file__).parent.parent
WRITERS = (
    api_parts,
    backbone_parts,
    reference_parts,
    result_parts,
    headline_parts,
    forward_forward_parts,
    four_pictures_parts,
)
PART = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def regenerated(text):
    def part(match):
        name, *arguments = match[2].split()
        write = next(getattr(module, name) for module in WRITERS if hasattr(module, name))
        return match[1] + write(*arguments) + match[3]

    return PART.sub(part, text)


if __name__ == "__main__":
    every_page = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for path in list(map(Path, sys.argv[1:])) or every_page:
        text = path.read_text(encoding="utf-8")
        if PART.search(text):
            write_atomically(path, regenerated(text))
