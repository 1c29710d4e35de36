"""The data that a cell runs on."""

from functools import lru_cache

from slowwave.data import sets
from slowwave.data.samples import DataSet
from slowwave.experiments.plan import Cell
from slowwave.experiments.protocol import protocol_named
from slowwave.experiments.settings import DataSettings


def data_requests(cell: Cell) -> tuple[DataSettings, ...]:
    """The part of the cell's settings that decides its data, once for each set."""
    names = protocol_named(cell.protocol).data_names(cell.settings)
    shared = {key: cell.values.get(key) for key in DataSettings.model_fields if key != "device"}
    return tuple(DataSettings(**shared | {"data": name}) for name in names)


@lru_cache(maxsize=2)
def load_data(request: DataSettings) -> DataSet:
    data = sets.load(request.data)
    return data.for_validation() if request.score_on == "validation" else data
