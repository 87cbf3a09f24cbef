"""Fast paths: scikit-learn's own tree builder, without the Python wrapped round every tree.

On 20 rows that wrapping is nine tenths of the time. The builder is private, so these only score
trials, and the engine checks them against the public estimator in every fold. On larger tables
the trees themselves take the time, so there forests and gradient boosting are only approximated.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import islice
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from sklearn.tree._criterion import MSE, Gini
from sklearn.tree._splitter import BestSplitter, RandomSplitter
from sklearn.tree._tree import DepthFirstTreeBuilder, Tree

from harness.models import booster_trials
from harness.models.adapter import Approximate, Fitter, Predictor, class_count, only_positive
from harness.models.booster_trials import BOOSTING, SMALL_ROWS
from harness.tuning.space import Params

INT_MAX = np.iinfo(np.int32).max
DEEP_ROWS = 10_000  # beyond this, the deep forests of one search would fill the memory
FOREST = ("n_estimators", "max_features", "min_samples_leaf", "max_depth")


@dataclass
class _Draws:
    """Stands in for a tree's RandomState, from which a splitter draws just one number."""

    numbers: Iterator[int]

    def randint(self, low: int, high: int) -> int:
        return next(self.numbers)


@cache
def _tree_arguments(features: int, classes: int) -> tuple[Any, ...]:
    """Those of an empty tree. They differ between versions, so a fitted tree is asked for them."""
    example = DecisionTreeClassifier(random_state=0)
    example.fit(np.zeros((2 * classes, features)), np.arange(2 * classes) % classes)
    return example.tree_.__reduce__()[1]


def _grower(
    X: np.ndarray,
    splitter: Any,
    draws: _Draws,
    features: int,
    leaf: int,
    depth: int | None,
    classes: int = 0,
) -> Callable[[np.ndarray, np.ndarray | None], Any]:
    """A function that grows the next tree, from targets and row weights."""
    if not all(isinstance(size, int) and size > 0 for size in (features, leaf, depth or 1)):
        raise NotImplementedError("sizes given as shares")
    outputs = np.array([classes or 1], np.intp)
    arguments = _tree_arguments(X.shape[1], classes or 1)
    search = splitter(
        Gini(1, outputs) if classes else MSE(1, len(X)), features, leaf, 0.0, draws, None
    )
    builder = DepthFirstTreeBuilder(search, 2 * leaf, leaf, 0.0, depth or INT_MAX, 0.0)

    def grow(y: np.ndarray, weights: np.ndarray | None) -> Any:
        tree = Tree(*arguments)
        builder.build(tree, X, y[:, None], weights, None)
        return tree

    return grow


def _summed(trees: list[Any], X: np.ndarray, start: float = 0.0, weight: float = 1.0) -> np.ndarray:
    """Added one tree after another, so that the rounding is the estimator's too."""
    X = X.astype(np.float32)
    terms = weight * np.array([tree.predict(X) for tree in trees])
    terms[0] += start
    total = np.add.accumulate(terms, out=terms)[-1]
    return total[:, 0] if total.shape[1] == 1 else total


@lru_cache(maxsize=2)
def _tree_draws(seed: int, trees: int, rows: int) -> list[tuple[int, np.ndarray | None]]:
    """Each tree's splitter seed and, if `rows`, its bootstrap counts, as a forest draws them."""
    rng, draws = np.random.RandomState(seed), []
    for tree_seed in [rng.randint(INT_MAX) for _ in range(trees)]:
        rng.seed(tree_seed)
        counts = np.bincount(rng.randint(0, rows, rows), minlength=rows) if rows else None
        rng.seed(tree_seed)
        draws.append((rng.randint(0, INT_MAX), None if counts is None else counts.astype(float)))
    return draws


