"""Exponential smoothing: the Theta method and Holt's damped trend.

Both are fitted over a whole grid of parameters at once, which takes about a millisecond: the
damped trend also forecasts every driver at every origin of a backtest.
"""

from dataclasses import replace
from itertools import product
from typing import Self

import numpy as np

from harness.messages import Message
from harness.models.adapter import Context, Lineage, Model, Tags

# Each grid has a column per candidate, and the rows alpha, beta (as a share of alpha) and phi.
LEVEL_GRID = np.array([(alpha, 0, 0) for alpha in np.linspace(0.01, 1, 100)]).T
TREND_GRID = np.array(
    list(product((0.01, 0.2, 0.4, 0.6, 0.8, 1), (0, 0.1, 0.25, 0.5, 1), (0.8, 0.86, 0.92, 0.98)))
).T


class Seasons:
    """A series' seasonal pattern by classical decomposition; flat unless it is significant."""

    def __init__(self, y: np.ndarray, period: int) -> None:
        self.multiplies = bool(np.nanmin(y) > 0)
        self.pattern = np.array([1.0 if self.multiplies else 0.0])
        if period == 1 or len(y) < self.least(period):
            return
        weights = np.ones(period) if period % 2 else np.r_[0.5, np.ones(period - 1), 0.5]
        centre = np.convolve(y, weights / period, "valid")
        times = np.arange(len(centre)) + period // 2
        swings = y[times] / centre if self.multiplies else y[times] - centre
        seen = np.isfinite(swings)
        phases, swings = times[seen] % period, swings[seen]
        counts = np.bincount(phases, minlength=period)
        if counts.min() == 0:
            return
        means = np.bincount(phases, swings) / counts
        if _stands_out(swings, means[phases], period):
            self.pattern = means / means.mean() if self.multiplies else means - means.mean()

    @staticmethod
    def least(period: int) -> int:
        """The fewest observations in which a pattern can be told from noise."""
        return 2 * period + 1

    def remove(self, values: np.ndarray, start: int = 0) -> np.ndarray:
        """Take the pattern out of values that begin at period `start`."""
        pattern = self._along(values, start)
        return values / pattern if self.multiplies else values - pattern

    def restore(self, values: np.ndarray, start: int = 0) -> np.ndarray:
        pattern = self._along(values, start)
        return values * pattern if self.multiplies else values + pattern

    def _along(self, values: np.ndarray, start: int) -> np.ndarray:
        return self.pattern[(start + np.arange(len(values))) % len(self.pattern)]


def _stands_out(swings: np.ndarray, explained: np.ndarray, period: int) -> bool:
    """Whether the seasons' means explain the swings at least three times as well as chance."""
    between = np.var(explained) / (period - 1)
    within = np.var(swings - explained) / max(len(swings) - period, 1)
    return bool(between > 3 * within)


def smooth(y: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, ...]:
    """The best of a grid of damped trends: its parameters, last level, slope and one-step errors.

    `y` is one series, or has a column for each of several. Errors are linear in the starting level
    and slope, so the filter also tracks the effect of one unit of each, and least squares then
    gives every candidate its best start.
    """
    alpha, share, phi = grid
    beta, series = alpha * share, y.reshape(len(y), -1)
    level, slope = np.zeros((2, 2 + series.shape[1], len(alpha)))
    level[0] = slope[1] = 1
    errors = np.zeros((len(y), *level.shape))
    errors[:, 2:] = (series - series[0])[..., None]
    for error in errors:
        slope *= phi
        level += slope
        error -= level
        level += alpha * error
        slope += beta * error
    products = errors[:, :2].transpose(2, 1, 0) @ errors.transpose(2, 0, 1)
    start = np.linalg.solve(products[..., :2] + 1e-12 * np.eye(2), -products[..., 2:])
    squares = np.einsum("tsk,tsk->ks", errors[:, 2:], errors[:, 2:])
    best = np.argmin(squares + (products[..., 2:] * start).sum(axis=1), axis=0)
    each = np.arange(len(best))

    def started(parts: np.ndarray) -> np.ndarray:
        return parts[..., 2 + each, best] + (parts[..., :2, best] * start[best, :, each].T).sum(-2)

    found = grid[:, best], series[0] + started(level), started(slope), started(errors)
    return tuple(part if y.ndim > 1 else part[..., 0] for part in found)


