"""A scenario worked out: the data set, continued with the drivers that the scenario leads to."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from harness.data.calendar import Calendar
from harness.data.dataset import Dataset
from harness.errors import InputError
from harness.forecasting.scenarios import BASE, Rule, Scenario, preset_change
from harness.forecasting.scope import Scope
from harness.models.drivers import extended
from harness.models.trend import Seasons
from harness.protocol.table import Table

FORECAST = "forecast"


@dataclass(frozen=True)
class Outlook:
    scenario: Scenario
    dataset: Dataset  # with a row for every period to be forecast, and no target in them
    rates: list[dict[str, Any]]  # per group and driver: its mean growth, and where that came from
    drivers: list[dict[str, Any]]  # per group, period and driver: its value

    @property
    def forecasts_drivers(self) -> bool:
        return any(FORECAST in record["source"] for record in self.rates)


def outlook_for(
    scenario: Scenario, dataset: Dataset, table: Table, scope: Scope, method: str
) -> Outlook:
    """`method` forecasts whatever the scenario leaves open."""
    frames, rates, drivers = [], [], []
    origin, label = scope.origin, scope.calendar.label
    for code in np.unique(table.group).tolist():
        own = table.group == code
        frame = dataset.frame[own].set_axis(table.periods[own]).loc[:origin]
        if code not in scope.asked:
            frames.append(frame)
            continue
        past, asked = frame.index, scope.asked[code]
        frame = frame.reindex(np.arange(asked[-1] + 1))
        frame[dataset.time] = [label(period) for period in frame.index]
        about = {"scenario": scenario.name, "group": table.groups[code] if table.groups else None}
        if dataset.group:
            frame[dataset.group] = about["group"]
        uses_given = scenario.name == BASE and code in scope.given.index
        given = scope.given.loc[code] if uses_given else scope.given.droplevel(0)[:0]
        for name, numeric, sign in zip(table.features, table.numeric, table.signs, strict=True):
            column = pd.Series(
                [*frame[name].loc[:origin], *given[name].reindex(frame.index[origin + 1 :])]
            )
            if not numeric:
                frame[name] = column.where(column.index < origin, column.ffill())
                continue
            path = _Path(column.to_numpy(float, copy=True), origin, table.season, method)
            source = path.follow(scenario, name, sign)
            if np.isinf(path.values).any():
                raise InputError(f"{name} overflows in scenario {scenario.name!r}. Lower its rate.")
            frame[name], driver = path.values, about | {"feature": name}
            rates.append(driver | _rate(path.mean_rate(), scope.calendar) | {"source": source})
            drivers += [driver | {"time": label(at), "value": path.values[at]} for at in asked]
        frames.append(frame[frame.index.isin(past) | (frame.index > past.max())])
    continued = replace(dataset, frame=pd.concat(frames, ignore_index=True))
    return Outlook(scenario, continued, rates, drivers)


def _rate(rate: float, calendar: Calendar) -> dict[str, Any]:
    """Readers take a rate as yearly, so any other has its period beside it."""
    if calendar.per_year in (1, None):
        return {"rate": rate}
    with np.errstate(over="ignore"):
        yearly = np.float64(1 + rate) ** calendar.per_year - 1
    return {"rate": rate, "per": calendar.spacing.removeprefix("every "), "yearly_rate": yearly}


class _Path:
    """One driver in one group, by period. It is filled in from its last known past value on."""

    def __init__(self, values: np.ndarray, origin: int, season: int, method: str) -> None:
        self.values, self.origin, self.season, self.method = values, origin, season, method
        self.history = values[: origin + 1].copy()
        self.seen = np.flatnonzero(~np.isnan(self.history))

    def follow(self, scenario: Scenario, name: str, sign: int) -> str:
        """Fill in the path, and say what it rests on."""
        if not len(self.seen):
            return "no history"
        rule = scenario.rules.get(name, Rule())
        if scenario.preset:
            self._keep_pace(scenario, sign)
            return f"past {scenario.preset}"
        known = dict(enumerate(self.values.tolist())) | dict(rule.values)
        periods = sorted(at for at in known if at >= self.seen[-1] and not np.isnan(known[at]))
        between = np.arange(periods[0], min(periods[-1] + 1, len(self.values)))
        self.values[between] = np.interp(between, periods, [known[at] for at in periods])
        given = max(periods[-1], self.origin)
        if rule.rates and (start := max(min(rule.rates), given + 1)) < len(self.values):
            self._compound(rule, start)
            before = ["values"] * (given > self.origin) + [FORECAST] * (start > given + 1)
            return ", then ".join([*before, "rates"])
        self._forecast_until(len(self.values))
        if periods[-1] >= len(self.values) - 1:
            return "values"
        return FORECAST if periods[-1] <= self.origin else f"values, then {FORECAST}"

    def mean_rate(self) -> float:
        """Compound growth per period over the forecast, if the driver stays positive."""
        steps = len(self.values) - 1 - self.origin
        if not len(self.seen) or not self.values[self.origin :].min() > 0:
            return np.nan
        plain = self._seasons().remove(self.values)
        return float((plain[-1] / plain[self.origin]) ** (1 / steps) - 1)

    def _seasons(self) -> Seasons:
        return Seasons(self.history, self.season)

    def _forecast_until(self, stop: int) -> None:
        start = np.flatnonzero(~np.isnan(self.values[:stop]))[-1] + 1
        if start < stop:
            past = self.values[:start]
            self.values[start:stop] = extended(past, stop - start, self.method, self.season)

    def _compound(self, rule: Rule, start: int) -> None:
        periods = sorted(rule.rates)
        in_force = np.searchsorted(periods, np.arange(start, len(self.values)), "right") - 1
        self._grow(start, 1 + np.array([rule.rates[at] for at in periods])[in_force], 0)

    def _keep_pace(self, scenario: Scenario, sign: int) -> None:
        """A driver that is not positive has no growth rate, and keeps a past change instead."""
        levels, spans = self._seasons().remove(self.history)[self.seen], np.diff(self.seen)
        steps, rate, change = len(self.values) - self.origin - 1, 0.0, 0.0
        if len(spans) and levels.min() > 0:
            rate = preset_change((levels[1:] / levels[:-1]) ** (1 / spans) - 1, scenario, sign)
        elif len(spans):
            change = preset_change(np.diff(levels) / spans, scenario, sign)
        self._grow(self.origin + 1, np.full(steps, 1 + rate), change)

    def _grow(self, start: int, factors: np.ndarray, change: float) -> None:
        self._forecast_until(start)
        level = self._seasons().remove(self.values)[start - 1]
        with np.errstate(over="ignore"):
            plain = level * np.cumprod(factors) + change * np.arange(1, len(factors) + 1)
        self.values[start:] = self._seasons().restore(plain, start)
