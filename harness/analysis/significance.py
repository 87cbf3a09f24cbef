"""The classical tests: Diebold-Mariano, the corrected t-test, Holm's adjustment and Friedman's."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtr, stdtr

ALPHA = 0.10  # the level of every tie, interval and finding


def two_sided(statistic: np.ndarray, degrees: int) -> np.ndarray:
    """The p-value of Student's t."""
    return 2 * stdtr(degrees, -np.abs(statistic))


def studentise(mean: np.ndarray, error: np.ndarray) -> np.ndarray:
    """A mean over its standard error; no difference at all gives 0, and a constant one ±inf."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(mean == 0, 0.0, mean / error)


def diebold_mariano(differences: np.ndarray, horizon: int = 1) -> np.ndarray:
    """The small-sample statistic, with n - 1 degrees of freedom, of each column of differences.

    Where the autocovariances sum to no positive variance, Bartlett's weights are used.
    """
    n = len(differences)
    mean = differences.mean(axis=0)
    if n <= horizon:
        return np.full_like(mean, np.nan)
    centred = differences - mean
    lagged = np.array([(centred[lag:] * centred[: n - lag]).sum(0) / n for lag in range(horizon)])
    plain = 2 * lagged.sum(axis=0) - lagged[0]
    bartlett = 2 * (1 - np.arange(horizon) / horizon) @ lagged - lagged[0]
    variance = np.where(plain > 0, plain, np.maximum(bartlett, 0)) / n
    correction = np.sqrt((n + 1 - 2 * horizon + horizon * (horizon - 1) / n) / n)
    return studentise(mean, np.sqrt(variance)) * correction


def corrected_t(differences: np.ndarray, test_share: float) -> np.ndarray:
    """Nadeau and Bengio's statistic over splits; `test_share` is test rows ÷ training rows."""
    variance = (1 / len(differences) + test_share) * differences.var(axis=0, ddof=1)
    return studentise(differences.mean(axis=0), np.sqrt(variance))


def holm(p: np.ndarray) -> np.ndarray:
    """Adjust p-values for their number. A NaN is no test, and stays NaN.

    >>> holm(np.array([0.01, 0.04, 0.03])).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


@dataclass(frozen=True)
class Friedman:
    chi2: float
    p: float
    critical_difference: float  # Nemenyi's: mean ranks further apart than this differ
    datasets: int


def friedman(ranks: np.ndarray, alpha: float = ALPHA) -> Friedman:
    """Test whether the columns' mean ranks differ; a row holds one data set's ranks."""
    n, k = ranks.shape
    chi2 = 12 * n / (k * (k + 1)) * float(((ranks.mean(axis=0) - (k + 1) / 2) ** 2).sum())
    difference = _range_quantile(k, 1 - alpha) * np.sqrt(k * (k + 1) / (12 * n))
    return Friedman(chi2, float(chdtrc(k - 1, chi2)), float(difference), n)


def _range_quantile(count: int, share: float) -> float:
    """A quantile of the range of `count` standard normal values, by integration and bisection."""
    lowest, step = np.linspace(-9, 9, 721, retstep=True)
    weight = count * np.exp(-(lowest**2) / 2) / np.sqrt(2 * np.pi) * step
    low, high = 0.0, 18.0
    while high - low > 1e-9:
        width = (low + high) / 2
        within = weight @ (ndtr(lowest + width) - ndtr(lowest)) ** (count - 1)
        low, high = (width, high) if within < share else (low, width)
    return high
