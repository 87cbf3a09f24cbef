"""Which columns hold the periods and the groups, whether or not the user has said."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from harness import limits
from harness.data import columns, periods, timing
from harness.data.calendar import Calendar
from harness.data.detection import Search
from harness.data.reading.table import Table, place
from harness.errors import InputError


@dataclass
class Timeline:
    time: str | None = None
    group: str | None = None
    calendar: Calendar | None = None
    spent: list[str] = field(default_factory=list)  # other columns that only tell the time
    cautions: list[str] = field(default_factory=list)


def arrange(
    table: Table, time: str | None, group: str | None, target: str | None, dates: str | None
) -> Timeline:
    """Find the time and the group (None: look for one; 'none': there is none), and put the table
    in their order, with periods as calendar labels and groups as text."""
    frame = table.frame
    named = [None if is_none(name) else columns.find(str(name), frame) for name in (time, group)]
    line = Timeline(time=named[0], group=named[1])
    given = [name for name in (target, line.time, line.group) if name]
    if len(set(given)) < len(given):
        twice = max(given, key=given.count)
        raise InputError(f"{twice!r} cannot be two of --target, --time and --group. Choose one.")
    search = Search(frame, given, line.group, group is None, dates)
    if time is None:
        line.time = search.time(table.notes)
    elif line.time is None and (unused := search.obvious_time()):
        line.spent.append(unused)
        line.cautions.append(
            f"{unused!r} holds periods, but --time none has their order ignored. Models learn from "
            "the future of the rows they are scored on, so the scores say nothing of forecasting."
        )
    if line.time:
        numbers = _place(table, line, dates)
        _check_spread(line, numbers, asked=time is not None)
        if group is None and (found := search.group(line.time, numbers)):
            line.group = found
            table.notes.append(f"Took {found!r} as the group column; --group says otherwise.")
    if line.group:
        frame[line.group] = filled(as_text(frame[line.group]), "group", table)
    if line.time:
        _sort(table, line, numbers)
    return line


def is_none(name: str | None) -> bool:
    return name is None or name.lower() == "none"


def as_text(column: pd.Series) -> pd.Series:
    """Codes as labels: 110000, not 110000.0."""
    if column.dtype != float:
        return column
    return column.map({x: periods.spelt(x) for x in column.dropna().unique()}).astype("str")


def _place(table: Table, line: Timeline, dates: str | None) -> np.ndarray:
    """Settle the calendar, and return each row's number in it."""
    assert line.time
    column = timing.as_dates(table.frame[line.time])
    if joined := timing.with_part_of_year(table.frame, line.time):
        column, part = joined
        line.spent.append(part)
        table.notes.append(f"Joined {part!r} to {line.time!r} to make the periods.")
    line.calendar, numbers = timing.on_calendar(filled(column, "period", table), dates)
    table.units.pop(line.time, None)
    return numbers


def _check_spread(line: Timeline, numbers: np.ndarray, asked: bool) -> None:
    """Scattered dates may be no series at all, and a lone far period is usually a slip."""
    assert line.calendar
    distinct = np.sort(pd.unique(numbers))
    if line.calendar.unit in ("day", "weekday") and len(distinct) < distinct[-1] / 4 and not asked:
        raise InputError(
            f"The dates in {line.time!r} are not evenly spaced: {len(distinct)} dates over "
            f"{distinct[-1] + 1:,} days. Add --time none if the rows are unordered samples, or "
            f"--time {line.time} to keep their order, with the days between as gaps."
        )
    if len(distinct) > 4:
        for end, gap in ((0, distinct[1]), (distinct[-1], distinct[-1] - distinct[-2])):
            if gap > max(40, distinct[-1] / 2):
                line.cautions.append(
                    f"{line.calendar.label(end)} in {line.time!r} is {gap} periods from the "
                    "nearest other. Is it mistyped?"
                )


def filled(column: pd.Series, kind: str, table: Table) -> pd.Series:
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


def _sort(table: Table, line: Timeline, numbers: np.ndarray) -> None:
    assert line.time and line.calendar
    frame, span = table.frame, int(numbers.max()) + 1
    frame[line.time] = timing.labels(line.calendar, numbers)
    codes = pd.factorize(frame[line.group], sort=True)[0] if line.group else np.zeros_like(numbers)
    if (cells := span * (int(codes.max()) + 1)) > limits.CALENDAR_CELLS:
        raise InputError(
            f"{line.time!r} runs from {line.calendar.label(0)} to {line.calendar.label(span - 1)}, "
            f"which makes {cells:,} periods over all groups, gaps included; the limit is "
            f"{limits.CALENDAR_CELLS:,}. Look for a mistyped period, or add --time none."
        )
    slots = codes * span + numbers
    order = np.argsort(slots, kind="stable")
    if len(twice := np.flatnonzero(np.diff(slots[order]) == 0)):
        raise _repeated(frame[slots == slots[order[twice[0]]]], line)
    if (np.diff(order) != 1).any():
        table.frame = frame.take(order)


def _repeated(twins: pd.DataFrame, line: Timeline) -> InputError:
    whose = f" for {twins[line.group].iloc[0]!r}" if line.group else ""
    return InputError(
        f"Duplicate period: {line.time!r} has {twins[line.time].iloc[0]} {len(twins)} times{whose} "
        f"({columns.listed(map(place, twins.index), 4)}). Keep one row per period, name the column "
        "that tells them apart with --group, or add --time none if the rows are unordered samples."
    )