class _Smoother:
    """Takes the seasons out before fitting, and puts them back into the forecast."""

    def __init__(self, context: Context | None = None) -> None:
        self.context = context or Context()

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        y = np.asarray(y, float)
        self.periods_ = len(y)
        self.seasons_ = Seasons(y, self.context.season)
        self.fitted_ = self.seasons_.restore(self._fit(self.seasons_.remove(y)))
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.seasons_.restore(self._extend(np.arange(1, len(X) + 1)), self.periods_)

    def _fit(self, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _extend(self, steps: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class Theta(_Smoother):
    """Simple exponential smoothing, plus half the slope of the least-squares line."""

    def _fit(self, y: np.ndarray) -> np.ndarray:
        (alpha, _, _), self.level_, _, errors = smooth(y, LEVEL_GRID)
        self.slope_ = np.polyfit(np.arange(len(y)), y - y[0], 1)[0] / 2 if len(y) > 1 else 0.0
        self.lag_ = (1 - (1 - alpha) ** len(y)) / alpha  # how far the level trails the last period
        return y - errors

    def _extend(self, steps: np.ndarray) -> np.ndarray:
        return self.level_ + self.slope_ * (steps - 1 + self.lag_)


class DampedTrend(_Smoother):
    """Holt's damped trend. A positive series that it would take below zero is smoothed in logs.

    >>> DampedTrend().fit(np.empty((3, 0)), [1, 2, 3]).predict(np.empty((2, 0))).round(2).tolist()
    [3.9, 4.71]
    """

    def extend_columns(self, y: np.ndarray, steps: int) -> np.ndarray:
        """The next values of many series without seasons. Each is a column, here and in `y`."""
        self._fit(y)
        return self._extend(np.arange(1, steps + 1)[:, None])

    def _fit(self, y: np.ndarray) -> np.ndarray:
        fitted = self._smooth(y)
        limit = self.level_ + self.slope_ * self.phi_ / (1 - self.phi_)
        self.in_logs_ = (limit <= 0) & (y.min(axis=0) > 0)
        if not self.in_logs_.any():
            return fitted
        return self._from_logs(self._smooth(np.log(y, where=self.in_logs_, out=y.copy())))

    def _smooth(self, y: np.ndarray) -> np.ndarray:
        if len(y) < 4:  # every candidate would fit exactly
            self.phi_, self.level_, self.slope_ = 0.9, y[-1], (y[-1] - y[0]) / max(len(y) - 1, 1)
            return y
        (_, _, self.phi_), self.level_, self.slope_, errors = smooth(y, TREND_GRID)
        return y - errors

    def _extend(self, steps: np.ndarray) -> np.ndarray:
        return self._from_logs(self.level_ + self.slope_ * np.cumsum(self.phi_**steps, axis=0))

    def _from_logs(self, values: np.ndarray) -> np.ndarray:
        return np.exp(values, where=self.in_logs_, out=values.copy())


THETA = Model(
    "theta",
    regressor=Theta,
    summary=Message("the Theta method: exponential smoothing plus half the linear trend"),
    lineage=Lineage("statistical", complexity=1),
    stochastic=False,
    series=True,
    drivers="ignored",
    min_rows=3,
    tags=Tags(cost=0.01),
)
DAMPED = replace(
    THETA,
    name="damped",
    regressor=DampedTrend,
    summary=Message("Holt's exponential smoothing with a damped trend"),
)
