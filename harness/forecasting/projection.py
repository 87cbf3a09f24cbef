"""One model's forecast under one scenario, with its interval, and the tables made of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from harness.engine.evaluation import Evaluation
from harness.forecasting import intervals
from harness.forecasting.outlook import Outlook
from harness.protocol.study import Study


@dataclass(frozen=True)
class Projection:
    outlook: Outlook
    past: Study  # the backtest that matches how this scenario's drivers came about
    tested: Evaluation
    ahead: Study
    forecast: Evaluation

    @property
    def label(self) -> str:
        return self.forecast.entry.label

    @cached_property
    def by_seed(self) -> np.ndarray:
        return np.array([results[0].predicted for results in self.forecast.results])

    @cached_property
    def values(self) -> np.ndarray:
        """The mean over `--seeds`. Any further seeds serve only to show the spread."""
        return self.by_seed[: self.past.settings.seeds or 1].mean(axis=0)

    @cached_property
    def distribution(self) -> intervals.Distribution:
        table, rows = self.ahead.table, self.ahead.plan.final.test
        past, settings, group = self.past.table, self.past.settings, table.group[rows]
        if (spread := self.forecast.results[0][0].spread) is not None:
            guessed = self.past.recipe.drivers == "forecast"
            return intervals.from_spread(past, group, self.values, spread, guessed, settings.bounds)
        errors, where = intervals.errors_of(self.past, self.tested), (group, table.periods[rows])
        return intervals.from_backtests(past, [errors], where, self.values, settings.bounds)

    @cached_property
    def band(self) -> intervals.Band:
        return self.distribution.band(self.past.settings.coverage)

    @property
    def expected_mape(self) -> float | None:
        return self.distribution.expected_mape()

    @property
    def realised(self) -> pd.Series:
        """The relative error of each forecast whose actual value --train-until held back."""
        dataset = self.past.dataset
        if dataset.held_back is None:
            return pd.Series(dtype=float)
        keys = [name for name in (dataset.group, dataset.time) if name]
        rows = self.ahead.dataset.frame.iloc[self.ahead.plan.final.test][keys]
        actual = rows.merge(dataset.held_back, how="left")[dataset.target]
        return ((self.values - actual).abs() / actual.abs()).dropna()

    def frame(self) -> pd.DataFrame:
        frame = _labelled(self.ahead, self.ahead.plan.final.test)
        frame.insert(0, "scenario", self.outlook.scenario.name)
        frame = frame.assign(
            forecast=self.values, lower=self.band.lower, upper=self.band.upper, model=self.label
        )
        if len(self.by_seed) == 1:
            return frame
        return frame.assign(seed_low=self.by_seed.min(axis=0), seed_high=self.by_seed.max(axis=0))


def tables_of(ranked: Sequence[Sequence[Projection]]) -> dict[str, pd.DataFrame]:
    """From each model's projections, the chosen model's first."""
    chosen, first = ranked[0], ranked[0][0]
    table, shown = first.past.table, first.ahead.table.group[first.ahead.plan.final.test]
    observed = np.flatnonzero(~np.isnan(table.y) & np.isin(table.group, shown))
    explained = first.forecast.results[0][0].tables.get("elasticities", [])
    tables = {
        "forecast": _joined(chosen),
        "history": _labelled(first.past, observed).assign(actual=table.y[observed]),
        "rates": pd.DataFrame([record for each in chosen for record in each.outlook.rates]),
        "drivers": pd.DataFrame([record for each in chosen for record in each.outlook.drivers]),
        "elasticities": pd.DataFrame([{"model": first.label} | record for record in explained]),
    }
    if len(ranked) > 1:
        tables["alternatives"] = _joined([each for own in ranked[1:] for each in own])
    return {name: frame for name, frame in tables.items() if len(frame)}


def _joined(projections: Sequence[Projection]) -> pd.DataFrame:
    return pd.concat([each.frame() for each in projections], ignore_index=True)


def _labelled(study: Study, rows: np.ndarray) -> pd.DataFrame:
    dataset = study.dataset
    frame = dataset.frame.iloc[rows].reset_index(drop=True)
    group = frame[dataset.group] if dataset.group else None
    return pd.DataFrame({"group": group, "time": frame[dataset.time]})
