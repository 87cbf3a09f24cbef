"""Several Bayesian estimates of each driver's effect, and the signs of how far to trust them.

An elasticity is the change in the target's log for a change of 1 in a driver's log. Every
regression is between changes, once for each of a few filters that describe what the drivers
leave unexplained. The filters are averaged by their evidence.

Arrays run over series, then filters, then drivers or periods.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from harness.models.ensemble import members
from harness.models.ensemble.series import FLOOR, by_length, fading

FILTERS = members.numbered(
    "faint trend", "trend", "return to level", "smooth trend", "smoothed level"
)
WITH_DRIFT = members.numbered("drift", "trend", "return to line", "long trend", "line")
WIDE, NARROW = 1.0, 0.3  # prior standard deviations
BETWEEN_GROUPS, OF_PANEL = 0.25, 0.7  # the same for a group around its panel, and for the panel
LEADERS = np.array([(1, 0.2, 0.3), (0, 0.6, 0.2), (-1, 0.2, 0.03)])  # mean, deviation, probability
TAIL_DEGREES = 4  # of the Student-t errors
LEEWAY = 2.0  # an elasticity stays within this many standard deviations of what the data say
PINNED = 0.1  # and within half as many, once its standard deviation is this small
ESTIMATES, CLUES = 14, 25


@dataclass(frozen=True)
class Effects:
    estimates: np.ndarray  # series, driver, estimate
    clues: np.ndarray  # series, driver, clue
    working: np.ndarray  # one estimate, good enough to take the drivers out of the past
    centre: np.ndarray  # the posterior under a wide prior, with a free drift
    covariance: np.ndarray


@dataclass(frozen=True)
class _Fit:
    mean: np.ndarray
    covariance: np.ndarray
    chance: np.ndarray  # of each filter
    gram: np.ndarray  # X'X and X'y, in units of the errors' variance
    moment: np.ndarray

    def averaged(self, values: np.ndarray) -> np.ndarray:
        return np.einsum("sf,sf...->s...", self.chance, values)

    @property
    def scores(self) -> np.ndarray:
        """Each estimate over its standard deviation."""
        return self.mean / np.sqrt(_diagonal(self.covariance))


def effects_of(
    levels: list[np.ndarray], moving: np.ndarray, positive: np.ndarray, pooling: float
) -> Effects:
    """`positive` marks the drivers that more likely raise the target than lower it."""
    if not moving.shape[1]:
        none = np.zeros(moving.shape)
        shaped = [np.zeros((*none.shape, size)) for size in (ESTIMATES, CLUES, 0)]
        return Effects(shaped[0], shaped[1], none, none, shaped[2])
    size, pace, scatter, persistence, length = by_length(_moments, levels)
    count = np.maximum(moving.sum(axis=1, keepdims=True), 1)
    # A driver that swings far more than the target does cannot have a large elasticity.
    reach = np.where(moving, 1 / np.sqrt(1 + (size[:, 1:] / (2 * size[:, :1])) ** 2), 1e-9)
    zero, usual = np.zeros(moving.shape), 0.5 * reach * positive

    def fit(mean: np.ndarray, deviation: np.ndarray, **options: Any) -> _Fit:
        return _Fit(*by_length(partial(_regress, **options), levels, mean, deviation))

    wide = fit(zero, WIDE * reach, filters=WITH_DRIFT)
    centre = wide.averaged(wide.mean)
    apart = wide.mean - centre[:, None]
    covariance = wide.averaged(wide.covariance + apart[..., None] * apart[..., None, :])
    deviation = np.sqrt(_diagonal(covariance))
    pooled, pooled_score = (pooling * moving * each for each in _pooled(wide, pooling))
    narrow = fit(pooled, NARROW * reach, sparse=True)
    led, lead = _with_leader(narrow, reach, usual / count, positive, count, 0)
    led_together, lead_together = _with_leader(
        narrow, reach, usual / count, positive, count, pooling
    )
    recent = fit(led_together, 0.4 * reach, half_life=3, rounds=2)
    variance_alone = 1 / (_diagonal(narrow.gram) + 1 / reach[:, None] ** 2)
    alone = narrow.moment * variance_alone
    own_pace, paces = pace[:, :1], pace[:, 1:]
    by_pace = paces * own_pace / (paces**2 + own_pace**2 / 4 + size[:, :1] ** 2 / 40 + 1e-12)

    working = near_data((narrow.averaged(narrow.mean) + led_together) / 2, centre, deviation)
    estimates = [
        *(each.averaged(each.mean) for each in (wide, narrow, recent)),
        narrow.mean[:, 0],
        narrow.mean[:, 2],
        narrow.averaged(alone) / np.sqrt(count),
        led,
        led_together,
        working,
        pooled,
        by_pace / count,
        usual / count,
        usual / np.sqrt(count),
        zero,
    ]
    side, score = np.where(working < 0, -1, 1), centre / deviation
    agreeing = [
        narrow.averaged(alone / np.sqrt(variance_alone)),
        narrow.averaged(narrow.scores),
        wide.scores[:, 0],
        wide.scores[:, 2],
        pooled_score,
    ]
    strength = np.arcsinh(np.abs(score))
    clues = [
        *np.arcsinh([score, pooled_score, np.abs(pooled_score), *(side * np.array(agreeing))]),
        strength,
        strength - strength.max(axis=1, keepdims=True),
        *np.arcsinh([paces / scatter[:, 1:], by_pace, zero + own_pace / size[:, :1]]),
        _log_ratio(size[:, 1:], size[:, :1]),
        _log_ratio(scatter[:, 1:], 0.03),
        _log_ratio(size[:, :1], 0.05),
        2 * persistence[:, 1:],
        2 * deviation / reach,
        np.clip(working, -2, 2),
        3 * lead,
        3 * lead_together,
        positive,
        np.log(count),
        np.log(length / 15),
        pooling,
    ]
    stacked = [np.stack(np.broadcast_arrays(*each), axis=-1) for each in (estimates, clues)]
    return Effects(stacked[0] * moving[..., None], stacked[1], working, centre, covariance)


def near_data(estimate: Any, centre: Any, deviation: Any) -> Any:
    """The better the data pin an elasticity down, the less any prior may move it."""
    leeway = LEEWAY * deviation**2 / (deviation + PINNED)
    return estimate.clip(centre - leeway, centre + leeway)


def _log_ratio(size: np.ndarray, other: np.ndarray | float) -> np.ndarray:
    return np.clip(np.log(size / other), -4, 4) / 1.5


def _diagonal(matrices: np.ndarray) -> np.ndarray:
    return matrices.diagonal(axis1=-2, axis2=-1)


def _moments(levels: np.ndarray) -> list[np.ndarray]:
    """Of each row's changes: the size, mean, deviation and autocorrelation; and their number."""
    changes = np.diff(levels)
    count = changes.shape[-1]
    pace = changes @ fading(count, 10)
    around = changes - pace[..., None]
    scatter = np.sqrt(around**2 @ fading(count, 10)) + 1e-6
    persistence = (around[..., 1:] * around[..., :-1]) @ fading(count - 1, 10) / scatter**2
    size = np.sqrt(changes**2 @ fading(count, 12)) + 1e-9
    return [size, pace, scatter, np.clip(persistence, -1, 1), np.full((len(levels), 1), count)]


