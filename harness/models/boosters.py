"""XGBoost, LightGBM and CatBoost. Untuned, each has its library's own size."""

from functools import partial
from typing import Any

from harness.messages import Message
from harness.models.adapter import Lazy, Lineage, Model, Shape, Tags
from harness.tuning.space import Float, Int, Params, Space

ROUNDS = Int(20, 300)
RATE = Float(0.01, 0.3, log=True, grid=6)  # on a grid, so that candidates can share rounds

# One thread, since the harness runs a model per core; no output, and no files.
XGBOOST: Params = {"n_jobs": 1, "verbosity": 0}
LIGHTGBM: Params = {"n_jobs": 1, "verbose": -1, "deterministic": True, "force_col_wise": True}
CATBOOST: Params = {"thread_count": 1, "logging_level": "Silent", "allow_writing_files": False}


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


xgboost = Model(
    "xgboost",
    partial(Lazy("xgboost.XGBRegressor"), **XGBOOST),
    partial(Lazy("xgboost.XGBClassifier"), **XGBOOST),
    space=_space,
    defaults=_xgboost_defaults,
    summary=Message("XGBoost"),
    stochastic=False,
    fast=Lazy("harness.models.booster_trials.xgboost"),
    fast_classifier=Lazy("harness.models.booster_trials.xgboost"),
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
    fast=Lazy("harness.models.booster_trials.lightgbm"),
    fast_classifier=Lazy("harness.models.booster_trials.lightgbm"),
    lineage=Lineage(aliases=("lgbm", "lgb")),
    tags=Tags(synonyms=LIGHTGBM_SYNONYMS),
)
catboost = Model(
    "catboost",
    partial(_catboost, "Regressor"),
    partial(_catboost, "Classifier"),
    space=_space,
    summary=Message("CatBoost"),
    fast=Lazy("harness.models.booster_trials.catboost"),
    fast_classifier=Lazy("harness.models.booster_trials.catboost"),
    lineage=Lineage(aliases=("catb",)),
    tags=Tags(cost=5, synonyms=CATBOOST_SYNONYMS, list_parameters=CATBOOST_LISTS),
)
