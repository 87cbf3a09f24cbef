"""Repeating patterns, estimated through gaps and shrunk to what the data support."""

from dataclasses import dataclass

import numpy as np

HALF_LIVES = np.array([1, 2, 4, 1000])  # in cycles; a pattern that holds still earns a long one
EVIDENCE = 0.1  # what one observation counts for in the choice between them
SHRINKAGE = 1.2


def cycles_of(season: int, per_year: float | None) -> list[float]:
    """The lengths, in periods, of the cycles to look for.

    >>> cycles_of(7, 365.25), cycles_of(52, 52.18), cycles_of(1, 1)
    ([7, 365.25], [52.18], [])
    """
    longer = [24 * 7] if season == 24 else []
    if not per_year or per_year < 2:
        return [season, *longer] if season > 1 else []
    return [season, *longer, per_year] if 1 < season < 0.9 * per_year else [per_year]


@dataclass(frozen=True)
class Pattern:
    """What each place in a cycle adds to a series."""

    length: float
    effects: np.ndarray
    fitted: float = 0.0  # the share of a period's noise that the pattern has taken for its own

    def at(self, periods: np.ndarray) -> np.ndarray:
        return self.effects[_phases(periods, self.length)]


def patterns_of(levels: np.ndarray, cycles: list[float]) -> list[Pattern]:
    """A pattern for each cycle that `levels`, with NaN for gaps, covers twice."""
    found: list[Pattern] = []
    periods, seen = np.arange(len(levels)), np.flatnonzero(~np.isnan(levels))
    for length in cycles:
        if len(seen) >= 8 and np.ptp(seen) + 1 >= int(2 * length) - length // 7:
            found.append(_estimate(levels - along(found, periods), length))
    return found


def along(patterns: list[Pattern], periods: np.ndarray) -> np.ndarray:
    return sum((pattern.at(periods) for pattern in patterns), np.zeros(len(periods)))


def _phases(periods: np.ndarray, length: float) -> np.ndarray:
    return (periods % length * round(length) / length + 1e-9).astype(int) % round(length)


def _estimate(levels: np.ndarray, length: float) -> Pattern:
    seen, places = np.flatnonzero(~np.isnan(levels)), round(length)
    phases, ages = _phases(seen, length), ((seen[-1] - seen) // length).astype(int)
    counts = np.bincount(phases, minlength=places)
    repeats = len(seen) / (counts > 0).sum()
    if repeats < 1.3:
        return Pattern(length, np.zeros(places))

    trend = np.polyval(np.polyfit(seen, levels[seen], 1), seen)
    for _ in range(4):  # the trend and the pattern are each estimated without the other
        means = np.bincount(phases, levels[seen] - trend, places) / np.maximum(counts, 1)
        means -= means[counts > 0].mean()
        trend = _local_line(seen, levels[seen] - means[phases], places)
    swings = levels[seen] - trend

    # The noise in each wave (harmonic) of the pattern is how much that wave differs by cycle.
    left = np.zeros((ages.max() + 1, places))
    left[ages, phases] = swings - means[phases]
    noise = (np.abs(np.fft.rfft(left)[:, 1:]) ** 2).sum(axis=0) / (repeats - 1)
    noise = ((repeats - 1) * noise + 2 * noise.mean()) / (repeats + 1) + 1e-18

    outlying = np.abs(left[ages, phases]) / (5 * np.median(np.abs(left[ages, phases])) + 1e-9)
    weights = 0.5 ** (ages / _half_life(swings, phases, ages, places)) / np.maximum(outlying, 1)
    totals = np.bincount(phases, weights, places)
    known = np.flatnonzero(totals > 0)
    means = np.bincount(phases, weights * swings, places)[known] / totals[known]
    share = (np.bincount(phases, weights**2, places)[known] / totals[known] ** 2).mean()
    waves = np.fft.rfft(np.interp(np.arange(places), known, means, period=places))[1:]
    strength = np.abs(waves) ** 2 / (noise * share)
    typical = np.exp(np.log(strength + 0.5).mean())
    kept = np.maximum(1 - SHRINKAGE / (0.7 * strength + 0.3 * typical), 0)
    return Pattern(length, np.fft.irfft(np.r_[0, waves * kept], places), share * kept.mean())


def _local_line(seen: np.ndarray, values: np.ndarray, width: int) -> np.ndarray:
    """At each seen period, the line fitted to the values less than `width` periods away."""
    offsets = np.arange(1 - width, width)
    present, filled = np.zeros((2, seen[-1] + 1))
    present[seen], filled[seen] = 1, values

    def moment(series: np.ndarray, power: int) -> np.ndarray:
        return np.convolve(series, (width - np.abs(offsets)) * offsets**power)[seen + width - 1]

    count, first, second = (moment(present, power) for power in range(3))
    second += 1e-6
    return (second * moment(filled, 0) - first * moment(filled, 1)) / (count * second - first**2)


def _half_life(swings: np.ndarray, phases: np.ndarray, ages: np.ndarray, places: int) -> float:
    """How fast to forget, by how well each choice foretold every cycle from the earlier ones."""
    table = np.full((ages.max() + 1, places), np.nan)
    table[ages, phases] = swings
    keep = 0.5 ** (1 / HALF_LIVES[:, None])
    total, weight = np.zeros((2, len(HALF_LIVES), places))
    misses, count = np.full(len(HALF_LIVES), 1e-12), 0
    for cycle in table[::-1]:
        present = ~np.isnan(cycle)
        judged = present & (weight[0] > 0)
        misses += np.abs(cycle[judged] - total[:, judged] / weight[:, judged]).sum(axis=1)
        count += judged.sum()
        total, weight = keep * total + np.nan_to_num(cycle), keep * weight + present
    chances = (misses.min() / misses) ** (EVIDENCE * count) * [3, 3, 1, 1]
    return float(1 / np.average(1 / HALF_LIVES, weights=chances))
