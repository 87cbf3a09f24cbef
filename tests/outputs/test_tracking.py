import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

import harness
from harness.outputs.tracking import mirror, records
from harness.outputs.tracking.tracker import Tracker


def track(results):
    with Tracker() as tracker:
        tracker.log(results)
    return results


def runs(client, experiment):
    found = client.get_experiment_by_name(experiment)
    return client.search_runs([found.experiment_id])


def named(client, experiment):
    return {run.info.run_name: run for run in runs(client, experiment)}


@pytest.fixture(scope="module")
def home(tmp_path_factory, bench, written):
    """A working folder whose new store was met by two first runs at once."""
    home = tmp_path_factory.mktemp("work") / "100% 产量 #1?"
    home.mkdir()
    (home / "mlflow.py").write_text("raise SystemExit('shadowed')")
    both = [written(bench(), home / out) for out in "ab"]
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor() as pool:
        patch.chdir(home)
        assert [results.notes for results in pool.map(track, both)] == [bench().notes] * 2
    return home


@pytest.fixture(scope="module")
def database(home, tmp_path_factory):
    return shutil.copy(home / "mlruns/mlflow.db", tmp_path_factory.mktemp("store"))


@pytest.fixture
def client(database, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{database}")
    return MlflowClient(f"sqlite:///{database}")


def test_two_first_runs_share_one_new_store(home, client):
    parents = [run for run in runs(client, "waste") if run.info.run_name == "bench waste"]
    assert [run.info.status for run in parents] == ["FINISHED"] * 2
    assert len(runs(client, "waste")) == 14
    assert parents[0].info.artifact_uri.startswith((home / "mlruns").as_uri())
    logged = {item.path for item in client.list_artifacts(parents[0].info.run_id)}
    assert logged == {path.name for path in (home / "a").iterdir()}


def test_each_model_has_a_child_run(client):
    run = named(client, "waste")
    svr = run["svr"]
    assert svr.data.metrics["mae"] == 812.3456789012345
    assert {"mape", "r2"} < set(svr.data.metrics)
    assert svr.data.params["C"] == "1"
    expected = {"family": "optuna", "tuner": "tpe", "fingerprint": "abc123", "leaking": "false"}
    assert expected.items() < svr.data.tags.items()
    assert client.get_parent_run(svr.info.run_id).data.params["dataset.target"] == "产量,万吨"

    def history(name):
        return sorted((m.step, m.value) for m in client.get_metric_history(svr.info.run_id, name))

    assert history("fold_mae") == [(0, 10), (1, 11)]
    assert history("best_inner_loss") == [(0, 5.5), (2, 4.5), (4, 3.5), (5, 3.5)]
    assert (run["crashy"].info.status, run["crashy"].data.metrics) == ("FAILED", {})
    assert run["gm11"].data.tags["reason"] == "needs positive values"
    assert "mae" not in run["bench waste"].data.metrics


def test_leaking_scores_never_take_an_honest_name(bench):
    for record in records.children(bench(leaking=True)):
        assert record.name.endswith("(leaking)")
        assert record.tags["leaking"] == "true"
        plain = {name for name, _, _ in record.metrics if not name.startswith("leaking_")}
        assert plain <= {"seconds", "evaluations"}
    assert next(records.children(bench(leaking=True))).metrics[0][0] == "leaking_mae"


def test_thousands_of_trials_become_a_short_curve(bench):
    results = bench()
    losses = np.random.default_rng(0).random((8, 1000))
    fold, trial = np.indices(losses.shape).reshape(2, -1)
    results.tables["trials"] = pd.DataFrame(
        {"model": "svr", "fold": fold, "trial": trial, "loss": losses.ravel()}
    )
    points = next(records.children(results)).metrics
    curve = {step: value for name, value, step in points if name == "best_inner_loss"}
    assert len(curve) < 100
    whole = pd.Series(curve).reindex(range(1000)).ffill()
    np.testing.assert_allclose(whole, np.minimum.accumulate(losses, axis=1).mean(axis=0))


def test_awkward_names_and_long_values_are_taken(client, tmp_path, bench, written):
    results = bench("R&D 'a<b' 产量,万吨")
    results.run["dataset"]["features"] = [f"GDP[亿元] {i}" for i in range(2000)]
    results.tables["folds"]["params"] = '{"GDP[亿元], R&D (%)": 2, "../up": 3}'
    mirror.mirror(client, written(results, tmp_path))
    assert sorted(named(client, results.name)["svr"].data.params.values()) == ["2", "3"]


def test_rewriting_a_folder_replaces_its_runs_and_models(client, tmp_path, bench, written):
    results = bench("again")
    results.saved = {"svr": {}}
    links = {mirror.mirror(client, written(results, tmp_path)) for _ in range(2)}
    assert len(links) == 1
    assert len(runs(client, "again")) == 7
    svr = named(client, "again")["svr"].info
    (model,) = client.search_logged_models([svr.experiment_id])
    assert (model.source_run_id, model.status) == (svr.run_id, "READY")


def test_a_benchs_model_predicts_alike_through_mlflow(client, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"R&D": rng.random(30), "产量,万吨": rng.random(30)})
    table["y"] = 3 * table["R&D"] - table["产量,万吨"]
    table.to_csv(tmp_path / "plane.csv", index=False)
    results = harness.bench(
        tmp_path / "plane.csv", target="y", models="linear", jobs=1, out=tmp_path / "out"
    )
    assert results.link
    run = named(client, results.name)["linear"].info
    (logged,) = client.search_logged_models([run.experiment_id])
    for uri in (f"runs:/{run.run_id}/model", logged.model_uri):
        predicted = mlflow.pyfunc.load_model(uri).predict(table.drop(columns="y"))
        np.testing.assert_allclose(predicted["predicted"], table["y"], atol=1e-9)


