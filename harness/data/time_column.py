"""The period of each row, from one column or from a year and its parts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from harness.data.calendar import Calendar
from harness.data.reading.table import place
from harness.data.spellings import names, periods
from harness.data.spellings.names import is_called
from harness.data.spellings.periods import DAY, PER_YEAR
from harness.errors import InputError
from harness.messages import Message

_SPREADSHEET_EPOCH = 25_569  # a spreadsheet's number for 1970-01-01


@dataclass
class Times:
    """Each row's period, before it is known how the periods are spaced."""

    unit: str
    ordinals: np.ndarray
    numbered: str = "month"  # these two are kept with the calendar, to read later rows alike
    year_start: int = 0
    parts: list[str] = field(default_factory=list)  # the other columns that were joined
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    def on_calendar(self, series: np.ndarray | None = None) -> tuple[Calendar, np.ndarray]:
        calendar, numbers = Calendar.through(self.unit, self.ordinals, series)
        return replace(calendar, numbered=self.numbered, year_start=self.year_start), numbers


def read(
    frame: pd.DataFrame, time: str, others: Sequence[str], dates: str | None, forced: bool = False
) -> Times:
    """The periods of a table. Of the `others`, those that hold months, weeks, days or hours are
    joined to `time`; all of them must be, if `forced`."""
    notes: list[str] = []
    times = _with_parts(frame, time, others, forced)
    if times is None:
        times = _of_column(filled(as_dates(frame[time]), "period", notes), dates)
    _add_hours(times, frame, others)
    if forced and (left := [name for name in others if name not in times.parts]):
        raise InputError(
            f"{left[0]!r} cannot be joined to {time!r}. After a year, --time takes a month, week, "
            "quarter, half-year, day or hour. Name the year first, or name one column."
        )
    if times.parts:
        joined = Message(
            "Joined {parts} to {time!r} to make the periods.",
            parts=list(map(repr, times.parts)),
            time=time,
        )
        notes.append(joined)
    times.notes[:0] = notes
    return times


def read_later(
    frame: pd.DataFrame, time: str, others: Sequence[str], calendar: Calendar, dates: str | None
) -> np.ndarray | pd.Index:
    """The labels of new rows' periods, in the calendar of the table that was learnt from."""
    column = frame[time] if calendar.unit == "step" else as_dates(frame[time], expected=True)
    times = None
    if calendar.unit not in ("year", "step"):
        times = _with_parts(frame, time, others, False, calendar)
    if times is None and calendar.unit == "second":
        times = _of_column(filled(column, "period", []), dates)
    if times is None:
        return labels(calendar, calendar.index(filled(column, "period", []), dates))
    if calendar.unit == "second":
        _add_hours(times, frame, others, expected=True)
    texts = [periods.name((times.unit, ordinal)) for ordinal in times.ordinals.tolist()]
    return labels(calendar, calendar.index(texts))


def labels(calendar: Calendar, numbers: np.ndarray) -> np.ndarray | pd.Index:
    """Each period's name, as the cleaned table holds it."""
    distinct, at = np.unique(numbers, return_inverse=True)
    found = [calendar.label(number) for number in distinct]
    return (np.array(found, int) if calendar.unit in ("year", "step") else pd.Index(found))[at]


def filled(column: pd.Series, kind: str, notes: list[str]) -> pd.Series:
    """Cells merged in a spreadsheet are saved once, and then empty down to the next."""
    empty = column.isna()
    if not empty.any():
        return column
    if empty.iloc[0] or empty.mean() < 0.5:
        raise InputError(
            f"Column {column.name!r}, {place(empty.idxmax())}, is empty, and every row needs a "
            f"{kind}. Fill the cell or delete the row."
        )
    notes.append(Message("Each empty cell of {name!r} repeats the one above it.", name=column.name))
    return column.ffill()


