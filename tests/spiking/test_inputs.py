"""Bad arguments get a message that names them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import slowwave
from slowwave.core.errors import InputError
from slowwave.core.threads import default_threads
from slowwave.spiking import Rule, Stimulus, calibrate, night, reference_night

CONSTANTS = {"scales": [1, 1], "thresholds": [1, 1], "decay": 0.9, "inc": 0.1, "dec": 0.01}
FIRST, SECOND = np.ones((3, 4)), np.ones((2, 3))
GOOD = {"weights": [FIRST, SECOND], "input_spikes": np.eye(4), "rule": Rule(**CONSTANTS)}


@pytest.mark.parametrize("engine", [night, reference_night])
@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("weights", [], "weights is empty"),
        ("weights", None, "weights must be a list"),
        ("weights", FIRST, r"list of outputs x inputs matrices.*shape \(4,\)"),
        ("weights", [FIRST, SECOND.T], r"weights\[1\] takes 2 inputs, but weights\[0\] has 3"),
        ("weights", [FIRST, SECOND * np.nan], r"weights\[1\] holds NaN"),
        ("weights", [FIRST * np.inf, SECOND], r"weights\[0\] holds NaN or infinite"),
        ("weights", [FIRST * 1j, SECOND], r"weights\[0\] must hold real numbers"),
        ("weights", [[[1, 2], [3]], SECOND], r"weights\[0\] cannot be read"),
        ("weights", [FIRST], "rule.scales needs one entry per layer, so 1, not 2"),
        ("input_spikes", np.ones(4), r"input_spikes must be steps x 4"),
        ("input_spikes", sparse.eye(5), r"input_spikes must be steps x 4.*\(5, 5\)"),
        ("input_spikes", Stimulus(np.ones(5), 1, 9), r"input_spikes must be steps x 4"),
        ("input_spikes", np.eye(4) / 2, "input_spikes must hold only 0 and 1"),
        ("input_spikes", np.full((32, 4), np.nan), "input_spikes must hold only 0 and 1"),
        ("input_spikes", sparse.eye(4) * 2, "input_spikes must hold only 0 and 1"),
        ("input_spikes", sparse.csr_array(([1], [9], [0, 1]), shape=(1, 4)), "is damaged"),
        ("potentials", [np.zeros(3)], "potentials needs one entry per layer"),
        ("potentials", [np.zeros(3), np.zeros(3)], r"potentials\[1\] has shape \(3,\)"),
        ("potentials", [np.zeros(3), [0, np.nan]], r"potentials\[1\] holds NaN"),
        ("rule", CONSTANTS, "rule must be a Rule"),
    ],
)
def test_bad_arguments_of_a_night(engine, name, value, message):
    with pytest.raises(InputError, match=message):
        engine(**{**GOOD, name: value})


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_bad_threads(threads):
    with pytest.raises(InputError, match="threads must be a whole number"):
        night(**GOOD, threads=threads)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("scales", value) for value in (1, [], [1, -1], [1, np.nan], "11")),
        *(("thresholds", value) for value in ([1], [1, 0], [1, -2])),
        *(("decay", value) for value in (1.01, -0.1, None, [0.5, 0.5])),
        *(("inc", -1), ("inc", np.inf), ("dec", np.nan), ("gated", "no")),
    ],
)
def test_impossible_rules(name, value):
    with pytest.raises(InputError, match=name):
        Rule(**{**CONSTANTS, name: value})


def test_rules_are_values():
    rule = Rule(**{**CONSTANTS, "scales": np.ones(2, np.float32)})
    assert {rule} == {Rule(**CONSTANTS)}
    with pytest.raises(AttributeError):
        rule.decay = 1


def test_calibration_carries_the_factor_forward():
    weights = [[[3.0]], [[-9.0]], [[1.0]]]
    assert calibrate(weights, [2, 6, 8], gain=12) == (12 / 3, 12 / 2, 12 / 4)


@pytest.mark.parametrize(
    ("weights", "peaks", "gain", "message"),
    [
        ([FIRST], [1, 1], 1, "peak_activations needs one entry"),
        ([FIRST], [np.nan], 1, r"peak_activations\[0\]"),
        ([FIRST * np.nan], [1], 1, r"weights\[0\] holds NaN"),
        ([-FIRST], [0], 1, "Layer 0 cannot be calibrated"),
        ([FIRST], [1], -1, "gain"),
    ],
)
def test_bad_calibrations(weights, peaks, gain, message):
    with pytest.raises(InputError, match=message):
        calibrate(weights, peaks, gain)


@pytest.mark.parametrize("name", ["NUMBA_NUM_THREADS", "OMP_NUM_THREADS"])
def test_default_threads_follow_the_environment(monkeypatch, name):
    monkeypatch.setattr("numba.config.NUMBA_DEFAULT_NUM_THREADS", 8)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert default_threads() == 8
    for value, expected in ("3", 3), ("64", 8), ("", 8):
        monkeypatch.setenv(name, value)
        assert default_threads() == expected


def test_a_night_runs_where_no_folder_can_take_the_compiled_code(tmp_path):
    # Files stand where Numba would make its folders, which stops even root.
    package = Path(slowwave.__file__).parent
    shutil.copytree(package, tmp_path / "slowwave", ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in ("slowwave/spiking/__pycache__", "home"):
        (tmp_path / blocked).touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    program = "from slowwave.spiking import Stimulus as S; print(S([1.0], 1000, 3).raster().sum())"
    environment = os.environ | folders | {"PYTHONPATH": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment).strip() == b"3"
