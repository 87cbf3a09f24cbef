"""The ensemble's members: simple ways to continue a series, and the errors that each has made.

Most are linear filters. A filter takes each period's change to be the sum of a shock, a lasting
drift, a fading trend and the change in a passing noise, and is the best forecast if those have
the sizes that it assumes. Every filter runs on three views of the changes: in logs, in logs with
the jumps trimmed, and in plain units. The other members are named in `_others`.

Arrays run over series, then the target and its drivers, then periods.
"""

from functools import cache, lru_cache

import numpy as np

from harness.models.ensemble.series import FLOOR, WINDOW, fading

# Variances are relative to the shock's. A memory is the share that is left after one period.
FILTERS = {  # name: noise, its memory, trend, its memory, drift
    "random walk": (0, 0, 0, 0, 0),
    "weak drift": (0, 0, 0, 0, 0.1),
    "drift": (0, 0, 0, 0, 30),
    "faint trend": (0, 0, 0.1, 0.92, 0),
    "weak short trend": (0, 0, 0.5, 0.7, 0),
    "weak long trend": (0, 0, 0.7, 0.95, 0),
    "short trend": (0, 0, 4, 0.5, 0),
    "trend": (0, 0, 4, 0.85, 0),
    "long trend": (0, 0, 8, 0.98, 0),
    "smooth short trend": (0, 0, 100, 0.7, 0),
    "smooth trend": (0, 0, 100, 0.9, 0),
    "last change": (0, 0, 3000, 0.995, 0),
    "smoothed level": (1, 0, 0, 0, 0),
    "smoothed drift": (1, 0, 0, 0, 1),
    "smoothed trend": (2, 0, 2, 0.9, 0),
    "noisy level": (8, 0, 0, 0, 0),
    "noisy trend": (8, 0, 0.3, 0.95, 0.3),
    "return to level": (8, 0.65, 0, 0, 0),
    "return to line": (8, 0.65, 0, 0, 3),
    "mean": (60, 0.2, 0, 0, 0),
    "line": (60, 0.2, 0, 0, 30),
    "slow return": (30, 0.85, 0, 0, 0),
    "slow return to line": (30, 0.93, 1, 0.7, 0.5),
    "noisy slow trend": (30, 0.1, 0.05, 0.98, 0),
    "smoothed weak drift": (3, 0.4, 0, 0, 0.03),
    "short trend and drift": (0, 0, 2, 0.6, 1),
}
NOISE, NOISE_MEMORY, TREND, TREND_MEMORY, DRIFT = np.array(list(FILTERS.values()), float).T
VIEWS, OTHERS = 3, 8
FILTERED = VIEWS * len(FILTERS)
IN_PLAIN_UNITS = np.r_[2 * len(FILTERS) : FILTERED + 1]
REACHES = (1, 4, 10)  # the steps ahead at which past errors are measured
FURTHEST = 1.5  # no member moves further in logs than this times the root of the steps


def numbered(*names: str) -> list[int]:
    return [list(FILTERS).index(name) for name in names]


@cache
def _covariance_roots() -> tuple[np.ndarray, np.ndarray]:
    """Each filter's Cholesky factor and its inverse. A shorter series uses the top left corner."""
    lag = np.abs(np.arange(WINDOW)[:, None] - np.arange(WINDOW))
    noise, memory, trend, persistence, drift = (
        each[:, None, None] for each in (NOISE, NOISE_MEMORY, TREND, TREND_MEMORY, DRIFT)
    )
    passing = (1 - memory) * np.where(lag, (memory - 1) * memory ** np.maximum(lag - 1, 0), 2)
    root = np.linalg.cholesky((lag == 0) + noise * passing + trend * persistence**lag + drift)
    return root, np.linalg.inv(root)


def whitening(count: int) -> np.ndarray:
    """For each filter, the matrix that turns `count` changes into independent errors of size 1."""
    return _covariance_roots()[1][:, :count, :count]


@lru_cache(maxsize=64)
def _operators(count: int) -> list[np.ndarray]:
    """Matrices from changes to the next change's three parts, and to the errors at each reach."""
    root, white = _covariance_roots()[0][:, :count, :count], whitening(count)
    at = np.arange(count)
    parts = [
        np.outer(DRIFT, np.ones(count)),
        TREND[:, None] * TREND_MEMORY[:, None] ** (at[::-1] + 1),
        -(NOISE * (1 - NOISE_MEMORY) ** 2)[:, None] * NOISE_MEMORY[:, None] ** at[::-1],
    ]
    operators = [np.stack(parts, axis=1) @ white.mT @ white]
    for reach in REACHES:
        ahead = (at > at[:, None] - reach) & (at <= at[:, None])
        operators.append((ahead @ root * ahead) @ white / np.sqrt(ahead.sum(axis=1))[:, None])
    return [each.reshape(-1, count).T for each in operators]


