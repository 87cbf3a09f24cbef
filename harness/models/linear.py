"""Linear models. On classes, `linear` and `ridge` are logistic regressions."""

from typing import Any

import numpy as np

from harness.errors import InputError
from harness.messages import Message
from harness.models.adapter import Fitter, Lazy, Lineage, Model, Predictor, Tags, only_positive
from harness.tuning.space import Choice, Float


def _logistic(alpha: float = 1e-4, **params: Any) -> Any:
    """The faint default penalty keeps the coefficients finite where the classes separate."""
    from sklearn.linear_model import LogisticRegression

    if "C" in params:
        raise InputError("The penalty of this model is called alpha. Give alpha = 1 / C.")
    # scikit-learn 1.10 renamed the penalty.
    penalty = {"alpha": alpha} if hasattr(LogisticRegression(), "alpha") else {"C": 1 / alpha}
    return LogisticRegression(**{"max_iter": 1000, **penalty, **params})


def _least_squares(**params: Any) -> Any:
    from sklearn.linear_model import LinearRegression

    # The default cut-off for singular values discards real information in collinear tables.
    return LinearRegression(**{"tol": 1e-12, **params})


def _ridge_path(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    """One decomposition serves every penalty."""
    centre, level = X.mean(axis=0), y.mean()
    left, strength, right = np.linalg.svd(X - centre, full_matrices=False)
    projected = strength * (left.T @ (y - level))

    def solve(alpha: float) -> Predictor:
        coefficients = right.T @ (projected / (strength**2 + alpha))
        return lambda X: (X - centre) @ coefficients + level

    return lambda params: solve(**only_positive(params, "alpha"))


linear = Model(
    "linear",
    _least_squares,
    _logistic,
    summary=Message("least squares, or logistic regression"),
    stochastic=False,
    lineage=Lineage(
        aliases=("mlr", "ols", "lr", "linear-regression", "logistic", "logit"), complexity=1
    ),
    tags=Tags(cost=0.1, formula=True),
)
ridge = Model(
    "ridge",
    Lazy("sklearn.linear_model.Ridge"),
    _logistic,
    space={"alpha": Float(1e-3, 1e3, log=True)},
    defaults={"alpha": 1.0},
    summary=Message("least squares, or logistic regression, with an L2 penalty"),
    stochastic=False,
    fast=_ridge_path,
    lineage=Lineage(aliases=("ridge-regression",), complexity=1),
    tags=Tags(cost=0.1, formula=True),
)
bayes_ridge = Model(
    "bayes-ridge",
    Lazy("sklearn.linear_model.BayesianRidge"),
    summary=Message("ridge regression whose penalty maximises the evidence"),
    stochastic=False,
    lineage=Lineage(aliases=("bayesian-ridge",), complexity=1),
    tags=Tags(cost=0.1, formula=True),
)
sgd = Model(
    "sgd",
    Lazy("sklearn.linear_model.SGDRegressor"),
    lambda **params: Lazy("sklearn.linear_model.SGDClassifier")(loss="log_loss", **params),
    space={
        "alpha": Float(1e-6, 10, log=True),
        "eta0": Float(1e-3, 0.1, log=True),
        "penalty": Choice(("l2", "l1", "elasticnet")),
    },
    defaults={"learning_rate": "invscaling", "eta0": 0.01},
    summary=Message("a linear model trained by stochastic gradient descent"),
    lineage=Lineage(complexity=1),
    tags=Tags(cost=0.3, formula=True),
)
