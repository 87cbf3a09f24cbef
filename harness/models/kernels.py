"""Models of similarity: nearest neighbours and RBF support vector machines."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from harness.messages import Message
from harness.models.adapter import (
    Lazy,
    Lineage,
    Model,
    Shape,
    Tags,
)
from harness.tuning.space import Choice, Float, Int, Space

KERNEL_TUNE_ROWS, KERNEL_MAX_ROWS = 1500, 10_000  # libsvm's time grows with the rows squared


def _knn_space(shape: Shape) -> Space:
    most = min(max(8, round(shape.rows**0.5)), 64, shape.rows)
    return {"n_neighbors": Int(1, most), "weights": Choice(("uniform", "distance"))}


def _kernel_space(shape: Shape) -> dict[str, Float]:
    widest = min(1e-3, 0.02 / max(shape.features, 1))
    return {"C": Float(0.1, 1000, log=True), "gamma": Float(widest, 10, log=True)}


def _svr_space(shape: Shape) -> Space:
    return {**_kernel_space(shape), "epsilon": Float(1e-3, 0.3, log=True)}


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
    summary=Message("k nearest neighbours"),
    stochastic=False,
    lineage=Lineage(aliases=("k-nearest-neighbours", "k-nearest-neighbors"), complexity=2),
    tags=Tags(cost=0.2),
)
svr = Model(
    "svr",
    Lazy("sklearn.svm.SVR"),
    space=_svr_space,
    summary=Message("support vector regression with an RBF kernel"),
    stochastic=False,
    tune_rows=KERNEL_TUNE_ROWS,
    max_rows=KERNEL_MAX_ROWS,
    fast=Lazy("harness.models.svr_search.svr_trials"),
    lineage=Lineage(complexity=2),
    tags=Tags(cost=0.1, large_budget=True, fast_tolerance=0.02),
)
pso_svr = replace(
    svr,
    name="pso-svr",
    lineage=Lineage(base="svr", complexity=2),
    tuner="pso",
    summary=Message("svr, tuned by particle swarm optimisation"),
)
ga_svr = replace(
    svr,
    name="ga-svr",
    lineage=Lineage(base="svr", complexity=2),
    tuner="ga",
    summary=Message("svr, tuned by a genetic algorithm"),
)
svm = Model(
    "svm",
    classifier=PlattSVC,
    space=_kernel_space,
    summary=Message("a support vector classifier with an RBF kernel and Platt's probabilities"),
    stochastic=False,
    tune_rows=KERNEL_TUNE_ROWS,
    max_rows=KERNEL_MAX_ROWS,
    lineage=Lineage(aliases=("svc",), complexity=2),
)
