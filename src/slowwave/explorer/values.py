"""The values that a key takes, and those values in words: for the page and for its questions."""

from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar

from pydantic import ValidationError

from slowwave.core.errors import InputError
from slowwave.experiments.config.settings import Settings, assign, flatten
from slowwave.explorer.playback import Json

TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "on", "1"], True)
TRUTHS |= dict.fromkeys(["false", "f", "no", "n", "off", "0"], False)

Model = TypeVar("Model", bound=Settings)


def read(model: type[Model], query: Mapping[str, str]) -> Model:
    """Build `model` from a query, or refuse it in the words that the page uses."""
    described = describe(model)
    faults = [f"{key} is not a setting of this question." for key in query if key not in described]
    if not faults:
        try:
            return model.model_validate(assign({}, query))
        except ValidationError as error:
            keys = (".".join(map(str, fault["loc"])) for fault in error.errors())
            faults = [f"{k} must be {described[k]['expects']}, not {query[k]!r}." for k in keys]
    raise InputError(" ".join(faults))


@cache
def describe(model: type[Settings]) -> dict[str, Json]:
    """Each setting by its dotted name, as `number` or `choice` describes it."""
    schemas, described = dict(_schemas(model)), {}
    for key, default in flatten(model().model_dump()).items():
        if schemas[key]["type"] == "boolean":
            described[key] = choice(TRUTHS, default) | {"expects": "true or false"}
        elif "enum" in schemas[key]:
            described[key] = choice(plain(schemas[key]["enum"]), default)
        else:
            described[key] = number(schemas[key], default)
    return described


def _schemas(model: type[Settings], prefix: str = "") -> Iterator[tuple[str, Json]]:
    for name, schema in model.model_json_schema()["properties"].items():
        yield prefix + name, schema
        if isinstance(table := model.model_fields[name].default, Settings):
            yield from _schemas(type(table), f"{prefix}{name}.")


def number(schema: Json, default: float) -> Json:
    whole, above = schema["type"] == "integer", "exclusiveMinimum" in schema
    low, high = schema["exclusiveMinimum" if above else "minimum"], schema["maximum"]
    span = f"above {low:,.10g}, up" if above else f"from {low:,.10g}"
    return {
        "default": default,
        "range": {"low": low, "high": high, "above": above, "whole": whole},
        # A field's arrows move the default's last digit.
        "step": 10 ** int(Decimal(str(default)).as_tuple().exponent),
        "expects": f"a {'whole ' if whole else ''}number {span} to {high:,.10g}",
    }


def choice(options: Mapping[str, Any], default: object) -> Json:
    """`options` maps a word of the address to its value in the page."""
    *others, last = options
    expects = f"{', '.join(others)} or {last}"
    return {"default": default, "options": list(options.items()), "expects": expects}


def plain(values: Iterable[object]) -> dict[str, object]:
    return {str(value): value for value in values}
