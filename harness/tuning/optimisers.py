"""The built-in tuners. Each one serves hyper-parameters and network weights alike."""

from collections.abc import Generator
from itertools import count
from typing import Any

import numpy as np

from harness.messages import Message
from harness.tuning.external import OptunaSearch
from harness.tuning.space import Problem, Search
from harness.tuning.tuner import Tuner

STARTUP_TRIALS = 10  # random ones, before an Optuna sampler's model takes over
CROSSOVER_RATE = 0.9  # of the genetic algorithm and of differential evolution
BLEND = 0.5  # how far beyond its parents a child's gene may fall (BLX-α)
MUTATION_STEP = 0.1  # as a share of the box's width
DIFFERENTIAL_WEIGHT = 0.5
INERTIA, PULL = 0.7298, 1.49618
TOP_SPEED = 0.25  # as a share of the box's width


def random_search(problem: Problem) -> Search:
    while True:
        yield problem.sample(problem.population)


def genetic_algorithm(problem: Problem) -> Search:
    """Real-coded, with tournaments, blend crossover, Gaussian mutation and elitism."""
    rng, size = problem.rng, problem.population
    step = MUTATION_STEP * (problem.upper - problem.lower)
    population = problem.sample(size)
    loss = yield population
    while True:
        first, second = rng.integers(size, size=(2, 2, size))
        mother, father = population[np.where(loss[first] <= loss[second], first, second)]
        blend = rng.uniform(-BLEND, 1 + BLEND, mother.shape)
        children = mother + (rng.random((size, 1)) < CROSSOVER_RATE) * blend * (father - mother)
        mutated = rng.random(children.shape) < 1 / len(step)
        children = problem.clip(children + mutated * rng.normal(0, step, children.shape))
        loss = np.concatenate([loss, (yield children)])
        survivors = np.argsort(loss, kind="stable")[:size]
        population, loss = np.vstack([population, children])[survivors], loss[survivors]


def differential_evolution(problem: Problem) -> Search:
    """Storn and Price (1997), DE/rand/1/bin: a child replaces its parent if it is no worse."""
    rng, size = problem.rng, problem.population
    population = problem.sample(size)
    loss = yield population.copy()
    while True:
        others = (rng.random((size, size)) + np.eye(size)).argsort(axis=1)[:, :3]  # never itself
        base, plus, minus = population[others.T]
        crossed = rng.random(population.shape) < CROSSOVER_RATE
        crossed[np.arange(size), rng.integers(len(problem.lower), size=size)] = True
        mutants = base + DIFFERENTIAL_WEIGHT * (plus - minus)
        children = problem.clip(np.where(crossed, mutants, population))
        found = yield children
        kept = found <= loss
        population[kept], loss[kept] = children[kept], found[kept]


def particle_swarm(problem: Problem) -> Search:
    """With Clerc and Kennedy's (2002) constriction coefficients."""
    top_speed = TOP_SPEED * (problem.upper - problem.lower)
    position = problem.sample(problem.population)
    velocity = problem.rng.uniform(-top_speed, top_speed, position.shape)
    best, best_loss = position.copy(), (yield position)
    while True:
        own, social = PULL * problem.rng.random((2, *position.shape))
        pull = own * (best - position) + social * (best[best_loss.argmin()] - position)
        velocity = np.clip(INERTIA * velocity + pull, -top_speed, top_speed)
        moved = problem.clip(position + velocity)
        position, velocity = moved, moved - position  # a wall absorbs the excess
        loss = yield position
        better = loss < best_loss
        best[better], best_loss[better] = position[better], loss[better]


def grey_wolves(problem: Problem) -> Search:
    """Mirjalili, Mirjalili and Lewis (2014): every wolf moves towards the three best finds."""
    pack = problem.sample(problem.population)
    leaders, leader_losses = pack[:0], np.empty(0)
    for iteration in count():
        losses = np.concatenate([leader_losses, (yield pack)])
        best = np.argsort(losses, kind="stable")[:3]
        leaders, leader_losses = np.vstack([leaders, pack])[best], losses[best]
        A, C = _encircling(problem, iteration, (3, *pack.shape))
        prey = leaders[:, None]
        pack = problem.clip((prey - A * np.abs(C * prey - pack)).mean(axis=0))


def whales(problem: Problem) -> Search:
    """Mirjalili and Lewis (2016): each whale encircles its prey, or spirals towards the best find.

    The prey is the best find, or a random whale while |A| is 1 or more.
    """
    rng, size = problem.rng, problem.population
    pod = problem.sample(size)
    best, best_loss = pod[0], np.inf
    for iteration in count():
        loss = yield pod
        if loss.min() < best_loss:
            best, best_loss = pod[loss.argmin()], loss.min()
        A, C = _encircling(problem, iteration, (size, 1))
        prey = np.where(np.abs(A) < 1, best, pod[rng.integers(size, size=size)])
        turn = rng.uniform(-1, 1, (size, 1))
        spiral = np.abs(best - pod) * np.exp(turn) * np.cos(2 * np.pi * turn) + best
        encircled = prey - A * np.abs(C * prey - pod)
        pod = problem.clip(np.where(rng.random((size, 1)) < 0.5, encircled, spiral))


