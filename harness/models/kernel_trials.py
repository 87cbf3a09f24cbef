"""The fast paths of the models of similarity. They score trials, and make no reported fit.

The distances between rows are computed once. libsvm is called directly, because scikit-learn's
checks take nine tenths of a small fit.
"""

from functools import cache, lru_cache

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import SVC, SVR, _libsvm

from harness.models.adapter import Approximate, Fitter, Predictor, class_count, only_positive
from harness.models.kernels import gaussian, rbf_kernel
from harness.models.svr_solvers import active_set, interior_point
from harness.tuning.space import Params

FEW_ROWS = 80  # up to here libsvm and the active set are quicker than the interior point
STEPS_PER_ROW = 16  # that libsvm gets before the active set takes over
MOST_NEIGHBOURS = 64

# The places in what `_libsvm.fit` returns
SUPPORT, WEIGHTS, MACHINE, UNFINISHED = 0, 3, slice(7), 7


@cache
def _check_libsvm() -> None:
    """The call is private, so a new scikit-learn may change it. The public one then takes over."""
    _libsvm.set_verbosity_wrap(0)
    X, y = np.arange(12.0).reshape(6, 2) % 5, np.arange(6.0) % 2
    for kind, public in ((0, SVC(gamma=1)), (3, SVR(gamma=1))):
        found, _ = _libsvm.fit(X, y, svm_type=kind, gamma=1), public.fit(X, y)
        weights = found[WEIGHTS] if kind else -found[WEIGHTS]  # SVC favours the second class
        if found[UNFINISHED] or not np.allclose(weights, public.dual_coef_):
            raise RuntimeError("scikit-learn's call to libsvm has changed")


