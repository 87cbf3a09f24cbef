import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import run_record

from harness.analysis.verdict import judge
from harness.protocol import metrics
from harness.results import Results

pytestmark = pytest.mark.filterwarnings("error")


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def tied(results):
    board = results.leaderboard
    return set(board.loc[board["tied_with_best"], "model"])


def unordered(rows, folds, repeats=1):
    rng = np.random.default_rng(0)
    fold = np.concatenate([rng.permutation(rows) % folds + folds * r for r in range(repeats)])
    row = np.tile(np.arange(rows), repeats)
    return pd.DataFrame({"fold": fold, "row": row, "group": None, "actual": 100.0 + row})


def test_a_clear_winner_is_named_and_a_wild_model_masks_nothing(judged, layout):
    a, b, c = noise((3, 30))
    results = judged(layout(30), {"good": a, "poor": 4 * b, "wild": 1e9 * c})
    assert tied(results) == {"good"}
    assert results.verdict[0].startswith("good is the best model")
    assert results.run["winner_without_luck"] == pytest.approx(np.abs(a).mean())
    assert set(results.tables["pairwise"]["test"]) == {"Diebold-Mariano"}
    assert (results.tables["pairwise"]["statistic"] < 0).all()
    json.dumps(results.run, allow_nan=False)


@pytest.mark.parametrize(("origins", "steps"), [(1, 1), (2, 1), (3, 1), (1, 4), (8, 3), (3, 5)])
def test_all_tie_when_no_test_can_reject(judged, layout, origins, steps):
    errors = noise(origins * steps)
    results = judged(layout(origins, steps), {"good": errors, "poor": 50 * errors})
    assert tied(results) == {"good", "poor"}
    assert "too few years to tell" in results.verdict[0]


def test_a_panel_counts_its_periods_not_its_rows(judged, layout):
    errors = noise(3 * 200)
    results = judged(layout(3, groups=200), {"good": errors, "poor": 2 * errors})
    assert tied(results) == {"good", "poor"}
    assert results.tables["pairwise"].loc[0, ["test", "p"]].tolist() == ["sign flip", 2 / 2**3]


def test_grouped_folds_count_their_groups(judged):
    rows, errors = unordered(400, 2), noise(400)
    for groups, expected in [(2, {"good", "poor"}), (10, {"good"})]:
        grouped = rows.assign(group=[f"g{row % groups}" for row in rows["row"]])
        assert tied(judged(grouped, {"good": errors, "poor": 2 * errors}, "group")) == expected


def test_repeats_of_the_same_rows_are_no_new_evidence(judged):
    a, b, c = np.tile(noise((3, 60)), 20)
    results = judged(unordered(60, 5, 20), {"a": a, "b": b, "poor": 4 * c}, "kfold", repeats=20)
    assert tied(results) == {"a", "b"}
    assert set(results.tables["pairwise"]["test"]) == {"corrected t"}


def test_models_equal_up_to_rounding_tie(judged, layout):
    errors = noise(20)
    results = judged(layout(20), {"a": errors, "b": errors, "c": errors * (1 + 1e-11)})
    assert tied(results) == {"a", "b", "c"}
    assert (results.tables["pairwise"]["p"] > 0.3).all()


def test_a_perfect_model(judged, layout):
    results = judged(layout(8), {"exact": np.zeros(8), "off": np.ones(8)})
    assert tied(results) == {"exact"}
    assert results.leaderboard.loc[0, ["mae_low", "mae_high", "r2_low"]].tolist() == [0, 0, 1]


def test_models_that_did_not_run_are_ignored(judged, layout):
    errors = {"broken": np.zeros(9), "a": noise(9)}
    results = judged(layout(9), errors, facts={"broken": {"status": "failed"}})
    assert tied(results) == {"a"}
    assert results.verdict[0].startswith("Only a ran")
    results = judged(layout(9), errors, facts={name: {"status": "skipped"} for name in errors})
    assert not tied(results)
    assert results.verdict[0].startswith("No model ran")


def test_seeds_give_a_spread_but_no_more_evidence(judged, layout):
    errors = noise((40, 3))
    results = judged(layout(3), {"seeded": errors, "fixed": np.full(3, 9.0)})
    board = results.leaderboard
    assert board["mae_sd"][0] == pytest.approx(np.abs(errors).mean(axis=1).std(ddof=1))
    assert np.isnan(board["mae_sd"][1])
    assert tied(results) == {"seeded", "fixed"}


