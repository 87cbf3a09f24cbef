"""Headings and labels must describe the rows that they stand over."""

import pandas as pd

import harness
from harness.analysis.evidence import Evidence
from harness.analysis.families import compare_families
from harness.outputs import tables

QUIET = {"jobs": 1, "tracking": False, "progress": False}


def test_a_duel_keeps_the_family_of_a_model_with_nothing_to_tune(tmp_path):
    options = {"models": "ridge,drift,gm11", "tuners": "random", "seeds": 1, "budget": 1}
    board = harness.duel("anhui_msw", out=tmp_path, **options, **QUIET).leaderboard
    family = board.set_index("model").family
    assert family[["drift", "gm11", "ridge+none"]].tolist() == ["baseline", "grey", "untuned"]


def test_families_agree_with_the_leaderboard(tmp_path):
    results = harness.bench("anhui_msw", models="drift,gm11", out=tmp_path, **QUIET)
    assert tables.display(results, "families").title == "Families compared"
    board = results.leaderboard.assign(tied_with_best=results.leaderboard.model == "drift")
    unclear = pd.DataFrame({"model_a": ["drift"], "model_b": ["gm11"], "p": [0.5]})
    found = compare_families(board, unclear, "mae", Evidence.of(results))
    assert found.finding.item().startswith("gm11 is ruled out")
