"""The one way to fit a model and predict with it. Benches, forecasts and saved models all use it:

learner = learner_for(entry, table, recipe, fold, seed)
fitted = learner.fit(params)
predicted = learner.predict(fitted, learner.paths(fold))
"""

import random
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, TypeVar

import numpy as np

from harness.engine.entries import Entry
from harness.errors import NotApplicable
from harness.messages import Message
from harness.models.adapter import Approximate, Context, Fitter, Model, Predictor, Shape
from harness.models.drivers import continued, latest
from harness.numerics import column_medians
from harness.protocol.design import Design
from harness.protocol.folds import Fold
from harness.protocol.recipe import Recipe
from harness.protocol.table import Table
from harness.protocol.window import (
    History,
    Paths,
    Window,
    carried_forward,
    driver_columns,
    history_of,
)
from harness.tuning.space import Params

T = TypeVar("T")


@dataclass
class Fitted:
    """A table model's predictor, and the estimators: one per group code for a series model."""

    params: Params
    predictor: Predictor | None = None
    estimators: dict[int, Any] = field(default_factory=dict)
    predict_panel: Callable[..., Any] | None = None  # predicts several groups in one call
    approximate: bool = False  # made by a fast path that only comes near the model


class FastPathError(Exception):
    """A model's fast path failed, or differed from the model. The plain call takes over."""


class Learner(ABC):
    """A model, and one fold's training rows as that model sees them."""

    shape: Shape
    context: Context

    def __init__(self, entry: Entry, window: Window, seed: int) -> None:
        self.entry, self.model, self.window, self.seed = entry, entry.model, window, seed
        self.notes = set[Message]()

    @abstractmethod
    def fit(self, params: Params, fast: bool = False) -> Fitted:
        """`fast` allows the model's fast path, which only scores the trials of a search."""

    @abstractmethod
    def _prepare(self, paths: Paths) -> Callable[[Fitted], np.ndarray]: ...

    @abstractmethod
    def fitted_values(self, fitted: Fitted, rows: np.ndarray) -> np.ndarray:
        """The model's values for rows that it learnt from; NaN where it has none."""

    def spread(self, fitted: Fitted, paths: Paths) -> np.ndarray | None:
        """The model's own account of each prediction's uncertainty, if it gives one."""
        return None

    def predict(self, fitted: Fitted, paths: Paths) -> np.ndarray:
        """Predictions in the target's units, or a probability for each of the table's classes."""
        return self.prepare(paths)(fitted)

    def prepare(self, paths: Paths) -> Callable[[Fitted], np.ndarray]:
        """`predict`, with the work on `paths` done once for any number of fits."""
        predict, (low, high) = self._prepare(paths), self.window.bounds
        if self.window.table.classes:
            return predict

        def within_bounds(fitted: Fitted) -> np.ndarray:
            values = predict(fitted)  # an infinite one becomes NaN, which no bound can hide
            return np.minimum(np.maximum(values, low), high) + 0 * values

        return within_bounds

    def paths(self, fold: Fold) -> Paths:
        """How to ask for a fold's test rows: with forecast drivers, if the recipe says so."""
        table, recipe = self.window.table, self.window.recipe
        if recipe.drivers == "known" or self.model.drivers != "given" or fold.origin is None:
            return self.window.paths(fold.test)
        return self.window.paths(fold.test, _forecast_drivers(table, fold, recipe.driver_model))

    def _context(self, **own: Any) -> Context:
        table, given = self.window.table, self.window.recipe.bounds is not None
        context = Context(target=table.target, tuners=self.entry.starts, **own)
        return replace(context, bounds=self.window.bounds) if given else context

    def _estimator(self, params: Params, X: np.ndarray, y: np.ndarray) -> Any:
        def fitted() -> Any:
            estimator = build(self.model, params, self.seed, self.context)
            estimator.fit(X.copy(), y.copy())
            return estimator

        return self._seeded(fitted)

    def _seeded(self, work: Callable[[], T]) -> T:
        """Other people's code may draw on the global generators. The caller's state is kept."""
        if self.entry.built_in:
            return work()
        with ExitStack() as restore:
            restore.callback(random.setstate, random.getstate())
            restore.callback(np.random.set_state, np.random.get_state())
            random.seed(self.seed)
            np.random.seed(self.seed)
            if torch := sys.modules.get("torch"):
                restore.callback(torch.set_rng_state, torch.get_rng_state())
                torch.default_generator.manual_seed(self.seed)
            result = work()
        imported_torch = not torch and "torch" in sys.modules
        return self._seeded(work) if imported_torch else result


