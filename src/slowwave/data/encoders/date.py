"""Dates and times, as their places in the cycles that come round again."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.storage import Arrays, State
from slowwave.data.dates import SECONDS_PER_DAY
from slowwave.data.records import FEWEST_ROWS, Records

DAYS_PER_YEAR = 365.2425
WEEKDAYS, CYCLES, YEARLY = slice(0, 7), slice(7, 13), slice(13, 18)
WIDTH = YEARLY.stop

Block = NDArray[np.float32]


@dataclass(frozen=True)
class DateEncoder:
    """Every column gives its weekday, its time of day and its place in the month.

    The season and the date itself count only if the first lesson spans a year. Otherwise they
    would name the lesson, and next month would be like nothing that the model has seen.
    """

    eras: list[list[float] | None] = field(default_factory=list)
    """For a column that spans a year, its middle and its spread, in whole years from 1970."""

    @property
    def width(self) -> int:
        return WIDTH * len(self.eras)

    def extend(self, records: Records) -> "DateEncoder":
        return DateEncoder(self.eras or list(map(_era, records.dates)))

    def encode(self, records: Records, out: Block) -> None:
        """A missing date is all 0."""
        for index, (era, seconds) in enumerate(zip(self.eras, records.dates, strict=True)):
            block, rows = out[:, WIDTH * index : WIDTH * (index + 1)], ~np.isnan(seconds)
            days = seconds[rows] / SECONDS_PER_DAY
            day = np.floor(days).astype(np.int64).astype("M8[D]")
            month = day.astype("M8[M]")
            of_month = (day - month) / ((month + 1).astype(day.dtype) - month)
            block[rows, WEEKDAYS] = 2 * np.eye(7)[day.astype(np.int64) % 7]
            block[rows, CYCLES] = _waves(days, 2 * days, of_month)
            if era:
                years = days / DAYS_PER_YEAR
                trend = np.arcsinh((years - era[0]) / era[1])
                block[rows, YEARLY] = np.column_stack([_waves(years, 2 * years), trend])

    def snap(self, dreams: Block) -> None:
        for start in range(0, self.width, WIDTH):
            week = dreams[:, start:][:, WEEKDAYS]
            week[:] = 2 * np.eye(7)[week.argmax(1)] * (week.sum(1, keepdims=True) > 1)

    def state(self) -> State:
        return {}, {"eras": self.eras}

    @classmethod
    def from_state(cls, arrays: Arrays, fields: dict[str, Any]) -> "DateEncoder":
        return cls(fields.get("eras", []))


def _era(seconds: NDArray[np.float64]) -> list[float] | None:
    years = np.sort(seconds[~np.isnan(seconds)]) / SECONDS_PER_DAY / DAYS_PER_YEAR
    # A few stray dates, such as 1900-01-01 for none, do not make a year of data.
    if len(years) < 4 * FEWEST_ROWS or np.ptp(np.quantile(years, [0.05, 0.95])) < 0.85:
        return None
    low, middle, high = np.quantile(years, [0.25, 0.5, 0.75])
    return [float(np.round(middle)), float(np.ceil(high - low))]


def _waves(*turns: NDArray[np.float64]) -> NDArray[np.float32]:
    angles = (2 * np.pi * (np.column_stack(turns) % 1)).astype(np.float32)
    return np.hstack([np.sin(angles), np.cos(angles)])
