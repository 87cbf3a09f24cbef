"""How wrong a prediction is likely to be, from a model's own spread or from its past errors.

docs/forecast-models.md gives the methods, and says how their constants were set.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from harness.engine.evaluation import Evaluation
from harness.models.shapes import OPEN, bounds_of
from harness.models.trend import Seasons
from harness.protocol.study import Study
from harness.protocol.table import Table

GROWTH, GROWTH_WEIGHT, GROWTH_LIMITS = 0.8, 15, (0.25, 1.25)  # error ∝ steps ** growth
RECENT_CHANGES = 10  # those from which a series' own volatility is taken
VOLATILITY_PULL = 3  # it counts as no further than this factor from the backtest's error
TAIL_DEGREES, TAIL_SCALE = 4, 1.35  # errors over their typical size are Student-t
# The expected MAPE over the mean half-width of the 80% intervals: of one series, of a large panel.
# Errors are skewed, so one series usually falls short of their mean, which many groups reach.
EXPECTED, EXPECTED_OF_MANY = 0.5, 0.68
BORROWED = 1.5  # a group with no past is this much less certain than the least certain other one
WIDEST_LOG = 50.0

Declared = tuple[float | None, float | None] | None  # --bounds


@dataclass(frozen=True)
class Errors:
    """Out-of-fold predictions of a table's rows."""

    row: np.ndarray
    step: np.ndarray
    predicted: np.ndarray


@dataclass(frozen=True)
class Band:
    lower: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True)
