import math
import random
from functools import partial

import numpy as np
import optuna
import pytest
from mealpy import GWO, PSO, SSA, WOA
from scipy import optimize
from support import ROOT, bench, yearly

from harness import Choice, Float, InputError, Int, Problem, Tuner
from harness.models.registry import Registry
from harness.tuning.tuner import tuner_from

PLUGIN = ROOT / "examples" / "plugin_tuner.py"
TUNERS = Registry.load([PLUGIN]).tuners
SEARCHING = [name for name, tuner in TUNERS.items() if tuner.search]
SPACE = {
    "rate": Float(0.01, 0.3, log=True, grid=6),
    "c": Float(0.1, 1000, log=True),
    "k": Int(1, 8),
    "kind": Choice(("a", None, 3)),
}


def sphere(x):
    return (x**2).sum(axis=1)


def rastrigin(x):
    return (x**2 - 10 * np.cos(2 * np.pi * x) + 10).sum(axis=1)


def searched(tuner, budget, seed):
    problem, seen = Problem.over(SPACE, budget, seed), []

    def objective(batch):
        seen.extend(points := problem.points(batch))
        return [np.nan if p["k"] == 8 else abs(np.log(p["c"])) + p["k"] for p in points]

    (TUNERS[tuner] if isinstance(tuner, str) else tuner).minimise(problem, objective)
    return seen


@pytest.mark.parametrize("name", SEARCHING)
def test_a_tuner_spends_its_budget_inside_the_space_and_repeats_itself(name):
    budget = 12 if name == "gp" else 37
    points = searched(name, budget, seed=1)
    assert len(points) == budget
    assert len(searched(name, 1, seed=1)) == 1
    assert points == searched(name, budget, seed=1)
    assert points[:8] != searched(name, 8, seed=2)
    for point in points:
        assert point["rate"] in (0.01, 0.0197, 0.039, 0.077, 0.152, 0.3)
        assert 0.1 <= point["c"] <= 1000
        assert point["k"] in range(1, 9)
        assert point["kind"] in ("a", None, 3)


@pytest.mark.parametrize("function", [sphere, rastrigin])
@pytest.mark.parametrize("name", ["pso", "ssa", "ga", "gwo", "woa", "de", "jaya"])
def test_metaheuristics_beat_random_search_on_shifted_functions(name, function):
    def best(tuner, seed):
        rng = np.random.default_rng(seed)
        shift, bound = rng.uniform(-3, 3, 4), np.full(4, 5.0)
        found = tuner.minimise(Problem(-bound, bound, 1500, rng), lambda x: function(x - shift))
        return function(found[None] - shift)[0]

    ours, chance = ([best(TUNERS[each], seed) for seed in range(15)] for each in (name, "random"))
    assert np.median(ours) < 0.8 * np.median(chance)


def test_a_tuner_that_gives_up_early_is_an_error():
    def once(problem):
        yield problem.sample(2)

    with pytest.raises(RuntimeError, match="3 evaluations left"):
        Tuner("once", once).minimise(Problem.over(SPACE, 5, 0), lambda batch: np.ones(len(batch)))


def test_any_tuner_drives_any_model_and_the_best_trial_is_refitted():
    results = bench(
        yearly(), "xgboost+ssa,knn+jaya,svr+pso,pso-svr", budget=9, folds=2, plugins=PLUGIN
    )
    assert (results.trials.groupby(["model", "fold"]).size() == 9).all()
    best = results.trials.query("model == 'pso-svr' and fold == 1").sort_values("loss").iloc[0]
    assert (
        repr(float(best["C"]))
        in results.tables["folds"].query("model == 'pso-svr'")["params"].iloc[1]
    )
    mae = results.leaderboard.set_index("model")["mae"]
    assert mae["pso-svr"] == mae["svr+pso"]


# The papers' equations, one number at a time, on the random numbers that the tuner drew.


class Recorder:
    def __init__(self, seed):
        self.rng, self.drawn = np.random.default_rng(seed), []

    def __getattr__(self, name):
        def draw(*args, **options):
            self.drawn.append(getattr(self.rng, name)(*args, **options))
            return self.drawn[-1]

        return draw


N, D, BOUND = 10, 3, 50.0


