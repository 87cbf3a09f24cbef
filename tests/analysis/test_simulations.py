"""Seeded runs of the simulations behind docs/verdicts.md."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from scipy import stats

simulate = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "benchmarks/verdicts.py"))
QUICK = [
    "8 periods",
    "6 origins, 5 steps",
    "12 origins, 3 steps",
    "one split, 60 periods, errors add up",
    "one split, 20 rows with 5 copies each",
    "repeated folds, 30 rows",
    "7 rare rows in 100, by AUC",
]


def at_most_the_level(runs):
    """The share that a test with a true level of 10% passes once in 200 simulations."""
    return stats.binom.isf(0.005, runs, simulate.ALPHA) / runs


@pytest.mark.parametrize("name", QUICK)
def test_two_equal_models_seldom_differ(name):
    assert simulate.any_finding(simulate.SCENARIOS[name], 2, runs=150) <= at_most_the_level(150)


@pytest.mark.slow
@pytest.mark.parametrize("models", [2, simulate.MANY])
@pytest.mark.parametrize("name", simulate.SCENARIOS)
def test_every_design_holds_its_level(name, models):
    assert simulate.any_finding(simulate.SCENARIOS[name], models, 400) <= at_most_the_level(400)


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("8 periods", 0.55),
        ("12 origins, 3 steps", 0.7),
        ("one split, 60 periods", 0.85),
        ("repeated folds, 30 rows", 0.85),
        ("7 rare rows in 100, by AUC", 0.1),
    ],
)
def test_a_much_worse_model_is_found(name, least):
    assert simulate.excluded(simulate.SCENARIOS[name], 2, worse=3, runs=40) >= least


@pytest.mark.parametrize(("tables", "models", "values"), [(3, 2, 1000), (3, 3, 1000), (4, 3, 2)])
def test_friedman_holds_its_level_on_few_tables(tables, models, values):
    assert simulate.friedman_rejects(tables, models, values, runs=200) <= at_most_the_level(200)


@pytest.mark.parametrize("name", ["8 periods", "8 origins, 3 steps"])
def test_intervals_cover(name):
    assert 0.83 <= simulate.covered(simulate.SCENARIOS[name], runs=100) <= 0.97


def test_the_winners_luck_is_taken_out():
    scored, corrected = simulate.winners(8, runs=40)
    assert scored < 0.7
    assert corrected == pytest.approx(1, abs=0.12)
