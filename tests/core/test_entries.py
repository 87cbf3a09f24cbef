"""What can be asked for: the papers' names, tuners, ranges and the variants of an ablation."""

import json

import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from support import ROOT, bench, predicted, samples, study_of, yearly

import harness
from harness import InputError
from harness.engine.entries import Entries
from harness.models.registry import Registry


def rows(models, plugins=(), **options):
    study = study_of(yearly(), models=models, **options)
    return Entries(study, Registry.load(plugins)).rows(study.settings.models)


@pytest.mark.parametrize(
    ("name", "model", "tuner", "start"),
    [
        ("GWO-XGBoost", "xgboost", "gwo", None),
        ("woa_extra-trees", "extra-trees", "woa", None),
        ("PSO-BP", "bp", "none", "pso"),
        ("pso-bp+tpe", "bp", "tpe", "pso"),
        ("BPNN", "bp", "none", "none"),
        ("GM(1,1)", "gm11", "tpe", None),
        ("GM（1，1）", "gm11", "tpe", None),
    ],
)
def test_a_papers_name_means_what_a_reader_expects(name, model, tuner, start):
    _, entry = rows(f"naive,{name}")
    assert (entry.model.name, entry.tuner.name, entry.start) == (model, tuner, start)


def test_the_results_say_what_a_hybrid_searched():
    results = bench(yearly(), "ga-ridge,ridge+ga", budget=4, folds=1)
    assert predicted(results, "ga-ridge") == predicted(results, "ridge+ga")
    assert results.leaderboard["searched"].tolist() == ["alpha", "alpha"]
    assert any("ga searched" in note and "alpha" in note for note in results.notes)
    chosen = results.tables["parameters"].iloc[0]
    best = results.trials.sort_values("loss", kind="stable")["alpha"].iloc[0]
    assert (float(chosen["value"]), chosen["searched"]) == (best, "0.001..1000:log")
    assert float(chosen["saved"]) == results.saved[chosen["model"]]["params"]["alpha"]


def test_tuners_apply_to_every_model_that_names_none():
    labels = [each.label for each in rows("naive,svr,rf+tpe,pso-svr,ga-knn", tuners="ssa,random")]
    assert labels == ["naive", "svr+ssa", "svr+random", "rf+tpe", "pso-svr", "ga-knn"]


def test_an_option_that_a_command_would_ignore_is_refused():
    with pytest.raises(InputError, match="until is an option of forecast"):
        bench(yearly(), "naive", until=2030)


def test_a_plugin_keeps_a_new_name_but_cannot_take_an_old_one(tmp_path):
    (plugin := tmp_path / "mine.py").write_text(
        "from harness import Model, Tuner\n"
        "a, b = (Model(name, dict, summary='mine') for name in ('ridge', 'woa-svr'))\n"
        "c = Tuner('woa', lambda problem: iter(()), 'mine')"
    )
    ridge, hybrid, tuned = rows("ridge,woa-svr,svr+woa", [plugin])
    assert [ridge.built_in, hybrid.built_in, tuned.tuner.summary] == [True, False, "mine"]
    assert "instead of the built-in" in Registry.load([plugin]).problems[-1]


@pytest.mark.parametrize(
    "written", [harness.Float(0.5, 0.7), {"low": 0.5, "high": 0.7}, "0.5..0.7", [0.5, 0.6, 0.7]]
)
def test_any_parameter_can_be_searched(written):
    params = {"gbdt": {"subsample": written, "n_estimators": 5}}
    trials = bench(yearly(), "gbdt+random", budget=6, folds=1, params=params).trials
    assert trials["subsample"].between(0.5, 0.7).all()
    assert trials["subsample"].nunique() > 1
    assert "n_estimators" not in trials


def test_a_range_is_searched_even_if_the_model_has_no_search_of_its_own():
    params = {"ridge-2": {"alpha": "1..9"}, "bayes-ridge": {"alpha_1": [1e-6, 1]}}
    results = bench(yearly(), [Ridge(), "bayes-ridge"], budget=3, folds=1, params=params)
    assert results.leaderboard["evaluations"].tolist() == [3, 3]


VARIANTS = {
    "full": {"model": "ridge", "lags": 2, "params": {"alpha": harness.Float(1, 2)}},
    "no b": {"model": "linear", "drop": "b", "form": "level"},
    "extra": {"model": "linear", "features": ["b", "c"], "select": "corr:1"},
}