def learner_for(
    entry: Entry, table: Table, recipe: Recipe, fold: Fold, seed: int, most_rows: int | None = None
) -> Learner:
    """`most_rows` caps a table model's training rows, in place of its own `max_rows`."""
    if entry.model.series and recipe.cv == "rolling":
        return SeriesLearner(entry, Window(table, recipe, fold), seed)
    if entry.model.series:
        recipe = replace(recipe, form="level", lags=0)
        table = replace(table, season=1)
    return TableLearner(entry, Window(table, recipe, fold), seed, most_rows or entry.model.max_rows)


def build(model: Model, params: Params, seed: int, context: Context) -> Any:
    """A fresh estimator, with its context, and seeded wherever its maker left the seed open."""
    factory = model.classifier if context.classes else model.regressor
    assert factory is not None
    estimator = factory(**params)
    if hasattr(estimator, "get_params"):
        options = estimator.get_params()
        seeds = [
            name for name in options if name.endswith("random_state") and options[name] is None
        ]
        if seeds:
            estimator.set_params(**dict.fromkeys(seeds, seed))
    elif hasattr(estimator, "random_state") and "random_state" not in params:
        estimator.random_state = seed
    if hasattr(estimator, "context"):
        estimator.context = context
    return estimator


class TableLearner(Learner):
    """Fits one estimator to all the rows."""

    def __init__(self, entry: Entry, window: Window, seed: int, most_rows: int | None) -> None:
        super().__init__(entry, window, seed)
        model, table = self.model, window.table
        if len(window.rows) < model.min_rows:
            raise NotApplicable(
                Message(
                    "needs {needed} usable training rows, and one fold has {found}",
                    needed=model.min_rows,
                    found=len(window.rows),
                )
            )
        self.design = design = Design(window, raw=model.raw or model.series)
        self.X, self.y = design.X, design.y
        self.notes |= window.notes
        if most_rows and len(self.y) > most_rows:
            sample = np.sort(np.random.default_rng(seed).permutation(len(self.y))[:most_rows])
            self.X, self.y = self.X[sample], self.y[sample]
            self.notes.add(
                Message("A random sample of {count:,} training rows was used.", count=most_rows)
                if most_rows == model.max_rows
                else Message("Tuning used a random sample of {count:,} rows.", count=most_rows)
            )
        self.clean: Predictor = lambda X: X
        if model.series:
            numeric = np.array([labels is None for labels in design.categories], bool)
            fill = column_medians(self.X)
            self.clean = lambda X: np.where(np.isnan(X), fill, X)[:, numeric]
            self.X = self.clean(self.X)
        self.present = np.array([], int)  # the table's classes that these rows hold
        if table.classes:
            self.present, self.y = np.unique(self.y, return_inverse=True)
        columns = [
            (name, labels)
            for name, labels in zip(design.names, design.categories, strict=True)
            if labels is None or not model.series
        ]
        signs = dict(zip(table.features, table.signs, strict=True))
        self.context = self._context(
            features=tuple(name for name, _ in columns),
            classes=tuple(table.classes[code] for code in self.present),
            categorical=tuple(labels is not None for _, labels in columns),
            categories=tuple(labels or () for _, labels in columns),
            unselected=tuple(np.delete(table.features, window.kept).tolist()),
            signs=tuple(signs.get(name, 0) for name, _ in columns),
        )
        rarest = int(np.bincount(self.y).min()) if table.classes else None
        self.shape = Shape(len(self.X), self.X.shape[1], rarest)
        featureless = model.tags.needs_features and not (model.raw or model.series or self.X.any())
        self.trivial = featureless or not np.ptp(self.y)
        self.fast_path = model.fast_path(bool(table.classes))
        self.fitter: Fitter | None = None

    def fit(self, params: Params, fast: bool = False) -> Fitted:
        if self.trivial:  # nothing varies, which several libraries refuse to fit
            answer = np.bincount(self.y) / len(self.y) if self.present.size else self.y.mean()
            return Fitted(params, lambda X: np.repeat([answer], len(X), axis=0))
        if fast and self.fast_path:
            with suppress(NotImplementedError):  # it leaves these parameters to the plain call
                predictor = self._fast(self._fitter(), params, NotImplementedError)
                checked = partial(self._fast, lambda X: self._sized(predictor(X), X))
                return Fitted(params, checked, approximate=isinstance(self.fitter, Approximate))
        estimator = self._estimator(params, self.X, self.y)
        return Fitted(params, partial(self._outputs, estimator), {0: estimator})

    def _fitter(self) -> Fitter:
        if self.fitter is None:
            assert self.fast_path is not None
            start = partial(self.fast_path, self.X.copy(), self.y.copy())
            self.fitter = self._fast(start, self.seed, NotImplementedError)
        return self.fitter

    def _fast(self, step: Callable[[Any], T], given: Any, *allowed: type[Exception]) -> T:
        try:
            return step(given) if self.entry.built_in else self._seeded(partial(step, given))
        except allowed:
            raise
        except Exception as error:
            raise FastPathError(type(error).__name__) from error

    def _outputs(self, estimator: Any, X: np.ndarray) -> np.ndarray:
        if self.present.size and hasattr(estimator, "predict_proba"):
            return self._sized(self._seeded(lambda: estimator.predict_proba(X.copy())), X)
        predicted = self._seeded(lambda: estimator.predict(X.copy()))
        return self._sized(
            np.eye(len(self.present))[predicted] if self.present.size else predicted, X
        )

    def _sized(self, output: Any, X: np.ndarray) -> np.ndarray:
        return _checked(output, (len(X), len(self.present)) if self.present.size else (len(X),))

    def _prepare(self, paths: Paths) -> Callable[[Fitted], np.ndarray]:
        apply, classes = self.design.prepare(paths), len(self.window.table.classes)

        def outputs(fitted: Fitted, X: np.ndarray) -> np.ndarray:
            assert fitted.predictor is not None
            output = fitted.predictor(self.clean(X))
            if not classes:
                return output
            every_class = np.zeros((len(X), classes))
            every_class[:, self.present] = output
            return every_class

        return lambda fitted: apply(lambda X: outputs(fitted, X))

    def fitted_values(self, fitted: Fitted, rows: np.ndarray) -> np.ndarray:
        """Over time, each is one step on from the true value before it."""
        usable = self.window.recipe.usable(self.window.table)[rows]
        found = self.predict(fitted, self.window.paths(rows[usable], one_step=True))
        values = np.full((len(rows), *found.shape[1:]), np.nan)
        values[usable] = found
        return values