def started(name, seed):
    """A search of 10 agents for 50 evaluations, its first positions, and a step function."""
    problem = Problem(np.full(D, -BOUND), np.full(D, BOUND), 50, Recorder(seed))
    search = TUNERS[name].search(problem)

    def step(batch):
        problem.rng.drawn.clear()
        return search.send(loss_of(batch)).copy(), list(problem.rng.drawn)

    return next(search).copy(), step


def loss_of(x):
    return sphere(np.atleast_2d(x) - 7)


def boxed(x):
    return pytest.approx(np.clip(x, -BOUND, BOUND))


def test_grey_wolves_follow_their_equations():
    pack, step = started("gwo", 0)
    seen = []
    for t in range(4):
        seen = sorted([*seen, *pack], key=lambda x: loss_of(x)[0])
        moved, ((r1, r2),) = step(pack)
        a, expected = 2 - 2 * t / 4, np.zeros((N, D))
        for k, i, j in np.ndindex(3, N, D):
            A, C = 2 * a * r1[k, i, j] - a, 2 * r2[k, i, j]
            expected[i, j] += (seen[k][j] - A * abs(C * seen[k][j] - pack[i, j])) / 3
        assert moved == boxed(expected)
        pack = moved


def test_whales_follow_their_equations():
    pod, step = started("woa", 0)
    seen, moves = [], set()
    for t in range(4):
        best = min(seen := [*seen, *pod], key=lambda x: loss_of(x)[0])
        moved, ((r1, r2), other, turns, p) = step(pod)
        a = 2 - 2 * t / 4
        for i, x in enumerate(pod):
            A, C, turn = 2 * a * r1[i, 0] - a, 2 * r2[i, 0], turns[i, 0]
            move = "spiral" if p[i, 0] >= 0.5 else "encircle" if abs(A) < 1 else "explore"
            expected = {
                "spiral": abs(best - x) * math.exp(turn) * math.cos(2 * math.pi * turn) + best,
                "encircle": best - A * abs(C * best - x),
                "explore": pod[other[i]] - A * abs(C * pod[other[i]] - x),
            }
            assert moved[i] == boxed(expected[move])
            moves.add(move)
        pod = moved
    assert len(moves) == 3


def test_differential_evolution_follows_its_equations():
    parents, step = started("de", 0)
    children = parents
    for _ in range(4):
        kept = loss_of(children) <= loss_of(parents)
        parents = np.where(kept[:, None], children, parents)
        children, (order, crossover, forced) = step(children)
        for i, x in enumerate(parents):
            r1, r2, r3 = [k for k in order[i].argsort() if k != i][:3]
            v = parents[r1] + 0.5 * (parents[r2] - parents[r3])
            u = [v[j] if crossover[i, j] <= 0.9 or j == forced[i] else x[j] for j in range(D)]
            assert children[i] == boxed(u)


def test_sparrows_follow_their_equations():
    moves, T = set(), (50 - N) / (N + 2)

    def keep_better(birds, to):
        for bird, x in zip(birds, to, strict=True):
            flock[bird] = min(flock[bird], x, key=lambda x: loss_of(x)[0])

    for seed in range(30):
        flock, step = started("ssa", seed)
        order = loss_of(flock).argsort()
        worst = flock[order[-1]].copy()

        producers, (alarm, drawn) = step(flock)
        for i, x in enumerate(flock[order[:2]], 1):
            q = drawn[i - 1, 0]
            expected = x * math.exp(-i / ((1 - q) * T)) if alarm < 0.8 else x + q
            assert producers[i - 1] == boxed(expected)
            moves.add("safe" if alarm < 0.8 else "alarm")
        keep_better(order[:2], producers)

        leader = flock[loss_of(flock).argmin()]
        scroungers, (Q, signs) = step(producers)
        for at, x in enumerate(flock[order[2:]]):
            i, A = at + 3, np.where(signs[at], 1.0, -1.0)[None]
            follows = leader + abs(x - leader) @ (A.T @ np.linalg.inv(A @ A.T))
            expected = Q[at] * np.exp((worst - x) / i**2) if i > N / 2 else follows
            assert scroungers[at] == boxed(expected)
        keep_better(order[2:], scroungers)

        f = loss_of(flock)
        scouts, (birds, beta, K) = step(scroungers)
        for at, bird in enumerate(birds[:2]):
            x, best = flock[bird], flock[f.argmin()]
            if f[bird] > f.min():
                assert scouts[at] == boxed(best + beta[at] * abs(x - best))
            else:
                assert scouts[at] == boxed(x + K[at] * abs(x - worst) / (f[bird] - f.max()))
            moves.add("edge" if f[bird] > f.min() else "centre")
    assert len(moves) == 4


