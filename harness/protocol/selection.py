"""Feature selection. Every function here is given training rows only."""

import numpy as np

from harness.numerics import column_means
from harness.settings import Selection

RHO = 0.5  # Deng's distinguishing coefficient


def relational_grades(target: np.ndarray, factors: np.ndarray, rho: float = RHO) -> np.ndarray:
    """Deng's grey relational grade of each column, given series that are already scaled."""
    distance = np.abs(factors - target[:, None])
    seen = ~np.isnan(distance)
    if not seen.any() or np.nanmax(distance) == 0:
        return seen.any(axis=0).astype(float)
    least, most = np.nanmin(distance), np.nanmax(distance)
    return column_means((least + rho * most) / (distance + rho * most))


def scaled_for_grades(columns: np.ndarray, group: np.ndarray, scaling: str) -> np.ndarray:
    """Divide each group's series by its first or mean value; or map each column onto 0..1.

    A zero cannot be divided by, so it sends every column to the range scaling.
    """
    if scaling != "range":
        divisor = np.empty_like(columns)
        for code in np.unique(group):
            block = columns[group == code]
            first = block[np.isnan(block).argmin(axis=0), np.arange(block.shape[1])]
            divisor[group == code] = first if scaling == "first" else column_means(block)
        if not (divisor[~np.isnan(columns)] == 0).any():
            return columns / divisor
    low, high = np.fmin.reduce(columns), np.fmax.reduce(columns)
    return (columns - low) / np.where(high > low, high - low, 1)


def correlation_ratios(factors: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For classes, η: the root of each column's share of variance that lies between them."""
    centred = factors - column_means(factors)
    between = np.zeros_like(centred)
    for code in np.unique(codes):
        between[codes == code] = column_means(centred[codes == code])
    total = column_means(centred**2)
    explained = column_means(np.where(np.isnan(factors), np.nan, between**2))
    return np.sqrt(explained / np.where(total > 0, total, np.inf))


def chosen(grades: np.ndarray, rule: Selection) -> np.ndarray:
    """Which columns a rule keeps. A threshold that none reaches keeps the best one."""
    count = max((grades >= rule.amount).sum(), 1) if rule.method == "gra" else int(rule.amount)
    keep = np.zeros(len(grades), bool)
    keep[np.argsort(-grades, kind="stable")[:count]] = True
    return keep


def principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    """The leading principal components, as columns; fewer if the rows span fewer."""
    _, strength, axes = np.linalg.svd(centred, full_matrices=False)
    rank = max(int((strength > 1e-9 * strength[0]).sum()), 1)
    return axes[: min(count, rank)].T