def test_variants_equal_separate_runs_on_the_same_rows():
    table = yearly(14).assign(c=lambda t: t["y"] ** 0.5 + t["b"])
    shared = {"features": "a,b", "budget": 3}
    results = bench(table, "linear", variants=VARIANTS, **shared)
    assert results.predictions.groupby("model")["time"].agg(tuple).nunique() == 1
    folds = results.run["protocol"]["folds"]
    assert folds == 5  # the two lags leave that many
    for name, variant in ({"linear": {"model": "linear"}} | VARIANTS).items():
        own = shared | dict(variant)
        model, params = own.pop("model"), own.pop("params", {})
        alone = bench(table, model, folds=folds, params={model: params}, **own)
        assert predicted(results, name) == pytest.approx(predicted(alone, model))
    assert len(results.tables["pairwise"]) == 6
    new = pd.DataFrame({"year": [2014], "a": [120.0]})
    assert harness.predict(results, new, model="no b")["predicted"].notna().all()


@pytest.mark.parametrize(
    ("variant", "words"),
    [
        ({"lags": 1}, "needs a model"),
        ({"model": "ridge", "lag": 1}, "Did you mean 'lags'"),
        ({"model": "ridge", "features": "z"}, "'z'"),
        ({"model": "ridge", "params": {"alpha": "9..1"}}, "must rise"),
    ],
)
def test_a_wrong_variant_is_refused(variant, words):
    with pytest.raises(InputError, match=words):
        bench(yearly(), None, variants={"mine": variant})


def test_the_experiment_file_reruns_a_command_after_its_inputs_have_gone(tmp_path):
    plugin = tmp_path / "huber.py"
    plugin.write_bytes((ROOT / "examples" / "plugin_model.py").read_bytes())
    table = yearly().assign(kind=pd.Categorical(["1", "2"] * 10))
    options = {"variants": VARIANTS | {"extra": {"model": "huber"}}, "bounds": (0, None)}
    options |= {"params": {"tree": {"max_depth": [2, None]}}, "features": "all", "group": "none"}
    first = bench(table, "tree", budget=2, holdout=3, plugins=plugin, out=tmp_path / "a", **options)
    plugin.unlink()
    (tmp_path / "a").rename(tmp_path / "moved")
    again = harness.bench(tmp_path / "moved" / "experiment.toml", tracking=False, cache=False)
    pd.testing.assert_frame_equal(again.predictions, first.predictions)
    assert again.run["fingerprint"] == first.run["fingerprint"]
    json.dumps(again.run)


@pytest.mark.parametrize(
    ("models", "options", "fixed"),
    [
        ("xgboost", {"params": {"XGB": {"depth": 2}}}, {"max_depth": 2}),
        ("GWO-SVM", {"params": {"svm": {"C": 2}}}, {"C": 2}),
        ("svr", {"tuners": "pso", "params": {"svr": {"C": 2}, "SVR+PSO": {"C": 3}}}, {"C": 3}),
        ("catboost", {"tuners": "pso", "params": {"catboost": {"depth": 3}}}, {"max_depth": 3}),
        ([], {"variants": {"Full": {"model": "svr"}}, "params": {"Full": {"C": 4}}}, {"C": 4}),
    ],
)
def test_parameters_reach_a_row_under_any_of_its_names(models, options, fixed):
    (entry,) = rows(models, **options)
    assert (entry.fixed, entry.given_as) == (fixed, set(options["params"]))


def test_parameters_that_change_nothing_are_named():
    params = {"svr": {"C": "5..9"}, "rf": {"max_depth": 2}}
    notes = " ".join(bench(yearly(), "svr+none,pso-svr", budget=1, folds=1, params=params).notes)
    for words in ("rf, which did not run", "do not apply to pso-svr", "C was not searched"):
        assert words in notes


def test_a_variant_takes_one_tuner_and_can_ask_for_all_the_features():
    variants = {"v": {"model": "svr", "features": "all"}}
    assert rows([], variants=variants, tuners="pso")[0].tuner.name == "pso"
    study = study_of(yearly(), features="a", variants=variants)
    assert (study.recipe.without, study.variants["v"].without) == (("b",), ())
    with pytest.raises(InputError, match="several --tuners"):
        rows([], variants=variants, tuners="pso,ga")


def test_a_hybrids_summary_names_its_search():
    board = bench(samples(), "pso-bp,gwo-ridge", budget=2, folds=2).leaderboard
    summary = board.set_index("model")["summary"]
    assert summary["pso-bp"].endswith("; pso searches its starting weights")
    assert summary["gwo-ridge"].endswith("; tuned by gwo")
