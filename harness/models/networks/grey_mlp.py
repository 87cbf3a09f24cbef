"""GM(1,1)-MLP: a network from the drivers' grey curves to the target."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.errors import NotApplicable
from harness.models.grey import GM11
from harness.models.networks.estimators import NetworkRegressor


@dataclass
class GreyMLP(NetworkRegressor):
    """Trains on each driver's fitted GM(1,1) values, and predicts from its GM(1,1) forecasts."""

    hidden: int = 7
    activation: str = "sigmoid"
    decay: float = 0.001
    trainer: str = "scg"
    epochs: int | None = 100
    holdout: float = 0.3

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.periods_, self.drivers_ = len(y), []
        for series in X.T:
            with suppress(NotApplicable):
                self.drivers_.append(_GreyDriver(series))
        if not self.drivers_:
            raise NotApplicable("needs a driver with 3 unbroken positive values, for GM(1,1)")
        curves, seen = self._curves(0), ~np.isnan(y)
        table = np.column_stack([curves, y])[seen]
        self.centre_, spread = table.mean(axis=0), table.std(axis=0)
        self.scale_ = np.where(spread > 1e-9 * np.abs(self.centre_), spread, np.inf)
        scaled = (table - self.centre_) / self.scale_
        self.spread_ = spread[-1]
        super().fit(scaled[:, :-1], scaled[:, -1])
        self.fitted_ = self._through_network(curves)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._through_network(self._curves(len(X))[self.periods_ :])

    def _curves(self, steps: int) -> np.ndarray:
        return np.column_stack([driver.curve(self.periods_ + steps) for driver in self.drivers_])

    def _through_network(self, curves: np.ndarray) -> np.ndarray:
        scaled = (curves - self.centre_[:-1]) / self.scale_[:-1]
        return super().predict(scaled) * self.spread_ + self.centre_[-1]


class _GreyDriver:
    """GM(1,1) on a driver's latest unbroken run; before that run, its own values."""

    def __init__(self, series: np.ndarray) -> None:
        seen = np.flatnonzero(~np.isnan(series))
        run = np.split(seen, np.flatnonzero(np.diff(seen) > 1) + 1)[-1]
        if len(run) < GM11.min_rows:
            raise NotApplicable("too short")
        self.grey = GM11().fit(np.empty((len(run), 0)), series[run])
        self.known = np.r_[np.interp(np.arange(run[0]), seen, series[seen]), self.grey.fitted_]

    def curve(self, periods: int) -> np.ndarray:
        if periods == len(self.known):
            return self.known
        return np.r_[self.known, self.grey.predict(np.empty((periods - len(self.known), 0)))]
