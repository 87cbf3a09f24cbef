"""Imputation, one-hot encoding, scaling and principal components, learnt from training rows."""

from collections.abc import Sequence

import numpy as np

from harness.protocol.selection import principal_axes

COMMONEST_CATEGORIES = 40  # rarer ones, like unseen ones, get no column of their own


def centre_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means and standard deviations; the latter 0 where only rounding error varies."""
    centre, scale = values.mean(axis=0), values.std(axis=0)
    return centre, np.where(scale > 1e-11 * np.abs(centre), scale, 0.0)


def column_medians(values: np.ndarray) -> np.ndarray:
    """Medians over the cells that are present; 0 for a column that has none."""
    present = np.where(np.isnan(values).all(axis=0), 0.0, values)
    return np.nanmedian(present, axis=0) if present.size else np.zeros(values.shape[1])


class Encoder:
    """Turns columns with gaps and category codes into the matrix that a table model is given."""

    def __init__(
        self,
        columns: np.ndarray,
        names: Sequence[str],
        categories: Sequence[Sequence[str] | None],
        components: int = 0,
    ) -> None:
        self.numeric = [at for at, labels in enumerate(categories) if labels is None]
        self.fill = column_medians(columns[:, self.numeric])
        self.names = [names[at] for at in self.numeric]
        self.dummies: list[tuple[int, np.ndarray]] = []
        for at, labels in enumerate(categories):
            if labels is not None:
                codes = _commonest(columns[:, at])
                self.dummies.append((at, codes))
                self.names += [f"{names[at]}={labels[int(code)]}" for code in codes]
        expanded = self._expand(columns)
        self.centre, scale = centre_and_scale(expanded)
        # A column that was constant taught nothing, so its later values must change nothing.
        self.scale = np.where(scale > 0, scale, np.inf)
        self.axes = None
        if components:
            self.axes = principal_axes((expanded - self.centre) / self.scale, components)
            self.names = [f"PC{at + 1}" for at in range(self.axes.shape[1])]

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        scaled = (self._expand(columns) - self.centre) / self.scale
        return np.ascontiguousarray(scaled if self.axes is None else scaled @ self.axes)

    def _expand(self, columns: np.ndarray) -> np.ndarray:
        numbers = columns[:, self.numeric]
        dummies = (columns[:, [at]] == codes for at, codes in self.dummies)
        return np.hstack([np.where(np.isnan(numbers), self.fill, numbers), *dummies])


def _commonest(column: np.ndarray) -> np.ndarray:
    codes, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return np.sort(codes[np.argsort(-counts, kind="stable")[:COMMONEST_CATEGORIES]])
