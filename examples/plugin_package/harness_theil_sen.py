"""A series model: a line through the median of the slopes between all pairs of periods."""

from typing import Self

import numpy as np

from harness import Model


class TheilSen:
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        early, late = np.triu_indices(len(y), 1)
        self.slope_ = np.median((y[late] - y[early]) / (late - early))
        self.level_ = np.median(y - self.slope_ * np.arange(1 - len(y), 1))
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.level_ + self.slope_ * np.arange(1, len(X) + 1)


theil_sen = Model(
    "theil-sen",
    regressor=TheilSen,
    summary="a robust straight line",
    series=True,
    drivers="ignored",
    stochastic=False,
)
