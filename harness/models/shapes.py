"""Facts about one series that change how it must be forecast, and that a verdict should name.

Each function takes values by period, oldest first, with NaN for a gap.
"""

import re

import numpy as np

OPEN = (-np.inf, np.inf)
PERCENT = re.compile(r"[%％率]|percent|per cent|pct|share|比重|占比|比例", re.IGNORECASE)
UNLIMITED_PERCENT = re.compile(r"gdp|gni|growth|change|增长|增速|负债", re.IGNORECASE)
JUMP_SCATTERS, JUMP_RATIO, JUMP_WINDOW = 7, 1.5, 12


def bounds_of(
    y: np.ndarray, declared: tuple[float, float] = OPEN, name: str = ""
) -> tuple[float, float]:
    """The lowest and highest value that a target can take. `y` may have a row per group.

    A target that was never negative has a floor of 0. It has a ceiling of 100, or of 1, if it
    never passed that value and has settled just under it. A percentage by name stops at 100.

    >>> bounds_of(np.array([70, 80, 90, 99.5, 100]))
    (0.0, 100.0)
    >>> bounds_of(np.array([96, 97, 98, 99, 100]))
    (0.0, inf)
    """
    low, high = map(float, declared)
    if not np.nanmin(y) >= 0:
        return low, high
    if np.isinf(high):
        top = np.nanmax(y)
        named = PERCENT.search(name) and not UNLIMITED_PERCENT.search(name)
        series = [each[~np.isnan(each)] for each in np.atleast_2d(y)]
        for ceiling in (100.0, 1.0):
            settled = any(_has_settled(each / ceiling) for each in series)
            if low < ceiling and top <= ceiling and (settled or (named and ceiling == 100)):
                high = ceiling
    return (0.0 if np.isinf(low) and high > 0 else low), high


def _has_settled(shares: np.ndarray) -> bool:
    """Whether it came from below, is now near 1, and moves far less than it used to."""
    if len(shares) < 3 or shares[-2:].min() < 0.97 or not np.ptp(shares):
        return False
    moves = np.abs(np.diff(shares))
    return bool((shares[-2:] == 1).all() or moves[-1] < np.quantile(moves, 0.75) / 2)


def ends_in_jump(levels: np.ndarray) -> bool:
    """Whether the last change is far outside all the recent ones. Give logs without seasons."""
    changes = np.diff(levels[~np.isnan(levels)])[-JUMP_WINDOW - 1 :]
    if len(changes) < 5:
        return False
    usual = changes[:-1] - np.median(changes[:-1])
    last = abs(changes[-1] - np.median(changes[:-1]))
    limit = max(JUMP_SCATTERS * np.abs(usual).mean(), JUMP_RATIO * np.abs(usual).max(), 0.05)
    return bool(last > limit)


def closed_phases(y: np.ndarray, season: int) -> np.ndarray:
    """For each place in the seasonal cycle, counted from `y[0]`: whether it never has a value.

    A shop that shuts on Sundays is an example. It takes three cycles to tell.
    """
    seen = np.flatnonzero(~np.isnan(y))
    if not len(seen) or np.ptp(seen) + 2 < 3 * season:
        return np.zeros(season, bool)
    return np.bincount(seen % season, minlength=season) == 0


def zero_phases(y: np.ndarray, season: int) -> np.ndarray:
    """For each place in the seasonal cycle: whether it is always zero, and not by chance."""
    seen = np.flatnonzero(~np.isnan(y))
    phases, zero = seen % season, y[seen] == 0
    counts = np.bincount(phases, minlength=season)
    always = (counts >= 2) & (np.bincount(phases, zero, season) == counts)
    if not always.any() or zero.all():
        return np.zeros(season, bool)
    elsewhere = zero[~always[phases]].mean()
    by_chance = (zero.mean() ** counts).sum()  # how many places would be always zero
    return always & (elsewhere <= 0.05 or always.sum() > 3 * by_chance + 1)


def is_intermittent(y: np.ndarray) -> bool:
    """Whether zeros and positive values keep taking turns, as the demand for a spare part does."""
    values = y[~np.isnan(y)]
    restarts = ((values[:-1] == 0) & (values[1:] > 0)).sum()
    zeros = (values == 0).mean()
    return bool(values.min() == 0 and zeros >= 0.25 and restarts >= (1 if zeros > 0.8 else 2))


def is_switch(x: np.ndarray) -> bool:
    """Whether a driver is either on or off: it has two values, and one of them is 0."""
    values = np.unique(x[~np.isnan(x)])
    return len(values) == 2 and 0 in values
