"""A model fitted to a whole table, and the way from new rows to its predictions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from harness.data.dataset import Dataset
from harness.engine.entries import Entry
from harness.engine.learners import TableLearner, learner_for
from harness.errors import InputError, NotApplicable
from harness.forecasting.scope import check_reach, locate, require
from harness.protocol.folds import Fold
from harness.protocol.recipe import Recipe
from harness.protocol.table import Table
from harness.protocol.window import Paths, Window
from harness.tuning.space import Params


@dataclass(frozen=True)
class Choices:
    """All that a bench decided about a model. None of it is a training row."""

    entry: Entry
    recipe: Recipe
    params: Params
    seed: int


class FittedModel:
    def __init__(self, choices: Choices, dataset: Dataset, fold: Fold) -> None:
        self.choices, self.dataset, self.table = choices, dataset, Table.of(dataset)
        self.recipe, self.model = choices.recipe, choices.entry.model
        with self._declining():
            self.learner = learner_for(choices.entry, self.table, self.recipe, fold, choices.seed)
            self.fitted = self.learner.fit(choices.params)
        self.window = self.learner.window
        # The features whose values in a new row can change its prediction
        self.used = self.window.kept[: None if self.model.drivers == "given" else 0]
        if self.model.series:
            self.used = self.used[self.table.numeric[self.used]]

    @property
    def over_time(self) -> bool:
        """Whether new rows are later periods of the groups that it knows."""
        return self.recipe.cv == "rolling" or self.recipe.memory > 0

    def predict(self, paths: Paths) -> np.ndarray:
        with self._declining():
            return self.learner.predict(self.fitted, paths)

    def features(self, rows: pd.DataFrame) -> np.ndarray:
        """Only those that the model uses must be there. An unseen category counts as a gap."""
        table = self.table
        require(rows, [table.features[at] for at in self.used])
        X = np.full((len(rows), len(table.features)), np.nan)
        for at, (name, labels) in enumerate(zip(table.features, table.categories, strict=True)):
            if name in rows:
                codes = {label: code for code, label in enumerate(labels or ())}
                X[:, at] = rows[name] if labels is None else rows[name].map(codes)
        return X

    def paths(self, rows: pd.DataFrame) -> Paths:
        """How to ask for rows whose columns are named and typed as the training table's."""
        X, calendar = self.features(rows), self.dataset.calendar
        if self.over_time:
            return self.later_paths(*locate(rows, self.dataset, self.table), X)
        if self.table.season == 1 or calendar is None:
            return separate_paths(X)
        require(rows, [self.dataset.time])
        return replace(separate_paths(X), start=calendar.index(rows[self.dataset.time]))

    def later_paths(self, group: np.ndarray, period: np.ndarray, X: np.ndarray) -> Paths:
        table, calendar = self.table, self.dataset.calendar
        assert calendar is not None
        last = table.last_observed(np.arange(len(table.y)))[group]
        if (last < 0).any():
            raise InputError(
                f"{table.groups[group[last.argmin()]]} has no target to continue from."
            )
        first, furthest = (period - last).argmin(), (period - last).argmax()
        if period[first] <= last[first]:
            raise InputError(
                f"This model continues its series after {calendar.label(last[first])}, and a row "
                f"is for {calendar.label(period[first])}. Give only later periods; predictions.csv "
                "has those of the backtest."
            )
        check_reach(calendar, last[furthest], period[furthest])
        continued = replace(
            table,
            y=np.r_[table.y, np.full(len(X), np.nan)],
            X=np.vstack([table.X, X]),
            group=np.r_[table.group, group],
            period=np.r_[table.periods, period],
        )
        known, new = np.split(np.arange(len(continued.y)), [len(table.y)])
        return Window(continued, self.recipe, Fold(known, new, table.periods.max())).paths(new)

    def forget_rows(self) -> None:
        """Drop our copies of the training rows, unless predictions continue from them."""
        learner, none = self.learner, np.empty(0, int)
        if self.over_time or not isinstance(learner, TableLearner):
            return
        _ = self.window.bounds  # learnt from the rows when first used
        self.dataset = replace(self.dataset, frame=self.dataset.frame.iloc[:0].copy(), linked=None)
        self.table, self.window.table = _emptied(self.table), _emptied(self.window.table)
        learner.X = learner.y = learner.design.X = learner.design.y = none

    @contextmanager
    def _declining(self) -> Iterator[None]:
        try:
            yield
        except NotApplicable as reason:
            label = self.choices.entry.label
            raise InputError(f"{label} cannot predict these rows: {reason}.") from None


def separate_paths(X: np.ndarray) -> Paths:
    """How to ask for rows that have no past."""
    each, zeros = np.arange(len(X)), np.zeros(len(X), int)
    return Paths(zeros, zeros, np.full((len(X), 1), np.nan), X, X[:, None], each, zeros)


def _emptied(table: Table) -> Table:
    arrays: dict[str, Any] = {
        name: getattr(table, name)[:0].copy() for name in ("y", "X", "group", "observation")
    }
    return replace(table, period=None, **arrays)
