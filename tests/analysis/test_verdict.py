import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from harness.messages import Message

pytestmark = pytest.mark.filterwarnings("error")


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def tied(results):
    board = results.leaderboard
    return set(board.loc[board["tied_with_best"], "model"])


def said(results):
    return " ".join(results.verdict)


def unordered(rows, folds, repeats=1):
    rng = np.random.default_rng(0)
    fold = np.concatenate([rng.permutation(rows) % folds + folds * r for r in range(repeats)])
    row = np.tile(np.arange(rows), repeats)
    return pd.DataFrame({"fold": fold, "row": row, "group": None, "actual": 100.0 + row})


def test_a_clear_winner_is_named_and_a_wild_model_masks_nothing(judged, layout):
    a, b, c = noise((3, 30))
    results = judged(layout(30), {"good": a, "poor": 4 * b, "wild": 1e9 * c})
    assert tied(results) == {"good"}
    assert results.verdict[0].startswith("Use good. It is the best model")
    assert results.run["winner_without_luck"] == pytest.approx(np.abs(a).mean())
    assert set(results.tables["pairwise"]["test"]) == {"sign flip"}
    assert (results.tables["pairwise"]["statistic"] < 0).all()
    json.dumps(results.run, allow_nan=False)


@pytest.mark.parametrize(("origins", "steps"), [(1, 1), (2, 1), (4, 1), (1, 4), (3, 5)])
def test_all_tie_when_no_test_can_reject(judged, layout, origins, steps):
    errors = noise(origins * steps)
    results = judged(layout(origins, steps), {"good": errors, "poor": 50 * errors})
    assert tied(results) == {"good", "poor"}
    assert "too few years to tell" in said(results)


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
    assert "a then leads with 1" in said(results)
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
        "svr": {"family": "optuna", "tuner": "tpe", "budget": 30},
        "pso-svr": {"family": "metaheuristic", "base": "svr", "tuner": "pso", "budget": 30},
        "svr+ssa": {"family": "metaheuristic", "base": "svr", "tuner": "ssa", "budget": 99},
        "bp": {"start": "none"},
        "ssa-bp": {"family": "metaheuristic", "base": "bp", "start": "ssa"},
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
    assert "So pso-svr is better" in results.verdict[-1]


def test_a_leak_is_the_first_thing_said(judged):
    results = judged(unordered(20, 5), {"a": noise(20)}, "kfold", leaking=True)
    assert results.verdict[0].startswith("These results leak")


@pytest.mark.parametrize("seed", range(12))
def test_one_pair_gets_one_finding(judged, layout, seed):
    rng = np.random.default_rng(seed)
    facts = {
        "naive": {"family": "baseline"},
        "drift": {"family": "baseline"},
        "gm": {"family": "grey"},
        "svr": {"family": "optuna", "tuner": "tpe"},
        "svr+gwo": {"family": "metaheuristic", "tuner": "gwo", "base": "svr"},
    }
    rows, cv = (unordered(40, 5), "kfold") if seed % 3 == 0 else (layout(12, seed % 3), "rolling")
    errors = {name: rng.normal(size=len(rows)) * rng.uniform(1, 4) for name in facts}
    results = judged(rows, errors, cv, facts)
    pairs = {frozenset(row[1:3]): row for row in results.tables["pairwise"].itertuples()}
    for pair in pairs.values():
        assert pair.p <= pair.p_adjusted
        assert pair.better == (pair.model_a if pair.p_adjusted <= 0.1 else "")
    for row in results.tables["families"].itertuples():
        pair = pairs[frozenset((row.model, row.rival))]
        assert (row.p_adjusted, row.finding) == (pair.p_adjusted, pair.finding)
    first, *others = results.leaderboard["model"]
    beaten = {model for model in others if pairs[frozenset((first, model))].better}
    assert tied(results) == set(facts) - beaten
    assert ("Every baseline is beaten" in said(results)) == ({"naive", "drift"} <= beaten)
    assert not any(
        pair.better and pair.model_b == results.run["recommended"] for pair in pairs.values()
    )
    mae = results.leaderboard.set_index("model")["mae"]
    assert mae[first] <= results.run["winner_without_luck"] <= mae[list(tied(results))].max()


def test_the_winner_is_not_expected_to_do_worse_than_its_rivals(judged, layout):
    a = np.array([1.0, 9] * 4)
    results = judged(layout(8), {"a": a, "b": a[::-1] + 0.1, "c": a[::-1] + 0.2})
    assert results.run["winner_without_luck"] == pytest.approx(5.1)
    assert "partly luck" in said(results)


