"""A table model that is a polynomial, with its coefficients turned into the table's own units."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from harness.explaining.response import TableResponse
from harness.protocol.design import Encoder

Factor = tuple[int, int | None]  # one of a response's columns; for text, also a label's code
Polynomial = dict[tuple[Factor, ...], float]  # the factors that are multiplied, and by what
Terms = dict[tuple[int, ...], float]  # the same, for the columns of the array that a model gets
MOST_TERMS = 5000


def polynomials_of(response: TableResponse) -> list[Polynomial] | None:
    """One for the target, or for each class's log-odds. None if the model is no polynomial."""
    learner = response.learner
    estimator: Any = response.model.fitted.estimators.get(0)
    if response.model.model.drivers != "given":
        return None
    found: list[Terms] | None
    if response.table.classes:
        found = _linear(getattr(estimator, "decision_function", None), learner.X)
    elif callable(getattr(estimator, "terms", None)):
        found = [estimator.terms()]
    else:
        found = _linear(response.model.fitted.predictor, learner.X)
    inputs = _inputs(response)
    if found is None or inputs is None:
        return None
    if sum(np.prod([len(inputs[at]) - 1 for at in t]) for t in found[0] if t[1:]) > 40 * MOST_TERMS:
        return None
    design = learner.design
    polynomials = [_expanded(terms, inputs, design.scale, design.centre) for terms in found]
    return polynomials if len(polynomials[0]) <= MOST_TERMS else None


def _linear(output: Callable[[np.ndarray], Any] | None, X: np.ndarray) -> list[Terms] | None:
    """A linear model shows its coefficients in its outputs, whatever its library calls them."""
    if output is None:
        return None
    centre, step = X.mean(axis=0), np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    wild = centre + 3 * step * np.random.default_rng(0).normal(size=(20, X.shape[1]))
    others = np.vstack([X[:: len(X) // 200 + 1], wild])
    try:
        found = np.asarray(output(np.vstack([centre, centre + np.diag(step), others])), float)
    except Exception:  # other people's code, given rows that it may rightly refuse
        return None
    middle, moved, actual = np.split(found.reshape(len(found), -1), [1, 1 + X.shape[1]])
    slopes = (moved - middle) / step[:, None]
    miss = np.abs(middle + (others - centre) @ slopes - actual).max()
    if not miss <= 1e-6 * np.ptp(actual) + 1e-12 * np.abs(actual).max():
        return None
    return [
        {(): level - centre @ own, **{(at,): slope for at, slope in enumerate(own)}}
        for level, own in zip(middle[0], slopes.T, strict=True)
    ]


def _inputs(response: TableResponse) -> list[Polynomial] | None:
    """Each column of the model's array, as a linear function of the response's columns."""
    encoder = response.learner.design.encode
    if not isinstance(encoder, Encoder):
        if any(column.labels is not None for column in response.columns):
            return None  # it gets codes, which have no coefficient
        return [{((at, None),): 1.0} for at in range(len(response.columns))]
    factors: list[Factor] = [(at, None) for at in encoder.numeric]
    factors += [(at, int(code)) for at, codes in encoder.dummies for code in codes]
    axes = np.eye(len(factors)) if encoder.axes is None else encoder.axes
    weights = axes / encoder.scale[:, None]
    return [
        {(): -encoder.centre @ own, **{(factors[at],): own[at] for at in np.flatnonzero(own)}}
        for own in weights.T
    ]


def _expanded(terms: Terms, inputs: list[Polynomial], scale: float, centre: float) -> Polynomial:
    total: Polynomial = defaultdict(float, {(): centre})
    for term, coefficient in terms.items():
        product: Polynomial = {(): scale * coefficient}
        for at in term:
            product = _times(product, inputs[at])
        for factors, value in product.items():
            total[factors] += value
    return {factors: float(total[factors]) for factors in sorted(total, key=lambda f: (len(f), f))}


def _times(left: Polynomial, right: Polynomial) -> Polynomial:
    """A label times itself is that label, and a row cannot have two labels of one feature."""
    product: Polynomial = defaultdict(float)
    for some, a in left.items():
        for others, b in right.items():
            labels = {factor for factor in some + others if factor[1] is not None}
            if len(labels) == len({column for column, _ in labels}):
                numbers = [factor for factor in some + others if factor[1] is None]
                product[tuple(sorted([*numbers, *labels]))] += a * b
    return product
