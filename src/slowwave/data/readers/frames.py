"""A pandas data frame as a table, so that it is read by the same rules as a file."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from slowwave.core.errors import InputError
from slowwave.data.readers.table.cells import Chunk, Column, TableSource, coded, tidy
from slowwave.data.readers.table.header import numbered
from slowwave.data.readers.table.table import table_records
from slowwave.data.records import Layout, Options, Records


def frame_records(frame: pd.DataFrame, layout: Layout | None, options: Options) -> Records:
    """A column of pandas' `category` type is taken for categories, whatever its values."""
    if frame.empty:
        raise InputError(f"X is empty: its shape is {frame.shape}.")
    by_position = not all(isinstance(name, str) for name in frame.columns)
    names = numbered(frame.shape[1], layout) if by_position else list(map(tidy, frame.columns))
    if layout is None:
        kinds = zip(names, frame.dtypes, strict=True)
        declared = [name for name, kind in kinds if isinstance(kind, pd.CategoricalDtype)]
        options = replace(options, categorical=declared)
    source = TableSource("X", names, lambda _: iter([frame_columns(frame)]), by_position)
    [records] = table_records(source, layout, options, labelled=False, check_totals=False)
    return records


def frame_columns(frame: pd.DataFrame) -> Chunk:
    return [_column(series) for _, series in frame.items()]


def _column(series: "pd.Series[Any]") -> Column:
    if series.dtype in (np.float64, np.int64):
        return series.to_numpy()
    if series.dtype == object:
        series = series.infer_objects()
    if types.is_datetime64_any_dtype(series):
        return np.asarray(series.dt.tz_localize(None), "M8[s]")
    if types.is_timedelta64_dtype(series):
        return np.asarray(series.dt.total_seconds())
    if types.is_integer_dtype(series) and not series.hasnans:
        return series.to_numpy(getattr(series.dtype, "numpy_dtype", None))
    if types.is_integer_dtype(series) or types.is_float_dtype(series):
        return series.to_numpy(np.float64, na_value=np.nan)
    try:
        codes, values = series.factorize()
    except TypeError:  # Cells such as lists cannot be hashed.
        codes, values = series.map(str, na_action="ignore").factorize()
    return coded(values.tolist(), codes)
