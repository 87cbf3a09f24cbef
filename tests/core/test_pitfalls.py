"""Faults that users of other tools have met. Those of tracking are in tests/outputs."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from support import HARNESS, bench, command, predicted, samples, yearly

from harness import InputError

LEARNERS = Path(__file__).with_name("learners.py")
BOOSTERS = ["gbdt", "xgboost", "lightgbm", "catboost"]


def statuses(results):
    return results.leaderboard.set_index("model")["status"].to_dict()


def test_a_bad_model_costs_only_its_own_row(tmp_path):
    yearly().to_csv(tmp_path / "t.csv", index=False)
    models = "sleeps,segfaults,overflows,exits,gaps,shape,naive,plain"
    options = ["--plugin", LEARNERS, "--timeout", 2, "--no-tracking", "--out", tmp_path / "out"]
    done = command("bench", tmp_path / "t.csv", "--target", "y", "--models", models, *options)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert "Warning" not in done.stderr
    board = pd.read_csv(tmp_path / "out" / "leaderboard.csv", index_col="model")
    assert board["status"].tolist() == ["ok", "ok", "timeout", *["failed"] * 5]
    assert board["mae"][2:].isna().all()
    reasons = {"sleeps": "2 s", "segfaults": "crashed", "overflows": "Memory", "gaps": "NaN"}
    for model, words in (reasons | {"shape": "shape", "exits": "SystemExit"}).items():
        assert words in board["reason"][model]


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_the_same_command_resumes_after_an_interruption(tmp_path, blow):
    table, log, out = tmp_path / "t.csv", tmp_path / "fits", tmp_path / "out"
    yearly().to_csv(table, index=False)
    line = ["bench", table, "--target", "y", "--models", "plain+none", "--plugin", LEARNERS]
    line += ["--param", f"plain.log={log}", "plain.pause=0.2", "--jobs", 1, "--no-tracking"]
    line += ["--out", out]
    first = subprocess.Popen(
        [*HARNESS, *map(str, line)],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a CI job may ignore it
    )
    while first.poll() is None and (not log.exists() or len(log.read_text().split()) < 5):
        time.sleep(0.02)
    worker = psutil.Process(int(log.read_text().split()[0]))
    first.send_signal(blow)
    assert "Traceback" not in first.communicate(timeout=30)[1]
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE
    log.unlink()
    assert command(*line).returncode == 0
    assert len(log.read_text().split()) <= 5  # of 8 folds and the fit on all rows
    resumed = pd.read_csv(out / "predictions.csv")["predicted"]
    unbroken = bench(table, "plain+none", plugins=LEARNERS)
    assert resumed.tolist() == unbroken.predictions["predicted"].tolist()


def test_workers_have_no_thread_pools_of_their_own():
    results = bench(samples(200), ["threads", *BOOSTERS], budget=0, repeats=1, plugins=LEARNERS)
    assert set(statuses(results).values()) == {"ok"}


def test_too_many_folds_gives_the_rows_needed_and_found():
    with pytest.raises(InputError, match=r"needs 17 .* has 8"):
        bench(yearly(8), "naive", folds=10)


def test_the_order_of_the_years_does_not_matter():
    tables = yearly(), yearly()[::-1], yearly().sample(frac=1, random_state=0)
    first, *others = (bench(table, "rf,gm11,drift", budget=2).predictions for table in tables)
    for other in others:
        pd.testing.assert_frame_equal(other, first)


def test_selection_finds_no_skill_in_noise():
    rng = np.random.default_rng(0)
    tables = [samples(30, 200, seed).assign(y=rng.normal(size=30)) for seed in range(3)]
    assert (
        np.mean([bench(t, "linear", select="corr:5").leaderboard["skill"][0] for t in tables]) < 0
    )


def test_zeros_and_negatives():
    table = yearly().assign(y=lambda t: t["y"] - t["y"][15])
    results = bench(table, "linear,naive,gm11")
    board = results.leaderboard.set_index("model")
    assert statuses(results) == {"linear": "ok", "naive": "ok", "gm11": "skipped"}
    assert "positive" in board["reason"]["gm11"]
    assert board["mape"].isna().all()
    assert any("MAPE is undefined" in note for note in results.notes)


def test_one_test_row_per_fold_still_ranks_and_has_an_r2():
    board = bench(samples(12, 4), "mean,linear", folds=12, repeats=1).leaderboard
    assert board["model"].tolist() == ["linear", "mean"]
    assert board["r2"][0] > 0.8 > 0 > board["r2"][1]


def test_punctuation_in_column_names_reaches_the_boosters_mlflow_and_the_report():
    names = ["产量,万吨", "GDP[亿元]", "R&D", "a<b"]
    table = samples(30, 4).set_axis([*names, "y"], axis=1)
    results = bench(table, BOOSTERS, budget=1, folds=2, repeats=1, tracking=True, report=True)
    assert set(statuses(results).values()) == {"ok"}
    assert results.link
    assert "a&lt;b" in (results.path / "report.html").read_text(encoding="utf-8")


def test_nothing_is_written_in_the_working_folder(tmp_path):
    (work := tmp_path / "work").mkdir(mode=0o555)
    environment = os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/store.db"}
    options = ["--models", "catboost", "--budget", 1, "--folds", 1, "--out", tmp_path / "out"]
    done = command("bench", "anhui_iswg", *options, cwd=work, env=environment)
    assert done.returncode == 0
    assert "http://127.0.0.1" in done.stdout
    assert list(work.iterdir()) == []


def test_constants_give_predictions():
    table = yearly(12).assign(b=1.0, y=[5.0] * 9 + [6, 7, 8])
    results = bench(table, [*BOOSTERS, "svr", "bp"], budget=2)
    assert set(statuses(results).values()) == {"ok"}
    assert predicted(results, "catboost")[:2].tolist() == [5, 5]


def test_lightgbm_splits_twenty_rows():
    table = pd.DataFrame({"x": np.arange(20.0) + 0.5}).eval("y = 2 * x")
    assert bench(table, "lightgbm+none", repeats=1).leaderboard["r2"][0] > 0.8


def test_knn_shrinks_its_space_to_the_inner_folds():
    trials = bench(yearly(8), "knn+random").trials
    assert len(trials) == 30
    assert np.isfinite(trials["loss"]).all()
    assert trials["n_neighbors"].max() == 4


def test_five_points():
    results = bench(yearly(5), "naive,drift,gm11,rf")
    assert statuses(results) == {"drift": "ok", "gm11": "ok", "naive": "ok", "rf": "skipped"}
    assert "needs 4" in results.leaderboard["reason"].iloc[-1]


def test_a_class_or_a_bin_that_only_the_test_fold_has():
    table = yearly().assign(y=["low", "high"] * 9 + ["low", "new"])
    table.loc[19, "a"] = 1e6
    results = bench(table, "linear,knn,svm,xgboost,bn-k2", budget=0, folds=1)
    assert set(statuses(results).values()) == {"ok"}
    assert (results.predictions["p_new"] == 0).all()


def test_a_budget_of_37_is_37_evaluations():
    trials = bench(yearly(), "svr+pso,svr+ssa,svr+tpe", budget=37, folds=2).trials
    assert trials.groupby(["model", "fold"]).size().tolist() == [37] * 6


def test_the_worker_count_changes_nothing():
    models = "rf,gbdt,xgboost,lightgbm,catboost,pso-svr,ssa-bp"
    one, two = (bench(yearly(), models, budget=6, folds=4, jobs=jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(one.predictions, two.predictions, check_exact=True)
    alone = bench(yearly(), models, budget=6, folds=1)  # with no fit shared from earlier origins
    assert (
        alone.predictions["predicted"].tolist()
        == one.predictions.query("fold == 3")["predicted"].tolist()
    )
