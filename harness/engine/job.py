"""A job is one entry at one seed. For each fold, it tunes, fits, and predicts the test rows."""

import inspect
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from harness.engine.entries import Entry
from harness.engine.importance import permutation_importance
from harness.engine.learners import FastPathError, Fitted, Learner, build, learner_for
from harness.errors import InputError, NotApplicable, unknown
from harness.messages import Message
from harness.models.adapter import Context, Model, Shape
from harness.protocol.folds import Fold
from harness.protocol.metrics import METRICS, USUAL, Metric, Scored
from harness.protocol.recipe import Recipe
from harness.protocol.study import truth_of
from harness.protocol.table import Table
from harness.protocol.window import Paths
from harness.tuning.space import Choice, Params, described
from harness.tuning.tuner import Batch, Problem

FAST_PATH_TOLERANCE = 1e-6  # a share of the size of the predictions
REMEMBERED_PREDICTIONS = 2_000_000  # per inner fold
# From a point, and a key to remember it by, to its predictions on one inner fold, and whether they
# are approximate
Remembering = Callable[[Params, str], tuple[np.ndarray, bool]]


@dataclass
class FoldResult:
    """What a job found on one fold."""

    status: Literal["ok", "skipped", "failed", "timeout"] = "ok"
    reason: str = ""
    predicted: np.ndarray = field(default_factory=lambda: np.empty(0))  # or class probabilities
    spread: np.ndarray | None = None  # for rows with no target yet, the model's own uncertainty
    fitted: np.ndarray | None = None  # the values for the training rows, if the fold shows them
    params: Params = field(default_factory=dict)
    searched: dict[str, str] = field(default_factory=dict)  # each searched parameter's range
    trials: list[tuple[Params, float, float]] = field(default_factory=list)  # point, loss, elapsed
    approximate: bool = False  # whether the trials were scored by a faster equivalent
    seconds: float = 0.0
    notes: set[Message] = field(default_factory=set)
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # from `explain()`
    importance: np.ndarray | None = None


