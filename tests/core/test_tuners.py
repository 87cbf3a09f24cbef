import numpy as np
import pytest
from support import ROOT, bench, yearly

from harness import Choice, Float, Int, Problem, Tuner
from harness.models.registry import Registry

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


def searched(name, budget, seed):
    problem, seen = Problem.over(SPACE, budget, seed), []

    def objective(batch):
        seen.extend(points := problem.points(batch))
        return [np.nan if p["k"] == 8 else abs(np.log(p["c"])) + p["k"] for p in points]

    TUNERS[name].minimise(problem, objective)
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
@pytest.mark.parametrize("name", ["pso", "ssa", "ga", "gwo"])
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
        yearly(), "xgboost+ssa,knn+gwo,svr+pso,pso-svr", budget=9, folds=2, plugins=PLUGIN
    )
    assert (results.trials.groupby(["model", "fold"]).size() == 9).all()
    best = results.trials.query("model == 'pso-svr' and fold == 1").sort_values("loss").iloc[0]
    assert (
        repr(float(best["C"]))
        in results.tables["folds"].query("model == 'pso-svr'")["params"].iloc[1]
    )
    mae = results.leaderboard.set_index("model")["mae"]
    assert mae["pso-svr"] == mae["svr+pso"]
