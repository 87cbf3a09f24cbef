import json
import os
import pickle
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import alembic.command
import mlflow
import numpy as np
import pandas as pd
import pytest
import sqlalchemy
from alembic.config import Config
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store import db_migrations
from sklearn.metrics import r2_score, root_mean_squared_error
from support import QUIET, ROOT, command, samples

import harness
from harness.outputs import files
from harness.outputs.tracking import database as databases
from harness.outputs.tracking import records, writer
from harness.outputs.tracking.tracker import Tracker


def on_disk(results):
    return {name: (results.path / name).read_bytes() for name in [files.RUN, *results.run["files"]]}


def track(results):
    with Tracker() as tracker, tracker.logging(results, on_disk(results)):
        pass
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
    parents = [run for run in runs(client, "waste") if "model" not in run.data.tags]
    assert [run.info.status for run in parents] == ["FINISHED"] * 2
    assert len(runs(client, "waste")) == 14
    assert parents[0].info.artifact_uri.startswith((home / "mlruns").as_uri())
    logged = {item.path for item in client.list_artifacts(parents[0].info.run_id)}
    assert logged == {path.name for path in (home / "a").glob("[!.]*")}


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
    assert "mae" not in client.get_parent_run(svr.info.run_id).data.metrics
    assert (svr.data.params["seed"], svr.data.params["target"]) == ("0", "产量,万吨")
    assert svr.info.end_time - svr.info.start_time == 250  # the leaderboard's 0.25 seconds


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
    results.verdict = ["word " * 400] * 9
    results.run["settings"]["features"] = results.run["dataset"]["features"]
    writer.log(client, written(results, tmp_path))
    assert {"2", "3"} < set(named(client, results.name)["svr"].data.params.values())


def test_rewriting_a_folder_replaces_its_runs_and_models(client, tmp_path, bench, written):
    results = bench("again")
    results.saved = {"svr": {"params": {}}}
    links = {writer.log(client, written(results, tmp_path))[0] for _ in range(2)}
    assert len(links) == 1
    assert len(runs(client, "again")) == 7
    svr = named(client, "again")["svr"].info
    (model,) = client.search_logged_models([svr.experiment_id])
    assert (model.source_run_id, model.status) == (svr.run_id, "READY")


@pytest.mark.slow
def test_the_documented_snippet_loads_the_recommended_model(home, monkeypatch):
    monkeypatch.chdir(home)
    table = samples(40).rename(columns={"x0": "R&D", "x1": "产量,万吨"})
    table.to_csv("assays.csv", index=False)
    for models in ("knn,mean", "mean,ridge,knn"):
        results = harness.bench("assays.csv", target="y", models=models, budget=4, jobs=1)
    page = (ROOT / "docs/tracking.md").read_text(encoding="utf-8")
    [snippet] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    names = {"new_rows": table.drop(columns="y")}
    monkeypatch.setenv(
        "MLFLOW_TRACKING_URI", uri := f"sqlite:///{quote(str(home))}/mlruns/mlflow.db"
    )
    try:
        exec(snippet.replace("sqlite:///mlruns/mlflow.db", uri), names)
        [newest, *_] = mlflow.search_logged_models(
            [names["best"].experiment_id], output_format="list"
        )
        models = [names["model"], mlflow.pyfunc.load_model(newest.model_uri)]
    finally:
        mlflow.set_tracking_uri(None)
    expected = harness.predict(results, table, model="ridge")
    for model in models:
        pd.testing.assert_frame_equal(model.predict(table), expected)
    assert float(newest.params["alpha"]) == results.saved["ridge"]["params"]["alpha"]


def test_a_runs_parameters_are_its_saved_models(bench):
    results = bench()
    results.saved = {"svr": {"params": {"C": 7}}}
    saved, unsaved, *_ = records.children(results)
    assert (saved.params["C"], saved.params["last_fold.C"], unsaved.params["C"]) == ("7", "1", "1")
    assert "of the saved model" in saved.note
    assert "of the last fold" in unsaved.note


