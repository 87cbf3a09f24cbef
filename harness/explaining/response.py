"""What is explained: a model's output as a function of the table's own features.

For a table model that is what it learnt: the target, its growth, or the classes' probabilities.
A series model has no such function, so it is its forecast of the period after the last.
"""

import math
import pickle
from abc import ABC, abstractmethod
from copy import copy
from functools import cached_property

import numpy as np

from harness.engine.learners import SeriesLearner, TableLearner
from harness.errors import InputError, NotApplicable
from harness.numerics import column_medians
from harness.protocol.window import Paths, bridged
from harness.saved.domain import Column, columns_of
from harness.saved.fitted import FittedModel

# How many predictions an explanation may ask for. A large model of many rows is slow, so it is
# asked less.
BYTES_READ, ROWS_READ = 2**34, 40_000_000
FEWEST_PREDICTIONS, MOST_PREDICTIONS = 50_000, 700_000
SERIES_PREDICTIONS = 3000  # these are made one at a time


class Response(ABC):
    columns: list[Column]  # the features in use; for a table model, then its lags and the season
    rows: np.ndarray  # the table's rows that can be explained
    values: np.ndarray  # theirs, in the model's form
    budget: int

    def __init__(self, model: FittedModel) -> None:
        self.model, self.window, self.table = model, model.window, model.window.table
        self.columns = columns_of(self.window, model.used)
        self.rows, self.values = self.window.rows, self.window.features()[:, model.used]
        self._unlimited = copy(model.learner)
        self._unlimited.window = copy(self.window)
        self._unlimited.window.bounds = (-np.inf, np.inf)

    @property
    def form(self) -> str:
        changes = self.window.y_changes
        if self.table.classes:
            return "probability"
        return "growth" if changes.logged else "difference" if changes.differenced else "level"

    def __call__(self, values: np.ndarray, group: np.ndarray, limited: bool = False) -> np.ndarray:
        """A column for the target, or one for each class. `limited` applies the target's bounds."""
        paths = self._paths(values, group)
        output = (self.model.learner if limited else self._unlimited).predict(
            self.model.fitted, paths
        )
        if self.table.classes:
            return output
        last = paths.levels[:, -1]
        if self.form == "growth":  # a series model may fall to zero, which has no growth rate
            output = np.maximum(output, 1e-100 * last)
        return self.window.y_changes.between(last, output)[:, None]

    @abstractmethod
    def _paths(self, values: np.ndarray, group: np.ndarray) -> Paths: ...

    def _one_step(
        self,
        values: np.ndarray,
        group: np.ndarray,
        start: np.ndarray,
        levels: np.ndarray,
        before: np.ndarray,
    ) -> Paths:
        change, each = np.full(before.shape, np.nan), np.arange(len(values))
        change[:, self.model.used] = values[:, : len(self.model.used)]
        drivers = self.window.x_changes.after(before, change)[:, None]
        return Paths(group, start, levels, before, drivers, each, 0 * each)


class TableResponse(Response):
    def __init__(self, model: FittedModel) -> None:
        super().__init__(model)
        assert isinstance(model.learner, TableLearner)
        self.learner, table, given = model.learner, self.table, model.model.drivers == "given"
        self.lags, self.seasonal = self.window.recipe.lags * given, given and table.season > 1
        labels = tuple(map(str, table.classes)) or None
        for lag in range(1, self.lags + 1):
            form = "level" if labels else self.form
            self.columns.append(Column(f"{table.target}[t-{lag}]", labels, form))
            self.values = np.c_[self.values, self.window.targets(lag)]
        if self.seasonal:
            self.columns.append(Column("season", tuple(map(str, range(table.season)))))
            self.values = np.c_[self.values, table.periods[self.rows] % table.season]
        allowed = max(BYTES_READ // self.size, ROWS_READ // len(self.rows))
        self.budget = int(np.clip(allowed, FEWEST_PREDICTIONS, MOST_PREDICTIONS))

    @cached_property
    def size(self) -> int:
        """Of the estimator, in bytes, rounded up to a power of two."""
        try:
            return 2 ** math.ceil(math.log2(len(pickle.dumps(self.model.fitted.estimators))))
        except Exception:  # other people's objects
            return BYTES_READ

    def _paths(self, values: np.ndarray, group: np.ndarray) -> Paths:
        """Any past with these changes will do, so it ends at 1."""
        changes, rows, first_lag = self.window.y_changes, len(values), len(self.model.used)
        levels = np.ones((rows, self.window.recipe.lags + 1)) * changes.logged
        for lag in range(1, self.lags + 1):
            lagged = values[:, first_lag + lag - 1]
            if changes.differenced:
                levels[:, -lag - 1] = changes.after(levels[:, -lag], -lagged)
            else:
                levels[:, -lag] = lagged
        start = values[:, -1].astype(int) if self.seasonal else np.zeros(rows, int)
        before = np.ones((rows, len(self.table.features))) * self.window.x_changes.logged
        return self._one_step(values, group, start, levels, before)


class SeriesResponse(Response):
    """A row stands for the next period, with the drivers changing as they did in that row."""

    def __init__(self, model: FittedModel) -> None:
        super().__init__(model)
        learner, table = model.learner, self.table
        assert isinstance(learner, SeriesLearner)
        self.values = np.where(np.isnan(self.values), column_medians(self.values), self.values)
        self.next = table.last_observed(self.window.train) + 1
        self.last = np.full((len(self.next), 1), np.nan)
        self.before = np.full((len(self.next), len(table.features)), np.nan)
        groups = table.group[self.rows]
        for group in np.unique(groups).tolist():
            history = learner.history(group)
            self.last[group] = history.y[-1]
            self.before[group, learner.columns] = bridged(history.X)[-1]
        served = [group for group in np.unique(groups) if self._serves(groups == group)]
        if not served:
            raise InputError(f"{learner.entry.label} cannot forecast any of the table's series.")
        self.rows, self.values = (
            each[np.isin(groups, served)] for each in (self.rows, self.values)
        )
        self.budget = SERIES_PREDICTIONS

    def _serves(self, own: np.ndarray) -> bool:
        try:
            found = self(self.values[own][-1:], self.table.group[self.rows][own][-1:])
        except NotApplicable:
            return False
        return bool(np.isfinite(found).all())

    def _paths(self, values: np.ndarray, group: np.ndarray) -> Paths:
        return self._one_step(values, group, self.next[group], self.last[group], self.before[group])


def response_of(model: FittedModel) -> Response:
    return (TableResponse if isinstance(model.learner, TableLearner) else SeriesResponse)(model)


def evenly(values: np.ndarray, count: int) -> np.ndarray:
    """The places of at most `count` values, evenly spaced from the smallest to the largest."""
    count = min(count, len(values))
    ranks = ((np.arange(count) + 0.5) * len(values) / count).astype(int)
    return np.sort(np.argsort(values, kind="stable")[ranks])
