"""Evaluates one job on a fold: tune on the inner folds, refit, predict the held-out rows."""

import math
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from harness.engine.drivers import forecast_drivers
from harness.engine.fitting import (
    FAST_PATH_FAULTS,
    Fitted,
    Learner,
    SeriesLearner,
    build,
    learner_for,
    seed_globals,
)
from harness.engine.fixed import check_fixed, wrong_parameters
from harness.engine.importance import permutation_importance
from harness.engine.job import Job, Outcome
from harness.errors import InputError, NotApplicable
from harness.models.adapter import Context, Shape
from harness.protocol.folds import Fold
from harness.protocol.metrics import losses
from harness.protocol.window import Paths
from harness.tuning.space import Params, Space
from harness.tuning.tuner import Batch, Problem

TABLE_PERMUTATIONS, SERIES_PERMUTATIONS = 3000, 200  # predictions per fold spent on importance


class Evaluator:
    """Lives in a worker. Neighbouring origins share inner folds, so it remembers their scores.

    What it remembers is a pure function of the job, so it never changes a result.
    """

    def __init__(self, job: Job) -> None:
        self.job, self.entry, self.model = job, job.entry, job.entry.model
        self.seed = job.entry.fit_seed(job.seed)
        self.learners: dict[tuple[str, int | None], Learner] = {}
        self.scorers: dict[str, Callable[[Params], float]] = {}

    def warm_up(self) -> None:
        """Import the libraries, off the clock, and check the parameters that the user fixed."""
        table = self.job.table
        shape = Shape(len(table.y), max(len(table.features), 1))
        context = Context(classes=table.classes)
        if fast := self.model.fast_path(bool(table.classes)):
            with suppress(*FAST_PATH_FAULTS):
                fast(np.eye(2), np.arange(2, dtype=int if table.classes else float), self.seed)
        else:
            build(self.model, self.model.defaults_for(shape), self.seed, context)
        if self.entry.fixed:
            check_fixed(self.entry, shape, context)
        if self.entry.tuner.search and (space := self.entry.space(shape)):
            next(self.entry.tuner.search(Problem.over(space, self.entry.budget, 0)), None)

    def evaluate(self, fold: Fold) -> Outcome:
        outcome, started, had_torch = Outcome(), time.perf_counter(), "torch" in sys.modules
        try:
            self._evaluate(fold, outcome)
        except NotApplicable as reason:
            outcome = Outcome("skipped", str(reason))
        except Exception as error:
            if self.entry.fixed and not isinstance(error, InputError) and self._works_unfixed(fold):
                raise wrong_parameters(self.entry, error) from None
            raise
        if self.entry.code and not had_torch and "torch" in sys.modules:
            self.learners, self.scorers = {}, {}  # the fit that imported it was not seeded
            return self.evaluate(fold)
        outcome.seconds = outcome.seconds or time.perf_counter() - started
        self._forget_all_but(fold)
        return outcome

    def _works_unfixed(self, fold: Fold) -> bool:
        usual = Evaluator(replace(self.job, entry=replace(self.entry, fixed={}, budget=0)))
        return guarded(lambda: usual.evaluate(fold)).status == "ok"

    def _evaluate(self, fold: Fold, outcome: Outcome) -> None:
        started = time.perf_counter()
        learner = self._learner(fold)
        outcome.params = self.entry.params(learner.shape, self._search(fold, learner, outcome))
        fitted = self._fit(learner, outcome.params)
        if isinstance(learner, SeriesLearner) and fold.origin is None:
            outcome.predicted = learner.in_sample(fitted, fold.test)
        elif len(fold.test):
            paths = self._paths(learner, fold)
            outcome.predicted = learner.asker(paths)(fitted)
            if not np.isfinite(outcome.predicted).all():
                raise ValueError("predictions are not all finite (NaN or infinity)")
            outcome.seconds = time.perf_counter() - started
            outcome.importance = self._importance(learner, fitted, paths, fold)
        outcome.notes |= {f"was fitted on {note}" for note in learner.notes}
        self._explain(fitted, outcome)

    def _search(self, fold: Fold, learner: Learner, outcome: Outcome) -> Params:
        """The best point within the budget; empty if nothing can be tuned."""
        if not self.entry.space(learner.shape):
            return {}
        started, scorers, learners = time.perf_counter(), [], []
        for inner in fold.inner:
            with suppress(NotApplicable):
                scorers.append((self._scorer(inner), len(inner.test)))
                learners.append(self._learner(inner, self.model.tune_rows))
        if not scorers:
            outcome.notes.add("was not tuned in folds that have no room for an inner fold")
            return {}
        outcome.notes |= {f"was tuned on {note}" for each in learners for note in each.notes}
        shapes = [each.shape for each in learners]
        space: Space = self.entry.space(
            Shape(min(shape.rows for shape in shapes), min(shape.features for shape in shapes))
        )
        problem = Problem.over(space, self.entry.budget, self.entry.search_seed(self.job.seed))
        rows = sum(count for _, count in scorers)

        def objective(batch: Batch) -> np.ndarray:
            for point in problem.points(batch):
                loss = sum(score(point) for score, _ in scorers) / rows
                outcome.trials.append((point, loss, time.perf_counter() - started))
            return np.array([loss for _, loss, _ in outcome.trials[-len(batch) :]])

        self.entry.tuner.minimise(problem, objective)
        best, loss, _ = min(outcome.trials, key=lambda trial: trial[1])
        if np.isinf(loss):
            outcome.notes.add("kept its defaults in folds where no candidate could be scored")
            return {}
        return best

    def _scorer(self, fold: Fold) -> Callable[[Params], float]:
        """A remembering function from a point to its summed loss on one inner fold."""
        if fold.key in self.scorers:
            return self.scorers[fold.key]
        learner = self._learner(fold, self.model.tune_rows)
        ask, actual = learner.asker(self._paths(learner, fold)), self.job.table.y[fold.test]
        base, known = self.entry.params(learner.shape, {}), dict[str, float]()
        if isinstance(learner, SeriesLearner):
            ask(self._fit(learner, base))  # a history that is too short is no inner fold

        def score(point: Params) -> float:
            if (key := repr(point)) not in known:
                try:
                    output = ask(self._fit(learner, base | point))
                    known[key] = float(losses(actual, output).sum())
                    if math.isnan(known[key] + output.sum()):
                        known[key] = math.inf
                except NotApplicable:
                    known[key] = math.inf
            return known[key]

        self.scorers[fold.key] = score
        return score

    def _learner(self, fold: Fold, most_rows: int | None = None) -> Learner:
        if most_rows and len(fold.train) <= most_rows:
            most_rows = None
        key, job = (fold.train_key, most_rows), self.job
        if key not in self.learners:
            self.learners[key] = learner_for(
                self.model, job.table, job.recipe, fold, self.seed, most_rows
            )
        return self.learners[key]

    def _fit(self, learner: Learner, params: Params) -> Fitted:
        if self.entry.code:
            seed_globals(self.seed)
        return learner.fit(params)

    def _paths(self, learner: Learner, fold: Fold) -> Paths:
        table, recipe, X = self.job.table, self.job.recipe, None
        wanted = recipe.drivers == "forecast" and self.model.drivers == "given"
        if wanted and fold.origin is not None:
            X = forecast_drivers(table, fold.origin, fold.test, recipe.driver_model)
        return learner.window.paths(fold.test, X)

    def _importance(
        self, learner: Learner, fitted: Fitted, paths: Paths, fold: Fold
    ) -> np.ndarray | None:
        table = self.job.table
        unscored = np.isnan(table.y[fold.test]).any()
        if self.model.drivers != "given" or not table.features or unscored:
            return None
        most = SERIES_PERMUTATIONS if isinstance(learner, SeriesLearner) else TABLE_PERMUTATIONS
        with suppress(NotApplicable):
            return permutation_importance(
                learner.window,
                paths,
                table.y[fold.test],
                lambda swapped: learner.asker(swapped)(fitted),
                most,
            )
        return None

    def _explain(self, fitted: Fitted, outcome: Outcome) -> None:
        groups = self.job.table.groups if self.job.recipe.cv == "rolling" else ()
        for group, estimator in fitted.estimators.items():
            about = {"group": groups[group] if groups else None} if self.model.series else {}
            for name, records in getattr(estimator, "explain", dict)().items():
                outcome.details.setdefault(name, []).extend(about | each for each in records)

    def _forget_all_but(self, fold: Fold) -> None:
        """Bound the memory: only this fold's windows can serve the next origin."""
        used = (fold, *fold.inner) if fold.origin is not None else fold.inner
        trains, keys = {each.train_key for each in used}, {each.key for each in used}
        self.learners = {key: each for key, each in self.learners.items() if key[0] in trains}
        self.scorers = {key: each for key, each in self.scorers.items() if key in keys}


def guarded(work: Callable[[], Any]) -> Outcome:
    """A model's exception is its own failure. A user's mistake is not, and goes on up."""
    try:
        return work() or Outcome()
    except InputError:
        raise
    except NotApplicable as reason:
        return Outcome("skipped", str(reason))
    except (Exception, SystemExit) as error:
        return Outcome("failed", " ".join(f"{type(error).__name__}: {error}".split())[:300])
