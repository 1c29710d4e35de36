import numpy as np
import pytest

from slowwave.core.errors import InputError
from slowwave.data.readers.files import read
from slowwave.data.records import Options

X = np.arange(24, dtype=np.uint8).reshape(3, 2, 4)


@pytest.fixture
def save(tmp_path):
    def save(*unnamed, **arrays):
        np.savez(tmp_path / "data.npz", *unnamed, **arrays)
        return tmp_path / "data.npz"

    return save


@pytest.mark.parametrize(
    ("y", "labels"),
    [([5, 90, 5], [5, 90]), ([[5.0], [90.0], [5.0]], [5, 90]), ([b"07", b"b", b"07"], ["07", "b"])],
)
def test_samples_are_flattened_and_labels_kept(save, y, labels):
    records = read(save(X=X, y=y))
    np.testing.assert_array_equal(records.numbers, X.reshape(3, 8))
    assert (records.labels.values.tolist(), records.labels.codes.tolist()) == (labels, [0, 1, 0])


def test_other_names(save):
    assert read(save(X, [1, 2, 3])).labels.values.tolist() == [1, 2, 3]
    assert read(save(x=X, kind=[4, 4, 4]), Options(label="kind")).labels.values.tolist() == [4]
    assert read(save(x=X), labelled=False).labels is None


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"pictures": X, "y": [1, 2, 3]}, "It has: pictures, y"),
        ({"x": X, "y": [1, 2]}, "3 samples, but labels in the shape"),
        ({"x": X, "y": np.eye(3)}, "labels in the shape"),
        ({"x": X, "y": [0.5, 1, np.nan]}, "whole numbers or text"),
        ({"x": X, "y": np.array(["a", 1, None], object)}, "objects are never loaded"),
        ({"x": X[:0], "y": []}, "one sample a row"),
        ({"x": [[1], [np.inf]], "y": [1, 2]}, "sample 1 has an infinite value"),
    ],
)
def test_faults(save, arrays, cause):
    with pytest.raises(InputError, match=rf"data\.npz.*{cause}"):
        read(save(**arrays))


def test_a_truncated_file(save):
    path = save(x=X, y=[1, 2, 3])
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="not a whole"):
        read(path)


def test_later_files_must_have_the_models_shape(save):
    layout = read(save(x=X), labelled=False).layout
    assert read(save(x=X.reshape(3, 8)), layout=layout, labelled=False).numbers.shape == (3, 8)
    with pytest.raises(InputError, match=r"shape \(4, 2\), and the model \(2, 4\)"):
        read(save(x=X.reshape(3, 4, 2)), layout=layout, labelled=False)