class SeriesLearner(Learner):
    """Fits each group that is asked about, on its own history."""

    def __init__(self, entry: Entry, window: Window, seed: int) -> None:
        super().__init__(entry, window, seed)
        table, self.columns = window.table, driver_columns(window)
        self.context = self._context(
            features=tuple(table.features[at] for at in self.columns),
            classes=table.classes,
            categorical=(False,) * len(self.columns),
            signs=tuple(table.signs[at] for at in self.columns),
            ordered=True,
            form=window.recipe.form,
            season=table.season,
            per_year=table.per_year,
        )
        self.shape = Shape(len(np.unique(table.periods[window.observed])), len(self.columns))
        self.histories: dict[int, History] = {}

    def fit(self, params: Params, fast: bool = False) -> Fitted:
        estimator = build(self.model, params, self.seed, self.context)
        if not hasattr(estimator, "fit_panel"):
            return Fitted(params)
        groups = np.unique(self.window.table.group[self.window.observed]).tolist()
        histories = [(each.X.copy(), each.y.copy()) for each in map(self.history, groups)]
        estimators = self._seeded(lambda: estimator.fit_panel(histories))
        by_group = dict(zip(groups, estimators, strict=True))
        return Fitted(params, None, by_group, getattr(estimator, "predict_panel", None))

    def history(self, group: int) -> History:
        if group not in self.histories:
            self.histories[group] = history_of(self.window, group, gaps=self.model.raw)
            if self.histories[group].cut:
                self.notes.add(Message("Only the latest unbroken run of periods was used."))
        return self.histories[group]

    def estimator(self, fitted: Fitted, group: int) -> Any:
        if group not in fitted.estimators:
            history = self.history(group)
            if (found := int((~np.isnan(history.y)).sum())) < self.model.min_rows:
                sizes = {"needed": self.model.min_rows, "found": found}
                raise NotApplicable(
                    Message("needs {needed} periods after the last gap, and has {found}", **sizes)
                    if history.cut
                    else Message("needs {needed} periods, and one fold has {found}", **sizes)
                )
            fitted.estimators[group] = self._estimator(fitted.params, history.X, history.y)
        return fitted.estimators[group]

    def fitted_values(self, fitted: Fitted, rows: np.ndarray) -> np.ndarray:
        table, values = self.window.table, np.full(len(rows), np.nan)
        if table.classes:
            return np.full((len(rows), len(table.classes)), np.nan)
        for group in np.unique(table.group[rows]).tolist():
            own, periods = table.group[rows] == group, self.history(group).periods
            with suppress(NotApplicable):
                curve = getattr(self.estimator(fitted, group), "fitted_", periods * np.nan)
                values[own] = np.interp(table.periods[rows[own]], periods, curve, np.nan, np.nan)
        return values

    def spread(self, fitted: Fitted, paths: Paths) -> np.ndarray | None:
        estimators = [fitted.estimators.get(group) for group in paths.group.tolist()]
        if not all(callable(getattr(each, "spread", None)) for each in estimators):
            return None
        by_path = [
            self._seeded(partial(getattr(estimator, "spread"), X))  # noqa: B009
            for estimator, X in zip(estimators, self._futures(paths), strict=True)
        ]
        return np.array(
            [by_path[path][step] for path, step in zip(paths.path, paths.step, strict=True)]
        )

    def _futures(self, paths: Paths) -> list[np.ndarray]:
        """The drivers that the model is given for each path, up to its last asked step."""
        lengths, futures = np.zeros(len(paths.group), int), []
        np.maximum.at(lengths, paths.path, paths.step + 1)
        for group, drivers, steps in zip(paths.group.tolist(), paths.drivers, lengths, strict=True):
            X = drivers[:steps, self.columns]
            if self.model.drivers != "given":
                X = np.full_like(X, np.nan)
            elif not self.model.raw:
                X = carried_forward(self.history(group).X[-1], X)
            futures.append(X)
        return futures

    def _prepare(self, paths: Paths) -> Callable[[Fitted], np.ndarray]:
        futures, classes = self._futures(paths), len(self.window.table.classes)

        def predict(fitted: Fitted) -> np.ndarray:
            groups, outputs = paths.group.tolist(), np.zeros(paths.drivers.shape[:2])
            for path, output in enumerate(self._predict_groups(fitted, groups, futures)):
                outputs[path, : len(futures[path])] = _checked(output, (len(futures[path]),))
            asked = outputs[paths.path, paths.step]
            return np.eye(classes)[asked.astype(int)] if classes else asked

        return predict

    def _predict_groups(
        self, fitted: Fitted, groups: list[int], futures: list[np.ndarray]
    ) -> list[Any]:
        futures = [X.copy() for X in futures]
        if fitted.predict_panel:
            estimators = [fitted.estimators[group] for group in groups]
            return self._seeded(partial(fitted.predict_panel, estimators, futures))
        outputs, declined = [], {}
        for group, X in zip(groups, futures, strict=True):
            try:
                outputs.append(self._seeded(partial(self.estimator(fitted, group).predict, X)))
            except NotApplicable as error:
                declined[group] = error.reason
                outputs.append(np.full(len(X), self.history(group).y[-1]))
        self._allow(declined, len(set(groups)))
        return outputs

    def _allow(self, declined: dict[int, str], groups: int) -> None:
        """A few groups that a model cannot serve, or a recent gap, do not cost it the whole table.

        It is then scored there on the last value. Otherwise it is skipped.
        """
        names, too_short = self.window.table.groups, self.model.min_rows
        after_gap = [
            g for g in declined if self.history(g).cut and len(self.history(g).y) < too_short
        ]
        others = [group for group in declined if group not in after_gap]
        if 2 * len(others) > groups:
            reason, name = declined[others[0]], names and names[others[0]]
            raise NotApplicable(
                Message("{reason} ({group})", reason=reason, group=name) if name else reason
            )
        if after_gap:
            self.notes.add(
                Message("Just after a gap there were too few periods, so the last value was used.")
            )
        if others:
            self.notes.add(
                Message(
                    "The last value was used for {groups} in some folds, where the model could "
                    "not be fitted.",
                    groups=[names[group] for group in others],
                )
            )


