"""Cutting data into tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from slowwave.core.errors import InputError, unknown
from slowwave.data.encoders.image import as_features
from slowwave.data.samples import DataSet, Samples, concatenate
from slowwave.experiments.continual.settings import ContinualSettings


@dataclass(frozen=True)
class TaskSequence:
    """What is taught, in order, and the one test that is set after each lesson."""

    lessons: Sequence[Samples]
    test: Samples
    test_rows: Sequence[NDArray[np.bool_]]
    """For each task, which rows of `test` belong to it."""
    task_names: Sequence[str]
    class_names: Sequence[str]
    shape: tuple[int, ...]


def build_curriculum(
    sets: Sequence[DataSet], settings: ContinualSettings, seed: int, at_once: bool = False
) -> TaskSequence:
    """`at_once` makes a single lesson of all the tasks' data."""
    sets = [_as_learned(each, settings) for each in sets]
    data = sets[0]
    if len(sets) > 1:
        if len({(each.shape, len(each.class_names)) for each in sets}) > 1:
            raise InputError("The data sets of `then` need the shape and class count of `data`.")
        names = [settings.data, *settings.then]
        class_names = [" / ".join(n) for n in zip(*(s.class_names for s in sets), strict=True)]
        lessons = [each.train.take(slice(settings.samples_per_task)) for each in sets]
        whole = [each.train for each in sets]
        test = concatenate(each.test for each in sets)
        origin = np.repeat(np.arange(len(sets)), [len(each.test.y) for each in sets])
        test_rows = [origin == index for index in range(len(sets))]
    else:
        tasks = task_classes(data.class_names, settings, seed)
        class_names = list(data.class_names)
        names = [", ".join(class_names[label] for label in task) for task in tasks]
        lessons = [data.train.of_classes(task, settings.samples_per_task) for task in tasks]
        taught = sorted({label for task in tasks for label in task})
        whole = [data.train.of_classes(taught)] if at_once else []
        test = data.test.of_classes(taught)
        test_rows = [np.isin(test.y, task) for task in tasks]
    for name, lesson, rows in zip(names, lessons, test_rows, strict=True):
        if not (len(lesson.y) and rows.any()):
            raise InputError(f"The task ({name}) has too few samples to both train and score on.")
    scale = float(np.abs(lessons[0].x).max()) if settings.divide_by_maximum else 0
    if at_once:
        lessons = [concatenate(whole)]
    if scale:
        test, *lessons = (Samples(part.x / scale, part.y) for part in (test, *lessons))
    return TaskSequence(lessons, test, test_rows, names, class_names, data.shape)


def _as_learned(data: DataSet, settings: ContinualSettings) -> DataSet:
    """The samples that are used, as the tokens that a pretrained model takes if there is one."""
    train = _first_of_each_class(data.train, settings.train_per_class)
    data = replace(data, train=train, test=_first_of_each_class(data.test, settings.test_per_class))
    if not settings.pretrained:
        return data
    if settings.is_text:
        from slowwave.experiments.continual.text_classifier import as_tokens

        return as_tokens(data, settings.pretrained)
    frozen = (settings.pretrained, settings.image_size, settings.device)
    return as_features(data, *frozen, without_blocks=settings.trained_blocks)


def _first_of_each_class(samples: Samples, count: int | None) -> Samples:
    rows = [np.flatnonzero(samples.y == label)[:count] for label in np.unique(samples.y)]
    return samples.take(np.sort(np.concatenate(rows))) if count else samples


def task_classes(
    class_names: Sequence[str], settings: ContinualSettings, seed: int
) -> list[list[int]]:
    """The class numbers of each task.

    >>> task_classes(["cat", "dog", "eel"], ContinualSettings(tasks=[["eel"], ["cat", "dog"]]), 0)
    [[2], [0, 1]]
    """
    count = len(class_names)
    if settings.tasks is None:
        size = settings.classes_per_task
        tasks = [list(range(count)[first : first + size]) for first in range(0, count, size)]
    else:
        tasks = [[_class_number(label, class_names) for label in task] for task in settings.tasks]
    if settings.shuffle_classes:
        order = np.random.default_rng(seed).permutation(count)
        tasks = [[int(order[label]) for label in task] for task in tasks]
    return tasks


def _class_number(label: str | int, class_names: Sequence[str]) -> int:
    if str(label) in class_names:
        return class_names.index(str(label))
    # A position is unambiguous only where no label is itself a number.
    named = not any(name.lstrip("-").isdecimal() for name in class_names)
    if named and isinstance(label, int) and 0 <= label < len(class_names):
        return label
    raise unknown("class", label, class_names)
