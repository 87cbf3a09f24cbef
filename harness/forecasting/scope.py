"""Which groups and periods a forecast covers, and the rows that the user gave for them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from harness import limits
from harness.data import columns, sources
from harness.data.calendar import Calendar
from harness.data.dataset import Dataset
from harness.data.ordering import as_text
from harness.data.spellings.names import is_called
from harness.errors import InputError
from harness.forecasting.findings import ScopeFindings
from harness.models.drivers import latest
from harness.models.shapes import closed_phases
from harness.protocol.study import focus_code
from harness.protocol.table import Table
from harness.settings import Settings

BASE = "base"
SCENARIO = "scenarios?|情景|方案"  # the name of the column that splits --future into scenarios
DEFAULT_STEPS = 5
WRONG_UNIT = 8  # a driver that jumps by this factor, beyond its wildest past change, is refused


@dataclass(frozen=True)
class Scope:
    """Its grids have a row for each of `groups`, and a column for each period from the first."""

    dataset: Dataset
    table: Table
    origin: int  # the last period that has a target
    groups: np.ndarray  # the codes of those that are forecast
    asked: np.ndarray  # a grid: whether a period is forecast
    closed: np.ndarray  # a grid: whether it would be, but never has a value
    given: Mapping[str, pd.DataFrame]  # by scenario, future drivers by group code and period
    absent: tuple[str, ...]  # drivers that --future has no column for
    findings: ScopeFindings

    @property
    def calendar(self) -> Calendar:
        assert self.dataset.calendar is not None
        return self.dataset.calendar

    @property
    def steps(self) -> int:
        return self.asked.shape[1] - 1 - self.origin

    @cached_property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The grid row and the period of each forecast, in the order of the result tables."""
        row, period = np.nonzero(self.asked)
        return row, period

    @cached_property
    def ends(self) -> np.ndarray:
        """Each grid row's last period to forecast."""
        return latest(self.asked | self.closed)[:, -1]

    @cached_property
    def actual(self) -> np.ndarray | None:
        """A grid of the targets that --train-until held back; NaN where there is none."""
        dataset, later = self.dataset, self.dataset.held_back
        if later is None or later.empty:
            return None
        row = np.zeros(len(later), int)
        if dataset.group:
            names = pd.Index(self.names(np.arange(len(self.groups))))
            row = names.get_indexer(later[dataset.group].astype(str))
        period, grid = self.calendar.index(later[dataset.time]), np.full(self.asked.shape, np.nan)
        inside = (row >= 0) & (period <= self.origin + self.steps)
        grid[row[inside], period[inside]] = later[dataset.target].to_numpy(float)[inside]
        return grid

    def history(self, values: np.ndarray) -> np.ndarray:
        """One value per row of the table, as a grid up to the origin."""
        return self.table.at(values, self.groups[:, None], np.arange(self.origin + 1))

    def names(self, rows: np.ndarray) -> np.ndarray:
        """The group of each of these grid rows; None without a group column."""
        return np.array(self.table.groups or [None], object)[self.groups[rows]]

    def name(self, row: int) -> str | None:
        return self.table.groups[self.groups[row]] if self.table.groups else None

    def labels(self, periods: np.ndarray) -> np.ndarray:
        distinct, place = np.unique(periods, return_inverse=True)
        return pd.Series([self.calendar.label(at) for at in distinct.tolist()]).to_numpy()[place]

    def require_drivers(self, needed: bool) -> None:
        """A column that is missing may be misspelt, so it is not silently forecast."""
        if needed and self.absent:
            raise InputError(
                f"--future lacks {columns.listed(self.absent)}. Add each such column (left empty, "
                "it is forecast), or leave it out of the model with --drop."
            )


