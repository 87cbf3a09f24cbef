"""Fast paths: the data is binned once, and candidates that differ only in rounds share a model."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from harness.models.adapter import Fitter, Predictor, class_count, only_positive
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


def _objective(classes: int, numbers: str, two: str, many: str) -> Params:
    if classes > 2:
        return {"objective": many, "num_class": classes}
    return {"objective": two if classes else numbers}


def _per_class(output: np.ndarray, classes: int) -> np.ndarray:
    """Of two classes, the libraries give only the second's probability."""
    return np.column_stack([1 - output, output]) if classes == 2 else output


def xgboost_rounds(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    import xgboost

    data, classes = xgboost.QuantileDMatrix(X, y, nthread=1), class_count(y)
    objective = _objective(classes, "reg:squarederror", "binary:logistic", "multi:softprob")

    def grow(booster: Any, params: Params, rounds: int) -> Any:
        only_positive(params, "learning_rate", "max_depth")
        if booster is None:
            booster = xgboost.Booster(
                {**XGBOOST, **objective, **params, "random_state": seed}, [data]
            )
            booster.update(data, 0)
        # `update` checks the feature names in every round, which takes longer than the round.
        update, check = xgboost.core._LIB.XGBoosterUpdateOneIter, xgboost.core._check_call
        for done in range(booster.num_boosted_rounds(), rounds):
            check(update(booster.handle, done, data.handle))
        return booster

    def predict(booster: Any, X: np.ndarray, rounds: int) -> np.ndarray:
        return _per_class(booster.inplace_predict(X, iteration_range=(0, rounds)), classes)

    return _staged(grow, predict, 100)


def lightgbm_rounds(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    import lightgbm

    binned, classes = dict[str, Any](), class_count(y)
    objective = _objective(classes, "regression", "binary", "multiclass")

    def grow(booster: Any, params: Params, rounds: int) -> Any:
        only_positive(params, "learning_rate", "max_depth", "min_child_samples", "min_data_in_bin")
        if booster is None:
            shared = {name: value for name, value in params.items() if name.startswith("min_")}
            shared |= {**LIGHTGBM, **objective, "metric": "none", "seed": seed}
            data = binned.setdefault(repr(shared), lightgbm.Dataset(X, y, params=shared))
            booster = lightgbm.Booster(params | shared, data)
        for _ in range(booster.current_iteration(), rounds):
            if booster.update():  # nothing is left to split
                break
        return booster

    def predict(booster: Any, X: np.ndarray, rounds: int) -> np.ndarray:
        return _per_class(booster.predict(X, num_iteration=rounds, num_threads=1), classes)

    return _staged(grow, predict, 100)


def catboost_rounds(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    import catboost

    data, classes = catboost.Pool(X, y, thread_count=1), class_count(y)
    estimator = catboost.CatBoostClassifier if classes else catboost.CatBoostRegressor

    def grow(_: Any, params: Params, rounds: int) -> Any:
        only_positive(params, "learning_rate", "max_depth")
        if "learning_rate" not in params and rounds != 1000:
            raise NotImplementedError("without a rate, CatBoost derives one from the rounds")
        return estimator(**CATBOOST, **params, n_estimators=rounds, random_seed=seed).fit(data)

    def predict(model: Any, X: np.ndarray, rounds: int) -> np.ndarray:
        answer = model.predict_proba if classes else model.predict
        return answer(X, ntree_end=rounds, thread_count=1)

    # From 200 rounds on, a classifier's leaves take more Newton steps, so those are other models.
    short, long = _staged(grow, predict, 1000), _staged(grow, predict, 1000)

    def fit(params: Params) -> Predictor:
        return (long if classes and params.get("n_estimators", 1000) >= 200 else short)(params)

    return fit


def gbdt_class_rounds(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    from sklearn.ensemble import GradientBoostingClassifier

    def grow(model: Any, params: Params, rounds: int) -> Any:
        only_positive(params, "learning_rate", "max_depth")
        if model is None:
            model = GradientBoostingClassifier(warm_start=True, random_state=seed, **params)
        return model.set_params(n_estimators=rounds).fit(X, y)

    def predict(model: Any, X: np.ndarray, rounds: int) -> np.ndarray:
        shorter = copy(model)
        shorter.estimators_ = model.estimators_[:rounds]
        return shorter.predict_proba(X)

    return _staged(grow, predict, 100)
