import shutil
from pathlib import Path

import pytest
from support import ROOT, bench, predicted, yearly

import harness

LEARNERS = Path(__file__).with_name("learners.py")
CONSTANT = """
import numpy as np
from beside import LEVEL
from harness import Model

class Constant:
    def fit(self, X, y): return self
    def predict(self, X): return np.full(len(X), LEVEL + {offset})

constant = Model("constant", Constant, series=True, drivers="ignored")
"""


def test_the_cache_is_reused_until_the_data_or_a_setting_changes(tmp_path):
    log = tmp_path / "fits"

    def fits(table, models="plain", **options):
        log.write_text("")
        options = {"cache": True, "budget": 2, "params": {"plain": {"log": str(log)}}, **options}
        bench(table, models, plugins=LEARNERS, folds=2, **options)
        return len(log.read_text().split())

    assert fits(yearly()) > 0
    assert fits(yearly()) == fits(yearly(), "plain,naive") == 0
    for changed in ({"seed": 1}, {"lags": 1}, {"budget": 3}, {"cache": False}):
        assert fits(yearly(), **changed) > 0
    assert fits(yearly(seed=1)) > 0


def test_an_edited_plugin_or_its_helper_is_never_served_stale(tmp_path):
    def level(helper, offset):
        (tmp_path / "beside.py").write_text(f"LEVEL = {helper}")
        (tmp_path / "mine.py").write_text(CONSTANT.format(offset=offset))
        results = bench(yearly(), "constant", plugins=tmp_path / "mine.py", cache=True, folds=1)
        return predicted(results, "constant")[0]

    assert [level(1, 0), level(1, 5), level(20, 5)] == [1, 6, 25]


def test_a_broken_plugin_is_named_and_stops_nothing_else(tmp_path):
    (broken := tmp_path / "broken.py").write_text("import not_installed")
    plugins = [broken, ROOT / "examples" / "plugin_model.py"]
    results = bench(yearly(), "huber,naive", plugins=plugins, budget=2, folds=1)
    assert results.leaderboard["status"].tolist() == ["ok", "ok"]
    assert any("broken.py" in note and "not_installed" in note for note in results.notes)
    with pytest.raises(harness.InputError, match=r"Unknown model 'mine'.*broken\.py"):
        bench(yearly(), "mine", plugins=broken)


def test_a_taken_name_is_refused(tmp_path):
    original = ROOT / "examples" / "plugin_model.py"
    with pytest.warns(UserWarning, match="'huber', a name that is taken"):
        listed = harness.list_models([original, shutil.copy(original, tmp_path / "copy.py")])
    assert [each["from"] for each in listed if each["name"] == "huber"] == ["plugin_model.py"]


def test_a_cache_that_cannot_be_written_costs_no_results(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(tmp_path / "file"))
    assert bench(yearly(), "naive", cache=True).leaderboard["status"][0] == "ok"
