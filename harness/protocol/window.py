"""One set of training rows, and all that is learnt from them before a model sees anything."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.messages import Message
from harness.numerics import correlations
from harness.protocol import selection
from harness.protocol.folds import Fold
from harness.protocol.recipe import Recipe
from harness.protocol.table import Table

LARGEST_LOG_STEP = 100.0  # keeps a wild prediction finite, and so scorable


@dataclass(frozen=True)
class Changes:
    """The growth form: log-differences where a column is positive, plain differences otherwise.

    It turns levels into what a model learns, and back. Columns are the last axis.
    """

    differenced: np.ndarray
    logged: np.ndarray

    @classmethod
    def learn(
        cls, levels: np.ndarray, differenced: np.ndarray | bool, zeros: float, negatives: float = 0
    ) -> "Changes":
        """A column still counts as positive with these shares of zeros and negative values."""
        count = (~np.isnan(levels)).sum(axis=0)
        positive = (levels <= 0).sum(axis=0) <= zeros * count
        positive &= (levels < 0).sum(axis=0) <= negatives * count
        return cls(np.asarray(differenced), np.asarray(differenced & positive))

    def between(self, before: np.ndarray, now: np.ndarray) -> np.ndarray:
        """The change; a gap (NaN) where a logged column is not positive."""
        if not self.differenced.any():
            return now
        positive = (before > 0) & (now > 0)
        ratio = np.divide(now, before, out=np.full(positive.shape, np.nan), where=positive)
        return np.where(self.logged, np.log(ratio), np.where(self.differenced, now - before, now))

    def after(self, before: np.ndarray, change: np.ndarray) -> np.ndarray:
        """The level that a change leads to."""
        if self.logged.ndim == 0 and not self.logged:  # one column, once per candidate: be quick
            return before + change if self.differenced else change
        grown = before * np.exp(np.minimum(change, LARGEST_LOG_STEP))
        if self.logged.ndim == 0:
            return grown
        return np.where(self.logged, grown, np.where(self.differenced, before + change, change))


@dataclass(frozen=True)
class Paths:
    """What is asked of a model. It holds none of the targets being asked for.

    A path runs period by period from a group's last observed level. Unordered rows are paths of
    one step. The asked rows are at `[path, step]`.
    """

    group: np.ndarray  # (paths,)
    start: np.ndarray  # (paths,) the period of the first step
    levels: np.ndarray  # (paths, lags + 1) the targets before it, oldest first
    before: np.ndarray  # (paths, features) the drivers one period before it
    drivers: np.ndarray  # (paths, steps, features)
    path: np.ndarray
    step: np.ndarray

    def of_rows(self, asked: np.ndarray) -> "Paths":
        """A separate path for each of the asked rows, which may repeat."""
        path = self.path[asked]
        own = (self.group, self.start, self.levels, self.before, self.drivers)
        group, start, levels, before, drivers = (values[path] for values in own)
        return Paths(group, start, levels, before, drivers, np.arange(len(path)), self.step[asked])


class Window:
    """A fold's training rows. Targets outside them are erased before anything is computed."""

    def __init__(self, table: Table, recipe: Recipe, fold: Fold) -> None:
        self.recipe, self.train, self.origin = recipe, fold.train, fold.origin
        # Shuffled periods take their past from whichever rows hold it: the leak of such folds.
        shuffled = fold.origin is None and recipe.memory > 0
        visible = np.arange(len(table.y)) if shuffled else fold.train
        y = np.full(len(table.y), np.nan)
        y[visible] = table.y[visible]
        self.table = replace(table, y=y)
        self.observed = fold.train[~np.isnan(y[fold.train])]
        self.rows = fold.train[recipe.usable(self.table)[fold.train]]  # what table models learn
        growth = recipe.form == "growth"
        rare = recipe.rare_zeros
        negatives = rare / 5 if table.groups else 0  # one series may really be crossing zero
        self.y_changes = Changes.learn(y[visible], growth and not table.classes, rare, negatives)
        self.x_changes = Changes.learn(table.X[visible], growth & table.numeric, rare)
        unlearnt = np.isnan(self.targets())  # a change to or from zero has no growth rate
        self.rows, self.notes = self.rows[~unlearnt], set[Message]()
        if unlearnt.any():
            self.notes.add(
                Message(
                    "A few targets are zero or negative, and have no growth rate. The changes to "
                    "and from them were not learnt from."
                )
            )
        elif self.y_changes.differenced and not self.y_changes.logged:
            self.notes.add(
                Message(
                    "The target is not always positive, so plain differences were learnt "
                    "instead of growth rates."
                )
            )

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The target's limits. Unless they are given, one that was never negative stays so."""
        if self.recipe.bounds is None:
            return -np.inf if (self.table.y < 0).any() else 0.0, np.inf
        low, high = self.recipe.bounds
        return -np.inf if low is None else low, np.inf if high is None else high

    def targets(self, lag: int = 0) -> np.ndarray:
        """The usable rows' targets `lag` periods earlier, in the recipe's form."""
        return self._in_form(self.table.y, self.y_changes, lag)

    def features(self) -> np.ndarray:
        """The usable rows' features, in the recipe's form."""
        return self._in_form(self.table.X, self.x_changes, 0)

    def _in_form(self, values: np.ndarray, changes: Changes, lag: int) -> np.ndarray:
        now = self.table.earlier(values, self.rows, lag)
        if not changes.differenced.any():
            return now
        return changes.between(self.table.earlier(values, self.rows, lag + 1), now)

    @cached_property
    def offered(self) -> np.ndarray:
        """Which of the table's features the recipe lets a model have."""
        return ~np.isin(self.table.features, self.recipe.without)

    @cached_property
    def grades(self) -> np.ndarray:
        """Each numeric feature's relational grade (on levels) or correlation (in form)."""
        table, rows = self.table, self.observed
        grades = np.full(len(table.features), np.nan)
        graded = table.numeric & self.offered
        if self.recipe.selection.method == "corr":
            grade = selection.correlation_ratios if table.classes else correlations
            found = np.abs(grade(self.features()[:, graded], self.targets()))
        else:
            if table.period is not None:
                rows = rows[np.argsort(table.period[rows], kind="stable")]
            columns = np.column_stack([table.y[rows], table.X[rows][:, graded]])
            scaled = selection.scaled_for_grades(
                columns, table.group[rows], self.recipe.gra_scaling
            )
            found = selection.relational_grades(scaled[:, 0], scaled[:, 1:])
        grades[graded] = found
        return grades

    @cached_property
    def kept(self) -> np.ndarray:
        """The features that selection keeps. Text features are not graded, and always stay."""
        keep, graded = self.offered.copy(), self.table.numeric & self.offered
        if self.recipe.selection.grades:
            keep[graded] = selection.chosen(self.grades[graded], self.recipe.selection)
        return np.flatnonzero(keep)

    def paths(self, rows: np.ndarray, X: np.ndarray | None = None, one_step: bool = False) -> Paths:
        """How to ask for `rows`. `X` stands in for the table's drivers, as a scenario does.

        With `one_step`, each row follows the period just before it, as fitted values do.
        """
        table = self.table
        X = table.X if X is None else X
        each, first = np.arange(len(rows)), np.zeros(len(rows), int)
        if table.period is None:
            levels = np.full((len(rows), 1), np.nan)
            return Paths(table.group[rows], first, levels, X[rows], X[rows, None], each, first)
        if self.origin is None or one_step:
            group, start, path = table.group[rows], table.period[rows], each
        else:
            group, path = np.unique(table.group[rows], return_inverse=True)
            start = table.last_observed(self.train)[group] + 1
        step = table.period[rows] - start[path]
        past = start[:, None] + np.arange(-self.recipe.lags - 1, 0)
        ahead = start[:, None] + np.arange(step.max(initial=0) + 1)
        levels = table.at(table.y, group[:, None], past)
        before, drivers = table.at(X, group, start - 1), table.at(X, group[:, None], ahead)
        return Paths(group, start, levels, before, drivers, path, step)


