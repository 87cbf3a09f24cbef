from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import study_of, yearly

import harness
from harness.data.sources import read_experiment
from harness.engine.entries import Entries
from harness.models.registry import Registry

FOLDER = Path(__file__).parents[2] / "experiments"
QUIET = {"jobs": 1, "tracking": False, "progress": False}


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.toml")), ids=lambda path: path.stem)
def test_every_experiment_is_valid(path):
    experiment = read_experiment(path)
    assert experiment.title
    named = {*experiment.options.get("models", ()), *experiment.options.get("params", ())}
    entries = Entries(study_of(yearly()), Registry.load())
    assert all(entries.entry(name).label == name for name in named)


def run(name, tmp_path, **options):
    results = harness.bench(FOLDER / f"{name}.toml", out=tmp_path, **QUIET, **options)
    assert set(results.leaderboard.status) == {"ok"}
    assert not results.leaderboard.leaking.any()
    return results


@pytest.mark.parametrize("name", ["paper000_ssa_bp", "paper001_pso_svr", "paper003_gm_mlp"])
def test_yearly_studies_run(name, tmp_path):
    results = run(name, tmp_path, budget=2, folds=2, seeds=1)
    assert set(results.leaderboard.model) == {
        *read_experiment(FOLDER / f"{name}.toml").options["models"]
    }


@pytest.mark.slow
def test_the_hybrid_paper_runs_with_its_ablation(tmp_path):
    results = run("hybrid_paper", tmp_path, budget=2)
    board = results.leaderboard.set_index("model")
    assert {"woa-lstm", "gwo-xgboost", "ssa-elm", "arima", "no-drivers"} <= set(board.index)
    assert list(board["nse"].rank(ascending=False)) == list(board["rmse"].rank())
    assert board.loc[["woa-lstm", "no-drivers", "on-levels"], "rmse"].nunique() == 3
    assert set(results.tables["convergence"].model) == {"ssa-elm"}


def test_the_panel_study_scores_anhui_alone(tmp_path):
    results = run("anhui_from_panel", tmp_path, budget=0, folds=2, seeds=1)
    assert set(results.predictions.group) == {"Anhui"}
    assert results.tables["folds"].train_rows.min() > 200


def test_the_pm25_study_holds_out_provinces_and_obeys_its_constraints(tmp_path):
    results = run("paper004_pm25", tmp_path, budget=2)
    assert (results.predictions.groupby("group").fold.nunique() == 1).all()
    arcs = results.tables["arcs"]
    assert "pm25_ug_m3" in set(arcs.child) - set(arcs.parent)


def test_the_coal_studies_run(tmp_path, shared):
    options = {"budget": 0, "models": ["linear", "quadratic", "lookup"]}
    shuffled = run("paper002_coal", tmp_path / "shuffled", **options)
    errors = shuffled.leaderboard.set_index("model").mae
    assert errors[["linear", "quadratic"]].tolist() == pytest.approx([0.618, 0.464], abs=0.005)
    unseen = run("coal_unseen_states", tmp_path / "unseen", **options)
    assert (unseen.predictions.groupby("group").fold.nunique() == 1).all()


def test_networks_name_categories_and_survive_selection(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(80, 2)), columns=["signal", "noise"])
    table["coast"] = rng.choice(["east", "west"], 80)
    table["label"] = np.where(table.signal > 0, "high", "low")
    params = {"bn-k2": {"required": [["noise", "label"], ["coast", "label"]], "flags": ["noise"]}}
    options = {"models": "bn-k2", "budget": 0, "select": "corr:1", "group": "none"}
    results = harness.bench(table, target="label", params=params, out=tmp_path, **options, **QUIET)
    assert {"east", "west"} <= set(results.tables["probabilities"].state)
    assert "noise" not in set(results.tables["arcs"].parent)
