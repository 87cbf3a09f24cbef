"""One group's target and drivers, made ready: in logs, without seasons and without gaps."""

from collections.abc import Callable, Sequence

import numpy as np

from harness.models.adapter import Context
from harness.models.ensemble.seasons import Pattern, along, cycles_of, patterns_of
from harness.models.shapes import zero_phases

WINDOW = 130  # only this many of the latest observations are learnt from, except for seasons
SHORTEST = 4  # with fewer, nothing can be learnt about a series
FLOOR = 2e-4  # changes in logs that are smaller than this count as rounding
NEARBY = 4  # observations on each side of a gap that give the growth within it
COMMON_CHANGE = 0.05
WILDEST_LOG_STEP = 1.0  # a driver that moves much further than this is not measured in ratios


class Series:
    """`levels` has a row for the target and one per driver, and a column per observation.

    Every row ends at 0. A driver with a declared sign of -1 is turned over, so that all declared
    effects are positive. A target that is not always positive has no logs. It is divided by
    `unit` instead, which gives its changes a common size.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, context: Context) -> None:
        self.periods, self.season = len(y), context.season
        self.signs = np.array(context.signs or [0] * X.shape[1])
        self.always_zero = zero_phases(y, self.season)
        self.values = y = _without_start(np.where(self.zero_at(np.arange(len(y))), np.nan, y))
        seen = np.flatnonzero(~np.isnan(y))
        cycles = cycles_of(context.season, context.per_year)
        self.per_cycle = cycles[0] if cycles else 1
        if not cycles:
            seen = seen[-WINDOW:]
        self.in_logs = bool(y[seen].min() > 0)
        self.unit = (np.abs(np.diff(y[seen])).sum() / len(seen) or abs(y[seen[0]])) / COMMON_CHANGE
        logs = np.full(len(y), np.nan)
        logs[seen] = np.log(y[seen]) if self.in_logs else y[seen] / (self.unit or 1)

        moves = np.diff(logs[seen]) if len(seen) > 1 else np.zeros(1)
        self.drivers = [_Driver(column, moves, self.in_logs, cycles) for column in X.T]
        self.patterns = self._patterns(logs, cycles)
        rows = [logs - along(self.patterns, np.arange(len(y))), *(d.levels for d in self.drivers)]
        seen = seen[-WINDOW:]
        self.turns = np.r_[1, np.where(self.signs < 0, -1, 1)][:, None]
        levels = np.array(rows)[:, seen]
        self.last, self.lag = levels[:, -1:], len(y) - 1 - seen[-1]
        self.levels = self.turns * _without_gaps(levels - self.last, seen)
        self.moving = np.ptp(self.levels[1:], axis=1) > 1e-9
        self.relative = np.array([driver.relative for driver in self.drivers], bool)

    def _patterns(self, logs: np.ndarray, cycles: list[float]) -> list[Pattern]:
        """The target's own seasons, and its share of its drivers' seasons.

        Without that split, promotions that happen to fall in one month would pass for a season.
        """
        if not cycles or not self.drivers:
            return patterns_of(logs, cycles)
        effects = _effects_between_cycles(logs, self.drivers, round(cycles[0]))
        own = patterns_of(logs - effects @ [driver.scaled for driver in self.drivers], cycles)
        return own + [
            Pattern(pattern.length, effect * pattern.effects)
            for effect, driver in zip(effects, self.drivers, strict=True)
            for pattern in driver.patterns
        ]

    def zero_at(self, periods: np.ndarray) -> np.ndarray:
        return self.always_zero[periods % self.season]

    def steps(self, count: int) -> np.ndarray:
        """How far each of the next periods lies from the last column of `levels`."""
        return self.lag + np.arange(1.0, count + 1)

    def ahead(self, X: np.ndarray) -> np.ndarray:
        """The drivers of the next periods on the scale of `levels`; NaN where unknown."""
        periods = self.periods + np.arange(len(X))
        rows = [each.at(values, periods) for each, values in zip(self.drivers, X.T, strict=True)]
        return self.turns[1:] * (np.reshape(rows, (-1, len(X))) - self.last[1:])

    def restore(self, levels: np.ndarray) -> np.ndarray:
        """The next periods' targets, from levels along the last axis."""
        periods = self.periods + np.arange(levels.shape[-1])
        levels = self.last[0] + levels + along(self.patterns, periods)
        values = np.exp(np.minimum(levels, 700)) if self.in_logs else levels * self.unit
        return np.where(self.zero_at(periods), 0.0, values)


