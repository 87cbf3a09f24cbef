"""The tuned comparison as one would write it on scikit-learn, Optuna, mealpy and MLflow.

Usage: plain.py TABLE SPACES MODELS BUDGET. It has the harness's folds, spaces, budgets and cores.
A table with a column `year` is scored on its last origins, and any other on shuffled folds.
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
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from xgboost import XGBRegressor

ORIGINS, FOLDS, INNER_FOLDS, CORES = 8, 3, 3, 2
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


def one_fold(
    name: str, space: dict, budget: int, inner: Any, X: np.ndarray, y: np.ndarray, test: np.ndarray
) -> tuple:
    """Tune on the training rows, and predict the test rows."""
    trials = []

    def loss(params: dict) -> float:
        model = pipeline(name, params)
        scores = cross_val_score(model, X, y, cv=inner, scoring="neg_mean_absolute_error")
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
    return pipeline(name, best).fit(X, y).predict(test), best


def main(table: str, spaces: str, models: str, budget: str) -> None:
    rows = pd.read_csv(table)
    actual, yearly = rows["target"].to_numpy(), "year" in rows
    if yearly:  # the models learn growth rates
        rows = np.log(rows.drop(columns="year")).diff().dropna()
        outer, inner = (TimeSeriesSplit(count, test_size=1) for count in (ORIGINS, INNER_FOLDS))
    else:
        outer, inner = (KFold(n, shuffle=True, random_state=0) for n in (FOLDS, INNER_FOLDS))
    X, y = rows.drop(columns="target").to_numpy(), rows["target"].to_numpy()
    space, names = json.loads(Path(spaces).read_text()), models.split(",")
    folds = list(outer.split(X))
    found = Parallel(CORES)(
        delayed(one_fold)(name, space[name], int(budget), inner, X[train], y[train], X[test])
        for name in names
        for train, test in folds
    )
    mlflow.set_tracking_uri("sqlite:///plain.db")
    with mlflow.start_run():
        for at, name in enumerate(names):
            outputs, params = zip(*found[at * len(folds) : (at + 1) * len(folds)], strict=True)
            errors = [
                np.abs(actual[test] * np.exp(own) - actual[test + 1] if yearly else own - y[test])
                for own, (_, test) in zip(outputs, folds, strict=True)
            ]
            with mlflow.start_run(run_name=name, nested=True):
                mlflow.log_params(params[-1])
                mlflow.log_metric("mae", mae := np.concatenate(errors).mean())
                for step, error in enumerate(errors):
                    mlflow.log_metric("fold_error", error.mean(), step=step)
            print(name, mae)


if __name__ == "__main__":
    main(*sys.argv[1:])
