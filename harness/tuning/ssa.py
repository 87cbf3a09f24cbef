"""The sparrow search algorithm (Xue and Shen 2020)."""

from collections.abc import Generator

import numpy as np

from harness.tuning.tuner import Problem, Search, Tuner


def sparrow_search(
    problem: Problem, producers: float = 0.2, scouts: float = 0.2, safety: float = 0.8
) -> Search:
    """`producers` and `scouts` are shares of the flock; the defaults are the authors'."""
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


SSA = Tuner("ssa", sparrow_search, "sparrow search")
