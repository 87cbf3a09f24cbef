"""The fast path of support vector regression. It scores trials, and makes no reported fit.

At a large C libsvm needs millions of steps. An interior-point method solves the same problem in
about 10, whatever C is. It is used on tables that are not small, and agrees with libsvm to about
a hundredth of the target's standard deviation.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack, solve_triangular
from scipy.spatial.distance import cdist
from sklearn.svm import _libsvm

from harness.models.adapter import EXACT_ROWS, Fitter, Predictor, only_positive
from harness.models.kernels import gaussian, rbf_kernel

STEPS_PER_ROW = 5  # libsvm's chance to finish first, where the kernel is narrow
KERNEL_ERROR = 0.002  # divided by C: the most that a row's fitted value gains from what is left out
DUALITY_GAP, MOST_STEPS = 3e-4, 60
SIGNS = np.array([[1.0], [-1.0]])  # a row may lie above the tube or below it
NewtonStep = Callable[[np.ndarray], tuple[np.ndarray, float]]


def svr_trials(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    """The call that `SVR.fit` ends in, without the checks that take 93% of a small fit."""
    _libsvm.set_verbosity_wrap(0)
    scale = 1 / (X.shape[1] * X.var())
    distances = cache(lambda: cdist(X, X, "sqeuclidean"))

    def by_libsvm(C: float, gamma: float, epsilon: float, steps: int) -> Predictor | None:
        kernel = {"svm_type": 3, "kernel": "rbf", "gamma": float(gamma), "cache_size": 200}
        *machine, unfinished = _libsvm.fit(X, y, C=C, epsilon=epsilon, max_iter=steps, **kernel)[:8]
        return None if unfinished else lambda rows: _libsvm.predict(rows, *machine, **kernel)

    def solve(C: float = 1.0, gamma: float = scale, epsilon: float = 0.1) -> Predictor:
        if len(X) <= EXACT_ROWS and (found := by_libsvm(C, gamma, epsilon, -1)):
            return found
        kernel = gaussian(distances() * -gamma)
        factor, pivots, rank, _ = lapack.dpstrf(kernel.T, KERNEL_ERROR / max(C, 10), lower=True)
        if 2 * rank < len(X):  # a wide kernel is nearly F Fᵀ, where F has a column for a few rows
            F, rows = np.tril(factor[:, :rank]), pivots - 1
            times, newton = lambda w: F @ (w @ F), partial(_by_columns, F)
            weights, bias = interior_point(times, newton, y[rows], C, epsilon)
            weights, centres = solve_triangular(F[:rank].T, weights @ F), X[rows[:rank]]
        elif found := by_libsvm(C, gamma, epsilon, STEPS_PER_ROW * len(X)):
            return found
        else:
            centres, newton = X, partial(_by_rows, kernel)
            weights, bias = interior_point(kernel.dot, newton, y, C, epsilon)
        return lambda rows: rbf_kernel(rows, centres, gamma) @ weights + bias

    return lambda params: solve(**only_positive(params, "C", "gamma", "epsilon"))


def interior_point(
    kernel_times: Callable[[np.ndarray], np.ndarray],
    newton: Callable[[np.ndarray, float], NewtonStep],
    y: np.ndarray,
    C: float,
    epsilon: float,
) -> tuple[np.ndarray, float]:
    """The rows' weights and the bias, by Mehrotra's predictor and corrector on the dual problem."""
    # Each multiplier's distance to 0 and to C, and the price of each of those two limits.
    room, bias = np.full((2, 2, len(y)), C / 2), 0.0
    slope = epsilon - SIGNS * y
    price = 1 + np.maximum([slope, -slope], 0)
    for _ in range(MOST_STEPS):
        weights = room[0, 0] - room[0, 1]
        if (gap := (room * price).mean()) < DUALITY_GAP * C:
            return weights, bias
        slope = epsilon + SIGNS * (kernel_times(weights) + bias - y)
        ease = 1 / (price / room).sum(axis=0)
        solve, aim = newton(ease.sum(axis=0), weights.sum()), np.zeros_like(room)
        for _ in ("predictor", "corrector"):
            force = aim[0] / room[0] - aim[1] / room[1] - slope
            shift, bias_shift = solve((SIGNS * force * ease).sum(axis=0))
            move = (force - SIGNS * shift) * ease * SIGNS[:, None]
            reprice = (aim - price * move) / room - price
            step = 1 / max(1, (-move / room).max() / 0.99, (-reprice / price).max() / 0.99)
            reached = ((room + step * move) * (price + step * reprice)).mean()
            aim = gap * (reached / gap) ** 3 - move * reprice
        room, price, bias = room + step * move, price + step * reprice, bias + step * bias_shift
    raise NotImplementedError("the interior-point method did not converge")


# Two ways to take Newton's step. The weights change by pull - ease * shift, and must then sum to
# zero; `shift` is the change that this and the bias make to the fitted values.


def _by_rows(kernel: np.ndarray, ease: np.ndarray, total: float) -> NewtonStep:
    system = kernel.copy()
    system[np.diag_indices_from(system)] += 1 / ease
    factored = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
    unit = cho_solve(factored, np.ones(len(ease)), check_finite=False)

    def solve(pull: np.ndarray) -> tuple[np.ndarray, float]:
        change = cho_solve(factored, pull / ease, check_finite=False)
        bias = (change.sum() + total) / unit.sum()
        return kernel @ (change - bias * unit) + bias, bias

    return solve


def _by_columns(F: np.ndarray, ease: np.ndarray, total: float) -> NewtonStep:
    F = np.column_stack([F, np.ones(len(F))])  # the last column carries the bias
    scaled = F * np.sqrt(ease)[:, None]
    is_bias = np.arange(F.shape[1]) == F.shape[1] - 1
    factored = cho_factor(scaled.T @ scaled + np.diag(~is_bias), check_finite=False)

    def solve(pull: np.ndarray) -> tuple[np.ndarray, float]:
        change = cho_solve(factored, pull @ F + total * is_bias, check_finite=False)
        return F @ change, change[-1]

    return solve
