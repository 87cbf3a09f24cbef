"""The statistical tests, on plain arrays. docs/verdicts.md explains them, and gives their levels.

Losses have a row for each unit of evidence (a year, a fold, a block of rows) and a column for each
model. Gaps are differences between such columns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import permutations, product
from math import factorial

import numpy as np
from scipy.special import stdtr, stdtrit

DRAWS = 2048  # every pattern of signs is used up to 11 units, and this many beyond
SHUFFLES = 20_000  # the same for the orders of ranks in Friedman's test
CONTENDER = 5  # a model with more than this many times the winner's loss had no chance to win
ROUNDING = 1e-9
CORRELATIONS = np.linspace(0, 1, 41)

# For units that depend on each other: from gaps to the factor by which the usual variance of their
# mean is too small, and the degrees of freedom that are left.
Correction = Callable[[np.ndarray], tuple[np.ndarray | float, np.ndarray | float]]


@dataclass(frozen=True)
class Sample:
    """Losses by unit. Independent units get a sign-flip test, and others a corrected t-test."""

    losses: np.ndarray
    correction: Correction | None = None

    def test(self, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each column's t statistic, and its two-sided p-value."""
        if len(gaps) < 2:
            return np.full(gaps.shape[1], np.nan), np.ones(gaps.shape[1])
        t, degrees = self._t(gaps, gaps.var(axis=0))
        if self.correction:
            return t, 2 * stdtr(degrees, -np.abs(t))
        null = np.abs(_alignments(gaps, _sign_patterns(len(gaps))))
        return t, (null >= null[:, :1] - ROUNDING).mean(axis=1)

    def p_of_being_worse(self) -> np.ndarray:
        """At [model, rival], the p-value of "the model is no worse than the rival".

        It allows for all of the model's rivals, by Romano and Wolf's step-down on the largest t.
        It is never below the p-value of "all models are equal".
        """
        units, models = self.losses.shape
        p = np.ones((models, models))
        if units < 2:
            return p
        patterns = _rotations(units) if self.correction else _sign_patterns(units)
        for model in range(models):
            gaps = differences(self.losses, np.array([model]), np.arange(models))
            if not len(rivals := np.flatnonzero(gaps.any(axis=0))):
                continue
            gaps = gaps[:, rivals]
            null = _alignments(gaps, patterns)
            observed = self._observed(gaps, _cautious_variance(gaps, self.losses[:, rivals]))
            order, largest = np.argsort(observed), np.full(len(patterns), -np.inf)
            steps = []
            for at in order:
                np.maximum(largest, null[at], out=largest)
                steps.append(np.count_nonzero(largest >= observed[at] - ROUNDING) / len(patterns))
            p[model, rivals[order]] = np.maximum.accumulate(steps[::-1])[::-1]
        return np.maximum(p, self._p_of_all_equal())

    def _p_of_all_equal(self) -> float:
        """From all pairs together: by flipping signs or, for dependent units, by Simes's rule."""
        gaps = differences(self.losses, *np.triu_indices(self.losses.shape[1], 1))
        if not (gaps := gaps[:, gaps.any(axis=0)]).size:
            return 1.0
        if self.correction:
            p = np.sort(self.test(gaps)[1])
            return float((p * len(p) / np.arange(1, len(p) + 1)).min())
        spread = (_alignments(gaps, _sign_patterns(len(gaps))) ** 2).sum(axis=0)
        return float((spread >= spread[0] - ROUNDING).mean())

    def _t(self, gaps: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """No difference at all gives a t of 0, and a constant one ±inf."""
        inflation, degrees = (self.correction or uncorrected)(gaps)
        mean = gaps.mean(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            t = mean / np.sqrt(variance * inflation / (len(gaps) - 1))
        return np.where(mean == 0, 0.0, t), degrees

    def _observed(self, gaps: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The alignment that independent units would need, to be as strong evidence as the gaps."""
        t, degrees = self._t(gaps, variance)
        if np.any(degrees != len(gaps) - 1):
            tail = np.maximum(stdtr(degrees, -np.abs(t)), 1e-15)
            t = -np.sign(t) * stdtrit(len(gaps) - 1, tail)
        return np.sin(np.arctan(t / np.sqrt(len(gaps) - 1)))


def differences(losses: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The columns `first` minus the columns `second`, with rounding error set to zero."""
    gaps = losses[:, first] - losses[:, second]
    return np.where(np.abs(gaps) > ROUNDING * np.abs(losses[:, first]), gaps, 0.0)


def too_few(units: int, alpha: float) -> bool:
    """Whether even one model winning in every unit could be chance."""
    return 2 * 0.5**units > alpha


def uncorrected(gaps: np.ndarray) -> tuple[float, float]:
    return 1.0, len(gaps) - 1


def for_shared_training(test_share: float) -> Correction:
    """Nadeau and Bengio's correction for folds; `test_share` is test rows ÷ training rows."""
    return lambda gaps: (1 + len(gaps) * test_share, len(gaps) - 1)


def for_overlap(tested: np.ndarray) -> Correction:
    """For origins that test the same periods. `tested` has each period's weight in each unit.

    A few origins cannot show their own correlation. So it is taken to be the largest that the
    overlap can cause: all predictions of one period have the same gap.
    """
    found = _cost_of(tested @ tested.T)
    return lambda gaps: found


def for_persistence(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the periods after one origin, where an error may last or even grow.

    The gaps are taken as an autoregression, with a high estimate of their correlation.
    """
    units, centred = len(gaps), gaps - gaps.mean(axis=0)
    squares = (centred**2).sum(axis=0)
    seen = (centred[1:] * centred[:-1]).sum(axis=0) / np.where(squares > 0, squares, 1)
    high = seen + (1 + 3 * seen) / units + 2 * np.sqrt((1 - seen**2) / units)  # bias, then noise
    costs = _autoregressions(units)[CORRELATIONS.searchsorted(np.minimum(high, 1))]
    return costs[:, 0], costs[:, 1]


def holm(p: np.ndarray) -> np.ndarray:
    """Adjust p-values for their number.

    >>> holm(np.array([0.01, 0.04, 0.03])).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


@dataclass(frozen=True)
class Friedman:
    """Whether models' mean ranks over several data sets differ."""

    chi2: float  # corrected for tied ranks
    p: float  # from shuffling each data set's ranks
    datasets: int
    models: int

    @classmethod
    def of(cls, ranks: np.ndarray) -> "Friedman":
        """A row holds one data set's ranks."""
        datasets, models = ranks.shape
        centred = ranks - (models + 1) / 2
        spread = float((centred.sum(axis=0) ** 2).sum())
        if factorial(models) ** (datasets - 1) <= SHUFFLES:
            orders = product(*(permutations(row) for row in centred[1:]))
            sums = centred[0] + np.array(list(orders)).sum(axis=1)
        else:
            rng, sums = np.random.default_rng(0), np.zeros((SHUFFLES, models))
            for row in centred:
                sums += rng.permuted(np.tile(row, (SHUFFLES, 1)), axis=1)
            sums[0] = centred.sum(axis=0)
        p = float(((sums**2).sum(axis=1) >= spread - ROUNDING).mean())
        return cls(spread and (models - 1) * spread / float((centred**2).sum()), p, *ranks.shape)

    def critical_difference(self, alpha: float) -> float:
        """Nemenyi's: mean ranks that are further apart than this differ."""
        from scipy.stats import studentized_range

        return float(studentized_range.isf(alpha, self.models, np.inf) * self._error)

    def p_of_gap(self, gap: float) -> float:
        """Nemenyi's p-value for a gap between two mean ranks, but no less than Friedman's."""
        from scipy.stats import studentized_range

        return max(self.p, float(studentized_range.sf(abs(gap) / self._error, self.models, np.inf)))

    @property
    def _error(self) -> float:
        return (self.models * (self.models + 1) / (12 * self.datasets)) ** 0.5


def luck(losses: np.ndarray, rows: np.ndarray) -> float:
    """How much of the first model's mean loss it owes to having been picked on these same units.

    A winner is picked on each bootstrap sample and scored on the units left out, beside the real
    winner. `losses` are sums over each unit's `rows`, for the models that tie.
    """
    totals, units = losses.sum(axis=0), len(losses)
    contenders = losses[:, totals <= totals[0] + (CONTENDER - 1) * abs(totals[0])]
    counts = np.random.default_rng(0).multinomial(units, np.full(units, 1 / units), DRAWS)
    picked = (counts @ contenders).argmin(axis=1)
    held_out = (counts == 0) @ contenders
    regret = (held_out[np.arange(DRAWS), picked] - held_out[:, 0]).sum()
    # If all were equal, their mean would be the best guess. Picking the first cannot be worse.
    most = (contenders.sum(axis=0).mean() - totals[0]) / rows.sum()
    return max(0.0, float(min(regret / ((counts == 0) @ rows).sum(), most)))


@lru_cache(maxsize=8)
def _sign_patterns(units: int) -> np.ndarray:
    """Rows of ±1, the first all +1. Equal models are as likely to show any of them."""
    if 2**units <= DRAWS:
        return 1.0 - 2 * (np.arange(2**units)[:, None] >> np.arange(units) & 1)
    signs = np.random.default_rng(0).choice([1.0, -1.0], (DRAWS, units))
    signs[0] = 1
    return signs


@lru_cache(maxsize=8)
def _rotations(units: int) -> np.ndarray:
    """The continuous counterpart of sign patterns, which gives Student's distribution."""
    draws = np.random.default_rng(0).normal(size=(DRAWS, units))
    return draws * np.sqrt(units) / np.linalg.norm(draws, axis=1, keepdims=True)


def _alignments(gaps: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Mean ÷ root mean square, by column of `gaps` and pattern. It rises with t, within ±1."""
    size = np.linalg.norm(gaps, axis=0) * np.sqrt(len(gaps))
    return (gaps / np.where(size > 0, size, 1)).T @ patterns.T


def _cautious_variance(gaps: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """Raise the variance of the gaps to each rival towards the median one.

    Losses are skewed, so a rival that has yet to make its large error looks both better and
    steadier than it is. The rise is bounded by the rival's own loss, so that an excellent rival
    keeps its lead, and by a factor of 4, so that wild models do not set it.
    """
    variance = gaps.var(axis=0)
    ceiling = variance + np.minimum(3 * variance, rivals.mean(axis=0) ** 2)
    return np.clip(np.median(variance), variance, ceiling)


def _cost_of(covariance: np.ndarray) -> tuple[float, float]:
    """The correction for units with this covariance, with Satterthwaite's degrees of freedom."""
    units = len(covariance)
    centred = covariance - covariance.mean(axis=0)
    if (trace := np.trace(centred)) <= 0:  # every unit tests the very same periods
        return np.inf, 1.0
    return covariance.mean() * units * (units - 1) / trace, trace**2 / (centred * centred.T).sum()


@cache
def _autoregressions(units: int) -> np.ndarray:
    """The correction for each of `CORRELATIONS`. The last is a random walk."""
    lag = np.subtract.outer(np.arange(units), np.arange(units))
    effects = (np.tril(correlation ** np.abs(lag)) for correlation in CORRELATIONS)
    return np.array([_cost_of(effect @ effect.T) for effect in effects])