def test_breaks_and_forecasts_across_them_are_left_out(judged, layout):
    rows = layout(6, steps=2)
    crossing = (rows["time"] >= 2004) & (rows["time"] - rows["step"] < 2004)
    errors = {"a": np.where(crossing, 50.0, 1.0), "b": np.full(12, 2.0)}
    results = judged(rows, errors, breaks=[2004])
    assert results.leaderboard["mae_without_breaks"].tolist() == [2, 1]
    assert "a leads with 1" in results.verdict[1]
    assert "mae_without_breaks" not in judged(rows, errors, breaks=[1990]).leaderboard


@pytest.mark.parametrize("groups", [1, 600])
def test_the_interval_is_students_on_the_log_scale(judged, layout, groups):
    errors = noise((10, groups))
    yearly = np.abs(errors).mean(axis=1)
    half = stats.t.ppf(0.95, 9) * stats.sem(yearly) / yearly.mean()
    best = judged(layout(10, groups=groups), {"a": errors.ravel()}).leaderboard.iloc[0]
    assert [best["mae_low"], best["mae_high"]] == pytest.approx(best["mae"] * np.exp([-half, half]))
    assert best["r2_low"] < best["r2"] < best["r2_high"] <= 1


@pytest.mark.parametrize("rows", [500, 4000])
def test_the_interval_narrows_with_the_rows(judged, rows):
    best = judged(unordered(rows, 5), {"a": noise(rows)}, "kfold").leaderboard.iloc[0]
    width = 2 * stats.norm.ppf(0.95) * stats.halfnorm.std() / np.sqrt(rows)
    assert best["mae_high"] - best["mae_low"] == pytest.approx(width, rel=0.35)


def test_families_pair_only_equal_budgets(judged, layout):
    facts = {
        "svr": {"family": "optuna", "budget": 30},
        "pso-svr": {"family": "metaheuristic", "base": "svr", "budget": 30},
        "svr+ssa": {"family": "metaheuristic", "base": "svr", "budget": 99},
        "bp": {},
        "ssa-bp": {"family": "metaheuristic"},
    }
    errors = dict(zip(facts, noise((5, 30)) * np.c_[[9, 1, 5, 5, 5]], strict=True))
    results = judged(layout(30), errors | {"bp": errors["ssa-bp"]}, facts=facts)
    assert results.tables["families"][["comparison", "model", "rival", "finding"]].to_numpy(
        str
    ).tolist() == [
        ["like for like", "svr", "pso-svr", "pso-svr is better"],
        ["like for like", "bp", "ssa-bp", "practically the same predictions"],
        ["best of each family", "svr", "pso-svr", "pso-svr is better"],
    ]
    assert "compares models" in results.verdict[-1]


def test_a_leak_is_the_first_thing_said(judged):
    results = judged(unordered(20, 5), {"a": noise(20)}, "kfold", leaking=True)
    assert results.verdict[0].startswith("These results leak")


def test_classes_are_judged_by_accuracy():
    rows, codes, labels = unordered(100, 5), np.arange(100) % 2, np.array(["no", "yes"])
    frames, board = [], []
    for name, called in {"exact": codes, "coin": (noise(100) > 0) * 1}.items():
        chances = np.eye(2)[called] * 0.8 + 0.1
        given = {"p_no": chances[:, 0], "p_yes": chances[:, 1], "predicted": labels[called]}
        frames.append(rows.assign(model=name, seed=0, actual=labels[codes], **given))
        board.append({"model": name, **metrics.scores(metrics.Scored(codes, chances))})
    tables = {
        "leaderboard": pd.DataFrame(board).assign(status="ok", family="untuned", leaking=False),
        "predictions": pd.concat(frames, ignore_index=True),
    }
    run = run_record(
        dataset={"classes": ["no", "yes"]}, protocol={"cv": "kfold", "metric": "accuracy"}
    )
    results = Results(run | {"task": "classification"}, tables)
    judge(results)
    assert tied(results) == {"exact"}
    exact, coin = results.leaderboard.to_dict("records")
    assert 0.96 < exact["accuracy_low"] < 0.98  # a perfect score on 100 rows is no certainty
    assert coin["auc_low"] < 0.5 < coin["auc_high"]
