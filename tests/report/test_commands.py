"""The report of each command's real results."""

import os
import sys

import numpy as np
import pandas as pd
import pytest

import harness
from harness.outputs import parallel
from harness.outputs.language import language, speaking

QUICK = {"jobs": 1, "tracking": False, "progress": False, "target": "y"}


def table(seed=0):
    rng = np.random.default_rng(seed)
    x = np.cumsum(rng.uniform(1, 3, 14)) + 20
    return pd.DataFrame({"year": range(2008, 2022), "x": x, "y": 3 * x + rng.normal(size=14)})


@pytest.mark.parametrize(
    ("command", "source", "options", "expected"),
    [
        ("bench", table(), {"models": "naive,gm11", "horizon": 2}, ["errors-by-step"]),
        ("forecast", table(), {"models": "drift", "until": 2024}, ["forecast-1-base"]),
        (
            "bench",
            table(),
            {"models": "drift,ssa-bp", "holdout": 3, "budget": 0},
            ["fitted-and-test", "convergence"],
        ),
        ("audit", table(), {"models": "naive,ridge", "budget": 0}, ["audit"]),
        (
            "duel",
            table(),
            {"models": "ridge", "tuners": "pso", "budget": 4, "seeds": 1, "folds": 2},
            ["tuning-by-evaluations", "tuning-by-seconds", "overtuning", "wins"],
        ),
        (
            "suite",
            {"a": table(1), "b": table(2)},
            {"models": "naive,drift"},
            ["critical-difference", "ranks-by-data-set"],
        ),
    ],
)
def test_each_command_writes_its_figures(tmp_path, command, source, options, expected):
    results = getattr(harness, command)(source, out=tmp_path / "out", **QUICK, **options)
    html = (results.path / "report.html").read_text(encoding="utf-8")
    for name in expected:
        assert f'id="figure-{name}"' in html
        assert (results.path / "figures" / f"{name}.svg").is_file()
    assert "<table" in results._repr_html_()
    assert set(expected) <= set(harness.figures(results.path))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_forked_helpers_keep_the_order_the_language_and_the_errors(monkeypatch):
    monkeypatch.setattr(parallel, "_cores", 3)
    monkeypatch.setattr(parallel, "MOST_BYTES", float("inf"))  # earlier tests leave idle workers
    with speaking("zh"):
        found = parallel.results_of(
            [lambda at=at: (at, language(), os.getpid()) for at in range(7)]
        )
    assert [each[:2] for each in found] == [(at, "zh") for at in range(7)]
    assert len({each[2] for each in found}) == 3
    with pytest.raises(ZeroDivisionError):
        parallel.results_of([lambda at=at: 1 / (at - 1) for at in range(7)])
