"""XGBoost, LightGBM and CatBoost. Untuned, each has its library's own size.

In their fast paths the data is binned once, and trials that differ only in rounds share a model.
"""

from collections.abc import Callable
from copy import copy
from functools import cache, partial
from typing import Any

import numpy as np

from harness.messages import Message
from harness.models.adapter import (
    EXACT_ROWS,
    Fitter,
    Lazy,
    Lineage,
    Model,
    Predictor,
    Shape,
    Tags,
    class_count,
    only_positive,
)
from harness.tuning.space import Float, Int, Params, Space

ROUNDS = Int(20, 300)
RATE = Float(0.01, 0.3, log=True, grid=6)  # on a grid, so that candidates can share rounds

# One thread, since the harness runs a model per core; no output, and no files.
XGBOOST: Params = {"n_jobs": 1, "verbosity": 0}
LIGHTGBM: Params = {"n_jobs": 1, "verbose": -1, "deterministic": True, "force_col_wise": True}
CATBOOST: Params = {"thread_count": 1, "logging_level": "Silent", "allow_writing_files": False}
# From the model so far (or None), the other parameters and the rounds wanted, to a model that
# has at least that many.
Grow = Callable[[Any, Params, int], Any]


def synonyms(**others: str) -> dict[str, str]:
    """From each parameter's other names to the one that the harness uses.

    Every boosted model takes every library's names for its rounds, rate, depth and seed.
    """
    shared = {
        "n_estimators": "iterations max_iter n_iter nrounds num_boost_round num_iteration "
        "num_iterations num_round num_rounds num_tree num_trees",
        "learning_rate": "eta shrinkage_rate",
        "max_depth": "depth",
        "random_state": "random_seed seed",
    }
    return {name: own for own, names in (shared | others).items() for name in names.split()}


THREADS = "n_jobs nthread nthreads num_thread num_threads thread_count"
XGBOOST_SYNONYMS = synonyms(
    n_jobs=THREADS, reg_lambda="lambda", reg_alpha="alpha", gamma="min_split_loss"
)
LIGHTGBM_SYNONYMS = synonyms(
    n_jobs=THREADS,
    verbose="verbosity",
    boosting_type="boost boosting",
    objective="app application loss objective_type",
    num_leaves="max_leaf max_leaf_nodes max_leaves num_leaf",
    min_child_samples="min_data min_data_in_leaf min_data_per_leaf min_samples_leaf",
    min_child_weight="min_hessian min_sum_hessian min_sum_hessian_in_leaf min_sum_hessian_per_leaf",
    min_split_gain="min_gain_to_split",
    reg_alpha="l1_regularization lambda_l1",
    reg_lambda="l2_regularization lambda lambda_l2",
    colsample_bytree="feature_fraction sub_feature",
    subsample="bagging bagging_fraction sub_row",
    subsample_freq="bagging_freq",
    subsample_for_bin="bin_construct_sample_cnt",
    max_bin="max_bins",
)
CATBOOST_SYNONYMS = synonyms(thread_count=THREADS)
CATBOOST_LISTS = (
    "class_weights", "monotone_constraints", "feature_weights", "ignored_features", "custom_metric",
    "first_feature_use_penalties", "per_object_feature_penalties", "per_float_feature_quantization",
)  # fmt: skip


def depth(shape: Shape) -> Int:
    return Int(2, 6 if shape.rows <= 1000 else 8)


def _space(shape: Shape) -> Space:
    return {"n_estimators": ROUNDS, "learning_rate": RATE, "max_depth": depth(shape)}


def _xgboost_defaults(shape: Shape) -> Params:
    """A leaf needs a weight of 1, and a row of a class with the share p weighs only p(1 - p)."""
    if shape.rarest is None:
        return {}
    share = shape.rarest / shape.rows
    weight = shape.rarest * share * (1 - share) / 4
    return {"min_child_weight": float(f"{weight:.2g}")} if weight < 1 else {}


