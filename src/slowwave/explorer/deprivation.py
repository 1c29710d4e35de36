"""A small Forward-Forward network that trains on the digits with more or less sleep."""

import numpy as np

from slowwave import forward_forward as ff
from slowwave.data.sets import load
from slowwave.explorer.playback import Json

EPOCHS = 30
# The published rules, scaled down to train in a second or two.
SMALL = {"widths": (100,), "batch_size": 32, "learning_rate": 0.05}
SMALL_REPEATS = 2


def train(rule_name: str, awake: int) -> Json:
    """Test accuracy, and the mean goodness of right and of wrong labels, after each epoch."""
    data, rule, repeats = load("digits"), ff.as_rule(rule_name), 1
    if rule_name in ("baseline", "caffeine"):
        rule, repeats = ff.as_rule(rule, **SMALL), SMALL_REPEATS
    network, schedule = rule.network(*data.train, overwrite=True), ff.Alternating(awake)
    trainer = ff.Trainer(
        network, rule, *data.train, epochs=EPOCHS, schedule=schedule, repeats=repeats
    )
    is_right = np.eye(10, dtype=bool)[data.test.y]
    epochs = []
    for _ in range(EPOCHS):
        trainer.run_epoch()
        goodness = network.goodness(data.test.x).numpy()
        accuracy = 100 * np.mean(goodness.argmax(axis=1) == data.test.y)
        epochs.append([accuracy, goodness[is_right].mean(), goodness[~is_right].mean()])
    return dict(zip(("accuracy", "right", "wrong"), np.transpose(epochs).tolist(), strict=True))