def scope_for(dataset: Dataset, settings: Settings) -> Scope:
    """Without `--future`, rows at the table's end that have drivers but no target serve as it."""
    table, calendar, has_file = Table.of(dataset), dataset.calendar, settings.future is not None
    assert calendar is not None
    last = table.last_observed(np.arange(len(table.y)))
    origin, wanted = int(last.max()), np.arange(len(last))
    if settings.focus is not None:
        wanted = np.array([focus_code(table, settings.focus)])
    if not len(known := wanted[last[wanted] >= 0]):
        raise InputError(f"{settings.focus or 'The table'} has no target to forecast from.")

    rows = sources.read_rows(settings.future, dataset, settings) if has_file else dataset.frame
    given, early = {}, 0
    for name, own in _by_scenario(rows, dataset) if has_file else [(BASE, rows)]:
        where = locate(own, dataset, table, settings.focus) if has_file else None
        group, period = where or (table.group, table.periods)
        own = own.set_axis(pd.MultiIndex.from_arrays([group, period]))
        own = own[(period > origin) & np.isin(group, known)].reindex(columns=list(dataset.features))
        given[name] = own if has_file else own.dropna(how="all")
        early += int((period <= origin).sum()) * has_file
    index = pd.concat(given.values()).index
    group, period = (index.get_level_values(level).to_numpy(int) for level in (0, 1))
    if has_file and not len(index):
        raise InputError(
            f"--future has no row to forecast after {calendar.label(origin)}, the last period with "
            "a target. Give later periods, or go back in time with --train-until."
        )

    groups = np.unique(group) if has_file else known
    end = _end(calendar, origin, settings, int(period.max(initial=0)))
    asked = np.tile(np.arange(end + 1) > origin, (len(groups), 1))
    if has_file and settings.until is None and not settings.horizon:
        asked[:] = False
        asked[np.searchsorted(groups, group), period] = True
    closed = asked & _never_open(table, groups, end + 1)
    if not (asked := asked & ~closed).any():
        raise InputError(
            f"{dataset.target} never has a value at the point of the season where "
            f"{calendar.label(end)} falls. Forecast further, with --horizon or --until."
        )
    findings = ScopeFindings(
        origin=calendar.label(origin),
        no_target=[table.groups[code] for code in np.setdiff1d(wanted, known)],
        ended={
            table.groups[code]: calendar.label(last[code]) for code in known[last[known] < origin]
        },
        no_future=[table.groups[code] for code in np.setdiff1d(known, groups)],
        early_rows=early,
        uses_last_rows=bool(len(index)) and not has_file,
        closed=[calendar.label(at) for at in np.flatnonzero(closed.any(axis=0)).tolist()],
    )
    absent = tuple(name for name in dataset.features if name not in rows)
    scope = Scope(dataset, table, origin, groups, asked, closed, given, absent, findings)
    if has_file and not absent:  # a missing column is the plainer fault
        for own in given.values():
            _check_jumps(own, scope)
    return scope


def _by_scenario(rows: pd.DataFrame, dataset: Dataset) -> list[tuple[str, pd.DataFrame]]:
    roles = (dataset.time, dataset.group, *dataset.features)
    found = [name for name in rows if name not in roles and is_called(name, SCENARIO)]
    if not found or rows.empty:
        return [(BASE, rows)]
    if rows[found[0]].hasnans:
        raise InputError(f"Some rows of --future have no {found[0]}. Name one in every row.")
    return [(str(name), own) for name, own in rows.groupby(as_text(rows[found[0]]), sort=False)]


def _never_open(table: Table, groups: np.ndarray, periods: int) -> np.ndarray:
    closed = np.zeros((len(groups), table.season), bool)
    if table.season > 1:
        histories = table.at(table.y, groups[:, None], np.arange(table.span))
        closed[:] = [closed_phases(each, table.season) for each in histories]
    return closed[:, np.arange(periods) % table.season]


def _check_jumps(given: pd.DataFrame, scope: Scope) -> None:
    """Refuse a positive driver whose first future value is evidently in another unit."""
    table, label = scope.table, scope.calendar.label
    for at in np.flatnonzero(table.numeric):
        first = given[table.features[at]].dropna().sort_index().groupby(level=0).head(1)
        code, period = (first.index.get_level_values(level).to_numpy(int) for level in (0, 1))
        past = table.at(table.X[:, at], code[:, None], np.arange(table.span))
        past[np.arange(table.span) >= period[:, None]] = np.nan
        before = latest(~np.isnan(past))
        held, value = np.take_along_axis(past, before.clip(0), axis=1), first.to_numpy(float)
        judged = ((~np.isnan(past)).sum(axis=1) >= 3) & ~(past <= 0).any(axis=1) & (value > 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            wildest = np.fmax.reduce(np.abs(np.diff(np.log(held))), axis=1, initial=0)
            allowed = np.log(WRONG_UNIT) + wildest * (period - before[:, -1])
            wrong = judged & (np.abs(np.log(value / held[:, -1])) > allowed)
        for row in np.flatnonzero(wrong):
            where = f" in {table.groups[code[row]]}" if table.groups else ""
            raise InputError(
                f"--future takes {table.features[at]}{where} from {held[row, -1]:,.7g} in "
                f"{label(before[row, -1])} to {value[row]:,.7g} in {label(period[row])}, far "
                "beyond any past change. Give it in the table's unit, or give rates with "
                "--growth. If the jump is meant, put the values in a --scenarios file."
            )


def _end(calendar: Calendar, origin: int, settings: Settings, last_given: int) -> int:
    """The last period to forecast. Only this reads --until and --horizon for a forecast."""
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
        codes = {name: code for code, name in enumerate(table.groups)}
        codes |= {name: focus_code(table, name) for name in names.unique() if name not in codes}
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
