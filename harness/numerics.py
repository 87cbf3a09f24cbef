"""Column statistics that several layers need. Gaps (NaN) are left out."""

import numpy as np


def column_means(values: np.ndarray) -> np.ndarray:
    """0 for a column with no value."""
    return np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)


def column_medians(values: np.ndarray) -> np.ndarray:
    """0 for a column with no value."""
    present = np.where(np.isnan(values).all(axis=0), 0.0, values)
    return np.nanmedian(present, axis=0) if present.size else np.zeros(values.shape[1])


def correlations(columns: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each column's Pearson correlation with the target; 0 if either is constant.

    >>> correlations(np.array([[1, 5], [2, 5], [3, 5.0]]), np.array([6, 4, 2.0])).round(9).tolist()
    [-1.0, 0.0]
    """
    gaps = np.isnan(columns) | np.isnan(target)[:, None]
    x, y = np.where(gaps, np.nan, columns), np.where(gaps, np.nan, target[:, None])
    x, y = x - column_means(x), y - column_means(y)
    spread = np.sqrt(column_means(x * x) * column_means(y * y))
    return column_means(x * y) / np.where(spread > 0, spread, np.inf)
