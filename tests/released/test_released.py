"""What release 0.1.0 stored opens whole, and predicts as it did. record.py made the archive."""

import io
import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path, PurePosixPath

import pandas as pd
import pytest
from support import QUIET, command

import harness
from harness.outputs import files

ARCHIVE = Path(__file__).with_name("0.1.0.tar.xz")
with tarfile.open(ARCHIVE) as archive:
    MEMBERS = [PurePosixPath(name) for name in archive.getnames()]
FOLDERS = [path.parent.name for path in MEMBERS if path.match("results/*/run.json")]
SAVED = [(path.parent.name, path.stem) for path in MEMBERS if path.parts[0] == "expected"]
# These two fits magnify rounding, so they move by up to 3% from one processor to another, in the
# release itself too.
SENSITIVE = [("time", "gm-mlp"), ("classes", "adaboost")]


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """The folder where the release ran, with its MLflow store."""
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    script = (folder / "store.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(folder / "mlruns/mlflow.db")) as store:
        store.executescript(script.replace("file:///FOLDER", folder.as_uri()))
    return folder


def assert_as_released(found, path):
    name, model = path.parent.name, path.stem
    expected = pd.read_csv(path, dtype={"predicted": str} if "p_" in found.columns[-1] else None)
    if model == "ensemble":  # its method is free to improve, so it need only forecast sensibly
        assert list(found["predicted"]) == pytest.approx(list(expected["predicted"]), rel=0.15)
        assert found["predicted"].between(found["lower"], found["upper"]).all()
        return
    tolerance = 0.1 if (name, model) in SENSITIVE else 1e-5
    found = found[expected.columns].astype(expected.dtypes).reset_index(drop=True)
    pd.testing.assert_frame_equal(found, expected, rtol=tolerance, atol=1e-7)


def holds(found, stored):
    """Whether everything stored is there. Migration may add keys."""
    if not isinstance(stored, dict):
        return found == stored
    return all(key in found and holds(found[key], value) for key, value in stored.items())


@pytest.mark.parametrize("name", FOLDERS)
def test_a_results_folder_opens_whole(old, name):
    folder = old / "results" / name
    run, results = json.loads((folder / "run.json").read_bytes()), files.load_results(folder)
    assert (results.command, results.name) == (run["command"], run["name"])
    for words in ("verdict", "notes", "cautions"):
        assert [str(sentence) for sentence in getattr(results, words)] == run[words]
    assert list(results.saved) == run["saved"]
    if name == "suite":  # these only summed up the facts under `datasets`
        assert results.leaking == run.pop("protocol")["leaking"]
        del run["dataset"]
    assert holds(results.run, run)
    for table in run["tables"]:
        stored = pd.read_csv(folder / f"{table}.csv")
        opened = pd.read_csv(io.StringIO(results.tables[table].to_csv(index=False)))
        pd.testing.assert_frame_equal(opened[stored.columns], stored, obj=table)


@pytest.mark.parametrize(("name", "model"), SAVED)
def test_a_saved_model_predicts_as_it_did(old, name, model, caplog):
    plugins = [old / "huber.py"] if name == "plugin" else []
    found = harness.predict(
        old / "results" / name, old / f"new/{name}.csv", model=model, plugins=plugins
    )
    assert_as_released(found, old / f"expected/{name}/{model}.csv")
    if model != "ensemble" and (name, model) not in SENSITIVE:
        assert "no longer predicts" not in caplog.text


def test_the_command_line_predicts_with_the_model_that_was_best(old):
    best = json.loads((old / "results/lags/run.json").read_bytes())["saved"][0]
    done = command("predict", "results/lags", "new/lags.csv", cwd=old)
    assert done.returncode == 0, done.stderr
    assert_as_released(pd.read_csv(io.StringIO(done.stdout)), old / f"expected/lags/{best}.csv")


@pytest.mark.parametrize(
    ("name", "function"), [("tracked", "bench"), ("plugin", "bench"), ("forecast", "forecast")]
)
def test_an_experiment_file_asks_for_the_same_study(old, name, function):
    before = files.load_results(old / "results" / name)
    now = getattr(harness, function)(old / f"{name}.toml", jobs=1, **QUIET)
    assert not now.failed
    assert set(now.leaderboard["model"]) >= set(before.leaderboard["model"])
    for key in ("rows", "target", "time", "group", "features"):
        assert now.run["dataset"][key] == before.run["dataset"][key]
    assert (now.run["protocol"]["cv"], now.run["protocol"]["folds"]) == (
        before.run["protocol"]["cv"],
        before.run["protocol"]["folds"],
    )
    if name == "tracked":
        for model in ("naive", "drift"):
            found, expected = (r.predictions.query(f"model == '{model}'") for r in (now, before))
            assert list(found["predicted"]) == pytest.approx(list(expected["predicted"]))
    if name == "forecast":
        asked = [r.forecast[["scenario", "time"]].astype(str).to_numpy() for r in (now, before)]
        assert asked[0].tolist() == asked[1].tolist()


def test_the_mlflow_store_gives_its_models_and_takes_new_runs(old, monkeypatch):
    import mlflow

    monkeypatch.chdir(old)
    uri = f"sqlite:///{(old / 'mlruns/mlflow.db').as_posix()}"
    client = mlflow.MlflowClient(uri)
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    before = {run.info.run_id: run.to_dictionary() for run in client.search_runs(experiments)}

    results = harness.bench(old / "tracked.toml", jobs=1, cache=False, progress=False)
    assert results.link, results.notes
    after = {run.info.run_id: run.to_dictionary() for run in client.search_runs(experiments)}
    assert len(after) == len(before) + 1 + len(results.leaderboard)
    assert {run_id: after[run_id] for run_id in before} == before

    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    models = [m for m in client.search_logged_models(experiments) if m.source_run_id in before]
    names = [before[model.source_run_id]["info"]["run_name"] for model in models]
    assert sorted(names) == ["drift", "naive", "ridge"]
    rows = pd.read_csv(old / "new/tracked.csv")
    for name, model in zip(names, models, strict=True):
        for address in (model.model_uri, f"runs:/{model.source_run_id}/model"):
            found = mlflow.pyfunc.load_model(address).predict(rows)
            assert_as_released(found, old / f"expected/tracked/{name}.csv")
