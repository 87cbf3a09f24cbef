"""All that the blend knows about each series of a table, as arrays with a row per series."""

from collections.abc import Sequence

import numpy as np

from harness.models.ensemble import members
from harness.models.ensemble.elasticities import effects_of
from harness.models.ensemble.series import FLOOR, Series, by_length, fading

Arrays = dict[str, np.ndarray]

TELLING = members.numbered("random walk", "drift", "smooth trend", "noisy level", "return to level")
SHARED_TRAITS = [0, 1, 2, 3, 13, 17]  # those that are also compared with the panel's


def evidence_of(series: Sequence[Series], panel: bool) -> Arrays:
    """With `panel`, the series are the groups of one table and learn from each other."""
    pooling = (len(series) - 1) / (len(series) + 1) if panel else 0.0
    levels = [each.levels for each in series]
    moving = np.array([each.moving for each in series])
    declared = np.array([each.signs != 0 for each in series])
    positive = (np.array([each.relative for each in series]) | declared) & moving
    effects = effects_of(levels, moving, positive, pooling)
    working = np.where(declared, np.maximum(effects.working, 0), effects.working) * moving

    # The members continue, and are judged on, what the drivers leave unexplained.
    left = [
        np.vstack([own[0] - b @ own[1:], own[1:]]) for own, b in zip(levels, working, strict=True)
    ]
    parts, memories = by_length(members.continuations, left)
    members.share_growth(parts, memories, pooling)
    errors, traits, own_traits, size, own_size, lengths = by_length(_describe, levels, working)
    good = np.quantile(errors, 0.15, axis=1)  # the errors of the better members
    errors = np.clip(errors - good[:, None], -2, 2)
    scale = good[:, :2].mean(axis=1)

    explained, telling = 2 * np.log(size / own_size), 2 * errors[:, TELLING, 1]
    shared = np.c_[traits[:, SHARED_TRAITS], explained, telling, scale]
    cycle = np.array([each.per_cycle for each in series])
    clues = np.c_[
        traits,
        own_traits[:, SHARED_TRAITS],
        explained,
        np.clip(good - np.log(size)[:, None], -4, 2),
        telling,
        2 * errors[:, TELLING, 2],
        2 * errors[:, TELLING, 3],
        2 * errors[:, TELLING, 4],
        2 * errors[:, 2 * len(members.FILTERS) + np.array(TELLING[1:3]), 1],
        np.log(lengths / 15),
        moving.any(axis=1),
        2.0 * (cycle > 1),
        2.0 * (cycle > 4),
        [4 * sum(pattern.fitted for pattern in each.patterns) for each in series],
        pooling * np.clip(shared.mean(axis=0) - shared, -3, 3),
        np.full(len(series), pooling),
    ]
    return {
        "parts": parts,
        "memories": memories,
        "errors": np.concatenate([errors, pooling * (errors.mean(axis=0) - errors)], axis=-1),
        "clues": clues,
        "scale": np.exp(scale),
        "size": own_size,
        "moves": np.array([1.0 - _stands_still(own[0]) for own in levels]),
        "working": working,
        "estimates": effects.estimates,
        "driver_clues": effects.clues,
        "centre": effects.centre * moving,
        "covariance": effects.covariance,
        "lowest": np.where(declared, 0, -1e9),
    }


def _stands_still(levels: np.ndarray) -> bool:
    """Whether the last value was repeated, and not by the chance of a noisy or rounded series."""
    changes = np.diff(levels[-15:]).round(12)
    if changes[-1]:
        return False
    around = changes - changes.mean()
    return bool(not changes[-2] or around[1:] @ around[:-1] > -0.25 * around @ around)


def _describe(levels: np.ndarray, elasticities: np.ndarray) -> list[np.ndarray]:
    left = levels[:, 0] - np.vecmat(elasticities, levels[:, 1:])
    traits, size = _traits(left)
    own_traits, own_size = _traits(levels[:, 0]) if elasticities.size else (traits, size)
    lengths = np.full(len(levels), levels.shape[-1] - 1)
    return [members.past_errors(left), traits, own_traits, size, own_size, lengths]


def _traits(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Numbers near 1 in size that describe a series' shape; and the size of its changes."""
    changes = np.diff(levels)
    sizes, turns = np.abs(changes), np.abs(np.diff(changes))

    def recent(values: np.ndarray, half_life: float) -> np.ndarray:
        return values @ fading(values.shape[1], half_life)

    def correlation(values: np.ndarray, lag: int) -> np.ndarray:
        together = recent(values[:, lag:] * values[:, :-lag], 10)
        return 2 * np.clip(together / (recent(values**2, 10) + FLOOR**2), -1, 1)

    def ratio(other: np.ndarray) -> np.ndarray:
        return np.clip(np.log((other + FLOOR) / size), -5, 3)

    size, pace = recent(sizes, 6) + FLOOR, recent(changes, 6)
    onward = np.where(pace < 0, -1, 1)[:, None] * changes / size[:, None]
    around = changes - pace[:, None]
    scatter = np.sqrt(recent(around**2, 8)) + FLOOR
    traits = [
        # The size and direction of its changes.
        np.log(size / 0.05) / 1.3,
        1.5 * pace / size,
        2 * np.abs(pace) / size - 1,
        *np.arcsinh([onward[:, -1], onward[:, -2], onward[:, -3:].mean(1), onward.mean(1)]),
        np.arcsinh(changes[:, -1] / size),
        # Whether they grow or shrink, and how evenly they come.
        ratio(sizes[:, -1]),
        2 * ratio(recent(sizes, 1.5)),
        2 * ratio(sizes.mean(axis=1)),
        1.5 * ratio(np.median(sizes[:, -12:], axis=1)),
        ratio(scatter),
        ratio(recent(turns, 6)),
        ratio(recent(turns, 1.5)),
        ratio(np.median(turns[:, -8:], axis=1)),
        ratio(sizes[:, -15:].max(axis=1)) - 1,
        correlation(around, 1),
        correlation(around, 2),
        correlation(np.sign(changes.round(9)), 1),
        2 * np.abs(recent(np.sign(changes.round(9)), 4)) - 1,
        np.clip(recent((around / scatter[:, None]) ** 3, 8), -4, 4) / 2,
        # Whether it stands still, and where it stands against its past.
        3 * recent(1.0 * (sizes < 1e-9), 4),
        sizes[:, -1] < 1e-9,
        *np.arcsinh([levels.max(1), levels.min(1), np.median(levels[:, -11:], 1)] / size) / 1.5,
    ]
    return np.stack(traits, axis=1), size
