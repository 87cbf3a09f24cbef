"""Forecasts of a driver from its own past."""

from contextlib import suppress

import numpy as np

from harness.errors import NotApplicable
from harness.models.adapter import Context
from harness.models.grey import GM11
from harness.models.trend import DampedTrend


def extended(series: np.ndarray, steps: int, method: str, season: int = 1) -> np.ndarray:
    """The `steps` values that follow `series`, which may have gaps, from its latest unbroken run.

    Where GM(1,1) does not apply, the damped trend stands in.
    """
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
