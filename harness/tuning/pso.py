"""Particle swarm optimisation, with Clerc and Kennedy's (2002) constriction coefficients."""

import numpy as np

from harness.tuning.tuner import Problem, Search, Tuner

INERTIA, PULL = 0.7298, 1.49618
TOP_SPEED = 0.25  # as a share of the box's width


def particle_swarm(problem: Problem) -> Search:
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


PSO = Tuner("pso", particle_swarm, "particle swarm optimisation")
