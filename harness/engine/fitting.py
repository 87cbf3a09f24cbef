"""Fits a model to one window, and turns its answers into predictions in the target's units.

Backtests, forecasts and saved models all predict through a `Learner`:

    learner = learner_for(model, table, recipe, fold, seed)
    fitted = learner.fit(params)
    predicted = learner.asker(learner.window.paths(rows))(fitted)
"""

import random
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from harness.errors import NotApplicable
from harness.models.adapter import Context, Fitter, Model, Predictor, Shape
from harness.protocol.design import Design
from harness.protocol.encoding import column_medians
from harness.protocol.folds import Fold
from harness.protocol.history import History, carried_forward, driver_columns, history_of
from harness.protocol.recipe import Recipe
from harness.protocol.table import Table
from harness.protocol.window import Paths, Window
from harness.tuning.space import Params

FAST_PATH_FAULTS = (ImportError, AttributeError, TypeError)  # a library's internals have moved


@dataclass
class Fitted:
    """A table model's predictor, and the estimators: one per group code for a series model."""

    params: Params
    predictor: Predictor | None = None
    estimators: dict[int, Any] = field(default_factory=dict)


class Learner(Protocol):
    window: Window
    shape: Shape
    notes: set[str]

    def fit(self, params: Params) -> Fitted: ...

    def asker(self, paths: Paths) -> Callable[[Fitted], np.ndarray]: ...


def learner_for(
    model: Model, table: Table, recipe: Recipe, fold: Fold, seed: int, most_rows: int | None = None
) -> Learner:
    """`most_rows` caps a table model's training rows, in place of its own `max_rows`."""
    if model.series and recipe.cv == "rolling":
        return SeriesLearner(model, Window(table, recipe, fold), seed)
    if model.series:
        recipe = replace(recipe, form="level", lags=0)
        table = replace(table, season=1)
    return TableLearner(model, Window(table, recipe, fold), seed, most_rows or model.max_rows)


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
    elif hasattr(estimator, "random_state"):
        estimator.random_state = seed
    if hasattr(estimator, "context"):
        estimator.context = context
    return estimator


