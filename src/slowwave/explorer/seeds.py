"""The four pictures over many seeds, since a single night can be a near tie."""

import numpy as np

from slowwave.experiments.patches.model import NAMES, recognised, spend_day
from slowwave.experiments.patches.protocol import PROTOCOL
from slowwave.experiments.patches.settings import PatchesSettings
from slowwave.experiments.results.published import figures
from slowwave.explorer.controls import Choices
from slowwave.explorer.playback import Json

SEEDS = 100


def across_seeds(choices: Choices) -> Json:
    """The percent right before and after sleep, and how many seeds end with 0 to 4 right."""
    settings = PatchesSettings(**choices.model_dump(exclude={"seed"}))
    before, after = [], []
    for seed in range(SEEDS):
        evening = spend_day(settings, seed)
        before.append(recognised(evening.after_second, evening.pictures))
        after.append(recognised(evening.sleep().weights[0].astype(float), evening.pictures))
    published = PROTOCOL.published("spike-replay", settings, figures())
    return {
        "before": 100 * float(np.mean(before)),
        "after": 100 * float(np.mean(after)),
        "tally": np.bincount(np.sum(after, axis=1), minlength=len(NAMES) + 1).tolist(),
        "published": published and published.accuracy,
    }
