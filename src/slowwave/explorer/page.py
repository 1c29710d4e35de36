"""The page as one HTML text, with its styles and scripts inside: to serve, or to export."""

import base64
import inspect
from collections.abc import Mapping
from itertools import product
from pathlib import Path

import jinja2

from slowwave.core.storage import PathLike, write_atomically
from slowwave.explorer.api import FORWARD_RULES, answer
from slowwave.explorer.controls import GROUPS
from slowwave.explorer.larger import larger_results
from slowwave.explorer.seeds import SEEDS
from slowwave.explorer.summary import load_summary
from slowwave.explorer.view import OVERLAPS, RECORDED_AWAKE, describe_keys
from slowwave.spiking import gate, step

WEB = Path(__file__).parent / "web"


def render(recorded: Mapping[str, str] | None = None) -> str:
    """The page. With `recorded` answers, by question, it asks no server."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(WEB),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # An import map of data URLs lets plain modules live inside one file, with no bundler.
    modules = {f"explorer/{path.name}": _script_url(path) for path in sorted(WEB.glob("js/*.js"))}
    return templates.get_template("page.html").render(
        modules=modules,
        recorded=recorded,
        keys=describe_keys(),
        groups=GROUPS,
        seeds=SEEDS,
        larger=larger_results(load_summary()),
        source=f"{inspect.getsource(step)}\n\n{inspect.getsource(gate)}",
    )


def _script_url(path: Path) -> str:
    return f"data:text/javascript;base64,{base64.b64encode(path.read_bytes()).decode()}"


def export(path: PathLike) -> None:
    """Write a page that needs no server, with the default night at each overlap from 10 to 16."""
    questions = [("digits", "")]
    for overlap in OVERLAPS:
        query = f"overlap={overlap}"
        questions += [("night", query), ("seeds", query), ("steps", f"{query}&window=0")]
    for rule, awake in product(FORWARD_RULES, RECORDED_AWAKE):
        questions.append(("forward-forward", f"rule={rule}&awake={awake}"))
    write_atomically(
        path, render({f"{topic}?{query}": answer(topic, query) for topic, query in questions})
    )
