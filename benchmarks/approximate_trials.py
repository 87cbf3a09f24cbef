"""Do approximate trials choose worse models? Usage: approximate_trials.py [MODEL...]

Each model is tuned twice on each table, with the same folds, seed and budget: by its fast path, and
by the plain library. A cell is the geometric mean, over the tables, of the ratio of the chosen
models' held-out errors (MAE, or log loss), with its 90% interval. Below 1 is better.
"""

import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from measure import print_table
from scipy import stats
from sklearn import datasets
from speed_tables import EXTERNAL, external, sample_table, thousand_rows, yearly_table

from harness.data import sources
from harness.engine.entries import Entries
from harness.engine.job import Job
from harness.models.registry import Registry
from harness.protocol.study import Study

MODELS = ("rf", "gbdt", "xgboost", "catboost", "pso-svr", "svm")
Case = tuple[pd.DataFrame, dict[str, Any]]  # a table, and the options of its bench


def framed(X: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x").assign(target=y)


def split(table: pd.DataFrame, rows: int) -> Case:
    """One split, with at most about this many training rows."""
    return table, {"holdout": max(1 - rows / len(table), 0.25)}


def yearly() -> Iterator[Case]:
    """Every other practice table, on its last four years."""
    files = sorted((EXTERNAL / "practice").glob("*.csv"))[::2] if EXTERNAL else []
    tables = [pd.read_csv(file) for file in files] or [yearly_table(25, 4, at) for at in range(30)]
    return ((table, {"folds": 4}) for table in tables)


def numbers() -> Iterator[Case]:
    tables = [*thousand_rows().values(), sample_table(2000, 10, 9)]
    tables += [
        framed(*datasets.load_diabetes(return_X_y=True)),
        framed(*datasets.make_friedman2(2000, noise=125, random_state=0)),
        framed(*datasets.make_friedman3(2000, noise=0.1, random_state=0)),
    ]
    for name, target in (("biomass_hhv", "HHV"), ("auto_mpg", "mpg")):
        if (real := external(f"tabular/{name}.csv")) is not None:
            real = real.select_dtypes("number").drop(columns="year", errors="ignore")
            tables.append(real.rename(columns={target: "target"}))
    return (split(table, rows) for table in tables for rows in (120, 500))


def classes() -> Iterator[Case]:
    found = [datasets.load_wine(return_X_y=True), datasets.load_iris(return_X_y=True)]
    cells, sick = datasets.load_breast_cancer(return_X_y=True)
    found.append((cells[:, :10], sick))
    for seed, count in enumerate((2, 2, 3, 2, 3)):
        sizes = {"n_informative": 4, "n_classes": count, "flip_y": 0.1, "random_state": seed}
        found.append(datasets.make_classification(2000, 6, **sizes))
    tables = [framed(X, np.array(list("abc"))[y]) for X, y in found]
    return (split(table, rows) for table in tables for rows in (60, 400))


def compared(name: str, case: Case) -> tuple[float, float, float] | None:
    """The ratio of the errors, and both CPU times; None if the trials are not approximate."""
    warnings.simplefilter("ignore")
    source, settings = sources.resolve(case[0], {"target": "target", **case[1]})
    study = Study.of(sources.load(source, settings), settings)
    entry, table = Entries(study, Registry.load()).entry(name), study.table
    if table.task not in entry.model.tasks or entry.model.name != name:
        return None
    actual, found = table.y[np.concatenate([fold.test for fold in study.plan.folds])], []
    for model in (entry.model, replace(entry.model, fast=None, fast_classifier=None)):
        job = Job(table, study.recipe, replace(entry, model=model), 0, "")
        job.warm_up()
        started, results = time.process_time(), [job.run(fold) for fold in study.plan.folds]
        if not found and not any(each.approximate for each in results):
            return None
        output = np.concatenate([each.predicted for each in results])
        if table.classes:
            errors = -np.log(np.maximum(output[np.arange(len(actual)), actual.astype(int)], 1e-3))
        else:
            errors = np.abs(output - actual)
        found.append((errors.mean(), time.process_time() - started))
    return found[0][0] / found[1][0], found[0][1], found[1][1]


def cell(name: str, cases: list[Case]) -> str:
    found = [each for each in Parallel(-1)(delayed(compared)(name, c) for c in cases) if each]
    if len(found) < 2:
        return ""
    ratios, ours, plain = np.transpose(found)
    logs = np.log(ratios)
    half = stats.t.ppf(0.95, len(logs) - 1) * stats.sem(logs)
    mean, low, high = np.exp(logs.mean() + np.array([0, -half, half]))
    speed = f"{plain.sum() / ours.sum():.0f}× as fast"
    return f"{mean:.3f} ({low:.2f}-{high:.2f}); {len(logs)} tables; {speed}"


if __name__ == "__main__":
    kinds = {kind.__name__: list(kind()) for kind in (yearly, numbers, classes)}
    print_table(
        ["model", *kinds],
        (
            [f"`{name}`", *(cell(name, cases) for cases in kinds.values())]
            for name in sys.argv[1:] or MODELS
        ),
    )
