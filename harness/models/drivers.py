"""Forecasts of a driver from its own past. Arrays have a row per group and a column per period."""

from contextlib import suppress

import numpy as np

from harness.errors import NotApplicable
from harness.models.grey import GM11
from harness.models.shapes import is_switch
from harness.models.trend import DampedTrend, Seasons

CELLS_AT_ONCE = 10_000  # the smoother needs a kilobyte for each


def latest(found: np.ndarray) -> np.ndarray:
    """For each period, the latest one up to it that is marked; -1 if there is none.

    >>> latest(np.array([[False, True, False, True]])).tolist()
    [[-1, 1, 1, 3]]
    """
    return np.maximum.accumulate(np.where(found, np.arange(found.shape[1]), -1), axis=1)


def continued(values: np.ndarray, method: str, season: int = 1) -> np.ndarray:
    """Each row, with the periods after its last value forecast from its latest unbroken run.

    Where GM(1,1) does not apply, the damped trend stands in.
    """
    filled, periods = values.copy(), values.shape[1]
    stop = latest(~np.isnan(values))[:, -1] + 1
    start = latest(np.isnan(values))[np.arange(len(values)), stop - 1] + 1
    waiting = (stop > 0) & (stop < periods)
    if is_switch(values):
        after = waiting[:, None] & (np.arange(periods) >= stop[:, None])
        return np.where(after, usual_states(values, season), values)
    for row in np.flatnonzero(waiting & (stop - start >= 3) & (method == "gm11")):
        with suppress(NotApplicable):
            run = values[row, start[row] : stop[row]]
            model = GM11().fit(np.empty((len(run), 0)), run)
            filled[row, stop[row] :] = model.predict(np.empty((periods - stop[row], 0)))
            waiting[row] = False
    for first, end in np.unique(np.c_[start, stop][waiting], axis=0):
        alike = np.flatnonzero(waiting & (start == first) & (stop == end))
        for rows in np.array_split(alike, min(len(alike), len(alike) * end // CELLS_AT_ONCE + 1)):
            runs = values[rows, first:end]
            seasons = SeasonsByRow(runs, season)
            plain = DampedTrend().extend_columns(seasons.remove(runs).T, periods - end).T
            filled[rows, end:] = seasons.restore(plain, end - first)
    return filled


def recurs(values: np.ndarray) -> np.ndarray:
    """For an on/off driver: whether each row has changed more than once, as a promotion does."""
    held = np.take_along_axis(values, latest(~np.isnan(values)).clip(0), axis=1)
    return (np.abs(np.diff(held)) > 0).sum(axis=1) > 1


def usual_states(values: np.ndarray, season: int) -> np.ndarray:
    """What an on/off driver is in a period for which nothing is known.

    One that changed once, as a law does, stays as it last was. One that recurs takes its commoner
    state, except at a point of the season where it has always been in the other, as a holiday is.
    """
    seen, on = ~np.isnan(values), np.abs(values) > 0
    phases = np.arange(values.shape[1]) % season
    count, times_on = (each @ np.eye(season)[phases] for each in (seen, on))
    usual = 2 * on.sum(axis=1, keepdims=True) > seen.sum(axis=1, keepdims=True)
    regular = (count >= 2) & (times_on % np.maximum(count, 1) == 0)
    states = np.where(regular, times_on > 0, usual)[:, phases] * np.nansum(np.unique(values))
    held = np.take_along_axis(values, latest(seen).clip(0), axis=1)
    return np.where(recurs(values)[:, None], states, held)


class SeasonsByRow:
    """Each row's own seasonal pattern."""

    def __init__(self, values: np.ndarray, season: int) -> None:
        rows = np.flatnonzero(~np.isnan(values).all(axis=1) & (season > 1))
        self.patterns = {row: Seasons(values[row], season) for row in rows}

    def remove(self, values: np.ndarray) -> np.ndarray:
        plain = values.copy()
        for row, pattern in self.patterns.items():
            plain[row] = pattern.remove(values[row])
        return plain

    def restore(self, plain: np.ndarray, start: int = 0) -> np.ndarray:
        values = plain.copy()
        for row, pattern in self.patterns.items():
            values[row] = pattern.restore(plain[row], start)
        return values
