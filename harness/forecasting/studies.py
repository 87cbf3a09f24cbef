"""A forecast as work for the engine: a backtest, and one more fold that lies in the future."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from harness.data.dataset import Dataset
from harness.engine.study import Study
from harness.errors import InputError
from harness.forecasting.scope import Scope
from harness.protocol.folds import ORIGINS, Fold, Plan, RollingOrigins
from harness.protocol.table import Table
from harness.settings import Settings


def check_forecastable(dataset: Dataset, settings: Settings) -> None:
    if dataset.time is None:
        raise InputError(
            "A forecast needs a time column. Name one with --time; for unordered rows, use "
            "`harness bench` and then `harness predict`."
        )
    if dataset.classes:
        raise InputError(
            f"A forecast needs a numeric target, and {dataset.target} is treated as classes. "
            "Use `harness bench` and then `harness predict`."
        )
    if settings.cv not in ("auto", "rolling"):
        raise InputError(
            f"A forecast is backtested on rolling folds. Leave out --cv {settings.cv}."
        )


def backtest(dataset: Dataset, settings: Settings, steps: int, drivers: str) -> Study:
    """The latest origins, each scored as many of `steps` ahead as the history allows.

    Where those cannot reach that far, a long history adds earlier origins that do. With `--folds`
    the origins are the bench's own: those that have every step.
    """
    if settings.folds:
        exact = {"drivers": drivers, "horizon": settings.horizon or steps}
        return Study.of(dataset, settings.model_copy(update=exact))
    study = Study.of(dataset, settings.model_copy(update={"drivers": drivers, "horizon": None}))
    table, folds = study.table, []
    origins = {fold.origin for fold in study.plan.folds}
    scored = np.concatenate([fold.test for fold in study.plan.folds])
    for fold in study.plan.folds:
        ahead = table.periods[scored] - fold.origin
        has_past = table.last_observed(fold.train)[table.group[scored]] >= 0
        folds.append(replace(fold, test=np.sort(scored[(ahead > 0) & (ahead <= steps) & has_past])))
    if steps > len(folds):
        with suppress(InputError):
            whole = settings.model_copy(update={"folds": ORIGINS, "horizon": steps})
            earlier = backtest(dataset, whole, steps, drivers).plan.folds
            folds = [*(fold for fold in earlier if fold.origin not in origins), *folds]
    reach = int(table.periods[folds[0].test].max() - folds[0].origin)
    return replace(study, plan=replace(study.plan, folds=tuple(folds), horizon=reach))


def future(study: Study, continued: Dataset, scope: Scope) -> Study:
    """A study whose one fold learns from all of the history, and predicts the asked periods."""
    table, recipe = Table.of(continued), replace(study.recipe, drivers="known")
    asked = np.zeros(len(table.y), bool)
    for code, periods in scope.asked.items():
        asked |= (table.group == code) & np.isin(table.periods, periods)
    train = np.flatnonzero(table.periods <= scope.origin)
    fold = Fold(train, np.flatnonzero(asked), scope.origin)
    fold = RollingOrigins(table, recipe, study.settings).with_inner(fold)
    return Study(continued, study.settings, table, recipe, Plan((fold,), fold))
