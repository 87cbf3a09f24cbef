"""How wrong a prediction is likely to be, from the errors that a model made out of sample."""

import math
from dataclasses import dataclass

import numpy as np

from harness.errors import InputError
from harness.models.trend import Seasons
from harness.protocol.table import Table

# docs/forecasting.md says how these were set.
GROWTH, GROWTH_WEIGHT, GROWTH_LIMITS = 0.8, 15, (0.25, 1.25)  # error ∝ steps ** growth
RECENT_CHANGES = 10  # those from which a series' own volatility is taken
VOLATILITY_PULL = 3  # it counts as no further than this factor from the backtest's error
TAIL_DEGREES, TAIL_SCALE = 4, 1.35  # errors over their typical size are Student-t
EXPECTED = 0.84  # one series' expected MAPE over the typical relative error
WIDEST_LOG = 50.0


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
    expected: np.ndarray  # each prediction's expected relative error; NaN if it has none


def conformal(table: Table, errors: Errors, predicted: np.ndarray, coverage: float) -> Band:
    """For unordered rows: plus or minus a quantile of the absolute errors."""
    rows = len(np.unique(errors.row))
    share = math.ceil((rows + 1) * coverage - 1e-9) / rows
    if share > 1:
        raise InputError(
            f"--coverage {coverage:g} needs {math.ceil(coverage / (1 - coverage) - 1e-9)} "
            f"out-of-fold errors, and there are {rows}. Ask for a lower coverage."
        )
    misses = np.abs(table.y[errors.row] - errors.predicted)
    half = np.quantile(misses, share, method="inverted_cdf")
    return Band(predicted - half, predicted + half, np.full(len(predicted), np.nan))


def floored(table: Table, values: np.ndarray) -> np.ndarray:
    """A target that has never been negative is not taken below zero."""
    return np.maximum(values, 0) if np.nanmin(table.y) >= 0 else values


def over_time(
    table: Table,
    errors: Errors,
    rows: tuple[np.ndarray, np.ndarray],
    predicted: np.ndarray,
    coverage: float,
) -> Band:
    """For predictions at `rows`, given as groups and periods, that follow the table's targets."""
    group, period = rows
    steps = period - table.last_observed(np.arange(len(table.y)))[group]
    growth, bounds = _growth(table, errors), np.empty((3, len(predicted)))
    for code in np.unique(group):
        own = np.flatnonzero(group == code)
        own = own[np.argsort(steps[own])]
        bounds[:, own] = _bounds(table, errors, code, growth, steps[own], predicted[own], coverage)
    # Errors are skewed: one series usually falls short of their mean, which many groups reach.
    expected = TAIL_SCALE - (TAIL_SCALE - EXPECTED) / len(np.unique(group))
    return Band(floored(table, bounds[0]), bounds[1], expected * bounds[2])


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
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One group's bounds and typical relative errors: from ratios if everything is positive."""
    from scipy.special import stdtrit

    history = table.at(table.y, group, np.arange(table.span))
    seen, own = np.flatnonzero(~np.isnan(history)), table.group[errors.row] == group
    levels = Seasons(history, table.season).remove(history)[seen]
    ratios = np.r_[history[seen], errors.predicted[own], predicted].min() > 0
    scaled = np.log if ratios else np.asarray
    misses = np.abs(scaled(table.y[errors.row[own]]) - scaled(errors.predicted[own]))
    changes = np.diff(scaled(levels)) / np.diff(seen)
    typical = _one_step(misses / errors.step[own] ** growth, changes) * steps**growth
    degrees = np.clip(len(changes) - 2, 1, TAIL_DEGREES)
    half = typical * TAIL_SCALE * stdtrit(degrees, (1 + coverage) / 2)
    if not ratios:
        sizes = np.where(history[seen].all() & (predicted != 0), np.abs(predicted), np.nan)
        return predicted - half, predicted + half, typical / sizes
    factor = np.exp(np.minimum(half, WIDEST_LOG))
    lower, upper = predicted / factor, predicted * factor
    if table.season == 1:  # a falling forecast is no more certain for being small
        upper = np.maximum(upper, lower + np.maximum.accumulate(upper - lower))
    return lower, upper, typical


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
