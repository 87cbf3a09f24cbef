"""`harness check-model`: the conformance checks that every built-in model passes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from harness.commands.command import Command
from harness.data import sources
from harness.engine.entries import Entries, Entry
from harness.engine.evaluation import Evaluation
from harness.engine.job import FoldResult
from harness.models.adapter import Shape
from harness.protocol.study import Study
from harness.tuning.space import point_at

ROWS, FOLDS, BUDGET = 24, 2, 2
SECONDS = 120


class Checks(list[dict[str, str]]):
    """A record per check: `task`, `check`, `result` (passed, skipped or failed) and `detail`."""

    @property
    def passed(self) -> bool:
        return all(check["result"] != "failed" for check in self)


def check_model(name: Any, plugins: Any = ()) -> Checks:
    """Check a model, given by name, as a `Model`, or as a scikit-learn estimator.

    The checks use small synthetic tables, and run in workers as a bench does.
    """
    options = {"plugins": plugins, "timeout": SECONDS}
    quiet = {"cache": False, "tracking": False, "progress": False, "jobs": 1}
    with Command("bench", _table(), options | quiet) as command:
        named = command.registry.models.get(name) if isinstance(name, str) else None
        (entry,) = Entries(_study(_table(), "regression"), command.registry).rows([named or name])
        return Checks(
            {"task": task, "check": check, "result": result, "detail": detail}
            for task in entry.model.tasks
            for check, (result, detail) in _Checker(command, entry, task).all()
        )


def _table() -> pd.DataFrame:
    """A positive quarterly target that grows with two drivers."""
    steps = np.random.default_rng(0).normal([0.06, 0.02, 0], [0.03, 0.02, 0.01], (ROWS, 3))
    a, b, noise = np.exp(steps.cumsum(axis=0)).T
    columns = {"a<b": 50 * a, "产量[万吨]": 9 * b, "y": 200 * a**0.7 * b**0.3 * noise}
    quarters = pd.period_range("2000Q1", periods=ROWS, freq="Q").astype(str)
    return pd.DataFrame({"quarter": quarters, **columns})


def _study(frame: pd.DataFrame, task: str) -> Study:
    if task == "classification":
        frame = frame.assign(y=np.where(frame["y"].diff() > 12, "fast", "slow"))
        frame.loc[frame.index[-1], "y"] = "unseen"  # a class that no training row has
    options = {"target": "y", "time": "quarter", "folds": FOLDS, "inner_folds": 1, "task": task}
    options |= {"budget": BUDGET, "features": list(_table().columns[1:3])}
    source, settings = sources.resolve(frame, options)
    return Study.of(sources.load(source, settings), settings)


Verdict = tuple[str, str]


class _Checker:
    def __init__(self, command: Command, entry: Entry, task: str) -> None:
        self.command, self.entry, self.task = command, entry, task
        self.study = _study(_table(), task)

    def all(self) -> Iterator[tuple[str, Verdict]]:
        first = self._results(self.study)
        yield "tunes, fits and predicts", _status(first)
        if _status(first)[0] != "passed":
            return
        yield "gives the same predictions again", _same(first, self._results(self.study))
        yield "keeps nothing from one fit for the next", self._forgetful(first)
        yield "predicts a row alike, whatever other rows are asked", self._row_by_row()
        for corner, unit in (("lower", 0.0), ("upper", 1.0)):
            if self.entry.model.space:
                at_corner = self._results(self.study, self._fixed_at(unit))
                yield f"runs at its space's {corner} corner", _status(at_corner)
        untuned = replace(self.entry, budget=0)
        for what, change in AWKWARD.items():
            awkward = _study(change(_table()), self.task)
            yield f"copes with {what}", _status(self._results(awkward, untuned))
        if self.entry.model.fast_path(self.task == "classification"):
            yield "has a true fast path", self._true_fast_path(first)

    def _results(self, study: Study, entry: Entry | None = None) -> list[FoldResult]:
        self.command.evaluate([evaluation := Evaluation(study, entry or self.entry)])
        return [result for _, result in sorted(evaluation.results[0].items())]

    def _forgetful(self, first: list[FoldResult]) -> Verdict:
        """A model that kept its later training rows would know an earlier fold's answers."""
        backwards = self._results(self.study.with_folds(self.study.plan.folds[::-1]))
        return _same(first, backwards[::-1])

    def _row_by_row(self) -> Verdict:
        """A model that scales by the rows it is asked for, or reads ahead, uses the future."""
        if self.entry.model.tags.whole_horizon:
            return "skipped", "it reads the drivers of all the steps at once"
        fold, untuned = self.study.plan.folds[0], replace(self.entry, budget=0)
        both = replace(fold, test=np.r_[fold.test, self.study.plan.folds[1].test])
        if self.entry.model.series:
            folds = [fold, both]
        else:  # asked side by side, as rows with no order are
            folds = [replace(each, origin=None, inner=()) for each in (fold, both)]
        results = self._results(self.study.with_folds(folds), untuned)
        if (status := _status(results))[0] != "passed":
            return status
        alone, together = results
        return _same([alone], [replace(together, predicted=together.predicted[:1])], 1e-6)

    def _true_fast_path(self, first: list[FoldResult]) -> Verdict:
        model = replace(self.entry.model, fast=None, fast_classifier=None)
        plain = self._results(self.study, replace(self.entry, model=model))
        if notes := first[0].notes - plain[0].notes:
            return "failed", min(notes)
        if first[0].approximate:
            return "skipped", "it is declared to be approximate"
        losses = [[loss for each in own for _, loss, _ in each.trials] for own in (first, plain)]
        if not np.allclose(losses[0], losses[1], rtol=1e-6, atol=0):
            return "failed", "it scored some trials differently from the estimator"
        return "passed", ""

    def _fixed_at(self, unit: float) -> Entry:
        space = self.entry.model.space_for(Shape(ROWS - FOLDS - 1, 2))
        return replace(self.entry, budget=0, fixed=point_at(space, [unit] * len(space)))


AWKWARD: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "a constant target": lambda frame: frame.assign(y=7.0),
    "a constant column": lambda frame: frame.assign(**{"a<b": 3.0}),
    "zeros and negatives": lambda frame: frame.assign(y=frame["y"] - frame["y"][5]),
    "missing cells": lambda frame: frame.mask(
        np.eye(ROWS, 4, -8, bool) & (frame.columns != "quarter")
    ),
    "nine rows": lambda frame: frame[:9],
}


def _status(results: list[FoldResult]) -> Verdict:
    for result in results:
        if result.status != "ok":
            return "skipped" if result.status == "skipped" else "failed", result.reason
    return "passed", ""


def _same(first: list[FoldResult], second: list[FoldResult], tolerance: float = 0.0) -> Verdict:
    if (status := _status(second))[0] != "passed":
        return "failed", status[1]
    for one, other in zip(first, second, strict=True):
        if not np.allclose(one.predicted, other.predicted, rtol=tolerance, atol=0):
            return "failed", f"{one.predicted.ravel()[0]} became {other.predicted.ravel()[0]}"
    return "passed", ""
