"""Other people's optimisers as searches: Optuna's samplers, mealpy, and plain functions."""

import inspect
import io
import random
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import cloudpickle
import numpy as np

from harness.errors import InputError
from harness.messages import Message
from harness.tuning.space import Choice, Dimension, Float, Int, Problem, Search, Space

Objective = Callable[[Any], Any]
FAILED = 1e30  # the loss of a point with no score: many optimisers cannot work with infinity
BOX_ARGUMENTS = {"bounds", "lower", "lb", "x0"}
SEED_ARGUMENTS = ("rng", "seed", "random_state")
MEALPY_POPULATION = 10  # the fewest that most of its optimisers accept


def search_from(item: Any) -> Any:
    """What `Tuner.minimise` can run: a function that gives a generator, or a `Minimiser`."""
    if isinstance(item, Minimiser | OptunaSearch):
        return item
    if _inherits(item, "optuna", "BaseSampler"):
        _Pickler(pickled := io.BytesIO()).dump(item)  # every search starts from a copy
        return OptunaSearch(partial(_seeded_sampler, pickled.getvalue()))
    if _inherits(item, "mealpy", "Optimizer"):
        return Minimiser(partial(_solve_with_mealpy, item))
    if not callable(item):
        raise InputError(
            f"{item!r} is not a tuner. Give a name, a harness.Tuner, a mealpy optimiser, an "
            "Optuna sampler, or a function f(objective, bounds)."
        )
    signature = inspect.signature(item)
    if inspect.isgeneratorfunction(item):
        return item
    if not BOX_ARGUMENTS & signature.parameters.keys():
        with suppress(TypeError):
            signature.bind("problem")
            return item
    return Minimiser(partial(_call_function, item))


def name_of(item: Any) -> str:
    """Such as `optuna-tpe`, `mealpy-woa` or `dual_annealing`."""
    while isinstance(item, partial):
        item = item.func
    name = getattr(item, "__name__", type(item).__name__).replace("<lambda>", "function")
    if _inherits(item, "optuna", "BaseSampler"):
        name = "optuna-" + name.removesuffix("Sampler")
    elif _inherits(item, "mealpy", "Optimizer"):
        name = "mealpy-" + name.removeprefix("Original")
    return re.sub(r"[^\w-]+", "-", name.lower())


def _inherits(item: Any, package: str, name: str) -> bool:
    """For a class or an instance, without importing the package."""
    classes = (item if isinstance(item, type) else type(item)).__mro__
    return any(c.__name__ == name and c.__module__.startswith(f"{package}.") for c in classes)


@dataclass(frozen=True)
class OptunaSearch:
    """A search by Optuna. `sampler(problem, seed)` makes a fresh sampler."""

    sampler: Callable[[Problem, int], Any]

    def __call__(self, problem: Problem) -> Search:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)  # searches run in workers only
        space: Space = problem.space or {
            str(at): Float(low, high)
            for at, (low, high) in enumerate(zip(problem.lower, problem.upper, strict=True))
        }
        asked = {name: _distribution(optuna.distributions, space[name]) for name in space}
        study = optuna.create_study(sampler=self.sampler(problem, _seed(problem)))
        while True:
            trial = study.ask(asked)
            drawn = trial.params
            point = {name: _value(space[name], drawn[name]) for name in space}
            (loss,) = yield [point] if problem.space else np.array([list(point.values())])
            study.tell(trial, float(loss))


def _distribution(distributions: Any, dimension: Dimension) -> Any:
    """Choices and grids are searched by their index."""
    if isinstance(dimension, Choice):
        return distributions.CategoricalDistribution(tuple(range(len(dimension.values))))
    if isinstance(dimension, Int):
        return distributions.IntDistribution(dimension.low, dimension.high, log=dimension.log)
    if dimension.grid:
        return distributions.IntDistribution(0, dimension.grid - 1)
    return distributions.FloatDistribution(dimension.low, dimension.high, log=dimension.log)


def _value(dimension: Dimension, drawn: Any) -> Any:
    if isinstance(dimension, Choice):
        return dimension.values[drawn]
    if isinstance(dimension, Float) and dimension.grid:
        return dimension.at((drawn + 0.5) / dimension.grid)
    return drawn


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, part: Any) -> Any:
        """Some samplers hold a lock, which cannot be copied. A copy gets a new one."""
        is_lock = isinstance(part, type(threading.Lock()))
        return (threading.Lock, ()) if is_lock else super().reducer_override(part)


def _seeded_sampler(pickled: bytes, problem: Problem, seed: int) -> Any:
    """A seed that the user gave is kept. Optuna has no call that seeds a sampler afterwards."""
    sampler, first, second = (cloudpickle.loads(pickled) for _ in range(3))
    if isinstance(sampler, type):
        return sampler(seed=seed) if "seed" in inspect.signature(sampler).parameters else sampler()
    for at, (own, a, b) in enumerate(zip(*map(_generators, (sampler, first, second)), strict=True)):
        if a.random() != b.random():  # two copies agree only if there was a seed
            own.seed(seed + at)
    return sampler


