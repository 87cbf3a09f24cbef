"""The networks as estimators: choose the starting weights, train, and average the members."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Self

import numpy as np
import torch
from torch import Tensor

from harness.errors import InputError, unknown
from harness.models.bounds import require_between
from harness.models.networks import trainers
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
            "gd": partial(trainers.gradient_descent, rate=self.rate),
            "lm": trainers.levenberg_marquardt,
            "scg": trainers.scaled_conjugate_gradient,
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