def _encircling(problem: Problem, iteration: int, shape: tuple[int, ...]) -> tuple[Any, Any]:
    """The coefficients A and C of both papers. A's range, ±a, falls from 2 to 0 over the budget."""
    a = 2 * (1 - iteration / problem.iterations)
    first, second = problem.rng.random((2, *shape))
    return a * (2 * first - 1), 2 * second


def sparrow_search(
    problem: Problem, producers: float = 0.2, scouts: float = 0.2, safety: float = 0.8
) -> Search:
    """Xue and Shen (2020), with their defaults. `producers` and `scouts` are shares."""
    rng, size = problem.rng, problem.population
    leading = min(max(round(producers * size), 1), size - 1)
    watching = max(round(scouts * size), 1)
    fed = max(size // 2 - leading, 0)
    rounds = max((problem.budget - size) / (size + watching), 1)
    rank = np.arange(1.0, size + 1)[:, None]
    flock = problem.sample(size)
    loss = yield flock.copy()

    def move(birds: np.ndarray, to: np.ndarray) -> Generator[np.ndarray, np.ndarray, None]:
        """Evaluate the moves, and keep those that are better."""
        to = problem.clip(to)
        found = yield to
        better = (found < loss[birds]).nonzero()[0]
        if len(better):
            flock[birds[better]], loss[birds[better]] = to[better], found[better]

    while True:
        order = loss.argsort(kind="stable")
        worst = flock[order[-1]].copy()

        birds, i = order[:leading], rank[:leading]
        if rng.random() < safety:
            to = flock[birds] * np.exp(-i / ((1 - rng.random(i.shape)) * rounds))
        else:
            to = flock[birds] + rng.standard_normal(i.shape)
        yield from move(birds, to)

        birds, i = order[leading:], rank[leading:]
        x, leader = flock[birds], flock[loss.argmin()]
        to = rng.standard_normal(i.shape) * np.exp((worst - x) / i**2)  # the starving fly off
        signs = rng.integers(2, size=x.shape)[:fed]
        if fed:  # the better half of the flock follows the best producer
            steps = (2 * signs - 1) * np.abs(x[:fed] - leader)
            to[:fed] = leader + steps.mean(axis=1, keepdims=True)
        yield from move(birds, to)

        birds, first = rng.permutation(size)[:watching], loss.argmin()
        x, best = flock[birds], flock[first]
        to = best + rng.standard_normal(x.shape) * np.abs(x - best)
        sideways, safe = rng.uniform(-1, 1, (watching, 1)), loss[birds] == loss[first]
        if safe.any():  # a scout at the best place moves by its distance from the worst
            gap = loss[first] - loss.max() if np.isfinite(loss).all() else -1.0
            to[safe] = (x + sideways * np.abs(x - worst) / (gap + 1e-50))[safe]
        yield from move(birds, to)


def _tpe(problem: Problem, seed: int) -> Any:
    from optuna.samplers import TPESampler

    return TPESampler(
        seed=seed,
        n_startup_trials=STARTUP_TRIALS,
        n_ei_candidates=24,
        multivariate=True,
        constant_liar=False,
    )


def _cmaes(problem: Problem, seed: int) -> Any:
    from optuna.samplers import CmaEsSampler

    return CmaEsSampler(seed=seed, popsize=problem.population)


def _gp(problem: Problem, seed: int) -> Any:
    from optuna.samplers import GPSampler

    return GPSampler(seed=seed, n_startup_trials=STARTUP_TRIALS, deterministic_objective=False)


NONE = Tuner("none", None, Message("the model's defaults"), "untuned")
RANDOM = Tuner("random", random_search, Message("uniform random search"), "random")
TPE = Tuner("tpe", OptunaSearch(_tpe), Message("tree-structured Parzen estimator"))
CMAES = Tuner("cmaes", OptunaSearch(_cmaes), Message("covariance matrix adaptation"))
GP = Tuner("gp", OptunaSearch(_gp), Message("Gaussian-process Bayesian optimisation"))
GA = Tuner("ga", genetic_algorithm, Message("genetic algorithm"))
DE = Tuner("de", differential_evolution, Message("differential evolution"))
PSO = Tuner("pso", particle_swarm, Message("particle swarm optimisation"))
GWO = Tuner("gwo", grey_wolves, Message("grey wolf optimiser"))
WOA = Tuner("woa", whales, Message("whale optimisation algorithm"))
SSA = Tuner("ssa", sparrow_search, Message("sparrow search"))
