"""Short runs of the simulations behind docs/verdicts.md."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

simulate = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "benchmarks/verdicts.py"))


@pytest.mark.parametrize("periods", simulate.PERIODS)
@pytest.mark.parametrize("name", simulate.EQUAL)
def test_a_best_model_is_seldom_excluded(name, periods):
    assert simulate.excluded(simulate.EQUAL[name], periods, runs=100) <= 0.15  # 10%, plus chance


def test_repeated_folds_seldom_exclude_a_best_model():
    rng = np.random.default_rng(0)
    assert np.mean([simulate.cross_validated(rng, 30).tied() for _ in range(20)]) >= 0.9


@pytest.mark.parametrize("name", simulate.WORSE)
def test_a_worse_model_is_excluded_given_enough_periods(name):
    assert simulate.excluded(simulate.WORSE[name], 30, runs=30) >= 0.9


def test_intervals_cover():
    assert 0.83 <= simulate.covered(simulate.normal, 10, runs=150) <= 0.96


def test_the_winners_luck_is_taken_out():
    scored, corrected = simulate.winners(10, runs=60)
    assert scored < 0.7
    assert corrected == pytest.approx(1, abs=0.07)