def _views(levels: np.ndarray) -> np.ndarray:
    changes = np.diff(levels)
    middle = np.median(changes[..., -15:], axis=-1, keepdims=True)
    reach = 3 * np.median(np.abs(changes - middle)[..., -15:], axis=-1, keepdims=True)
    trimmed = np.clip(changes, middle - reach, middle + reach)
    return np.stack([changes, trimmed, np.diff(np.exp(np.clip(levels, -30, 30)))], axis=-2)


def continuations(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each member's next change as three parts, and the share of each part that a period leaves."""
    views = _views(levels)
    parts = (views @ _operators(views.shape[-1])[0]).reshape(*levels.shape[:2], FILTERED, 3)
    memories = np.tile(np.c_[np.ones(len(FILTERS)), TREND_MEMORY, NOISE_MEMORY], (VIEWS, 1))
    others = np.zeros((2, *levels.shape[:2], OTHERS, 3))
    for at, member in enumerate(_others(levels, views)):
        for part, (change, memory) in enumerate(member):
            others[0, ..., at, part], others[1, ..., at, part] = change, memory
    return (
        np.concatenate([parts, others[0]], axis=2),
        np.concatenate([np.broadcast_to(memories, parts.shape), others[1]], axis=2),
    )


def _others(
    levels: np.ndarray, views: np.ndarray
) -> list[list[tuple[np.ndarray, np.ndarray | float]]]:
    """The members that are not filters. The last two places are for `share_growth`."""
    changes = views[:, :, 0]
    turn = np.diff(changes) @ fading(changes.shape[-1] - 1, 0.7)
    return [
        [_slowing(views[:, :, 2])],  # the top of an S-curve, in plain units
        [_slowing(changes)],  # and in logs
        [(changes[..., -1] + 2 * turn, 0.95), (-turn, 0.5)],  # a smooth curve that keeps bending
        [(np.median(changes[..., -5:], axis=-1), 0.95)],
        [(np.median(changes[..., -15:], axis=-1), 1.0)],
        [(np.median(levels[..., -3:], axis=-1), 0.0)],  # the last value was an outlier
    ]


def _slowing(changes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Changes that shrink by the ratio that they have lately shrunk by."""
    later, earlier = changes[..., 1:], changes[..., :-1]
    weights = fading(later.shape[-1], 2) / (np.abs(later) + np.abs(earlier) + 1e-9) ** 2
    ratio = (later * earlier * weights).sum(-1) / ((earlier**2 * weights).sum(-1) + 1e-9)
    ratio = np.clip(ratio, 0, 1)
    return changes[..., -1] * ratio, ratio


def share_growth(parts: np.ndarray, memories: np.ndarray, pooling: float) -> None:
    """Fill in the last two members: trends drawn towards the median of the panel's groups."""
    trimmed = len(FILTERS) + np.array(numbered("faint trend", "trend"))
    own = parts[:, :, trimmed]
    parts[:, :, -2:] = own + pooling * (np.median(own, axis=0) - own)
    memories[:, :, -2:] = memories[:, :, trimmed]


def paths(parts: np.ndarray, memories: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Each member's level at `steps`, which become the last axis."""
    memory = np.minimum(memories, 1 - 1e-9)[..., None]
    levels = (parts[..., None] * (1 - memory**steps) / (1 - memory)).sum(axis=-2)
    # A line in plain units may cross zero. Below half of the last value it flattens out.
    plain = levels[..., IN_PLAIN_UNITS, :]
    above = np.maximum(plain, -0.5)
    levels[..., IN_PLAIN_UNITS, :] = np.log1p(above) + np.tanh(2 * (plain - above))
    return np.clip(levels, -FURTHEST * np.sqrt(steps), FURTHEST * np.sqrt(steps))


def past_errors(levels: np.ndarray) -> np.ndarray:
    """Seven measures of each filtered member's errors on one row per series, in logs.

    Each error comes from the periods before it alone.
    """
    views = _views(levels)
    count = views.shape[-1]
    middles = np.exp(np.clip(levels[:, None, 1:] + levels[:, None, :-1], -60, 60) / 2)

    def sizes(operator: np.ndarray) -> np.ndarray:
        errors = (views @ operator).reshape(len(levels), VIEWS, len(FILTERS), count)
        errors[:, 1] += ((views[:, 0] - views[:, 1]) @ operator[:, :count])[:, None]  # the jumps
        errors[:, 2] /= middles
        return np.abs(errors[..., 1:]).reshape(len(levels), FILTERED, count - 1)

    one, four, ten = (sizes(operator) for operator in _operators(count)[1:])
    relative = np.log(one + 0.2 * one.mean(axis=1, keepdims=True) + FLOOR)
    measures = [
        np.log(one @ fading(count - 1, 2.5) + FLOOR),
        np.log(one @ fading(count - 1, 12) + FLOOR),
        np.log(four @ fading(count - 1, 12) + FLOOR),
        np.log(one @ fading(count - 1, 60) + FLOOR),
        np.log(ten @ fading(count - 1, 40) + FLOOR),
        relative @ fading(count - 1, 1),
        relative @ fading(count - 1, 4),
    ]
    return np.stack(measures, axis=-1)
