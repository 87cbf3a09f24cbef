import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import panel, samples, yearly

import harness
from harness.explaining.explanation import Explanation
from harness.models.registry import Registry
from harness.outputs import formulas
from harness.saved.model import SavedModel
from harness.settings import Settings

QUICK = {"repeats": 1, "folds": 2}
WITH_FORMULA = [name for name, model in Registry.load().built_in.items() if model.tags.formula]


def explained(results, name=None):
    saved = results.saved[name or next(iter(results.saved))]
    return Explanation(SavedModel(saved, Settings()).fitted)


def assays(rows=80, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"ash": random.uniform(5, 30, rows), "T (K)": random.uniform(900, 1200, rows)}
    )
    return table.assign(**{"=mine": random.choice(['=1+"1', "007", "west"], rows)})


def test_a_known_linear_formula_comes_back(bench):
    table = assays().drop(columns="=mine").assign(y=lambda t: 30 - 0.4 * t.ash + 0.002 * t["T (K)"])
    found = explained(bench(table, models="linear", **QUICK))
    coefficients = found.coefficients().set_index("term").coefficient.to_dict()
    assert coefficients == pytest.approx({"intercept": 30, "ash": -0.4, "T (K)": 0.002})
    assert formulas.equation(found.formulas[0]) == [
        "y = 30 - 0.4 * ash + 0.002 * [T (K)]",
        "predicted = max(y, 0)",
    ]


@pytest.mark.parametrize("name", ["quadratic+none", "fuzzy+none"])
def test_a_known_quadratic_formula_comes_back(bench, name):
    table = assays().drop(columns="=mine").rename(columns={"T (K)": "t"})
    table["y"] = 50 + 2 * table.ash - 0.03 * table.ash**2 + 0.001 * table.ash * table.t
    found = explained(bench(table, models=name, **QUICK)).coefficients()
    expected = {"intercept": 50, "ash": 2, "t": 0, "ash^2": -0.03, "ash*t": 0.001, "t^2": 0}
    assert found.set_index("term").coefficient.to_dict() == pytest.approx(expected, abs=1e-5)


def test_known_formulas_over_time_come_back(bench):
    table = yearly().assign(y=lambda t: 200 * t.a**0.7 * t.b**0.3)
    results = bench(table, models="stirpat,linear", params={"stirpat": {"alpha": 0}})
    for name, form, expected in [
        ("stirpat", "log", {"intercept": np.log(200), "log(a)": 0.7, "log(b)": 0.3}),
        ("linear", "growth", {"intercept": 0, "a": 0.7, "b": 0.3}),
    ]:
        found = explained(results, name).coefficients().set_index("term")
        assert found.coefficient.to_dict() == pytest.approx(expected, abs=1e-6)
        assert set(found.form) == {form}


def test_every_model_that_claims_a_formula_has_one_that_predicts_as_it_does(bench):
    """A formula that differs from the model's predictions is left out."""
    results = bench(yearly(14), models=[*WITH_FORMULA, "knn"], folds=2, horizon=1)
    assert [name for name in results.saved if not explained(results, name).formulas] == ["knn"]
    assert len(results.saved) == len(WITH_FORMULA) + 1


def unordered(model, target, **options):
    table = assays(120)
    heat = 12 - 0.4 * table.ash + 3 * (table["=mine"] == "007") + np.sin(table["T (K)"])
    return table.assign(y=target(heat))[:100], table[100:], {"models": model, **QUICK, **options}


def timed(model, table, **options):
    later = table.year > table.year.max() - 3
    return table[~later], table[later], {"models": model, "folds": 2, "horizon": 1, **options}


def quarterly():
    table = yearly(43).assign(year=pd.period_range("2010Q1", periods=43, freq="Q").astype(str))
    table["y"] *= np.resize([1, 1.2, 0.9, 1.1], 43)
    return table[:40], table[40:], {"models": "ridge", "lags": 2, "folds": 2, "time": "year"}


def wide():
    table = samples(220, 15)
    return table[:215], table[215:], {"models": "quadratic", **QUICK}


CASES = {
    "text and a bound": unordered("quadratic", lambda heat: heat.clip(0)),
    "components": unordered("ridge", lambda heat: heat, select="pca:3"),
    "two classes": unordered("ridge", lambda heat: np.where(heat > 6, "=good", "poor")),
    "three classes": unordered(
        "ridge", lambda heat: np.array(list("abc"))[np.digitize(heat, [3, 8])]
    ),
    "one against the rest": unordered(
        "sgd", lambda heat: np.array(list("abc"))[np.digitize(heat, [3, 8])]
    ),
    "many terms": wide(),
    "seasons and lags": quarterly(),
    "differences": timed(
        "linear", yearly().assign(y=lambda t: t.y - t.y.mean(), b=lambda t: t.b - 11)
    ),
    **{name: timed(name, panel("AB", 14), group="region") for name in ("ridge", "gm1n", "stirpat")},
    **{
        name: timed(name, yearly(14))
        for name in ("gm11", "fgm11", "dgm11", "ngm11", "verhulst", "gm0n")
    },
}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_computes_what_predict_does(bench, tmp_path):
    expected = {}
    for case, (past, new, options) in CASES.items():
        results = bench(past, **options)
        found, dataset = explained(results), results.run["dataset"]
        path = tmp_path / f"{case}.xlsx"
        path.write_bytes(formulas.workbook(found.formulas, dataset["time"], dataset["group"]))
        book = openpyxl.load_workbook(path)  # it drops the values that were stored with formulas
        header, *rows = book["predict"].iter_rows(min_row=3)
        names, places = [cell.value for cell in header], []
        assert {cell.data_type for cell in header} == {"s"}
        keys = [name for name in (dataset["group"], dataset["time"]) if name]
        for count, given in enumerate(new.to_dict("records")):
            own = (
                at
                for at, row in enumerate(rows)
                if all(row[names.index(k)].value == given[k] for k in keys)
            )
            places.append(next(own) if keys else count)
            for name in set(dataset["features"]) & set(names):
                cell = rows[places[-1]][names.index(name)]
                cell.value = given[name]
                cell.data_type = "s" if isinstance(given[name], str) else "n"
        book.save(path)
        expected[case] = places, harness.predict(results, new)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = [
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        tmp_path / "out",
    ]
    subprocess.run([*convert, *tmp_path.glob("*.xlsx")], check=True, capture_output=True)
    for case, (places, made) in expected.items():
        sheet = pd.read_excel(tmp_path / "out" / f"{case}.xlsx", header=2)
        for column in made.filter(regex="^(predicted|p_)"):
            wanted = made[column].tolist()
            wanted = pytest.approx(wanted, rel=1e-8) if made[column].dtype == float else wanted
            assert sheet[column][places].tolist() == wanted, case
        if len(places) == 20:  # rows that nobody typed in stay empty
            assert sheet.predicted[20:].isna().all()
