"""The user's own metric, split and folds, against scikit-learn and sums done by hand."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import bench, panel, predicted, samples, study_of, yearly

from harness import InputError
from harness.protocol.metrics import METRICS, Scored, scores


def test_the_metrics_of_hydrology_and_forecasting():
    actual, output = np.array([2.0, 4, 6, 8]), np.array([3.0, 4, 5, 12])
    r = np.corrcoef(actual, output)[0, 1]
    found = scores(Scored(actual, output, scale=np.full(4, 2.0)))
    assert found["nse"] == pytest.approx(1 - 18 / 20)
    assert found["bias"] == 1
    assert found["mase"] == 0.75
    assert found["smape"] == pytest.approx((2 / 5 + 0 + 2 / 11 + 8 / 20) / 4)
    assert found["kge"] == pytest.approx(1 - np.sqrt((r - 1) ** 2 + (2.5**0.5 - 1) ** 2 + 0.2**2))


@pytest.mark.parametrize("name", ["f1", "auc", "balanced_accuracy"])
def test_a_rows_loss_is_its_share_in_the_metric(name):
    """To first order, as leaving the row out shows."""
    rng, metric = np.random.default_rng(0), METRICS[name]
    actual = 1.0 * (rng.random(600) < 0.3)
    chance = np.clip(0.3 * actual + rng.random(600) * 0.7, 0, 1)
    scored = Scored(actual, np.column_stack([1 - chance, chance]))
    without = np.array([metric.score(scored[np.arange(600) != row]) for row in range(30)])
    expected = 1 - (600 * metric.score(scored) - 599 * without)
    assert metric.row_losses(scored)[:30] == pytest.approx(expected, abs=0.02)


def test_mase_divides_by_the_training_rows_mean_change():
    y = yearly()["y"].to_numpy()
    expected = np.mean([abs(y[n] - y[n - 1]) / np.abs(np.diff(y[:n])).mean() for n in (18, 19)])
    assert bench(yearly(), "naive", folds=2).leaderboard["mase"][0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metric", "loss"),
    [
        ("rmse", metrics.root_mean_squared_error),
        ("MAPE", metrics.mean_absolute_percentage_error),
        ("R²", lambda *pair: 1 - metrics.r2_score(*pair)),
    ],
)
def test_the_metric_is_what_a_search_minimises(metric, loss):
    table, options = samples(), {"metric": metric, "holdout": 0.2}
    trial = bench(table, "ridge+random", budget=1, **options).trials.iloc[0]
    inner = [(each.train, each.test) for each in study_of(table, **options).plan.folds[0].inner]
    X, y = table.drop(columns="y").to_numpy(), table["y"].to_numpy()
    plain = make_pipeline(StandardScaler(), Ridge(trial["alpha"]))
    output = np.concatenate([plain.fit(X[a], y[a]).predict(X[b]) for a, b in inner])
    assert trial["loss"] == pytest.approx(loss(y[np.concatenate([b for _, b in inner])], output))


def test_the_metric_decides_the_ranking():
    """The last value is usually right, and now and then far off."""
    table = yearly(40).assign(y=np.where(np.arange(40) % 8 == 5, 200.0, 100))
    first = {
        m: bench(table, "naive,mean", metric=m).leaderboard["model"][0] for m in ("smape", "r2")
    }
    assert first == {"smape": "naive", "r2": "mean"}


def test_a_holdout_over_time_is_the_last_periods_with_the_fit_beside_it():
    table = yearly()
    results = bench(table, "linear,gm11", holdout=0.25, form="level")
    X, y = table[["a", "b"]].to_numpy(), table["y"].to_numpy()
    plain = LinearRegression().fit(X[:15], y[:15])
    assert predicted(results, "linear") == pytest.approx(plain.predict(X[15:]))
    fitted = results.tables["fitted"].set_index("model")
    assert fitted["fitted"]["linear"].tolist() == pytest.approx(plain.predict(X[:15]))
    assert fitted["time"]["gm11"].tolist() == list(range(2000, 2015))
    board = results.leaderboard.set_index("model")
    assert board["train_r2"]["linear"] == pytest.approx(plain.score(X[:15], y[:15]))
    assert not results.leaking


def test_a_holdout_counts_periods_in_a_panel_and_keeps_the_class_shares_of_rows():
    study = study_of(panel(), holdout=2)
    assert sorted(study.dataset.frame["year"][study.plan.folds[0].test]) == [2010] * 3 + [2011] * 3
    study = study_of(samples().assign(y=["rare"] * 10 + ["usual"] * 50), holdout=0.2)
    assert np.bincount(study.truth.actual.astype(int)).tolist() == [2, 10]


def test_a_fold_column_and_a_splitter_give_scikit_learns_predictions():
    table = samples()
    X, splitter = table.drop(columns="y"), KFold(3, shuffle=True, random_state=1)
    expected, part = cross_val_predict(LinearRegression(), X, table["y"], cv=splitter), np.zeros(60)
    for number, (_, test) in enumerate(splitter.split(X)):
        part[test] = number
    for results in (
        bench(table, "linear", cv=splitter),
        bench(table.assign(part=part), "linear", fold_column="part"),
    ):
        assert results.predictions.sort_values("row")["predicted"].tolist() == pytest.approx(
            expected
        )


@pytest.mark.parametrize(
    ("table", "options", "cv", "leaking"),
    [
        (yearly().assign(s=["Train"] * 15 + ["TEST"] * 5), {"fold_column": "s"}, "rolling", False),
        (yearly().assign(s=["测试集"] * 5 + ["训练集"] * 15), {"fold_column": "s"}, "kfold", True),
        (yearly().assign(s=[1, 2] * 10), {"fold_column": "s"}, "kfold", True),
        (yearly(), {"cv": TimeSeriesSplit(2, max_train_size=7, gap=1)}, "rolling", False),
        (yearly()[::-1], {"cv": TimeSeriesSplit(2)}, "kfold", True),
        (yearly(), {"cv": KFold(3)}, "kfold", True),
        (panel(), {"cv": GroupKFold(3)}, "group", False),
        (pd.concat([samples()] * 2), {"cv": KFold(2)}, "kfold", True),
    ],
)
def test_own_folds_that_train_on_the_future_or_on_copies_are_marked(table, options, cv, leaking):
    study = study_of(table, **options)
    assert (study.recipe.cv, study.plan.leaking) == (cv, leaking)
    assert "s" not in study.table.features
    for fold in study.plan.folds:
        assert all({*each.train, *each.test} <= set(fold.train) for each in fold.inner)


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (yearly(), {"holdout": 20}, "leaves nothing to train on"),
        (yearly(), {"holdout": 2.5}, "whole number"),
        (yearly(), {"holdout": 3, "folds": 2}, "each set the folds"),
        (samples().assign(s="train"), {"fold_column": "s"}, "no test rows"),
        (samples(), {"cv": KFold}, "give an instance"),
        (panel().assign(s=[1, 2] * 18), {"cv": "group", "fold_column": "s"}, "each set the folds"),
        (samples(), {"cv": KFold(100)}, "KFold cannot split"),
        (samples(), {"metric": "mase"}, "needs rolling folds"),
        (samples(), {"metric": "auc"}, "cannot rank models here"),
        (samples(), {"metric": "rmes"}, "Did you mean 'rmse'"),
        (yearly().assign(y=np.arange(20.0)[::-1]), {"metric": "mape"}, "never zero"),
        (yearly(), {"bounds": "0,100"}, "outside --bounds"),
    ],
)
def test_a_protocol_that_cannot_work_is_refused(table, options, words):
    with pytest.raises(InputError, match=words):
        study_of(table, **options)


def test_other_folds_are_other_results(tmp_path):
    bench(samples(), "mean", cv=KFold(2), out=tmp_path)
    with pytest.raises(InputError, match="holds results of other"):
        bench(samples(), "mean", cv=KFold(3), out=tmp_path)
