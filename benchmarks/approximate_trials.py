"""Do approximate trials choose worse models? Usage: approximate_trials.py [MODEL...]

Each table is split once, with at most 600 training rows. Each model is tuned twice with the same
seed and budget: by its fast path, and by the plain library. A cell is the ratio of the chosen
models' held-out errors (MAE, or log loss), and then how many times less CPU time the first took.
"""

import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from measure import print_table
from speed_tables import sample_table
from sklearn import datasets
from threadpoolctl import threadpool_limits

from harness.data import sources
from harness.engine.entries import Entries, Entry
from harness.engine.job import Job
from harness.models.registry import Registry
from harness.protocol.study import Study

TRAINING_ROWS = 600


def tables() -> Iterator[tuple[str, pd.DataFrame]]:
    def framed(X: np.ndarray, y: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(X).add_prefix("x").assign(target=y)

    coal = sources.load(*sources.resolve("coal_gcv", {}))
    yield (
        "coal_gcv",
        framed(coal.frame[list(coal.features)].to_numpy(), coal.frame[coal.target].values),
    )
    yield "diabetes", framed(*datasets.load_diabetes(return_X_y=True))
    yield "Friedman 1", sample_table(3000, 6)
    yield "Friedman 2", framed(*datasets.make_friedman2(3000, noise=125, random_state=0))
    yield "Friedman 3", framed(*datasets.make_friedman3(3000, noise=0.1, random_state=0))
    X, y = datasets.make_classification(3000, 6, n_informative=4, flip_y=0.1, random_state=0)
    yield "two classes", framed(X, np.array(["a", "b"])[y])


def held_out(study: Study, entry: Entry) -> tuple[float, float]:
    fold, started = study.plan.folds[0], time.process_time()
    predicted = Job(study.table, study.recipe, entry, 0, "").run(fold).predicted
    seconds, actual = time.process_time() - started, study.table.y[fold.test]
    if not study.table.classes:
        return np.abs(predicted - actual).mean(), seconds
    chances = predicted[np.arange(len(actual)), actual.astype(int)]
    return -np.log(np.maximum(chances, 1e-3)).mean(), seconds


def rows(names: list[str]) -> Iterator[list[str]]:
    for title, table in tables():
        held = max(len(table) - TRAINING_ROWS, len(table) // 4)
        source, settings = sources.resolve(table, {"target": "target", "holdout": held})
        study, cells = Study.of(sources.load(source, settings), settings), [title]
        for name in names:
            entry = Entries(study, Registry.load()).entry(name)
            if study.table.task not in entry.model.tasks:
                cells.append("")
                continue
            plain = replace(entry, model=replace(entry.model, fast=None, fast_classifier=None))
            (error, seconds), (usual, longer) = held_out(study, entry), held_out(study, plain)
            cells.append(f"{error / usual:.3f} ({longer / seconds:.0f}×)")
        yield cells


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    asked = sys.argv[1:] or ["rf", "gbdt", "catboost", "svr"]
    with threadpool_limits(1):
        print_table(["table", *(f"`{name}`" for name in asked)], rows(asked))
