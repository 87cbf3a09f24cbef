import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import QUIET, command, panel

import harness
from harness.errors import InputError
from harness.forecasting.saved import _load_pyfunc

FORMAT_1 = Path(__file__).with_name("saved_format_1.json")
PLUGIN = """
import numpy as np
from harness import Model

class Dice:
    def fit(self, X, y):
        self.face = np.random.random()
    def predict(self, X):
        return np.full(len(X), self.face)

DICE = Model("dice", regressor=Dice)
"""


@pytest.fixture
def assays():
    random = np.random.default_rng(0)
    ash, mine = random.uniform(5, 30, 400), random.choice(["north", "south", "west"], 400)
    heat = 30 - 0.4 * ash + 3 * (mine == "west") + random.normal(0, 0.5, 400)
    return pd.DataFrame({"ash": ash, "mine": mine, "heat": heat})


def test_new_rows_get_least_squares_and_intervals_of_the_noises_width(bench, assays):
    results, new = bench(assays[:200], target="heat", models="mean,linear"), assays[:199:-1]
    made = harness.predict(results.path, new[["mine", "ash"]])
    X = pd.get_dummies(assays[["ash", "mine"]], dtype=float)
    expected = X[:199:-1] @ np.linalg.lstsq(X[:200], assays.heat[:200])[0]
    assert made.predicted.tolist() == pytest.approx(expected.tolist())
    assert (made.upper - made.lower).mean() == pytest.approx(2 * 1.28 * 0.5, rel=0.15)
    assert harness.predict(results, new[new.mine == "west"]).equals(made[new.mine == "west"])
    assert harness.predict(results, new, model="mean").predicted.nunique() == 1
    with pytest.raises(InputError, match=r"lack .?ash"):
        harness.predict(results, new[["mine", "heat"]])
    with pytest.raises(InputError, match="Unknown saved model 'rf'"):
        harness.predict(results, new, model="rf")


def test_a_new_process_and_the_mlflow_loader_predict_identically(bench, assays, tmp_path):
    results = bench(assays[:40], target="heat", models="rf", repeats=1)
    new = assays[40:50].assign(mine=["east", None, *assays.mine[42:50]])
    new.to_csv(tmp_path / "new.csv", index=False)
    command = [sys.executable, "-c", "from harness.cli import main; main()", "predict"]
    done = subprocess.run([*command, results.path, tmp_path / "new.csv"], capture_output=True)
    assert b"Row 1: mine has an unseen category, east." in done.stderr
    loaded = _load_pyfunc(str(results.path / "models/rf.json")).predict(new)
    assert done.stdout.decode() == loaded.to_csv(index=False, lineterminator="\n")


def test_a_classifier_gives_labels_and_probabilities(bench, assays):
    table = assays.assign(grade=np.where(assays.heat > 24, "good", "poor")).drop(columns="heat")
    made = harness.predict(bench(table[:80], target="grade", models="linear"), table[80:])
    assert (made.predicted == table.grade[80:]).mean() > 0.9
    assert ((made.p_good > made.p_poor) == (made.predicted == "good")).all()


@pytest.mark.parametrize(("model", "lags"), [("ensemble", 0), ("linear", 1)])
def test_later_periods_are_predicted_as_a_forecast_does(bench, model, lags):
    region = panel("AB", 24).rename(columns={"y": "waste", "region": "name"})
    options = {"target": "waste", "group": "name", "models": model, "lags": lags}
    past, new = (
        region[region.year <= 2020],
        region[region.year > 2020].sample(frac=1, random_state=0),
    )
    results = bench(past, **options)
    expected = harness.forecast(past, future=new, jobs=1, **options, **QUIET).forecast
    expected = expected.set_index(["group", "time"]).forecast[zip(new.name, new.year, strict=True)]
    assert harness.predict(results, new).predicted.tolist() == pytest.approx(expected.tolist())
    with pytest.raises(InputError, match="after 2020"):
        harness.predict(results, past)


def test_a_plugins_model_needs_its_plugin_and_leaves_the_generator_alone(bench, assays, tmp_path):
    (plugin := tmp_path / "dice.py").write_text(PLUGIN)
    results = bench(assays[:30], target="heat", models="dice", plugins=plugin)
    with pytest.raises(InputError, match="--plugin"):
        harness.predict(results.path, assays)
    before = np.random.get_state()
    first, second = (harness.predict(results.path, assays, plugins=plugin) for _ in range(2))
    assert first.equals(second)
    assert np.array_equal(before[1], np.random.get_state()[1])


def test_an_estimator_is_not_mistaken_for_the_built_in_of_its_name(bench, assays):
    from sklearn.linear_model import Ridge

    results = bench(assays[:30], target="heat", models=[Ridge(alpha=1e9)])
    with pytest.raises(InputError, match="not a built-in"):
        harness.predict(results, assays)
    assert harness.predict(results, assays, models=[Ridge(alpha=1e9)]).predicted.std() < 1e-5


def test_the_first_format_still_opens(caplog):
    """Never regenerate this file. Its rows obey y = 2x + 1 exactly."""
    made = harness.predict(FORMAT_1, pd.DataFrame({"x": [20, -3]}))
    assert made.predicted.tolist() == pytest.approx([41, -5])
    assert "no longer predicts" not in caplog.text


def test_a_model_that_now_predicts_differently_says_so(tmp_path, caplog):
    document = json.loads(FORMAT_1.read_text())
    document["check"]["predicted"][0] += 1
    (path := tmp_path / "linear.json").write_text(json.dumps(document))
    harness.predict(path, pd.DataFrame({"x": [1]}))
    assert "no longer predicts as it did" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "Upgrade"),
        ({"rows": {}}, "damaged"),
        ({"train": [999]}, "damaged"),
        ({"params": {"nonsense": 1}}, "damaged"),
        ({"model": "os.getcwd"}, "Unknown model"),
    ],
)
def test_an_unusable_file_is_refused(tmp_path, change, message):
    (path := tmp_path / "linear.json").write_text(
        json.dumps(json.loads(FORMAT_1.read_text()) | change)
    )
    with pytest.raises(InputError, match=message):
        harness.predict(path, pd.DataFrame({"x": [1]}))


def test_a_torch_plugin_predicts_alike_in_every_process(bench, assays, tmp_path):
    (plugin := tmp_path / "late.py").write_text(
        """
import numpy as np
from harness import Model

class Late:
    def fit(self, X, y):
        import torch
        self.level = torch.rand(1).item()
    def predict(self, X):
        return np.full(len(X), self.level)

late = Model("late", Late)
"""
    )
    results = bench(assays[:30], target="heat", models="late", plugins=plugin)
    assays[:3].to_csv(rows := tmp_path / "rows.csv", index=False)
    printed = command("predict", results.path, rows, "--plugin", plugin).stdout
    assert printed == harness.predict(results.path, rows, plugins=plugin).to_csv(index=False)
