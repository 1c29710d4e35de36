"""A pandas data frame as records, with its columns matched by name."""

import numpy as np
import pandas as pd
from pandas.api import types

from slowwave.core.errors import InputError
from slowwave.data.records import Coded, Layout, Records
from slowwave.data.spelling import fold


def frame_records(frame: pd.DataFrame, layout: Layout | None) -> Records:
    """Columns of numbers or booleans are numeric, and all others are categories."""
    if frame.empty:
        raise InputError(f"X is empty: its shape is {frame.shape}.")
    if frame.columns.has_duplicates:
        raise InputError(
            f"X has two columns named {frame.columns[frame.columns.duplicated()][0]!r}."
        )
    frame = frame.infer_objects()
    if layout is None:
        text = [name for name in frame.columns if not types.is_numeric_dtype(frame[name])]
        layout = Layout("table", columns=list(frame.columns), categorical=text)
    spellings = {fold(name): name for name in frame.columns}
    columns = {}
    for name in layout.columns:
        if name not in frame and fold(name) not in spellings:
            raise InputError(f"X has no column {name!r}.")
        columns[name] = frame[name if name in frame else spellings[fold(name)]]
    numbers = np.empty((len(frame), len(layout.numeric)), order="F")
    for place, name in enumerate(layout.numeric):
        try:
            numbers[:, place] = columns[name].to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(f"Column {name!r} must hold numbers ({error}).") from error
        if np.isinf(numbers[:, place]).any():
            raise InputError(f"Column {name!r} has an infinite value.")
    return Records(layout, numbers, [_coded(columns[name]) for name in layout.categorical])


def _coded(column: "pd.Series[str]") -> Coded:
    codes, values = column.factorize()
    # pandas turns a column of whole codes into floats as soon as one is missing.
    texts = [
        f"{v:.0f}" if isinstance(v, float) and v.is_integer() else str(v).strip() for v in values
    ]
    words = Coded.of(np.array(texts, object))
    return Coded(words.values, np.append(words.codes, -1)[codes])
