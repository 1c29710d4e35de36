import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import convolve1d

from slowwave import forward_forward as ff
from slowwave.core.errors import InputError


@given(classes=st.integers(2, 6), seed=st.integers(0, 1000))
def test_a_wrong_label_is_any_but_the_true_one(classes, seed):
    batch = ff.Batch(torch.zeros(900, 1), torch.arange(900) % classes, classes)
    wrong = ff.WrongLabel()(batch, batch, np.random.default_rng(seed))
    pairs = set(zip(batch.y.tolist(), wrong.y.tolist(), strict=True))
    assert pairs == {(a, b) for a in range(classes) for b in range(classes) if a != b}
    assert wrong.x is batch.x


def test_masks_are_random_bits_blurred_five_times_with_zero_padding():
    blurred = np.random.default_rng(0).integers(0, 2, (20, 9, 14), dtype=bool).astype(float)
    for axis in (1, 2) * 5:
        blurred = convolve1d(blurred, [0.25, 0.5, 0.25], axis, mode="constant")
    masks = ff.Masks().draw(20, 9, 14, np.random.default_rng(0))
    np.testing.assert_array_equal(masks, blurred > 0.5)


def test_a_masked_negative_joins_two_images_by_one_mask_for_all_channels():
    images = torch.arange(50.0)[:, None].expand(50, 3 * 12 * 16).contiguous()
    data = ff.Batch(images, torch.zeros(50, dtype=torch.int64), 3)
    joined = ff.Masks((3, 12, 16))(data, data, np.random.default_rng(0))
    planes = joined.x.view(50, 3, -1)
    assert (planes == planes[:, :1]).all()
    assert max(len(image.unique()) for image in joined.x) == 2
    assert set(joined.y.tolist()) == {0, 1, 2}


def test_masks_refuse_a_table():
    data = ff.Batch.of(torch.rand(4, 30), [0, 1, 0, 1])
    with pytest.raises(InputError, match="30 features are not an image"):
        ff.Masks()(data, data, np.random.default_rng(0))
