"""Every question that the page can ask. The server and the export answer them alike."""

import threading
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Literal, get_args
from urllib.parse import parse_qsl

from pydantic import Field
from pydantic_core import to_json

from slowwave.core.errors import unknown
from slowwave.experiments.config.settings import Settings
from slowwave.explorer.controls import Choices, read_choices
from slowwave.explorer.playback import Json
from slowwave.explorer.recording import WINDOW, Recording
from slowwave.explorer.seeds import across_seeds
from slowwave.explorer.values import read

ForwardRule = Literal["baseline", "caffeine", "homeostatic", "groups"]
FORWARD_RULES = get_args(ForwardRule)

_recording = lru_cache(maxsize=8)(Recording)
# Seeding PyTorch is global, so two runs at once would not be repeatable.
_torch_lock = threading.Lock()


class _Window(Settings):
    window: int = Field(default=0, ge=0, le=Choices().night.steps // WINDOW - 1)


class _Deprivation(Settings):
    rule: ForwardRule = "baseline"
    awake: int = Field(default=1, ge=1, le=128)


def _night(query: Mapping[str, str]) -> Json:
    return _recording(read_choices(query)).overview()


def _steps(query: Mapping[str, str]) -> Json:
    settings = dict(query)
    place = read(_Window, {"window": settings.pop("window", "0")})
    return _recording(read_choices(settings)).window(place.window)


def _seeds(query: Mapping[str, str]) -> Json:
    return across_seeds(read_choices(query))


def _digits(query: Mapping[str, str]) -> Json:
    read(Settings, query)
    with _torch_lock:
        from slowwave.explorer.digits import forget_and_recover

        return forget_and_recover()


def _forward_forward(query: Mapping[str, str]) -> Json:
    choice = read(_Deprivation, query)
    with _torch_lock:
        from slowwave.explorer.deprivation import train

        return train(choice.rule, choice.awake)


TOPICS: dict[str, Callable[[Mapping[str, str]], Json]] = {
    "night": _night,
    "steps": _steps,
    "seeds": _seeds,
    "digits": _digits,
    "forward-forward": _forward_forward,
}


@lru_cache(maxsize=128)
def answer(topic: str, query: str = "") -> str:
    """The JSON for `/api/<topic>?<query>`.

    >>> import json
    >>> json.loads(answer("night", "overlap=13"))["stages"][1]["answers"][2:]
    [2, 3]
    """
    if topic not in TOPICS:
        raise unknown("topic", topic, TOPICS)
    values = dict(parse_qsl(query, keep_blank_values=True))
    return to_json(TOPICS[topic](values)).decode()