@pytest.mark.parametrize(
    ("times", "steps"),
    [
        (["2019", "2020", "2020", "2021"], [2019, 2020]),
        (["9", "10", "10", "11"], [9, 10]),
        (["2021-12", "2022-01", "2022-01", "2022-02"], [202112, 202201]),
        (["2021Q4", "2022Q1", "2022Q1", "2022Q2"], [20214, 20221]),
    ],
)
def test_fold_errors_are_drawn_against_their_periods(bench, times, steps):
    results = bench()
    results.tables["predictions"] = pd.DataFrame({"fold": [0, 0, 1, 1], "time": times})
    points = next(records.children(results)).metrics
    assert [(step, loss) for name, loss, step in points if name == "fold_mae"] == [
        (steps[0], 10),
        (steps[1], 11),
    ]


@pytest.mark.parametrize(("metric", "ascending"), [("rmse", True), ("r2", False)])
def test_the_link_and_the_folds_follow_the_chosen_metric(client, tmp_path, metric, ascending):
    table = samples(30)
    options = {"metric": metric, "folds": 3, "repeats": 1, "out": tmp_path, "jobs": 1, **QUIET}
    results = harness.bench(table, target="y", models="mean,linear", **options)
    link, _ = writer.log(client, results)
    experiment = client.get_experiment_by_name(results.name)
    view = json.loads(experiment.tags[f"mlflow.sharedViewState.{link.rpartition('=')[2]}"])
    assert (view["orderByKey"], view["orderByAsc"]) == (f"metrics.`{metric}`", ascending)
    points = next(records.children(results)).metrics
    score = root_mean_squared_error if metric == "rmse" else r2_score
    folds = results.predictions.query("model == 'linear'").groupby("fold")
    expected = [score(rows["actual"], rows["predicted"]) for _, rows in folds]
    found = [value for name, value, _ in points if name == f"fold_{metric}"]
    assert found == pytest.approx(expected)


def test_names_say_what_differed(client, tmp_path, bench, written):
    changes = [{}, {"seed": 3}, {"seed": 3, "lags": 2, "jobs": 1}, {"seed": 3}, {"seed": 3}]
    for number, change in enumerate(changes):
        results = bench("names")
        results.run["settings"] = {"seed": 0, "budget": 6} | change
        results.run["fingerprint"] = "edited" if number == 4 else "abc123"
        results.tables["leaderboard"] = results.leaderboard[:1]
        writer.log(client, written(results, tmp_path / str(number)))
    names = [run.data.tags["parent"] for run in runs(client, "names") if "model" in run.data.tags]
    assert names[::-1] == [
        "bench: svr (budget=6)",
        "bench: svr (seed=3, budget=6)",
        "bench: svr (lags=2, budget=6, seed=3)",
        "bench: svr (budget=6, seed=3)",
        "bench: svr (data=edited, budget=6, seed=3)",
    ]
    first = records.parent(results)
    assert records.parent(results, [first]).name == "bench: svr #2 (budget=6, seed=3)"


@pytest.mark.parametrize("groups", [[None], ["<b>A|", "B"]])
def test_a_forecasts_run_shows_the_forecast(bench, groups):
    results = bench()
    rows = [("plan", group, str(year), year - 2000.0) for group in groups for year in (2030, 2031)]
    table = pd.DataFrame(rows, columns=["scenario", "group", "time", "forecast"])
    results.tables["forecast"] = table.assign(lower=20.0, upper=40.0)
    name, label = ("forecast.plan.B", "B") if groups[0] else ("forecast.plan", "2031")
    assert {(name, 30, 2030), (name, 31, 2031)} < set(records.parent(results).metrics)
    text = records.description(results, "#", None, {})
    assert f"| {label}&emsp;| 31 (20 – 40) |" in text
    assert "<b>" not in text


