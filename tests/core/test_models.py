"""What every built-in model must do, and the fast paths against their plain library calls."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from sklearn.ensemble import AdaBoostRegressor
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from support import ROOT, bench, predicted, samples, yearly

import harness
from harness.engine.learners import build
from harness.models.adapter import Approximate, Context, Lineage, Shape
from harness.models.boosters import CATBOOST
from harness.models.kernel_trials import STEPS_PER_ROW
from harness.models.registry import Registry
from harness.tuning.space import point_at

# chronos needs an extra and a download, and has a slow test of its own.
MODELS = {name: model for name, model in Registry.load().models.items() if name != "chronos"}
CHEATS = """
import numpy as np
from harness import Model

class Hoarder:
    longest = []
    def fit(self, X, y):
        self.rows, Hoarder.longest = len(y), max(list(y), Hoarder.longest, key=len)
    def predict(self, X):
        return np.full(len(X), self.longest[min(self.rows, len(self.longest) - 1)])

class Peeker:
    def fit(self, X, y): pass
    def predict(self, X): return np.full(len(X), np.nanmean(X))

hoarder, peeker = Model("hoarder", Hoarder, series=True), Model("peeker", Peeker)
"""


@pytest.mark.parametrize("name", MODELS)
def test_every_built_in_conforms(name):
    checks = harness.check_model(name)
    assert [check for check in checks if check["result"] == "failed"] == []
    assert checks[0]["result"] == "passed"


def test_the_example_plugin_conforms():
    assert harness.check_model("huber", ROOT / "examples" / "plugin_model.py").passed


def test_the_checks_catch_a_model_that_is_not_repeatable():
    class Unseeded:
        def fit(self, X, y):
            return self

        def predict(self, X):
            return np.random.default_rng().normal(size=len(X))

    checks = harness.check_model(harness.Model("unseeded", Unseeded))
    assert not checks.passed
    assert checks[1]["result"] == "failed"


def test_the_checks_catch_deterministic_models_that_leak(tmp_path):
    (plugin := tmp_path / "cheats.py").write_text(CHEATS)
    for name, words in (("hoarder", "keeps nothing"), ("peeker", "a row alike")):
        failed = [c["check"] for c in harness.check_model(name, plugin) if c["result"] == "failed"]
        assert len(failed) == 1
        assert words in failed[0]


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("regression", {"lags": 1, "horizon": 2, "select": "gra-top:1"}),
        ("classification", {"threshold": 300}),
    ],
)
def test_a_target_changes_no_prediction_up_to_its_own_period(task, options):
    names = [name for name, model in MODELS.items() if task in model.tasks]
    table = yearly(16).assign(year=pd.period_range("2010Q1", periods=16, freq="Q").astype(str))
    period = table["year"][14]

    def up_to_period(value):
        changed = table.assign(y=table["y"].mask(table["year"] == period, value))
        results = bench(changed, names, budget=2, folds=2, inner_folds=1, time="year", **options)
        rows = results.predictions.query("time <= @period")
        return rows.set_index(["model", "fold", "time"]).filter(regex="predicted|p_")

    original = up_to_period(table["y"][14])
    assert set(original.index.get_level_values("model")) == set(names)
    for value in (0.0, -50.0, 1e4) if task == "regression" else (0.0,):
        pd.testing.assert_frame_equal(up_to_period(value), original, check_exact=True)


@pytest.mark.parametrize("rows", [12, 250])
@pytest.mark.parametrize(
    ("name", "classes"),
    [(name, n) for name, model in MODELS.items() for n in (0, 2, 3) if model.fast_path(n > 0)],
)
def test_a_fast_path_matches_the_library_whatever_it_fitted_before(name, classes, rows):
    model, rng, shape = MODELS[name], np.random.default_rng(rows), Shape(rows, 4)
    X, fresh = rng.normal(size=(rows, 4)), rng.normal(size=(9, 4))
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=rows)
    y = y.argsort().argsort() * classes // rows if classes else y
    space = model.space_for(shape)
    points = [point_at(space, rng.random(len(space))) for _ in range(2)]
    if "n_estimators" in space:  # longer, then shorter, than what it already holds
        points = [points[0] | {"n_estimators": rounds} for rounds in (40, 199, 230, 200, 25)]
    fit = model.fast_path(classes > 0)(X, y, 7)
    for point in [*points, {}] if rows < 100 else points:
        params = model.defaults_for(shape) | point
        plain = build(model, params, 7, Context(classes=tuple(range(classes))))
        plain.fit(X, y)
        expected = plain.predict_proba(fresh) if classes else plain.predict(fresh)
        found = fit(params)(fresh)
        assert (found == model.fast_path(classes > 0)(X, y, 7)(params)(fresh)).all()
        if (name == "svm" and point) or not isinstance(fit, Approximate):
            assert found == pytest.approx(expected, rel=1e-9, abs=1e-4 if name == "svm" else 1e-9)
        else:
            assert np.abs(found - expected).mean() < 0.25 * (1 if classes else y.std())


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_xgboosts_trials_are_its_own_trees_where_no_two_cuts_tie(classes):
    """One feature cannot tie with another, and 40 values get a bin each."""
    rng = np.random.default_rng(classes)
    X, fresh = rng.normal(size=(40, 1)), rng.normal(0, 2, size=(50, 1))
    y = X[:, 0] + rng.normal(size=40)
    y = np.digitize(y, np.quantile(y, [0.3, 0.55])[: classes - 1]) if classes else y
    params = {"max_depth": 2, "n_estimators": 30, "learning_rate": 0.1, "min_child_weight": 0.3}
    plain = build(MODELS["xgboost"], params, 0, Context(classes=tuple(range(classes)))).fit(X, y)
    expected = plain.predict_proba(fresh) if classes else plain.predict(fresh)
    assert MODELS["xgboost"].fast(X, y, 0)(params)(fresh) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_knns_trials_break_ties_as_the_library_does(weights):
    rng = np.random.default_rng(0)
    X, fresh = rng.integers(3, size=(2, 60, 2)) + np.array([0, 0.5])[:, None, None]
    fresh[:20], y = X[:20], rng.normal(size=60)
    fit = MODELS["knn"].fast(X, y, 0)
    for count in (1, 3, 20, 40):
        params = {"n_neighbors": count, "weights": weights}
        expected = MODELS["knn"].regressor(**params).fit(X, y).predict(fresh)
        assert fit(params)(fresh) == pytest.approx(expected)


def test_approximate_trials_are_declared_and_the_reported_model_is_the_librarys():
    options = {"params": {"svr": {"kernel": "linear"}}, "budget": 4, "folds": 1}
    results = bench(yearly(), "xgboost,lightgbm,svr", report=True, **options)
    flags = results.leaderboard.set_index("model")["approximate"]
    assert flags.to_dict() == {"xgboost": True, "lightgbm": False, "svr": False}
    assert "The trials of xgboost were scored" in (results.path / "report.html").read_text("utf-8")
    chosen = json.loads(results.tables["folds"].set_index("model")["params"]["xgboost"])
    plain = bench(yearly(), "xgboost", budget=0, folds=1, params={"xgboost": chosen})
    assert predicted(results, "xgboost") == predicted(plain, "xgboost")


@pytest.mark.parametrize("classes", [0, 3])
def test_a_deep_forest_answers_from_the_deepest_node_that_is_allowed(classes):
    rng = np.random.default_rng(0)
    X, fresh, y = rng.normal(size=(250, 3)), rng.normal(size=(6, 3)), rng.normal(size=250)
    y = y.argsort().argsort() % classes if classes else y
    params = {"n_estimators": 5, "max_features": 2}
    forest = build(MODELS["rf"], params, 7, Context(classes=tuple(range(classes)))).fit(X, y)
    fit = MODELS["rf"].fast(X, y, 7)
    for leaf, depth in [(1, None), (7, None), (1, 3), (20, 5)]:
        expected = np.zeros((6, classes or 1))
        for tree in forest.estimators_:
            for row, passed in enumerate(tree.decision_path(fresh).toarray()):
                path = np.flatnonzero(passed)[: depth and depth + 1]
                node = path[tree.tree_.n_node_samples[path] >= leaf][-1]
                expected[row] += tree.tree_.value[node, 0] / 5
        found = fit(params | {"min_samples_leaf": leaf, "max_depth": depth})(fresh)
        assert found == pytest.approx(expected.squeeze(), abs=1e-6)


def test_a_parameter_that_the_fast_path_does_not_know_reaches_the_library():
    params = {"gbdt": {"subsample": 0.5}}
    plain = replace(MODELS["gbdt"], fast=None)
    asked, expected, usual = (
        predicted(bench(yearly(), [model], budget=0, folds=1, params=fixed), "gbdt")
        for model, fixed in (("gbdt", params), (plain, params), ("gbdt", None))
    )
    assert asked == expected != usual


def test_least_squares_matches_nist_on_longley(shared, reference):
    case = reference["nist_longley"]
    table = pd.read_csv(shared / "data" / "external" / case["inputs"]["file"])
    fit = MODELS["linear"].regressor().fit(table[case["inputs"]["x"][1:]], table["TOTEMP"])
    error = np.abs(np.r_[fit.intercept_, fit.coef_] - case["expected"]["coef"])
    assert (error <= case["abs_tolerance"]["coef"]).all()


def test_seeds_repeat_only_the_stochastic_models():
    results = bench(yearly(), "rf,linear", budget=0, folds=2, seeds=3)
    seeds = results.predictions.groupby("model")["seed"].nunique()
    assert seeds.to_dict() == {"linear": 1, "rf": 3}
    assert results.leaderboard.set_index("model")["mae_sd"]["rf"] > 0


def rare_class(rows, rare):
    """The rare class is exactly the largest values of x."""
    X = np.random.default_rng(rows).normal(size=(rows, 2))
    return X, (X[:, 0].argsort().argsort() >= rows - rare).astype(int)


@pytest.mark.parametrize(("rows", "rare"), [(18, 3), (24, 4), (300, 4), (1000, 6)])
@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "catboost", "gbdt", "adaboost"])
def test_a_booster_learns_a_tiny_class(name, rows, rare):
    (X, y), model = rare_class(rows, rare), MODELS[name]
    params = model.defaults_for(Shape(rows, 2, rare)) | {"n_estimators": 60, "learning_rate": 0.1}
    estimator = build(model, params, 0, Context(classes=(0, 1)))
    estimator.fit(X, y)
    assert (estimator.predict_proba(X).argmax(axis=1) == y).all()


def test_a_bench_sizes_the_leaves_for_the_smallest_class():
    x = np.r_[np.linspace(0, 1, 20), 5, 5.1, 5.2, 5.3]
    table = pd.DataFrame({"x": x, "y": np.where(x > 2, "rare", "usual")})
    results = bench(table, "xgboost,lightgbm", budget=0, folds=4)
    assert results.leaderboard["balanced_accuracy"].min() > 0.85  # one class alone gives 0.5
    assert "observation" not in results.predictions  # one jump makes no replicates


@pytest.mark.parametrize(("C", "gamma"), [(1000, 0.03), (30, 3)])  # a wide kernel, and a narrow one
def test_svr_is_solved_to_the_end_in_trials_and_fits(C, gamma):
    rng = np.random.default_rng(0)
    X, fresh = rng.normal(size=(400, 3)), rng.normal(size=(50, 3))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + rng.normal(0, 0.2, 400)
    point = {"C": C, "gamma": gamma, "epsilon": 0.01}
    library = SVR(**point).fit(X, y)
    assert library.n_iter_ > STEPS_PER_ROW * len(y)
    params, expected = MODELS["svr"].defaults_for(Shape(400, 3)) | point, library.predict(fresh)
    assert (MODELS["svr"].regressor(**params).fit(X, y).predict(fresh) == expected).all()
    assert MODELS["svr"].fast(X, y, 0)(params)(fresh) == pytest.approx(expected, abs=0.05)


def test_on_few_rows_svrs_trials_reach_the_optimum_where_libsvm_is_slow():
    rng, slow = np.random.default_rng(0), 0
    X, fresh = rng.normal(size=(24, 3)), rng.normal(size=(20, 3))
    X[-1] = X[0]  # which makes the kernel singular
    y = X[:, 0] + rng.normal(0, 0.5, 24)
    fit = MODELS["svr"].fast(X, y, 0)
    for C, gamma, epsilon in 10 ** rng.uniform([2, -3, -3], [3, -0.5, -0.5], (60, 3)):
        point = {"C": C, "gamma": gamma, "epsilon": epsilon}
        slow += SVR(**point).fit(X, y).n_iter_ > STEPS_PER_ROW * len(y)
        expected = SVR(tol=1e-7, **point).fit(X, y).predict(fresh)
        assert fit(point)(fresh) == pytest.approx(expected, abs=0.01)
    assert slow > 30


def test_adaboost_takes_no_depth_to_mean_no_limit():
    X, y = np.random.default_rng(0).normal(size=(60, 2)), np.random.default_rng(1).normal(size=60)
    params = {"max_depth": None, "n_estimators": 5}
    deep = AdaBoostRegressor(DecisionTreeRegressor(), n_estimators=5, random_state=3).fit(X, y)
    assert (
        build(MODELS["adaboost"], params, 3, Context()).fit(X, y).predict(X) == deep.predict(X)
    ).all()
    assert (MODELS["adaboost"].fast(X, y, 3)(params)(X) == deep.predict(X)).all()


def test_a_parameter_is_obeyed_under_any_of_its_names():
    written = {
        "catboost": {"depth": 2, "iterations": 15, "random_seed": 5, "n_jobs": 1, "verbose": 0},
        "xgboost": {"num_boost_round": 15, "eta": 0.2, "seed": 5, "subsample": 0.7},
        "lightgbm": {"num_trees": 15, "eta": 0.2, "min_data_in_leaf": 2, "max_bin": 7},
    }
    results = bench(samples(), list(written), params=written, budget=3, folds=2)
    searched = results.leaderboard.set_index("model")["searched"]
    assert list(searched[list(written)]) == ["learning_rate", "max_depth", "max_depth"]
    used = results.tables["folds"].groupby("model")["params"].first().map(json.loads)
    assert used["lightgbm"].items() >= {"min_child_samples": 2, "n_estimators": 15}.items()
    assert used["xgboost"].items() >= {"learning_rate": 0.2, "random_state": 5}.items()
    (X, y), params = rare_class(30, 9), used["catboost"]
    library = CatBoostRegressor(
        depth=2, iterations=15, random_seed=5, learning_rate=params["learning_rate"], **CATBOOST
    )
    ours = build(MODELS["catboost"], params, 99, Context()).fit(X, y)
    assert (ours.predict(X) == library.fit(X, y).predict(X)).all()
    with pytest.raises(harness.InputError, match="given twice"):
        bench(samples(), "catboost", params={"catboost": {"depth": 2, "max_depth": 3}})


def broken(stage, X, y, seed):
    def fail(at):
        if stage == at:
            raise ImportError if at == "start" else ZeroDivisionError

    def predict(rows):
        fail("predict")
        return {"shape": np.zeros((2, 9)), "nan": np.full(len(rows), np.nan)}.get(stage, rows[:, 0])

    fail("start")
    return lambda params: fail("fit") or predict


def test_any_failure_of_a_fast_path_falls_back():
    stages = ["start", "fit", "predict", "shape", "nan", "wrong"]
    ridge = replace(MODELS["ridge"], lineage=Lineage(base="ridge"), tuner="random")
    models = [replace(ridge, name=stage, fast=partial(broken, stage)) for stage in stages]
    results = bench(yearly(), [replace(ridge, name="plain", fast=None), *models], budget=4, folds=2)
    for stage in stages:
        assert (predicted(results, stage) == predicted(results, "plain")).all(), stage
    assert any("fast way to search failed" in note for note in results.notes)
