"""One set of training rows, and all that is learnt from them before a model sees anything."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.protocol import selection
from harness.protocol.changes import Changes
from harness.protocol.folds import Fold
from harness.protocol.recipe import Recipe
from harness.protocol.table import Table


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
        self.y_changes = Changes.learn(y[visible], growth and not table.classes)
        self.x_changes = Changes.learn(table.X[visible], growth & table.numeric)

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
    def rule(self) -> tuple[str, float]:
        """The selection's name and amount."""
        name, amount = (self.recipe.select or "none:0").split(":")
        return name, float(amount)

    @cached_property
    def grades(self) -> np.ndarray:
        """Each numeric feature's relational grade (on levels) or correlation (in form)."""
        table, rows = self.table, self.observed
        grades = np.full(len(table.features), np.nan)
        if self.rule[0] == "corr":
            grade = selection.correlation_ratios if table.classes else selection.correlations
            found = grade(self.targets(), self.features()[:, table.numeric])
        else:
            if table.period is not None:
                rows = rows[np.argsort(table.period[rows], kind="stable")]
            columns = np.column_stack([table.y[rows], table.X[rows][:, table.numeric]])
            scaled = selection.scaled_for_grades(
                columns, table.group[rows], self.recipe.gra_scaling
            )
            found = selection.relational_grades(scaled[:, 0], scaled[:, 1:])
        grades[table.numeric] = found
        return grades

    @cached_property
    def kept(self) -> np.ndarray:
        """The features that selection keeps. Text features are not graded, and always stay."""
        keep, numeric = np.ones(len(self.table.features), bool), self.table.numeric
        if self.rule[0] not in ("none", "pca"):
            keep[numeric] = selection.chosen(self.grades[numeric], *self.rule)
        return np.flatnonzero(keep)

    def paths(self, rows: np.ndarray, X: np.ndarray | None = None) -> Paths:
        """How to ask for `rows`. `X` stands in for the table's drivers, as a scenario does."""
        table = self.table
        X = table.X if X is None else X
        each, first = np.arange(len(rows)), np.zeros(len(rows), int)
        if table.period is None:
            levels = np.full((len(rows), 1), np.nan)
            return Paths(table.group[rows], first, levels, X[rows], X[rows, None], each, first)
        if self.origin is None:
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
