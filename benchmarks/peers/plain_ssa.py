"""Seconds per evaluation of mealpy's SSA on a numpy network. Usage: ROWS FEATURES HIDDEN"""

import sys
import time

import numpy as np
from mealpy import SSA, FloatVar

rows, features, hidden = map(int, sys.argv[1:])
rng = np.random.default_rng(0)
X, y = rng.normal(size=(rows, features)), rng.normal(size=rows)
cuts = np.cumsum([features * hidden, hidden, hidden])
calls = 0


def loss(weights: np.ndarray) -> float:
    global calls
    calls += 1
    matrix, bias, output, offset = np.split(weights, cuts)
    return np.mean(
        (np.tanh(X @ matrix.reshape(features, hidden) + bias) @ output + offset - y) ** 2
    )


def timed() -> float:
    bound, before = np.full(cuts[-1] + 1, 3.0), calls
    problem = {"obj_func": loss, "bounds": FloatVar(-bound, bound), "minmax": "min", "log_to": None}
    started = time.perf_counter()
    SSA.OriginalSSA(epoch=50, pop_size=30, ST=0.6, PD=0.7, SD=0.2).solve(problem, seed=0)
    return (time.perf_counter() - started) / (calls - before)


print(min(timed() for _ in range(5)))
