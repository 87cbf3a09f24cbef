"""The command line and the Python functions, as users meet them."""

import json
import logging
import os
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from support import ROOT, bench, command, predicted, study_of, yearly

from harness import InputError, cli

SCRIPT = """
import numpy as np, harness

class Last:
    def fit(self, X, y): self.last = y[-1]
    def predict(self, X): return np.full(len(X), self.last)

print("ran")
last = harness.Model("last", Last, series=True, drivers="ignored")
board = harness.bench("anhui_iswg", models=[last, "naive"], tracking=False).leaderboard
print(board["mae"].nunique(), *board["status"])
"""


def test_the_default_bench_writes_what_the_interface_promises(tmp_path):
    done = command("bench", "anhui_iswg", "--budget", 2, "--out", tmp_path)
    assert done.returncode == 0
    assert "Warning" not in done.stderr
    for words in ("ssa-bp", "too few years", "different search", "Cautions", "http://127.0.0.1"):
        assert words in done.stdout
    starts = {
        "leaderboard": "model,status,mae,mape,r2,",
        "predictions": "model,fold,row,group,time,step,actual,predicted",
        "trials": "model,fold,trial,loss,",
    }
    for name, header in starts.items():
        assert (tmp_path / f"{name}.csv").read_text(encoding="utf-8").startswith(header)
    board = pd.read_csv(tmp_path / "leaderboard.csv")
    assert (board["status"] == "ok").all()
    assert board["mae"].is_monotonic_increasing
    run = json.loads((tmp_path / "run.json").read_bytes())
    assert run["settings"]["budget"] == 2
    assert {"python", "scikit-learn", "torch"} <= set(run["versions"])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("bnech anhui_iswg", "Did you mean 'bench'"),
        ("bench", "required: SOURCE"),
        ("bench anhui_isw", "anhui_iswg"),
        ("bench anhui_iswg --budgte 3", "Did you mean '--budget'"),
        ("bench anhui_iswg --budget many", "--budget cannot be 'many'"),
        ("bench anhui_iswg --budget 999999999", "100000"),
        ("bench anhui_iswg --horizon 9999", "200"),
        ("bench anhui_iswg --select best", "gra:GRADE"),
        ("bench anhui_iswg --models xgbost", "Did you mean 'xgboost'"),
        ("bench anhui_iswg --models svr+psoo", "Did you mean 'pso'"),
        ("bench anhui_iswg --models rf,rf", "twice"),
        ("bench anhui_iswg --models bp --param bp.hiden=3", "Did you mean 'hidden'"),
        ("bench anhui_iswg --models bp --param bp.hidden=0", "hidden"),
        ("bench anhui_iswg --models xgboost --param xgboost.max_dpth=3", "'max_depth'"),
        ("bench anhui_iswg --models rf --param rf.max_depth=[2,-1]", "max_depth"),
        ("bench anhui_iswg --models knn --param knn.n_neighbors=50", "n_neighbors"),
        ("bench anhui_iswg --models svr+pso --param svr+pos.C=5", "Did you mean 'pso'"),
        ("bench china_pm25 --select gra:0.8", "corr:COUNT"),
        ("bench anhui_iswg --target waste", "waste"),
        ("bench anhui_iswg --plugin nowhere.py", "does not exist"),
    ],
)
def test_a_mistake_gets_one_clear_error(line, words):
    with pytest.raises(InputError, match=words):
        cli.run([*line.split(), "--no-tracking"])


def test_a_mistake_exits_with_2():
    done = command("bench", "anhui_iswg", "--folds", 50)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_every_command_has_help(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.run([name, "--help"])
    assert f"usage: harness {name}" in capsys.readouterr().out


@pytest.mark.parametrize("line", ["--help", "datasets", "models"])
def test_quick_commands_import_no_heavy_library(line):
    script = f"import sys, harness.cli; harness.cli.run([{line!r}]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1]
    assert not {"pandas", "sklearn", "torch", "mlflow"} & set(loaded.split())


def test_a_script_needs_no_main_guard_and_may_define_its_own_model(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    output = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
    assert output.splitlines() == ["ran", "1 ok ok"]


def test_scikit_learn_estimators_are_taken_directly_and_left_unfitted():
    plain, forests = LinearRegression(), [RandomForestRegressor(n) for n in (3, 5)]
    results = bench(yearly(), [plain, *forests, "linear"], folds=2)
    assert predicted(results, "linearregression") == pytest.approx(predicted(results, "linear"))
    assert results.leaderboard["mae"].round(6).nunique() == 3
    assert not hasattr(plain, "coef_")


def test_the_callers_state_is_left_alone():
    def state():
        root = logging.getLogger()
        return random.getstate(), np.random.get_state()[1].tolist(), root.level, root.handlers[:]

    table, before = yearly()[::-1], state()
    results = bench(table, "rf,ssa-bp", budget=2, folds=1)
    assert state() == before
    pd.testing.assert_frame_equal(table, yearly()[::-1])
    assert "<table" in results._repr_html_()


def test_an_ascii_terminal_can_show_any_table():
    table = ROOT / "examples" / "anhui_yearbook.csv"
    done = command("inspect", table, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0
    assert "GDP" in done.stdout


def test_a_cell_of_a_table_can_be_an_option():
    table = yearly().assign(day=pd.date_range("2020-01-01", periods=20)).drop(columns="year")
    assert len(study_of(yearly(), train_until=yearly()["year"].max() - 5).table.y) == 15
    assert len(study_of(table, train_until=table["day"][14], folds=np.int64(2)).table.y) == 15
