"""Benches, duels, audits and suites, end to end."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import samples

import harness
from harness.errors import InputError

HYBRID = """
from dataclasses import replace
from harness.models.adapter import Lineage
from harness.models.networks import bp

model = replace(
    bp,
    name="swarm-net",
    defaults=lambda shape: bp.defaults_for(shape) | {"start": "pso"},
    lineage=Lineage(base="bp", start="pso"),
)
"""
YEARLY = {"target": "y", "time": "year"}
PLUGIN = """
import numpy as np
from harness.models.adapter import Model
from harness.tuning.space import Float
from harness.tuning.tuner import Tuner

class Shifted:
    def __init__(self, shift=3.0):
        self.shift = shift
    def fit(self, X, y):
        return self
    def predict(self, X):
        return np.full(len(X), self.shift)

def corner(problem):
    while True:
        yield problem.upper[None]

model = Model("shifted", Shifted, space={"shift": Float(-1, 9)}, stochastic=False)
tuner = Tuner("corner", corner)
"""


def series(rows=20, seed=0):
    rng = np.random.default_rng(seed)
    growth = rng.normal(0.05, 0.04, rows)
    y = 100 * np.exp(np.cumsum(growth + rng.normal(0, 0.01, rows)))
    return pd.DataFrame({"year": 2000 + np.arange(rows), "x": np.exp(growth.cumsum()), "y": y})


def test_a_duel_spends_equal_budgets_and_its_tables_agree(quiet):
    asked = {"models": "pso-svr,naive", "tuners": "tpe,ssa", "budget": 7, "seeds": 2, "folds": 3}
    results = harness.duel(series(), **YEARLY, **asked, **quiet)
    tuned = {"svr+tpe", "svr+ssa", "svr+random"}
    assert set(results.leaderboard["model"]) == tuned | {"svr+none", "naive"}
    trials = pd.read_csv(quiet["out"] / "trials.csv")
    assert trials.groupby(["model", "fold", "seed"]).size().tolist() == [7] * (3 * 3 * 2)

    best = trials.groupby(["model", "fold", "seed"])["loss"].min().groupby("model").mean()
    curves = results.tables["curves"].groupby("model")["best_loss"]
    assert curves.is_monotonic_decreasing.all()
    assert curves.last().to_dict() == pytest.approx(best.to_dict())
    overtuning = results.tables["overtuning"].set_index("model")
    assert overtuning["inner_loss"].dropna().to_dict() == pytest.approx(best.to_dict())
    mae = results.leaderboard.set_index("model")["mae"].drop("naive")
    assert overtuning["outer_loss"].to_dict() == pytest.approx(mae.to_dict())
    wins = results.tables["wins"].pivot(index="tuner", columns="rival", values="win_rate")
    assert (wins + wins.T).stack().dropna().tolist() == pytest.approx([1] * 12)
    assert "too few years to tell" in results.verdict[0]
    assert results.leaderboard.set_index("model")["family"]["naive"] == "baseline"


def test_a_duel_finds_a_bad_tuner(quiet, tmp_path):
    (plugin := tmp_path / "plugin.py").write_text(PLUGIN)
    asked = {"models": "shifted", "tuners": "corner", "plugins": plugin, "budget": 20}
    results = harness.duel(series(), **YEARLY, **asked, **quiet)
    contests = results.tables["contests"].set_index(["side", "rival"])
    assert contests["finding"].tolist() == [
        "random search is better",
        "no tuning is better",
        "random search is better",
    ]
    pairs = results.tables["pairwise"]  # each side is one row, so these are the same tests
    assert sorted(contests["p_adjusted"]) == sorted(pairs["p_adjusted"])
    mae = results.leaderboard.set_index("tuner")["mae"]
    assert contests["change"].iloc[0] == pytest.approx(mae["corner"] / mae["random"] - 1)
    wins = results.tables["wins"].set_index(["tuner", "rival"])
    assert wins.loc[("random", "corner")].tolist() == ["shifted", 1, 1]


def test_starting_weights_duel_outside_the_trials(quiet):
    asked = {"models": "ssa-bp", "tuners": "ssa", "seeds": 1, "folds": 2}
    results = harness.duel(series(), **YEARLY, **asked, **quiet)
    board = results.leaderboard
    assert set(board["model"]) == {"bp+ssa-start", "bp+random-start", "bp+none-start"}
    assert board["mae"].nunique() == 3
    assert results.trials.empty
    assert set(results.tables["contests"]["question"]) == {"starting weights"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 0}, "nothing to duel"),
        ({"models": "linear"}, "nothing to tune"),
        ({"models": "svr+pso"}, "--tuners"),
        ({"tuners": "tep"}, "Unknown tuner"),
    ],
)
def test_a_duel_refuses_what_is_no_duel(quiet, options, message):
    with pytest.raises(InputError, match=message):
        harness.duel(series(), **YEARLY, **options, **quiet)


def test_an_audit_keeps_flattering_scores_apart(quiet):
    frame = series()
    asked = {**YEARLY, "models": "linear,knn,gm11", "form": "level", "budget": 40, **quiet}
    results = harness.audit(frame, **asked)
    audit = results.tables["audit"].set_index(["model", "evaluation"])
    residuals = frame["y"] - np.polyval(np.polyfit(frame["x"], frame["y"], 1), frame["x"])
    assert audit.loc[("linear", "in-sample"), "mae"] == pytest.approx(residuals.abs().mean())
    assert audit.loc[("knn", "shuffled"), "flattery"] > 1.1  # it need not extrapolate
    assert audit.loc[("knn", "tuned-on-test"), "flattery"] >= 1
    assert audit.loc[("gm11", "in-sample"), "flattery_same_rows"] > 1
    assert audit.loc[("gm11", "shuffled"), "status"] == "skipped"
    assert audit.loc[("gm11", "shuffled"), "reason"] in results.cell_messages
    assert (audit["leaking"] == (audit.index.get_level_values(1) != "honest")).all()

    bench = harness.bench(frame, **asked | {"out": quiet["out"].with_name("bench")})
    pd.testing.assert_frame_equal(results.predictions, bench.predictions)
    assert results.leaderboard["mae"].equals(bench.leaderboard["mae"])
    honest = audit.xs("honest", level=1)["mae"]
    assert honest.tolist() == pytest.approx(bench.leaderboard["mae"].tolist())


def test_an_audits_honest_scores_never_shuffle_time(quiet):
    results = harness.audit(series(), **YEARLY, models="linear", cv="kfold", **quiet)
    assert results.run["protocol"]["cv"] == "rolling"
    assert not results.leaderboard["leaking"].any()


def test_an_audit_of_unordered_classes_has_nothing_to_shuffle(quiet):
    frame = series(40).drop(columns="year").assign(y=["a", "b"] * 20)
    results = harness.audit(frame, target="y", models="knn", budget=8, repeats=1, **quiet)
    audit = results.tables["audit"].set_index("evaluation")
    assert audit.index.tolist() == ["honest", "in-sample", "tuned-on-test"]
    errors = 1 - audit["accuracy"]
    assert audit["flattery"].iloc[-1] == pytest.approx(errors.iloc[0] / errors.iloc[-1])


def test_a_suite_ranks_as_scipy_does(quiet):
    frames = {f"t{seed}": series(seed=seed) for seed in range(7)}
    frames["t0"]["y"] -= 150  # grey models need positive values
    results = harness.suite(frames, **YEARLY, models="naive,drift,linear,gm11", **quiet)
    mae = results.tables["scores"].pivot(index="dataset", columns="model", values="mae")
    assert mae["gm11"].isna().sum() == 1
    mae = mae.drop(columns="gm11")
    friedman = results.run["friedman"]
    expected = stats.friedmanchisquare(*mae.to_numpy().T)
    assert friedman["chi2"] == pytest.approx(expected.statistic)
    ranks = results.tables["ranks"].set_index("model")
    assert ranks["mean_rank"].to_dict() == mae.rank(axis=1).mean().to_dict()
    skill = 1 - stats.gmean(mae["linear"] / mae["naive"])
    assert ranks.loc["linear", "skill"] == pytest.approx(skill)
    board = results.leaderboard.set_index("model")
    assert board.loc[["linear", "naive"], "tied_with_best"].tolist() == [True, False]
    assert board.loc["gm11", ["status", "datasets"]].tolist() == ["ok", 6]
    assert results.cell_messages[board.loc["gm11", "reason"]].values["datasets"] == ["t0"]


def test_a_suite_mixes_tasks_and_gives_roles_to_files_alone(quiet, tmp_path):
    series().to_csv(path := tmp_path / "mine.csv", index=False)
    results = harness.suite("china_pm25", path, **YEARLY, models="naive,linear", folds=2, **quiet)
    scores = results.tables["scores"].groupby("dataset")[["mae", "accuracy"]].count()
    assert scores.to_numpy().tolist() == [[0, 2], [2, 0]]
    assert results.run["friedman"]["datasets"] == 2
    assert set(results.predictions["dataset"]) == {"china_pm25", "mine"}


def test_a_suite_tests_tuners_as_wilcoxon_does(quiet):
    frames, models = [series(seed=seed) for seed in range(7)], "svr,pso-svr,ga-svr"
    results = harness.suite(frames, **YEARLY, models=models, budget=5, folds=2, **quiet)
    mae = results.tables["scores"].pivot(index="dataset", columns="model", values="mae")
    ratios = np.sqrt(mae["pso-svr"] * mae["ga-svr"]) / mae["svr"]
    (contest,) = results.tables["contests"].itertuples()
    assert contest.change == pytest.approx(stats.gmean(ratios) - 1)
    assert contest.p_adjusted == pytest.approx(stats.wilcoxon(np.log(ratios)).pvalue)


@pytest.mark.parametrize(
    ("sources", "message"),
    [([], "needs data"), (["anhui_msw"] * 2, "count twice"), ({"tiny": series(3)}, "^tiny: ")],
)
def test_a_suite_checks_its_sources_first(quiet, sources, message):
    roles = YEARLY if isinstance(sources, dict) else {}
    with pytest.raises(InputError, match=message):
        harness.suite(sources, **roles, **quiet)


def test_a_suite_can_be_rerun_from_its_results(quiet):
    frames = {"a": series(seed=1), "b": series(seed=2)}
    first = harness.suite(frames, **YEARLY, models="naive,linear", alpha=0.05, **quiet)
    again = harness.suite(
        quiet["out"] / "experiment.toml", **quiet | {"out": quiet["out"].with_name("2")}
    )
    pd.testing.assert_frame_equal(again.tables["scores"], first.tables["scores"])
    assert again.run["friedman"] == first.run["friedman"]
    assert first.verdict[0].startswith("No model is shown to be best")


@pytest.mark.slow
def test_a_plugins_hybrid_joins_the_contests(quiet, tmp_path):
    (plugin := tmp_path / "hybrid.py").write_text(HYBRID)
    asked = {**YEARLY, "plugins": plugin, "folds": 1, **quiet}
    families = harness.bench(series(), models="bp,swarm-net", **asked).tables["families"]
    assert families.iloc[0, :3].tolist() == ["like for like", "bp", "swarm-net"]
    asked["out"] = tmp_path / "suite"
    suite = harness.suite([series(), series(seed=1)], models="bp,swarm-net", **asked)
    sides = ["starting weights", "PSO's start", "one random start"]
    assert suite.tables["contests"].iloc[0, :3].tolist() == sides
    asked["out"] = tmp_path / "duel"
    duel = harness.duel(series(), models="swarm-net", tuners="tpe", seeds=1, **asked)
    assert sides in duel.tables["contests"].iloc[:, :3].to_numpy().tolist()


def test_an_ablation_says_what_each_change_was_worth(quiet):
    variants = {
        "full": {"model": "ridge"},
        "without x0": {"model": "ridge", "drop": "x0"},
        "swarm": {"model": "ridge+pso"},
        "blind": {"model": "ridge", "features": ["x2"]},
    }
    results = harness.bench(samples(), target="y", variants=variants, budget=3, repeats=1, **quiet)
    table, mae = results.tables["variants"], results.leaderboard.set_index("model")["mae"]
    assert table[["model", "rival", "differs_in", "better"]].to_numpy().tolist() == [
        ["without x0", "full", "the features", "full"],
        ["swarm", "full", "the tuner", ""],
        ["blind", "full", "the features", "full"],
    ]
    assert table["change"][0] == pytest.approx(mae["without x0"] / mae["full"] - 1)
    assert f"raises the error by {table['change'][0]:.1%}" in " ".join(results.verdict)
    assert results.tables["families"].empty


@pytest.mark.parametrize("timed", [False, True])
def test_one_split_is_tested_and_shows_its_training_score(quiet, timed):
    frame = samples(120).assign(year=1900 + np.arange(120)) if timed else samples(120)
    roles = {"time": "year", "form": "level"} if timed else {}
    results = harness.bench(frame, target="y", models="mean,linear", holdout=0.4, **roles, **quiet)
    assert results.leaderboard["tied_with_best"].tolist() == [True, False]
    first = results.leaderboard.iloc[0]
    assert first["mae_low"] < first["mae"] < first["mae_high"]
    assert f"{first['train_mae']:.4g} on the training rows" in " ".join(results.verdict)


@pytest.mark.parametrize("metric", [None, "f1", "balanced_accuracy", "log_loss"])
def test_a_rare_class_is_judged_fairly(quiet, metric):
    frame = samples(300)
    frame["y"] = np.where(frame["y"].rank() <= 30, "fail", "pass")
    asked = {"models": "majority,linear", "metric": metric, "repeats": 1}
    results = harness.bench(frame, target="y", **asked, **quiet)
    assert results.run["recommended"] == "linear"
    assert "Every baseline is beaten" in results.verdict[1]
    assert "the class 'fail'" in results.verdict[2]
    best, majority = results.leaderboard.to_dict("records")
    assert majority["f1"] == 0 < best["f1_low"] < best["f1"] <= best["f1_high"] <= 1


@pytest.mark.parametrize("metric", ["rmse", "mase"])
def test_an_audit_follows_the_metric(quiet, metric):
    audit = harness.audit(series(), **YEARLY, models="linear", metric=metric, **quiet).tables[
        "audit"
    ]
    assert len(audit) == 3
    assert audit["flattery"].tolist() == pytest.approx((audit[metric][0] / audit[metric]).tolist())


@pytest.mark.parametrize(
    ("splitter", "timed"),
    [("LeaveOneOut", False), ("ShuffleSplit", False), ("TimeSeriesSplit", True)],
)
def test_the_users_own_folds_are_tested(quiet, splitter, timed):
    from sklearn import model_selection

    frame = samples(60).assign(year=1950 + np.arange(60)) if timed else samples(30)
    roles = {"time": "year", "form": "level"} if timed else {}
    seeded = {"random_state": 0} if splitter == "ShuffleSplit" else {}
    cv = getattr(model_selection, splitter)(**seeded)
    results = harness.bench(frame, target="y", models="mean,linear", cv=cv, **roles, **quiet)
    assert results.tables["pairwise"]["better"].item() == "linear"
