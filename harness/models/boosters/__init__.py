"""XGBoost, LightGBM and CatBoost. Untuned, each has its library's own size."""

from functools import partial
from typing import Any

from harness.models.adapter import Lazy, Model, Shape, Tags
from harness.tuning.space import Float, Int, Params, Space

ROUNDS = Int(20, 300)
RATE = Float(0.01, 0.3, log=True, grid=6)  # on a grid, so that candidates can share rounds

# One thread, since the harness runs a model per core; no output, and no files.
XGBOOST: Params = {"n_jobs": 1, "verbosity": 0}
LIGHTGBM: Params = {"n_jobs": 1, "verbose": -1, "deterministic": True, "force_col_wise": True}
CATBOOST: Params = {"thread_count": 1, "logging_level": "Silent", "allow_writing_files": False}


def depth(shape: Shape) -> Int:
    return Int(2, 6 if shape.rows <= 1000 else 8)


def _space(shape: Shape) -> Space:
    return {"n_estimators": ROUNDS, "learning_rate": RATE, "max_depth": depth(shape)}


def _lightgbm_defaults(shape: Shape) -> Params:
    """The library's 20 rows to a leaf would never split a small table."""
    return {
        "min_child_samples": min(max(shape.rows // 10, 1), 20),
        "min_data_in_bin": 1 if shape.rows < 200 else 3,
    }


def _catboost(side: str, **params: Any) -> Any:
    estimator = Lazy(f"catboost.CatBoost{side}")(**{**CATBOOST, **params})
    return _SeededCatBoost(estimator)


class _SeededCatBoost:
    """CatBoost does not list an unset seed among its parameters, so it is set on fitting."""

    def __init__(self, estimator: Any) -> None:
        self.estimator, self.random_state = estimator, 0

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
    summary="XGBoost",
    stochastic=False,
    fast=Lazy("harness.models.boosters.staged.xgboost_rounds"),
    fast_classifier=Lazy("harness.models.boosters.staged.xgboost_rounds"),
    tags=Tags(cost=2),
)
lightgbm = Model(
    "lightgbm",
    partial(Lazy("lightgbm.LGBMRegressor"), **LIGHTGBM),
    partial(Lazy("lightgbm.LGBMClassifier"), **LIGHTGBM),
    space=_space,
    defaults=_lightgbm_defaults,
    summary="LightGBM, with leaves sized for the table",
    stochastic=False,
    fast=Lazy("harness.models.boosters.staged.lightgbm_rounds"),
    fast_classifier=Lazy("harness.models.boosters.staged.lightgbm_rounds"),
)
catboost = Model(
    "catboost",
    partial(_catboost, "Regressor"),
    partial(_catboost, "Classifier"),
    space=_space,
    summary="CatBoost",
    fast=Lazy("harness.models.boosters.staged.catboost_rounds"),
    fast_classifier=Lazy("harness.models.boosters.staged.catboost_rounds"),
    tags=Tags(cost=5),
)
