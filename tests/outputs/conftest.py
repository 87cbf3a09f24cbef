import numpy as np
import pandas as pd
import pytest
from support import run_record

from harness.outputs import files
from harness.results import Results

ROWS = [
    ("svr", "optuna", "tpe", "true drivers", 812.3456789012345),
    ("pso-svr", "metaheuristic", "pso", "true drivers", 903.25),
    ("mean-growth", "baseline", "none", "history", 1204.5),
    ("gm-mlp", "grey", "none", "forecast drivers", 15020.75),
]
LOSSES = [5.0, 6.0, 4.0, 4.5, 3.0, 3.5]


def _bench(name="waste", leaking=False):
    scored = [
        {
            "model": model,
            "status": "ok",
            "reason": "",
            "mae": mae,
            "mape": mae / 10_000,
            "r2": 1 - mae / 1000,
            "rmse": mae * 1.2,
            "skill": 1 - mae / 1204.5,
            "family": family,
            "tuner": tuner,
            "knew": knew,
            "evaluations": 12,
            "seconds": 0.25,
            "tied_with_best": mae < 1000,
            "mae_low": mae * 0.5,
            "mae_high": mae * 1.5,
        }
        for model, family, tuner, knew, mae in ROWS
    ]
    unscored = [
        {"model": "gm11", "status": "skipped", "reason": "needs positive values"},
        {"model": "crashy", "status": "failed", "reason": "[bold]boom[/oops] \x1b[2J"},
    ]
    blank = {"family": "grey", "tuner": "none", "knew": "history"}
    folds = [
        {
            "model": row[0],
            "fold": fold,
            "seed": 0,
            "loss": 10.0 + fold,
            "params": f'{{"C": {fold}}}',
        }
        for row in ROWS
        for fold in range(2)
    ]
    trials = [
        {"model": "svr", "fold": fold, "trial": trial, "loss": loss + fold, "seed": 0}
        for fold in range(2)
        for trial, loss in enumerate(LOSSES)
    ]
    predictions = {"model": "svr", "group": ["NA", "007"], "predicted": [0.1 + 0.2, np.nan]}
    return Results(
        tables={
            "leaderboard": pd.DataFrame(scored + [row | blank for row in unscored]),
            "folds": pd.DataFrame(folds),
            "trials": pd.DataFrame(trials),
            "predictions": pd.DataFrame(predictions),
        },
        run=run_record(
            budget=6,
            params={"svr": {"产量,万吨 (R&D %)": 1}},
            dataset={"name": name, "target": "产量,万吨", "features": ["R&D", "a<b"], "rows": 12},
            protocol={"cv": "kfold" if leaking else "rolling", "folds": 2, "leaking": leaking},
        )
        | {"name": name, "fingerprint": "abc123"},
        verdict=["Too few years to tell."],
        notes=["The column 产量,万吨 is the target."],
        cautions=["2020 is a break."],
    )


@pytest.fixture(scope="session")
def bench():
    """Makes the results of a small bench, without fitting anything."""
    return _bench


@pytest.fixture(scope="session")
def written():
    """Writes results into a folder, as a command does."""

    def write(results, folder):
        results.path = files.claim(folder, results.name, results.run["key"])
        files.write(results, {"report.html": b"<p>report</p>"})
        return results

    return write
