"""Fast paths: the data is binned once, and candidates that differ only in rounds share a model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from harness.models.adapter import Fitter, Predictor, only_positive
from harness.models.boosters import CATBOOST, LIGHTGBM, XGBOOST
from harness.tuning.space import Params

# From the model so far (or None), the other parameters and the rounds wanted, to a model that
# has at least that many.
Grow = Callable[[Any, Params, int], Any]


def _staged(
    grow: Grow, predict: Callable[[Any, np.ndarray, int], np.ndarray], usual: int
) -> Fitter:
    models: dict[str, tuple[Any, int]] = {}

    def fit(params: Params) -> Predictor:
        others = dict(only_positive(params, *params))
        rounds = others.pop("n_estimators", usual)
        model, grown = models.get(key := repr(sorted(others.items())), (None, 0))
        if grown < rounds:
            model = grow(model, others, rounds)
            models[key] = model, rounds
        return lambda X: predict(model, X, rounds)

    return fit


def xgboost_rounds(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    import xgboost

    data = xgboost.QuantileDMatrix(X, y, nthread=1)

    def grow(booster: Any, params: Params, rounds: int) -> Any:
        only_positive(params, "learning_rate", "max_depth")
        if booster is None:
            booster = xgboost.Booster({**XGBOOST, **params, "random_state": seed}, [data])
            booster.update(data, 0)
        # `update` checks the feature names in every round, which takes longer than the round.
        update, check = xgboost.core._LIB.XGBoosterUpdateOneIter, xgboost.core._check_call
        for done in range(booster.num_boosted_rounds(), rounds):
            check(update(booster.handle, done, data.handle))
        return booster

    return _staged(
        grow,
        lambda booster, X, rounds: booster.inplace_predict(X, iteration_range=(0, rounds)),
        100,
    )


def lightgbm_rounds(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    import lightgbm

    binned: dict[str, Any] = {}

    def grow(booster: Any, params: Params, rounds: int) -> Any:
        only_positive(params, "learning_rate", "max_depth", "min_child_samples", "min_data_in_bin")
        if booster is None:
            shared = {name: value for name, value in params.items() if name.startswith("min_")}
            shared |= {**LIGHTGBM, "objective": "regression", "metric": "none", "seed": seed}
            data = binned.setdefault(repr(shared), lightgbm.Dataset(X, y, params=shared))
            booster = lightgbm.Booster(params | shared, data)
        for _ in range(booster.current_iteration(), rounds):
            if booster.update():  # nothing is left to split
                break
        return booster

    def predict(booster: Any, X: np.ndarray, rounds: int) -> np.ndarray:
        return booster.predict(X, num_iteration=rounds, num_threads=1)

    return _staged(grow, predict, 100)


def catboost_rounds(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    import catboost

    data = catboost.Pool(X, y, thread_count=1)

    def grow(_: Any, params: Params, rounds: int) -> Any:
        only_positive(params, "learning_rate", "max_depth")
        if "learning_rate" not in params and rounds != 1000:
            raise NotImplementedError("without a rate, CatBoost derives one from the rounds")
        options = {**CATBOOST, **params, "n_estimators": rounds, "random_seed": seed}
        return catboost.CatBoostRegressor(**options).fit(data)

    def predict(model: Any, X: np.ndarray, rounds: int) -> np.ndarray:
        return model.predict(X, ntree_end=rounds, thread_count=1)

    return _staged(grow, predict, 1000)