def test_a_killed_writers_runs_are_cleared_and_a_live_ones_kept(client, tmp_path, bench, written):
    script = """
import os, mlflow
from harness.outputs.tracking import writer
mlflow.MlflowClient.set_terminated = lambda *_: os._exit(9)
writer.main()
"""
    folder = written(bench("killed"), tmp_path / "first").path
    subprocess.run([sys.executable, "-c", script], input=f'"{folder.as_posix()}"\n', text=True)
    left = runs(client, "killed")
    assert [run.info.status for run in left] == ["RUNNING"] * 2
    experiment = left[0].info.experiment_id
    live = {"harness.folder": "other", "harness.writer": f"{os.getpid()}@{socket.gethostname()}"}
    client.create_run(experiment, tags=live, run_name="live")
    client.create_run(experiment, run_name="the user's own")

    mirror.mirror(client, written(bench("killed"), tmp_path / "second"))
    running = client.search_runs([experiment], "status = 'RUNNING'", run_view_type=3)
    assert {run.info.run_name for run in running} == {"live", "the user's own"}
    assert len(runs(client, "killed")) == 7 + 2


def test_a_writer_that_finishes_meanwhile_keeps_its_runs(
    client, tmp_path, monkeypatch, bench, written
):
    other = client.create_run(client.create_experiment("race"), tags={"harness.folder": "other"})

    def finish_and_end(run):
        client.set_terminated(run.info.run_id)
        return True

    monkeypatch.setattr(mirror, "_writer_ended", finish_and_end)
    mirror.mirror(client, written(bench("race"), tmp_path))
    assert client.get_run(other.info.run_id).info.lifecycle_stage == "active"


def test_a_failure_part_way_leaves_no_run(client, tmp_path, bench, written):
    results = written(bench("partial"), tmp_path)
    (tmp_path / "report.html").unlink()
    with pytest.raises(FileNotFoundError):
        mirror.mirror(client, results)
    assert not runs(client, "partial")


def test_an_experiment_deleted_in_the_ui_stays_deleted(client, tmp_path, bench, written):
    client.delete_experiment(client.create_experiment("gone"))
    mirror.mirror(client, written(bench("gone"), tmp_path))
    assert client.get_experiment_by_name("gone").lifecycle_stage == "deleted"
    assert len(runs(client, "gone (new)")) == 7


def test_the_caller_and_its_working_folder_are_left_alone(client, tmp_path, bench, written):
    folder = written(bench("caller"), tmp_path / "out").path
    (working := tmp_path / "working").mkdir()
    mine = client.create_run("0", run_name="mine").info.run_id
    script = """
import logging, os, sys
from harness.outputs import files
from harness.outputs.tracking.tracker import Tracker
def state():
    return dict(os.environ), list(logging.root.handlers), logging.root.level
before, results = state(), files.read(sys.argv[1])
with Tracker() as tracker:
    tracker.log(results)
assert results.link and state() == before and "mlflow" not in sys.modules
"""
    done = subprocess.run(
        [sys.executable, "-c", script, folder],
        cwd=working,
        env=os.environ | {"MLFLOW_RUN_ID": mine},
        capture_output=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert not list(working.iterdir())
    assert (client.get_run(mine).info.status, client.get_run(mine).data.metrics) == ("RUNNING", {})


def test_a_command_that_fails_leaves_no_store_and_does_not_wait(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(KeyError), Tracker() as tracker:
        raise KeyError
    assert tracker._writer.returncode not in (None, 0)
    assert not list(tmp_path.iterdir())


def test_a_dead_server_costs_seconds_and_a_note(tmp_path, monkeypatch, bench, written):
    with socket.socket() as reserved:  # bound but not listening
        reserved.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*reserved.getsockname())
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@{address}")
        started = time.monotonic()
        results = track(written(bench(), tmp_path))
    assert time.monotonic() - started < 60
    assert results.link is None
    assert f"not logged to MLflow: no answer from http://{address}." in results.notes[-1]


def test_a_store_that_cannot_be_made_costs_a_note(tmp_path, monkeypatch, bench, written):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mlruns").touch()
    results = track(written(bench(), tmp_path / "out"))
    assert results.link is None
    assert str(tmp_path / "mlruns") in results.notes[-1]


def test_a_locked_store_costs_a_note(client, database, tmp_path, bench, written):
    with closing(sqlite3.connect(database)) as other:
        other.execute("BEGIN EXCLUSIVE")
        results = track(written(bench(), tmp_path))
    assert "database is locked" in results.notes[-1]