def _regress(
    levels: np.ndarray,
    prior_mean: np.ndarray,
    prior_deviation: np.ndarray,
    filters: list[int] = FILTERS,
    half_life: float = 20,
    rounds: int = 5,
    sparse: bool = False,
) -> list[np.ndarray]:
    """The fields of a `_Fit`. With `sparse`, the prior widens for a driver that clearly matters."""
    changes = np.diff(levels)
    white = members.whitening(changes.shape[-1])[filters]
    whitened = changes[:, None] @ white.mT
    X = whitened[:, :, 1:]
    y = whitened[:, :, 0] - np.vecmat(prior_mean[:, None], X)
    recency = 0.5 ** (np.arange(y.shape[-1])[::-1] / half_life)
    prior = first_prior = np.broadcast_to(prior_deviation[:, None] ** 2, X.shape[:-1])
    weights, noise = recency, y**2 @ recency / recency.sum() / 2 + FLOOR**2
    for _ in range(rounds):  # the errors' size, the outliers and the effects are found in turn
        weighted = X * (weights / noise[..., None])[:, :, None]
        gram, moment = weighted @ X.mT, np.matvec(weighted, y)
        covariance = np.linalg.inv(gram + np.eye(X.shape[2]) / prior[..., None])
        shift, variance = np.matvec(covariance, moment), _diagonal(covariance)
        errors = y - np.vecmat(shift, X)
        freedom = np.maximum(recency.sum() - (1 - variance / prior).sum(axis=-1), 1)
        noise = (weights * errors**2).sum(axis=-1) / freedom + FLOOR**2
        weights = recency * (TAIL_DEGREES + 1) / (TAIL_DEGREES + errors**2 / noise[..., None])
        if sparse:
            prior = (shift**2 + variance + 0.3 * first_prior) / 1.3
    evidence = 2 * np.log(_diagonal(white)) @ recency - recency.sum() * np.log(noise)
    evidence += np.linalg.slogdet(covariance / prior[..., None])[1] - (shift**2 / prior).sum(-1)
    chance = np.exp((evidence - evidence.max(axis=1, keepdims=True)) / 4)  # it counts for half
    chance /= chance.sum(axis=1, keepdims=True)
    moment = moment + np.matvec(gram, prior_mean[:, None])
    return [prior_mean[:, None] + shift, covariance, chance, gram, moment]