def as_dates(column: pd.Series, expected: bool = False) -> pd.Series:
    """Dates that were saved as a spreadsheet's day numbers or as Unix time, as dates again."""
    if column.dtype != float or not column.count():
        return column
    name, low, high = str(column.name), column.min(), column.max()
    is_dated = is_called(name, names.DATE) or names.mentions(name, "date|datetime|timestamp|datum")
    is_timed = expected or is_dated or is_called(name, names.CALENDAR)
    seconds = None
    if 10_000 <= low <= high <= 73_000:
        steps = np.diff(np.sort(column.dropna().unique()))
        monthly = len(steps) > 5 and steps.min() >= 28 and steps.max() <= 31 and np.ptp(steps) > 0
        if is_dated or monthly or (is_timed and low >= 21_000):  # 20214 is a quarter
            seconds = ((column - _SPREADSHEET_EPOCH) * DAY).round()
    elif (is_timed or column.nunique() > 24) and (stamps := _stamps(column)) is not None:
        seconds = (stamps - pd.Timestamp(0)).dt.total_seconds()
    elif is_timed:
        scale = next((x for x in (1, 1e3) if 3e8 * x <= low <= high <= 4e9 * x), None)
        seconds = (column / scale).round() if scale else None
    if seconds is None:
        return column
    spelling = "%Y-%m-%d %H:%M:%S" if (seconds % DAY > 0).any() else "%Y-%m-%d"
    return pd.to_datetime(seconds, unit="s").dt.strftime(spelling)


def _stamps(column: pd.Series) -> pd.Series | None:
    """The times in digits such as 2021071513, which may go on to minutes and seconds."""
    for spelling, size in (("%Y%m%d%H", 1e6), ("%Y%m%d%H%M", 1e8), ("%Y%m%d%H%M%S", 1e10)):
        if 1900 * size < column.min() <= column.max() < 2100 * size:
            stamps = pd.to_datetime(column.map(periods.spelt), format=spelling, errors="coerce")
            return stamps if stamps.count() == column.count() else None
    return None


def is_whole(values: np.ndarray) -> bool:
    return bool(((values == values.round()) & (abs(values) < 1e15)).all())


def counted(texts: Sequence[str]) -> np.ndarray | None:
    """The numbers in 'Week 1', 'Week 2' and so on, where only the number differs."""
    found = [re.fullmatch(r"(\D*)(\d{1,3})(\D*)", text) for text in texts]
    if len({match and (match[1], match[3]) for match in found}) > 1 or not found[0]:
        return None
    return np.array([int(match[2]) for match in found if match])


# One column


def _of_column(column: pd.Series, dates: str | None) -> Times:
    codes, distinct = pd.factorize(column)
    times = _of_distinct(column, distinct, dates)
    return replace(times, ordinals=times.ordinals[codes])


def _of_distinct(column: pd.Series, distinct: pd.Index, dates: str | None) -> Times:
    name, texts = str(column.name), [periods.spelt(value) for value in distinct]
    is_year = is_called(name, names.YEAR)
    numbers = distinct.to_numpy() if distinct.dtype == float else counted(texts)
    whole = numbers.astype(int) if numbers is not None and is_whole(numbers) else None
    numbered = periods.numbering(texts, names.part_called(name))
    whole = None if "yy" in numbered else whole
    if whole is not None and 1500 <= whole.min() <= whole.max() <= 2300:
        return Times("year", whole)
    if whole is not None and is_year and {0, 99} <= set(whole) <= set(range(100)) != set(whole):
        return Times("year", _full_years(whole))
    parsed = periods.parse_all(texts, dates, numbered)
    if None in parsed and re.fullmatch(r"\d{4}\W?W?\d\d?", texts[parsed.index(None)]):
        american = periods.parse_all(texts, dates, "US week")
        if None not in american and (numbered == "week" or "W" in texts[0]):
            numbered, parsed = "US week", american
    # Whole numbers count steps, unless they are like 202107, or years with a slip among them.
    slipped = whole is not None and is_year and 1900 <= np.median(whole) <= 2100
    is_coded = whole is not None and whole.min() > 18_000 and parsed.count(None) < len(texts) / 10
    if whole is not None and (
        not (slipped or is_coded) if column.dtype == float else None in parsed
    ):
        return Times("step", whole)
    units = [period[0].replace("week", "day") if period else "" for period in parsed]
    usual = max(filter(None, dict.fromkeys(units)), key=units.count, default=None)
    for value, text, unit in zip(distinct, texts, units, strict=True):
        if unit != usual:
            row = place((column == value).idxmax())
            kind = next((x[0] for x in parsed if x and x[0] in (usual, "week")), "period")
            raise InputError(
                f"Column {name!r}, {row}, holds {text[:60]!r}, "
                f"which is not a {kind}. Write periods all in one way (2021, 2021Q3, "
                "2021-07, 2021-07-15 or 1, 2, 3), or add --time none."
            )
    times = Times(units[0], np.array([period[1] for period in parsed if period]), numbered)
    if times.unit == "day":
        _unswap(times, texts, name, dates)
        _add_clock(times, [periods.time_of_day(text) if ":" in text else None for text in texts])
    if marked := list(filter(periods.is_provisional, texts)):
        times.cautions.append(
            Message(
                "Periods marked as provisional or estimated count as actual: {periods}. "
                "--train-until leaves the latest out.",
                periods=marked,
            )
        )
    return times


