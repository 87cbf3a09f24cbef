"""Linear models. On classes, `linear` and `ridge` are logistic regressions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from harness.errors import InputError, NotApplicable
from harness.messages import Message
from harness.models.adapter import (
    Context,
    Fitter,
    Lazy,
    Lineage,
    Model,
    Predictor,
    Shape,
    Tags,
    only_positive,
    require_between,
)
from harness.models.equation import Equation
from harness.tuning.space import Choice, Float, Int, Space

NO_LOGARITHM = Message("needs a positive target, to take logarithms")
SPARSE_PENALTY = Float(1e-4, 1, log=True)  # on a standardised target, 1 leaves no feature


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


class OneHot:
    """Makes a classifier of a regressor with several outputs: one for each class, 1 or 0."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Any:
        return super().fit(X, np.eye(y.max() + 1)[y])  # type: ignore[misc]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        shares = np.maximum(super().predict(X), 0.01)  # type: ignore[misc]
        return shares / shares.sum(axis=1, keepdims=True)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)


class PLS:
    """As many components as the rows have dimensions already give least squares: no more exist."""

    def __init__(self, **params: Any) -> None:
        self.estimator = Lazy("sklearn.cross_decomposition.PLSRegression")(**params)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        rank = int(np.linalg.matrix_rank(X - X.mean(axis=0), rtol=1e-9))
        self.estimator.set_params(n_components=min(self.estimator.n_components, rank)).fit(X, y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.estimator.predict(X)


def _pls_space(shape: Shape) -> Space:
    return {"n_components": Int(1, max(min(shape.features, shape.rows - 1, 20), 1))}


@dataclass
class Stirpat:
    """log y = intercept + Σ bᵢ log xᵢ, by ridge regression on the standardised logarithms.

    The groups of a panel share the elasticities bᵢ, and each has its own intercept. A driver that
    is not always positive enters as it is, without a logarithm.
    """

    alpha: float = 0.1
    context: Context = field(default_factory=Context)

    logged_: np.ndarray = field(init=False, repr=False)
    used_: np.ndarray = field(init=False, repr=False)
    coef_: np.ndarray = field(init=False, repr=False)
    intercept_: float = field(init=False, repr=False)
    fitted_: np.ndarray = field(init=False, repr=False)

    def __post_init__(self) -> None:
        require_between("alpha", self.alpha, 0)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        vars(self).update(vars(self.fit_panel([(X, y)])[0]))
        return self

    def fit_panel(self, histories: Sequence[tuple[np.ndarray, np.ndarray]]) -> list["Stirpat"]:
        """A group with a target that is not positive is left out, and declines to predict."""
        groups = [replace(self) for _ in histories]
        usable = [(g, X, y) for g, (X, y) in zip(groups, histories, strict=True) if y.min() > 0]
        if not usable:
            raise NotApplicable(NO_LOGARITHM)
        # A driver that a group has no values for arrives as zeros, and is not used for that group.
        logged = np.all([(X > 0).all(axis=0) | ~X.any(axis=0) for _, X, _ in usable], axis=0)
        tables = []
        for group, X, y in usable:
            group.logged_, group.used_ = logged, X.any(axis=0) | ~logged
            tables.append(np.column_stack([group._logs(X), np.log(y)]))
        within = np.vstack([table - table.mean(axis=0) for table in tables])
        spread = within[:, :-1].std(axis=0)
        spread[spread <= 1e-11 * np.abs(np.vstack(tables)[:, :-1]).max(axis=0)] = np.inf
        ridge = Lazy("sklearn.linear_model.Ridge")(self.alpha, fit_intercept=False, solver="svd")
        slopes = ridge.fit(within[:, :-1] / spread, within[:, -1]).coef_ / spread
        for (group, X, _), table in zip(usable, tables, strict=True):
            group.coef_, group.intercept_ = slopes, np.mean(table[:, -1] - table[:, :-1] @ slopes)
            group.fitted_ = group.predict(X)
        return groups

    def predict(self, X: np.ndarray) -> np.ndarray:
        if not hasattr(self, "coef_"):
            raise NotApplicable(NO_LOGARITHM)
        return np.exp(self.intercept_ + self._logs(X) @ self.coef_)

    def explain(self) -> dict[str, list[dict[str, Any]]]:
        if not hasattr(self, "coef_"):
            return {}
        columns = np.flatnonzero(self.logged_ & self.used_ & (self.coef_ != 0))
        names = self.context.features
        rows = [{"feature": names[at], "elasticity": float(self.coef_[at])} for at in columns]
        return {"elasticities": rows}

    def equation(self) -> Equation:
        used = np.flatnonzero(self.used_)
        terms = [f"b{at} * log(x{at})" if self.logged_[at] else f"b{at} * x{at}" for at in used]
        return Equation(
            {"y": f"exp({' + '.join(['intercept', *terms])})"},
            {"intercept": self.intercept_, **{f"b{at}": self.coef_[at] for at in used}},
            gives_log=True,
        )

    def _logs(self, X: np.ndarray) -> np.ndarray:
        X = np.where(self.used_, X, 1.0)
        if (wrong := (X <= 0).any(axis=0) & self.logged_).any():
            name = self.context.features[wrong.argmax()]
            raise NotApplicable(
                Message("needs positive values of {name}, to take logarithms", name=name)
            )
        return np.log(X, out=X, where=self.logged_)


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
lasso = Model(
    "lasso",
    Lazy("sklearn.linear_model.Lasso"),
    space={"alpha": SPARSE_PENALTY},
    defaults={"alpha": 0.01, "max_iter": 100_000},
    summary=Message("least squares with an L1 penalty, which drops weak features"),
    stochastic=False,
    lineage=Lineage(complexity=1),
    tags=Tags(cost=0.2, formula=True),
)
elastic_net = replace(
    lasso,
    name="elastic-net",
    regressor=Lazy("sklearn.linear_model.ElasticNet"),
    space={"alpha": Float(1e-4, 10, log=True), "l1_ratio": Float(0.05, 1)},
    summary=Message("least squares with both an L1 and an L2 penalty"),
    lineage=Lineage(aliases=("enet",), complexity=1),
)
pls = Model(
    "pls",
    PLS,
    space=_pls_space,
    summary=Message("partial least squares: regression on a few combinations of the features"),
    stochastic=False,
    lineage=Lineage(aliases=("plsr",), complexity=1),
    tags=Tags(cost=0.1, formula=True),
)
stirpat = Model(
    "stirpat",
    Stirpat,
    space={"alpha": Float(1e-4, 100, log=True)},
    defaults={"alpha": 0.1},
    summary=Message("ridge regression between logarithms, whose coefficients are elasticities"),
    stochastic=False,
    series=True,
    lineage=Lineage("statistical", aliases=("stirpat-ridge",), complexity=1),
    tags=Tags(unordered=True, cost=0.2, formula=True, explain_all_rows=True),
)
