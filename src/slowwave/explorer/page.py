"""The page as one HTML text, with its styles and scripts inside: to serve, or to export."""

import base64
import inspect
from collections.abc import Mapping
from itertools import product
from pathlib import Path

import jinja2

from slowwave.core.storage import PathLike, write_atomically
from slowwave.explorer.api import AWAKE_PERIODS, FORWARD_RULES, answer
from slowwave.explorer.controls import describe_controls
from slowwave.explorer.summary import OVERLAPS, larger_results, overlap_table
from slowwave.spiking import gate, step

WEB = Path(__file__).parent / "web"
RECORDED_AWAKE = (1, 16)


def render(recorded: Mapping[str, str] | None = None) -> str:
    """The page. With `recorded` answers, by question, it asks no server."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(WEB),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["pair"] = lambda value: (value, value)
    # An import map of data URLs lets plain modules live inside one file, with no bundler.
    modules = {f"explorer/{path.name}": _script_url(path) for path in sorted(WEB.glob("js/*.js"))}
    return templates.get_template("page.html").render(
        modules=modules,
        recorded=recorded,
        controls=describe_controls(),
        overlaps=overlap_table(),
        larger=larger_results(),
        source=f"{inspect.getsource(step)}\n\n{inspect.getsource(gate)}",
        rules=FORWARD_RULES,
        periods=AWAKE_PERIODS,
        recorded_periods=RECORDED_AWAKE,
    )


def _script_url(path: Path) -> str:
    return f"data:text/javascript;base64,{base64.b64encode(path.read_bytes()).decode()}"


def export(path: PathLike) -> None:
    """Write a page that needs no server, with the default night at each overlap from 10 to 16."""
    questions = [("digits", "")]
    for overlap in OVERLAPS:
        questions += [("night", f"overlap={overlap}"), ("steps", f"overlap={overlap}&window=0")]
    for rule, awake in product(FORWARD_RULES, RECORDED_AWAKE):
        questions.append(("forward-forward", f"rule={rule}&awake={awake}"))
    write_atomically(
        path, render({f"{topic}?{query}": answer(topic, query) for topic, query in questions})
    )