@dataclass(frozen=True)
class History:
    """What a series model sees: one group's levels by period, up to its last observed target."""

    periods: np.ndarray
    X: np.ndarray
    y: np.ndarray
    cut: bool  # whether observations before a gap were left out


def driver_columns(window: Window) -> np.ndarray:
    """The features that a series model gets: the selected, numeric ones."""
    return window.kept[window.table.numeric[window.kept]]


def history_of(window: Window, group: int, gaps: bool) -> History:
    """With `gaps`, everything, NaN included; otherwise the latest unbroken run, drivers filled."""
    table = window.table
    seen = np.flatnonzero(~np.isnan(table.at(table.y, group, np.arange(table.span))))
    breaks = np.flatnonzero(np.diff(seen) > 1)
    cut = bool(len(breaks)) and not gaps
    periods = np.arange(seen[breaks[-1] + 1] if cut else seen[0], seen[-1] + 1)
    X = table.at(table.X, group, periods)[:, driver_columns(window)]
    return History(periods, X if gaps else bridged(X), table.at(table.y, group, periods), cut)


def bridged(X: np.ndarray) -> np.ndarray:
    """Fill gaps by straight lines, holding the ends; a column with no value at all is zero."""
    filled, at = X.copy(), np.arange(len(X))
    for column in np.flatnonzero(np.isnan(X).any(axis=0)):
        seen = ~np.isnan(X[:, column])
        filled[:, column] = np.interp(at, at[seen], X[seen, column]) if seen.any() else 0.0
    return filled


def carried_forward(last: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Fill each gap with the value before it, so that no period borrows from a later one."""
    filled = np.vstack([last, X])
    for step in range(1, len(filled)):
        filled[step] = np.where(np.isnan(filled[step]), filled[step - 1], filled[step])
    return filled[1:]
