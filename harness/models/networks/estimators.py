"""The networks as estimators: choose the starting weights, train, and average the members."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from harness.errors import InputError, NotApplicable, unknown
from harness.messages import Message
from harness.models.adapter import Context, require_between
from harness.models.grey import GM11
from harness.models.linear import OneHot
from harness.models.networks import batched
from harness.models.networks.batched import Networks, Objective, one_thread
from harness.tuning.optimisers import SSA, sparrow_search
from harness.tuning.tuner import Problem, Tuner

# SSA-BP's flock is 70% producers, with a safety threshold of 0.6.
_SSA_BP = replace(SSA, search=partial(sparrow_search, producers=0.7, safety=0.6))
WEIGHT_BOUND = 3.0
FITNESS_ROWS = 2000  # the search for starting weights scores at most this many training rows
LM_WEIGHTS = 300  # beyond this, Levenberg-Marquardt's cubic cost is not worth it
ELM_FITNESS_ROWS = 500  # fewer, since every evaluation solves the output layer
PATIENCE = 20  # epochs without a better held-back loss


@dataclass(kw_only=True)
class SearchedStart:
    """A network whose starting weights any tuner can search."""

    start: str = "none"  # the tuner
    start_budget: int = 1830  # 30 sparrows, then 50 rounds of 30 moves and 6 scouts
    random_state: int = 0
    context: Context = field(default_factory=Context)

    def _tuner(self) -> Tuner | None:
        """It also starts a new convergence curve."""
        self.losses_: list[np.ndarray] = []  # for each search, the best loss after each evaluation
        if self.start != "none" and self.start not in self.context.tuners:
            raise unknown("network start", self.start, ["none", *self.context.tuners])
        return None if self.start == "none" else self.context.tuners[self.start]

    def _search(
        self, tuner: Tuner, loss: Callable[[np.ndarray], np.ndarray], bound: np.ndarray, rng: Any
    ) -> np.ndarray:
        """The weights with the least loss that the search meets. `loss` takes a flock per call."""
        met: list[np.ndarray] = []

        def recorded(flock: np.ndarray) -> np.ndarray:
            met.append(loss(flock))
            return met[-1]

        best = tuner.minimise(Problem(-bound, bound, self.start_budget, rng), recorded)
        self.losses_.append(np.fmin.accumulate(np.concatenate(met)))
        return best

    def explain(self) -> dict[str, list[dict[str, Any]]]:
        """The evaluations at which the best loss fell, and the last one."""
        if not self.losses_:
            return {}
        curve = np.mean(self.losses_, axis=0, dtype=float)
        steps = np.union1d(np.flatnonzero(np.diff(curve, prepend=np.inf) < 0), [len(curve) - 1])
        rows = [{"evaluation": at + 1, "best_loss": float(curve[at])} for at in steps.tolist()]
        return {"convergence": rows}


@dataclass
class NetworkRegressor(SearchedStart):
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

    def __post_init__(self) -> None:
        choices = {
            "activation": ("tanh", "sigmoid"),
            "trainer": ("auto", "gd", "lm", "scg"),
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
            if tuner := self._tuner():
                fitness = over(rows[:FITNESS_ROWS])
                tuner = _SSA_BP if tuner == SSA else tuner
                start = np.array([self.search_start(tuner, fitness, rng) for _ in start])
            self.weights_ = torch.from_numpy(start)
            epochs = self._epochs(over(rows))
            for weights in _stopped_early(epochs, over(held)) if len(held) else epochs:
                self.weights_ = weights
        return self

    def search_start(
        self, tuner: Tuner, objective: Objective, rng: np.random.Generator
    ) -> np.ndarray:
        bound = np.full(objective.networks.size, WEIGHT_BOUND)
        best = self._search(tuner, objective.flock_errors(), bound, rng)
        self.losses_[-1] *= (2 if objective.loss == "squared" else 1) / objective.inputs.shape[1]
        return best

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


@dataclass
class ELM(SearchedStart):
    """An extreme learning machine: a sigmoid layer that is never trained, under a ridge regression.

    The layer's weights are random from -1 to 1. A search chooses them by their leave-one-out
    error, since with enough units any weights fit the training rows themselves.
    """

    hidden: int = 20
    alpha: float = 0.1

    def __post_init__(self) -> None:
        require_between("hidden", self.hidden, 1, 5000, whole=True)
        require_between("alpha", self.alpha, 0)
        require_between("start_budget", self.start_budget, 1, 100_000, whole=True)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        rng, bound = (
            np.random.default_rng(self.random_state),
            np.ones((X.shape[1] + 1) * self.hidden),
        )
        self.weights_, self.shape_ = rng.uniform(-bound, bound), y.shape[1:]
        inputs, targets = _columns(X), _columns(y.reshape(len(y), -1).T)
        with one_thread():
            if tuner := self._tuner():
                rows = rng.permutation(len(X))[:ELM_FITNESS_ROWS]
                loss = partial(self.left_out_errors, inputs[:, rows], targets[rows])
                self.weights_ = self._search(tuner, loss, bound, rng)
            units = self._units(self.weights_[None], inputs)[0]
            self.centre_, self.level_ = units.mean(1, keepdim=True), targets.mean(0)
            units = units - self.centre_
            self.output_ = torch.cholesky_solve(units @ targets, self._factor(units))
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        with one_thread():
            units = self._units(self.weights_[None], _columns(X))[0] - self.centre_
            return (units.T @ self.output_ + self.level_).numpy().reshape(-1, *self.shape_)

    def left_out_errors(self, inputs: Tensor, targets: Tensor, flock: np.ndarray) -> np.ndarray:
        """The mean squared error on each row of a fit without that row, from a single fit."""
        units = self._units(flock, inputs)
        units -= units.mean(2, keepdim=True)
        whitened = torch.linalg.solve_triangular(self._factor(units), units, upper=False)
        errors = targets - targets.mean(0) - whitened.mT @ (whitened @ targets)
        leverage = whitened.square().sum(1) + 1 / len(targets)
        return (errors / (1 - leverage[..., None])).square().mean((1, 2)).numpy()

    def _units(self, flock: np.ndarray, inputs: Tensor) -> Tensor:
        """Shaped (networks, units, rows)."""
        layer = torch.from_numpy(flock.reshape(len(flock), self.hidden, -1).copy())
        return (layer[..., :-1] @ inputs).add_(layer[..., -1:]).sigmoid_()

    def _factor(self, units: Tensor) -> Tensor:
        gram = units @ units.mT
        gram.diagonal(dim1=-2, dim2=-1).add_(max(self.alpha, 1e-12 * units.shape[-1] * self.hidden))
        return torch.linalg.cholesky(gram)


class ELMClassifier(OneHot, ELM):
    pass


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
