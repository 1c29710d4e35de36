"""What "Larger networks" says must follow from its tables, whatever the runs gave."""

from slowwave.explorer.larger import larger_results
from slowwave.explorer.summary import SETS


def results_with(*gains):
    return larger_results(
        {
            preset: {
                "sequential": {"mean": 20, "seeds": 3},
                **({} if gain is None else {"spike-replay": {"mean": 20 + gain, "seeds": 3}}),
            }
            for (preset, _), gain in zip(SETS.values(), gains, strict=True)
        }
    )


def test_a_gain_everywhere_names_no_exception():
    assert results_with(30, 20, 5, 9)["verdict"].endswith("on 4 of 4 benchmarks.")


def test_losses_and_missing_runs_are_not_claimed_as_gains():
    results = results_with(24, 0.2, None, -10)
    assert results["verdict"].endswith(
        "on 1 of 3 benchmarks. It falls short on “Fashion-MNIST” and “CIFAR-10”."
    )
    assert [table["effects"][0] for table in results["tables"]] == [
        "Spike replay, against no sleep: 24 points better here, 29 points better in the paper.",
        "Spike replay, against no sleep: no change here, 22 points better in the paper.",
        "Spike replay, against no sleep: not run here, 14 points better in the paper.",
        "Spike replay, against no sleep: 10 points worse here, 26 points better in the paper.",
    ]
