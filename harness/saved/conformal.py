"""Intervals for rows with no order, from the errors that the model made out of fold."""

import math
from functools import cached_property

import numpy as np

from harness.errors import InputError
from harness.numerics import correlations

FEWEST_UNITS = 60  # with fewer observations, hard rows cannot be told from easy ones
TREES, LEAF_ROWS, MOST_SPLIT_COLUMNS = 200, 6, 8
POWERS = (1.3, 1.15, 1.0)  # a forest understates differences, so its sizes are raised to a power
NARROWER = 0.97  # the mean width that is aimed at, against one width for all rows
# A model that learnt from all rows misses a little less than those of the folds did. So, to reach
# that mean width, the intervals may hold this many more misses out of fold.
SPARE_MISSES = 1.12


class Conformal:
    """Each error belongs to a row of `features`, and to a unit: rows that were held out together.

    A forest learns where the errors lie and how large they are. Each error is then measured
    against the trees that did not see its unit, and a quantile of those scores sets the width.
    """

    def __init__(
        self, errors: np.ndarray, features: np.ndarray, row: np.ndarray, unit: np.ndarray
    ) -> None:
        self.errors, self.features = errors, features
        self.rows, self.unit = len(np.unique(row)), np.unique(unit, return_inverse=True)[1]

    def constant(self, coverage: float) -> float:
        """Half the width of an interval that is the same for all rows."""
        return self._quantile(np.abs(self.errors), coverage)

    def offsets(self, features: np.ndarray, coverage: float) -> np.ndarray:
        """What to add to each row's prediction, for its lower limit and for its upper one."""
        half = self.constant(coverage)
        if self.unit.max() + 1 < FEWEST_UNITS or not half or not self._forest.informative:
            return _around_zero(np.zeros(len(features)), half)
        forest = self._forest
        for power in POWERS:
            size = forest.size**power
            scores = np.abs(self.errors - forest.centre) / size
            least = self._quantile(scores, max(1 - SPARE_MISSES * (1 - coverage), coverage / 2))
            reaches = np.linspace(self._quantile(scores, coverage), least, 12)
            widths = [np.ptp(_around_zero(forest.centre, x * size), axis=0).mean() for x in reaches]
            if len(narrow := reaches[np.array(widths) < NARROWER * 2 * half]):
                break
        centre, size = forest.predict(features)
        return _around_zero(centre, (narrow[0] if len(narrow) else least) * size**power)

    @cached_property
    def _forest(self) -> "_ErrorForest":
        leaf = round(LEAF_ROWS * len(self.errors) / (self.unit.max() + 1))
        return _ErrorForest(self.features, self.errors, self.unit, leaf)

    def _quantile(self, scores: np.ndarray, coverage: float) -> float:
        share = math.ceil((self.rows + 1) * coverage - 1e-9) / self.rows
        if share > 1:
            raise InputError(
                f"--coverage {coverage:g} needs {math.ceil(coverage / (1 - coverage) - 1e-9)} "
                f"out-of-fold errors, and there are {self.rows}. Ask for a lower coverage."
            )
        return float(np.quantile(scores, share, method="inverted_cdf"))


def _around_zero(centre: np.ndarray, half: np.ndarray | float) -> np.ndarray:
    """An interval always holds its prediction."""
    return np.array([np.minimum(centre - half, 0), np.maximum(centre + half, 0)])


class _ErrorForest:
    """`centre` is each error's expected value, and `size` its expected distance from that."""

    def __init__(self, X: np.ndarray, errors: np.ndarray, unit: np.ndarray, leaf: int) -> None:
        from sklearn.tree import DecisionTreeRegressor

        self.middle, self.spread = X.mean(axis=0), np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
        X, random = self._scaled(X), np.random.default_rng(0)
        tame = np.clip(errors, *np.quantile(errors, [0.02, 0.98]))
        both = np.column_stack([each / (each.std() or 1) for each in (tame, np.abs(tame))])
        columns = min(max(X.shape[1] // 2, 1), MOST_SPLIT_COLUMNS)
        self.seen = (random.random((TREES, unit.max() + 1)) < 0.5)[:, unit]
        self.trees = [
            DecisionTreeRegressor(
                min_samples_leaf=leaf, max_features=columns, random_state=seed
            ).fit(X[seen], both[seen])
            for seed, seen in enumerate(self.seen)
        ]
        self.leaves = [tree.apply(X) for tree in self.trees]
        # The centres are noisy, so they count only as far as they foretell unseen errors.
        centre = self._leaf_means(tame)[1]
        trust = np.clip(centre @ tame / (centre @ centre or 1), 0, 1)
        self.centres, self.centre = self._leaf_means(trust * tame)
        misses = np.abs(errors - self.centre)
        least = 0.02 * misses.mean() or 1.0  # no row is certain
        self.sizes, self.size = self._leaf_means(
            np.maximum(np.minimum(misses, np.quantile(misses, 0.99)), least)
        )
        signal = np.r_[
            correlations(self.centre[:, None], tame), correlations(self.size[:, None], misses)
        ]
        self.informative = signal.max() * np.sqrt(unit.max() + 1) > 2  # beyond chance

    def predict(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        X, centre, size = self._scaled(X), np.zeros(len(X)), np.zeros(len(X))
        for tree, centres, sizes in zip(self.trees, self.centres, self.sizes, strict=True):
            leaves = tree.apply(X)
            centre, size = centre + centres[leaves], size + sizes[leaves]
        return centre / TREES, size / TREES

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        """Trees work in single precision."""
        return np.clip((X - self.middle) / self.spread, -1e30, 1e30).astype(np.float32)

    def _leaf_means(self, values: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Each tree's mean in each leaf; and for each row, that of the trees that left it out."""
        means, unseen = [], np.zeros(len(values))
        for leaves, seen in zip(self.leaves, self.seen, strict=True):
            count = np.bincount(leaves[seen])
            means.append(np.bincount(leaves[seen], values[seen]) / np.maximum(count, 1))
            unseen += means[-1][leaves] * ~seen
        return means, unseen / (~self.seen).sum(axis=0)