class DeepForest:
    """Fully grown trees, which stand in for those of every depth and leaf size.

    A row's answer is that of the deepest node on its path that both limits allow. The nodes of all
    trees share a few arrays, which take a third of the trees' own memory.
    """

    def __init__(self, trees: Iterator[Any]) -> None:
        parts, self.roots = [], [0]
        for tree in trees:
            children = np.column_stack([tree.children_left, tree.children_right])
            numbers = (tree.feature, tree.n_node_samples, tree.compute_node_depths() - 1)
            parts.append(
                [each.astype(np.int32) for each in (children + self.roots[-1], *numbers)]
                + [each.astype(np.float32) for each in (tree.threshold, tree.value[:, 0])]
            )
            self.roots.append(self.roots[-1] + tree.node_count)
        self.roots.pop()
        self.children, self.feature, self.rows, depth, self.threshold, self.value = (
            np.concatenate(each) for each in zip(*parts, strict=True)
        )
        splits = np.flatnonzero(self.feature >= 0).astype(np.int32)
        order = depth[splits].astype(np.int16).argsort(kind="stable")
        self.splits_by_depth = np.split(splits[order], np.bincount(depth[splits]).cumsum()[:-1])
        self.asked, self.leaves = b"", np.empty(0, np.int32)

    def predict(self, leaf: int, depth: int | None, X: np.ndarray) -> np.ndarray:
        if X.tobytes() != self.asked:
            self.asked, self.leaves = X.tobytes(), self._leaves(X.astype(np.float32))
        answers = np.arange(len(self.rows), dtype=np.int32)  # the node that answers for each node
        for above, splits in enumerate(self.splits_by_depth):
            children = self.children.take(splits, axis=0)
            allowed = (self.rows.take(children) >= leaf) & (depth is None or above < depth)
            answers.put(children, np.where(allowed, children, answers.take(splits)[:, None]))
        mean = self.value.take(answers.take(self.leaves), axis=0).mean(axis=0, dtype=float)
        return mean[:, 0] if mean.shape[1] == 1 else mean

    def _leaves(self, X: np.ndarray) -> np.ndarray:
        """`take` on flat arrays is several times as quick as indexing."""
        at: np.ndarray = np.repeat(np.array(self.roots, np.int32), len(X))
        places: np.ndarray = np.arange(len(at))
        leaves = at.copy()
        rows = np.tile(np.arange(len(X)) * X.shape[1], len(self.roots))
        while len(at):
            feature = self.feature.take(at)
            if (ended := feature < 0).any():
                leaves[places[ended]] = at[ended]
                moving = (~ended).nonzero()[0]
                at, places, rows, feature = (a.take(moving) for a in (at, places, rows, feature))
            right = X.take(rows + feature) > self.threshold.take(at)
            at = self.children.take(2 * at + right)
        return leaves.reshape(-1, len(X))


def _forest(X: np.ndarray, y: np.ndarray, seed: int, splitter: Any, bootstrap: bool) -> Fitter:
    classes = class_count(y)
    X, y = X.astype(np.float32), y.astype(float)
    drawn = cache(lambda count: _tree_draws(seed, count, len(X) * bootstrap))

    def trees(count: int, features: int, leaf: int, depth: int | None) -> Iterator[Any]:
        seeds = _Draws(number for number, _ in drawn(count))
        grow = _grower(X, splitter, seeds, features, leaf, depth, classes)
        return (grow(y, counts) for _, counts in drawn(count))

    shares_depths = SMALL_ROWS < len(X) <= DEEP_ROWS
    deep = cache(lambda count, features: DeepForest(trees(count, features, 1, None)))

    def grown(
        n_estimators: int = 100,
        max_features: int = int(X.shape[1] ** 0.5) if classes else X.shape[1],
        min_samples_leaf: int = 1,
        max_depth: int | None = None,
    ) -> Predictor:
        if shares_depths and isinstance(min_samples_leaf, int):
            return partial(deep(n_estimators, max_features).predict, min_samples_leaf, max_depth)
        forest = list(trees(n_estimators, max_features, min_samples_leaf, max_depth))
        return lambda X: _summed(forest, X) / len(forest)

    def fit(params: Params) -> Predictor:
        return grown(**only_positive(params, *FOREST))

    return Approximate(fit) if shares_depths else fit


