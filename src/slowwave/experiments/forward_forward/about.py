"""The rules of Forward-Forward learning, as reports and the manual explain them."""

from slowwave.experiments.about import About, Role

PROBLEM = ("awake", "asleep", "unseparated")

METHODS = {
    "baseline": About(
        Role.PAPER,
        "The plain rule: each ReLU layer raises its goodness (mean squared activity) on real data "
        "while awake, and lowers it on negative data while asleep.",
    ),
    "optimal": About(
        Role.PAPER, "The plain rule with Tanhshrink, and thresholds that rise from layer to layer."
    ),
    "weighted": About(
        Role.PAPER,
        "Tanhshrink and rising thresholds, with a weight on the waking and on the sleeping loss.",
    ),
    "caffeine": About(
        Role.PAPER,
        "A loss that sets positive against negative goodness. When paired, it runs a negative "
        "batch beside each positive one, and so is not deprived of negatives: compare the counts.",
    ),
    "homeostatic": About(
        Role.SLOWWAVE,
        "Oja's rule in the most active neurons, which bounds the goodness. It is a different "
        "network from the papers': one wide layer whose neurons start as training samples.",
    ),
    "groups": About(
        Role.SLOWWAVE,
        "Each class owns a group of neurons, and the groups compete. It is a different network "
        "from the papers': the label is not in the input, and it needs no negatives.",
    ),
}