class _Driver:
    """In logs if it and the target are safely positive; otherwise scaled to move as much."""

    def __init__(
        self, values: np.ndarray, target_moves: np.ndarray, in_logs: bool, cycles: list[float]
    ) -> None:
        seen, periods = np.flatnonzero(~np.isnan(values)), np.arange(len(values))
        known = values[seen]
        self.relative, self.patterns = False, list[Pattern]()
        self.scale: Callable[[np.ndarray], np.ndarray] = np.zeros_like
        self.scaled = self.levels = np.zeros(len(values))
        if len(seen) < 2 or np.ptp(known) <= 1e-9 * np.abs(known).max():
            return
        self.centre, self.low, self.high = known[-1], known.min(), known.max()
        wildest = max(WILDEST_LOG_STEP, 2 * np.abs(target_moves).max())
        self.relative = bool(
            in_logs
            and self.low > 0
            and np.abs(np.diff(np.log(known)) / np.diff(seen)).max() < wildest
        )
        self.unit = np.sqrt(np.mean(np.diff(known) ** 2) / (np.mean(target_moves**2) + FLOOR**2))
        self.scale = self._in_logs if self.relative else self._in_changes
        scaled = self.scale(values)
        self.patterns = patterns_of(scaled, cycles)
        known = (scaled - along(self.patterns, periods))[seen]
        pace = (known[-1] - known[0]) / np.ptp(seen)  # it keeps this beyond its known values
        outside = periods - np.clip(periods, seen[0], seen[-1])
        self.levels = np.interp(periods, seen, known) + pace * outside
        self.scaled = self.levels + along(self.patterns, periods)

    def at(self, values: np.ndarray, periods: np.ndarray) -> np.ndarray:
        return self.scale(values) - along(self.patterns, periods)

    def _in_logs(self, values: np.ndarray) -> np.ndarray:
        """Far below anything seen the logarithm continues as a line, so zero is no catastrophe."""
        above = np.maximum(values, self.low / 4)
        return np.log(above / self.centre) + np.arcsinh((values - above) / (self.low / 4))

    def _in_changes(self, values: np.ndarray) -> np.ndarray:
        """Far outside its past range a move counts for less and less."""
        inside, span = np.clip(values, self.low, self.high), 2 * (self.high - self.low)
        return (inside - self.centre + span * np.arcsinh((values - inside) / span)) / self.unit


def _without_start(y: np.ndarray) -> np.ndarray:
    """Zeros before a series began say nothing about its growth."""
    seen = np.flatnonzero(~np.isnan(y))
    begun = seen[np.argmax(y[seen] != 0) :]
    if len(begun) < SHORTEST or y[begun].min() <= 0:
        return y
    return np.where(np.arange(len(y)) < begun[0], np.nan, y)


def _without_gaps(levels: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Close each gap by taking out the growth that was usual near it. The noise is left in."""
    spans, changes = np.diff(seen), np.diff(levels)
    if not (spans > 1).any():
        return levels
    periods = np.arange(len(seen))
    first, last = (
        np.maximum(periods[:-1] - NEARBY, 0),
        np.minimum(periods[1:] + NEARBY, periods[-1]),
    )
    changes -= (spans - 1) * (levels[:, last] - levels[:, first]) / (seen[last] - seen[first])
    closed = np.c_[np.zeros(len(levels)), np.cumsum(changes, axis=1)]
    return closed - closed[:, -1:]


def _effects_between_cycles(logs: np.ndarray, drivers: Sequence[_Driver], lag: int) -> np.ndarray:
    """Rough effects of the drivers, from changes over a whole cycle, which hold no season."""
    rows = np.array([logs, *(driver.scaled for driver in drivers)])
    changes = rows[:, lag:] - rows[:, :-lag]
    changes = changes[:, ~np.isnan(changes[0])]
    if changes.shape[1] < len(rows) + 2:
        return np.zeros(len(drivers))
    changes -= changes.mean(axis=1, keepdims=True)
    y, X = changes[0], changes[1:]
    noise = np.mean((y - np.linalg.lstsq(X.T, y)[0] @ X) ** 2) + FLOOR**2
    return np.linalg.solve(X @ X.T + 4 * noise * np.eye(len(X)), X @ y)


def by_length(
    work: Callable[..., Sequence[np.ndarray]], levels: Sequence[np.ndarray], *each: np.ndarray
) -> list[np.ndarray]:
    """Run `work` once for all series of one length. Its results come back with a row per series."""
    lengths = np.array([own.shape[-1] for own in levels])
    batches = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
    parts = [
        work(np.array([levels[at] for at in b.tolist()]), *(a[b] for a in each)) for b in batches
    ]
    order = np.argsort(np.concatenate(batches))
    return [np.concatenate(pieces)[order] for pieces in zip(*parts, strict=True)]


def fading(count: int, half_life: float) -> np.ndarray:
    """Weights that sum to 1, and halve for every `half_life` periods before the last."""
    weights = 0.5 ** (np.arange(count)[::-1] / half_life)
    return weights / weights.sum()
