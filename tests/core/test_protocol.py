"""Whole benches against the same sums done by hand, or by scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import bench, panel, predicted, samples, yearly

from harness.protocol.metrics import Scored, scores
from harness.protocol.selection import relational_grades, scaled_for_grades


def test_the_growth_form_is_least_squares_on_log_differences():
    table = yearly()
    growth = np.log(table[["a", "b", "y"]]).diff()[1:].to_numpy()
    fit = LinearRegression().fit(growth[:-1, :2], growth[:-1, 2])
    expected = table["y"][18] * np.exp(fit.predict(growth[-1:, :2]))
    assert predicted(bench(table, "linear", folds=1), "linear") == pytest.approx(expected)


def test_the_level_form_is_least_squares_on_levels():
    X, y = yearly()[["a", "b"]].to_numpy(), yearly()["y"].to_numpy()
    expected = [LinearRegression().fit(X[:n], y[:n]).predict(X[[n]])[0] for n in range(12, 20)]
    assert predicted(bench(yearly(), "linear", form="level"), "linear") == pytest.approx(expected)


def test_later_steps_build_on_the_models_own_predictions():
    y = yearly()["y"].tolist()
    known = y[:17]
    fit = LinearRegression().fit(np.column_stack([known[1:-1], known[:-2]]), known[2:])
    for _ in range(3):
        known.append(fit.predict([[known[-1], known[-2]]])[0])
    results = bench(yearly(), "linear", features="none", form="level", lags=2, horizon=3, folds=1)
    assert predicted(results, "linear") == pytest.approx(known[17:])
    assert results.tables["steps"]["mae"].tolist() == pytest.approx(
        np.abs(np.subtract(y, known))[17:]
    )


@pytest.mark.parametrize("absent", ["cell", "row"])
def test_prediction_crosses_a_gap_from_the_last_observed_level(absent):
    table = yearly().assign(y=100 * 1.1 ** np.arange(20))
    gapped = table.drop(index=17) if absent == "row" else table.assign(y=table["y"].drop(index=17))
    results = bench(gapped, "linear,mean-growth,naive", folds=3)
    assert results.predictions["time"].unique().tolist() == [2016, 2018, 2019]
    for model in ("linear", "mean-growth"):
        assert predicted(results, model) == pytest.approx(table["y"][[16, 18, 19]].tolist())
    assert predicted(results, "naive") == pytest.approx(table["y"][[15, 16, 18]].tolist())


def test_models_that_need_even_spacing_say_that_they_used_the_latest_run():
    gapped, later = (
        bench(yearly().drop(index=5), "gm11", folds=2),
        bench(yearly()[6:], "gm11", folds=2),
    )
    assert predicted(gapped, "gm11") == pytest.approx(predicted(later, "gm11"))
    assert any("unbroken run" in note for note in gapped.notes)


def test_focus_scores_one_group_of_the_whole_panels_fit():
    whole, focused = (bench(panel(), "ridge", budget=4, focus=focus) for focus in (None, "B"))
    assert set(focused.predictions["group"]) == {"B"}
    expected = whole.predictions.query("group == 'B'")["predicted"].tolist()
    assert predicted(focused, "ridge") == pytest.approx(expected)


def test_forecast_drivers_hide_the_true_ones():
    table, changed = yearly(), yearly()
    changed.loc[19, ["a", "b"]] *= 2
    for drivers, moves in (("known", True), ("forecast", False)):
        one, other = (bench(t, "linear,gm-mlp", folds=1, drivers=drivers) for t in (table, changed))
        assert (predicted(one, "linear") != predicted(other, "linear")) == moves
        assert predicted(one, "gm-mlp") == predicted(other, "gm-mlp")
    assert set(one.leaderboard["knew"]) == {"forecast drivers"}


def test_seasonal_baselines_repeat_the_season():
    quarters = pd.period_range("2015Q1", periods=24, freq="Q").astype(str)
    table = pd.DataFrame({"quarter": quarters, "y": np.tile([5.0, 9, 7, 2], 6) + np.arange(24)})
    mae = bench(table, "seasonal-naive,seasonal-drift").leaderboard.set_index("model")["mae"]
    assert mae.to_dict() == pytest.approx({"seasonal-drift": 0, "seasonal-naive": 4})


def test_metrics_are_pooled():
    results = bench(yearly(), "linear,naive")
    board, rows = (
        results.leaderboard.set_index("model"),
        results.predictions.query("model=='linear'"),
    )
    pair = rows["actual"], rows["predicted"]
    assert board.loc["linear", ["mae", "mape", "r2", "rmse", "skill"]].tolist() == pytest.approx(
        [
            metrics.mean_absolute_error(*pair),
            metrics.mean_absolute_percentage_error(*pair),
            metrics.r2_score(*pair),
            metrics.root_mean_squared_error(*pair),
            1 - board["mae"]["linear"] / board["mae"]["naive"],
        ]
    )


@pytest.mark.parametrize("classes", [2, 4])
def test_class_metrics_match_scikit_learn(classes):
    rng = np.random.default_rng(0)
    actual, votes = rng.integers(classes, size=200), rng.integers(1, 5, (200, classes))
    chances = votes / votes.sum(axis=1, keepdims=True)
    called, two = chances.argmax(axis=1), classes == 2
    assert scores(Scored(actual, chances)) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(actual, called),
            "f1": metrics.f1_score(actual, called, average="binary" if two else "macro"),
            "auc": metrics.roc_auc_score(
                actual, chances[:, 1] if two else chances, multi_class="ovr"
            ),
            "balanced_accuracy": metrics.balanced_accuracy_score(actual, called),
            "log_loss": metrics.log_loss(actual, chances),
        }
    )


def test_a_threshold_makes_the_class_at_most():
    table = samples()
    results = bench(table, "majority,linear", threshold=10, repeats=1)
    rows = results.predictions.query("model == 'linear'")
    assert rows["actual"].tolist() == (table["y"][rows["row"]] <= 10).tolist()
    assert results.leaderboard["model"].tolist() == ["linear", "majority"]
    assert results.tables["confusion"].groupby("model")["count"].sum().tolist() == [60, 60]


def test_text_features_are_learnt_from():
    table = samples().assign(kind=["coal", "peat", "wood"] * 20)
    table["y"] += table["kind"].map({"coal": 0, "peat": 50, "wood": 20})
    assert bench(table, "linear", group="none").leaderboard["mae"][0] < 0.5


@pytest.mark.parametrize("case", ["gra_shot_put", "gra_investment"])
def test_relational_grades_match_the_textbook(reference, case):
    inputs = reference[case]["inputs"]
    columns = np.array([inputs["reference"], *inputs["factors"]]).T
    if case == "gra_shot_put":  # two running times, where less is better
        columns[:, -2:] = 1 / columns[:, -2:]
    scaled = scaled_for_grades(columns, np.zeros(len(columns)), "first")
    grades = relational_grades(scaled[:, 0], scaled[:, 1:])
    assert grades == pytest.approx(reference[case]["expected"]["grade"], abs=6e-4)


@pytest.mark.parametrize("select", ["corr:2", "gra-top:2"])
def test_selection_and_importance_find_the_real_drivers(select):
    table = samples(200, 6).assign(y=lambda t: t["x0"] + t["x1"])
    results = bench(table, "linear", select=select, repeats=1)
    kept = results.tables["selection"].set_index("feature")["kept"]
    importance = results.tables["importance"].set_index("feature")["importance"]
    assert set(kept[kept == 1].index) == set(importance[importance > 0.5].index) == {"x0", "x1"}


def test_principal_components_match_scikit_learn():
    table = samples(40, 5)
    rows = bench(table, "linear", select="pca:2", repeats=1).predictions.query("fold == 0")
    train, test = table.drop(index=rows["row"]), table.loc[rows["row"]]
    plain = make_pipeline(StandardScaler(), PCA(2), LinearRegression())
    expected = plain.fit(train.drop(columns="y"), train["y"]).predict(test.drop(columns="y"))
    assert rows["predicted"].tolist() == pytest.approx(expected)


def test_selection_for_classes_ignores_the_order_of_their_names():
    table = samples(150).assign(y=lambda t: pd.cut(t["x1"], 3, labels=["b", "c", "a"]).astype(str))
    first = bench(table, "majority", select="corr:1", repeats=1).tables["selection"].iloc[0]
    assert (first["feature"], first["kept"]) == ("x1", 1)
    assert first["grade"] > 0.8
