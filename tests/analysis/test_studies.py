"""The duel, the audit and the suite, end to end."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import harness
from harness.errors import InputError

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


@pytest.fixture
def quiet(tmp_path):
    return {"jobs": 1, "tracking": False, "progress": False, "out": tmp_path / "out"}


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
    assert (friedman["chi2"], friedman["p"]) == pytest.approx(tuple(expected))
    ranks = results.tables["ranks"].set_index("model")
    assert ranks["mean_rank"].to_dict() == mae.rank(axis=1).mean().to_dict()
    skill = 1 - stats.gmean(mae["linear"] / mae["naive"])
    assert ranks.loc["linear", "skill"] == pytest.approx(skill)
    board = results.leaderboard.set_index("model")
    assert board.loc[["linear", "naive"], "tied_with_best"].tolist() == [True, False]
    assert board.loc["gm11", ["status", "datasets"]].tolist() == ["ok", 6]


def test_a_suite_mixes_tasks_and_gives_roles_to_files_alone(quiet, tmp_path):
    series().to_csv(path := tmp_path / "mine.csv", index=False)
    results = harness.suite("china_pm25", path, **YEARLY, models="naive,linear", folds=2, **quiet)
    scores = results.tables["scores"].groupby("dataset")[["mae", "accuracy"]].count()
    assert scores.to_numpy().tolist() == [[0, 2], [2, 0]]
    assert results.run["friedman"]["datasets"] == 2
    assert set(results.predictions["dataset"]) == {"china_pm25", "mine"}


def test_a_suite_tests_tuners_as_wilcoxon_does(quiet):
    frames = [series(seed=seed) for seed in range(7)]
    results = harness.suite(frames, **YEARLY, models="svr,pso-svr", budget=5, folds=2, **quiet)
    mae = results.tables["scores"].pivot(index="dataset", columns="model", values="mae")
    ratios = mae["pso-svr"] / mae["svr"]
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
