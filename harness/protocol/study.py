"""A study: a data set, the recipes that models learn by, and the folds that they are scored on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from harness.errors import InputError, unknown
from harness.messages import Message
from harness.protocol.folds import Fold, KFolds, Plan, RollingOrigins, Split
from harness.protocol.metrics import METRICS, Metric, Scored
from harness.protocol.recipe import Recipe, refuse
from harness.protocol.table import Table
from harness.protocol.user_folds import kind_of, straddled, user_splits
from harness.settings import Settings

if TYPE_CHECKING:
    from harness.data.dataset import Dataset


@dataclass(frozen=True)
class Study:
    """Everything about a comparison except its models."""

    dataset: "Dataset"
    settings: Settings
    table: Table  # the data set as arrays
    recipe: Recipe
    plan: Plan
    variants: Mapping[str, Recipe] = field(default_factory=dict)  # their own recipes, by name

    @classmethod
    def of(cls, dataset: "Dataset", settings: Settings, forecast_steps: int = 0) -> "Study":
        """With `forecast_steps`, the folds are the backtest of a forecast that far ahead."""
        table = Table.of(dataset)
        splits = user_splits(dataset, table, settings)
        cv = kind_of(splits, table) if splits else _kind_of_folds(table, settings)
        recipe, variants = Recipe.of(table, settings, cv, dataset.unused.get(None, ())), {}
        for name, variant in settings.variants.items():
            own = variant.model_dump(include={"select", "form", "lags"}, exclude_none=True)
            try:
                changed = settings.model_copy(update=own)
                variants[name] = Recipe.of(table, changed, cv, dataset.unused[name])
            except InputError as error:
                raise InputError(f"In the variant {name!r}: {error}") from None
        # All are scored on the same rows: those that the longest memory allows.
        longest = max([recipe, *variants.values()], key=lambda each: each.memory)
        plan = _plan(table, longest, settings, splits, forecast_steps)
        study = cls(dataset, settings, table, recipe, plan, variants)
        study._check_metric()
        return study

    @property
    def metric(self) -> Metric:
        return METRICS[self.recipe.metric]

    @cached_property
    def truth(self) -> Scored:
        """The test rows of all folds, one fold after another, as if predicted without error."""
        return truth_of(self.table, self.plan.folds)

    def with_folds(self, folds: Sequence[Fold]) -> "Study":
        """The same study on folds that leak on purpose, for an audit."""
        return replace(self, plan=replace(self.plan, folds=tuple(folds), leaking=True))

    def ahead(self, continued: "Dataset", origin: int, asked: Mapping[int, np.ndarray]) -> "Study":
        """A study whose one fold learns up to `origin`, and predicts each group's asked periods."""
        table, recipe = Table.of(continued), replace(self.recipe, drivers="known")
        wanted = np.zeros((table.group.max() + 1, table.span), bool)
        for code, periods in asked.items():
            wanted[code, periods] = True
        rows = np.flatnonzero(wanted[table.group, table.periods])
        planner = RollingOrigins(table, recipe, self.settings, self.plan.tuning_horizon)
        fold = planner.with_inner(Fold(np.flatnonzero(table.periods <= origin), rows, origin))
        variants = {name: replace(each, drivers="known") for name, each in self.variants.items()}
        return Study(continued, self.settings, table, recipe, Plan((fold,), fold), variants)

    def _check_metric(self) -> None:
        if np.isnan(self.metric.score(self.truth)) and self.settings.metric is not None:
            raise InputError(
                f"--metric {self.settings.metric} is undefined here. It needs {self.metric.needs}."
            )


def truth_of(table: Table, folds: Sequence[Fold]) -> Scored:
    """What scoring these folds needs. Its `output` is the truth, to be replaced by predictions."""
    actual = np.concatenate([table.y[fold.test] for fold in folds])
    if table.classes:
        certain = 1.0 * (actual[:, None] == np.arange(len(table.classes)))
        return Scored(actual, certain, positive=table.positive)
    reference = np.concatenate([_simplest(table, fold) for fold in folds])
    return Scored(actual, actual, reference, np.concatenate([_scale(table, f) for f in folds]))


def _simplest(table: Table, fold: Fold) -> np.ndarray:
    """The last observed level or, where rows have no order, the training mean."""
    if fold.origin is None:
        return np.full(len(fold.test), np.nanmean(table.y[fold.train]))
    group = table.group[fold.test]
    return table.at(table.y, group, table.last_observed(fold.train)[group])


def _scale(table: Table, fold: Fold) -> np.ndarray:
    """Each test row's group's mean absolute change in the training rows, over a season if any."""
    scale = np.full(table.group.max() + 1, np.nan)
    for lag in () if fold.origin is None else sorted({1, table.season}):
        change = np.abs(table.y[fold.train] - table.earlier(table.y, fold.train, lag))
        group, change = table.group[fold.train][~np.isnan(change)], change[~np.isnan(change)]
        total, count = (np.bincount(group, weights, len(scale)) for weights in (change, None))
        scale = np.where(total > 0, total / np.maximum(count, 1), scale)
    return scale[table.group[fold.test]]


def focus_code(table: Table, focus: str) -> int:
    if not table.groups:
        raise InputError(f"--focus {focus} needs a group column. Name one with --group.")
    if focus in table.groups:
        return table.groups.index(focus)
    from harness.data.columns import region_key

    names = [region_key(name) for name in table.groups]
    if region_key(focus) not in names:
        raise unknown("group", focus, table.groups)
    return names.index(region_key(focus))


def _kind_of_folds(table: Table, settings: Settings) -> str:
    timed, cv = table.period is not None, str(settings.cv)
    refuse({"--cv rolling": cv == "rolling"}, not timed, "a time column. Name one with --time")
    refuse({"--cv group": cv == "group"}, not table.groups, "a group column. Name one with --group")
    return cv if cv != "auto" else "rolling" if timed else "group" if table.groups else "kfold"


def _plan(
    table: Table, recipe: Recipe, settings: Settings, splits: list[Split] | None, steps: int
) -> Plan:
    scored = _scored_rows(table, settings)
    planner: RollingOrigins | KFolds
    if recipe.cv != "rolling":
        planner = KFolds(table, recipe, settings)
    elif steps and not (settings.folds or settings.own_folds):
        return RollingOrigins(table, recipe, settings, 1).backtest(scored, steps)
    else:
        planner = RollingOrigins(table, recipe, settings, settings.horizon or steps or 1)
    if settings.holdout is not None:
        splits = planner.holdout(settings.holdout, scored)
    if splits is None:
        return planner.plan(scored)
    plan = planner.given(splits, scored)
    tested = np.concatenate([test for _, test in splits])
    plan = replace(plan, repeats=int(np.bincount(tested).max()) if recipe.cv != "rolling" else 1)
    if len(plan.folds) == 1:
        plan = replace(plan, folds=(replace(plan.folds[0], shows_fit=True),))
    if not straddled(splits, table.observation):
        return plan
    note = Message(
        "LEAKING: your folds put copies of a row, or measurements of one sample, on both sides. "
        "The scores look better than they are."
    )
    return replace(plan, leaking=True, notes=(*plan.notes, note))


def _scored_rows(table: Table, settings: Settings) -> np.ndarray:
    if settings.focus is None:
        return np.ones(len(table.y), bool)
    try:
        return table.group == focus_code(table, settings.focus)
    except InputError as error:
        cut = f" Only rows up to {settings.train_until} count." * bool(settings.train_until)
        raise InputError(f"{error}{cut}") from None
