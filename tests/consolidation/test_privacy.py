"""Attempts to read a row back from a saved memory, following the documented file format."""

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from torch import nn

import slowwave as sw
from slowwave.data import sets

DIGITS = sets.load("digits").train
OTHERS = DIGITS.of_classes(range(1, 6))
ZEROS, SEVENS = DIGITS.of_classes([0]).x, DIGITS.of_classes([7]).x
SPREAD = np.linalg.norm(ZEROS.std(0))


def saved(path, *tasks, others=True):
    """The file after observing each of these sets of rows as class 0."""
    torch.manual_seed(0)
    model, memory = nn.Linear(64, 6), sw.Memory()
    if others:
        memory.observe(model, tuple(OTHERS))
    for rows in tasks:
        memory.observe(model, (rows, np.zeros(len(rows), int)))
    memory.save(path / "memory")
    return load_file(path / "memory")


def first_class(arrays):
    components, rank, axes = arrays["sizes"][0]
    unit = 2.0 ** arrays["exponents"][:64]
    basis = arrays["basis"][: axes * 64].reshape(axes, 64) * unit
    centres = arrays["centres"][: components * axes].reshape(components, axes) @ basis
    directions = arrays["directions"][: components * rank * axes].reshape(components * rank, axes)
    return arrays["mean"][:64] + centres, np.vstack([basis, directions @ basis])


def nearest_guess(arrays, rows):
    """How near a stored point, or the best point on a stored line through it, comes to a row."""
    points, lines = first_class(arrays)
    offsets = rows[:, None] - np.vstack([points, arrays["bounds"]])
    lines = lines[lines.any(1)]
    along = offsets[:, : len(points)] @ (lines / np.linalg.norm(lines, axis=1, keepdims=True)).T
    squares = (offsets**2).sum(2)
    on_lines = squares[:, : len(points)] - (along**2).max(2, initial=0)
    return np.sqrt(max(0, min(squares.min(), on_lines.min()))) / SPREAD


JITTER = np.random.default_rng(0).normal(0, 1e-7, (20, 64)).astype(np.float32)
MISFILED = np.vstack([ZEROS[:29], SEVENS[:1]])
CASES = {
    "one row": ([ZEROS[:1]], ZEROS[:1]),
    "one row many times": ([ZEROS[[0] * 50]], ZEROS[:1]),
    "one row in many observations": ([ZEROS[:1]] * 12, ZEROS[:1]),
    "two rows ten times each": ([ZEROS[[0, 1] * 10]], ZEROS[:2]),
    "the same but for rounding": ([ZEROS[[0, 1] * 10] * (1 + JITTER)], ZEROS[:2]),
    "one row that outnumbers the rest": ([ZEROS[[0] * 500 + list(range(1, 25))]], ZEROS[:1]),
    "nine rows and then one": ([ZEROS[:9], ZEROS[9:10]], ZEROS[9:10]),
    "a large class and then one row": ([ZEROS[:100], SEVENS[:1]], SEVENS[:1]),
    "a misfiled row": ([MISFILED], SEVENS[:1]),
    "a wild row": ([np.vstack([ZEROS[:60], 9 * SEVENS[:1]])], np.outer([1, 9], SEVENS[0])),
}


@pytest.mark.parametrize("others", [True, False], ids=["among other classes", "alone"])
@pytest.mark.parametrize("case", CASES)
def test_no_row_comes_back(tmp_path, case, others):
    tasks, secrets = CASES[case]
    assert nearest_guess(saved(tmp_path, *tasks, others=others), secrets) > 0.3


def test_two_versions_of_a_file_do_not_give_away_the_row_between_them(tmp_path):
    before = saved(tmp_path, ZEROS[:40])["mean"][:64]
    after = saved(tmp_path, ZEROS[:40], ZEROS[40:41])["mean"][:64]
    assert np.linalg.norm(41 * after - 40 * before - ZEROS[40]) > 0.3 * SPREAD


def test_the_blur_depends_on_the_row(tmp_path):
    first, second = (saved(tmp_path, row[None])["mean"][:64] - row for row in ZEROS[:2])
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.7


def test_no_bound_is_a_real_value(tmp_path):
    rows = np.random.default_rng(0).lognormal(size=(200, 64)).astype(np.float32)
    assert not np.isin(saved(tmp_path, rows, others=False)["bounds"], rows).any()
