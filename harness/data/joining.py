"""Several tables as one, matched on period and region."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from harness.data import columns
from harness.data.columns import region_key
from harness.data.ordering import Axes, arrange, as_text
from harness.data.reading import read_part
from harness.data.reading.table import UNNAMED_FIGURES, TypedTable
from harness.data.sources import Part
from harness.data.spellings.names import CALENDAR, is_called
from harness.errors import InputError
from harness.messages import Message
from harness.settings import Settings


@dataclass
class _File:
    name: str
    table: TypedTable
    axes: Axes


def join(parts: Sequence[Part], settings: Settings) -> tuple[TypedTable, str]:
    """Every period and region of any table, and the name of the time column.

    A table without regions applies to each region. A column that two tables share is one column,
    in which they must not disagree.
    """
    files = _arranged(parts, settings)
    _check_calendars(files)
    time = str(files[0].axes.time)
    files.sort(key=lambda file: -len(file.axes.keys))
    group = files[0].axes.keys
    joined, regions = TypedTable(pd.DataFrame()), dict[tuple[str, str], str]()
    unnamed: list[str] = []  # the columns of figures that were named after their files
    for file in files:
        table, axes = file.table, file.axes
        keys = _shared_keys(file, group)
        names = {name: _spelt_as(name, joined.frame) for name in table.frame}
        names |= keys | {str(axes.time): time}
        spent = axes.parts + [axes.group] * (len(axes.keys) > 1)
        frame = table.frame.drop(columns=spent).rename(columns=names)
        columns.check_distinct(list(frame))
        for key in keys.values():
            labels = as_text(frame[key])
            own = {x: regions.setdefault((key, region_key(x)), x) for x in labels.dropna().unique()}
            frame[key] = labels.map(own)
            if key in joined.frame:
                earlier = set(joined.frame[key].dropna())
                joined.notes += _compare_regions(earlier, set(own.values()), file.name)
        on = [*keys.values(), time]
        if UNNAMED_FIGURES in frame and (settings.target or "").lower() != UNNAMED_FIGURES:
            name = _name_for_figures(file.name, frame, joined, unnamed, on, settings)
            frame, names[UNNAMED_FIGURES] = frame.rename(columns={UNNAMED_FIGURES: name}), name
            columns.check_distinct(list(frame))
            unnamed.append(name)
        how = "outer" if len(keys) == len(group) else "left"
        joined.frame = (
            frame if file is files[0] else _merge(joined.frame, frame, on, how, file.name)
        )
        joined.notes += [Message("{file}: {note}", file=file.name, note=x) for x in table.notes]
        joined.units |= {names.get(name, name): unit for name, unit in table.units.items()}
        joined.faults |= {names[name]: f"In {file.name}: {x}" for name, x in table.faults.items()}
    matched = [repr(name) for name in (*group, time)]
    joined.notes.append(
        Message("Joined {count} tables on {names}.", count=len(files), names=matched)
    )
    if joined.frame[time].dtype.kind == "i":
        joined.frame[time] = joined.frame[time].astype(float)
    return joined, time


def _arranged(parts: Sequence[Part], settings: Settings) -> list[_File]:
    """Each table with its time and keys. One that is too short to show them, such as a single new
    year, takes them from a longer one. The tables need not call them alike."""
    files = [_File(part.origin.name, read_part(part, settings), Axes()) for part in parts]
    for condition in settings.where:
        if all(condition in file.table.unmet for file in files):
            raise InputError(f"No table has the column of --where {condition!r}. Check its name.")
    times, groups = [settings.time], [settings.group]
    for part, file in sorted(zip(parts, files, strict=True), key=lambda x: -len(x[1].table.frame)):
        frame, kept = file.table.frame, len(file.table.notes)
        dated = [name for name in frame if is_called(name, CALENDAR)]
        single = dated[:1] if len(dated) == 1 and frame[dated[0]].nunique() == 1 else []
        time, group = _first_in(frame, [*times, *single]), _first_in(frame, groups)
        dates = part.options.get("dates") or settings.dates
        try:
            file.axes = arrange(file.table, time, group, None, dates)
        except InputError as error:
            raise InputError(f"In {file.name}: {error}") from None
        del file.table.notes[kept:]  # the joined table is arranged again
        times.append(file.axes.time)
        groups.append(",".join(file.axes.keys))
    return files


def _first_in(frame: pd.DataFrame, choices: Sequence[str | None]) -> str | None:
    """The first list of names whose columns are all in the table."""
    for choice in filter(None, choices):
        with suppress(InputError):
            columns.find_all([choice], frame)
            return choice
    return None


def _check_calendars(files: list[_File]) -> None:
    units = {}
    for file in files:
        if file.axes.calendar is None:
            raise InputError(
                f"{file.name} has no column of periods to join on. Name it with --time."
            )
        units[file.axes.calendar.unit] = file.name
    if len(units) > 1:
        kinds = " and ".join(f"{name} has {unit}s" for unit, name in units.items())
        raise InputError(f"The tables cannot be joined: {kinds}. Give them the same periods.")


def _shared_keys(file: _File, group: list[str]) -> dict[str, str]:
    """The joined table's name for each key of a file. One on each side may differ in name."""
    shared = {key: found[0] for key in file.axes.keys if (found := columns.alike(key, group))}
    own = [key for key in file.axes.keys if key not in shared]
    free = [key for key in group if key not in shared.values()]
    if own and not len(own) == len(free) == 1:
        raise InputError(
            f"The rows of {file.name} are told apart by {columns.listed(file.axes.keys)}, and "
            f"those of another table by {columns.listed(group)}. Give these columns the same names."
        )
    return shared | dict(zip(own, free, strict=False))


def _spelt_as(name: str, joined: pd.DataFrame) -> str:
    return next((other for other in joined if columns.key(other) == columns.key(name)), name)


def _name_for_figures(
    file: str,
    frame: pd.DataFrame,
    joined: TypedTable,
    unnamed: list[str],
    on: list[str],
    settings: Settings,
) -> str:
    """The file's name; or the name of earlier figures, if these add periods and agree with them."""
    own = _spelt_as(Path(file).stem, joined.frame)
    if own in joined.frame or columns.mentioned(
        [settings.target or "", *(settings.features or ())], [own]
    ):
        return own
    new = frame[[*on, UNNAMED_FIGURES]].dropna()
    continued = []
    for name in dict.fromkeys(unnamed):
        old = joined.frame[[*on, name]].dropna()
        both = old.merge(new.rename(columns={UNNAMED_FIGURES: "\0"}), on=on)
        if both[name].eq(both["\0"]).all() and not new[on[-1]].isin(old[on[-1]]).all():
            continued.append(name)
    if len(continued) > 1:
        raise InputError(
            f"{file} could add periods to {' or '.join(map(repr, continued))}. Say which in its "
            f'entry: {{ file = "{file}", name = "{continued[0]}" }}.'
        )
    if continued:
        joined.notes.append(
            Message(
                "{file} adds periods to {name!r}. If it measures something else, give its entry "
                "a name.",
                file=file,
                name=continued[0],
            )
        )
    return next(iter(continued), own)


def _compare_regions(earlier: set[str], own: set[str], file: str) -> list[str]:
    if not earlier & own:
        raise InputError(
            f"{file} shares no region with the tables before it: it has "
            f"{columns.listed(sorted(own), 3)}, and they have {columns.listed(sorted(earlier), 3)}."
            " Spell the regions alike."
        )
    odd = sorted(earlier ^ own)
    return [Message("These regions are not in every table: {odd:10}.", odd=odd)] if odd else []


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