def _full_years(short: np.ndarray, first: int | None = None) -> np.ndarray:
    first = first or periods.first_year(set(short.tolist()))
    return first + (short - first) % 100


def _unswap(times: Times, texts: list[str], name: str, dates: str | None) -> None:
    """A spreadsheet that expects the other order of day and month takes 02/01/2023 for the wrong
    date, and leaves 13/01/2023 as text. The column then holds both spellings."""
    converted = np.array([re.match(r"\d{4}-\d\d-\d\d", text) is not None for text in texts])
    if converted.all() or not all(map(periods.has_either_order, np.array(texts)[~converted])):
        return
    swapped = times.ordinals.copy()
    for at in np.flatnonzero(converted).tolist():
        text = texts[at]
        if (period := periods.parse(f"{text[:4]}-{text[8:10]}-{text[5:7]}")) is None:
            return
        swapped[at] = period[1]

    def scatter(days: np.ndarray) -> tuple[int, int]:
        return len(set(np.diff(np.sort(days)))), int(np.abs(np.diff(days)).sum())

    if scatter(swapped) >= scatter(times.ordinals):
        return
    at = int((swapped != times.ordinals).argmax())
    cell, meant = texts[at][:10], periods.name(("day", int(swapped[at])))
    if dates is None:
        typed = [text for text, is_date in zip(texts, converted, strict=True) if not is_date]
        order = "day-first" if all(map(periods.parse, typed)) else "month-first"
        raise InputError(
            f"Column {name!r} mixes dates such as {cell} with text such as {typed[0]!r}. A "
            f"spreadsheet seems to have swapped the day and the month of the dates, so that {cell} "
            f"means {meant}. Add --dates {order} to swap them back, or correct the column."
        )
    times.notes.append(
        Message(
            "In {name!r}, a spreadsheet had swapped the day and the month of {count} dates. They "
            "were swapped back: {cell} was read as {meant}.",
            name=name,
            count=int((swapped != times.ordinals).sum()),
            cell=cell,
            meant=meant,
        )
    )
    times.ordinals = swapped


def _add_clock(times: Times, clock: Sequence[int | None] | np.ndarray) -> bool:
    """Times of day count where they tell apart the rows of one day."""
    seconds = times.ordinals * DAY + np.array([x or 0 for x in clock], int)
    if len(pd.unique(seconds)) == len(pd.unique(times.ordinals)):
        return False
    times.unit, times.ordinals = "second", seconds
    return True


# Several columns


def _add_hours(
    times: Times, frame: pd.DataFrame, others: Sequence[str], expected: bool = False
) -> None:
    hour = f"{names.HOUR}|hh?" if times.parts else names.HOUR  # elsewhere, hh is a household
    for name in others if times.unit == "day" else ():
        column = frame[name]
        if column.isna().any() or not is_called(name, f"{hour}|{names.TIME}"):
            continue
        if column.dtype != float:
            clock = column.map({text: periods.time_of_day(text) for text in column.unique()})
        elif is_called(name, hour) and column.isin(range(25)).all():
            clock = column * 3600
        else:
            continue
        if clock.notna().all() and expected:
            times.unit, times.ordinals = "second", times.ordinals * DAY + clock.to_numpy(int)
        if clock.notna().all() and (expected or _add_clock(times, clock.to_numpy(int))):
            times.parts.append(name)
            return


