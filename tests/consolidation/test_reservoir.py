import pytest
import torch

from slowwave.consolidation.classification import evaluation


@pytest.mark.parametrize("waiting", [1, 1 << 22])
def test_it_keeps_each_classes_rows_of_lowest_key(monkeypatch, waiting):
    monkeypatch.setattr(evaluation, "WAITING_VALUES", waiting)
    monkeypatch.setattr(evaluation, "MOST_PER_CLASS", 25)
    torch.manual_seed(0)
    labels = torch.cat([torch.randint(2, [900]), torch.randint(4, [90]), torch.full([10], 7)])
    rows, reservoir = torch.arange(1000.0)[:, None], evaluation.Reservoir()
    generator, keys = torch.Generator().manual_seed(0), []
    for batch in zip(rows.split(50), labels.split(50), strict=True):
        reservoir.add(*batch)
        keys.append(torch.rand(50, generator=generator, dtype=torch.float64))
    order = torch.cat(keys).argsort()
    expected = torch.cat([order[labels[order] == label][:25] for label in range(8)])
    sample = reservoir.sample()
    assert sample.rows.equal(rows[expected])
    assert sample.labels.equal(labels[expected])
