"""The tuner contract: ask for a batch of points, be told their losses."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from harness.tuning.external import Minimiser, OptunaSearch, name_of, search_from
from harness.tuning.space import Batch, Problem

__all__ = ["Batch", "Problem", "Tuner", "check_name", "tuner_from"]


@dataclass(frozen=True)
class Tuner:
    """A named optimiser. The harness counts its evaluations, and stops it at the budget.

    `search(problem)` is an endless generator: `losses = yield batch`. It may also be a mealpy
    optimiser, an Optuna sampler, or a function such as `f(objective, bounds)`.
    """

    name: str
    search: Any  # None tunes nothing
    summary: str = ""
    family: Literal["metaheuristic", "optuna", "random", "untuned"] = "metaheuristic"

    def __post_init__(self) -> None:
        check_name("tuner", self.name)
        if self.search is not None:
            object.__setattr__(self, "search", search_from(self.search))
        if isinstance(self.search, OptunaSearch):
            object.__setattr__(self, "family", "optuna")

    def minimise(self, problem: Problem, objective: Callable[[Any], np.ndarray]) -> Any:
        """Spend exactly the budget, and return the best position or parameters met."""
        left, best, best_loss = problem.budget, None, np.inf

        def evaluate(batch: Batch) -> np.ndarray:
            nonlocal left, best, best_loss
            if len(batch := batch[:left]):
                losses = np.fmin(objective(batch), np.inf, dtype=float)  # NaN counts as infinite
                if losses[at := losses.argmin()] < best_loss or best is None:
                    best, best_loss = batch[at].copy(), losses[at]
                if left := left - len(batch):
                    return losses
            raise _Finished

        self._drive(problem, evaluate)
        if left:
            raise RuntimeError(f"tuner {self.name!r} stopped with {left} evaluations left")
        return best

    def warm_up(self, problem: Problem) -> None:
        """Run up to the first batch, which imports the optimiser's library."""

        def stop(batch: Batch) -> np.ndarray:
            raise _Finished

        self._drive(problem, stop)

    def _drive(self, problem: Problem, evaluate: Callable[[Batch], np.ndarray]) -> None:
        with suppress(_Finished, StopIteration):
            if isinstance(self.search, Minimiser):
                self.search.run(problem, evaluate)
            else:
                batch = next(search := self.search(problem))
                while True:
                    batch = search.send(evaluate(batch))


class _Finished(BaseException):
    """Ends a search. It is no `Exception`, so that an optimiser's own handlers let it pass."""


def check_name(kind: str, name: str) -> None:
    if not name or name != name.lower() or set(name) & set("+, /\\"):
        raise ValueError(f"{kind} name {name!r} must be lower case, without + , / or spaces")


def tuner_from(item: Any) -> Tuner:
    """A tuner for what a user hands over in place of a name."""
    return item if isinstance(item, Tuner) else Tuner(name_of(item), search_from(item))
