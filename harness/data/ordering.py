"""Puts a table in order of group and period, whether or not the user has named those columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from harness import limits
from harness.data import columns, time_column
from harness.data.calendar import Calendar, evenness, gaps
from harness.data.detection import UNORDERED, Search, key_cells, quoted
from harness.data.reading.table import TypedTable, place
from harness.data.spellings import names, periods
from harness.data.time_column import Times, filled
from harness.errors import InputError
from harness.messages import Message

JOINT = " / "  # between the parts of a group that is made of several columns


@dataclass
class Axes:
    """The columns that give each row its place."""

    time: str | None = None
    group: str | None = None
    calendar: Calendar | None = None
    keys: list[str] = field(default_factory=list)  # the columns of which the group is made
    parts: list[str] = field(default_factory=list)  # other columns that only tell the time
    ignores_time: bool = False  # the table has periods, and --time none was given
    places: np.ndarray | None = None  # each row's position before sorting
    cautions: list[str] = field(default_factory=list)


def arrange(
    table: TypedTable,
    time: str | None,
    group: str | None,
    target: str | None,
    dates: str | None,
    reserved: Sequence[str] = (),
) -> Axes:
    """Find the time and the group (None: look for one; 'none': there is none), and put the table
    in their order, with periods as calendar labels and groups as text. `reserved` columns have
    other roles."""
    frame = table.frame
    named, keys = ([] if is_none(x) else columns.find_all([str(x)], frame) for x in (time, group))
    given = [name for name in (target, *named, *keys) if name]
    if len(set(given)) < len(given):
        twice = max(given, key=given.count)
        raise InputError(f"{twice!r} cannot be two of --target, --time and --group. Choose one.")
    search = Search(frame, [*given, *reserved], keys, group is None, dates)
    axes = Axes(time=named[0] if named else None, keys=keys, cautions=search.cautions)
    if time is None and (found := search.time()):
        axes.time = found
        table.notes.append(
            Message("{name!r} is the time column. To change this, use --time.", name=found)
        )
    elif time and not named and (unused := search.obvious_time()):
        _ignore(unused, axes)
    if axes.time is None:
        _make_group(table, axes, None)
        return axes

    if len(named) > 1:
        times = time_column.read(frame, axes.time, named[1:], dates, forced=True)
    else:
        times = search.read(axes.time)
    axes.parts += times.parts
    axes.cautions += times.cautions
    table.notes += times.notes
    table.units.pop(axes.time, None)
    _drop_copies(table, times)
    search.frame = table.frame
    if group is None and (found_keys := search.keys(axes.time, times)):
        axes.keys = found_keys
        table.notes.append(
            Message(
                "Each value of {names} is a series of its own. To change this, use --group.",
                names=[JOINT.join(map(repr, found_keys))],
            )
        )
    _make_group(table, axes, times.ordinals)
    series = np.zeros(len(table.frame), int)
    if axes.group:
        series = pd.factorize(table.frame[axes.group], sort=True)[0]
    axes.calendar, numbers = times.on_calendar(series)
    if len(twins := _twins(numbers, series)):
        key = None if axes.group else search.loose_key(axes.time, times)
        raise _repeated(table.frame.iloc[twins], axes, numbers[twins[0]], key)
    numbers = _settle_spacing(table, axes, numbers, series, asked=time is not None)
    _sort(table, axes, numbers, series)
    return axes


def keys_of(group: str, available: Sequence[str]) -> list[str]:
    """The columns after which a group of several is named, if all are among those available.

    >>> keys_of("area / sex", ["Sex", "year", "Area"]), keys_of("area / sex", ["area"])
    (['Area', 'Sex'], [])
    """
    parts = group.split(JOINT)
    for length in range(1, len(parts)):
        head, rest = JOINT.join(parts[:length]), JOINT.join(parts[length:])
        first = columns.alike(head, available)[:1]
        if first and (others := columns.alike(rest, available)[:1] or keys_of(rest, available)):
            return first + others
    return []


def is_none(name: str | None) -> bool:
    return name is None or name.lower() == "none"


def as_text(column: pd.Series) -> pd.Series:
    """Codes as labels: 110000, not 110000.0."""
    if column.dtype != float:
        return column
    return column.map({x: periods.spelt(x) for x in column.dropna().unique()}).astype("str")


def _ignore(time: str, axes: Axes) -> None:
    axes.parts.append(time)
    axes.ignores_time = True
    axes.cautions.append(
        Message(
            "{name!r} holds periods, but --time none ignores their order. Models learn from the "
            "future of the rows on which they are scored, so the scores do not show how well "
            "they forecast.",
            name=time,
        )
    )


def _drop_copies(table: TypedTable, times: Times) -> None:
    """Exports that overlap repeat whole rows. A series has room for one of each."""
    frame = table.frame
    if len(pd.unique(times.ordinals)) == len(frame):
        return
    compared = [name for name in frame if not names.is_row_number(name, frame[name].is_unique)]
    cells = frame[compared].assign(**{"\0": times.ordinals})
    merged = frame.select_dtypes(exclude=float).isna().any(axis=1)  # may belong to other groups
    if (copies := (cells.duplicated() & ~merged).to_numpy()).any():
        table.frame, times.ordinals = frame[~copies], times.ordinals[~copies]
        table.notes.append(
            Message(
                "Left out {count} {count:row that is a copy|rows that are copies} of another.",
                count=int(copies.sum()),
            )
        )


def _make_group(table: TypedTable, axes: Axes, period: np.ndarray | None) -> None:
    frame = table.frame
    if len(axes.keys) == 1:
        axes.group = axes.keys[0]
        frame[axes.group] = filled(as_text(frame[axes.group]), "group", table.notes)
        axes.keys = keys_of(axes.group, list(frame)) or axes.keys  # as after a join
    elif axes.keys:
        axes.group = JOINT.join(axes.keys)
        frame[axes.keys] = key_cells(frame, axes.keys, period).apply(as_text)
        frame[axes.group] = group_labels(frame[axes.keys])


def group_labels(cells: pd.DataFrame) -> pd.Series:
    first, *others = (as_text(cells[name]).fillna("-") for name in cells)
    return first.str.cat(others, sep=JOINT)


def _twins(numbers: np.ndarray, series: np.ndarray) -> np.ndarray:
    """The rows of the first period that a series has more than once."""
    slots = series * (numbers.max() + 1) + numbers
    distinct, counts = np.unique(slots, return_counts=True)
    return np.flatnonzero(np.isin(slots, distinct[counts > 1][:1]))


def _repeated(twins: pd.DataFrame, axes: Axes, number: int, key: str | None) -> InputError:
    assert axes.calendar
    whose = f" for {twins[axes.group].iloc[0]!r}" if axes.group else ""
    grouping = f"add --group {quoted(key)} if each {key!r} is a series, " if key else ""
    unjoined = [x for x in twins if names.is_called(x, names.PART_OF_YEAR) and x != axes.time]
    unjoined = [x for x in unjoined if x not in axes.parts and twins[x].nunique() > 1]
    why = "".join(
        f"{name!r} could not be joined to it: months and weeks must be numbered from 1. "
        + "Add the figures of a week 0 to the week before it. "
        * (names.part_called(name) == "week")
        for name in unjoined[:1]
    )
    return InputError(
        f"Duplicate period: {axes.time!r} has {axes.calendar.label(number)} {len(twins)} times"
        f"{whose} ({columns.listed(map(place, twins.index), 4)}). {why}Keep one row per period, "
        f"{grouping}or {UNORDERED}. If the table holds several series, name the columns that "
        "tell them apart: --group A,B."
    )


def _settle_spacing(
    table: TypedTable, axes: Axes, numbers: np.ndarray, series: np.ndarray, asked: bool
) -> np.ndarray:
    """Scattered dates may be no series at all, and a lone far period is usually a slip."""
    calendar, distinct = axes.calendar, np.unique(numbers)
    assert calendar and axes.time
    if calendar.early is not None:
        table.notes.append(
            Message(
                "The dates in {name!r} are not all the same distance apart. Each was moved to the "
                "usual date of its period, such as {first} or {second}.",
                name=axes.time,
                first=calendar.label(0),
                second=calendar.label(1),
            )
        )
    steps = gaps(numbers, series)
    if calendar.unit not in periods.PER_YEAR and len(steps) > 1 and (steps == 1).mean() <= 0.5:
        ordered, ranks = calendar.in_order(numbers)
        fits = evenness(ranks, series) >= 0.5
        is_regular = len(distinct) >= distinct[-1] / 4 or steps.max() <= 1.5 * steps.min()
        if not (asked or is_regular):
            keep = f"Add --time {quoted(axes.time)} to take each date as the next period"
            raise InputError(
                f"The dates in {axes.time!r} are not evenly spaced: there are {len(distinct)} from "
                f"{calendar.span(distinct)}. {keep if fits else 'Keep one row per period'}, "
                f"or {UNORDERED}."
            )
        if fits and len(distinct) > 4:
            axes.calendar = ordered
            axes.cautions.append(
                Message(
                    "The periods in {name!r} are not evenly spaced. Each counts as one step after "
                    "the one before it, and the periods of a forecast are only approximate.",
                    name=axes.time,
                )
            )
            return ranks
    if len(distinct) > 4:
        for end, gap in ((0, distinct[1]), (distinct[-1], distinct[-1] - distinct[-2])):
            if gap > max(40, distinct[-1] / 2):
                axes.cautions.append(
                    Message(
                        "{period} in {name!r} is {gap} periods from the nearest other. "
                        "Is it mistyped?",
                        period=calendar.label(end),
                        name=axes.time,
                        gap=gap,
                    )
                )
    return numbers


def _sort(table: TypedTable, axes: Axes, numbers: np.ndarray, series: np.ndarray) -> None:
    assert axes.time and axes.calendar
    frame, span = table.frame, int(numbers.max()) + 1
    if (cells := span * (int(series.max()) + 1)) > limits.CALENDAR_CELLS:
        raise InputError(
            f"{axes.time!r} runs from {axes.calendar.label(0)} to {axes.calendar.label(span - 1)}, "
            f"which makes {cells:,} periods over all groups, gaps included; the limit is "
            f"{limits.CALENDAR_CELLS:,}. Look for a mistyped period, or add --time none."
        )
    frame[axes.time] = time_column.labels(axes.calendar, numbers)
    axes.places = np.lexsort((numbers, series))
    if (np.diff(axes.places) != 1).any():
        table.frame = frame.take(axes.places)
