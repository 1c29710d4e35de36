"""Finding, before training, everything that would stop a night after it."""

from collections.abc import Callable

from torch import Tensor, nn

from slowwave.consolidation.classification.summary import ClassSummary
from slowwave.core.errors import InputError
from slowwave.models import validation
from slowwave.models.batches import Inputs, few
from slowwave.models.forward import call
from slowwave.models.layer_choice import candidates
from slowwave.models.split import Split
from slowwave.models.split_point import SplitPoint


def check_model(
    model: nn.Module, inputs: Inputs, labels: Tensor, at: str | None, old: ClassSummary | None
) -> None:
    obstacles: dict[str, None] = {}
    points: list[SplitPoint] = []

    def find_point() -> None:
        points.append(old.point if old else candidates(model, few(inputs), at)[0])
        if old:
            old.point.check_fresh(model, old.backbone)
        Split(model, points[0]).read(few(inputs))

    def check_outputs() -> None:
        try:
            outputs = call(model, few(inputs)).shape[1]
        except (RuntimeError, TypeError, IndexError):
            return  # `find_point` has said why.
        validation.check_labels(labels, max(2, outputs))

    def check_above() -> None:
        below = points[0].below if points else []
        trainable = {
            n: p for n, p in model.named_parameters() if p.requires_grad and n not in below
        }
        validation.check_trainable(trainable)

    def check_below() -> None:
        if not points:
            return
        trained = [
            n for n, p in model.named_parameters() if p.requires_grad and n in points[0].below
        ]
        if old and len(old.point.shape) == 1 and not {*trained} <= {*old.backbone}:
            raise InputError(
                f"Layers below {old.point.at!r} were frozen when the memory last observed them, "
                "and are now trainable. Freeze them, or observe some data once before training."
            )

    checks: list[Callable[[], None]] = [find_point, check_outputs, check_above, check_below]
    for check in checks:
        try:
            check()
        except InputError as error:
            obstacles[str(error)] = None
    if obstacles:
        raise InputError("\n".join(obstacles))
