"""Making room for new classes in a model's output layer."""

import torch
from torch import Tensor, nn

from slowwave.core.errors import InputError
from slowwave.models.forward import layer_named


def grow_output(model: nn.Module, outputs: int, *, layer: str | None = None) -> None:
    """Widen the output layer to `outputs` classes in all, in place. Old logits do not change.

    Each new logit starts as the mean of the old ones, so predictions do not change either. The
    layer gets new parameters: make the optimizer afterwards.

    Args:
        model: The classifier.
        outputs: How many outputs it should have.
        layer: The output layer's name. By default the last `Linear` that the model defines.

    >>> model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 2))
    >>> grow_output(model, 5)
    >>> model(torch.zeros(1, 8)).shape
    torch.Size([1, 5])
    """
    candidates = list(model.modules()) if layer is None else [layer_named(model, layer)]
    linear = next((one for one in reversed(candidates) if isinstance(one, nn.Linear)), None)
    if linear is None or not isinstance(linear.weight, nn.Parameter):
        raise InputError("Only a plain Linear output layer can grow, and there is none here.")
    added = outputs - linear.out_features
    if added < 0:
        raise InputError(
            f"The output layer already has {linear.out_features} outputs, more than {outputs}. "
            "Give the number of classes in all; if that is another layer, name it with layer=."
        )
    if added == 0:
        return
    linear.weight = _grown(linear.weight, added)
    if linear.bias is not None:
        linear.bias = _grown(linear.bias, added)
    linear.out_features = outputs
    _tell_transformers(model, outputs)


@torch.no_grad()
def _grown(old: Tensor, added: int) -> nn.Parameter:
    rows = old.mean(0, keepdim=True).expand(added, *old.shape[1:])
    return nn.Parameter(torch.cat([old, rows]), old.requires_grad)


def _tell_transformers(model: nn.Module, outputs: int) -> None:
    """A transformers model reshapes its loss by `num_labels`, and is rebuilt from `id2label`."""
    config = getattr(model, "config", None)
    if config is not None and hasattr(config, "id2label"):
        config.id2label = {n: config.id2label.get(n, f"LABEL_{n}") for n in range(outputs)}
        config.label2id = {name: number for number, name in config.id2label.items()}
        if hasattr(model, "num_labels"):
            model.num_labels = outputs  # type: ignore[assignment]
