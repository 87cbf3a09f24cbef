"""A look-up table: the target's mean in each cell of a grid over a few key columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from harness.errors import InputError
from harness.models.adapter import Context, columns_named, require_between

MOST_KEYS = 3
PASSES = 10


@dataclass
class LookupTable:
    """`keys` names the columns; otherwise the `dimensions` most telling ones are chosen.

    A cell's mean is drawn towards the sum of its row's and column's effects, as if `smoothing`
    rows had that value, so that thin and empty cells have an answer too.
    """

    bins: int = 5
    dimensions: int = 2
    smoothing: float = 1.0
    keys: Sequence[str] | str = ()
    context: Context = field(default_factory=Context)

    def __post_init__(self) -> None:
        require_between("bins", self.bins, 2, 100, whole=True)
        require_between("dimensions", self.dimensions, 1, MOST_KEYS, whole=True)
        require_between("smoothing", self.smoothing, 0)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        deviations = y - y.mean()
        self.columns_ = self._named_columns() or self._telling_columns(X, deviations)
        self.cuts_ = [_cuts(X[:, column], self.bins) for column in self.columns_]
        bands = self._bands(X)
        shape = [len(cuts) + 1 for cuts in self.cuts_]
        residuals, table = deviations, np.full(shape, y.mean())
        for _ in range(PASSES):  # backfitting, since the keys may be correlated
            for axis, band in enumerate(bands):
                effect = _means(band, residuals, shape[axis])
                residuals = residuals - effect[band]
                table += effect[np.indices(shape, sparse=True)[axis]]
        cells = np.asarray(np.ravel_multi_index(bands, shape))
        self.table_ = table + _means(cells, residuals, table.size, self.smoothing).reshape(shape)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.table_[self._bands(X)]

    def _bands(self, X: np.ndarray) -> tuple[np.ndarray, ...]:
        pairs = zip(self.columns_, self.cuts_, strict=True)
        return tuple(np.searchsorted(cuts, X[:, column]) for column, cuts in pairs)

    def _named_columns(self) -> list[int]:
        columns = columns_named(self.keys, self.context.features, self.context.unselected)
        if len(columns) > MOST_KEYS:
            raise InputError(f"lookup has {len(columns)} keys. Name at most {MOST_KEYS}.")
        return columns

    def _telling_columns(self, X: np.ndarray, residuals: np.ndarray) -> list[int]:
        """One at a time, the column whose bands explain most of what is left."""
        bands = {key: np.asarray(_cuts(x, self.bins).searchsorted(x)) for key, x in enumerate(X.T)}
        chosen: list[int] = []
        while bands and len(chosen) < self.dimensions:
            fits = {key: _means(band, residuals, self.bins)[band] for key, band in bands.items()}
            best = max(fits, key=lambda key: fits[key] @ fits[key])
            residuals = residuals - fits[best]
            chosen.append(best)
            del bands[best]
        return chosen


def _cuts(column: np.ndarray, bins: int) -> np.ndarray:
    """Boundaries of equally full bands, or one band for each of a few distinct values."""
    distinct = np.unique(column)
    between = (distinct[1:] + distinct[:-1]) / 2
    if len(distinct) <= bins:
        return between
    wanted = np.quantile(column, np.arange(1, bins) / bins, method="lower")
    return between[np.unique(np.searchsorted(between, wanted).clip(max=len(between) - 1))]


def _means(cells: np.ndarray, values: np.ndarray, size: int, smoothing: float = 0) -> np.ndarray:
    counts = np.bincount(cells, minlength=size) + smoothing
    return np.bincount(cells, values, size) / np.maximum(counts, 1)
