"""The parts of the manual that come from the code: settings, signatures and options."""

import ast
import dataclasses
import inspect
import re
from collections import defaultdict
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import typer
from pydantic import BaseModel

from slowwave import cli
from slowwave.experiments.config.settings import DataSettings
from slowwave.experiments.experiment import Search
from slowwave.experiments.protocol import protocol_named
from slowwave.experiments.results.tables import as_text

ROOT = Path(__file__).parent.parent
IMPORT = re.compile(r"^\s*from (slowwave\.[\w.]+) import (\([^)]+\)|.+)", re.MULTILINE)


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(line) + " |\n" for line in lines)


def settings(name):
    """The fields of a protocol's settings, less those that it inherits."""

    def rows(model, defaults, prefix=""):
        for key, field in model.model_fields.items():
            value = getattr(defaults, key)
            if isinstance(value, BaseModel) and not field.description:
                yield from rows(type(value), value, f"{prefix}{key}.")
            elif prefix or key not in model.__base__.model_fields:
                default = value.model_dump() if isinstance(value, BaseModel) else value
                shown = "" if default is None else f"`{as_text(default)}`"
                yield [f"`{prefix}{key}`", shown, " ".join(field.description.split())]

    shared = {"data": DataSettings, "tune": Search}
    model = shared.get(name) or protocol_named(name).settings
    return markdown(["Key", "Default", "Meaning"], rows(model, model()))


def api(module, *names):
    """The classes and functions of a module, by default its `__all__`, with their methods."""
    home, rows = import_module(module), []
    for name in names or home.__all__:
        thing = getattr(home, name)
        if not (inspect.isfunction(thing) or isinstance(thing, type)):
            continue
        rows.append([f"**`{name}{_parameters(thing)}`**", _summary(thing)])
        for key, member in vars(thing).items():
            is_method = inspect.isfunction(member) or isinstance(member, classmethod)
            if is_method and member.__doc__ and not key.startswith("_"):
                rows.append([f"`.{key}{_parameters(getattr(thing, key))}`", _summary(member)])
    return markdown(["Name", "What it is"], rows)


def imported(*covered):
    """A section for each module that a guide or an example imports from, but those `covered`."""
    names = defaultdict(set)
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")]:
        for module, listed in IMPORT.findall(page.read_text(encoding="utf-8")):
            names[module].update(re.findall(r"(?:^|[,(])\s*(\w+)", listed.partition("#")[0]))
    modules = sorted(set(names) - set(covered))
    return "\n".join(f"## `{name}`\n\n{_described(name, sorted(names[name]))}" for name in modules)


def _described(module, names):
    """Avalanche is not in the development environment, so its plugin is read and not imported."""
    if not module.endswith(".avalanche"):
        return api(module, *names)
    tree = ast.parse(Path(find_spec(module).origin).read_text(encoding="utf-8"))
    found = [node for node in tree.body if getattr(node, "name", None) in names]
    rows = [[f"**`{node.name}`**", _first_paragraph(ast.get_docstring(node))] for node in found]
    return markdown(["Name", "What it is"], rows)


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


def _summary(thing):
    return _first_paragraph(thing.__doc__ or "")


def _first_paragraph(text):
    first = inspect.cleandoc(text).split("\n\n")[0]
    return " ".join(first.split()).replace("|", "\\|")


def commands():
    sections = []
    for name, command in typer.main.get_command(cli.app).commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        options = [each for each in command.params if each not in arguments]
        usage = [name, *(each.metavar for each in arguments)]
        usage += [f"{each.opts[0]} {each.metavar}" for each in options if each.required]
        rows = [[f"`{each.metavar}`", "", each.help] for each in arguments]
        for each in options:
            flags = " ".join(
                filter(None, ["/".join(each.opts + each.secondary_opts), each.metavar])
            )
            rows.append(
                [f"`{flags}`", "" if each.default is None else f"`{each.default}`", each.help]
            )
        table = "\n" + markdown(["", "Default", "Meaning"], rows) if rows else ""
        sections.append(f"## `slowwave {' '.join(usage)}`\n\n{command.help}\n{table}")
    return "\n".join(sections)
