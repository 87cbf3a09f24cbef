"""Models of similarity: nearest neighbours, support vector machines and Gaussian processes."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from harness.errors import unknown
from harness.messages import Message
from harness.models.adapter import (
    Lazy,
    Lineage,
    Model,
    Shape,
    Tags,
    require_between,
)
from harness.models.linear import OneHot
from harness.tuning.space import Choice, Float, Int, Space

KERNEL_TUNE_ROWS, KERNEL_MAX_ROWS = 1500, 10_000  # libsvm's time grows with the rows squared
EVIDENCE_ROWS = 400  # a Gaussian process learns its kernel from at most this many rows
SMOOTHNESS = {"rbf": np.inf, "matern": 2.5}


def _knn_space(shape: Shape) -> Space:
    most = min(max(8, round(shape.rows**0.5)), 64, shape.rows)
    return {"n_neighbors": Int(1, most), "weights": Choice(("uniform", "distance"))}


def _kernel_space(shape: Shape) -> dict[str, Float]:
    widest = min(1e-3, 0.02 / max(shape.features, 1))
    return {"C": Float(0.1, 1000, log=True), "gamma": Float(widest, 10, log=True)}


def _svr_space(shape: Shape) -> Space:
    return {**_kernel_space(shape), "epsilon": Float(1e-3, 0.3, log=True)}


def rbf_kernel(rows: np.ndarray, others: np.ndarray, gamma: float) -> np.ndarray:
    from scipy.spatial.distance import cdist

    exponents = cdist(rows, others, "sqeuclidean")
    exponents *= -gamma
    return gaussian(exponents)


def gaussian(exponents: np.ndarray) -> np.ndarray:
    """In place. The floor keeps clear of subnormal numbers, whose arithmetic is very slow."""
    return np.exp(np.maximum(exponents, -60, out=exponents), out=exponents)


@dataclass
class LSSVM:
    """Suykens's least-squares machine: (K + I / C) a + b = y, where the weights a sum to zero."""

    C: float = 10.0
    gamma: float = 0.1

    def __post_init__(self) -> None:
        require_between("C", self.C, 1e-9, 1e12)
        require_between("gamma", self.gamma, 0)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        from scipy.linalg import cho_factor, cho_solve

        system = rbf_kernel(X, X, self.gamma)
        system[np.diag_indices_from(system)] += 1 / self.C
        factored = cho_factor(system.T, overwrite_a=True, check_finite=False)
        unit = cho_solve(factored, np.ones(len(y)), check_finite=False)
        self.rows_, self.bias_ = X, unit @ y / unit.sum()
        self.weights_ = cho_solve(factored, y - self.bias_, check_finite=False)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return rbf_kernel(X, self.rows_, self.gamma) @ self.weights_ + self.bias_


class LSSVMClassifier(OneHot, LSSVM):
    pass


@dataclass
class GaussianProcess:
    """A smooth signal plus noise. What is left as None is chosen by the marginal likelihood."""

    kernel: str = "rbf"
    length_scale: float | None = None
    signal: float | None = None  # the two variances
    noise: float | None = None

    def __post_init__(self) -> None:
        if self.kernel not in SMOOTHNESS:
            raise unknown("kernel", self.kernel, SMOOTHNESS)
        for name in ("length_scale", "signal", "noise"):
            if getattr(self, name) is not None:
                require_between(name, getattr(self, name), 1e-10)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        from sklearn.gaussian_process import GaussianProcessRegressor
        from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

        def open_or_fixed(given: float | None, start: float, *bounds: float) -> tuple[float, Any]:
            return (start, bounds) if given is None else (given, "fixed")

        radius = X.shape[1] ** 0.5  # of standardised rows
        length = open_or_fixed(self.length_scale, radius, radius / 30, radius * 100)
        kernel = ConstantKernel(*open_or_fixed(self.signal, 1, 1e-3, 1e4))
        kernel *= Matern(*length, nu=SMOOTHNESS[self.kernel])
        kernel += WhiteKernel(*open_or_fixed(self.noise, 0.1, 1e-6, 10))
        sample = np.sort(np.random.default_rng(0).permutation(len(y))[:EVIDENCE_ROWS])
        self.process_ = GaussianProcessRegressor(kernel).fit(X[sample], y[sample])
        if len(sample) < len(y):
            self.process_.set_params(kernel=self.process_.kernel_, optimizer=None).fit(X, y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.process_.predict(X)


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
    fast=Lazy("harness.models.kernel_trials.neighbours"),
    fast_classifier=Lazy("harness.models.kernel_trials.neighbours"),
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
    fast=Lazy("harness.models.kernel_trials.svr"),
    lineage=Lineage(complexity=2),
    tags=Tags(large_budget=True),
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
    fast_classifier=Lazy("harness.models.kernel_trials.svm"),
    lineage=Lineage(aliases=("svc",), counterpart="svr", complexity=2),
)
lssvm = Model(
    "lssvm",
    LSSVM,
    LSSVMClassifier,
    space=lambda shape: _kernel_space(shape) | {"C": Float(0.1, 10_000, log=True)},
    defaults=lambda shape: {"C": 10.0, "gamma": 0.5 / max(shape.features, 1)},
    summary=Message("least-squares support vector machine with an RBF kernel"),
    stochastic=False,
    tune_rows=KERNEL_TUNE_ROWS,
    max_rows=7000,
    lineage=Lineage(aliases=("lssvr",), complexity=2),
    tags=Tags(cost=0.3, large_budget=True),
)
gpr = Model(
    "gpr",
    GaussianProcess,
    space={
        "length_scale": Float(0.3, 100, log=True),
        "signal": Float(0.1, 1000, log=True),
        "noise": Float(1e-4, 1, log=True),
    },
    summary=Message("Gaussian process regression, whose kernel maximises the marginal likelihood"),
    tuner="none",
    stochastic=False,
    tune_rows=KERNEL_TUNE_ROWS,
    max_rows=4000,
    lineage=Lineage(aliases=("gaussian-process", "kriging"), complexity=2),
    tags=Tags(cost=3),
)
