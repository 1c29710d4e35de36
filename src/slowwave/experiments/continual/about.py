"""The methods of continual learning, as reports and the manual explain them."""

from slowwave.experiments.about import About, Role

PROBLEM = ("tasks", "classes_per_task", "then", "test_per_class", "pretrained")

METHODS = {
    "sequential": About(Role.LOWER_BOUND, "Trains on each task in turn, with no defence."),
    "joint": About(
        Role.UPPER_BOUND,
        "Trains on all tasks at once. Where that stops short of convergence, others can pass it.",
    ),
    "sleep": About(
        Role.SLOWWAVE,
        "Keeps statistics of each class, and after each task trains on samples drawn from them "
        "(generative replay). This is not the method of the 2022 paper.",
    ),
    "spike-replay": About(
        Role.PAPER,
        "After each task, runs the network as a spiking one on noise shaped like the mean input, "
        "under a local learning rule (Tadros et al., 2022).",
    ),
    "tuned-spike-replay": About(
        Role.SLOWWAVE,
        "The paper's rule in short naps. Labelled samples drawn from class statistics decide "
        "which of its changes stay.",
    ),
    "rehearsal": About(Role.RIVAL, "Stores a small share of the old samples, and trains on them."),
    "equal-bytes-rehearsal": About(
        Role.RIVAL, "Stores as many old samples as fit in the budget of sleep, and trains on them."
    ),
    "ewc": About(
        Role.RIVAL,
        "Elastic weight consolidation: a penalty holds the weights that old tasks depend on.",
    ),
    "si": About(
        Role.RIVAL,
        "Synaptic intelligence: a penalty holds the weights whose moves lowered the old losses.",
    ),
    "nearest-mean": About(Role.RIVAL, "No network: answers with the class whose mean is nearest."),
    "lda": About(
        Role.RIVAL, "No network: linear discriminant analysis, from class means and one covariance."
    ),
    "kernel-lda": About(
        Role.RIVAL, "No network: linear discriminant analysis on random Fourier features."
    ),
    "centre-logits": About(
        Role.CONTROL, "Changes no weight, and subtracts each output's mean. It reads old inputs."
    ),
    "rescale-logits": About(
        Role.CONTROL, "Changes no weight, and standardises each output. It reads old inputs."
    ),
    "silence-loudest": About(
        Role.CONTROL,
        "Silences the most active hidden neurons, as many as fire in a night of spike replay.",
    ),
    "shuffled-input": About(Role.CONTROL, "Spike replay with the mean input's values shuffled."),
    "first-layer-only": About(Role.CONTROL, "Spike replay, keeping only the first layer's change."),
    "second-layer-only": About(
        Role.CONTROL, "Spike replay, keeping only the second layer's change."
    ),
    "output-layer-only": About(
        Role.CONTROL, "Spike replay, keeping only the output layer's change."
    ),
}