def seed_globals(seed: int) -> None:
    """For other people's models, which may draw on the global generators."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


class TableLearner:
    def __init__(self, model: Model, window: Window, seed: int, most_rows: int | None) -> None:
        self.model, self.window, self.seed, self.notes = model, window, seed, set[str]()
        _need_rows(model, len(window.rows), "usable training rows")
        self.design = design = Design(window, raw=model.raw or model.series)
        self.X, self.y, table = design.X, design.y, window.table
        if most_rows and len(self.y) > most_rows:
            sample = np.sort(np.random.default_rng(seed).permutation(len(self.y))[:most_rows])
            self.X, self.y = self.X[sample], self.y[sample]
            self.notes.add(f"a random sample of {most_rows:,} training rows")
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
        self.context = Context(
            features=tuple(name for name, _ in columns),
            target=table.target,
            classes=tuple(table.classes[code] for code in self.present),
            categorical=tuple(labels is not None for _, labels in columns),
            categories=tuple(labels or () for _, labels in columns),
            unselected=tuple(np.delete(table.features, window.kept).tolist()),
            signs=tuple(signs.get(name, 0) for name, _ in columns),
        )
        self.shape = Shape(*self.X.shape)
        featureless = model.needs_features and not (model.raw or model.series or self.X.any())
        self.trivial = featureless or not np.ptp(self.y)
        self.fitter: Fitter | None = None
        self.fast = model.fast_path(bool(table.classes))

    def fit(self, params: Params) -> Fitted:
        if self.trivial:  # nothing varies, which several libraries refuse to fit
            answer = np.bincount(self.y) / len(self.y) if self.present.size else self.y.mean()
            return Fitted(params, lambda X: np.repeat([answer], len(X), axis=0))
        if self.fast and (predictor := self._fit_fast(params)):
            return Fitted(params, predictor)
        estimator = build(self.model, params, self.seed, self.context)
        estimator.fit(self.X.copy(), self.y.copy())
        if not self.present.size:
            return Fitted(params, lambda X: estimator.predict(X.copy()), {0: estimator})
        if hasattr(estimator, "predict_proba"):
            return Fitted(params, lambda X: estimator.predict_proba(X.copy()), {0: estimator})
        certain = np.eye(len(self.present))
        return Fitted(params, lambda X: certain[estimator.predict(X.copy())], {0: estimator})

    def _fit_fast(self, params: Params) -> Predictor | None:
        assert self.fast is not None
        try:
            self.fitter = self.fitter or self.fast(self.X, self.y, self.seed)
            return self.fitter(params)
        except NotImplementedError:  # it leaves these parameters to the plain call
            return None
        except FAST_PATH_FAULTS as error:
            self.notes.add(f"the slow path, as the fast one broke ({type(error).__name__})")
            self.fast = None
            return None

    def asker(self, paths: Paths) -> Callable[[Fitted], np.ndarray]:
        ask, classes = self.design.asker(paths), len(self.window.table.classes)

        def answer(fitted: Fitted, X: np.ndarray) -> np.ndarray:
            assert fitted.predictor is not None
            shape = (len(X), len(self.present)) if classes else (len(X),)
            output = _checked(fitted.predictor(self.clean(X)), shape)
            if not classes:
                return output
            spread = np.zeros((len(X), classes))
            spread[:, self.present] = output
            return spread

        return lambda fitted: ask(lambda X: answer(fitted, X))


class SeriesLearner:
    """Fits each group that is asked about, on its own history."""

    def __init__(self, model: Model, window: Window, seed: int) -> None:
        self.model, self.window, self.seed, self.notes = model, window, seed, set[str]()
        table, self.columns = window.table, driver_columns(window)
        self.context = Context(
            features=tuple(table.features[at] for at in self.columns),
            target=table.target,
            classes=table.classes,
            categorical=(False,) * len(self.columns),
            signs=tuple(table.signs[at] for at in self.columns),
            season=table.season,
        )
        self.shape = Shape(len(np.unique(table.periods[window.observed])), len(self.columns))
        self.histories: dict[int, History] = {}

    def fit(self, params: Params) -> Fitted:
        return Fitted(params)

    def history(self, group: int) -> History:
        if group not in self.histories:
            self.histories[group] = history_of(self.window, group, gaps=self.model.raw)
            if self.histories[group].cut:
                self.notes.add("the latest unbroken run of periods")
        return self.histories[group]

    def estimator(self, fitted: Fitted, group: int) -> Any:
        if group not in fitted.estimators:
            history = self.history(group)
            unit = "periods since the latest gap" if history.cut else "periods"
            _need_rows(self.model, int((~np.isnan(history.y)).sum()), unit)
            estimator = build(self.model, fitted.params, self.seed, self.context)
            estimator.fit(history.X.copy(), history.y.copy())
            fitted.estimators[group] = estimator
        return fitted.estimators[group]

    def in_sample(self, fitted: Fitted, rows: np.ndarray) -> np.ndarray:
        """The model's own fitted values for training rows, for an audit; NaN where it has none."""
        table, values = self.window.table, np.full(len(rows), np.nan)
        for group in np.unique(table.group[rows]).tolist():
            own, periods = table.group[rows] == group, self.history(group).periods
            curve = getattr(self.estimator(fitted, group), "fitted_", np.full(len(periods), np.nan))
            values[own] = np.interp(table.periods[rows[own]], periods, curve, np.nan, np.nan)
        if table.classes or np.isnan(values).all():
            raise NotApplicable("has no in-sample fit")
        return values

    def _future(self, paths: Paths, path: int, steps: int) -> np.ndarray:
        """The drivers that the model is given for one path, up to its last asked step."""
        X = paths.drivers[path, :steps][:, self.columns]
        if self.model.drivers != "given":
            return np.full_like(X, np.nan)
        return X if self.model.raw else carried_forward(self.history(paths.group[path]).X[-1], X)

    def asker(self, paths: Paths) -> Callable[[Fitted], np.ndarray]:
        lengths = np.zeros(len(paths.group), int)
        np.maximum.at(lengths, paths.path, paths.step + 1)
        futures = [self._future(paths, path, steps) for path, steps in enumerate(lengths)]
        table = self.window.table

        def ask(fitted: Fitted) -> np.ndarray:
            outputs = np.zeros(paths.drivers.shape[:2])
            for path, (group, X) in enumerate(zip(paths.group.tolist(), futures, strict=True)):
                try:
                    output = self.estimator(fitted, group).predict(X.copy())
                except NotApplicable as reason:
                    where = f" ({table.groups[group]})" if table.groups else ""
                    raise NotApplicable(f"{reason}{where}") from None
                outputs[path, : len(X)] = _checked(output, (len(X),))
            asked = outputs[paths.path, paths.step]
            return np.eye(len(table.classes))[asked.astype(int)] if table.classes else asked

        return ask


def _need_rows(model: Model, found: int, unit: str) -> None:
    if found < model.min_rows:
        raise NotApplicable(f"needs {model.min_rows} {unit}, and one fold has {found}")


def _checked(output: Any, shape: tuple[int, ...]) -> np.ndarray:
    values = np.asarray(output, float)
    if values.shape not in (shape, (*shape, 1)):
        raise ValueError(f"predictions have shape {values.shape}, where {shape} is needed")
    return values.reshape(shape)
