import shutil
from pathlib import Path

import psutil
import pytest
from support import ROOT, bench, predicted, yearly

import harness
from harness.engine import workers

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


def test_a_plugin_that_cannot_travel_fails_alone(tmp_path):
    (tmp_path / "beside.py").write_text("import threading; LEVEL = threading.Lock()")
    (tmp_path / "locked.py").write_text(CONSTANT.format(offset=0))
    board = bench(yearly(), "constant,naive", plugins=tmp_path / "locked.py").leaderboard
    assert board["status"].tolist() == ["ok", "failed"]
    assert "cannot be sent" in board["reason"][1]


def test_a_torch_model_is_seeded_even_if_it_imports_torch_late():
    class Random:
        def fit(self, X, y):
            import torch

            self.level = torch.rand(1).item()

        def predict(self, X):
            return self.level + 0 * X[:, 0]

    workers.stop_idle()
    one, two = (bench(yearly(), [harness.Model("random", Random)], jobs=n, folds=3) for n in (1, 2))
    assert predicted(one, "random").tolist() == predicted(two, "random").tolist()


def test_a_function_among_the_parameters_is_part_of_the_cache_key():
    def mae(power):
        params = {"knn": {"weights": lambda distance: distance**power}}
        return bench(yearly(), "knn+none", params=params, cache=True).leaderboard["mae"][0]

    assert mae(-1) != mae(2)


def test_a_worker_that_died_while_idle_is_not_blamed_on_a_model():
    bench(yearly(), "naive", jobs=1)
    for child in psutil.Process().children(recursive=True):
        if child.status() != psutil.STATUS_ZOMBIE and "LokyProcess" in " ".join(child.cmdline()):
            child.kill()
    assert bench(yearly(), "naive", jobs=1).leaderboard["status"][0] == "ok"


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_timeout_covers_all_of_a_models_folds_on_any_number_of_workers(jobs):
    options = {"params": {"plain": {"pause": 0.4}}, "timeout": 0.6, "folds": 2, "jobs": jobs}
    results = bench(yearly(), "plain+none", plugins=LEARNERS, **options)
    assert results.leaderboard["status"][0] == "timeout"
