"""What a tuner searches: spaces of parameters, and the box of numbers that encodes one.

Each dimension maps the unit interval to its values, grid included.
"""

import json
import math
import re
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from harness.messages import Message

Params = dict[str, Any]
# A batch is positions in the problem's box, one per row; or a list of ready parameters.
Batch = np.ndarray | list[Params]
Search = Generator[Any, np.ndarray, None]
BOX_WIDTH = 6.0  # the scale that swarm equations with unit-normal steps were written for
_NUMBER = r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)"
_RANGE = re.compile(rf"{_NUMBER}\.\.{_NUMBER}(:log)?")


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
        for end in ("low", "high"):  # so that a stored range is not taken for whole numbers
            object.__setattr__(self, end, float(getattr(self, end)))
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


@dataclass(frozen=True)
class Problem:
    """Minimise something over the box from `lower` to `upper`, in `budget` evaluations."""

    lower: np.ndarray
    upper: np.ndarray
    budget: int
    rng: np.random.Generator
    space: Space | None = None  # what the box encodes; None for a network's weights
    notes: set[Message] = field(default_factory=set)  # a tuner may add to the results' notes

    @classmethod
    def over(cls, space: Space, budget: int, seed: int) -> "Problem":
        """The box sits at a seeded offset, so that a swarm's pull to 0 favours no value."""
        rng = np.random.default_rng(seed)
        lower = -BOX_WIDTH * rng.random(len(space))
        return cls(lower, lower + BOX_WIDTH, budget, rng, space)

    @property
    def population(self) -> int:
        return min(max(round(self.budget / 5), 4), 30)

    @property
    def iterations(self) -> int:
        """How many generations follow the first within the budget."""
        return max(-(-self.budget // self.population) - 1, 1)

    def sample(self, count: int) -> np.ndarray:
        return self.rng.uniform(self.lower, self.upper, (count, len(self.lower)))

    def clip(self, positions: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(positions, self.lower), self.upper)

    def points(self, batch: Batch) -> list[Params]:
        """The parameters that a batch stands for."""
        if isinstance(batch, list):
            return batch
        assert self.space is not None
        units = (self.clip(batch) - self.lower) / (self.upper - self.lower)
        return [point_at(self.space, unit) for unit in units.tolist()]


def dimension_of(written: Any, usual: Dimension | None = None) -> Dimension | None:
    """A range or choices as users write them; None for a plain value.

    Whole numbers give a whole range, unless they are 0 and 1 or the `usual` range is real.

    >>> dimension_of("2..8"), dimension_of({"choices": ["a", "b"]}), dimension_of(3)
    (Int(low=2, high=8, log=False), Choice(values=['a', 'b']), None)
    >>> dimension_of("1..100:log", Float(0, 1))
    Float(low=1.0, high=100.0, log=True, grid=None)
    """
    if isinstance(written, Dimension):
        return written
    if isinstance(written, str) and (found := _RANGE.fullmatch(written)):
        low, high = (
            int(end) if end.lstrip("-").isdigit() else float(end) for end in found.group(1, 2)
        )
        written = {"low": low, "high": high, "log": bool(found[3])}
    if not isinstance(written, Mapping):
        return None
    if written.keys() in ({"choices"}, {"values"}):
        return Choice(*written.values())
    if not {"low", "high"} <= written.keys():
        return None
    whole = all(isinstance(written[end], int) for end in ("low", "high")) and "grid" not in written
    whole = whole and (written["low"], written["high"]) != (0, 1)
    return Int(**written) if whole and not isinstance(usual, Float) else Float(**written)


def described(dimension: Dimension) -> str:
    """As the results show it, in the notation that `--param` reads.

    >>> described(Float(0.1, 1000, log=True)), described(Choice((2, None)))
    ('0.1..1000:log', '[2, null]')
    """
    if isinstance(dimension, Choice):
        return json.dumps(list(dimension.values), ensure_ascii=False, default=str)
    return f"{dimension.low:g}..{dimension.high:g}" + ":log" * dimension.log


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