def _pooled(fit: _Fit, pooling: float) -> tuple[np.ndarray, np.ndarray]:
    """The panel's elasticities, around which its groups' lie, and each over its deviation."""
    gram, moment = fit.averaged(fit.gram), fit.averaged(fit.moment)
    identity = np.eye(gram.shape[-1])
    if not pooling:
        return np.zeros(len(identity)), np.zeros(len(identity))
    discount = np.linalg.inv(identity + BETWEEN_GROUPS**2 * gram)
    covariance = np.linalg.inv((discount @ gram).sum(axis=0) + identity / OF_PANEL**2)
    mean = covariance @ np.matvec(discount, moment).sum(axis=0)
    return mean, mean / np.sqrt(np.abs(covariance.diagonal()))


def _with_leader(
    fit: _Fit,
    reach: np.ndarray,
    shared: np.ndarray,
    positive: np.ndarray,
    count: np.ndarray,
    pooling: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The elasticities if all are small but perhaps one; and each one's chance of being near 1."""
    identity = np.eye(reach.shape[1])
    small = ((0.25 * reach) ** 2 / count)[..., None] * identity + shared[..., None] * shared[
        :, None
    ]
    discount = np.linalg.inv(identity + fit.gram @ small[:, None])
    gram, moment = discount @ fit.gram, np.matvec(discount, fit.moment)
    mean, deviation, chance = LEADERS.T[..., None, None, None]
    mean, prior = mean * positive[:, None], (deviation * reach[:, None]) ** 2
    precision = np.abs(_diagonal(gram))
    left = moment - mean * precision
    shift = prior * left / (1 + prior * precision)
    gain = mean * moment + (shift * left - mean**2 * precision - np.log1p(prior * precision)) / 2
    gain *= 0.75  # no model is the truth, so evidence counts for less than its face value
    if pooling:
        by_group = np.clip((gain * fit.chance[..., None]).sum(axis=2, keepdims=True), -4, 4)
        gain += 4 * pooling * by_group.mean(axis=1, keepdims=True)
    top = np.maximum(gain.max(axis=(0, 3)), 0)[..., None]
    weight = np.exp(gain - top) * chance / count[:, None]
    weight /= weight.sum(axis=(0, 3))[..., None] + (1 - chance.sum()) * np.exp(-top)
    led = (weight * (mean + shift)).sum(axis=0)
    rest = np.matvec(small[:, None], moment - np.matvec(gram, led))
    return fit.averaged(led + rest), fit.averaged(weight[0])
