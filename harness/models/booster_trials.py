"""The fast paths of boosted trees. They score trials, and make no reported fit.

The data is binned once, and trials that differ only in their rounds share a model. LightGBM's
rounds are the quickest, so it is also set to grow the trees of XGBoost and of scikit-learn.
"""

from collections.abc import Callable
from copy import copy
from functools import cache, partial
from math import log1p
from typing import Any

import numpy as np

from harness.models.adapter import Approximate, Fitter, Predictor, class_count, only_positive
from harness.models.boosters import CATBOOST, LIGHTGBM, RATE, ROUNDS
from harness.tuning.space import Params

BOOSTING = ("n_estimators", "learning_rate", "max_depth")
SMALL_ROWS = 200  # up to here, the trials of scikit-learn's trees are exact
DEEPEST = 12  # LightGBM needs a limit on the leaves
BINNING = ("max_bin", "min_data_in_bin", "min_child_samples")
SMALL_RATE = RATE.at(0.4)  # 0.039, the third of the six that are searched
KEPT_BYTES = 50e6  # of models, for each inner fold
MORE_NEWTON_STEPS = 200  # from this many rounds on, CatBoost's classifier is another model
# From the model so far (or None), the other parameters and the rounds wanted, to a model and the
# rounds that it has, which are at least as many.
Grow = Callable[[Any, Params, int], tuple[Any, int]]


def _staged(
    grow: Grow,
    predict: Callable[[Any, np.ndarray, int], np.ndarray],
    usual: int,
    size: Callable[[Params, int], float] = lambda params, rounds: 0,
) -> Fitter:
    """`size` is a model's memory. Those that were used longest ago make room for it."""
    models: dict[str, tuple[Any, int, float]] = {}

    def fit(params: Params) -> Predictor:
        others = dict(params)
        rounds = others.pop("n_estimators", usual)
        model, grown, _ = models.pop(key := repr(sorted(others.items())), (None, 0, 0))
        if grown < rounds:
            model, grown = grow(model, others, rounds)
        models[key] = model, grown, size(others, grown)
        while len(models) > 1 and sum(each[2] for each in models.values()) > KEPT_BYTES:
            del models[next(iter(models))]
        return lambda X: predict(model, X, rounds)

    return fit


def _in_longer_steps(params: Params, usual_rounds: int) -> Params:
    """Many very small steps follow nearly the same path as fewer small ones (Friedman, 2001)."""
    rate = params.get("learning_rate") or np.inf
    if rate >= SMALL_RATE:
        return params
    rounds = round(params.get("n_estimators", usual_rounds) * log1p(-rate) / log1p(-SMALL_RATE))
    return params | {"learning_rate": SMALL_RATE, "n_estimators": rounds} if rounds >= 5 else params


