"""Regression on first- and second-order terms: by least squares, or with fuzzy coefficients."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np

from harness.errors import NotApplicable
from harness.messages import Message
from harness.models.adapter import require_between
from harness.numerics import correlations

# Second-order terms grow with the square of the columns, so only the strongest columns get them
QUADRATIC_CROSSED = 20
FUZZY_CROSSED = 6
FUZZY_COLUMNS = 40

Term = tuple[int, ...]  # the columns that are multiplied


@dataclass
class Quadratic:
    """Every column, square and pairwise product, with a ridge penalty `alpha`."""

    alpha: float = 0.0

    def __post_init__(self) -> None:
        require_between("alpha", self.alpha, 0)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.terms_ = _terms(X, y, linear=X.shape[1], crossed=QUADRATIC_CROSSED)
        design = _design(X, self.terms_)
        centre = design.mean(axis=0)
        design -= centre
        gram = design.T @ design
        floor = 1e-12 * max(gram.trace(), 1)  # settles collinear terms when there is no penalty
        gram[np.diag_indices_from(gram)] += max(self.alpha, floor)
        self.coef_ = np.linalg.solve(gram, design.T @ (y - y.mean()))
        self.intercept_ = y.mean() - centre @ self.coef_
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return _design(X, self.terms_) @ self.coef_ + self.intercept_

    def terms(self) -> dict[Term, float]:
        return {(): self.intercept_, **dict(zip(self.terms_, self.coef_, strict=True))}


@dataclass
class FuzzyRegression:
    """Each coefficient is a symmetric triangle: a centre and a spread. The centres predict.

    The band around the prediction is as narrow as it can be with at most the share `outside` of
    the rows beyond it. At 0 this is Tanaka's programme, whose answer a single outlier decides.
    `alpha` is a lasso penalty on the centres.
    """

    degree: int = 1
    outside: float = 0.5
    alpha: float = 0.0

    def __post_init__(self) -> None:
        require_between("degree", self.degree, 1, 2, whole=True)
        require_between("outside", self.outside, 0, 1)
        require_between("alpha", self.alpha, 0)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        crossed = FUZZY_CROSSED if self.degree == 2 else 0
        self.terms_ = [(), *_terms(X, y, linear=FUZZY_COLUMNS, crossed=crossed)]
        scale = y.std() or 1.0
        centres, spreads = self._solve(_design(X, self.terms_), (y - y.mean()) / scale)
        self.centres_, self.spreads_ = centres * scale, spreads * scale
        self.centres_[0] += y.mean()
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return _design(X, self.terms_) @ self.centres_

    def terms(self) -> dict[Term, float]:
        return dict(zip(self.terms_, self.centres_, strict=True))

    def spread(self, X: np.ndarray) -> np.ndarray:
        """The half-width of each row's fuzzy prediction."""
        return np.abs(_design(X, self.terms_)) @ self.spreads_

    def _solve(self, design: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Minimise Σ spread + Σ excess / outside + alpha Σ |centre|.

        The dual is solved: it has two constraints per term where the primal has two per row. Its
        variables are each row's pull up and down, then a slack per term.
        """
        from scipy.optimize import linprog

        rows, terms = design.shape
        sizes = np.abs(design).T
        pull = (0, 1 / self.outside if self.outside else None)
        result: Any = linprog(
            np.concatenate([-y, y, np.zeros(terms)]),
            A_ub=np.hstack([sizes, sizes, np.zeros((terms, terms))]),
            b_ub=sizes.sum(axis=1),
            A_eq=np.hstack([design.T, -design.T, np.eye(terms)]),
            b_eq=np.zeros(terms),
            bounds=[pull] * (2 * rows) + [(0, 0)] + [(-self.alpha, self.alpha)] * (terms - 1),
            method="highs-ds",
            options={"presolve": False},
        )
        if not result.success:
            raise NotApplicable(
                Message("the linear programme was not solved: {reason}", reason=result.message)
            )
        return -result.eqlin.marginals, np.abs(result.ineqlin.marginals)


def term_count(features: int, crossed: int) -> int:
    crossed = min(features, crossed)
    return features + crossed * (crossed + 1) // 2


def _terms(X: np.ndarray, y: np.ndarray, linear: int, crossed: int) -> list[Term]:
    """Terms of the columns that, or whose squares, correlate most with the target."""
    strength = np.abs([correlations(X, y), correlations(X**2, y)]).max(axis=0)
    ranked = np.argsort(-strength, kind="stable").tolist()
    singles: list[Term] = [(column,) for column in sorted(ranked[:linear])]
    return [*singles, *combinations_with_replacement(sorted(ranked[:crossed]), 2)]


def _design(X: np.ndarray, terms: list[Term]) -> np.ndarray:
    return np.column_stack([X[:, list(term)].prod(axis=1, dtype=float) for term in terms])
