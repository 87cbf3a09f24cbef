"""Chronos-2, a forecaster that Amazon trained on many other series. Nothing is fitted here."""

import os
from collections.abc import Sequence
from copy import copy
from functools import lru_cache
from importlib.util import find_spec
from typing import Any, Self

import numpy as np

from harness.errors import InputError
from harness.messages import Message
from harness.models.adapter import Context, Lineage, Model, Tags

TOGETHER = 100  # series (targets and drivers) in one call, as the model's authors advise
LEVELS = [0.1, 0.5, 0.9]


@lru_cache(maxsize=1)
def _pipeline(source: str) -> Any:
    from chronos import Chronos2Pipeline
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        return Chronos2Pipeline.from_pretrained(os.path.expanduser(source), device_map="cpu")  # noqa: PTH111
    except (
        Exception
    ) as error:  # the hub's client, the network and the file readers each have theirs
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"chronos cannot load {source!r}: {reason} Without a connection to Hugging Face, copy "
            "the model's files into a folder, and give --param chronos.source=FOLDER."
        ) from None


class _Batch:
    """Groups that are forecast in one call, in which each informs the others."""

    def __init__(self, source: str, histories: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        self.source, self.histories = source, histories
        self.futures = [X[:0] for X, _ in histories]
        self.answers: list[np.ndarray] = []

    def tell(self, place: int, X: np.ndarray) -> None:
        if not np.array_equal(X, self.futures[place], equal_nan=True):
            self.futures[place], self.answers = X, []

    def quantiles(self, place: int, X: np.ndarray) -> np.ndarray:
        """A row for each row of X, and a column for each of LEVELS."""
        self.tell(place, X)
        if not self.answers:
            steps = max(map(len, self.futures))
            inputs = [self._input(at, steps) for at in range(len(self.histories))]
            found, _ = _pipeline(self.source).predict_quantiles(
                inputs, steps, LEVELS, cross_learning=len(inputs) > 1
            )
            self.answers = [each[0].double().numpy() for each in found]
        return self.answers[place][: len(X)]

    def _input(self, place: int, steps: int) -> dict[str, Any]:
        (past, y), known = self.histories[place], self.futures[place]
        future = np.r_[known, np.full((steps - len(known), past.shape[1]), np.nan)]
        names = [f"driver {at}" for at in range(past.shape[1])]
        return {
            "target": y,
            "past_covariates": dict(zip(names, past.T, strict=True)),
            "future_covariates": dict(zip(names, future.T, strict=True)),
        }


class Chronos:
    """`source` is a model's name on Hugging Face, or a folder that holds its files."""

    context = Context()
    batch_: _Batch
    place_: int

    def __init__(self, source: str = "amazon/chronos-2") -> None:
        if find_spec("chronos") is None:
            raise InputError(
                "The model chronos needs an extra library. In the harness's folder, run: "
                'pip install ".[chronos]"'
            )
        self.source = str(source)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.batch_ = _Batch(self.source, [(np.asarray(X, float), np.asarray(y, float))])
        self.place_ = 0
        return self

    def fit_panel(self, histories: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[Self]:
        size, fitted = max(TOGETHER // (1 + histories[0][0].shape[1]), 1), []
        for part in np.array_split(np.arange(len(histories)), -(-len(histories) // size)):
            batch = _Batch(self.source, [histories[at] for at in part])
            for place in range(len(part)):
                fitted.append(each := copy(self))
                each.batch_, each.place_ = batch, place
        return fitted

    def predict_panel(
        self, estimators: Sequence[Self], futures: Sequence[np.ndarray]
    ) -> list[np.ndarray]:
        """All future drivers are noted first, so that one call serves a whole batch."""
        for each, X in zip(estimators, futures, strict=True):
            each.batch_.tell(each.place_, X)
        return [each.predict(X) for each, X in zip(estimators, futures, strict=True)]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.batch_.quantiles(self.place_, np.asarray(X, float))[:, 1]

    def spread(self, X: np.ndarray) -> np.ndarray:
        """The model's 10% and 90% points, which take the drivers as known."""
        return self.batch_.quantiles(self.place_, np.asarray(X, float))[:, [0, 2]]


CHRONOS = Model(
    "chronos",
    regressor=Chronos,
    summary=Message("Chronos-2, pretrained on many other series; needs the extra `chronos`"),
    lineage=Lineage(aliases=("chronos-2",), complexity=5),
    stochastic=False,
    series=True,
    raw=True,
    min_rows=1,
    tags=Tags(needs_features=False, cost=5, whole_horizon=True),
)
