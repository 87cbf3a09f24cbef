"""Two ways to solve support vector regression where libsvm is slow: at a large C.

Both find the rows' weights w, which lie from -C to C and sum to zero, and the bias b. The fitted
values are K w + b for the kernel matrix K. They serve trials only.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from scipy.linalg import blas, lapack, solve_triangular

TOLERANCE = 1e-4  # on a fitted value; libsvm's own is 1e-3
KERNEL_ERROR = 0.002  # divided by C: the most that a row's fitted value gains from what is left out
NARROW = 0.15  # a kernel whose mean is below this has no form of low rank
DUALITY_GAP, MOST_STEPS = 3e-4, 60
SIGNS = np.array([[1.0], [-1.0]])  # a row may lie above the tube or below it
NewtonStep = Callable[[np.ndarray], tuple[np.ndarray, float]]
_identity = cache(np.eye)


def active_set(
    system: np.ndarray, y: np.ndarray, C: float, epsilon: float, start: np.ndarray
) -> np.ndarray | None:
    """The exact weights, from nearly right ones; None if it gets stuck. It suits few rows.

    A row is free while its weight is neither 0 nor ±C, and then lies on the edge of the tube. Each
    step solves for the free rows, and frees one more or fixes one. The bias counts as a last, free
    row: `system` is K with a border of ones, and `y` and `start` end in a zero.
    """
    weights, side = start, np.sign(start)
    free = (side != 0) & (np.abs(start) < C)
    free[-1], identity = True, _identity(len(y))
    for _ in range(2 * len(y)):
        equations = np.where(free[:, None], system, identity)
        wanted, singular = lapack.dgesv(equations, np.where(free, y - epsilon * side, C * side))[2:]
        if singular:
            return None
        size = side * wanted
        beyond = (free & ((size < 0) | (size > C))).nonzero()[0]
        if len(beyond) and np.count_nonzero(free) > 2:  # go as far as the first limit
            now, then = (side * weights)[beyond], size[beyond]
            shares = (C * (then > 0) - now) / (then - now)
            first = shares.argmin()
            weights = weights + shares[first] * (wanted - weights)
            free[beyond[first]] = False
            side[beyond[first]] *= then[first] > 0
            continue
        weights, error = wanted, y - system @ wanted
        excess = np.where(side, epsilon - side * error, np.abs(error) - epsilon)
        excess[free] = 0
        if excess[worst := excess.argmax()] < TOLERANCE:
            return weights
        free[worst], side[worst] = True, side[worst] or np.sign(error[worst])
    return None


def interior_point(
    kernel: np.ndarray, y: np.ndarray, C: float, epsilon: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Some rows, their weights and the bias, in about ten steps whatever C is.

    The fitted values are usually right to a hundredth of the target's standard deviation.
    """
    if kernel[::8].mean() > NARROW:
        factor, pivots, rank, _ = lapack.dpstrf(kernel.T, KERNEL_ERROR / max(C, 10), lower=True)
        if 2 * rank < len(y):  # a wide kernel is nearly F Fᵀ, where F has a column for a few rows
            F, rows = np.tril(factor[:, :rank]), pivots - 1
            newton = partial(_by_columns, np.column_stack([F, np.ones(len(y))]))
            weights, bias = _mehrotra(lambda w: F @ (w @ F), newton, y[rows], C, epsilon)
            return rows[:rank], solve_triangular(F[:rank].T, weights @ F), bias
    # The weights sum to zero, so adding 1 changes nothing. It keeps clear of subnormal numbers.
    newton = partial(_by_rows, np.add(kernel, 1, dtype=np.float32))
    return np.arange(len(y)), *_mehrotra(kernel.dot, newton, y, C, epsilon)


def _mehrotra(
    kernel_times: Callable[[np.ndarray], np.ndarray],
    newton: Callable[[np.ndarray, float], NewtonStep],
    y: np.ndarray,
    C: float,
    epsilon: float,
) -> tuple[np.ndarray, float]:
    """Mehrotra's predictor and corrector, on the dual problem."""
    # Each multiplier's distance to 0 and to C, and the price of each of those two limits.
    room, bias = np.full((2, 2, len(y)), C / 2), 0.0
    slope = epsilon - SIGNS * y
    price = 1 + np.maximum([slope, -slope], 0)
    for _ in range(MOST_STEPS):
        weights = room[0, 0] - room[0, 1]
        if (gap := np.vdot(room, price) / room.size) < DUALITY_GAP * C:
            return weights, bias
        slope = epsilon + SIGNS * (kernel_times(weights) + bias - y)
        ease = 1 / (price / room).sum(axis=0)
        solve, aim = newton(ease.sum(axis=0), weights.sum()), np.zeros_like(room)
        for _ in ("predictor", "corrector"):
            force = aim[0] / room[0] - aim[1] / room[1] - slope
            shift, bias_shift = solve((SIGNS * force * ease).sum(axis=0))
            move = (force - SIGNS * shift) * ease * SIGNS[:, None]
            reprice = (aim - price * move) / room - price
            step = 1 / max(1, -(move / room).min() / 0.99, -(reprice / price).min() / 0.99)
            reached = room + step * move, price + step * reprice
            aim = gap * (np.vdot(*reached) / room.size / gap) ** 3 - move * reprice
        (room, price), bias = reached, bias + step * bias_shift
    raise NotImplementedError("the interior-point method did not converge")


# Two ways to take Newton's step. The weights change by pull - ease * shift, and must then sum to
# zero; `shift` is the change that this and the bias make to the fitted values.


def _by_rows(kernel: np.ndarray, ease: np.ndarray, total: float) -> NewtonStep:
    """In single precision, which is twice as quick. The next step makes up for the rounding."""
    system = kernel.copy()
    system.flat[:: len(ease) + 1] += 1 / ease
    factor, failed = lapack.spotrf(system.T, lower=True, clean=False, overwrite_a=True)
    if failed:
        raise NotImplementedError("single precision is not enough")

    def divided(values: np.ndarray) -> np.ndarray:
        return blas.strsv(factor, blas.strsv(factor, values, lower=True), lower=True, trans=1)

    unit = divided(np.ones(len(ease))).astype(float)

    def solve(pull: np.ndarray) -> tuple[np.ndarray, float]:
        change = divided(pull / ease).astype(float)
        bias = (change.sum() + total) / unit.sum()
        return (pull - change + bias * unit) / ease, bias - total

    return solve


def _by_columns(F: np.ndarray, ease: np.ndarray, total: float) -> NewtonStep:
    """The last column of F is all ones, and carries the bias."""
    scaled = F * np.sqrt(ease)[:, None]
    system = scaled.T @ scaled
    system.flat[: -1 : len(system) + 1] += 1
    factor, _ = lapack.dpotrf(system.T, clean=False, overwrite_a=True)

    def solve(pull: np.ndarray) -> tuple[np.ndarray, float]:
        pulled = pull @ F
        pulled[-1] += total
        change, _ = lapack.dpotrs(factor, pulled)
        return F @ change, change[-1]

    return solve
