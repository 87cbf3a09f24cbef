"""The fast path of support vector regression. It scores trials, and makes no reported fit.

At a large C libsvm needs millions of steps. An interior-point method solves the same problem in
about 15, whatever C is, and agrees with libsvm as closely as libsvm's own tolerance allows.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from sklearn.svm import _libsvm

from harness.models.adapter import Fitter, Predictor, only_positive
from harness.models.kernels import rbf_kernel

SMALL_ROWS = 200  # up to here libsvm is always quick
STEPS_PER_ROW = 10  # libsvm's chance to finish first
KERNEL_ERROR = 1e-9  # libsvm keeps its own kernel in single precision
DUALITY_GAP, MOST_STEPS = 1e-6, 60
SIGNS = np.array([[1.0], [-1.0]])  # a row may lie above the tube or below it
NewtonStep = Callable[[np.ndarray], tuple[np.ndarray, float]]


def svr_trials(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    """The call that `SVR.fit` ends in, without the checks that take 93% of a small fit."""
    _libsvm.set_verbosity_wrap(0)
    scale = 1 / (X.shape[1] * X.var())
    steps = STEPS_PER_ROW * len(X) if len(X) > SMALL_ROWS else -1

    def solve(C: float = 1.0, gamma: float = scale, epsilon: float = 0.1) -> Predictor:
        kernel = {"svm_type": 3, "kernel": "rbf", "gamma": float(gamma), "cache_size": 200}
        fit = _libsvm.fit(X, y, C=C, epsilon=epsilon, max_iter=steps, **kernel)
        machine, unfinished = fit[:7], fit[7]
        if not unfinished:
            return lambda rows: _libsvm.predict(rows, *machine, **kernel)
        weights, bias = interior_point(rbf_kernel(X, X, gamma), y, C, epsilon)
        return lambda rows: rbf_kernel(rows, X, gamma) @ weights + bias

    return lambda params: solve(**only_positive(params, "C", "gamma", "epsilon"))


def interior_point(
    kernel: np.ndarray, y: np.ndarray, C: float, epsilon: float
) -> tuple[np.ndarray, float]:
    """The rows' weights and the bias, by Mehrotra's predictor and corrector on the dual problem."""
    factor, pivots, rank, _ = lapack.dpstrf(kernel.T, tol=KERNEL_ERROR, lower=True)
    if 2 * rank < len(y):  # a wide kernel is F Fᵀ, where F has few columns
        newton = partial(_by_columns, np.tril(factor[:, :rank])[pivots.argsort()])
    else:
        newton = partial(_by_rows, kernel)
    # Each multiplier's distance to 0 and to C, and the price of each of those two limits.
    room, bias = np.full((2, 2, len(y)), C / 2), 0.0
    slope = epsilon - SIGNS * y
    price = 1 + np.maximum([slope, -slope], 0)
    for _ in range(MOST_STEPS):
        weights = room[0, 0] - room[0, 1]
        if (gap := (room * price).mean()) < DUALITY_GAP * min(C, 1):
            return weights, bias
        slope = epsilon + SIGNS * (kernel @ weights + bias - y)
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
