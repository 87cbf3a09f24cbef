"""What every built-in model must do, and the fast paths against their plain library calls."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import ROOT, bench, predicted, yearly

import harness
from harness.engine.learners import build
from harness.models.adapter import Context, Shape
from harness.models.registry import Registry
from harness.tuning.space import point_at

MODELS = Registry.load().models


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
        assert fit(params)(fresh) == pytest.approx(expected, rel=1e-9, abs=1e-9)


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


def test_scikit_learn_still_imports_after_libsvm_was_loaded_alone():
    script = """
import sys, numpy as np
from harness.models.kernels import svr
X = np.random.default_rng(0).normal(size=(9, 2))
fast = svr.fast(X, X[:, 0].copy(), 0)({})(X)
assert "sklearn" not in sys.modules
assert (svr.regressor().fit(X, X[:, 0]).predict(X) == fast).all()
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
