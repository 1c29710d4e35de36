"""Making room for new classes in a model's output layer."""

import torch
from torch import Tensor, nn

from slowwave.core.errors import InputError
from slowwave.models.forward import layer_named, uncompiled

NOISE = 0.3
"""Of the spread of the old rows. Equal rows would give a backbone nothing to tell classes by."""

BIAS_MARGIN = 1.0


def grow_output(model: nn.Module, outputs: int, *, layer: str | None = None) -> None:
    """Widen the output layer to `outputs` classes in all, in place. Old logits do not change.

    Each new logit starts a little below the mean of the old ones, so that the model answers as
    before. The layer gets new parameters: make the optimizer afterwards.

    A lone logit already serves two classes. Grown, it becomes the logit of class 1, and
    class 0 gets a logit of zero: train with cross-entropy from then on.

    Args:
        model: The classifier.
        outputs: How many outputs it should have.
        layer: The output layer's name. By default the last `Linear` that the model defines.

    >>> model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 2))
    >>> grow_output(model, 5)
    >>> model(torch.zeros(1, 8)).shape
    torch.Size([1, 5])
    """
    model = uncompiled(model)
    copies = _output_layers(model if layer is None else layer_named(model, layer))
    present = copies[0].out_features
    if outputs < present:
        raise InputError(
            f"The output layer already has {present} outputs, more than {outputs}. "
            "Give the number of classes in all; if that is another layer, name it with layer=."
        )
    if outputs == present:
        return
    for linear in copies:
        _grow(linear, outputs)
    _tell_transformers(model, outputs)


def _output_layers(model: nn.Module) -> list[nn.Linear]:
    """The last `Linear` layer, and the other copies that PEFT keeps of a head that it trains."""
    found = {name: one for name, one in model.named_modules() if isinstance(one, nn.Linear)}
    last = next(reversed(found), "")
    if not found or not isinstance(found[last].weight, nn.Parameter) or ".lora_" in last:
        raise InputError("Only a plain Linear output layer can grow, and there is none here.")
    wrapper, saved, inside = last.rpartition("modules_to_save.")
    if not saved:
        return [found[last]]
    path = inside.split(".")[1:]
    adapters = dict(model.get_submodule(wrapper + "modules_to_save").named_children())
    heads = ["original_module", *(f"modules_to_save.{adapter}" for adapter in adapters)]
    return [found[wrapper + ".".join([head, *path])] for head in heads]


@torch.no_grad()
def _grow(linear: nn.Linear, outputs: int) -> None:
    generator = torch.Generator().manual_seed(outputs)
    for name, old in list(linear.named_parameters()):
        rows: Tensor = torch.cat([torch.zeros_like(old), old]) if len(old) == 1 else old
        mean = rows.mean(0)
        if name == "bias":
            new = (mean - BIAS_MARGIN).expand(outputs - len(rows))
        else:
            noise = torch.randn(outputs - len(rows), len(mean), generator=generator)
            # With no bias to hold a new output back, noise that only lowers it does so.
            noise = noise.clamp(max=0) if linear.bias is None else noise
            new = mean + NOISE * (rows - mean).std() * noise.to(old)
        setattr(linear, name, nn.Parameter(torch.cat([rows, new]), old.requires_grad))
    linear.out_features = outputs


def _tell_transformers(model: nn.Module, outputs: int) -> None:
    """A transformers model reshapes its loss by `num_labels`, and is rebuilt from `id2label`."""
    for module in model.modules():
        own = vars(module)
        if "num_labels" in own:
            own["num_labels"] = outputs
        if hasattr(config := own.get("config"), "id2label") and config is not None:
            if len(config.id2label) == 1:
                config.problem_type = None
            config.id2label = {n: config.id2label.get(n, f"LABEL_{n}") for n in range(outputs)}
            config.label2id = {name: number for number, name in config.id2label.items()}
