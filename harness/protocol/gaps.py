"""Fills the gaps in columns of numbers, from training rows alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from harness.numerics import column_medians

UNEXPLAINED = 0.2  # the others determine a column if they leave at most this share of its variance


@dataclass(frozen=True)
class _Relations:
    columns: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    precision: np.ndarray  # the inverse of the columns' correlations
    determined: np.ndarray


class GapFiller:
    """A gap gets its column's median; or, with `related`, what the rest of its row implies.

    That is only for a column that the others nearly determine, such as one of several shares of a
    whole. A median would break their relation, and a linear model can magnify that without limit.

    >>> shares = np.array([[a, b, 100 - a - b] for a in (5, 20, 50) for b in (10, 25, 30.0)])
    >>> GapFiller(shares, related=True)(np.array([[np.nan, 30, 30]])).round(4).tolist()
    [[40.0, 30.0, 30.0]]
    """

    def __init__(self, training: np.ndarray, related: bool) -> None:
        self.medians = column_medians(training)
        self._training = training if related else training[:0]

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        gaps = np.isnan(numbers)
        filled = np.where(gaps, self.medians, numbers)
        if not gaps.any() or (known := self._relations) is None:
            return filled
        wanted = gaps[:, known.columns] & known.determined
        rows = np.flatnonzero(wanted.any(axis=1))
        patterns, pattern_of = np.unique(wanted[rows], axis=0, return_inverse=True)
        for at, lacking in enumerate(patterns):
            alike = rows[pattern_of.ravel() == at]
            scaled = (filled[np.ix_(alike, known.columns)] - known.centre) / known.scale
            own = known.precision[lacking]
            implied = -scaled[:, ~lacking] @ np.linalg.solve(own[:, lacking], own[:, ~lacking]).T
            implied = implied * known.scale[lacking] + known.centre[lacking]
            filled[np.ix_(alike, known.columns[lacking])] = implied
        return filled

    @cached_property
    def _relations(self) -> _Relations | None:
        """From the rows without a gap. The emptiest columns are left out until there are enough."""
        gaps = np.isnan(self._training)
        columns = np.argsort(gaps.sum(axis=0), kind="stable")
        complete = (~np.logical_or.accumulate(gaps[:, columns], axis=1)).sum(axis=0)
        enough = complete >= np.maximum(np.arange(len(columns)) + 4, len(gaps) / 10)
        columns = columns[enough]
        if len(columns) < 2:
            return None
        rows = self._training[~gaps[:, columns].any(axis=1)][:, columns]
        varies = rows.std(axis=0) > 1e-11 * np.abs(rows.mean(axis=0))
        columns, rows = columns[varies], rows[:, varies]
        centre, scale = rows.mean(axis=0), rows.std(axis=0)
        scaled = (rows - centre) / scale
        precision = np.linalg.inv(scaled.T @ scaled / len(rows) + 1e-10 * np.eye(len(columns)))
        # Generalised cross-validation, since a few rows fit any relation
        unexplained = 1 / precision.diagonal() / (1 - len(columns) / len(rows)) ** 2
        return _Relations(columns, centre, scale, precision, unexplained <= UNEXPLAINED)

    def __getstate__(self) -> dict[str, Any]:
        """A pickled model need not carry its training rows."""
        return {"medians": self.medians, "_relations": self._relations}