def random_forest(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    return _forest(X, y, seed, BestSplitter, bootstrap=True)


def extra_trees(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    return _forest(X, y, seed, RandomSplitter, bootstrap=False)


def gradient_boosting(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    """Candidates that differ only in their rounds share one growing sequence of trees."""
    if len(X) > SMALL_ROWS:
        return booster_trials.gbdt(X, y, seed)
    X, start = X.astype(np.float32), float(y.mean())
    sequences: dict[tuple[float, int], tuple[list[Any], Iterator[Any]]] = {}

    def rounds(rate: float, depth: int) -> Iterator[Any]:
        rng, fitted = np.random.RandomState(seed), np.full(len(y), start)
        seeds = _Draws(each for _ in iter(int, 1) for each in rng.randint(0, INT_MAX, 300).tolist())
        grow = _grower(X, BestSplitter, seeds, X.shape[1], 1, depth)
        while True:
            yield (tree := grow(y - fitted, None))
            fitted += rate * tree.predict(X)[:, 0]

    def grown(n_estimators: int = 100, learning_rate: float = 0.1, max_depth: int = 3) -> Predictor:
        key = (learning_rate, max_depth)
        trees, more = sequences.setdefault(key, ([], rounds(*key)))
        trees.extend(islice(more, max(n_estimators - len(trees), 0)))
        return lambda X: _summed(trees[:n_estimators], X, start, learning_rate)

    return lambda params: grown(**only_positive(params, *BOOSTING))


def adaboost(X: np.ndarray, y: np.ndarray, seed: int) -> Fitter:
    """AdaBoost.R2 with linear loss, as `AdaBoostRegressor`; rounds are shared as above."""
    X = X.astype(np.float32)
    sequences: dict[tuple[float, int], tuple[list[Any], Iterator[Any]]] = {}

    def rounds(rate: float, depth: int) -> Iterator[tuple[Any, float]]:
        rng, tree_rng = np.random.RandomState(seed), np.random.RandomState()
        weights, first = np.full(len(y), 1 / len(y)), True
        while True:
            weights = np.maximum(weights, np.finfo(float).eps)
            tree_rng.seed(rng.randint(INT_MAX))
            rows = rng.choice(len(y), size=len(y), p=weights)
            seeds = _Draws(iter([tree_rng.randint(0, INT_MAX)]))
            tree = _grower(X[rows], BestSplitter, seeds, X.shape[1], 1, depth)(y[rows], None)
            error = np.abs(tree.predict(X)[:, 0] - y)
            error /= error.max() or 1
            mean_error = (weights * error).sum()
            if not 0 < mean_error < 0.5:  # a perfect tree ends the run; so does a useless one
                if first or mean_error <= 0:
                    yield tree, 1.0
                return
            beta, first = mean_error / (1 - mean_error), False
            yield tree, rate * np.log(1 / beta)
            weights *= np.power(beta, (1 - error) * rate)
            weights /= weights.sum()

    def grown(n_estimators: int = 50, learning_rate: float = 1.0, max_depth: int = 3) -> Predictor:
        key = (learning_rate, max_depth)
        made, more = sequences.setdefault(key, ([], rounds(*key)))
        made.extend(islice(more, max(n_estimators - len(made), 0)))
        return lambda X: _weighted_median(made[:n_estimators], X.astype(np.float32))

    return lambda params: grown(**only_positive(params, *BOOSTING))


def _weighted_median(made: list[tuple[Any, float]], X: np.ndarray) -> np.ndarray:
    votes = np.hstack([tree.predict(X) for tree, _ in made])
    order = np.argsort(votes, axis=1)
    mass = np.array([weight for _, weight in made])[order].cumsum(axis=1)
    rows = np.arange(len(X))
    return votes[rows, order[rows, (mass >= 0.5 * mass[:, -1:]).argmax(axis=1)]]
