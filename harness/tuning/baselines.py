"""The two tuners that every other one has to beat."""

from harness.tuning.tuner import Problem, Search, Tuner


def random_search(problem: Problem) -> Search:
    while True:
        yield problem.sample(problem.population)


NONE = Tuner("none", None, "the model's defaults", "untuned")
RANDOM = Tuner("random", random_search, "uniform random search", "random")
