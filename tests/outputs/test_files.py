import errno
import itertools
import json
from pathlib import Path

import pandas as pd
import pytest

from harness.errors import InputError
from harness.outputs import files


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("name", ["waste", "../../up", "..", "a/b:c?", "产量" * 200, ""])
def test_default_folders_are_distinct_under_results_and_not_yet_made(
    name, tmp_path, monkeypatch, bench
):
    monkeypatch.chdir(tmp_path)
    first, second = files.claim(None, name, "key"), files.claim(None, name, "key")
    assert first != second
    assert first.parent.parent == tmp_path / "results"
    assert not list(tmp_path.iterdir())
    results = bench(name)
    results.path = first
    files.write(results, {})
    assert files.load_results(first).name == name


def test_a_folder_reads_back_exactly(tmp_path, bench, written):
    results = bench()
    results.saved = {"svr": {"w": 1 / 3}, "pso-svr": {"w": 0.1}, "my/model": {}}
    results.run["expected_mape"] = float("nan")
    again = files.load_results(written(results, tmp_path).path)
    for name, table in results.tables.items():
        pd.testing.assert_frame_equal(again.tables[name], table, check_exact=True)
    assert again.saved == results.saved
    assert again.run["saved"] == ["svr", "pso-svr", "my/model"]
    assert again.run["expected_mape"] is None
    assert (again.verdict, again.cautions) == (results.verdict, results.cautions)


def test_the_three_main_tables_always_have_headers(tmp_path, bench, written):
    results = bench()
    results.tables = {"trials": pd.DataFrame()}
    written(results, tmp_path)
    assert (tmp_path / "trials.csv").read_text() == "model,fold,trial,loss,seed,elapsed\n"
    assert "predicted" in pd.read_csv(tmp_path / "predictions.csv")
    assert "status" in pd.read_csv(tmp_path / "leaderboard.csv")


def test_other_results_are_refused_before_and_after_the_work(tmp_path, bench, written):
    late = bench()
    late.run["key"] = "other"
    late.path = files.claim(tmp_path, "waste", "other")
    written(bench(), tmp_path)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="holds results of other"):
        files.claim(tmp_path, "waste", "other")
    with pytest.raises(InputError, match="holds results of other"):
        files.write(late, {})
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["run.json", "leaderboard.csv", "folds.csv"])
def test_a_users_file_is_never_overwritten(name, tmp_path, bench, written):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        written(bench(), tmp_path)
    assert contents(tmp_path) == {name: b"mine"}


def test_a_rerun_says_so_and_removes_only_its_own_old_files(tmp_path, bench, written):
    (tmp_path / "data.csv").write_text("mine")
    assert len(written(bench(), tmp_path).notes) == 1
    second = bench()
    del second.tables["folds"]
    written(second, tmp_path)
    assert "replaced" in files.load_results(tmp_path).notes[-1]
    assert not (tmp_path / "folds.csv").exists()
    assert (tmp_path / "data.csv").read_text() == "mine"


@pytest.mark.parametrize("out", ["file", "file/below"])
def test_an_unwritable_place_is_refused_before_any_work(out, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write results"):
        files.claim(tmp_path / out, "waste", "key")


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("cut_at", range(7))
def test_the_same_command_finishes_a_folder_cut_short(
    cut_at, killed, tmp_path, monkeypatch, bench, written
):
    whole = contents(written(bench(), tmp_path / "whole").path)
    calls, write_bytes = itertools.count(), Path.write_bytes

    def cut_short(path, content):
        if next(calls) < cut_at:
            return write_bytes(path, content)
        write_bytes(path, content[:10])
        raise SystemExit if killed else OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", cut_short)
        if killed:  # a killed process tidies nothing
            patch.setattr(Path, "unlink", lambda *_, **__: None)
        stop = pytest.raises(SystemExit) if killed else pytest.raises(InputError, match="is full")
        with stop:
            written(bench(), tmp_path / "cut")
    visible = {name: data for name, data in contents(tmp_path / "cut").items() if name[0] != "."}
    assert visible.items() <= whole.items()
    assert "run.json" not in visible
    assert contents(written(bench(), tmp_path / "cut").path) == whole


def test_unreadable_folders_are_explained(tmp_path, bench, written):
    with pytest.raises(InputError, match=r"has no run\.json"):
        files.load_results(tmp_path)
    run = written(bench(), tmp_path).run
    (tmp_path / "folds.csv").unlink()
    with pytest.raises(InputError, match=r"damaged.*folds\.csv"):
        files.load_results(tmp_path)
    (tmp_path / "run.json").write_text(json.dumps(run | {"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        files.load_results(tmp_path)


def test_a_tilde_that_names_no_home_is_part_of_the_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert files.claim(Path("~$draft"), "waste", "key") == tmp_path / "~$draft"
    with pytest.raises(InputError, match="has no run"):
        files.load_results("~$draft")
