"""Models of similarity: nearest neighbours and RBF support vector machines."""

import sys
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import Any, Self

import numpy as np

from harness.models.adapter import (
    Fitter,
    Lazy,
    Lineage,
    Model,
    Predictor,
    Shape,
    Tags,
    only_positive,
)
from harness.tuning.space import Choice, Float, Int, Params, Space

KERNEL_TUNE_ROWS, KERNEL_MAX_ROWS = 1500, 10_000  # libsvm's time grows with the rows squared


def _knn_space(shape: Shape) -> Space:
    most = min(max(8, round(shape.rows**0.5)), 64, shape.rows)
    return {"n_neighbors": Int(1, most), "weights": Choice(("uniform", "distance"))}


def _kernel_space(shape: Shape) -> dict[str, Float]:
    widest = min(1e-3, 0.02 / max(shape.features, 1))
    return {"C": Float(0.1, 1000, log=True), "gamma": Float(widest, 10, log=True)}


def _iteration_limit(shape: Shape) -> Params:
    """At a large C and gamma libsvm can take minutes, only to overfit. Small tables need no cap."""
    return {"max_iter": max(shape.rows**2 // 100, 20_000)} if shape.rows > 200 else {}


def _svr_space(shape: Shape) -> Space:
    return {**_kernel_space(shape), "epsilon": Float(1e-3, 0.3, log=True)}


@cache
def _import_libsvm() -> Any:
    """scikit-learn's compiled libsvm. Importing the rest takes longer than a whole small search.

    So its parent packages are, for a moment, modules whose `__init__` has not been run.
    """
    if "sklearn" not in sys.modules:
        parents = ("sklearn", "sklearn.utils", "sklearn.svm")
        try:
            for name in parents:
                sys.modules[name] = module_from_spec(find_spec(name))  # type: ignore[arg-type]
            with suppress(ImportError):  # some platforms need `__init__` to find their libraries
                return import_module("sklearn.svm._libsvm")
        finally:
            for name in parents:
                sys.modules.pop(name, None)
    return import_module("sklearn.svm._libsvm")


def _libsvm(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    """The call that `SVR.fit` ends in, without the checks that take 95% of a small fit."""
    libsvm = _import_libsvm()
    libsvm.set_verbosity_wrap(0)
    scale = 1 / (X.shape[1] * X.var())

    def solve(
        C: float = 1.0, gamma: float = scale, epsilon: float = 0.1, max_iter: int = -1
    ) -> Predictor:
        kernel = {"svm_type": 3, "kernel": "rbf", "gamma": float(gamma), "cache_size": 200}
        machine = libsvm.fit(X, y, C=C, epsilon=epsilon, max_iter=max_iter, **kernel)[:7]
        return lambda X: libsvm.predict(X, *machine, **kernel)

    return lambda params: solve(**only_positive(params, "C", "gamma", "epsilon", "max_iter"))


class PlattSVC:
    """An SVC whose probabilities are a sigmoid of its cross-validated margins."""

    def __init__(self, **params: Any) -> None:
        self.estimator = Lazy("sklearn.svm.SVC")(**params)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        from sklearn.calibration import CalibratedClassifierCV

        rows, rarest = np.arange(len(y)), int(np.bincount(y).min())
        # A class of one row cannot be held out, so the margins are then the training rows' own.
        folds = min(rarest, 3) if rarest > 1 else [(rows, rows)]
        self.calibrated_ = CalibratedClassifierCV(self.estimator, cv=folds, ensemble=rarest == 1)
        self.calibrated_.fit(X, y)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.calibrated_.predict_proba(X)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)


knn = Model(
    "knn",
    Lazy("sklearn.neighbors.KNeighborsRegressor"),
    Lazy("sklearn.neighbors.KNeighborsClassifier"),
    space=_knn_space,
    defaults=lambda shape: {"n_neighbors": min(5, shape.rows)},
    summary="k nearest neighbours",
    stochastic=False,
    tags=Tags(cost=0.2),
)
svr = Model(
    "svr",
    Lazy("sklearn.svm.SVR"),
    space=_svr_space,
    defaults=_iteration_limit,
    summary="support vector regression with an RBF kernel",
    stochastic=False,
    tune_rows=KERNEL_TUNE_ROWS,
    max_rows=KERNEL_MAX_ROWS,
    fast=_libsvm,
    tags=Tags(cost=0.1, large_budget=True),
)
pso_svr = replace(svr, name="pso-svr", lineage=Lineage(base="svr"), tuner="pso", summary="svr+pso")
ga_svr = replace(svr, name="ga-svr", lineage=Lineage(base="svr"), tuner="ga", summary="svr+ga")
svm = Model(
    "svm",
    classifier=PlattSVC,
    space=_kernel_space,
    defaults=_iteration_limit,
    summary="a support vector classifier with an RBF kernel and Platt's probabilities",
    stochastic=False,
    tune_rows=KERNEL_TUNE_ROWS,
    max_rows=KERNEL_MAX_ROWS,
)
