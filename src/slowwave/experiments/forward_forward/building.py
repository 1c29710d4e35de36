"""From a cell's settings to its rule, schedule and trainer."""

from typing import Any

import torch
from pydantic import create_model

from slowwave import forward_forward as ff
from slowwave.core.errors import InputError
from slowwave.data.samples import DataSet
from slowwave.experiments.config import plugins
from slowwave.experiments.config.settings import validate
from slowwave.experiments.forward_forward.settings import ForwardForwardSettings
from slowwave.forward_forward.stack.training import can_stack


def rule_for(method: str, settings: ForwardForwardSettings) -> ff.Rule:
    """A rule by its name, or a user's subclass of `Rule` by its import path."""
    if plugins.is_import_path(method):
        kind = plugins.imported(method)
        if not (isinstance(kind, type) and issubclass(kind, ff.Rule)):
            raise InputError(f"{method} is not a subclass of slowwave.forward_forward.Rule.")
        rule = kind()
    else:
        rule = ff.as_rule(method)
    changes = ({"narrow": settings.narrow} if settings.narrow else {}) | settings.rule
    types = {name: field.type for name, field in rule.__dataclass_fields__.items()}
    given: dict[str, Any] = {name: (types.get(name, Any), ...) for name in changes}
    return ff.as_rule(rule, **dict(validate(create_model("rule", **given), changes)))


def schedule_for(settings: ForwardForwardSettings) -> ff.Schedule:
    if settings.unseparated:
        return ff.Unseparated()
    return ff.Alternating(
        settings.awake,
        settings.asleep,
        settings.breaks,
        settings.breaks_change_rate,
        settings.waking_negatives,
    )


def is_stacked(rule: ff.Rule, settings: ForwardForwardSettings) -> bool:
    return settings.stacked and can_stack(rule, schedule_for(settings))


def trainer_for(
    rule: ff.Rule,
    settings: ForwardForwardSettings,
    data: DataSet,
    seed: int,
    sibling: ff.Trainer | None = None,
) -> ff.Trainer:
    """`sibling` trains a published rule on the same inputs, and shares its scaled copy of them."""
    overwrite = settings.label_position == "overwrite"
    if sibling is None:
        network = rule.network(*data.train, seed, overwrite=overwrite)
    else:
        like = sibling.network
        assert isinstance(like, ff.LabelNetwork)
        layers = rule.layers(like.layers[0].weight.shape[1], torch.Generator().manual_seed(seed))
        network = ff.LabelNetwork(
            like.scaler, layers, like.classes, float(like.strength), overwrite
        )
    return ff.Trainer(
        network.to(settings.device),
        rule,
        *data.train,
        epochs=settings.epochs,
        schedule=schedule_for(settings),
        negatives=ff.as_negatives(settings.negatives, data.shape),
        repeats=settings.repeats,
        seed=seed,
        rows=settings.rows or (rule.batch_size if is_stacked(rule, settings) else None),
        scaled=sibling.data if sibling else None,
    )