class Distribution:
    """What may happen, for each row of a forecast.

    The forecast is the middle. Each side is a Student-t curve through the 10% or the 90% point,
    in ratios where all is positive, and ends at the target's bounds.
    """

    group: np.ndarray
    predicted: np.ndarray
    points: Band  # the 80% interval
    in_logs: np.ndarray
    bounds: tuple[float, float]

    def quantile(self, share: float | np.ndarray) -> np.ndarray:
        """The value that is not passed with chance `share`. Rows run along its last axis."""
        from scipy.special import stdtrit

        score = stdtrit(TAIL_DEGREES, share) / stdtrit(TAIL_DEGREES, 0.9)
        moved = score * np.where(score < 0, *self._widths())
        factor = np.exp(np.minimum(moved, WIDEST_LOG))
        values = np.where(self.in_logs, self.predicted * factor, self.predicted + moved)
        return np.clip(values, *self.bounds)

    def band(self, coverage: float) -> Band:
        return Band(self.quantile((1 - coverage) / 2), self.quantile((1 + coverage) / 2))

    def chance_above(self, value: float | np.ndarray) -> np.ndarray:
        from scipy.special import stdtr, stdtrit

        gap = self._from_forecast(np.asarray(value, float))
        width = np.where(gap < 0, *self._widths())
        with np.errstate(divide="ignore", invalid="ignore"):
            score = np.where(width > 0, gap / width, np.where(gap < 0, -np.inf, np.inf))
        chance = stdtr(TAIL_DEGREES, -score * stdtrit(TAIL_DEGREES, 0.9))
        return np.where(value >= self.bounds[1], 0, np.where(value < self.bounds[0], 1, chance))

    def expected_mape(self, rows: np.ndarray | slice = slice(None)) -> float | None:
        """The MAPE to expect over these rows. None unless the target is always positive."""
        lower, upper = self.points.lower[rows], self.points.upper[rows]
        if not len(lower) or not self.in_logs[rows].all():
            return None
        groups = len(np.unique(self.group[rows]))
        ratio = EXPECTED_OF_MANY - (EXPECTED_OF_MANY - EXPECTED) / groups
        return float(ratio * np.log(upper / lower).mean() / 2)

    def _widths(self) -> tuple[np.ndarray, np.ndarray]:
        return -self._from_forecast(self.points.lower), self._from_forecast(self.points.upper)

    def _from_forecast(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.log(np.maximum(values, 0) / self.predicted)
        return np.where(self.in_logs, ratios, values - self.predicted)


def errors_of(study: Study, evaluation: Evaluation) -> Errors:
    """The first seed's out-of-fold predictions; none if the model has no score."""
    if evaluation.failure:
        return Errors(np.empty(0, int), np.empty(0, int), np.empty(0))
    folds = study.plan.folds
    steps = np.concatenate([fold.steps(study.table) for fold in folds])
    return Errors(np.concatenate([f.test for f in folds]), steps, evaluation.predicted())


def target_bounds(table: Table, declared: Declared = None) -> tuple[float, float]:
    """The declared bounds; where one is open, what the history and the target's name imply."""
    low, high = declared or OPEN
    given = (OPEN[0] if low is None else low, OPEN[1] if high is None else high)
    return bounds_of(_histories(table), given, table.target)


def from_spread(
    table: Table,
    group: np.ndarray,
    predicted: np.ndarray,
    spread: np.ndarray,
    drivers_forecast: bool | np.ndarray = False,
    declared: Declared = None,
) -> Distribution:
    """For a model that states its own uncertainty, as the four columns of its `spread`."""
    bounds = target_bounds(table, declared)
    lower, upper = np.clip(np.where(drivers_forecast, spread.T[-2:], spread.T[:2]), *bounds)
    predicted = np.clip(predicted, *bounds)
    points = Band(np.minimum(lower, predicted), np.maximum(upper, predicted))
    positive = np.asarray(~(_histories(table) <= 0).any(axis=1))
    return Distribution(group, predicted, points, positive[group] & (points.lower > 0), bounds)


def from_backtests(
    table: Table,
    backtests: Sequence[Errors],
    rows: tuple[np.ndarray, np.ndarray],
    predicted: np.ndarray,
    declared: Declared = None,
) -> Distribution:
    """For any other model. `rows` are the predictions' groups and periods.

    The widest of the backtests counts. If the drivers are forecasts, give one with known and one
    with forecast drivers: then not knowing them never narrows the interval.
    """
    bands = [over_time(table, each, rows, predicted, 0.8, by_group=True) for each in backtests]
    lower, upper = np.min([b.lower for b in bands], 0), np.max([b.upper for b in bands], 0)
    return from_spread(table, rows[0], predicted, np.c_[lower, upper], declared=declared)


def over_time(
    table: Table,
    errors: Errors,
    rows: tuple[np.ndarray, np.ndarray],
    predicted: np.ndarray,
    coverage: float,
    by_group: bool = False,
) -> Band:
    """For predictions at `rows`, given as groups and periods, that follow the table's targets.

    With `by_group`, no group's interval depends on which other groups were backtested.
    """
    group, period = rows
    steps = period - table.last_observed(np.arange(len(table.y)))[group]
    growth, bounds = _growth(table, errors), np.empty((2, len(predicted)))
    for code in np.unique(group):
        own = np.flatnonzero(group == code)
        own = own[np.argsort(steps[own])]
        if by_group:
            mine = table.group[errors.row] == code
            growth = _growth(table, Errors(*(each[mine] for each in astuple(errors))))
        bounds[:, own] = _bounds(table, errors, code, growth, steps[own], predicted[own], coverage)
    return Band(np.maximum(bounds[0], 0 if np.nanmin(table.y) >= 0 else -np.inf), bounds[1])


def _histories(table: Table) -> np.ndarray:
    """The target, with a row per group and a column per period."""
    histories = np.full((table.group.max() + 1, table.span), np.nan)
    histories[table.group, table.periods] = table.y
    return histories


def _growth(table: Table, errors: Errors) -> float:
    """The slope of log error on log steps within groups, shrunk towards the usual one."""
    misses = np.abs(table.y[errors.row] - errors.predicted)
    group, x = table.group[errors.row][misses > 0], np.log(errors.step[misses > 0])
    x -= (np.bincount(group, x) / np.maximum(np.bincount(group), 1))[group]
    slope = (x @ np.log(misses[misses > 0]) + GROWTH_WEIGHT * GROWTH) / (x @ x + GROWTH_WEIGHT)
    return float(np.clip(slope, *GROWTH_LIMITS))


def _bounds(
    table: Table,
    errors: Errors,
    group: int,
    growth: float,
    steps: np.ndarray,
    predicted: np.ndarray,
    coverage: float,
) -> tuple[np.ndarray, np.ndarray]:
    """One group's bounds: from ratios if everything is positive."""
    from scipy.special import stdtrit

    history = table.at(table.y, group, np.arange(table.span))
    seen, own = np.flatnonzero(~np.isnan(history)), table.group[errors.row] == group
    levels = Seasons(history, table.season).remove(history)[seen]
    ratios = np.r_[history[seen], errors.predicted[own], predicted].min() > 0
    scaled = np.log if ratios else np.asarray
    misses = np.abs(scaled(table.y[errors.row[own]]) - scaled(errors.predicted[own]))
    changes = np.diff(scaled(levels)) / np.diff(seen)
    first = _one_step(misses / errors.step[own] ** growth, changes)
    if len(changes) < 2:
        first = max(first, BORROWED * _largest_change(table, ratios))
    typical = first * steps**growth
    degrees = np.clip(len(changes) - 2, 1, TAIL_DEGREES)
    half = typical * TAIL_SCALE * stdtrit(degrees, (1 + coverage) / 2)
    if not ratios:
        return predicted - half, predicted + half
    factor = np.exp(np.minimum(half, WIDEST_LOG))
    lower, upper = predicted / factor, predicted * factor
    if table.season == 1:  # a falling forecast is no more certain for being small
        upper = np.maximum(upper, lower + np.maximum.accumulate(upper - lower))
    return lower, upper


def _largest_change(table: Table, ratios: bool) -> float:
    """The typical change of the group that changes most, for a group with no past of its own."""
    histories = _histories(table)
    if ratios:
        histories = np.log(np.where(histories > 0, histories, np.nan))
    changes = [np.abs(each[~np.isnan(each)]) for each in np.diff(histories)]
    return max((_typical(each) for each in changes if len(each)), default=0.0)


def _one_step(misses: np.ndarray, changes: np.ndarray) -> float:
    """A few backtest errors are a noisy guide, so the series' own volatility steadies them."""
    recent = changes[-RECENT_CHANGES:]
    volatility = _typical(np.abs(recent - np.median(recent))) if len(recent) else 0.0
    backtest = _typical(np.r_[misses, [volatility] * max(3 - len(misses), 0)])
    steadying = np.clip(volatility, backtest / VOLATILITY_PULL, backtest * VOLATILITY_PULL)
    return float(np.sqrt(backtest) * np.sqrt(steadying))


def _typical(sizes: np.ndarray) -> float:
    """The median; or the mean, for a series that mostly stands still."""
    median, mean = np.median(sizes), sizes.mean()
    return float(median if median > 1e-6 * mean else mean)
