"""Forecasts of the drivers themselves, from what was known at an origin."""

from contextlib import suppress
from functools import lru_cache

import numpy as np

from harness.errors import NotApplicable
from harness.protocol.table import Table


def extended(series: np.ndarray, steps: int, method: str, season: int = 1) -> np.ndarray:
    """The `steps` values that follow `series`, which may have gaps, from its latest unbroken run.

    Where GM(1,1) does not apply, the damped trend stands in.
    """
    from harness.models.adapter import Context
    from harness.models.grey import GM11
    from harness.models.trend import DampedTrend

    seen = np.flatnonzero(~np.isnan(series))
    if not len(seen):
        return np.full(steps, np.nan)
    missing = np.flatnonzero(np.isnan(series[: seen[-1]]))
    run = series[missing.max(initial=-1) + 1 : seen[-1] + 1]
    past, ahead = np.empty((len(run), 0)), np.empty((len(series) - 1 - seen[-1] + steps, 0))
    if method == "gm11" and len(run) >= 3:
        with suppress(NotApplicable):
            return GM11().fit(past, run).predict(ahead)[-steps:]
    return DampedTrend(context=Context(season=season)).fit(past, run).predict(ahead)[-steps:]


@lru_cache(maxsize=50_000)
def _remembered(series: bytes, steps: int, method: str, season: int) -> np.ndarray:
    """Every model asks for the same forecasts."""
    return extended(np.frombuffer(series), steps, method, season)


def forecast_drivers(table: Table, origin: int, rows: np.ndarray, method: str) -> np.ndarray:
    """The table's drivers, with those after `origin` forecast as far as `rows` need them."""
    X, period = table.X.copy(), table.periods
    X[period > origin] = np.nan
    for group in np.unique(table.group[rows]):
        last = period[rows][table.group[rows] == group].max()
        later = np.flatnonzero((table.group == group) & (period > origin) & (period <= last))
        past = table.at(X, group, np.arange(origin + 1))
        for column, series in enumerate(past.T):
            if table.numeric[column]:
                future = _remembered(series.tobytes(), last - origin, method, table.season)
                X[later, column] = future[period[later] - origin - 1]
            elif not np.isnan(series).all():
                X[later, column] = series[~np.isnan(series)][-1]
    return X
