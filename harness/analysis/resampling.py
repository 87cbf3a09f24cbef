"""Tests and estimates by resampling. Losses have a row per independent unit, a column per model."""

from functools import lru_cache

import numpy as np

from harness.analysis.significance import studentise

DRAWS = 2048  # every pattern of signs is used up to 11 units, and this many beyond
CONTENDER = 5  # a model with more than this many times the winner's loss was never in the running
ROUNDING = 1e-9


@lru_cache(maxsize=8)
def sign_patterns(units: int) -> np.ndarray:
    """Rows of ±1, the first all +1. Equal models are as likely to show any of them."""
    if 2**units <= DRAWS:
        return 1.0 - 2 * (np.arange(2**units)[:, None] >> np.arange(units) & 1)
    signs = np.random.default_rng(0).choice([1.0, -1.0], (DRAWS, units))
    signs[0] = 1
    return signs


@lru_cache(maxsize=8)
def rotations(units: int) -> np.ndarray:
    """The continuous counterpart of sign patterns, exact for normal losses such as fold means."""
    draws = np.random.default_rng(0).normal(size=(DRAWS, units))
    return draws * np.sqrt(units) / np.linalg.norm(draws, axis=1, keepdims=True)


def differences(losses: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The columns `first` minus the columns `second`, with rounding error set to zero."""
    gaps = losses[:, first] - losses[:, second]
    return np.where(np.abs(gaps) > ROUNDING * np.abs(losses[:, first]), gaps, 0.0)


def sign_flip_test(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's t, its two-sided p, and that p adjusted by the largest t of any column."""
    null = np.abs(_alignment(gaps, sign_patterns(len(gaps))))
    observed = null[0] - ROUNDING
    largest = np.sort(null.max(axis=1))
    t = studentise(gaps.mean(axis=0), gaps.std(axis=0, ddof=1) / np.sqrt(len(gaps)))
    return t, (null >= observed).mean(axis=0), 1 - largest.searchsorted(observed) / len(null)


def p_of_being_best(losses: np.ndarray, patterns: np.ndarray, inflation: float = 1) -> np.ndarray:
    """For each model, the p-value of "no rival has a lower expected loss".

    The statistic is the model's largest t against any rival, so a wild rival masks nothing.
    `inflation` multiplies the variance, for units that are not independent.
    """
    units, models = losses.shape
    p = np.ones(models)
    if units < 2:
        return p
    for model in range(models):
        gaps = differences(losses, np.array([model]), np.arange(models))
        rivals = gaps.any(axis=0)
        gaps = gaps[:, rivals]
        lead = gaps.mean(axis=0)
        if not (lead > 0).any():
            continue
        variance = _cautious_variance(gaps, losses[:, rivals].mean(axis=0)) * inflation
        observed = (lead / np.sqrt(lead**2 + variance)).max()
        p[model] = (_alignment(gaps, patterns).max(axis=1) >= observed - ROUNDING).mean()
    return p


def luck(losses: np.ndarray, rows: np.ndarray) -> float:
    """How much of the winner's mean loss it owes to having been picked on these same units.

    A winner is picked on each bootstrap sample and scored on the units left out, beside the real
    winner. `losses` are sums over each unit's `rows`.
    """
    totals = losses.sum(axis=0)
    contenders = losses[:, np.argsort(totals, kind="stable")]
    contenders = contenders[:, np.sort(totals) <= CONTENDER * totals.min()]
    units = len(losses)
    counts = np.random.default_rng(0).multinomial(units, np.full(units, 1 / units), DRAWS)
    picked = (counts @ contenders).argmin(axis=1)
    held_out = (counts == 0) @ contenders
    regret = held_out[np.arange(DRAWS), picked] - held_out[:, 0]
    return max(0.0, float(regret.sum() / ((counts == 0) @ rows).sum()))


def _alignment(gaps: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Mean ÷ root mean square of each column under each pattern. It rises with t, within ±1."""
    size = np.linalg.norm(gaps, axis=0) * np.sqrt(len(gaps))
    return ((gaps / np.where(size > 0, size, 1)).T @ patterns.T).T  # laid out for quick row maxima


def _cautious_variance(gaps: np.ndarray, rival_loss: np.ndarray) -> np.ndarray:
    """Raise each rival's variance towards the median one.

    Losses are skewed, so a rival that has yet to make its large error looks both better and
    steadier than it is. The rise is bounded by the rival's own loss, so that an excellent rival
    keeps its lead, and by a factor of 4, so that wild models do not set it.
    """
    variance = gaps.var(axis=0)
    ceiling = variance + np.minimum(3 * variance, rival_loss**2)
    return np.clip(np.median(variance), variance, ceiling)
