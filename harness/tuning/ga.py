"""A real-coded genetic algorithm: tournaments, blend crossover, Gaussian mutation, elitism."""

import numpy as np

from harness.tuning.tuner import Problem, Search, Tuner

CROSSOVER_RATE = 0.9
BLEND = 0.5  # how far beyond its parents a child's gene may fall (BLX-α)
MUTATION_STEP = 0.1  # as a share of the box's width


def genetic_algorithm(problem: Problem) -> Search:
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


GA = Tuner("ga", genetic_algorithm, "genetic algorithm")