def svr(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    _check_libsvm()
    scale, steps = 1 / (X.shape[1] * X.var()), STEPS_PER_ROW * len(X)
    distances = cache(lambda: cdist(X, X, "sqeuclidean"))

    @cache
    def bordered() -> tuple[np.ndarray, np.ndarray]:
        exponents = np.pad(-distances(), (0, 1))
        exponents[-1, -1] = -np.inf
        return exponents, np.append(y, 0)

    def on_few_rows(C: float = 1.0, gamma: float = scale, epsilon: float = 0.1) -> Predictor:
        kernel = {"svm_type": 3, "kernel": "rbf", "gamma": gamma}
        found = _libsvm.fit(X, y, C=C, epsilon=epsilon, max_iter=steps, **kernel)
        if found[UNFINISHED]:
            (exponents, targets), start = bordered(), np.zeros(len(y) + 1)
            start[found[SUPPORT]] = found[WEIGHTS][0]
            weights = active_set(np.exp(exponents * gamma), targets, C, epsilon, start)
            if weights is not None:
                return lambda rows: rbf_kernel(rows, X, gamma) @ weights[:-1] + weights[-1]
            found = _libsvm.fit(X, y, C=C, epsilon=epsilon, **kernel)
        return lambda rows: _libsvm.predict(rows, *found[MACHINE], **kernel)

    def on_many_rows(C: float = 1.0, gamma: float = scale, epsilon: float = 0.1) -> Predictor:
        centres, weights, bias = interior_point(gaussian(distances() * -gamma), y, C, epsilon)
        return lambda rows: rbf_kernel(rows, X[centres], gamma) @ weights + bias

    solve = on_few_rows if len(X) <= FEW_ROWS else on_many_rows
    return Approximate(lambda params: solve(**only_positive(params, "C", "gamma", "epsilon")))


def svm(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    """`PlattSVC`, whose machines share one kernel matrix."""
    _check_libsvm()
    classes, rarest, scale = class_count(y), np.bincount(y).min(), 1 / (X.shape[1] * X.var())
    if rarest == 1:
        raise NotImplementedError("a class of one row")
    distances = cache(lambda: cdist(X, X, "sqeuclidean"))
    splits = list(StratifiedKFold(min(rarest, 3)).split(X, y))
    # libsvm has a machine for each pair of classes. This says whom a positive margin favours.
    favours = np.subtract(*(np.eye(classes)[side] for side in np.triu_indices(classes, 1)))
    judged = range(classes) if classes > 2 else [1]

    def machine(kernel: np.ndarray, codes: np.ndarray, C: float) -> Predictor:
        found = _libsvm.fit(kernel, codes.astype(float), kernel="precomputed", C=C)[MACHINE]

        def margins(similarity: np.ndarray) -> np.ndarray:
            by_pair = _libsvm.decision_function(similarity, *found, kernel="precomputed")
            sums, votes = by_pair @ favours, np.sign(by_pair) @ favours / 2
            return sums if classes == 2 else votes + sums / (3 * (np.abs(sums) + 1))

        return margins

    def fit(C: float = 1.0, gamma: float = scale) -> Predictor:
        kernel, held_out = gaussian(distances() * -gamma), np.empty((len(y), classes))
        for train, test in splits:
            columns = kernel.take(train, axis=1)
            held_out[test] = machine(columns[train], y[train], C)(columns[test])
        slope, shift = np.transpose([_platt(held_out[:, code], y == code) for code in judged])
        margins = machine(kernel, y, C)

        def predict(rows: np.ndarray) -> np.ndarray:
            chances = expit(margins(rbf_kernel(rows, X, gamma))[:, judged] * slope + shift)
            if classes == 2:
                return np.column_stack([1 - chances, chances])
            return chances / chances.sum(axis=1, keepdims=True)

        return predict

    return Approximate(lambda params: fit(**only_positive(params, "C", "gamma")))


def _platt(margins: np.ndarray, member: np.ndarray) -> np.ndarray:
    """The slope and shift of Platt's (1999) sigmoid, by Newton's method."""
    inside, outside = member.sum(), (~member).sum()
    wanted = np.where(member, (inside + 1) / (inside + 2), 1 / (outside + 2))
    design, line = np.column_stack([margins, np.ones(len(margins))]), np.zeros(2)
    for _ in range(50):
        chances = expit(design @ line)
        curvature = (design.T * (chances * (1 - chances))) @ design + 1e-12 * np.eye(2)
        step = np.linalg.solve(curvature, (wanted - chances) @ design)
        line += step
        if np.abs(design @ step).max() < 1e-4:
            return line
    raise NotImplementedError("Newton's method did not converge")


def neighbours(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    """One search serves every count, except for rows whose answer depends on how ties fall."""
    classes, most = class_count(y), min(MOST_NEIGHBOURS + 1, len(X))
    answers = np.eye(classes)[y] if classes else y
    search = cache(lambda count: NearestNeighbors(n_neighbors=count).fit(X))

    @lru_cache(maxsize=1)
    def nearest(rows: bytes) -> tuple[np.ndarray, np.ndarray]:
        return search(most).kneighbors(np.frombuffer(rows).reshape(-1, X.shape[1]))

    def fit(params: Params) -> Predictor:
        others = dict(params)
        weighting = others.pop("weights", "uniform")
        count = only_positive(others, "n_neighbors").get("n_neighbors", 5)
        if weighting not in ("uniform", "distance") or count not in range(1, most):
            raise NotImplementedError("left to the library's own checks")

        def predict(rows: np.ndarray) -> np.ndarray:
            every, order = nearest(rows.tobytes())
            far, near = every[:, :count].copy(), order[:, :count].copy()
            if (tied := np.minimum(far[:, 0], every[:, count] - far[:, -1]) < 1e-5).any():
                far[tied], near[tied] = search(count).kneighbors(rows[tied])
            weights = 1 / np.maximum(far, 1e-100) if weighting == "distance" else np.ones(far.shape)
            weights /= weights.sum(axis=1, keepdims=True)
            return np.einsum("rk,rk...->r...", weights, answers[near])

        return predict

    return fit