def _checked(output: Any, shape: tuple[int, ...]) -> np.ndarray:
    values = np.asarray(output, float)
    if values.shape not in (shape, (*shape, 1)):
        raise ValueError(f"predictions have shape {values.shape}, where {shape} is needed")
    return values.reshape(shape)


def _forecast_drivers(table: Table, fold: Fold, method: str) -> np.ndarray:
    """The table's drivers, with those after the origin forecast as far as the test rows need."""
    X, last = table.X.copy(), table.periods[fold.test].max()
    X[table.periods > fold.origin] = np.nan
    later = np.flatnonzero((table.periods > fold.origin) & (table.periods <= last))
    grid = table.at(X, np.arange(table.group.max() + 1)[:, None], np.arange(last + 1))
    for column, values in enumerate(np.moveaxis(grid, 2, 0)):
        if table.numeric[column]:
            filled = _continued(values.tobytes(), len(values), method, table.season)
        else:
            filled = np.take_along_axis(values, latest(~np.isnan(values)).clip(0), axis=1)
        X[later, column] = filled[table.group[later], table.periods[later]]
    return X


@lru_cache(maxsize=200)
def _continued(values: bytes, groups: int, method: str, season: int) -> np.ndarray:
    """Every model asks for the same forecasts."""
    return continued(np.frombuffer(values).reshape(groups, -1), method, season)