def test_every_sentence_can_be_translated(judged, layout):
    results = judged(layout(9), dict(zip("ab", noise((2, 9)), strict=True)))
    assert all(isinstance(text, Message) for text in results.verdict)
    cells = {*results.tables["pairwise"]["finding"], results.run["ties"]["method"]}
    assert cells <= results.cell_messages.keys()


def test_the_level_is_the_users(judged, layout):
    errors = {"good": noise(6), "poor": 3 * noise(6)}  # p = 2 / 2⁶
    loose, strict = (judged(layout(6), errors, alpha=alpha) for alpha in (0.05, 0.025))
    assert (tied(loose), tied(strict)) == ({"good"}, {"good", "poor"})
    assert "97.5% interval" in said(strict)
    assert strict.leaderboard["mae_high"][0] > loose.leaderboard["mae_high"][0]


@pytest.mark.parametrize(
    ("metric", "best"),
    [("mae", "spiky"), ("rmse", "even"), ("r2", "even"), ("mape", "spiky"), ("mase", "even")],
)
def test_the_tests_follow_the_metric(judged, layout, metric, best):
    spike = np.arange(120) % 4 == 0
    rows = layout(120).assign(scale=np.where(spike, 1, 10))
    results = judged(rows, {"spiky": 8.0 * spike, "even": np.full(120, 3.0)}, metric=metric)
    first = results.leaderboard.iloc[0]
    assert tied(results) == {best} == {results.run["recommended"]}
    assert results.run["winner_without_luck"] == pytest.approx(first[metric])
    for name in (metric, "nse", "kge", "bias", "smape"):
        assert first[f"{name}_low"] - 1e-9 <= first[name] <= first[f"{name}_high"] + 1e-9


@pytest.mark.parametrize("copies", [1, 7])
def test_copies_are_no_new_evidence(judged, copies):
    rows, (a, b) = unordered(15, 5), noise((2, 15))
    once = judged(rows, {"a": a, "b": 1.5 * b}, "kfold")
    at = np.repeat(np.arange(15), 3) if copies == 1 else np.r_[np.arange(15), [0] * copies]
    copied = rows.iloc[at].assign(observation=at, row=np.arange(len(at)))
    again = judged(copied, {"a": a[at], "b": 1.5 * b[at]}, "kfold")
    for column in ("statistic", "p", "p_adjusted"):
        assert again.tables["pairwise"][column][0] == pytest.approx(
            once.tables["pairwise"][column][0]
        )
    assert again.run["ties"]["units"] == 15
    if copies == 1:
        assert again.leaderboard["mae_low"][0] == pytest.approx(once.leaderboard["mae_low"][0])


def test_one_origin_is_judged_by_how_long_errors_last(judged, layout):
    rows, (a, b) = layout(1, 60), noise((2, 60))
    assert tied(judged(rows, {"good": a, "poor": 3 * b})) == {"good"}
    drifting = np.arange(1.0, 61)  # one wrong guess at the trend, which is one piece of evidence
    assert tied(judged(rows, {"good": drifting, "poor": 3 * drifting})) == {"good", "poor"}


@pytest.mark.parametrize(
    ("other", "factor", "recommended", "reason"),
    [
        ({"record": 0.8, "complexity": 5}, 1.2, "other", "better record"),
        ({"record": 0.8}, 3, "first", "best MAE"),  # too few years, but far behind
        ({"record": 0.98}, 1.5, "first", "best MAE"),  # a small lead elsewhere, far behind here
        ({"record": 1.2, "complexity": 0}, 1.01, "first", "best MAE"),
        ({"complexity": 1}, 1.05, "other", "simpler"),
        ({"complexity": 1}, 1.2, "first", "best MAE"),
        ({}, 1.01, "first", "best MAE"),
    ],
)
def test_a_tie_goes_to_the_record_then_to_simplicity(
    judged, layout, other, factor, recommended, reason
):
    errors = {"first": noise(4), "other": factor * noise(4)}
    results = judged(layout(4), errors, facts={"other": other})
    assert results.run["recommended"] == recommended
    assert results.verdict[0].startswith(f"Use {recommended}.")
    assert reason in results.verdict[0]


def test_a_beaten_model_is_never_recommended(judged, layout):
    errors = {"first": noise(20), "other": 1.05 * noise(20)}
    results = judged(layout(20), errors, facts={"other": {"record": 0.1, "complexity": 0}})
    assert results.run["recommended"] == "first"
