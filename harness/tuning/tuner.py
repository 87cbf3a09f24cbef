"""The tuner contract: ask for a batch of points, be told their losses."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from harness.errors import InputError
from harness.tuning.space import Params, Space, point_at

# A batch is positions in the problem's box, one per row; or a list of ready parameters.
Batch = np.ndarray | list[Params]
Search = Generator[Any, np.ndarray, None]
BOX_WIDTH = 6.0  # the scale that swarm equations with unit-normal steps were written for


@dataclass(frozen=True)
class Problem:
    """Minimise something over the box from `lower` to `upper`, in `budget` evaluations."""

    lower: np.ndarray
    upper: np.ndarray
    budget: int
    rng: np.random.Generator
    space: Space | None = None  # what the box encodes; None for a network's weights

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


@dataclass(frozen=True)
class Tuner:
    """`search(problem)` is an endless generator: `losses = yield batch`.

    The harness counts the evaluations, and stops it when the budget is spent.
    """

    name: str
    search: Callable[[Problem], Search] | None  # None tunes nothing
    summary: str = ""
    family: Literal["metaheuristic", "optuna", "random", "untuned"] = "metaheuristic"

    def __post_init__(self) -> None:
        check_name("tuner", self.name)

    def minimise(self, problem: Problem, objective: Callable[[Any], np.ndarray]) -> Any:
        """Spend exactly the budget, and return the best position or parameters met."""
        assert self.search is not None
        search, left = self.search(problem), problem.budget
        best, best_loss = None, np.inf
        batch: Any = next(search, ())
        while True:
            if not len(batch):
                raise RuntimeError(f"tuner {self.name!r} stopped with {left} evaluations left")
            batch = batch[:left]
            losses = np.fmin(objective(batch), np.inf, dtype=float)  # NaN counts as infinite
            if losses[at := losses.argmin()] < best_loss or best is None:
                best, best_loss = batch[at].copy(), losses[at]
            left -= len(batch)
            if not left:
                return best
            try:
                batch = search.send(losses)
            except StopIteration:
                batch = ()


def check_name(kind: str, name: str) -> None:
    if not name or name != name.lower() or set(name) & set("+, /\\"):
        raise ValueError(f"{kind} name {name!r} must be lower case, without + , / or spaces")


def tuner_from(item: Any) -> Tuner:
    """A tuner for what a user hands over in place of a name."""
    if isinstance(item, Tuner):
        return item
    raise InputError(f"{item!r} is not a tuner. Give a name or a harness.Tuner.")