def test_a_killed_writers_runs_are_cleared_and_a_live_ones_kept(client, tmp_path, bench, written):
    script = """
import os, mlflow
from harness.outputs.tracking import tracker
mlflow.MlflowClient.set_terminated = lambda *_: os._exit(9)
tracker.serve()
"""
    first = written(bench("killed"), tmp_path / "first")
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps((first.path, on_disk(first))))
    left = runs(client, "killed")
    assert [run.info.status for run in left] == ["RUNNING"] * 2
    experiment = left[0].info.experiment_id
    live = {"harness.folder": "other", "harness.writer": f"{os.getpid()}@{socket.gethostname()}"}
    client.create_run(experiment, tags=live, run_name="live")
    client.create_run(experiment, run_name="the user's own")

    writer.log(client, written(bench("killed"), tmp_path / "second"))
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

    monkeypatch.setattr(writer, "_writer_ended", finish_and_end)
    writer.log(client, written(bench("race"), tmp_path))
    assert client.get_run(other.info.run_id).info.lifecycle_stage == "active"


def refuse(*_, **__):
    raise MlflowException("no such endpoint")


def test_a_failure_among_the_scores_leaves_no_run(client, tmp_path, bench, written, monkeypatch):
    monkeypatch.setattr(client, "set_tag", refuse)
    with pytest.raises(MlflowException):
        writer.log(client, written(bench("partial"), tmp_path))
    assert not runs(client, "partial")


@pytest.mark.parametrize(
    ("calls", "loss"),
    [
        (["create_logged_model"], None),
        (["create_logged_model", "log_artifacts"], "saved models"),
        (["log_model_artifacts"], "saved models"),
        (["log_artifact"], "files"),
        (["set_experiment_tag"], None),
    ],
)
def test_a_refused_model_or_file_costs_no_score(
    client, tmp_path, bench, written, monkeypatch, calls, loss
):
    results = bench(" ".join(calls))
    results.saved = {"svr": {"params": {}}}
    for call in calls:
        monkeypatch.setattr(client, call, refuse)
    _, notes = writer.log(client, written(results, tmp_path))
    statuses = Counter(run.info.status for run in runs(client, results.name))
    assert statuses == {"FINISHED": 6, "FAILED": 1}
    assert [f"not all of the {loss}" in note for note in notes] == ([True] if loss else [])


def test_rows_stay_here_when_a_local_store_keeps_its_files_elsewhere(
    client, tmp_path, bench, written, monkeypatch
):
    client.create_experiment("bucket", artifact_location="s3://bucket/runs")
    sent = []
    monkeypatch.setattr(client, "log_artifact", lambda _, path, __: sent.append(path.name))
    monkeypatch.setattr(writer, "_log_model", lambda *_: sent.append("a model"))
    results = bench("bucket")
    results.saved = {"svr": {"params": {}}}
    results.tables["a_table_of_a_plugin"] = pd.DataFrame({"value": [1]})
    results.tables["totals"] = pd.DataFrame({"actual": [1]})
    _, [note] = writer.log(client, written(results, tmp_path))
    assert sorted(sent) == ["folds.csv", "leaderboard.csv", "trials.csv"]
    assert "--upload-rows" in note


def test_an_experiment_deleted_in_the_ui_stays_deleted(client, tmp_path, bench, written):
    client.delete_experiment(client.create_experiment("gone"))
    writer.log(client, written(bench("gone"), tmp_path))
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
before, results = state(), files.load_results(sys.argv[1])
with Tracker() as tracker, tracker.logging(results, files.stored_form(results)):
    pass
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
    assert tracker._process.returncode not in (None, 0)
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_written_again_keeps_its_runs(
    client, tmp_path, bench, written, monkeypatch
):
    monkeypatch.setattr("harness.outputs.tracking.tracker._GRACE", 120)
    results = track(written(bench("unwritten"), tmp_path))
    before = {run.info.run_id for run in runs(client, "unwritten")}
    with pytest.raises(KeyError), Tracker() as tracker, tracker.logging(results, on_disk(results)):
        raise KeyError
    assert {run.info.run_id for run in runs(client, "unwritten")} == before
    experiment = client.get_experiment_by_name("unwritten").experiment_id
    assert len(client.search_runs([experiment], run_view_type=2)) == len(before)  # taken back


