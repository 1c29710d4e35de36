"""The methods of the four pictures, as reports and the manual explain them."""

from slowwave.experiments.about import About, Role

PROBLEM = ("overlap",)

METHODS = {
    "sequential": About(Role.LOWER_BOUND, "Learns pictures A and B, and then C and D."),
    "spike-replay": About(
        Role.PAPER,
        "Learns both pairs, then sleeps as a spiking network on noise shaped like their mean.",
    ),
}
