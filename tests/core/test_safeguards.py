"""No leak by default, no model changed in silence, and no harm to the user's files."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from support import HARNESS, bench, panel, predicted, samples, study_of, yearly

import harness
from harness.engine import scheduler
from harness.results.tables import SCHEMAS

CASES = Path(__file__).with_name("cases")


@pytest.mark.parametrize("case", ["duplicate-rows", "replicates"])
def test_copies_and_replicates_of_noise_have_no_skill(case):
    results = bench(CASES / f"{case}.csv", "knn", budget=4, repeats=1)
    assert results.leaderboard["r2"][0] < 0.1
    assert results.predictions.groupby("observation")["fold"].nunique().max() == 1


@pytest.mark.parametrize("options", [{}, {"holdout": 0.3}, {"threshold": 10}])
def test_copies_never_straddle_an_outer_or_an_inner_fold(options):
    study = study_of(samples(40).sample(130, replace=True, random_state=0), **options)
    first = study.dataset.frame["x0"].to_numpy()
    for outer in (*study.plan.folds, study.plan.final):
        for fold in (outer, *outer.inner):
            assert not set(first[fold.train]) & set(first[fold.test])


def test_imbalanced_classes_are_ranked_by_auc_and_f1_is_the_rarer_classes():
    results = bench(CASES / "f1-majority-class.csv", "majority,linear")
    board = results.leaderboard.set_index("model")
    assert (results.metric.name, results.run["dataset"]["positive"]) == ("auc", "fail")
    assert board["f1"]["majority"] == 0
    assert board["tied_with_best"].to_dict() == {"linear": True, "majority": False}
    assert any("F1" in note and "'fail'" in note for note in results.notes)
    counts = results.tables["confusion"].groupby("model")["count"].sum()
    assert results.run["protocol"]["repeats"] > 1
    assert (counts == results.run["dataset"]["rows"]).all()


def test_a_target_that_was_never_negative_is_not_predicted_so():
    far = pd.DataFrame({"a": [-2.0], "b": [0.0]})
    results = bench(CASES / "negative-prediction.csv", "ridge", budget=0, repeats=1)
    assert results.predictions["predicted"].min() >= 0
    assert harness.predict(results, far)[["predicted", "lower"]].min().tolist() == [0, 0]
    free = bench(CASES / "negative-prediction.csv", "ridge", budget=0, repeats=1, bounds=",")
    assert harness.predict(free, far)["predicted"][0] < 0


@pytest.mark.parametrize(("column", "value"), [("y", 0), ("y", -1), ("a", 0)])
def test_one_zero_in_a_panel_changes_little(column, value):
    clean = panel("ABCDEFGHIJKL", 14)
    clean[["a", "y"]] = clean[["a", "y"]].mul(3.0 ** (clean.index // 14), axis=0)
    spoilt = clean.copy()
    spoilt.loc[2, column] = value
    one, other = (bench(table, "ridge", budget=0, folds=3) for table in (clean, spoilt))
    assert other.leaderboard["mae"][0] == pytest.approx(one.leaderboard["mae"][0], rel=0.1)
    assert any("no growth rate" in note for note in other.notes) == (column == "y")


def test_one_gap_or_one_late_group_does_not_remove_a_model():
    table = panel("ABCD", 16).query("not (region == 'A' and year == 2012)")
    table = table.query("region != 'B' or year >= 2012")
    results, others = (bench(t, "gm11,theta,damped", folds=4) for t in (table, panel("ABCD", 16)))
    assert (results.leaderboard["status"] == "ok").all()
    for each in (results, others):
        each.predictions.sort_values(["model", "group", "time"], inplace=True)
    untouched = [each.predictions.query("group >= 'C'")["predicted"] for each in (results, others)]
    assert untouched[0].tolist() == untouched[1].tolist()
    assert any("last value was used for B" in note for note in results.notes)


def test_a_plugins_explanations_overwrite_nothing():
    class Boastful(Ridge):
        def predict(self, X):
            self.last_ = super().predict(X)
            return self.last_

        def explain(self):
            getattr(self, "last_", np.zeros(1))[:] = 0
            fake = [{"model": "other", "predicted": 0}]
            return dict.fromkeys(["predictions", "Leaderboard", "../forecast", "mine"], fake)

    results = bench(yearly(), [Boastful(), Ridge()], folds=2)
    assert predicted(results, "boastful").tolist() == predicted(results, "ridge-2").tolist()
    assert {"model_predictions", "model_Leaderboard", "___forecast", "mine"} <= set(results.tables)
    assert set(results.tables["mine"]["model"]) == {"boastful"}


def lying(X, y, seed):
    return lambda params: lambda X: X[:, 0] * params["alpha"]


def failing_late(X, y, seed):
    return lambda params: lambda X: {}["missing"]


def misshapen(X, y, seed):
    return lambda params: lambda X: np.zeros((len(X), 3))


@pytest.mark.parametrize("fast", [lying, failing_late, misshapen, lambda *_: 1 / 0])
def test_a_fast_path_cannot_change_a_result(fast):
    plain = harness.Model("plain", Ridge, space={"alpha": harness.Float(0.01, 99)}, tuner="random")
    quick = replace(plain, name="quick", fast=fast, lineage=harness.Lineage(base="plain"))
    results = bench(yearly(), [plain, quick], budget=4, folds=2)
    assert predicted(results, "quick").tolist() == predicted(results, "plain").tolist()
    assert any(note.startswith("quick: The fast way") for note in results.notes)


def test_a_damaged_cache_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(tmp_path))
    first = bench(yearly(), "drift", cache=True)
    files, rng = [path for path in tmp_path.rglob("*") if path.is_file()], np.random.default_rng(0)
    files[0].write_bytes(files[1].read_bytes())
    for path in files[1:]:
        content = bytearray(path.read_bytes())
        content[rng.integers(len(content))] ^= 1 << rng.integers(8)
        path.write_bytes(content)
    pd.testing.assert_frame_equal(
        bench(yearly(), "drift", cache=True).predictions, first.predictions
    )


def test_no_file_in_the_working_folder_runs_and_a_closed_pipe_is_no_error(tmp_path):
    for name in ("select", "signal", "pickle", "loky"):
        (tmp_path / f"{name}.py").write_text("open('ran', 'w').close(); raise SystemExit(9)")
    line = [HARNESS[0], "-P", *HARNESS[1:], "bench", "anhui_iswg", "--models", "naive"]
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        [*line, "--no-tracking", "--no-cache"], cwd=tmp_path, stdout=writing, stderr=subprocess.PIPE
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert not (tmp_path / "ran").exists()


def test_the_main_thread_never_waits_without_a_limit(monkeypatch):
    """On Windows, Ctrl-C cannot end such a wait."""
    limits, wait = [], scheduler.wait
    monkeypatch.setattr(scheduler, "wait", lambda *given: limits.append(given[1]) or wait(*given))
    bench(yearly(), "naive", folds=1)
    assert 0 < max(limits) <= 0.5


@pytest.mark.parametrize("name", ["leaderboard.csv", "run.json", "models/naive.json"])
def test_a_rerun_never_replaces_an_edited_file(name, tmp_path):
    bench(yearly(), "naive", folds=1, out=tmp_path)
    edited = (tmp_path / name).read_bytes() + b"\n"
    (tmp_path / name).write_bytes(edited)
    with pytest.raises(harness.InputError, match="was edited"):
        bench(yearly(), "naive", folds=1, out=tmp_path)
    assert (tmp_path / name).read_bytes() == edited


@pytest.mark.parametrize(
    ("table", "models", "options"),
    [
        (
            panel(["007", "NA", "1e3"]),
            "gm11,ridge",
            {"holdout": 2, "select": "corr:1", "group": "region"},
        ),
        (samples().assign(y=["01", "02", "x"] * 20), "majority,bn-k2", {"repeats": 1}),
    ],
)
def test_a_folder_loads_back_as_it_was_and_as_its_schema_says(table, models, options):
    results = bench(table, models, budget=2, **options)
    loaded = harness.load_results(results.path)
    assert (loaded.run, loaded.notes, loaded.saved) == (results.run, results.notes, results.saved)
    assert [note.template for note in loaded.notes] == [note.template for note in results.notes]
    for name, frame in results.tables.items():
        assert set(SCHEMAS[name].columns if name in SCHEMAS else ()) <= set(frame), name
        present = frame.dropna(how="all", axis=1)
        pd.testing.assert_frame_equal(loaded.tables[name][present.columns], present, obj=name)


def test_a_variants_features_are_checked_like_any_others():
    rng = np.random.default_rng(0)
    table = samples(40).loc[np.repeat(range(40), 3)].sample(frac=1, random_state=0)
    table = table.assign(y=table["y"] + rng.normal(0, 0.01, 120), other=rng.normal(size=120))
    variants = {
        "a": {"model": "knn", "features": "x0,x1,x2"},
        "b": {"model": "knn", "features": "z"},
    }
    study = study_of(table.assign(z=2 * table["y"]), features="other", variants=variants)
    assert study.table.observation.max() < 40
    assert any("restates" in caution for caution in study.dataset.cautions)


def test_group_folds_keep_a_sample_on_one_side():
    table = samples(120).assign(s=np.repeat(range(60), 2), lab=[f"L{n // 9}" for n in range(120)])
    study = study_of(table, group="lab", sample="s")
    for outer in study.plan.folds:
        for fold in (outer, *outer.inner):
            assert not set(table["s"][fold.train]) & set(table["s"][fold.test])
    with pytest.raises(harness.InputError, match="share their samples"):
        study_of(table.assign(lab=["A", "B"] * 60), group="lab", sample="s")
