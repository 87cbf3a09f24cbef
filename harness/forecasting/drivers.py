"""The drivers' future in each scenario. Arrays are grids, as in `Scope`: all groups at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from harness import limits
from harness.data.dataset import Dataset
from harness.errors import InputError
from harness.forecasting.findings import Source
from harness.forecasting.scenarios import BUILT_IN, Rule, Scenario
from harness.forecasting.scope import Scope
from harness.models.drivers import SeasonsByRow, continued, latest, recurs, usual_states
from harness.models.shapes import OPEN, bounds_of, is_switch

SOURCES = list(Source)


@dataclass(frozen=True)
class DriverPath:
    """One numeric driver in one scenario, from the table's first period to the forecast's last."""

    values: np.ndarray
    underlying: np.ndarray  # the same without their seasons
    source: np.ndarray  # after the origin, each value's place in SOURCES
    rates: np.ndarray  # the growth that was assumed for each period; NaN where none was
    given: np.ndarray  # whether the table or the user gave this very value
    ceiling: float  # of a share; otherwise infinite

    def mean_rates(self, rows: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Compound growth per period over these runs of periods; NaN unless they stay positive."""
        faults = (~(self.values > 0)).cumsum(axis=1)
        before, after = self.underlying[rows, start - 1], self.underlying[rows, end]
        positive = (faults[rows, end] == faults[rows, start - 1]) & (
            self.values[rows, start - 1] > 0
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(positive, (after / before) ** (1 / (end - start + 1)) - 1, np.nan)

    def comes_from(self, *sources: Source) -> np.ndarray:
        return np.isin(self.source, [SOURCES.index(each) for each in sources])


@dataclass(frozen=True)
class Future:
    """A scenario, worked out."""

    scenario: Scenario
    scope: Scope
    paths: Mapping[str, DriverPath]

    @cached_property
    def guessed(self) -> np.ndarray:
        """For each forecast, whether some driver has been forecast on the way to it."""
        guessed = np.zeros_like(self.scope.asked)
        for path in self.paths.values():
            guessed |= path.comes_from(Source.FORECAST)
        return np.logical_or.accumulate(guessed, axis=1)[self.scope.asked]

    @cached_property
    def dataset(self) -> Dataset:
        """The data set up to the origin, continued with rows that have drivers but no target."""
        scope, table, dataset = self.scope, self.scope.table, self.scope.dataset
        past, periods = table.periods <= scope.origin, np.arange(scope.asked.shape[1])
        has_row = ~np.isnan(scope.history(np.zeros(len(table.y))))
        row, period = np.nonzero(periods > latest(has_row)[:, -1:])
        added = pd.DataFrame({dataset.time: scope.labels(period)})
        if dataset.group:
            added[dataset.group] = scope.names(row)
        group, period = (
            np.r_[table.group[past], scope.groups[row]],
            np.r_[table.periods[past], period],
        )
        frame = pd.concat([dataset.frame[past], added], ignore_index=True)
        frame = frame.set_axis(pd.MultiIndex.from_arrays([group, period])).sort_index()
        group, period = (frame.index.get_level_values(level).to_numpy() for level in (0, 1))
        own = np.isin(group, scope.groups)
        for name in table.features:
            if name in self.paths:
                grid_row = np.searchsorted(scope.groups, group[own])
                frame.loc[own, name] = self.paths[name].values[grid_row, period[own]]
                continue
            labels = frame[name]  # text keeps its last value, unless another is given
            if self.scenario.given is not None:
                labels = labels.where(
                    labels.notna(), self.scenario.given[name].reindex(frame.index)
                )
            frame[name] = labels.where(period < scope.origin, labels.groupby(level=0).ffill())
        return replace(dataset, frame=frame.reset_index(drop=True), places=None)


def futures_for(scenarios: Sequence[Scenario], scope: Scope, method: str) -> list[Future]:
    """`method` forecasts whatever a scenario leaves open."""
    drivers = [_Driver(scope, at, method) for at in np.flatnonzero(scope.table.numeric).tolist()]
    return [Future(each, scope, {d.name: d.path(each) for d in drivers}) for each in scenarios]


class _Driver:
    def __init__(self, scope: Scope, column: int, method: str) -> None:
        table = scope.table
        self.scope, self.method, self.season = scope, method, table.season
        self.name, self.sign = table.features[column], table.signs[column] or 1
        self.past = scope.history(table.X[:, column])
        self.seasons = SeasonsByRow(self.past, table.season)
        self.has_past = ~np.isnan(self.past).all(axis=1, keepdims=True)
        self.periods = np.arange(scope.asked.shape[1])
        # What kind of driver it is must not depend on --focus.
        everywhere = table.at(
            table.X[:, column], np.unique(table.group)[:, None], np.arange(scope.origin + 1)
        )
        self.states = np.unique(everywhere[~np.isnan(everywhere)])
        self.is_switch, self.bounds = is_switch(self.states), OPEN
        if len(self.states) and not self.is_switch:
            unit = scope.dataset.units.get(self.name, "")
            self.bounds = bounds_of(everywhere, name=f"{self.name} {unit}")

    def path(self, scenario: Scenario) -> DriverPath:
        values, rates = self._stated(scenario)
        later, given = self.periods > self.scope.origin, ~np.isnan(values[:, : len(self.periods)])
        switches = self.is_switch and np.isnan(rates).all()
        if not switches:
            values = self._joined(values)
        values = values[:, : len(self.periods)]
        stated, changes = ~np.isnan(values), np.zeros((len(values), 1))
        if switches:
            values = self._switched(values, scenario)
        else:
            if scenario.preset:
                rates[:], changes = self._past_pace(scenario)
            rates[(self.periods <= latest(stated)[:, -1:]) | ~later | ~self.has_past] = np.nan
            values = self._grown(values, rates, changes)
            rates[np.broadcast_to(changes != 0, rates.shape)] = np.nan
        if np.isinf(values).any():
            raise InputError(
                f"{self.name} overflows in scenario {scenario.name!r}. Lower its rate."
            )
        low, high = self.bounds
        low, high = (  # a value that the user gave beyond a bound shows that it is none
            -np.inf if (values[stated] < low).any() else low,
            np.inf if (values[stated] > high).any() else high,
        )
        values = np.clip(values, low, high)
        kinds = {
            Source.VALUES: stated,
            Source.NO_HISTORY: ~self.has_past,
            scenario.preset or Source.RATES: ~np.isnan(rates) | bool(scenario.preset),
        }
        codes = [SOURCES.index(each) for each in (*kinds, Source.FORECAST)]
        source = np.where(later, np.select(list(kinds.values()), codes[:-1], codes[-1]), -1)
        return DriverPath(values, self.seasons.remove(values), source, rates, given, self.bounds[1])

    def _stated(self, scenario: Scenario) -> tuple[np.ndarray, np.ndarray]:
        """The past and the given values, which may lie beyond the forecast; and the given rates."""
        scope, rules = self.scope, scenario.rules.get(self.name, {})
        given = pd.Series() if scenario.given is None else scenario.given[self.name].dropna()
        cells = np.array(given.index.tolist(), int).reshape(-1, 2)
        near = cells[:, 1] <= scope.origin + limits.HORIZON
        ends = [self.periods[-1], cells[near, 1].max(initial=0)]
        ends += [at for rule in rules.values() for at in rule.values]
        values = np.full((len(self.past), max(ends) + 1), np.nan)
        values[:, : scope.origin + 1] = self.past
        values[np.searchsorted(scope.groups, cells[near, 0]), cells[near, 1]] = given[near]
        rates = np.full((len(self.past), len(self.periods)), np.nan)
        rates[:] = self._by_period(rules.get(None, Rule()))
        for row, code in enumerate(scope.groups.tolist() if rules else ()):
            for period, value in rules.get(code, rules.get(None, Rule())).values.items():
                values[row, period] = value
            if code in rules:  # until a group's own rates begin, the shared ones hold
                own = self._by_period(rules[code])
                rates[row] = np.where(np.isnan(own), rates[row], own)
        return values, rates

    def _by_period(self, rule: Rule) -> np.ndarray:
        rates = np.full(len(self.periods), np.nan)
        for period in sorted(rule.rates):
            rates[max(period, 0) :] = rule.rates[period]
        return rates

    def _joined(self, values: np.ndarray) -> np.ndarray:
        """With straight lines from the last past value through the given ones."""
        seen, periods = ~np.isnan(values), np.arange(values.shape[1])
        before, after = latest(seen), periods[-1] - latest(seen[:, ::-1])[:, ::-1]
        row, at = np.nonzero(
            ~seen & (before >= 0) & (after > self.scope.origin) & (after <= periods[-1])
        )
        start, end = before[row, at], after[row, at]
        share = (at - start) / (end - start)
        values[row, at] = values[row, start] + share * (values[row, end] - values[row, start])
        return values

    def _grown(self, values: np.ndarray, rates: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """Forecast until the rates begin. They then apply to the level without its seasons."""
        growing = ~np.isnan(rates)
        last = (~growing).sum(axis=1, keepdims=True) - 1
        open_ended = np.isnan(np.take_along_axis(values, last, axis=1))[:, 0]
        values[open_ended] = continued(values[open_ended], self.method, self.season)
        level = np.take_along_axis(self.seasons.remove(values), last, axis=1)
        with np.errstate(over="ignore", invalid="ignore"):
            plain = level * np.cumprod(1 + np.nan_to_num(rates), axis=1)
            return np.where(
                growing, self.seasons.restore(plain + changes * growing.cumsum(1)), values
            )

    def _past_pace(self, scenario: Scenario) -> tuple[np.ndarray, np.ndarray]:
        """A built-in scenario's rate; or, for a driver that is not always positive, its change."""
        levels = self.seasons.remove(self.past)
        before = latest(~np.isnan(levels))[:, :-1].clip(0)
        earlier, now = np.take_along_axis(levels, before, axis=1), levels[:, 1:]
        spans, positive = (
            np.arange(1, levels.shape[1]) - before,
            ~(levels <= 0).any(axis=1, keepdims=True),
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            paces = np.where(positive, (now / earlier) ** (1 / spans) - 1, (now - earlier) / spans)
        picks = low, _, high = _quartiles(paces)
        if scenario.preset is Source.EXTREMES:
            fence = 1.5 * (high - low)
            usual = np.ma.masked_where(~((paces >= low - fence) & (paces <= high + fence)), paces)
            picks = np.ma.stack([usual.min(1), usual.mean(1), usual.max(1)]).filled(0)[..., None]
        pace = np.nan_to_num(picks[:: self.sign][BUILT_IN.index(scenario.name)])
        return pace * positive, pace * ~positive

    def _switched(self, values: np.ndarray, scenario: Scenario) -> np.ndarray:
        """One that keeps changing is at its lower state in `low`, and at its higher in `high`."""
        unknown = np.where(self.periods <= self.scope.origin, values, np.nan)
        changing = recurs(self.past)[:, None]
        held = np.take_along_axis(values, latest(~np.isnan(values)).clip(0), axis=1)
        states = np.where(changing, usual_states(unknown, self.season), held)
        if scenario.preset and scenario.name != "middle":
            lower, higher = self.states[:: self.sign]
            extreme = changing & (self.periods > self.scope.origin)
            states = np.where(extreme, lower if scenario.name == "low" else higher, states)
        after = self.periods > latest(~np.isnan(self.past))[:, -1:]
        return np.where(np.isnan(values) & after, states, values)


def _quartiles(values: np.ndarray) -> np.ndarray:
    """Three columns: as `np.nanquantile` by row, which is slow on many rows."""
    ordered = np.sort(values, axis=1)
    count = (~np.isnan(values)).sum(axis=1, keepdims=True)
    place = np.maximum(count - 1, 0) * np.array([0.25, 0.5, 0.75])
    below, above = (
        np.take_along_axis(ordered, end(place).astype(int), axis=1) for end in (np.floor, np.ceil)
    )
    return (below + place % 1 * (above - below)).T[..., None]
