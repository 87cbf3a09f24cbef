"""Several tables as one, matched on period and region."""

from pathlib import Path

import pandas as pd

from harness.data import columns
from harness.data.columns import region_key
from harness.data.ordering import Axes
from harness.data.reading.table import UNNAMED_FIGURES, TypedTable
from harness.errors import InputError

Named = tuple[str, TypedTable, Axes]


def join(parts: list[Named]) -> TypedTable:
    """Every period and region of any table. A table without regions applies to each region, and
    a column that two tables share is one column, in which they must not disagree."""
    _check_calendars(parts)
    time = str(parts[0][2].time)
    group = next((axes.group for _, _, axes in parts if axes.group), None)
    joined, regions = TypedTable(pd.DataFrame()), dict[str, str]()
    for at, (file, table, axes) in enumerate(sorted(parts, key=lambda part: not part[2].group)):
        keys = [group, time] if group and axes.group else [time]
        names = {name: _joined_name(name, file, joined.frame) for name in table.frame}
        names |= dict(zip(filter(None, (axes.group, axes.time)), keys, strict=True))
        frame = table.frame.rename(columns=names)
        columns.check_distinct(list(frame))
        if axes.group:
            own = {x: regions.setdefault(region_key(x), x) for x in frame[group].unique()}
            frame[group] = frame[group].map(own)
            if at:
                joined.notes += _compare_regions(set(joined.frame[group]), set(own.values()), file)
        how = "left" if group and not axes.group else "outer"
        joined.frame = _merge(joined.frame, frame, keys, how, file) if at else frame
        joined.notes += [f"{file}: {note}" for note in table.notes]
        joined.units |= {names[name]: unit for name, unit in table.units.items()}
        joined.faults |= {names[name]: f"In {file}: {x}" for name, x in table.faults.items()}
    on = " and ".join(repr(name) for name in (group, time) if name)
    joined.notes.append(f"Joined {len(parts)} tables on {on}.")
    if joined.frame[time].dtype.kind == "i":
        joined.frame[time] = joined.frame[time].astype(float)
    return joined


def _check_calendars(parts: list[Named]) -> None:
    units = {}
    for file, _, axes in parts:
        if axes.calendar is None:
            raise InputError(f"{file} has no column of periods to join on. Name it with --time.")
        units[axes.calendar.unit] = file
    if len(units) > 1:
        kinds = " and ".join(f"{file} has {unit}s" for unit, file in units.items())
        raise InputError(f"The tables cannot be joined: {kinds}. Give them the same periods.")


def _joined_name(name: str, file: str, joined: pd.DataFrame) -> str:
    name = Path(file).stem if name == UNNAMED_FIGURES else name
    return next((other for other in joined if columns.key(other) == columns.key(name)), name)


def _compare_regions(earlier: set[str], own: set[str], file: str) -> list[str]:
    if not earlier & own:
        raise InputError(
            f"{file} shares no region with the tables before it: it has "
            f"{columns.listed(sorted(own), 3)}, and they have {columns.listed(sorted(earlier), 3)}."
            " Spell the regions alike."
        )
    odd = sorted(earlier ^ own)
    return [f"Regions that are not in every table: {columns.listed(odd, 10)}."] if odd else []


def _merge(
    left: pd.DataFrame, right: pd.DataFrame, keys: list[str], how: str, file: str
) -> pd.DataFrame:
    merged = left.merge(right, how=how, on=keys, suffixes=("", "\0"))
    for name in (name for name in right if name in left and name not in keys):
        old, new = merged[name], merged.pop(f"{name}\0")
        if old.dtype != new.dtype and old.count() and new.count():
            raise InputError(f"{name!r} holds text in one table and numbers in another ({file}).")
        if (clash := old.notna() & new.notna() & (old != new)).any():
            at = clash.idxmax()
            where = " ".join(str(merged.loc[at, key]) for key in keys)
            raise InputError(
                f"The tables disagree on {name!r} for {where}: {file} has {new[at]}, and an "
                f"earlier one {old[at]}. Keep one figure, or rename one of the columns."
            )
        if new.count():
            merged[name] = old.fillna(new) if old.count() else new
    return merged
