"""Puts a table in order of group and period, whether or not the user has named those columns."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from harness import limits
from harness.data import columns, time_column
from harness.data.calendar import Calendar
from harness.data.detection import Search
from harness.data.reading.table import TypedTable, place
from harness.data.spellings import periods
from harness.errors import InputError


@dataclass
class Axes:
    """The columns that give each row its place."""

    time: str | None = None
    group: str | None = None
    calendar: Calendar | None = None
    spent: list[str] = field(default_factory=list)  # other columns that only tell the time
    cautions: list[str] = field(default_factory=list)


def arrange(
    table: TypedTable, time: str | None, group: str | None, target: str | None, dates: str | None
) -> Axes:
    """Find the time and the group (None: look for one; 'none': there is none), and put the table
    in their order, with periods as calendar labels and groups as text."""
    frame = table.frame
    named = [None if is_none(name) else columns.find(str(name), frame) for name in (time, group)]
    axes = Axes(time=named[0], group=named[1])
    given = [name for name in (target, axes.time, axes.group) if name]
    if len(set(given)) < len(given):
        twice = max(given, key=given.count)
        raise InputError(f"{twice!r} cannot be two of --target, --time and --group. Choose one.")
    search = Search(frame, given, axes.group, group is None, dates)
    if time is None:
        axes.time = search.time(table.notes)
    elif axes.time is None and (unused := search.obvious_time()):
        axes.spent.append(unused)
        axes.cautions.append(
            f"{unused!r} holds periods, but --time none has their order ignored. Models learn from "
            "the future of the rows they are scored on, so the scores say nothing of forecasting."
        )
    if axes.time:
        numbers = _place(table, axes, dates)
        _check_spread(axes, numbers, asked=time is not None)
        if group is None and (found := search.group(axes.time, numbers)):
            axes.group = found
            table.notes.append(f"Took {found!r} as the group column; --group says otherwise.")
    if axes.group:
        frame[axes.group] = filled(as_text(frame[axes.group]), "group", table)
    if axes.time:
        _sort(table, axes, numbers)
    return axes


def is_none(name: str | None) -> bool:
    return name is None or name.lower() == "none"


def as_text(column: pd.Series) -> pd.Series:
    """Codes as labels: 110000, not 110000.0."""
    if column.dtype != float:
        return column
    return column.map({x: periods.spelt(x) for x in column.dropna().unique()}).astype("str")


def _place(table: TypedTable, axes: Axes, dates: str | None) -> np.ndarray:
    """Settle the calendar, and return each row's number in it."""
    assert axes.time
    column = time_column.as_dates(table.frame[axes.time])
    if joined := time_column.with_part_of_year(table.frame, axes.time):
        column, part = joined
        axes.spent.append(part)
        table.notes.append(f"Joined {part!r} to {axes.time!r} to make the periods.")
    axes.calendar, numbers = time_column.on_calendar(filled(column, "period", table), dates)
    table.units.pop(axes.time, None)
    texts = column.dropna().unique() if column.dtype != float else ()
    if marked := list(filter(periods.is_provisional, texts)):
        axes.cautions.append(
            "Periods marked as provisional or estimated count as actual: "
            f"{columns.listed(marked, 6)}. --train-until leaves the latest out."
        )
    if axes.calendar.unit == "year":
        _check_grid(table, axes)
    return numbers


def _check_grid(table: TypedTable, axes: Axes) -> None:
    """Years down and their months across are one series, which is read as twelve."""
    parts = [periods.parse(f"2000-{name}") for name in table.frame]
    for unit in ("month", "quarter"):
        if sum(part[0] == unit for part in parts if part) == periods.PER_YEAR[unit]:
            axes.cautions.append(
                f"The table has years down and {unit}s across, and each {unit} was read as a "
                f"yearly column of its own. For one {unit}ly series, give each {unit} a row, with "
                f"the columns year, {unit} and the figure."
            )


def _check_spread(axes: Axes, numbers: np.ndarray, asked: bool) -> None:
    """Scattered dates may be no series at all, and a lone far period is usually a slip."""
    assert axes.calendar
    distinct = np.sort(pd.unique(numbers))
    if axes.calendar.unit in ("day", "weekday") and len(distinct) < distinct[-1] / 4 and not asked:
        raise InputError(
            f"The dates in {axes.time!r} are not evenly spaced: {len(distinct)} dates over "
            f"{distinct[-1] + 1:,} days. Add --time none if the rows are unordered samples, or "
            f"--time {axes.time} to keep their order, with the days between as gaps."
        )
    if len(distinct) > 4:
        for end, gap in ((0, distinct[1]), (distinct[-1], distinct[-1] - distinct[-2])):
            if gap > max(40, distinct[-1] / 2):
                axes.cautions.append(
                    f"{axes.calendar.label(end)} in {axes.time!r} is {gap} periods from the "
                    "nearest other. Is it mistyped?"
                )


def filled(column: pd.Series, kind: str, table: TypedTable) -> pd.Series:
    """Cells merged in a spreadsheet are saved once, and then empty down to the next."""
    empty = column.isna()
    if not empty.any():
        return column
    if empty.iloc[0] or empty.mean() < 0.5:
        raise InputError(
            f"Column {column.name!r}, {place(empty.idxmax())}, is empty, and every row needs a "
            f"{kind}. Fill the cell or delete the row."
        )
    table.notes.append(f"Read empty cells of {column.name!r} as the {kind} above them.")
    return column.ffill()


def _sort(table: TypedTable, axes: Axes, numbers: np.ndarray) -> None:
    assert axes.time and axes.calendar
    frame, span = table.frame, int(numbers.max()) + 1
    frame[axes.time] = time_column.labels(axes.calendar, numbers)
    codes = pd.factorize(frame[axes.group], sort=True)[0] if axes.group else np.zeros_like(numbers)
    if (cells := span * (int(codes.max()) + 1)) > limits.CALENDAR_CELLS:
        raise InputError(
            f"{axes.time!r} runs from {axes.calendar.label(0)} to {axes.calendar.label(span - 1)}, "
            f"which makes {cells:,} periods over all groups, gaps included; the limit is "
            f"{limits.CALENDAR_CELLS:,}. Look for a mistyped period, or add --time none."
        )
    slots = codes * span + numbers
    order = np.argsort(slots, kind="stable")
    if len(twice := np.flatnonzero(np.diff(slots[order]) == 0)):
        raise _repeated(frame[slots == slots[order[twice[0]]]], axes)
    if (np.diff(order) != 1).any():
        table.frame = frame.take(order)


def _repeated(twins: pd.DataFrame, axes: Axes) -> InputError:
    whose = f" for {twins[axes.group].iloc[0]!r}" if axes.group else ""
    return InputError(
        f"Duplicate period: {axes.time!r} has {twins[axes.time].iloc[0]} {len(twins)} times{whose} "
        f"({columns.listed(map(place, twins.index), 4)}). Keep one row per period, name the column "
        "that tells them apart with --group, or add --time none if the rows are unordered samples."
    )