def _with_parts(
    frame: pd.DataFrame,
    time: str,
    others: Sequence[str],
    forced: bool,
    calendar: Calendar | None = None,
) -> Times | None:
    """Years joined with the column that holds their parts, if there is one."""
    if (years := _years(frame[time], calendar)) is None:
        return None
    found = {name: part for name in others if (part := _part(frame[name], forced))}
    days = next((name for name, part in found.items() if part[0] == "day"), None)
    for name in sorted(found, key=lambda name: list(names.PARTS).index(found[name][0])):
        unit, numbers = found[name]
        start = calendar.year_start if calendar else first_part(frame[time], years, unit, numbers)
        shifted = (
            years + (numbers < start) if start > 0 else years - (-start > 0) * (numbers >= -start)
        )
        day_numbers = found[days][1] if days and unit == "month" else None
        if not (forced or calendar) and pd.Index(years * 100 + numbers).is_unique:
            day_numbers = None  # each month has one row
        times = _joined(shifted, unit, numbers, day_numbers, calendar)
        if times is None and day_numbers is not None and day_numbers.max() <= 31:
            raise InputError(
                f"{time!r}, {name!r} and {days!r} give a date that does not exist, such as 30 "
                "February. Delete those rows, or add --time none."
            )
        is_named = names.part_called(name) == unit
        if times and (forced or calendar or _divides(times, years, is_named)):
            times.parts = [name, str(days)] if day_numbers is not None else [name]
            times.year_start = start
            if not calendar:
                _explain_year(times, frame[time], frame[name], years, numbers)
            return times
    return None


def _years(column: pd.Series, calendar: Calendar | None) -> np.ndarray | None:
    codes, distinct = pd.factorize(column.ffill())  # a year may stand only beside its first month
    if codes.min() < 0 or len(distinct) > 1000:
        return None
    is_short = distinct.dtype == float and distinct.isin(range(100)).all()
    if is_short and is_called(str(column.name), names.YEAR):
        first = int(str(calendar.label(0))[:4]) - 10 if calendar else None
        return _full_years(distinct.to_numpy(int), first)[codes]
    texts = [periods.spelt(value) for value in distinct]
    is_split = all(map(periods.split_year, texts))
    found = [periods.split_year(text) if is_split else periods.parse(text) for text in texts]
    years = [period[1] for period in found if period and period[0] == "year"]
    return np.array(years)[codes] if len(years) == len(texts) else None


def _part(column: pd.Series, forced: bool) -> tuple[str, np.ndarray] | None:
    """The part of a year that a column holds, by its name or by its words, and each number."""
    name = str(column.name)
    unit = names.part_called(name) or names.part_called(name, names.SHORT_PARTS)
    if column.dtype == float and not (unit or forced or is_called(name, names.PERIOD)):
        return None
    codes, distinct = pd.factorize(column.ffill() if unit else column)
    if codes.min() < 0 or len(distinct) > 366:
        return None
    texts = [periods.spelt(value).removesuffix("日") for value in distinct]
    if all(text.isdecimal() and len(text) <= 3 for text in texts):
        numbers = np.array([int(text) for text in texts])
        sizes = {2: "half-year", 4: "quarter", 12: "month", 52: "week", 53: "week"}
        unit = unit or sizes.get(numbers.max())
        return (unit, numbers[codes]) if unit else None
    for cycle, words in names.CYCLES.items():
        numbers = np.array([words.get(text.casefold(), 0) for text in texts])
        if set(numbers) == set(words.values()):
            return cycle, numbers[codes]
    parts = []
    for text in texts:
        spellings = (text, f"{text}{'Q' if unit == 'quarter' else '月'}") if unit else (text,)
        if (part := next(filter(None, map(periods.part_of_year, spellings)), None)) is None:
            return None
        parts.append(part)
    if len({part[0] for part in parts}) > 1:
        return None
    return parts[0][0], np.array([part[1] for part in parts])[codes]


