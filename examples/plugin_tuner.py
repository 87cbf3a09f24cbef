"""Adds the tuner `jaya`. Run with: --plugin examples/plugin_tuner.py --models svr+jaya"""

from collections.abc import Generator

import numpy as np

from harness import Problem, Tuner


def jaya_search(problem: Problem) -> Generator[np.ndarray, np.ndarray, None]:
    """Rao's Jaya algorithm: every point moves towards the best one and away from the worst."""
    points = problem.sample(problem.population)
    losses = yield points
    while True:
        best, worst = points[losses.argmin()], points[losses.argmax()]
        towards, away = problem.rng.random((2, *points.shape))
        step = towards * (best - np.abs(points)) - away * (worst - np.abs(points))
        moved = problem.clip(points + step)
        found = yield moved
        points = np.where((found < losses)[:, None], moved, points)
        losses = np.minimum(found, losses)


jaya = Tuner("jaya", jaya_search, "the Jaya algorithm")
