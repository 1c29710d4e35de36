"""Spike replay beside its controls, under the continual protocol's settings."""

from slowwave.errors import InputError
from slowwave.experiments import own_code
from slowwave.experiments.continual.curriculum import build_curriculum
from slowwave.experiments.continual.protocol import METHODS, check_spike_replay
from slowwave.experiments.continual.settings import ContinualSettings
from slowwave.experiments.protocol import Context, Outcome, Protocol

PROBED = {name: METHODS[name] for name in ("sequential", "spike-replay")}
CONTROLS = {
    "centre-logits": f"{__package__}.controls:CentreLogits",
    "rescale-logits": f"{__package__}.controls:RescaleLogits",
    "silence-loudest": f"{__package__}.controls:SilenceLoudest",
    "shuffled-input": f"{__package__}.controls:ShuffledInput",
    "first-layer-only": f"{__package__}.controls:FirstLayerOnly",
    "second-layer-only": f"{__package__}.controls:SecondLayerOnly",
    "output-layer-only": f"{__package__}.controls:OutputLayerOnly",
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
        chosen = own_code.imported((PROBED | CONTROLS)[method])
        curriculum = build_curriculum(context.data, settings, seed)
        return course([chosen], curriculum, settings, seed).run(context)


PROTOCOL = Revival()
