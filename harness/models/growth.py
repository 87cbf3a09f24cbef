"""A series and its drivers on one scale, on which a coefficient is an elasticity."""

import numpy as np

from harness.models.adapter import Context
from harness.models.trend import Seasons

PERIODS = 60  # only this many of the latest observations are learnt from
WILDEST_LOG_STEP = 1.0  # a driver that moves further in one period is not measured in ratios
TINY = 1e-9


def typical(changes: np.ndarray) -> np.ndarray:
    """The root mean square, by column."""
    return np.sqrt(np.mean(changes**2, axis=0))


class Growth:
    """Levels without their seasons: logs, or with `logs=False` multiples of the latest level.

    `levels` holds the observed targets, at the periods `seen`. `drivers` has a row for every
    period, gaps bridged. A driver that is not safely positive has no elasticity, and is scaled to
    move as much as the target does. One that never moved is zero throughout.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, context: Context, logs: bool = True) -> None:
        first = np.flatnonzero(~np.isnan(y))[-PERIODS:][0]
        X, y = X[first:], y[first:]
        self.periods, self.seen = len(y), np.flatnonzero(~np.isnan(y))
        self.signs = np.array(context.signs or [0] * X.shape[1])
        self.seasons = Seasons(y, context.season)
        self.values = y = self.seasons.remove(y)[self.seen]
        self.positive = bool(y.min() > 0)
        self.logs = logs and self.positive
        self.unit = y[-1] if self.positive else np.abs(y).mean() or 1.0
        self.levels = np.log(y / self.unit) if self.logs else y / self.unit
        changes = np.diff(self.levels) / np.diff(self.seen)
        self.size = max(float(typical(changes)), TINY) if len(changes) else TINY
        self._columns = [_Driver(column, context.season, self.logs, self.size) for column in X.T]
        self.drivers = np.array([c.levels for c in self._columns]).reshape(-1, len(X)).T
        self.relative = np.array([column.relative for column in self._columns], bool)

    def ahead(self, X: np.ndarray) -> np.ndarray:
        """How far each driver has come since the last period, in each of the periods after it."""
        moved = [column.ahead(values) for column, values in zip(self._columns, X.T, strict=True)]
        return np.array(moved).reshape(-1, len(X)).T

    def restore(self, moved: np.ndarray) -> np.ndarray:
        """The targets that come of moving so far from the last level."""
        levels = self.levels[-1] + moved
        values = self.unit * (np.exp(np.minimum(levels, 100)) if self.logs else levels)
        return self.seasons.restore(values, self.periods)

    def as_elasticities(self, coefficients: np.ndarray) -> np.ndarray:
        """NaN for a coefficient that is not a ratio of percentages."""
        return np.where((self.relative & self.positive) | (coefficients == 0), coefficients, np.nan)


class _Driver:
    """One column on the common scale. Beyond its known values it keeps its mean pace."""

    def __init__(self, values: np.ndarray, season: int, logs: bool, size: float) -> None:
        seen = np.flatnonzero(~np.isnan(values))
        self.levels, self.relative = np.zeros(len(values)), False
        self.moves = len(seen) > 1 and np.ptp(values[seen]) > TINY * np.abs(values[seen]).max()
        if not self.moves:
            return
        self.seasons = Seasons(values, season)
        known, spans = self.seasons.remove(values)[seen], np.diff(seen)
        self.relative = (
            known.min() > 0 and np.abs(np.diff(np.log(known)) / spans).max() < WILDEST_LOG_STEP
        )
        self.floor = known.min() / 4 if logs and self.relative else None
        self.unit = known[-1] if self.relative else typical(np.diff(known) / spans) / size or 1.0
        known, periods = self._scaled(known), np.arange(len(values))
        self.pace = (known[-1] - known[0]) / spans.sum()
        outside = periods - np.clip(periods, seen[0], seen[-1])
        self.levels = np.interp(periods, seen, known) + self.pace * outside

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        if self.floor is None:
            return values / self.unit
        # Far below anything seen the logarithm continues as a line, so zero is no catastrophe.
        above = np.maximum(values, self.floor)
        return np.log(above / self.unit) + (values - above) / self.floor

    def ahead(self, values: np.ndarray) -> np.ndarray:
        if not self.moves:
            return np.zeros(len(values))
        given = self._scaled(self.seasons.remove(values, len(self.levels)))
        moved, steps = np.r_[0, given - self.levels[-1]], np.arange(len(values) + 1)
        latest = np.maximum.accumulate(np.where(np.isnan(moved), 0, steps))
        return (moved[latest] + self.pace * (steps - latest))[1:]