# Other people's optimisers


def ends_early(objective, box):
    """Draws on both global generators, leaves the box, and hides every error."""
    for _ in range(3):
        try:
            objective([np.random.uniform(low, high) + random.random() for low, high in box])
        except Exception:
            continue


def by_flock(objective, lb, ub, seed):
    assert objective(np.random.default_rng(seed).uniform(lb, ub, (5, len(lb)))).shape == (5,)


OUTSIDERS = {
    "mealpy-woa": WOA.OriginalWOA,
    "mealpy-gwo": GWO.OriginalGWO(),
    "mealpy-pso": PSO.OriginalPSO(epoch=2, pop_size=6),
    "mealpy-devssa": SSA.DevSSA(),
    "optuna-tpe": optuna.samplers.TPESampler(),
    "optuna-cmaes": optuna.samplers.CmaEsSampler(),
    "optuna-nsgaii": optuna.samplers.NSGAIISampler(population_size=5),
    "optuna-random": optuna.samplers.RandomSampler,
    "differential_evolution": partial(optimize.differential_evolution, popsize=2),
    "dual_annealing": optimize.dual_annealing,
    "direct": optimize.direct,
    "minimize": partial(optimize.minimize, method="Nelder-Mead"),
    "function": lambda f, low, high: f(low + (high - low) * np.random.rand(len(low))),
    "ends_early": ends_early,
    "by_flock": by_flock,
}


@pytest.mark.parametrize("name", OUTSIDERS)
def test_an_outside_optimiser_is_named_seeded_and_held_to_the_budget(name):
    tuner, state = tuner_from(OUTSIDERS[name]), np.random.get_state()[1].copy()
    assert tuner.name == name
    family = "optuna" if name.startswith("optuna") else "metaheuristic"
    assert tuner.family == Tuner("mine", OUTSIDERS[name]).family == family
    points = searched(tuner, 37, seed=1)
    assert len(points) == 37 and len(searched(tuner, 1, seed=1)) == 1
    assert points == searched(tuner, 37, seed=1)
    assert name == "direct" or points[:9] != searched(tuner, 9, seed=2)  # DIRECT draws nothing
    assert all(0.1 <= point["c"] <= 1000 for point in points)
    assert (np.random.get_state()[1] == state).all()


@pytest.mark.parametrize("name", ["mealpy-gwo", "mealpy-woa", "differential_evolution"])
def test_an_outside_optimiser_is_told_the_losses(name):
    problem = Problem(np.full(D, -BOUND), np.full(D, BOUND), 400, np.random.default_rng(0))
    assert loss_of(tuner_from(OUTSIDERS[name]).minimise(problem, loss_of)) < 5  # by chance: 70
    assert not problem.notes


def test_the_users_own_seed_and_population_are_kept():
    tuner = tuner_from(optuna.samplers.RandomSampler(seed=3))
    assert searched(tuner, 5, seed=1) == searched(tuner, 5, seed=2)
    problem = Problem.over(SPACE, 30, 0)
    tuner_from(GWO.OriginalGWO(pop_size=50)).minimise(problem, sphere)
    assert "population of 50" in problem.notes.pop()


def test_what_cannot_search_is_refused():
    with pytest.raises(InputError, match="not a tuner"):
        tuner_from(3)
    with pytest.raises(InputError, match="needs a value for 'steps'"):
        searched(tuner_from(lambda objective, bounds, steps: None), 5, 0)
    with pytest.raises(RuntimeError, match="5 evaluations left"):
        searched(tuner_from(lambda objective, bounds: None), 5, 0)


def test_a_bench_takes_outside_optimisers_in_one_line():
    tuners = [WOA.OriginalWOA, optuna.samplers.TPESampler(), optimize.dual_annealing]
    results = bench(yearly(), "svr", tuners=tuners, budget=12, folds=2)
    spent = results.trials.groupby("model").size().to_dict()
    assert spent == {"svr+mealpy-woa": 24, "svr+optuna-tpe": 24, "svr+dual_annealing": 24}
