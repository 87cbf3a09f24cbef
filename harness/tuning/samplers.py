"""Optuna's samplers behind the tuner contract."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from harness.tuning.space import Choice, Dimension, Float, Int, Space
from harness.tuning.tuner import Problem, Search, Tuner

STARTUP_TRIALS = 10  # random ones, before the sampler's model takes over


def _tpe(samplers: Any, seed: int, problem: Problem) -> Any:
    return samplers.TPESampler(
        seed=seed,
        n_startup_trials=STARTUP_TRIALS,
        n_ei_candidates=24,
        multivariate=True,
        constant_liar=False,
    )


def _cmaes(samplers: Any, seed: int, problem: Problem) -> Any:
    return samplers.CmaEsSampler(seed=seed, popsize=problem.population)


def _gp(samplers: Any, seed: int, problem: Problem) -> Any:
    return samplers.GPSampler(
        seed=seed, n_startup_trials=STARTUP_TRIALS, deterministic_objective=False
    )


def optuna_search(make_sampler: Callable[[Any, int, Problem], Any], problem: Problem) -> Search:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)  # searches run in workers only
    space: Space = problem.space or {
        str(at): Float(low, high)
        for at, (low, high) in enumerate(zip(problem.lower, problem.upper, strict=True))
    }
    asked = {name: _distribution(optuna.distributions, space[name]) for name in space}
    sampler = make_sampler(optuna.samplers, int(problem.rng.integers(2**31)), problem)
    study = optuna.create_study(sampler=sampler)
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


TPE = Tuner("tpe", partial(optuna_search, _tpe), "tree-structured Parzen estimator", "optuna")
CMAES = Tuner("cmaes", partial(optuna_search, _cmaes), "covariance matrix adaptation", "optuna")
GP = Tuner("gp", partial(optuna_search, _gp), "Gaussian-process Bayesian optimisation", "optuna")
