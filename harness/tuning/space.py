"""Search spaces. Each dimension maps the unit interval to its values, grid included."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Params = dict[str, Any]


@dataclass(frozen=True)
class Float:
    """A real number. With `grid`, one of that many evenly (or log-evenly) spaced values.

    >>> Float(0.1, 1000, log=True, grid=5).at(0.5)
    10.0
    """

    low: float
    high: float
    log: bool = False
    grid: int | None = None

    def __post_init__(self) -> None:
        _check_bounds(self.low, self.high, self.log)
        if self.grid is not None and self.grid < 2:
            raise ValueError(f"a grid needs at least 2 values, not {self.grid}")

    def at(self, unit: float) -> float:
        if self.grid:
            unit = _cell(unit, self.grid) / (self.grid - 1)
        value = _between(self.low, self.high, unit, self.log)
        return min(max(float(f"{value:.3g}") if self.grid else value, self.low), self.high)


@dataclass(frozen=True)
class Int:
    """A whole number from `low` to `high`, both included.

    >>> [Int(1, 4).at(unit) for unit in (0, 0.3, 1)]
    [1, 2, 4]
    """

    low: int
    high: int
    log: bool = False

    def __post_init__(self) -> None:
        _check_bounds(self.low, self.high, self.log)

    def at(self, unit: float) -> int:
        value = round(_between(self.low - 0.5, self.high + 0.5, unit, self.log))
        return min(max(value, self.low), self.high)


@dataclass(frozen=True)
class Choice:
    """One of a few unordered values."""

    values: Sequence[Any]

    def __post_init__(self) -> None:
        if not len(self.values):
            raise ValueError("a choice needs at least one value")

    def at(self, unit: float) -> Any:
        return self.values[_cell(unit, len(self.values))]


Dimension = Float | Int | Choice
Space = Mapping[str, Dimension]


def point_at(space: Space, units: Sequence[float]) -> Params:
    """The parameters at a position in the unit cube."""
    return {name: space[name].at(unit) for name, unit in zip(space, units, strict=True)}


def _cell(unit: float, count: int) -> int:
    return min(int(unit * count), count - 1)


def _between(low: float, high: float, unit: float, log: bool) -> float:
    return low * math.pow(high / low, unit) if log else low + (high - low) * unit


def _check_bounds(low: float, high: float, log: bool) -> None:
    if low > high or (log and low <= 0):
        raise ValueError(f"bounds {low} to {high} must rise, and be positive on a log scale")
