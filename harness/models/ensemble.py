"""The default forecaster: a fixed blend of three views of one series.

Weights learnt from a backtest of a few years would be mostly noise, so these never change.
"""

from dataclasses import replace
from typing import Self

import numpy as np

from harness.models.bayes_growth import BAYES_GROWTH, BayesGrowth, GrowthModel
from harness.models.growth import Growth
from harness.models.trend import Theta

WEIGHTS = np.array([0.4, 0.4, 0.2])  # growth rates, plain changes, the long run
HALF_LIFE = 8  # periods after which a level counts half as much
RIDGE = 0.01


class LongRun(GrowthModel):
    """Ridge regression between levels, continued from the last one.

    Without drivers it is the mean of Theta and the line through the first and last levels.
    """

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.growth_ = growth = Growth(np.asarray(X, float), np.asarray(y, float), self.context)
        weights = 0.5 ** ((growth.seen[-1] - growth.seen) / HALF_LIFE)
        weights /= weights.sum()
        drivers = growth.drivers[growth.seen]
        spread = drivers.std(axis=0)
        used, self.slopes_ = spread > 0, np.zeros(len(spread))
        while used.any():  # a driver whose effect contradicts its declared sign is left out
            scaled = (drivers - weights @ drivers)[:, used] / spread[used]
            gram = scaled.T * weights @ scaled + RIDGE * np.eye(used.sum())
            slopes = np.linalg.solve(gram, scaled.T * weights @ growth.levels) / spread[used]
            contrary = slopes * growth.signs[used] < 0
            if not contrary.any():
                self.slopes_[used] = slopes
                break
            used[used] = ~contrary
        self.theta_ = None
        if not used.any():
            unbroken = np.interp(np.arange(growth.periods), growth.seen, growth.values)
            self.theta_ = Theta().fit(X, unbroken)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        growth = self.growth_
        if self.theta_:
            slope = (growth.values[-1] - growth.values[0]) / max(growth.seen[-1], 1)
            line = growth.values[-1] + slope * np.arange(1, len(X) + 1)
            return growth.seasons.restore((self.theta_.predict(X) + line) / 2, growth.periods)
        return growth.restore(growth.ahead(np.asarray(X, float)) @ self.slopes_)

    def elasticities(self) -> np.ndarray:
        return self.growth_.as_elasticities(self.slopes_)


class Ensemble(GrowthModel):
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.floored_ = np.nanmin(y) >= 0
        self.members_ = (BayesGrowth(), BayesGrowth(logs=False), LongRun())
        for member in self.members_:
            member.context = self.context
            member.fit(X, y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        paths = np.array([member.predict(X) for member in self.members_])
        if (
            self.floored_ or self.members_[0].growth_.positive
        ):  # a straight line must not take it below zero
            paths = np.maximum(paths, 0)
        return WEIGHTS @ paths

    def elasticities(self) -> np.ndarray:
        return WEIGHTS @ np.array([member.elasticities() for member in self.members_])


ENSEMBLE = replace(
    BAYES_GROWTH,
    name="ensemble",
    regressor=Ensemble,
    summary="bayes-growth on rates and on plain changes, blended with a long-run regression",
)
