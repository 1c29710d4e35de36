"""Both engines against nights computed by the authors' own program."""

import numpy as np
import pytest

from slowwave.spiking import Rule, night, reference_night


@pytest.mark.parametrize("name", ["single-layer", "three-layers", "leaky-busy"])
@pytest.mark.parametrize("engine", [night, reference_night])
@pytest.mark.parametrize(("real", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_same_spikes_and_weights_as_the_authors_program(shared, name, engine, real, tolerance):
    known = np.load(shared / "reference" / f"{name}.npz")
    rule = Rule(*(known[key] for key in ("scales", "thresholds", "decay", "inc", "dec")))
    layers = range(len(rule.scales))
    weights = [known[f"weights_before_{layer}"].astype(real) for layer in layers]

    result = engine(weights, known["input_spikes"], rule)

    for layer in layers:
        np.testing.assert_array_equal(result.spikes[layer].toarray(), known[f"spikes_{layer}"])
        assert result.weights[layer].dtype == real
        assert np.abs(result.weights[layer] - known[f"weights_after_{layer}"]).max() < tolerance
