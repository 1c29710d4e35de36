"""The continual-learning protocol, and the names of its methods."""

from collections.abc import Sequence

from slowwave.core.errors import InputError, unknown
from slowwave.data.samples import DataSet
from slowwave.data.sets import TEXTS
from slowwave.experiments.config import plugins
from slowwave.experiments.continual.curriculum import build_curriculum, task_classes
from slowwave.experiments.continual.settings import FINE_TUNING, ContinualSettings
from slowwave.experiments.protocol import Context, Outcome, Protocol
from slowwave.experiments.results.published import Published

# By import path, so that planning a sweep needs no PyTorch and a run loads only its own method.
METHODS = {
    "sequential": "method:Method",
    "joint": "method:Joint",
    "rehearsal": "methods.rehearsal:Rehearsal",
    "equal-bytes-rehearsal": "methods.rehearsal:EqualBytesRehearsal",
    "spike-replay": "methods.spike_replay:PaperSpikeReplay",
    "tuned-spike-replay": "methods.sleep:TunedSpikeReplay",
    "sleep": "methods.sleep:Sleep",
    "ewc": "methods.penalties:ElasticWeights",
    "si": "methods.penalties:SynapticIntelligence",
    "nearest-mean": "methods.discriminant:NearestMean",
    "lda": "methods.discriminant:Discriminant",
    "kernel-lda": "methods.discriminant:KernelDiscriminant",
    "centre-logits": "methods.controls:CentreLogits",
    "rescale-logits": "methods.controls:RescaleLogits",
    "silence-loudest": "methods.controls:SilenceLoudest",
    "shuffled-input": "methods.controls:ShuffledInput",
    "first-layer-only": "methods.controls:FirstLayerOnly",
    "second-layer-only": "methods.controls:SecondLayerOnly",
    "output-layer-only": "methods.controls:OutputLayerOnly",
}
CONTROLS = {name for name, path in METHODS.items() if ".controls:" in path}
LIKE_THE_PAPERS = {"cifar-10": "microsoft/resnet-50"}
FINE_TUNED = ("sequential", "tuned-spike-replay", "sleep", "equal-bytes-rehearsal", "joint")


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
            elif settings.pretrained and part not in FINE_TUNED:
                raise unknown("method for a pretrained model", part, FINE_TUNED)
        if {"spike-replay", *CONTROLS}.intersection(parts):
            _check_spike_replay(settings)
        if settings.probes or CONTROLS.intersection(parts):
            _check_controls(settings)
        _check_fine_tuning(settings)
        if settings.then and (settings.tasks or settings.shuffle_classes):
            raise InputError("With `then`, each data set is one task: leave `tasks` out.")

    def check_data(self, settings: ContinualSettings, data: Sequence[DataSet]) -> None:
        tasks = task_classes(data[0].class_names, settings, seed=0)
        if settings.probes and len(tasks) == 1:
            raise InputError("probes needs several tasks: it scores the classes of earlier ones.")

    def data_names(self, settings: ContinualSettings) -> tuple[str, ...]:
        return (settings.data, *settings.then)

    def published(
        self, method: str, settings: ContinualSettings, table: Sequence[Published]
    ) -> Published | None:
        # The paper's figures are no measure for features unlike its own.
        comparable = settings.backbone == LIKE_THE_PAPERS.get(settings.data)
        dataset = "cross-modal" if settings.then else settings.data
        matches = (f for f in table if (f.dataset, f.method) == (dataset, method))
        return next(matches, None) if comparable and not settings.probes else None

    def run(self, method: str, settings: ContinualSettings, seed: int, context: Context) -> Outcome:
        from slowwave.experiments.continual.loop import ContinualRun

        parts = method.split("+")
        paths = [f"{__package__}.{METHODS[part]}" if part in METHODS else part for part in parts]
        curriculum = build_curriculum(context.data, settings, seed, at_once="joint" in parts)
        methods = list(map(plugins.imported, paths))
        return ContinualRun(methods, curriculum, settings, seed).run(context)


def _check_own(path: str) -> None:
    from slowwave.experiments.continual.method import Method

    found = plugins.imported(path)
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise InputError(f"{path} should be a subclass of {Method.__module__}.Method.")


def _check_spike_replay(settings: ContinualSettings) -> None:
    if settings.network.kind not in ("paper", "plain"):
        raise InputError("spike-replay needs a fully connected network: use tuned-spike-replay.")
    layers, given = len(settings.network.hidden) + 1, len(settings.spike_replay.thresholds)
    if given != layers:
        raise InputError(
            f"spike_replay.thresholds has {given} values, and the network has {layers} layers."
        )


def _check_controls(settings: ContinualSettings) -> None:
    dense = settings.network.hidden and settings.network.kind != "convolutional"
    if settings.then or settings.pretrained or not dense:
        raise InputError("Controls and probes need one data set and fully connected hidden layers.")


def _check_fine_tuning(settings: ContinualSettings) -> None:
    if settings.lora_rank and not (settings.pretrained and settings.is_text):
        raise InputError("lora_rank is for texts, with an encoder named in `pretrained`.")
    if not settings.pretrained:
        for key in FINE_TUNING - settings.unrecorded():
            raise InputError(f"{key} is for fine-tuning: name a model in `pretrained`.")
    elif settings.data not in ("cifar-10", *TEXTS) or settings.backbone or settings.then:
        sets = ", ".join(["cifar-10", *TEXTS])
        raise InputError(f"Fine-tuning takes as data one of {sets}, with no backbone and no then.")
    elif settings.is_text and settings.divide_by_maximum:
        raise InputError("divide_by_maximum is for features, not for a text's tokens.")
    elif settings.training.optimiser != "adam":
        raise InputError("Fine-tuning takes training.optimiser = 'adam'.")


PROTOCOL = Continual()