@dataclass(eq=False)
class Job:
    """It runs in a worker. Neighbouring origins share inner folds, so it remembers their fits.

    What it remembers depends on the job and the fold alone, so it never changes a result.
    """

    table: Table
    recipe: Recipe
    entry: Entry
    seed: int
    key: str  # a digest of everything above
    _learners: dict[tuple[str, int | None], Learner] = field(default_factory=dict, init=False)
    _predictors: dict[tuple[str, bool], Remembering] = field(default_factory=dict, init=False)

    def warm_up(self) -> None:
        """Import the libraries, off the clock, and check the parameters that the user gave."""
        model, table = self.entry.model, self.table
        shape = Shape(len(table.y), max(len(table.features), 1))
        context = Context(classes=table.classes, tuners=self.entry.starts)
        estimator = build(model, model.defaults_for(shape), 0, context)
        if self.entry.fixed or self.entry.ranges:
            self._check_params(_parameter_names(estimator), shape, context)
        if self.entry.tuner.search and (space := self.entry.space(shape)):
            self.entry.tuner.warm_up(Problem.over(space, self.entry.budget, 0))

    def run(self, fold: Fold) -> FoldResult:
        self._forget_all_but(fold)
        try:
            return self._run_somehow(fold)
        except Exception as error:
            raise self._blamed(error, fold) from None

    def _run_somehow(self, fold: Fold) -> FoldResult:
        try:
            return self._run(fold, fast=True)
        except FastPathError as error:
            result = self._run(fold, fast=False)
            result.notes.add(
                Message(
                    "The fast way to search failed ({error}), so the usual way was used. "
                    "This took longer.",
                    error=error.args[0],
                )
            )
            return result

    def _run(self, fold: Fold, fast: bool) -> FoldResult:
        result, started = FoldResult(), time.perf_counter()
        learner = self._learner(fold)
        result.params = self.entry.params(learner.shape, self._search(fold, fast, result))
        if self._parameters_are_enough(fold, result):
            result.seconds = time.perf_counter() - started
            result.notes |= learner.notes
            return result
        fitted = learner.fit(result.params)
        paths, in_sample = None, np.isin(fold.test[:1], fold.train).any()
        if in_sample:
            result.predicted = learner.fitted_values(fitted, fold.test)
            if np.isnan(result.predicted).all():
                raise NotApplicable(Message("has no values for the rows that it learnt from"))
        elif len(fold.test):
            result.predicted = learner.predict(fitted, paths := learner.paths(fold))
            if not np.isfinite(result.predicted).all():
                raise ValueError("predictions are not all finite (NaN or infinity)")
        if fast and result.trials and not result.approximate:
            self._check_fast_path(fold, fitted)
        result.seconds = time.perf_counter() - started
        if paths and np.isnan(self.table.y[fold.test]).any():
            result.spread = learner.spread(fitted, paths)
        elif paths:
            result.importance = self._importance(learner, fitted, paths, fold)
        if fold.shows_fit:
            result.fitted = learner.fitted_values(fitted, learner.window.observed)
        result.notes |= learner.notes
        self._explain(fitted, result)
        return result

    def _parameters_are_enough(self, fold: Fold, result: FoldResult) -> bool:
        """A saved model is fitted when it is loaded. A plugin's may fail then, so it is tried."""
        unused = not (len(fold.test) or fold.shows_fit or self.entry.model.tags.explain_all_rows)
        return unused and self.entry.built_in and (result.approximate or not result.trials)

    def _search(self, fold: Fold, fast: bool, result: FoldResult) -> Params:
        """The best point within the budget; empty if nothing can be tuned."""
        if not self.entry.space(self._learner(fold).shape):
            return {}
        started, predictors = time.perf_counter(), {}
        for inner in fold.inner:
            with suppress(NotApplicable):
                predictors[inner] = self._predictor(inner, fast)
        if not predictors:
            result.notes.add(
                Message("Some folds had too few rows to tune on, and kept the defaults.")
            )
            return {}
        learners = [self._learner(inner, self.entry.model.tune_rows) for inner in predictors]
        result.notes |= {note for each in learners for note in each.notes}
        shapes = [each.shape for each in learners]
        space = self.entry.space(
            Shape(min(s.rows for s in shapes), min(s.features for s in shapes))
        )
        result.searched = {name: described(each) for name, each in space.items()}
        problem = Problem.over(space, self.entry.budget, self.entry.search_seed(self.seed))
        truth = truth_of(self.table, list(predictors))
        metric = self._metric(truth)

        def loss_of(point: Params) -> float:
            key = repr(point)
            try:
                outputs, flags = zip(*[p(point, key) for p in predictors.values()], strict=True)
            except NotApplicable:
                return math.inf
            output, result.approximate = np.concatenate(outputs), result.approximate or any(flags)
            loss = metric.loss(metric.score(truth.with_output(output)))
            return math.inf if math.isnan(loss + output.sum()) else loss

        def objective(batch: Batch) -> np.ndarray:
            for point in problem.points(batch):
                result.trials.append((point, loss_of(point), time.perf_counter() - started))
            return np.array([loss for _, loss, _ in result.trials[-len(batch) :]])

        self.entry.tuner.minimise(problem, objective)
        result.notes |= problem.notes
        best, loss, _ = min(result.trials, key=lambda trial: trial[1])
        if np.isinf(loss):
            result.notes.add(
                Message("In some folds no trial gave a score, so the defaults stayed.")
            )
            return {}
        return best

    def _metric(self, truth: Scored) -> Metric:
        """The recipe's, unless these few rows leave it undefined."""
        metric = METRICS[self.recipe.metric]
        return USUAL[truth.task] if math.isnan(metric.score(truth)) else metric

    def _predictor(self, fold: Fold, fast: bool) -> Remembering:
        if (fold.key, fast) not in self._predictors:
            learner = self._learner(fold, self.entry.model.tune_rows)
            predict = learner.prepare(learner.paths(fold))
            known: dict[str, tuple[np.ndarray, bool]] = {}
            usual = self.entry.params(learner.shape, {})
            if self.entry.model.series:
                predict(learner.fit(usual))  # a history that is too short is no inner fold

            def predictions(point: Params, key: str) -> tuple[np.ndarray, bool]:
                if key not in known:
                    if len(known) * len(fold.test) > REMEMBERED_PREDICTIONS:
                        known.clear()
                    fitted = learner.fit(usual | point, fast)
                    known[key] = predict(fitted), fitted.approximate
                return known[key]

            self._predictors[fold.key, fast] = predictions
        return self._predictors[fold.key, fast]

    def _check_fast_path(self, fold: Fold, fitted: Fitted) -> None:
        """The search trusted the fast path, so it must agree with the model that was chosen."""
        model, learner = self.entry.model, self._learner(fold)
        if not model.fast_path(bool(self.table.classes)):
            return
        if not (again := learner.fit(fitted.params, fast=True)).approximate:
            predict = learner.prepare(
                learner.window.paths(learner.window.rows[-50:], one_step=True)
            )
            plain, fast = predict(fitted), predict(again)
            if not np.abs(fast - plain).max() <= FAST_PATH_TOLERANCE * np.abs(plain).max():
                raise FastPathError(Message("it gave other predictions"))

    def _learner(self, fold: Fold, most_rows: int | None = None) -> Learner:
        if most_rows and len(fold.train) <= most_rows:
            most_rows = None
        if (key := (fold.train_key, most_rows)) not in self._learners:
            seed = self.entry.fit_seed(self.seed)
            learner = learner_for(self.entry, self.table, self.recipe, fold, seed, most_rows)
            self._learners[key] = learner
        return self._learners[key]

    def _importance(
        self, learner: Learner, fitted: Fitted, paths: Paths, fold: Fold
    ) -> np.ndarray | None:
        if self.entry.model.drivers == "given" and self.table.features:
            with suppress(NotApplicable):
                return permutation_importance(learner, fitted, paths, truth_of(self.table, [fold]))
        return None

    def _explain(self, fitted: Fitted, result: FoldResult) -> None:
        groups = self.table.groups if self.recipe.cv == "rolling" else ()
        for group, estimator in fitted.estimators.items():
            about = {"group": groups[group] if groups else None} if self.entry.model.series else {}
            for name, records in getattr(estimator, "explain", dict)().items():
                result.tables.setdefault(str(name), []).extend(about | each for each in records)

    def _forget_all_but(self, fold: Fold) -> None:
        """Bound the memory: keep only the earlier fits that this fold can use."""
        used = (fold, *fold.inner) if fold.origin is not None else fold.inner
        trains, keys = {each.train_key for each in used}, {each.key for each in used}
        self._learners = {key: each for key, each in self._learners.items() if key[0] in trains}
        self._predictors = {key: each for key, each in self._predictors.items() if key[0] in keys}

    # A wrong parameter is the user's mistake, and never the model's failure.

    def _check_params(self, accepted: list[str], shape: Shape, context: Context) -> None:
        """Refuse unknown names, and the values that can be judged without fitting."""
        entry = self.entry
        known = [*entry.model.space_for(shape), *accepted, *entry.model.tags.synonyms.values()]
        for name in {*entry.fixed, *entry.ranges} - set(known):
            raise unknown(f"parameter of {entry.model.name}", name, known)
        ends = [
            {name: value}
            for name, each in entry.ranges.items()
            for value in (each.values if isinstance(each, Choice) else (each.low, each.high))
        ]
        for point in [{}, *ends]:
            try:
                estimator = build(entry.model, entry.params(shape, point), 0, context)
                if hasattr(estimator, "_parameter_constraints"):  # scikit-learn's own validation
                    estimator._validate_params()
            except (TypeError, ValueError) as error:
                raise self._wrong_params(error) from None

    def _blamed(self, error: Exception, fold: Fold) -> Exception:
        """The user's parameters are to blame if the model works without them."""
        given = self.entry.fixed or self.entry.ranges
        if not given or isinstance(error, InputError | NotApplicable):
            return error
        usual = replace(self, entry=replace(self.entry, fixed={}, ranges={}, budget=0))
        return (
            self._wrong_params(error) if guarded(lambda: usual.run(fold)).status == "ok" else error
        )

    def _wrong_params(self, error: Exception) -> InputError:
        given = self.entry.fixed | {name: described(r) for name, r in self.entry.ranges.items()}
        reason = str(error).strip().partition("\n")[0]
        return InputError(f"{self.entry.label} cannot run with the parameters {given}: {reason}")


def import_libraries(model: Model) -> None:
    """A model imports them when it is first built."""
    classes = () if model.regressor else (0, 1)
    build(model, model.defaults_for(Shape(10, 1)), 0, Context(classes=classes))


def _parameter_names(estimator: Any) -> list[str]:
    """The keywords that an estimator takes; a thin wrapper takes those of its `estimator`."""
    if hasattr(estimator, "get_params"):
        return [*estimator.get_params(), *inspect.signature(type(estimator)).parameters]
    if hasattr(estimator, "estimator"):
        return _parameter_names(estimator.estimator)
    return list(inspect.signature(type(estimator)).parameters)


def guarded(work: Callable[[], FoldResult | None]) -> FoldResult:
    """A model's exception is its own failure. A user's mistake is not, and goes on up."""
    try:
        return work() or FoldResult()
    except InputError:
        raise
    except NotApplicable as error:
        return FoldResult("skipped", error.reason)
    except (Exception, SystemExit) as error:
        return FoldResult("failed", " ".join(f"{type(error).__name__}: {error}".split())[:300])
