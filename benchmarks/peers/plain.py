"""The tuned comparison as one would write it on scikit-learn, Optuna, mealpy and MLflow.

Usage: plain.py TABLE SPACES MODELS BUDGET. It has the harness's folds, spaces, budgets and cores.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import mlflow
import numpy as np
import optuna
import pandas as pd
from catboost import CatBoostRegressor
from joblib import Parallel, delayed
from mealpy import PSO, FloatVar
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from xgboost import XGBRegressor

ORIGINS, INNER_FOLDS, CORES = 8, 3, 2
QUIET_CATBOOST = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
ESTIMATORS = {
    "rf": lambda **params: RandomForestRegressor(random_state=0, **params),
    "gbdt": lambda **params: GradientBoostingRegressor(random_state=0, **params),
    "knn": KNeighborsRegressor,
    "xgboost": lambda **params: XGBRegressor(n_jobs=1, **params),
    "catboost": lambda **params: CatBoostRegressor(**QUIET_CATBOOST, **params),
    "pso-svr": SVR,
}


def pipeline(name: str, params: dict) -> Any:
    steps = make_pipeline(StandardScaler(), ESTIMATORS[name](**params))
    return TransformedTargetRegressor(steps, transformer=StandardScaler())


def suggest(trial: optuna.Trial, name: str, dimension: dict) -> Any:
    if "values" in dimension:
        return trial.suggest_categorical(name, dimension["values"])
    if "steps" in dimension:
        return dimension["steps"][trial.suggest_int(name, 0, len(dimension["steps"]) - 1)]
    return trial.suggest_int(name, dimension["low"], dimension["high"])


def one_origin(name: str, space: dict, budget: int, X: np.ndarray, y: np.ndarray) -> tuple:
    """Tune on all rows but the last, and predict that one."""
    trials = []

    def loss(params: dict) -> float:
        folds, model = TimeSeriesSplit(INNER_FOLDS, test_size=1), pipeline(name, params)
        scores = cross_val_score(model, X[:-1], y[:-1], cv=folds, scoring="neg_mean_absolute_error")
        trials.append((-scores.mean(), params))
        return trials[-1][0]

    if name == "pso-svr":
        low, high = (np.log([each[end] for each in space.values()]) for end in ("low", "high"))
        size = min(max(round(budget / 5), 5), 30)
        problem = {
            "obj_func": lambda position: loss(dict(zip(space, np.exp(position), strict=True))),
            "bounds": FloatVar(lb=low, ub=high),
            "minmax": "min",
            "log_to": None,
        }
        PSO.OriginalPSO(epoch=budget // size - 1, pop_size=size).solve(problem, seed=0)
    else:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
        study.optimize(
            lambda t: loss({k: suggest(t, k, each) for k, each in space.items()}), budget
        )
    best = min(trials, key=lambda trial: trial[0])[1]
    return pipeline(name, best).fit(X[:-1], y[:-1]).predict(X[-1:])[0], best


def main(table: str, spaces: str, models: str, budget: str) -> None:
    levels = pd.read_csv(table, index_col="year")
    growth = np.log(levels).diff().dropna()
    X, y = growth.drop(columns="target").to_numpy(), growth["target"].to_numpy()
    space, names = json.loads(Path(spaces).read_text()), models.split(",")
    found = Parallel(CORES)(
        delayed(one_origin)(name, space[name], int(budget), X[:end], y[:end])
        for name in names
        for end in range(len(y) - ORIGINS + 1, len(y) + 1)
    )
    actual = levels["target"].to_numpy()
    mlflow.set_tracking_uri("sqlite:///plain.db")
    with mlflow.start_run():
        for at, name in enumerate(names):
            changes, params = zip(*found[at * ORIGINS : (at + 1) * ORIGINS], strict=True)
            errors = np.abs(actual[-ORIGINS - 1 : -1] * np.exp(changes) - actual[-ORIGINS:])
            with mlflow.start_run(run_name=name, nested=True):
                mlflow.log_params(params[-1])
                mlflow.log_metric("mae", errors.mean())
                for step, error in enumerate(errors):
                    mlflow.log_metric("fold_error", error, step=step)
            print(name, errors.mean())


if __name__ == "__main__":
    main(*sys.argv[1:])
