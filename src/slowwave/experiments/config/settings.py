"""Typed settings that refuse unknown keys, and the dotted names that address them."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic.fields import FieldInfo

from slowwave.core.errors import InputError
from slowwave.data.sets import TEXTS


class Settings(BaseModel):
    """A table of an experiment file. Write each field's meaning as a docstring below it."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    def unrecorded(self) -> set[str]:
        """Unused settings that a run's name leaves out, so that adding one orphans no run."""
        return set()


class DataSettings(Settings):
    """What every experiment on a data set has in common."""

    data: str = "mnist"
    """A [public set](experiments.md#data) by name, or the path of a table or `.npz`."""
    test_data: str | None = None
    """A second file to score on. Without it, a quarter of each class in `data` is set aside."""
    label: str | None = None
    """The column of a table that holds the classes."""
    backbone: str | None = None
    """A pretrained model whose features stand in for the images or texts of a public data set."""
    image_size: int = Field(default=98, ge=16, le=1024)
    """The side, in pixels, at which the backbone sees an image."""
    score_on: Literal["test", "validation"] = "test"
    """`validation` trains on five sixths of the training data and scores on the rest."""
    device: str = "cpu"
    """Where PyTorch computes, such as `cuda`. Spike replay stays on the CPU."""

    @field_validator("device")
    @classmethod
    def _is_a_device_name(cls, device: str) -> str:
        if not re.fullmatch(r"(cpu|cuda|mps|xpu)(:\d+)?", device):
            raise ValueError("should be cpu, cuda, cuda:1, mps or xpu")
        return device

    @property
    def is_text(self) -> bool:
        return self.data in TEXTS


Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], values: Mapping[str, Any], *also_known: str) -> Model:
    """Build `model`, or raise one error that names every key at fault."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            key = ".".join(map(str, fault["loc"]))
            message = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "extra_forbidden":
                faults.append(_unknown_key(key, [*dict(dotted_fields(model)), *also_known]))
            elif key and not isinstance(fault["input"], dict):
                faults.append(f"Setting {key} = {fault['input']!r}: {message}")
            else:
                faults.append(f"Setting {key}: {message}" if key else message)
        raise InputError("\n".join(faults)) from None


def dotted_fields(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, field in model.model_fields.items():
        yield prefix + name, field
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from dotted_fields(field.annotation, f"{prefix}{name}.")


def _unknown_key(key: str, known: list[str]) -> str:
    # The right word in the wrong table is as common as a misspelling.
    leaves = {name.rpartition(".")[2]: name for name in reversed(known)}
    nearest = get_close_matches(key, known, n=1, cutoff=0.85) or [
        leaves[leaf] for leaf in get_close_matches(key.rpartition(".")[2], leaves, n=1)
    ]
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}."
    return f"Unknown setting {key!r}. {hint}"


def flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as dotted names.

    >>> flatten({"training": {"epochs": 2}, "data": "mnist"})
    {'training.epochs': 2, 'data': 'mnist'}
    """
    flat = {}
    for key, value in table.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat


def assign(table: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `table` with dotted names changed. A number picks an item of a list.

    >>> assign({"night": {"thresholds": [1, 2]}}, {"night.thresholds.1": 5, "night.gain": 3})
    {'night': {'thresholds': [1, 5], 'gain': 3}}
    """

    def changed(holder: Any, path: list[str], value: Any, name: str) -> Any:
        if not path:
            return value
        key, *rest = path
        if isinstance(holder, Mapping):
            return {**holder, key: changed(holder.get(key, {}), rest, value, name)}
        if isinstance(holder, list | tuple) and key.isdecimal() and int(key) < len(holder):
            items = list(holder)
            items[int(key)] = changed(holder[int(key)], rest, value, name)
            return items
        raise InputError(f"Cannot set {name!r}: {holder!r} has no part {key!r}.")

    result = dict(table)
    for name, value in changes.items():
        result = changed(result, name.split("."), value, name)
    return result
