"""Which groups and periods a forecast covers, and the rows that the user gave for them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness import limits
from harness.data import columns, sources
from harness.data.calendar import Calendar
from harness.data.dataset import Dataset
from harness.errors import InputError
from harness.protocol.study import focus_code
from harness.protocol.table import Table
from harness.settings import Settings

DEFAULT_STEPS = 5
WRONG_UNIT = 8  # a driver that jumps by this factor, beyond its wildest past change, is refused


@dataclass(frozen=True)
class Scope:
    calendar: Calendar
    origin: int  # the last period that has a target
    asked: dict[int, np.ndarray]  # by group code, the periods to forecast
    given: pd.DataFrame  # future drivers that the user gave, indexed by group code and period
    absent: tuple[str, ...]  # drivers that --future has no column for
    notes: tuple[str, ...]

    @property
    def steps(self) -> int:
        return max(int(periods[-1]) for periods in self.asked.values()) - self.origin

    def require_drivers(self, needed: bool) -> None:
        """A column that is missing may be misspelt, so it is not silently forecast."""
        if needed and self.absent:
            raise InputError(
                f"--future lacks {columns.listed(self.absent)}. Add each such column (left empty, "
                "it is forecast), or leave it out of the model with --drop."
            )


def scope_for(dataset: Dataset, table: Table, settings: Settings) -> Scope:
    """Without `--future`, rows at the table's end that have drivers but no target serve as it."""
    calendar, notes = dataset.calendar, []
    assert calendar is not None
    last = table.last_observed(np.arange(len(table.y)))
    groups = list(range(len(last)))
    if settings.focus is not None:
        groups = [focus_code(table, settings.focus)]
    origin = int(last.max())
    if blank := [table.groups[code] for code in groups if last[code] < 0]:
        notes.append(f"No target was ever observed, so none is forecast: {columns.listed(blank)}.")
    groups = [code for code in groups if last[code] >= 0]
    if not groups:
        raise InputError(f"{settings.focus or 'The table'} has no target to forecast from.")

    if ended := [code for code in groups if last[code] < origin]:
        names = (f"{table.groups[code]} ({calendar.label(last[code])})" for code in ended)
        notes.append(
            f"The target ends before {calendar.label(origin)} in {columns.listed(names, 6)}, so "
            "the forecast there reaches further from its data, and is less certain."
        )

    rows = dataset.frame
    if settings.future is not None:
        rows = sources.read_rows(settings.future, dataset, settings)
    group, period = locate(rows, dataset, table, settings.focus)
    later = (period > origin) & np.isin(group, groups)
    given = rows.set_axis(pd.MultiIndex.from_arrays([group, period]))[later].sort_index()
    given = given.reindex(columns=list(dataset.features))
    if settings.future is None:
        given = given.dropna(how="all")
        if len(given):
            notes.append("The table's last rows have drivers but no target; `base` uses them.")
    elif not len(given):
        raise InputError(
            f"--future has no row to forecast after {calendar.label(origin)}, the last period with "
            "a target. Give later periods, or go back in time with --train-until."
        )
    elif early := int((period <= origin).sum()):
        notes.append(f"{early} rows of --future, up to {calendar.label(origin)}, were left out.")

    asked = {
        int(code): own.index.get_level_values(1).to_numpy() for code, own in given.groupby(level=0)
    }
    if settings.future is not None:
        if left := [table.groups[code] for code in groups if code not in asked]:
            notes.append(f"Not forecast, having no rows in --future: {columns.listed(left)}.")
        groups = list(asked)
    end = _end(calendar, origin, settings, max((own[-1] for own in asked.values()), default=None))
    if settings.future is None or settings.until is not None or settings.horizon:
        asked = dict.fromkeys(groups, np.arange(origin + 1, end + 1))
    absent = tuple(name for name in dataset.features if name not in rows)
    if settings.future is not None and not absent:  # a missing column is the plainer fault
        _check_jumps(given, table, calendar)
    return Scope(calendar, origin, asked, given, absent, tuple(notes))


def _check_jumps(given: pd.DataFrame, table: Table, calendar: Calendar) -> None:
    """Refuse a positive driver whose first future value is evidently in another unit."""
    for code, own in given.groupby(level=0):
        for at in np.flatnonzero(table.numeric):
            name = table.features[at]
            future = own[name].droplevel(0).dropna()
            if future.empty or future.iloc[0] <= 0:
                continue
            period, value = future.index[0], future.iloc[0]
            past = table.at(table.X[:, at], code, np.arange(min(period, table.span)))
            seen = np.flatnonzero(~np.isnan(past))
            if len(seen) < 3 or past[seen].min() <= 0:
                continue
            last, wildest = seen[-1], np.abs(np.diff(np.log(past[seen]))).max()
            if abs(np.log(value / past[last])) > np.log(WRONG_UNIT) + wildest * (period - last):
                where = f" in {table.groups[code]}" if table.groups else ""
                raise InputError(
                    f"--future takes {name}{where} from {past[last]:,.7g} in "
                    f"{calendar.label(last)} to {value:,.7g} in {calendar.label(period)}, far "
                    "beyond any past change. Give it in the table's unit, or give rates with "
                    "--growth. If the jump is meant, put the values in a --scenarios file."
                )


def _end(calendar: Calendar, origin: int, settings: Settings, last_given: int | None) -> int:
    end = last_given or origin + DEFAULT_STEPS
    if last_given and settings.growth:  # the rates begin after the known values
        end += DEFAULT_STEPS
    if settings.horizon:
        end = origin + settings.horizon
    if settings.until is not None:
        end = calendar.end_of(settings.until, settings.dates)
    if end <= origin:
        raise InputError(
            f"--until {settings.until} is not after {calendar.label(origin)}, the last period with "
            "a target. Name a later one, or go back in time with --train-until."
        )
    check_reach(calendar, origin, end)
    return end


def check_reach(calendar: Calendar, origin: int, end: int) -> None:
    if end - origin > limits.HORIZON:
        raise InputError(
            f"{calendar.label(end)} is {end - origin:,} periods ahead, and the limit is "
            f"{limits.HORIZON}. Stop at {calendar.label(origin + limits.HORIZON)} or sooner."
        )


def locate(
    rows: pd.DataFrame, dataset: Dataset, table: Table, focus: str | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group code and period. Without a group column, rows belong to the focus."""
    assert dataset.calendar is not None
    require(rows, [dataset.time] if focus else [dataset.time, dataset.group])
    period, group = dataset.calendar.index(rows[dataset.time]), np.zeros(len(rows), int)
    if dataset.group:
        names = rows.get(dataset.group, pd.Series(focus, rows.index)).astype(str)
        codes = {name: focus_code(table, str(name)) for name in names.unique()}
        group = names.map(codes).to_numpy(int)
    repeated = pd.MultiIndex.from_arrays([group, period]).duplicated()
    if repeated.any():
        at = repeated.argmax()
        where = f" for {table.groups[group[at]]}" if dataset.group else ""
        raise InputError(f"{dataset.calendar.label(period[at])} occurs twice{where}. Keep one row.")
    return group, period


def require(rows: pd.DataFrame, names: list[str | None]) -> None:
    if missing := [name for name in names if name is not None and name not in rows]:
        raise InputError(
            f"The new rows lack {columns.listed(missing)}; they have {columns.listed(rows)}. "
            "Add or rename the columns."
        )