def _joined(
    years: np.ndarray,
    unit: str,
    numbers: np.ndarray,
    days: np.ndarray | None,
    calendar: Calendar | None,
) -> Times | None:
    keys = (years * 1000 + numbers) * 1000 + (0 if days is None else days)
    codes, distinct = pd.factorize(keys)
    weeks = ["US week"] if calendar and calendar.numbered == "US week" else ["week", "US week"]
    for numbered in weeks if unit == "week" else [unit]:
        found = [
            periods.of_part(key // 10**6, numbered, key // 1000 % 1000)
            if days is None
            else periods.parse(f"{key // 10**6}-{key // 1000 % 1000}-{key % 1000}")
            for key in distinct.tolist()
        ]
        if len(valid := [period for period in found if period]) == len(found):
            ordinals = np.array([period[1] for period in valid])[codes]
            kept = numbered if unit == "week" else "month"
            return Times(valid[0][0].replace("week", "day"), ordinals, kept)
    return None


def _divides(times: Times, years: np.ndarray, is_named: bool) -> bool:
    """Whether a column divides the years, unlike the month of each year's highest flood."""
    counts = np.unique(times.ordinals, return_counts=True)[1]
    if len(counts) == len(pd.unique(years)):
        return is_named and len(counts) > times.on_calendar()[1].max() / 4
    return is_named or ((counts == np.median(counts)).mean() >= 0.8 and len(counts) >= 4)


def first_part(year_column: pd.Series, years: np.ndarray, unit: str, numbers: np.ndarray) -> int:
    """The month, quarter or week with which the year begins, as the order of the rows shows it.

    It is 0 for a calendar year. It is negative if a year is named after the calendar year in
    which it ends: with -10, October 2023 belongs to the year 2024.
    """
    if unit not in ("month", "quarter", "week"):
        return 0
    count = PER_YEAR.get(unit, 52)

    def in_sequence(start: int) -> int:
        steps = np.diff((years + (numbers < start)) * count + np.minimum(numbers, count))
        return int((np.abs(steps) == 1).sum())

    start = max(range(1, count + 1), key=in_sequence)
    changes = np.count_nonzero(np.diff(years * count + numbers))
    if start == 1 or in_sequence(start) < 0.6 * changes:
        return 0
    name, cell = str(year_column.name), periods.spelt(year_column.iloc[0])
    by_start = periods.split_year(cell) or "年度" in name + cell
    ends = start > count / 2 or cell.lower().startswith("fy")
    return -start if ends and not by_start else start


def _explain_year(
    times: Times, year: pd.Series, part: pd.Series, years: np.ndarray, numbers: np.ndarray
) -> None:
    """Say how a fiscal year was read, or stop if its order is unknown."""
    if times.year_start:
        at = int((numbers == abs(times.year_start)).argmax())
        times.notes.append(
            Message(
                "The order of the rows shows that {name!r} does not begin in January. So {part} "
                "of {year} was read as {period}.",
                name=year.name,
                part=periods.spelt(part.ffill().iloc[at]),
                year=periods.spelt(year.ffill().iloc[at]),
                period=periods.name((times.unit, int(times.ordinals[at]))),
            )
        )
        return
    cell = periods.spelt(year.iloc[0])
    is_fiscal = is_called(str(year.name), names.FISCAL_YEAR) or not cell.isdecimal()
    is_fiscal &= not cell.endswith("年")
    steps = np.diff(times.ordinals)
    unordered = (np.abs(steps) == 1).sum() < 0.6 * np.count_nonzero(steps)
    if is_fiscal and unordered and times.unit == "month" and part.dtype != float:
        raise InputError(
            f"{year.name!r} holds fiscal years, and the order of the rows does not show in which "
            "month they begin. Put the rows in order of time, or write each period like 2021-07."
        )
