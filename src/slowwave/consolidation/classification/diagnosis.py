"""Why a classifier is damaged, with the remedy."""

from slowwave.consolidation.classification.verdict import Forgetting
from slowwave.core.errors import listed

DAMAGE = 0.05
"""A model that is thought to lack this much accuracy is called damaged."""


def unobserved_outputs(outputs: list[int]) -> str:
    return (
        f"The model was trained on outputs that the memory has not observed ({listed(outputs)}), "
        "and a night would damage them. Observe their data, or adopt them with Memory.of(model); "
        "memory.forget(outputs) gives them up."
    )


def damage(
    left: Forgetting, faithful: bool, tasks: int, cost_of_dreams: float | None
) -> str | None:
    """
    Args:
        left: The forgetting that remains.
        tasks: How many the memory has observed.
        cost_of_dreams: The accuracy that real samples lack beside dreams, if the model slept.
    """
    # Dreams show only about half of what a model has forgotten.
    lost = left.is_real and left.accuracy > DAMAGE / 2
    # Unfaithful dreams cannot vouch for a model that has had a later task to forget by.
    if not faithful and (lost or tasks > 1 or cost_of_dreams is not None):
        return (
            "The dreams are not faithful: the model responds to them differently than to real "
            "samples. Remember a later layer's input, as Memory() without `at` does."
        )
    if lost:
        return (
            f"The model has lost about {left.accuracy:.0%} of accuracy, and the night did not "
            "bring it back. Try the default stages, or DreamReplay with more steps."
        )
    if cost_of_dreams is not None and cost_of_dreams > DAMAGE:
        return (
            f"The dreams are too easy: a model trained on them gets {cost_of_dreams:.0%} less of "
            "real samples right. Raise Memory(budget=...), or keep some real samples for training."
        )
    return None
