import lightning.pytorch as pl
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from slowwave import DreamReplay
from slowwave.core.errors import InputError
from slowwave.data import sets
from slowwave.integrations import lightning as integration
from slowwave.integrations.lightning import SleepCallback

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

DIGITS = sets.load("digits")
TASKS = [DIGITS.train.of_classes(range(5)), DIGITS.train.of_classes(range(5, 10))]


class Classifier(pl.LightningModule):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))

    def forward(self, x):
        return self.layers(x)

    def training_step(self, batch):
        loss = nn.functional.cross_entropy(self(batch[0]), batch[1])
        self.log("worst", -loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.01)


def fit(model, task, callbacks, folder, epochs=4, resume=None, extra=(), **options):
    trainer = pl.Trainer(
        accelerator="cpu",
        max_epochs=epochs,
        callbacks=callbacks,
        default_root_dir=folder,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        **options,
    )
    data = TensorDataset(*map(torch.from_numpy, (*task, *extra)))
    trainer.fit(model, DataLoader(data, 32), ckpt_path=resume)
    return trainer


def accuracy(model):
    return (model(torch.from_numpy(DIGITS.test.x)).argmax(1).numpy() == DIGITS.test.y).mean()


def accuracy_at(path):
    return accuracy(Classifier.load_from_checkpoint(path, weights_only=True))


@pytest.mark.parametrize(
    "saving", [{}, {"monitor": "worst"}, {"every_n_epochs": 3}, {"save_last": "link"}]
)
def test_the_model_and_its_best_and_last_checkpoints_have_slept(tmp_path, saving):
    model, callback = Classifier(), SleepCallback()
    for number, task in enumerate(TASKS):
        saver = ModelCheckpoint(tmp_path / str(number), **{"save_last": True} | saving)
        fit(model, task, [callback, saver], tmp_path)
    assert sum(callback.memory.counts.values()) == len(DIGITS.train.y)
    assert callback.reports[-1].before.mean() < 0.6
    assert accuracy_at(saver.best_model_path) == accuracy(model) > 0.9
    assert accuracy_at(saver.last_model_path) == accuracy(model)
    if "monitor" in saving:
        assert accuracy_at(saver.kth_best_model_path) < 0.7


def test_a_checkpoint_carries_the_memory_to_the_next_task(tmp_path):
    path = fit(
        Classifier(), TASKS[0], [SleepCallback()], tmp_path
    ).checkpoint_callback.best_model_path
    assert torch.load(path, weights_only=True)["callbacks"]["SleepCallback"]["arrays"]
    model, callback = Classifier(), SleepCallback()
    fit(model, TASKS[1], [callback], tmp_path, epochs=8, resume=path)
    assert callback.memory.classes == list(range(10))
    assert accuracy(model) > 0.9


def test_a_checkpoint_from_before_the_night_does_not_pass_for_finished(tmp_path):
    saver = ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1)
    fit(Classifier(), TASKS[0], [SleepCallback(), saver], tmp_path, epochs=2)
    early, callback = tmp_path / "epoch=0.ckpt", SleepCallback()
    with pytest.raises(InputError, match="one more epoch"):
        fit(Classifier(), TASKS[0], [SleepCallback()], tmp_path, epochs=1, resume=early)
    fit(Classifier(), TASKS[0], [callback], tmp_path, epochs=2, resume=early)
    assert sum(callback.memory.counts.values()) == len(TASKS[0].y)


def test_other_batches_need_an_adapter_and_large_tasks_are_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(integration, "BUFFER_BYTES", 50_000)
    model, options = Classifier(), {"extra": [TASKS[0].y], "enable_checkpointing": False}
    with pytest.raises(InputError, match="adapter"):
        fit(model, TASKS[0], [SleepCallback()], tmp_path, **options)
    assert model.global_step == 0
    callback = SleepCallback(adapter=lambda batch: batch[:2], stages=[DreamReplay(steps=1)])
    fit(Classifier(), TASKS[0], [callback], tmp_path, **options)
    assert sum(callback.memory.counts.values()) == len(TASKS[0].y)
    assert not list(tmp_path.rglob("*.ckpt"))


@pytest.mark.parametrize("sleep_first", [True, False])
@pytest.mark.parametrize("averaging", ["EMAWeightAveraging", "StochasticWeightAveraging"])
def test_with_weight_averaging_users_get_the_slept_weights(tmp_path, averaging, sleep_first):
    if not hasattr(pl.callbacks, averaging):
        pytest.skip("needs a later Lightning")
    options = {"decay": 0.8} if "EMA" in averaging else {"swa_lrs": 0.01, "swa_epoch_start": 2}
    model, callback = Classifier(), SleepCallback()
    for number, task in enumerate(TASKS):
        saver = ModelCheckpoint(tmp_path / str(number), save_last=True)
        pair = [getattr(pl.callbacks, averaging)(**options), callback]
        trainer = fit(model, task, [*(pair[::-1] if sleep_first else pair), saver], tmp_path)
    trainer.save_checkpoint(tmp_path / "later.ckpt")
    assert callback.reports[-1].status == "mended"
    assert accuracy(model) > 0.9
    for path in (saver.best_model_path, saver.last_model_path, tmp_path / "later.ckpt"):
        assert accuracy_at(path) == accuracy(model)


def test_a_distributed_fit_is_refused():
    trainer = pl.Trainer(accelerator="cpu", devices=2, logger=False)
    with pytest.raises(InputError, match="one device"):
        SleepCallback().setup(trainer, Classifier(), "fit")
