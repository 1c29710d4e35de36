"""The continual-learning protocol, and the names of its methods."""

from collections.abc import Sequence

from slowwave.core.errors import InputError, unknown
from slowwave.data.samples import DataSet
from slowwave.experiments.config import plugins
from slowwave.experiments.continual.curriculum import build_curriculum, task_classes
from slowwave.experiments.continual.settings import ContinualSettings
from slowwave.experiments.protocol import Context, Outcome, Protocol
from slowwave.experiments.results.published import Published

# By import path, so that planning a sweep needs no PyTorch and a run loads only its own method.
METHODS = {
    "sequential": f"{__package__}.method:Method",
    "joint": f"{__package__}.method:Joint",
    "rehearsal": f"{__package__}.methods.rehearsal:Rehearsal",
    "equal-bytes-rehearsal": f"{__package__}.methods.rehearsal:EqualBytesRehearsal",
    "spike-replay": f"{__package__}.methods.spike_replay:PaperSpikeReplay",
    "tuned-spike-replay": f"{__package__}.methods.sleep:TunedSpikeReplay",
    "sleep": f"{__package__}.methods.sleep:Sleep",
    "ewc": f"{__package__}.methods.penalties:ElasticWeights",
    "si": f"{__package__}.methods.penalties:SynapticIntelligence",
    "lda": f"{__package__}.methods.discriminant:Discriminant",
}


class Continual(Protocol[ContinualSettings]):
    """Methods joined by `+`, such as `rehearsal+spike-replay`, act together."""

    settings = ContinualSettings
    methods = (*METHODS, "rehearsal+spike-replay")
    has_old_tasks = True

    def check(self, method: str, settings: ContinualSettings) -> None:
        parts = method.split("+")
        for part in parts:
            if plugins.is_import_path(part):
                _check_own(part)
            elif part not in METHODS:
                raise unknown("method", part, self.methods)
        if "spike-replay" in parts:
            check_spike_replay(settings)
        if settings.then and (settings.tasks or settings.shuffle_classes):
            raise InputError("With `then`, each data set is one task: leave `tasks` out.")

    def check_data(self, settings: ContinualSettings, data: Sequence[DataSet]) -> None:
        task_classes(data[0].class_names, settings, seed=0)

    def data_names(self, settings: ContinualSettings) -> tuple[str, ...]:
        return (settings.data, *settings.then)

    def published(
        self, method: str, settings: ContinualSettings, table: Sequence[Published]
    ) -> Published | None:
        # A backbone's features are not the paper's, so its figures are no measure for them.
        dataset = "cross-modal" if settings.then else settings.data
        matches = (f for f in table if (f.dataset, f.method) == (dataset, method))
        return None if settings.backbone else next(matches, None)

    def run(self, method: str, settings: ContinualSettings, seed: int, context: Context) -> Outcome:
        from slowwave.experiments.continual.loop import Course

        parts = method.split("+")
        paths = [METHODS.get(part, part) for part in parts]
        curriculum = build_curriculum(context.data, settings, seed, at_once="joint" in parts)
        return Course(list(map(plugins.imported, paths)), curriculum, settings, seed).run(context)


def _check_own(path: str) -> None:
    from slowwave.experiments.continual.method import Method

    found = plugins.imported(path)
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise InputError(f"{path} should be a subclass of {Method.__module__}.Method.")


def check_spike_replay(settings: ContinualSettings) -> None:
    if settings.network.kind not in ("paper", "plain"):
        raise InputError("spike-replay needs a fully connected network: use tuned-spike-replay.")
    layers, given = len(settings.network.hidden) + 1, len(settings.spike_replay.thresholds)
    if given != layers:
        raise InputError(
            f"spike_replay.thresholds has {given} values, and the network has {layers} layers."
        )


PROTOCOL = Continual()
