"""Spike replay beside its controls, under the continual protocol's settings."""

from slowwave.core.errors import InputError
from slowwave.experiments.config import plugins
from slowwave.experiments.continual.curriculum import build_curriculum
from slowwave.experiments.continual.protocol import METHODS, check_spike_replay
from slowwave.experiments.continual.settings import ContinualSettings
from slowwave.experiments.protocol import Context, Outcome, Protocol

PROBED = {name: METHODS[name] for name in ("sequential", "spike-replay")}
CONTROLS = {
    "centre-logits": "slowwave.experiments.continual.methods.controls:CentreLogits",
    "rescale-logits": "slowwave.experiments.continual.methods.controls:RescaleLogits",
    "silence-loudest": "slowwave.experiments.continual.methods.controls:SilenceLoudest",
    "shuffled-input": "slowwave.experiments.continual.methods.controls:ShuffledInput",
    "first-layer-only": "slowwave.experiments.continual.methods.controls:FirstLayerOnly",
    "second-layer-only": "slowwave.experiments.continual.methods.controls:SecondLayerOnly",
    "output-layer-only": "slowwave.experiments.continual.methods.controls:OutputLayerOnly",
}


class Revival(Protocol[ContinualSettings]):
    settings = ContinualSettings
    methods = (*PROBED, *CONTROLS)
    has_old_tasks = True

    def check(self, method: str, settings: ContinualSettings) -> None:
        super().check(method, settings)
        check_spike_replay(settings)
        one_task = settings.tasks is not None and len(settings.tasks) == 1
        if settings.then or one_task or not settings.network.hidden:
            raise InputError("The controls need a hidden layer, and one data set in several tasks.")

    def run(self, method: str, settings: ContinualSettings, seed: int, context: Context) -> Outcome:
        from slowwave.experiments.revival.course import FinalsOnly, Probed

        course = Probed if method in PROBED else FinalsOnly
        chosen = plugins.imported((PROBED | CONTROLS)[method])
        curriculum = build_curriculum(context.data, settings, seed)
        return course([chosen], curriculum, settings, seed).run(context)


PROTOCOL = Revival()
