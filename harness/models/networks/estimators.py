"""The networks as estimators: choose the starting weights, train, and average the members."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Self

import numpy as np
import torch
from torch import Tensor

from harness.errors import InputError, NotApplicable, unknown
from harness.messages import Message
from harness.models.bounds import require_between
from harness.models.grey import GM11
from harness.models.networks import batched
from harness.models.networks.batched import Networks, Objective, one_thread
from harness.tuning.optimisers import CMAES, DE, GA, GWO, PSO, RANDOM, SSA, TPE, WOA, sparrow_search
from harness.tuning.tuner import Problem

# SSA-BP's flock is 70% producers, with a safety threshold of 0.6.
_SSA_BP = replace(SSA, search=partial(sparrow_search, producers=0.7, safety=0.6))
WEIGHT_SEARCHES = {
    tuner.name: tuner for tuner in (_SSA_BP, PSO, GA, DE, GWO, WOA, RANDOM, TPE, CMAES)
}
WEIGHT_BOUND = 3.0
FITNESS_ROWS = 2000  # the search for starting weights scores at most this many training rows
LM_WEIGHTS = 300  # beyond this, Levenberg-Marquardt's cubic cost is not worth it
PATIENCE = 20  # epochs without a better held-back loss


@dataclass
class NetworkRegressor:
    hidden: int = 3
    layers: int = 1
    activation: str = "tanh"  # or sigmoid
    decay: float = 1.0
    trainer: str = "auto"  # gd, lm or scg; auto is lm for small networks, else scg
    epochs: int | None = None  # at most; by default 100 for lm and 1000 otherwise
    rate: float = 0.01  # gd's
    robust: bool = False  # count large errors linearly, not squared
    holdout: float = 0.0  # the share of the training rows held back to stop on
    members: int = 1  # networks that are trained side by side, and averaged
    start: str = "none"  # the tuner that searches for the starting weights
    start_budget: int = 1830  # 30 sparrows, then 50 rounds of 30 moves and 6 scouts
    random_state: int = 0

    def __post_init__(self) -> None:
        choices = {
            "activation": ("tanh", "sigmoid"),
            "trainer": ("auto", "gd", "lm", "scg"),
            "start": ("none", *WEIGHT_SEARCHES),
        }
        for name, known in choices.items():
            if getattr(self, name) not in known:
                raise unknown(f"network {name}", getattr(self, name), known)
        for name in ("hidden", "layers", "members", "start_budget"):
            require_between(name, getattr(self, name), 1, 100_000, whole=True)
        if self.epochs is not None:
            require_between("epochs", self.epochs, 1, whole=True)
        for name, most in (("decay", 1e6), ("rate", 10), ("holdout", 0.5)):
            require_between(name, getattr(self, name), 0, most)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        return self._fit(X, y[None], "robust" if self.robust else "squared")

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._outputs(X).mean(0)[0].numpy()

    def _fit(self, X: np.ndarray, targets: np.ndarray, loss: str) -> Self:
        rng = np.random.default_rng(self.random_state)
        sizes = [X.shape[1], *[self.hidden] * self.layers, len(targets)]
        self.networks_ = Networks(sizes, self.activation)

        def over(rows: np.ndarray) -> Objective:
            inputs, wanted = _columns(X[rows]), _columns(targets.T[rows])
            return Objective(self.networks_, inputs, wanted, self.decay, loss)

        start = self.networks_.random_weights(self.members, rng)
        held, rows = np.split(rng.permutation(len(X)), [round(self.holdout * len(X))])
        with one_thread():
            if self.start != "none":
                fitness = over(rows[:FITNESS_ROWS])
                start = np.array([self.search_start(fitness, rng) for _ in start])
            self.weights_ = torch.from_numpy(start)
            epochs = self._epochs(over(rows))
            for weights in _stopped_early(epochs, over(held)) if len(held) else epochs:
                self.weights_ = weights
        return self

    def search_start(self, objective: Objective, rng: np.random.Generator) -> np.ndarray:
        """The weights with the least training error that the search meets, a flock per call."""
        bound = np.full(objective.networks.size, WEIGHT_BOUND)
        problem = Problem(-bound, bound, self.start_budget, rng)
        return WEIGHT_SEARCHES[self.start].minimise(problem, objective.flock_errors())

    def _epochs(self, objective: Objective) -> Iterator[Tensor]:
        trainer, numeric = self.trainer, objective.loss != "classes"
        if trainer == "auto":
            trainer = "lm" if numeric and objective.networks.size <= LM_WEIGHTS else "scg"
        if trainer == "lm" and not numeric:
            raise InputError("The trainer 'lm' needs a numeric target. Use 'scg' or 'gd'.")
        train = {
            "gd": partial(batched.gradient_descent, rate=self.rate),
            "lm": batched.levenberg_marquardt,
            "scg": batched.scaled_conjugate_gradient,
        }[trainer]
        most = self.epochs or (100 if trainer == "lm" else 1000)
        return islice(train(objective, self.weights_), most)  # type: ignore[operator]

    def _outputs(self, X: np.ndarray) -> Tensor:
        with one_thread():
            return self.networks_.forward(self.weights_, _columns(X))[-1]


class NetworkClassifier(NetworkRegressor):
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        return self._fit(X, np.eye(y.max() + 1)[y].T, "classes")

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self._outputs(X).softmax(1).mean(0).T.numpy()

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)


def _columns(rows: np.ndarray) -> Tensor:
    return torch.from_numpy(np.array(rows.T, float, order="C"))


def _stopped_early(epochs: Iterator[Tensor], held: Objective) -> Iterator[Tensor]:
    """Only the epochs that improve on the held-back rows, until patience runs out."""
    best, waited = np.inf, 0
    for weights in epochs:
        if (loss := float(held.errors(weights).sum())) < best:
            best, waited = loss, 0
            yield weights
        elif (waited := waited + 1) == PATIENCE:
            return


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
            raise NotApplicable(
                Message("needs a driver with 3 unbroken positive values, for GM(1,1)")
            )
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
            raise NotApplicable(Message("has too few periods"))
        self.grey = GM11().fit(np.empty((len(run), 0)), series[run])
        self.known = np.r_[np.interp(np.arange(run[0]), seen, series[seen]), self.grey.fitted_]

    def curve(self, periods: int) -> np.ndarray:
        if periods == len(self.known):
            return self.known
        return np.r_[self.known, self.grey.predict(np.empty((periods - len(self.known), 0)))]
