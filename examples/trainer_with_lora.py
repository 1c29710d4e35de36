"""Teach a text classifier new intents with the Trainer and LoRA, without forgetting the old ones.

python examples/trainer_with_lora.py [MODEL]
"""

import sys
import tempfile

import numpy as np
from peft import LoraConfig, get_peft_model
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
)

from slowwave.data import sets
from slowwave.integrations.transformers import SleepCallback


def teach_in_turn(name, tasks, test, folder, learning_rate=5e-4, epochs=2):
    """Each task, and the test, is a pair of texts and labels. Returns the final accuracy."""
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSequenceClassification.from_pretrained(name, num_labels=max(test[1]) + 1)
    model = get_peft_model(model, LoraConfig(task_type="SEQ_CLS", r=8))

    def dataset(texts, labels):
        return [{**tokenizer(t), "labels": int(y)} for t, y in zip(texts, labels, strict=True)]

    callback = SleepCallback()  # The same one for every task: it holds the memory.
    for number, task in enumerate(tasks):
        arguments = TrainingArguments(
            f"{folder}/task-{number}",
            learning_rate=learning_rate,
            num_train_epochs=epochs,
            per_device_train_batch_size=32,
            report_to="none",
        )
        trainer = Trainer(
            model,
            arguments,
            train_dataset=dataset(*task),
            processing_class=tokenizer,
            callbacks=[callback],
        )
        trainer.train()
        print(callback.reports[-1].status, callback.memory)
    trainer.save_model(f"{folder}/slept")
    return np.mean(trainer.predict(dataset(*test)).predictions.argmax(1) == test[1])


if __name__ == "__main__":
    data = sets.load("banking77")
    tasks = [data.train.of_classes(range(start, start + 11)) for start in (0, 11)]
    texts, labels = data.test.of_classes(range(22))
    name = sys.argv[1] if sys.argv[1:] else "sentence-transformers/all-MiniLM-L6-v2"
    with tempfile.TemporaryDirectory() as folder:
        print(f"Accuracy: {teach_in_turn(name, tasks, (texts, labels.tolist()), folder):.1%}")