def _generators(sampler: Any) -> Iterator[np.random.RandomState]:
    for part in vars(sampler).values():
        if _inherits(part, "optuna", "BaseSampler"):
            yield from _generators(part)
        elif isinstance(generator := getattr(part, "rng", None), np.random.RandomState):
            yield generator


@dataclass(frozen=True)
class Minimiser:
    """An optimiser that calls the objective itself: `solve(objective, problem, seed)`."""

    solve: Callable[[Objective, Problem, int], object]

    def run(self, problem: Problem, evaluate: Objective) -> None:
        """Start it again whenever it ends, until `evaluate` raises or it evaluates nothing."""
        centre, called = (problem.lower + problem.upper) / 2, True

        def objective(x: Any) -> Any:
            nonlocal called
            called, positions = True, np.array(x, float, ndmin=2)
            positions = problem.clip(np.where(np.isnan(positions), centre, positions))
            losses = np.minimum(evaluate(positions), FAILED)
            return losses if np.ndim(x) > 1 else float(losses[0])

        with ExitStack() as restore:  # it may draw on the global generators
            restore.callback(random.setstate, random.getstate())
            restore.callback(np.random.set_state, np.random.get_state())
            while called:
                called, seed = False, _seed(problem)
                random.seed(seed)
                np.random.seed(seed)
                self.solve(objective, problem, seed)


def _call_function(function: Any, objective: Objective, problem: Problem, seed: int) -> None:
    """The objective comes first. The other arguments are known by their names."""
    _, *others = inspect.signature(function).parameters.values()
    bounds = list(zip(problem.lower.tolist(), problem.upper.tolist(), strict=True))
    offered: dict[str, Any] = {
        "bounds": bounds,
        **dict.fromkeys(("lower", "lb", "low"), problem.lower.copy()),
        **dict.fromkeys(("upper", "ub", "high"), problem.upper.copy()),
        **dict.fromkeys(("budget", "max_evals", "n_calls"), problem.budget),
        "dim": len(bounds),
        "x0": problem.sample(1)[0],
    }
    chosen = getattr(function, "keywords", {})  # what a `partial` has fixed
    seeds = [each.name for each in others if each.name in SEED_ARGUMENTS]
    if seeds and not chosen.keys() & set(seeds):
        offered[seeds[0]] = np.random.default_rng(seed) if seeds[0] == "rng" else seed
    keywords = {p.name: offered[p.name] for p in others if p.name in offered.keys() - chosen.keys()}
    unknown = [
        each.name
        for each in others
        if each.default is each.empty
        and each.name not in keywords
        and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    if not BOX_ARGUMENTS & keywords.keys() and len(unknown) in (1, 2):
        box = [bounds] if len(unknown) == 1 else [offered["lower"], offered["upper"]]
        keywords, unknown = keywords | dict(zip(unknown, box, strict=True)), []
    if unknown:
        raise InputError(
            f"The tuner {name_of(function)} needs a value for {unknown[0]!r}. Give it one with "
            "functools.partial, or wrap it in a function f(objective, bounds)."
        )
    function(objective, **keywords)


def _solve_with_mealpy(given: Any, objective: Objective, problem: Problem, seed: int) -> None:
    from mealpy import FloatVar

    optimiser = _sized_for(given() if isinstance(given, type) else deepcopy(given), problem)
    if optimiser.pop_size >= problem.budget:
        problem.notes.add(
            Message(
                "The optimiser's population of {size} used the whole budget of {budget} trials, so "
                "the search was random. Give a larger budget or a smaller population.",
                size=optimiser.pop_size,
                budget=problem.budget,
            )
        )
    bounds = FloatVar(lb=problem.lower, ub=problem.upper)
    # Without `_n_objs`, mealpy spends one trial to count the objectives.
    task = {"obj_func": objective, "bounds": bounds, "log_to": None, "_n_objs": 1}
    optimiser.solve(task | {"minmax": "min", "obj_weights": np.ones(1)}, seed=seed)


def _sized_for(optimiser: Any, problem: Problem) -> Any:
    """mealpy's default of 100 agents for 10,000 epochs would spend a budget on its first step."""
    usual = inspect.signature(type(optimiser)).parameters
    if "pop_size" in usual and optimiser.pop_size == usual["pop_size"].default:
        own = {name: getattr(optimiser, name) for name in usual if hasattr(optimiser, name)}
        if optimiser.pop_size > problem.budget / 5:
            size = min(max(problem.population, MEALPY_POPULATION), optimiser.pop_size)
            with suppress(ValueError, TypeError):  # its other settings need the larger population
                optimiser = type(optimiser)(**own | {"pop_size": size})
    # Its steps shrink with the epochs, so these must end where the budget does.
    optimiser.epoch = min(optimiser.epoch, max(-(-problem.budget // optimiser.pop_size) - 1, 2))
    return optimiser


def _seed(problem: Problem) -> int:
    return int(problem.rng.integers(2**31))
