"""The data that a cell runs on."""

from functools import lru_cache

from slowwave.core.errors import InputError
from slowwave.data import sets
from slowwave.data.samples import DataSet, Samples
from slowwave.experiments.config.plan import Cell
from slowwave.experiments.config.settings import DataSettings
from slowwave.experiments.protocol import protocol_named

NO_READING_OPTIONS = (
    'An experiment has the setting label = "COLUMN" for --label, and none of the other options: '
    "give it one table, as comma-separated UTF-8 with decimal points."
)


def data_requests(cell: Cell) -> tuple[DataSettings, ...]:
    """The part of the cell's settings that decides its data, once for each set."""
    names = protocol_named(cell.protocol).data_names(cell.settings)
    shared = {key: cell.values.get(key) for key in DataSettings.model_fields if key != "device"}
    return tuple(DataSettings.model_validate(shared | {"data": name}) for name in names)


@lru_cache(maxsize=2)
def load_data(request: DataSettings) -> DataSet:
    if request.data in sets.LOADERS:
        if request.test_data or request.label:
            raise InputError(f"test_data and label are for your own files, not {request.data}.")
        data = sets.load(request.data)
    else:
        from slowwave.data.readers.files import load_data_set

        try:
            data = load_data_set(request.data, label=request.label, test=request.test_data)
        except InputError as error:
            if " --" not in str(error):
                raise
            raise InputError(f"{error}\n{NO_READING_OPTIONS}") from error
    if request.backbone and request.is_text:
        from slowwave.data.encoders.text import cached_features

        parts = (data.train, data.test)
        train, test = (Samples(cached_features(p.x.tolist(), request.backbone), p.y) for p in parts)
        data = DataSet(train, test, train.x.shape[1:], data.class_names)
    elif request.backbone:
        from slowwave.data.encoders.image import as_features

        data = as_features(data, request.backbone, request.image_size)
    return data.for_validation() if request.score_on == "validation" else data