def _by_lightgbm(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    import lightgbm

    classes = class_count(y)
    objective = {0: "regression", 2: "binary"}.get(classes, "multiclass")
    fixed = {**LIGHTGBM, "objective": objective, "metric": "none", "seed": seed}
    fixed |= {"num_class": classes} if classes > 2 else {}
    binned = cache(lambda **binning: lightgbm.Dataset(X, y, params=fixed | binning))

    def grow(booster: Any, params: Params, rounds: int) -> tuple[Any, int]:
        if booster is None:
            data = binned(**{name: params[name] for name in BINNING if name in params})
            booster = lightgbm.Booster(params | fixed, data)
        for _ in range(booster.current_iteration(), rounds):
            if booster.update():  # nothing is left to split
                break
        return booster, rounds

    def predict(booster: Any, X: np.ndarray, rounds: int) -> np.ndarray:
        output = booster.predict(X, num_iteration=rounds, num_threads=1)
        return np.column_stack([1 - output, output]) if classes == 2 else output

    def size(params: Params, rounds: int) -> float:
        """A histogram for each leaf, the trees, and each row's score and gradient."""
        bins, trees = min(params.get("max_bin", 255), len(X)), classes if classes > 2 else 1
        by_leaf = 16 * bins * X.shape[1] + 100 * rounds * trees
        return params.get("num_leaves", 31) * by_leaf + 32 * len(X) * trees

    return _staged(grow, predict, 100, size)


def lightgbm(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    fit = _by_lightgbm(X, y, seed)
    return lambda params: fit(only_positive(params, *BOOSTING, *BINNING))


def _full_trees(params: Params, rows: int) -> Params:
    """Only the depth limits a tree. The time grows with the bins, so they are fewer than usual."""
    if (params["max_depth"] or np.inf) > DEEPEST:
        raise NotImplementedError("max_depth")
    return params | {
        "num_leaves": min(2 ** params["max_depth"], max(rows, 2)),
        "max_bin": int(np.clip(2 * rows**0.5, 48, 255)),
        "min_data_in_bin": 1,
        "min_child_samples": 0,  # it judges a leaf's rows by their weight, and would refuse some
    }


def gbdt(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    """scikit-learn's trees have no penalty."""
    fit_trees = _by_lightgbm(X, y, seed)

    def fit(params: Params) -> Predictor:
        params = {"max_depth": 3} | _in_longer_steps(only_positive(params, *BOOSTING), 100)
        return fit_trees(_full_trees(params, len(X)))

    return Approximate(fit)


def gbdt_classifier(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    """Few rows are soon told apart, and LightGBM then stays less sure than scikit-learn does."""
    from sklearn.ensemble import GradientBoostingClassifier

    if len(X) > SMALL_ROWS:
        return gbdt(X, y, seed)

    def grow(model: Any, params: Params, rounds: int) -> tuple[Any, int]:
        if model is None:
            model = GradientBoostingClassifier(warm_start=True, random_state=seed, **params)
        return model.set_params(n_estimators=rounds).fit(X, y), rounds

    def predict(model: Any, X: np.ndarray, rounds: int) -> np.ndarray:
        shorter = copy(model)
        shorter.estimators_ = model.estimators_[:rounds]
        return shorter.predict_proba(X)

    fit = _staged(grow, predict, 100)
    return lambda params: fit(only_positive(params, *BOOSTING))


def xgboost(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    """The same gain and the same leaves as XGBoost's, with its penalty of 1."""
    levels, classes = [np.unique(column) for column in X.T], class_count(y)
    # Of many classes, XGBoost gives a row the weight 2p(1 - p), and LightGBM this multiple of it.
    weight = classes / (classes - 1) / 2 if classes > 2 else 1

    def ranked(rows: np.ndarray) -> np.ndarray:
        """XGBoost cuts at a value, not between two, and tries its cuts from the other end."""
        ranks = [own.searchsorted(new, "right") for own, new in zip(levels, rows.T, strict=True)]
        return -np.maximum(ranks, 1.0).T

    fit_trees = _by_lightgbm(ranked(X), y, seed)

    def fit(params: Params) -> Predictor:
        usual = {"learning_rate": 0.3, "max_depth": 6, "min_child_weight": 1}
        params = usual | _in_longer_steps(only_positive(params, *BOOSTING, "min_child_weight"), 100)
        params |= {
            "learning_rate": params["learning_rate"] * weight,
            "min_child_weight": params["min_child_weight"] * weight * (1 - 1e-6),
            "reg_lambda": weight,
            "min_split_gain": 1e-6 / weight,
        }
        predict = fit_trees(_full_trees(params, len(X)))
        return lambda rows: predict(ranked(rows))

    return Approximate(fit)


def catboost(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    """CatBoost itself, with fewer bins: its time grows with them far more than with the rows."""
    import catboost

    data, classes = catboost.Pool(X, y, thread_count=1), class_count(y)
    data.quantize(border_count=int(np.clip(len(X) ** 0.5, 8, 128)))
    estimator = catboost.CatBoostClassifier if classes else catboost.CatBoostRegressor
    unused = {"get_feature_importance": lambda *_, **__: None}  # each fit calls it, on every core
    estimator = type(estimator.__name__, (estimator,), unused)

    def grow(fewest: int, most: int, earlier: Any, params: Params, rounds: int) -> tuple[Any, int]:
        if params.get("learning_rate") is None and rounds != 1000:
            raise NotImplementedError("without a rate, CatBoost derives one from the rounds")
        # A model cannot be continued. Large tables tend to ask for ever more rounds.
        ahead = len(X) > SMALL_ROWS and (earlier is not None or 2 * rounds > ROUNDS.high)
        rounds = max(rounds, most if ahead else fewest)
        model = estimator(**CATBOOST, **params, n_estimators=rounds, random_seed=seed)
        return model.fit(data), rounds

    def predict(model: Any, X: np.ndarray, rounds: int) -> np.ndarray:
        answer = model.predict_proba if classes else model.predict
        return answer(X, ntree_end=rounds, thread_count=1)

    most = MORE_NEWTON_STEPS - 1 if classes else ROUNDS.high
    short = _staged(partial(grow, 1, most), predict, 1000)
    long = _staged(partial(grow, MORE_NEWTON_STEPS, ROUNDS.high), predict, 1000)

    def fit(params: Params) -> Predictor:
        rounds = only_positive(params, *BOOSTING).get("n_estimators", 1000)
        staged = long if classes and rounds >= MORE_NEWTON_STEPS else short
        return staged(_in_longer_steps(params, 1000))

    return Approximate(fit)
