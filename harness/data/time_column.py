"""A column of periods, placed on a calendar."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from harness.data.calendar import Calendar
from harness.data.reading.table import place
from harness.data.spellings import names as vocabulary
from harness.data.spellings import periods
from harness.errors import InputError

_SPREADSHEET_EPOCH = 25_569  # a spreadsheet's number for 1970-01-01
_PARTS = {"month": vocabulary.MONTH, "quarter": vocabulary.QUARTER}


def on_calendar(column: pd.Series, dates: str | None) -> tuple[Calendar, np.ndarray]:
    """The column's calendar and each row's number in it. No cell may be empty."""
    codes, distinct = pd.factorize(column)
    unit, ordinals = _ordinals(column, distinct, dates)
    calendar, numbers = Calendar.through(unit, ordinals)
    return calendar, numbers[codes]


def is_uniform(texts: Iterable[str]) -> bool:
    """Whether every text is a period, and all of one unit."""
    found = (periods.parse(text) or periods.parse(text, day_first=False) for text in texts)
    units = {period and period[0] for period in found}
    return len(units) == 1 and None not in units


def labels(calendar: Calendar, numbers: np.ndarray) -> np.ndarray | pd.Index:
    """Each period's name, as the cleaned table holds it."""
    if calendar.unit in ("year", "step"):
        return calendar.start + numbers * calendar.step
    distinct, at = np.unique(numbers, return_inverse=True)
    return pd.Index([calendar.label(number) for number in distinct], dtype="str")[at]


def as_dates(column: pd.Series) -> pd.Series:
    """A date column that was saved as a spreadsheet's day numbers, as dates again."""
    is_dated = vocabulary.is_called(str(column.name), vocabulary.DATE)
    if not (is_dated and column.dtype == float and column.between(10_000, 73_000).all()):
        return column
    return pd.to_datetime(column - _SPREADSHEET_EPOCH, unit="D").dt.strftime("%Y-%m-%d")


def with_part_of_year(frame: pd.DataFrame, time: str) -> tuple[pd.Series, str] | None:
    """Years joined with the column that holds their months or quarters, and that column."""
    for unit, words in _PARTS.items():
        for name in frame:
            if name == time or not vocabulary.is_called(name, words):
                continue
            years = frame[time].ffill()  # a year is often written once, beside its first month
            pairs = list(zip(years, frame[name], strict=True))
            joined = {pair: _joined(pair[0], pair[1], unit) for pair in set(pairs)}
            if all(joined.values()):
                return pd.Series([joined[pair] for pair in pairs], frame.index, "str", time), name
    return None


def _joined(year: object, part: object, unit: str) -> str | None:
    whole, text = periods.parse(periods.spelt(year)), periods.spelt(part)
    if whole is None or whole[0] != "year":
        return None
    spellings = (f"{whole[1]}{mark}{text}" for mark in ("-", "Q", "年"))
    found = (periods.parse(spelling) for spelling in spellings)
    return next((periods.name(period) for period in found if period and period[0] == unit), None)


def _ordinals(column: pd.Series, distinct: pd.Index, dates: str | None) -> tuple[str, np.ndarray]:
    whole = distinct.dtype == float and ((distinct % 1 == 0) & (abs(distinct) < 1e15)).all()
    if whole and 1500 <= distinct.min() <= distinct.max() <= 2300:
        return "year", distinct.to_numpy(int)
    # Whole numbers count steps, unless they are like 202107, or years with a slip among them.
    years = whole and vocabulary.is_called(str(column.name), vocabulary.YEAR)
    slipped = years and 1900 <= np.median(distinct) <= 2100
    if whole and not slipped and not 190_001 <= distinct.min() <= distinct.max() <= 20_991_231:
        return "step", distinct.to_numpy(int)
    texts = [periods.spelt(value) for value in distinct]
    parsed = periods.parse_all(texts, dates)
    if whole and not slipped and None in parsed:
        return "step", distinct.to_numpy(int)
    units = [period[0] if period else "" for period in parsed]
    usual = max(filter(None, dict.fromkeys(units)), key=units.count, default=None)
    for value, text, unit in zip(distinct, texts, units, strict=True):
        if unit != usual:
            row = place((column == value).idxmax())
            raise InputError(
                f"Column {column.name!r}, {row}, holds {text[:60]!r}, "
                f"which is not a {usual or 'period'}. Write periods all in one way (2021, 2021Q3, "
                "2021-07, 2021-07-15 or 1, 2, 3), or add --time none."
            )
    return units[0].replace("week", "day"), np.array([period[1] for period in parsed if period])
