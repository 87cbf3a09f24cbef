"""The forecasts that a model has to beat to be worth its trouble."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from harness.errors import NotApplicable
from harness.messages import Message
from harness.models.adapter import Context, Lineage, Model, Tags


@dataclass
class RandomWalk:
    """Carries on from the last level, or from the same season's, with the average past change."""

    trend: str = "none"  # or "linear", or "compound"
    seasonal: bool = False
    context: Context = field(default_factory=Context)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.cycle_ = self.context.season if self.seasonal else 1
        if self.seasonal and self.cycle_ == 1:
            raise NotApplicable(Message("needs quarterly or monthly periods"))
        # Growth compounds where it can; with a zero or a negative it is the average change.
        self.logs_ = self.trend == "compound" and not (y <= 0).any()
        self.levels_ = np.log(y) if self.logs_ else y
        seen = np.flatnonzero(~np.isnan(y))
        if len(np.unique(seen % self.cycle_)) < self.cycle_:
            raise NotApplicable(
                Message("needs each of the {count} seasons observed once", count=self.cycle_)
            )
        self.latest_ = np.zeros(self.cycle_, int)
        self.latest_[seen % self.cycle_] = seen
        first = seen[np.unique(seen % self.cycle_, return_index=True)[1]]
        rise = (self.levels_[self.latest_] - self.levels_[first]).sum()
        self.slope_ = 0.0 if self.trend == "none" else rise / max((self.latest_ - first).sum(), 1)
        # In sample, each period is reached from the one a cycle before; the first has none.
        before = np.maximum.accumulate(np.where(np.isnan(y), 0, np.arange(len(y))))
        periods = np.arange(len(y))
        self.fitted_ = self._from(before[np.maximum(periods - self.cycle_, 0)], periods)
        self.fitted_[: self.cycle_] = np.nan
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        periods = len(self.levels_) + np.arange(len(X))
        return self._from(self.latest_[periods % self.cycle_], periods)

    def _from(self, known: np.ndarray, periods: np.ndarray) -> np.ndarray:
        levels = self.levels_[known] + self.slope_ * (periods - known)
        return np.exp(levels) if self.logs_ else levels


class Mean:
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.mean_ = float(np.nanmean(y))
        self.fitted_ = self.predict(X)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.full(len(X), self.mean_)


class Majority:
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.commonest_ = np.bincount(y).argmax()
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.full(len(X), self.commonest_)


def _baseline(name: str, summary: str, unordered: bool = False, **fields: Any) -> Model:
    shared: dict[str, Any] = {"drivers": "ignored", "stochastic": False, "min_rows": 1}
    lineage = Lineage("baseline", complexity=0)
    tags = Tags(needs_features=False, unordered=unordered, cost=0.05)
    return Model(name, summary=summary, lineage=lineage, tags=tags, **shared, **fields)


def _walk(name: str, summary: str, classifier: Any = None, **defaults: Any) -> Model:
    factories = {"regressor": RandomWalk, "classifier": classifier}
    return _baseline(name, summary, **factories, defaults=defaults, series=True, raw=True)


naive = _walk("naive", Message("the last observed value or class"), classifier=RandomWalk)
drift = _walk("drift", Message("the last value plus the average change"), trend="linear")
mean_growth = _walk(
    "mean-growth", Message("the last value at the average growth rate"), trend="compound"
)
seasonal_naive = _walk("seasonal-naive", Message("the same season's last value"), seasonal=True)
seasonal_drift = _walk(
    "seasonal-drift",
    Message("the same season's last value plus drift"),
    seasonal=True,
    trend="linear",
)
mean = _baseline(
    "mean", Message("the training mean"), regressor=Mean, series=True, raw=True, unordered=True
)
majority = _baseline("majority", Message("the commonest training class"), classifier=Majority)
