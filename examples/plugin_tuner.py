"""Adds the tuner `gwo`. Run with: --plugin examples/plugin_tuner.py --models svr+gwo"""

from collections.abc import Generator
from itertools import count

import numpy as np

from harness import Problem, Tuner


def grey_wolves(problem: Problem) -> Generator[np.ndarray, np.ndarray, None]:
    """Mirjalili, Mirjalili and Lewis (2014): the pack closes in on its three best finds."""
    pack = problem.sample(problem.population)
    leaders, leader_losses = pack[:0], np.empty(0)
    for iteration in count():
        losses = np.concatenate([leader_losses, (yield pack)])
        best = np.argsort(losses, kind="stable")[:3]
        leaders, leader_losses = np.vstack([leaders, pack])[best], losses[best]
        reach = 2 * (1 - iteration / problem.iterations)
        stride, emphasis = problem.rng.random((2, 3, *pack.shape))
        distance = np.abs(2 * emphasis * leaders[:, None] - pack)
        pack = problem.clip((leaders[:, None] - reach * (2 * stride - 1) * distance).mean(axis=0))


gwo = Tuner("gwo", grey_wolves, "grey wolf optimiser")