def test_a_dead_server_costs_seconds_and_a_note(tmp_path, monkeypatch, bench, written):
    with socket.socket() as reserved:  # bound but not listening
        reserved.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*reserved.getsockname())
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@{address}")
        started = time.monotonic()
        results = track(written(bench(), tmp_path))
    assert time.monotonic() - started < 60
    assert results.link is None
    assert f"There was no answer from http://{address}." in results.notes[-1]


def test_a_store_that_cannot_be_made_costs_a_note(tmp_path, monkeypatch, bench, written):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mlruns").touch()
    results = track(written(bench(), tmp_path / "out"))
    assert results.link is None
    assert str(tmp_path / "mlruns") in results.notes[-1]


@pytest.mark.slow
def test_a_locked_store_costs_a_note(client, database, tmp_path, bench, written):
    with closing(sqlite3.connect(database)) as other:
        other.execute("BEGIN EXCLUSIVE")
        results = track(written(bench(), tmp_path))
    assert "database is locked" in results.notes[-1]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def one_schema_back(file):
    """Undo MLflow's latest change to the layout of its database."""
    engine = sqlalchemy.create_engine(f"sqlite:///{file}")
    config = Config()
    config.set_main_option("script_location", db_migrations.__path__[0])
    with engine.begin() as config.attributes["connection"]:
        alembic.command.downgrade(config, "-1")
    engine.dispose()


@pytest.fixture
def default_store(home, tmp_path, monkeypatch):
    """A copy of a store of ours, in the default place of a new working folder."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mlruns").mkdir()
    return Path(shutil.copy(home / "mlruns/mlflow.db", tmp_path / "mlruns"))


CHANGES = {
    "older": ("DROP TABLE logged_models; UPDATE alembic_version SET version_num = '0584bdc529eb'"),
    "newer": "DROP TABLE inputs; UPDATE alembic_version SET version_num = 'ffffffffffff'",
    "not a database of": "DROP TABLE alembic_version",
}


@pytest.mark.parametrize("uri", [None, "sqlite:///{}", "sqlite+pysqlite:///file:{}?uri=true"])
@pytest.mark.parametrize("kind", CHANGES)
def test_another_mlflows_database_is_left_byte_for_byte(default_store, monkeypatch, kind, uri):
    with closing(sqlite3.connect(default_store)) as other:
        other.executescript(CHANGES[kind])
    if uri:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.format(default_store))
    before = contents(default_store.parent)
    with pytest.raises(databases.ForeignStore, match=f"{kind}.*left unchanged"):
        databases.prepare()()
    assert contents(default_store.parent) == before


def test_a_bench_and_the_ui_say_what_to_do_about_it(default_store, tmp_path, bench, written):
    with closing(sqlite3.connect(default_store)) as other:
        other.executescript(CHANGES["older"])
    before = contents(default_store.parent)
    note = track(written(bench(), tmp_path / "out")).notes[-1]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    done = command("ui", "--port", port)
    assert done.returncode == 2
    for text in (note, done.stderr):
        assert all(word in text for word in (str(default_store), "db upgrade", "TRACKING_URI"))
    assert contents(default_store.parent) == before


def test_an_older_mlflows_folder_of_runs_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mlruns/0").mkdir(parents=True)
    (tmp_path / "mlruns/0/meta.yaml").write_text("name: Default")
    with pytest.raises(databases.ForeignStore, match="as plain files"):
        databases.prepare()()
    assert [path.name for path in contents(tmp_path)] == ["meta.yaml"]


@pytest.mark.parametrize("shared", [False, True])
def test_only_our_own_store_follows_an_upgrade_of_mlflow(default_store, monkeypatch, shared):
    if shared:
        MlflowClient(f"sqlite:///{default_store}").create_run("0", run_name="the user's own")
    one_schema_back(default_store)
    monkeypatch.setattr(databases, "_FIRST_SCHEMA", databases._schemas()[1])
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{default_store}")
    before = contents(default_store.parent)
    if shared:
        with pytest.raises(databases.ForeignStore):
            databases.prepare()()
        assert contents(default_store.parent) == before
    else:
        assert len(runs(databases.prepare()(), "waste")) == 14
        [backup] = default_store.parent.glob("*.backup")
        assert backup.read_bytes() == before[default_store]
