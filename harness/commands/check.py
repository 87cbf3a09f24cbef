"""`harness check-model`: the conformance checks that every built-in model passes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from harness.commands.run import Run
from harness.data import sources
from harness.engine.entries import Entry
from harness.engine.job import Outcome
from harness.engine.runner import Request
from harness.engine.study import Study
from harness.models.adapter import Shape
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
    with Run("check-model", _table(), options | quiet) as run:
        (entry,) = run.entries(_study(_table(), "regression"), [name])
        return Checks(
            {"task": task, "check": check, "result": result, "detail": detail}
            for task in entry.model.tasks
            for check, (result, detail) in _Checker(run, entry, task).all()
        )


def _table() -> pd.DataFrame:
    """A positive target that grows with two drivers."""
    steps = np.random.default_rng(0).normal([0.06, 0.02, 0], [0.03, 0.02, 0.01], (ROWS, 3))
    a, b, noise = np.exp(steps.cumsum(axis=0)).T
    columns = {"a<b": 50 * a, "产量[万吨]": 9 * b, "y": 200 * a**0.7 * b**0.3 * noise}
    return pd.DataFrame({"year": np.arange(2000, 2000 + ROWS), **columns})


def _study(frame: pd.DataFrame, task: str) -> Study:
    if task == "classification":
        frame = frame.assign(y=np.where(frame["y"].diff() > 12, "fast", "slow"))
        frame.loc[frame.index[-1], "y"] = "unseen"  # a class that no training row has
    options = {"target": "y", "time": "year", "folds": FOLDS, "inner_folds": 1, "task": task}
    options |= {"budget": BUDGET, "features": list(_table().columns[1:3])}
    source, settings = sources.resolve(frame, options)
    return Study.of(sources.load(source, settings), settings)


Verdict = tuple[str, str]


class _Checker:
    def __init__(self, run: Run, entry: Entry, task: str) -> None:
        self.run, self.entry, self.task = run, entry, task
        self.study = _study(_table(), task)

    def all(self) -> Iterator[tuple[str, Verdict]]:
        first = self._outcomes(self.study)
        yield "tunes, fits and predicts", _status(first)
        if _status(first)[0] != "passed":
            return
        yield "gives the same predictions again", _same(first, self._outcomes(self.study))
        yield "is blind to the target that it predicts", self._blind(first)
        for corner, unit in (("lower", 0.0), ("upper", 1.0)):
            if self.entry.model.space:
                at_corner = self._outcomes(self.study, self._fixed_at(unit))
                yield f"runs at its space's {corner} corner", _status(at_corner)
        untuned = replace(self.entry, budget=0)
        for what, change in AWKWARD.items():
            awkward = _study(change(_table()), self.task)
            yield f"copes with {what}", _status(self._outcomes(awkward, untuned))
        if self.entry.model.fast_path(self.task == "classification"):
            plain = replace(
                self.entry, model=replace(self.entry.model, fast=None, fast_classifier=None)
            )
            yield "has a true fast path", _same(first, self._outcomes(self.study, plain), 1e-7)

    def _outcomes(self, study: Study, entry: Entry | None = None) -> list[Outcome]:
        (evaluation,) = self.run.evaluate([Request(study, entry or self.entry)])
        return [outcome for _, outcome in sorted(evaluation.seeds[0].items())]

    def _blind(self, first: list[Outcome]) -> Verdict:
        y = self.study.table.y.copy()
        y[-1] = 0 if self.study.table.classes else -y[-1]
        changed = replace(self.study, table=replace(self.study.table, y=y))
        return _same(first, self._outcomes(changed))

    def _fixed_at(self, unit: float) -> Entry:
        space = self.entry.model.space_for(Shape(ROWS - FOLDS - 1, 2))
        return replace(self.entry, budget=0, fixed=point_at(space, [unit] * len(space)))


AWKWARD: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "a constant target": lambda frame: frame.assign(y=7.0),
    "a constant column": lambda frame: frame.assign(**{"a<b": 3.0}),
    "zeros and negatives": lambda frame: frame.assign(y=frame["y"] - frame["y"][5]),
    "missing cells": lambda frame: frame.mask(
        np.eye(ROWS, 4, -8, bool) & (frame.columns != "year")
    ),
    "nine rows": lambda frame: frame[:9],
}


def _status(outcomes: list[Outcome]) -> Verdict:
    for outcome in outcomes:
        if outcome.status != "ok":
            return "skipped" if outcome.status == "skipped" else "failed", outcome.reason
    return "passed", ""


def _same(first: list[Outcome], second: list[Outcome], tolerance: float = 0.0) -> Verdict:
    if (status := _status(second))[0] != "passed":
        return "failed", status[1]
    for one, other in zip(first, second, strict=True):
        if not np.allclose(one.predicted, other.predicted, rtol=tolerance, atol=0):
            return "failed", f"{one.predicted.ravel()[0]} became {other.predicted.ravel()[0]}"
    return "passed", ""
