"""Seeded tables, and short ways to run the harness on them."""

import subprocess
import sys
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import harness
from harness.data import sources
from harness.engine.notes import study_record
from harness.protocol.study import Study
from harness.results.run import FORMAT_VERSION

ROOT = Path(__file__).resolve().parents[1]
HARNESS = [sys.executable, "-m", "harness"]
QUIET = {"tracking": False, "progress": False, "cache": False}


def yearly(rows=20, seed=0):
    steps = np.random.default_rng(seed).normal([0.06, 0.02, 0], [0.03, 0.02, 0.01], (rows, 3))
    a, b, noise = np.exp(steps.cumsum(axis=0)).T
    columns = {"a": 50 * a, "b": 9 * b, "y": 200 * a**0.7 * b**0.3 * noise}
    return pd.DataFrame({"year": np.arange(2000, 2000 + rows), **columns})


def panel(groups="ABC", rows=12):
    parts = [yearly(rows, seed).assign(region=name) for seed, name in enumerate(groups)]
    return pd.concat(parts, ignore_index=True)


def samples(rows=60, columns=3, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return table.assign(y=10 + 2 * table["x0"] - table["x1"] + rng.normal(0, 0.3, rows))


@contextmanager
def without_report():
    """Drawing the report takes longer than a small run does."""
    with (
        mock.patch("harness.outputs.report.render", lambda results: {}),
        mock.patch("harness.outputs.report.warm_up"),
    ):
        yield


def bench(table, models, report=False, **options):
    with nullcontext() if report else without_report():
        return harness.bench(table, **{"target": "y", "models": models, **QUIET, **options})


def predicted(results, model):
    return results.predictions.query("model == @model")["predicted"].to_numpy()


def study_of(table, **options):
    source, settings = sources.resolve(table, {"target": "y", **options})
    return Study.of(sources.load(source, settings), settings)


def run_record(table=None, command="bench", dataset=(), protocol=(), **options):
    """The run.json of a real study, for tests that make up only the tables."""
    study = study_of(yearly() if table is None else table, **options)
    run = {
        "format_version": FORMAT_VERSION,
        "command": command,
        "name": "example",
        "created": "2027-01-02T11:00:00+00:00",
        "key": "key",
        "settings": study.settings.record(),
        "versions": {"model-harness": "0.1.0"},
        **study_record(study),
    }
    run["dataset"] |= dict(dataset)
    run["protocol"] |= dict(protocol)
    return run


def command(*arguments, **options):
    line = [*HARNESS, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, timeout=200, **options)