def _lightgbm_defaults(shape: Shape) -> Params:
    """The library's 20 rows to a leaf cannot split a small table, or set a rare class apart."""
    leaf = min(shape.rows // 10, (shape.rarest or shape.rows) // 2)
    return {
        "min_child_samples": min(max(leaf, 1), 20),
        "min_data_in_bin": 1 if shape.rows < 200 or (shape.rarest or 10) < 10 else 3,
    }


def _catboost(side: str, random_state: int = 0, **params: Any) -> Any:
    for name in ("verbose", "silent"):  # CatBoost refuses these beside `logging_level`
        params.pop(name, None)
    estimator = Lazy(f"catboost.CatBoost{side}")(**{**CATBOOST, **params})
    return _SeededCatBoost(estimator, random_state)


class _SeededCatBoost:
    """CatBoost does not list an unset seed among its parameters, so it is set on fitting."""

    def __init__(self, estimator: Any, random_state: int) -> None:
        self.estimator, self.random_state = estimator, random_state

    def fit(self, X: Any, y: Any) -> Any:
        return self.estimator.set_params(random_seed=self.random_state).fit(X, y)

    def predict(self, X: Any) -> Any:
        return self.estimator.predict(X, thread_count=1)

    def predict_proba(self, X: Any) -> Any:
        return self.estimator.predict_proba(X, thread_count=1)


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
        only_positive(params, "learning_rate", "max_depth", "min_child_weight")
        if booster is None:
            booster = xgboost.Booster(
                {**XGBOOST, **objective, **params, "random_state": seed}, [data]
            )
            booster.update(data, 0)
        # `update` checks the feature names in every round, which adds a third to a small round.
        update, check = xgboost.core._LIB.XGBoosterUpdateOneIter, xgboost.core._check_call
        for done in range(booster.num_boosted_rounds(), rounds):
            check(update(booster.handle, done, data.handle))
        return booster

    def predict(booster: Any, X: np.ndarray, rounds: int) -> np.ndarray:
        return _per_class(booster.inplace_predict(X, iteration_range=(0, rounds)), classes)

    return _staged(grow, predict, 100)


def lightgbm_rounds(X: np.ndarray, y: np.ndarray, seed: int, **fixed: Any) -> Fitter:
    import lightgbm

    binned, classes = dict[str, Any](), class_count(y)
    objective = _objective(classes, "regression", "binary", "multiclass")

    def grow(booster: Any, params: Params, rounds: int) -> Any:
        only_positive(params, "learning_rate", "max_depth", "min_child_samples", "min_data_in_bin")
        if booster is None:
            shared = {name: value for name, value in params.items() if name.startswith("min_")}
            shared |= {**LIGHTGBM, **objective, "metric": "none", "seed": seed, **fixed}
            data = binned.setdefault(repr(shared), lightgbm.Dataset(X, y, params=shared))
            booster = lightgbm.Booster(params | shared, data)
        for _ in range(booster.current_iteration(), rounds):
            if booster.update():  # nothing is left to split
                break
        return booster

    def predict(booster: Any, X: np.ndarray, rounds: int) -> np.ndarray:
        return _per_class(booster.predict(X, num_iteration=rounds, num_threads=1), classes)

    return _staged(grow, predict, 100)


def gbdt_by_histograms(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    """LightGBM, set to grow scikit-learn's trees: full to their depth, with no penalty."""
    bins = min(len(X) // 6, 255)
    fitters = cache(lambda depth: lightgbm_rounds(X, y, seed, num_leaves=2**depth, max_bin=bins))

    def fit(params: Params) -> Predictor:
        params = {"max_depth": 3} | only_positive(
            params, "n_estimators", "learning_rate", "max_depth"
        )
        if (params["max_depth"] or np.inf) > 12:
            raise NotImplementedError("LightGBM needs a limit on the leaves")
        return fitters(params["max_depth"])(params | {"min_child_samples": 1, "min_data_in_bin": 1})

    return fit


def catboost_rounds(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    import catboost

    data, classes = catboost.Pool(X, y, thread_count=1), class_count(y)
    if len(X) > EXACT_ROWS:  # its time grows with the bins, far more than with the rows
        data.quantize(border_count=min(max(len(X) // 15, 32), 128))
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

    if len(X) > EXACT_ROWS:
        return gbdt_by_histograms(X, y, seed)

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


xgboost = Model(
    "xgboost",
    partial(Lazy("xgboost.XGBRegressor"), **XGBOOST),
    partial(Lazy("xgboost.XGBClassifier"), **XGBOOST),
    space=_space,
    defaults=_xgboost_defaults,
    summary=Message("XGBoost"),
    stochastic=False,
    fast=xgboost_rounds,
    fast_classifier=xgboost_rounds,
    lineage=Lineage(aliases=("xgb",)),
    tags=Tags(
        cost=2,
        synonyms=XGBOOST_SYNONYMS,
        list_parameters=("monotone_constraints", "interaction_constraints", "feature_weights"),
    ),
)
lightgbm = Model(
    "lightgbm",
    partial(Lazy("lightgbm.LGBMRegressor"), **LIGHTGBM),
    partial(Lazy("lightgbm.LGBMClassifier"), **LIGHTGBM),
    space=_space,
    defaults=_lightgbm_defaults,
    summary=Message("LightGBM, with leaves sized for the table"),
    stochastic=False,
    fast=lightgbm_rounds,
    fast_classifier=lightgbm_rounds,
    lineage=Lineage(aliases=("lgbm", "lgb")),
    tags=Tags(synonyms=LIGHTGBM_SYNONYMS),
)
catboost = Model(
    "catboost",
    partial(_catboost, "Regressor"),
    partial(_catboost, "Classifier"),
    space=_space,
    summary=Message("CatBoost"),
    fast=catboost_rounds,
    fast_classifier=catboost_rounds,
    lineage=Lineage(aliases=("catb",)),
    tags=Tags(cost=5, approximate=True, synonyms=CATBOOST_SYNONYMS, list_parameters=CATBOOST_LISTS),
)
