"""Ranges and their ticks: numbers, counts, logarithms and periods."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from harness.data.spellings.periods import position


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: dict[float, str]
    title: str = ""
    log: bool = False

    def pixels(self, values: ArrayLike, start: float, end: float) -> Any:
        """Where values fall between two pixels; those beyond the range stop at its edge."""
        scale = np.log if self.log else np.asarray
        inside = np.clip(np.asarray(values, float), self.low, self.high)
        low, high = scale(self.low), scale(self.high)
        return start + (scale(inside) - low) / (high - low) * (end - start)


def finite(*arrays: ArrayLike) -> np.ndarray:
    values = np.concatenate([np.asarray(array, float).ravel() for array in arrays])
    return values[np.isfinite(values)]


def number(value: float) -> str:
    """About three digits, for a label on a chart.

    >>> [number(value) for value in (0, 0.01234, 12.34, 15872.3, 2.5e9)]
    ['0', '0.0123', '12.3', '15,872', '2.5e+09']
    """
    return f"{value:,.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"


def linear(*arrays: ArrayLike, title: str = "", whole: bool = False, count: int = 5) -> Axis:
    """An axis over all the values, with about `count` round ticks; `whole` keeps them integers.

    >>> list(linear([1.3, 9.2]).ticks.values())
    ['2', '4', '6', '8']
    """
    values = finite(*arrays)
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    if math.isclose(low, high, rel_tol=1e-9, abs_tol=1e-300):
        margin = 1 if whole else abs(low) / 10 or 1
        low, high = low and low - margin, high + margin
    rough = (high - low) / count
    power = 10.0 ** math.floor(math.log10(rough))
    step = min((power * times for times in (1, 2, 5, 10)), key=lambda s: abs(math.log(s / rough)))
    step = max(step, 1) if whole else step
    margin = (high - low) * 0.04
    low, high = low and low - margin, high + margin  # a range from zero starts at zero
    ticks = [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Axis(low, high, {tick: _tick(tick, step, max(-low, high)) for tick in ticks}, title)


def _tick(value: float, step: float, largest: float) -> str:
    last_digit = math.floor(math.log10(step) + 1e-9)
    if value == 0:
        return "0"
    if 1e-4 <= largest < 1e8:
        return f"{value:,.{max(0, -last_digit)}f}"
    return f"{value:.{math.floor(math.log10(largest)) - last_digit + 1}g}"


def logarithmic(*arrays: ArrayLike, title: str = "") -> Axis:
    """An axis over the positive values; linear where they span too little to need more."""
    values = finite(*arrays)
    positive = values[values > 0]
    if not len(positive) or positive.max() < 10 * positive.min():
        return linear(values, title=title)
    low, high = positive.min() / 1.15, positive.max() * 1.15
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    multiples = (1, 2, 5) if len(powers) < 5 else (1,)
    ticks = [
        times * 10.0**power for power in powers[:: len(powers) // 8 + 1] for times in multiples
    ]
    labels = {tick: number(tick) for tick in ticks if low <= tick <= high}
    return Axis(low, high, labels, f"{title} (log scale)", log=True)


def positions(periods: pd.Series | pd.Index) -> np.ndarray:
    """Periods as numbers that follow the calendar.

    >>> np.diff(positions(pd.Series(["2021Q3", "2021Q4", "2022Q2"])))
    array([1., 2.])
    """
    if periods.empty or pd.api.types.is_numeric_dtype(periods):
        return periods.to_numpy(float)
    codes, labels = pd.factorize(periods.astype(str))
    return np.array([position(label) for label in labels])[codes]


def period_label(period: object) -> str:
    return str(period).removesuffix(".0")


def timeline(periods: pd.Series, title: str = "", count: int = 6) -> Axis:
    """An axis over periods, with at most about `count` of them named."""
    distinct = periods.drop_duplicates().sort_values()
    places = positions(distinct)
    axis = linear(places, whole=True, count=count)
    if pd.api.types.is_numeric_dtype(distinct):
        ticks = {tick: f"{tick:.0f}" for tick in axis.ticks}
    else:
        stride = math.ceil(len(places) / (count - 1))
        ticks = dict(zip(places[::stride], map(str, distinct.iloc[::stride]), strict=True))
    return Axis(axis.low, axis.high, ticks, title)
