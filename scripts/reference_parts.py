"""The parts of the manual that come from the code: settings, methods and options."""

from importlib import import_module
from typing import Literal, get_args, get_origin

import typer
from pydantic import BaseModel

from slowwave import cli
from slowwave.experiments.config.settings import DataSettings
from slowwave.experiments.experiment import Search
from slowwave.experiments.protocol import protocol_named
from slowwave.experiments.results.tables import as_text


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    escaped = ([entry.replace("|", "\\|") for entry in line] for line in lines)
    return "".join("| " + " | ".join(line) + " |\n" for line in escaped)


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
                yield [f"`{prefix}{key}`", shown, _meaning(field)]

    shared = {"data": DataSettings, "tune": Search}
    model = shared.get(name) or protocol_named(name).settings
    return markdown(["Key", "Default", "Meaning"], rows(model, model()))


def _meaning(field):
    """A setting's description, and its choices unless that names them all."""
    text = " ".join(field.description.split())
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    if any(f"`{choice}`" not in text for choice in choices):
        text += f" One of {', '.join(f'`{choice}`' for choice in choices)}."
    return text


def methods(protocol, *role):
    """A protocol's methods, or those with one role."""
    listed = import_module(f"slowwave.experiments.{protocol.replace('-', '_')}.about").METHODS
    rows = [[f"`{name}`", *about] for name, about in listed.items()]
    if role:
        chosen = [[name, line] for name, its, line in rows if its == " ".join(role)]
        return markdown([" ".join(role).capitalize(), "What it does"], chosen)
    return markdown(["Method", "Role", "What it does"], rows)


def commands():
    found = typer.main.get_command(cli.app).commands
    summaries = [[f"`{name}`", each.help.partition("\n\n")[0]] for name, each in found.items()]
    sections = [markdown(["Command", "What it does"], summaries)]
    for name, command in found.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        options = [each for each in command.params if each not in arguments]
        usage = [name, *(each.metavar for each in arguments)]
        usage += [f"{each.opts[0]} {each.metavar}" for each in options if each.required]
        rows = [[f"`{each.metavar}`", "required", each.help] for each in arguments]
        rows += [[f"`{_spelling(each)}`", _default(each), each.help] for each in options]
        table = "\n" + markdown(["Argument or option", "Default", "Meaning"], rows) if rows else ""
        line = f"```sh\nslowwave {' '.join(usage)}\n```"
        sections.append(f"## `slowwave {name}`\n\n{line}\n\n{command.help}\n{table}")
    return "\n".join(sections)


def _spelling(option):
    value = "" if option.is_flag else option.metavar or "VALUE"
    return f"{'/'.join(option.opts + option.secondary_opts)} {value}".strip()


def _default(option):
    if option.required:
        return "required"
    return "" if option.default is None or option.default is False else f"`{option.default}`"
