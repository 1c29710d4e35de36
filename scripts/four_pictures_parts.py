"""The further results of the four pictures. They take seconds, and so are run and not stored."""

from statistics import fmean

from reference_parts import markdown

from slowwave.experiments.config.settings import assign
from slowwave.experiments.patches.protocol import PROTOCOL
from slowwave.experiments.patches.settings import PatchesSettings
from slowwave.experiments.protocol import Context
from slowwave.experiments.results.tables import as_text

SEEDS = 100
STANDARD = {"overlap": 13}
SHUFFLED = STANDARD | {"night.shuffled": True}
PSEUDOCODE = STANDARD | {"night.gated": False, "night.decay": 1}
CUT_SHORT = {
    "overlap": 15,
    "first.learning_rate": 0.05,
    "second.learning_rate": 0.05,
    "second.updates": 2,
}


def _runs(method, changes):
    settings = PatchesSettings(**assign({}, changes))
    outcomes = (PROTOCOL.run(method, settings, seed, Context()) for seed in range(SEEDS))
    return [{"accuracy": outcome.accuracy, **outcome.summary} for outcome in outcomes]


def _means(key, form, *groups):
    return " → ".join(form.format(fmean(run[key] for run in runs)) for runs in groups)


def further_results():
    """Each result with its options, beside the figure that the write-up gives."""
    standard, short = (
        [_runs(method, changes) for method in PROTOCOL.methods] for changes in (STANDARD, CUT_SHORT)
    )
    silent = sum(run["spikes_A"] + run["spikes_B"] == 0 for run in standard[1])
    rows = [
        (
            "Output A's score for picture A",
            STANDARD,
            _means("score_A", "{:.2f}", *standard),
            "-0.18 → -0.18",
        ),
        (
            "The higher of C's and D's scores for picture A",
            STANDARD,
            _means("score_best_of_C_D", "{:.2f}", *standard),
            "0.46 → -0.38",
        ),
        ("Seeds in which outputs A and B never spike", STANDARD, f"{silent}", "about 96"),
        (
            "Accuracy when the noise's rates are moved to random cells",
            SHUFFLED,
            _means("accuracy", "{:.1f}%", _runs("spike-replay", SHUFFLED)),
            "53%",
        ),
        (
            "Accuracy under the paper's pseudocode, which has no gate and no leak",
            PSEUDOCODE,
            _means("accuracy", "{:.0f}%", _runs("spike-replay", PSEUDOCODE)),
            "50%",
        ),
        (
            "Accuracy on C and D, when their lesson is cut short",
            CUT_SHORT,
            _means("new_accuracy", "{:.0f}%", *short),
            "0% → 96%",
        ),
    ]
    return markdown(
        ["Result", "Ours", "Write-up", "Options"],
        [[result, ours, theirs, _options(changes)] for result, changes, ours, theirs in rows],
    )


def _options(changes):
    return " ".join(f"`--set {key}={as_text(value)}`" for key, value in changes.items())
