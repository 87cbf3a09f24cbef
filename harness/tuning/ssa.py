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
    rounds = max((problem.budget - size) / (size + watching), 1)
    rank = np.arange(1, size + 1)[:, None]
    flock = problem.sample(size)
    loss = yield flock.copy()

    def move(birds: np.ndarray, to: np.ndarray) -> Generator[np.ndarray, np.ndarray, None]:
        """Evaluate the moves, and keep those that are better."""
        to = problem.clip(to)
        found = yield to
        better = found < loss[birds]
        flock[birds[better]], loss[birds[better]] = to[better], found[better]

    while True:
        order = np.argsort(loss, kind="stable")
        worst = flock[order[-1]].copy()

        birds, i = order[:leading], rank[:leading]
        if rng.random() < safety:
            to = flock[birds] * np.exp(-i / ((1 - rng.random(i.shape)) * rounds))
        else:
            to = flock[birds] + rng.standard_normal(i.shape)
        yield from move(birds, to)

        birds, i = order[leading:], rank[leading:]
        x, leader = flock[birds], flock[loss.argmin()]
        starving = rng.standard_normal(i.shape) * np.exp((worst - x) / i**2)
        signs = 2 * rng.integers(2, size=x.shape) - 1
        following = leader + (signs * np.abs(x - leader)).mean(axis=1, keepdims=True)
        yield from move(birds, np.where(i > size / 2, starving, following))

        birds = rng.permutation(size)[:watching]
        x, f, best = flock[birds], loss[birds, None], flock[loss.argmin()]
        closing_in = best + rng.standard_normal(x.shape) * np.abs(x - best)
        gap = loss.min() - loss.max() if np.isfinite(loss).all() else -1.0
        fleeing = x + rng.uniform(-1, 1, f.shape) * np.abs(x - worst) / (gap + 1e-50)
        yield from move(birds, np.where(f > loss.min(), closing_in, fleeing))


SSA = Tuner("ssa", sparrow_search, "sparrow search")
