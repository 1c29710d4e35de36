import pytest
import transformers

import slowwave as sw
from slowwave.integrations.transformers import SleepCallback

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def trainer(tiny, model, folder, callback, **parts):
    options = {"learning_rate": 3e-3, "max_steps": 50, "per_device_train_batch_size": 16}
    arguments = transformers.TrainingArguments(
        str(folder),
        report_to="none",
        disable_tqdm=True,
        remove_unused_columns=False,
        use_cpu=True,
        **options,
    )
    return transformers.Trainer(
        model,
        arguments,
        data_collator=lambda texts: tiny.batch(tiny.tokenizer(), texts),
        train_dataset=tiny.texts(1),
        callbacks=[callback],
        **parts,
    )


def test_the_saved_language_model_has_slept(tiny, tmp_path):
    model, tokenizer, callback = tiny.base(), tiny.tokenizer(), SleepCallback(balance=0.4)
    base = tiny.losses(model, tokenizer)
    training = trainer(tiny, model, tmp_path, callback, processing_class=tokenizer)
    training.train()
    training.save_model(tmp_path / "slept")
    tuned, slept = (
        tiny.losses(transformers.AutoModelForCausalLM.from_pretrained(tmp_path / name), tokenizer)
        for name in ("checkpoint-50", "slept")
    )
    undone, kept = tiny.shares(base, tuned, slept)
    assert (callback.reports[-1].status, undone > 0.7, kept > 0.9) == ("mended", True, True)


def test_another_models_memory_is_refused_before_training(tiny, tmp_path):
    memory = sw.Memory.of(tiny.untrained(seed=1), tokenizer=tiny.tokenizer(), effort=0.01)
    training = trainer(tiny, tiny.base(), tmp_path, SleepCallback(memory))
    with pytest.raises(sw.InputError, match="unlike the base"):
        training.train()
    assert training.state.global_step == 0


def test_without_a_tokenizer_it_says_so_before_training(tiny, tmp_path):
    with pytest.raises(sw.InputError, match="processing_class"):
        trainer(tiny, tiny.base(), tmp_path, SleepCallback()).train()
