"""The Python reference, from signatures and docstrings."""

import ast
import dataclasses
import inspect
import re
import textwrap
from collections import defaultdict
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from pydantic import BaseModel
from reference_parts import markdown

ROOT = Path(__file__).parent.parent
IMPORT = re.compile(r"^\s*from (slowwave\.[\w.]+) import (\([^)]+\)|.+)", re.MULTILINE)
TABLES = {"Args:": "Argument", "Attributes:": "Attribute"}


def api(module, *names):
    """The classes and functions of a module, by default its `__all__`, with their methods."""
    home, entries = import_module(module), []
    for name in names or sorted(home.__all__, key=str.lower):
        thing = getattr(home, name)
        if not (inspect.isfunction(thing) or isinstance(thing, type)):
            continue
        entries.append(_entry("###", name, _parameters(thing), thing.__doc__))
        for key, member in vars(thing).items():
            is_method = inspect.isfunction(member) or isinstance(member, classmethod)
            if key.startswith("_") or not member.__doc__:
                continue
            if is_method or isinstance(member, property):
                parameters = _parameters(getattr(thing, key)) if is_method else ""
                entries.append(_entry("####", f"{name}.{key}{parameters}", "", member.__doc__))
    return "\n".join(entries)


def imported(*covered):
    """A section for each module that a guide or an example imports from, but those `covered`."""
    names = defaultdict(set)
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")]:
        for module, listed in IMPORT.findall(page.read_text(encoding="utf-8")):
            names[module].update(re.findall(r"(?:^|[,(])\s*(\w+)", listed.partition("#")[0]))
    modules = sorted(set(names) - set(covered))
    sections = ((module, _described(module, sorted(names[module]))) for module in modules)
    return "\n".join(f"## `{module}`\n\n{text}" for module, text in sections if text)


def _described(module, names):
    """Avalanche is not in the development environment, so its plugin is read and not imported."""
    if not module.endswith(".avalanche"):
        return api(module, *names)
    tree = ast.parse(Path(find_spec(module).origin).read_text(encoding="utf-8"))
    found = [node for node in tree.body if getattr(node, "name", None) in names]
    return "\n".join(_entry("###", node.name, "", ast.get_docstring(node)) for node in found)


def _parameters(thing):
    """A signature without annotations. A subclass of a data class shows only what it changes."""
    if isinstance(thing, type) and issubclass(thing, Exception):
        return ""
    if isinstance(thing, type) and issubclass(thing, BaseModel):
        return "(**settings)"
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name != "self"
    ]
    if dataclasses.is_dataclass(thing) and dataclasses.is_dataclass(thing.__base__):
        own = [each for each in parameters if each.name in inspect.get_annotations(thing)]
        return f"({', '.join([*map(str, own), '...'])})"
    return str(inspect.Signature(parameters))


def _entry(level, name, parameters, docstring):
    signature = [f"`{name}{parameters}`"] if parameters else []
    paragraphs = map(_paragraph, filter(None, inspect.cleandoc(docstring or "").split("\n\n")))
    return "\n\n".join([f"{level} `{name}`", *signature, *paragraphs]) + "\n"


def _paragraph(text):
    """One paragraph of a docstring, as Markdown."""
    title, _, body = text.partition("\n")
    if body.startswith("---"):  # scikit-learn's style, which an estimator may have
        body = body.partition("\n")[2]
        if title == "Examples":
            return _paragraph(body)
        title = {"Parameters": "Args:"}.get(title, f"{title}:")
        body = re.sub(r"^(\S.*?)(?: : .*)?\n +", r"\1: ", body, flags=re.MULTILINE)
        body = textwrap.indent(body, " " * 4)
    if title in TABLES:
        pairs = (item.partition(": ") for item in re.split(r"\n {4}(?=\S)", "\n" + body)[1:])
        rows = [[f"`{name}`", " ".join(meaning.split())] for name, _, meaning in pairs]
        return markdown([TABLES[title], "Meaning"], rows).rstrip()
    if title in ("Returns:", "Raises:"):
        return f"**{title}** {' '.join(body.split())}"
    if title.startswith(">>>"):
        return f"```pycon\n{text}\n```"
    return text
