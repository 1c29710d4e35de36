"""MkDocs hooks that bring into the site what the manual links to outside docs/.

The pages link to each other as files of the repository do, so that they also read as plain
Markdown. The README becomes the home page, and an example becomes a page of code.
"""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
AT_THE_ROOT = ("README.md", "CONTRIBUTING.md", "CHANGELOG.md")
LINK = re.compile(r"(?<=\]\()(?!https?:|#)[^)#\s]+")
CODE_IN_A_TABLE = re.compile(r"`[^`\n]*`")


def _address(path):
    """Where a file of the repository lies in the site."""
    name = path.relative_to(DOCS if path.is_relative_to(DOCS) else ROOT).as_posix()
    return "index.md" if name == "README.md" else re.sub(r"\.py$", ".md", name)


def _sources():
    pages = [*(ROOT / name for name in AT_THE_ROOT), *DOCS.glob("*.md")]
    return {_address(page): page for page in pages}


def on_files(files, config):
    outside = {ROOT / name for name in AT_THE_ROOT}
    for page in _sources().values():
        linked = ((page.parent / link).resolve() for link in LINK.findall(page.read_text("utf-8")))
        outside |= {path for path in linked if path.is_file() and not path.is_relative_to(DOCS)}
    for path in sorted(outside):
        content = path.read_bytes()
        if path.suffix == ".py":
            content = f"# {path.relative_to(ROOT)}\n\n````python\n{content.decode()}````\n"
        files.append(File.generated(config, _address(path), content=content))
    return files


def on_page_markdown(markdown, page, **_):
    if not (source := _sources().get(page.file.src_uri)):
        return markdown
    markdown = LINK.sub(lambda link: _address((source.parent / link[0]).resolve()), markdown)
    # A Git host needs a bar in a table's code escaped, and Python-Markdown would show the escape.
    return CODE_IN_A_TABLE.sub(lambda code: code[0].replace("\\|", "|"), markdown)
