"""The growth form: log-differences where a column is positive, plain differences otherwise."""

from dataclasses import dataclass

import numpy as np

LARGEST_LOG_STEP = 100.0  # keeps a wild prediction finite, and so scorable


@dataclass(frozen=True)
class Changes:
    """Turns levels into what a model learns, and back. Columns are the last axis."""

    differenced: np.ndarray
    logged: np.ndarray

    @classmethod
    def learn(cls, levels: np.ndarray, differenced: np.ndarray | bool) -> "Changes":
        logged = differenced & ~(levels <= 0).any(axis=0)
        return cls(np.asarray(differenced), np.asarray(logged))

    def between(self, before: np.ndarray, now: np.ndarray) -> np.ndarray:
        """The change; a gap (NaN) where a logged column is unexpectedly not positive."""
        if not self.differenced.any():
            return now
        positive = (before > 0) & (now > 0)
        ratio = np.divide(now, before, out=np.full(positive.shape, np.nan), where=positive)
        return np.where(self.logged, np.log(ratio), np.where(self.differenced, now - before, now))

    def after(self, before: np.ndarray, change: np.ndarray) -> np.ndarray:
        """The level that a change leads to."""
        if self.logged.ndim == 0 and not self.logged:  # one column, once per candidate: be quick
            return before + change if self.differenced else change
        grown = before * np.exp(np.minimum(change, LARGEST_LOG_STEP))
        if self.logged.ndim == 0:
            return grown
        return np.where(self.logged, grown, np.where(self.differenced, before + change, change))
