"""The four pictures as an experiment."""

from collections.abc import Sequence

from slowwave.experiments.patches.settings import PatchesSettings
from slowwave.experiments.protocol import Context, Outcome, Protocol
from slowwave.experiments.results.published import Published


class Patches(Protocol[PatchesSettings]):
    settings = PatchesSettings
    methods = ("sequential", "spike-replay")
    always_shown = ("overlap",)

    def published(
        self, method: str, settings: PatchesSettings, table: Sequence[Published]
    ) -> Published | None:
        if settings != PatchesSettings(overlap=settings.overlap):
            return None
        wanted = method, f"overlap={settings.overlap}"
        return next((f for f in table if (f.method, f.setting) == wanted), None)

    def run(self, method: str, settings: PatchesSettings, seed: int, context: Context) -> Outcome:
        import numpy as np

        from slowwave.experiments.patches.model import NAMES, NEW, OLD, recognised, spend_day

        evening = spend_day(settings, seed)
        stages = {"A and B": evening.after_first, "C and D": evening.after_second}
        spikes = {}
        if method == "spike-replay":
            result = evening.sleep()
            stages["sleep"] = result.weights[0].astype(np.float64)
            counts = result.spike_counts[0].tolist()
            spikes = {f"spikes_{name}": count for name, count in zip(NAMES, counts, strict=True)}
        *_, weights = stages.values()
        correct, scores = 100 * recognised(weights, evening.pictures), weights @ evening.pictures[0]
        return Outcome(
            accuracy=float(correct.mean()),
            summary={
                "old_accuracy": float(correct[OLD].mean()),
                "new_accuracy": float(correct[NEW].mean()),
                "score_A": float(scores[0]),
                "score_best_of_C_D": float(scores[NEW].max()),
                **spikes,
            },
            details={"stages": list(stages)},
            arrays={"weights": np.array([*stages.values()], np.float32)},
        )


PROTOCOL = Patches()
