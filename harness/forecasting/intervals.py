"""How wrong a prediction is likely to be, from a model's own spread or from its past errors.

docs/forecast-models.md gives the methods, and says how their constants were set.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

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
EXPECTED, EXPECTED_OF_MANY = 0.47, 0.64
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
    positive = _is_positive(_histories(table))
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
    from scipy.special import stdtrit

    group, period = rows
    steps = period - table.last_observed(np.arange(len(table.y)))[group]
    histories, tested = _histories(table), table.group[errors.row]
    ratios = _is_positive(histories)  # for each group: whether its errors are taken as ratios
    ratios[np.r_[tested[errors.predicted <= 0], group[predicted <= 0]]] = False

    growth = _growth(table, errors, by_group)
    actual, guessed = (_scaled(v, ratios[tested]) for v in (table.y[errors.row], errors.predicted))
    misses = np.abs(actual - guessed) / errors.step ** growth[tested]
    changes = _changes(histories, table.season, ratios)
    first, counts = _one_step(_by_group(misses, tested, len(ratios)), changes), _count(changes)
    for in_ratios in np.unique(ratios[counts < 2]):  # those with no past borrow from the others
        others = _typical(np.abs(np.diff(_scaled(histories, in_ratios))))
        short = (counts < 2) & (ratios == in_ratios)
        first[short] = np.maximum(first[short], BORROWED * others.max())

    reach = TAIL_SCALE * stdtrit(np.clip(counts - 2, 1, TAIL_DEGREES), (1 + coverage) / 2)
    half = (first * reach)[group] * steps ** growth[group]
    factor = np.exp(np.minimum(half, WIDEST_LOG))
    lower = np.where(ratios[group], predicted / factor, predicted - half)
    upper = np.where(ratios[group], predicted * factor, predicted + half)
    if table.season == 1:  # a falling forecast is no more certain for being small
        order = np.argsort(steps)
        widest = pd.Series((upper - lower)[order]).groupby(group[order]).cummax().to_numpy()
        upper[order] = np.maximum(upper[order], lower[order] + widest)
    return Band(np.maximum(lower, 0 if np.nanmin(table.y) >= 0 else -np.inf), upper)


def _histories(table: Table) -> np.ndarray:
    """The target, with a row per group and a column per period."""
    histories = np.full((table.group.max() + 1, table.span), np.nan)
    histories[table.group, table.periods] = table.y
    return histories


def _is_positive(histories: np.ndarray) -> np.ndarray:
    return np.count_nonzero(histories <= 0, axis=1) == 0


def _scaled(values: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    return np.where(ratios, np.log(np.where(values > 0, values, np.nan)), values)


def _growth(table: Table, errors: Errors, by_group: bool) -> np.ndarray:
    """For each group, the slope of log error on log steps, shrunk towards the usual one."""
    misses = np.abs(table.y[errors.row] - errors.predicted)
    group, x = table.group[errors.row][misses > 0], np.log(errors.step[misses > 0])
    x -= (np.bincount(group, x) / np.maximum(np.bincount(group), 1))[group]
    groups = table.group.max() + 1
    xy, xx = (np.bincount(group, x * other, groups) for other in (np.log(misses[misses > 0]), x))
    if not by_group:
        xy, xx = np.full(groups, xy.sum()), np.full(groups, xx.sum())
    return np.clip((xy + GROWTH_WEIGHT * GROWTH) / (xx + GROWTH_WEIGHT), *GROWTH_LIMITS)


def _changes(histories: np.ndarray, season: int, ratios: np.ndarray) -> np.ndarray:
    """Each group's changes per period, without seasons."""
    if season > 1:
        histories = np.array(
            [Seasons(own, season).remove(own) if _count(own) else own for own in histories]
        )
    group, period = np.nonzero(~np.isnan(histories))
    levels, within = _scaled(histories[group, period], ratios[group]), np.diff(group) == 0
    changes = np.diff(levels)[within] / np.diff(period)[within]
    return _by_group(changes, group[1:][within], len(histories))


def _by_group(values: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
    """A row of values for each group, in their order, with NaN in front where it has fewer."""
    from_end = pd.Series(group).groupby(group).cumcount(ascending=False).to_numpy()
    rows = np.full((groups, from_end.max(initial=0) + 1), np.nan)
    rows[group, -1 - from_end] = values
    return rows


def _one_step(misses: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """A few backtest errors are a noisy guide, so each series' own volatility steadies them."""
    recent = changes[:, -RECENT_CHANGES:]
    volatility = _typical(np.abs(recent - _median(recent)[:, None]))
    up_to_three = np.where(_count(misses)[:, None] <= np.arange(3), volatility[:, None], np.nan)
    backtest = _typical(np.c_[misses, up_to_three])
    steadying = np.clip(volatility, backtest / VOLATILITY_PULL, backtest * VOLATILITY_PULL)
    return np.sqrt(backtest) * np.sqrt(steadying)


def _typical(sizes: np.ndarray) -> np.ndarray:
    """Each row's median; or its mean, for a series that mostly stands still. 0 if it is empty."""
    median, mean = _median(sizes), np.nansum(sizes, axis=1) / np.maximum(_count(sizes), 1)
    return np.where(median > 1e-6 * mean, median, mean)


def _median(rows: np.ndarray) -> np.ndarray:
    return np.ma.median(np.ma.masked_invalid(rows), axis=1).filled(0)


def _count(rows: np.ndarray) -> np.ndarray:
    return (~np.isnan(rows)).sum(axis=-1)
