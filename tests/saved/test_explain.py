import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import partial_dependence
from sklearn.linear_model import HuberRegressor
from support import command, panel, samples, yearly

import harness
from harness.errors import InputError

QUICK = {"repeats": 1, "folds": 2}
TABLE = samples(40).assign(site=np.resize(["north", "007", "west"], 40))
TABLE["y"] += 3 * (TABLE.site == "west") + TABLE.x0 * TABLE.x2


@pytest.fixture(scope="module")
def results(bench):
    return bench(TABLE, models="linear,knn,tree", **QUICK)


@pytest.fixture(autouse=True)
def _no_report(monkeypatch):
    """Drawing takes longer than explaining. The tests that run the command do draw."""
    monkeypatch.setattr("harness.outputs.report.render", lambda results: {"report.html": b""})


def by_row(shap):
    """The values with a column for each feature, once they are seen to add up."""
    rows = shap.groupby("row")
    np.testing.assert_allclose(
        rows.shap.sum() + rows.base.first(), rows.predicted.first(), atol=1e-9
    )
    return shap.pivot(index="row", columns="feature", values="shap")


def by_definition(predict, row, background):
    """Shapley's own formula."""
    names = list(background)
    subsets = [own for size in range(len(names) + 1) for own in combinations(names, size)]
    mixed = pd.concat([background.assign(**row[list(own)]) for own in subsets])
    means = predict(mixed).reshape(len(subsets), -1).mean(axis=1)
    worth = dict(zip(map(frozenset, subsets), means, strict=True))
    return {
        name: sum(
            (worth[own | {name}] - worth[own]) / (len(names) * math.comb(len(names) - 1, len(own)))
            for own in worth
            if name not in own
        )
        for name in names
    }


@pytest.mark.parametrize("name", ["linear", "knn", "tree"])
def test_shapley_values_are_those_of_the_definition_with_text_as_one_feature(results, name):
    shap, X = harness.explain(results.path, name).tables["shap"], TABLE.drop(columns="y")
    predict, values = harness.load_model(results, name).predict, by_row(shap)
    assert shap.groupby("row").predicted.first().tolist() == pytest.approx(predict(X).tolist())
    for row in (0, 17):
        expected = by_definition(predict, X.loc[row], X)
        assert values.loc[row].to_dict() == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("name", ["rf", "xgboost", "lightgbm"])
def test_the_quick_method_for_trees_is_exact_too(bench, name, monkeypatch):
    monkeypatch.setattr("shap.KernelExplainer", None)
    table = samples(30).round(1)  # so that values fall on the trees' thresholds
    results = bench(table, models=f"{name}+none", params={name: {"n_estimators": 10}}, **QUICK)
    values, X = by_row(harness.explain(results).tables["shap"]), table.drop(columns="y")
    expected = by_definition(harness.load_model(results).predict, X.loc[3], X)
    assert values.loc[3].to_dict() == pytest.approx(expected, abs=1e-4)


def test_the_other_tables_agree_with_libraries(results):
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    tables, numbers = harness.explain(results, "knn").tables, TABLE.drop(columns="site")
    curve = tables["dependence"].query("feature == 'x0'")
    grid = {"x0": curve.value.to_numpy(float)}
    model, X = harness.load_model(results, "knn"), TABLE.drop(columns="y")
    expected = partial_dependence(model, X, ["x0"], custom_values=grid)["average"][0]
    assert curve.predicted.tolist() == pytest.approx(expected.tolist())
    found = tables["correlations"].pivot(index="a", columns="b", values="correlation")
    np.testing.assert_allclose(found, numbers.corr())
    influence, design = tables["influence"].set_index("feature"), numbers.assign(y=1.0).to_numpy()
    assert influence.vif["x1"] == pytest.approx(variance_inflation_factor(design, 1))
    scaled = (numbers - numbers.min()) / (numbers.max() - numbers.min())
    gaps = scaled.drop(columns="y").sub(scaled.y, axis=0).abs()
    least, most = gaps.min(axis=None), gaps.max(axis=None)
    grades = ((least + most / 2) / (gaps + most / 2)).mean()
    assert influence.grade[grades.index].tolist() == pytest.approx(grades.tolist())


def test_the_folder_keeps_every_explanation_and_whatever_users_edited(bench):
    results = bench(samples(30), models="tree,linear", **QUICK)
    done = command("explain", results.path, "--model", "tree")
    assert done.returncode == 0 and not done.stderr
    assert "tree relies most on x0" in done.stdout and "formula is linear" in done.stdout
    assert "Shapley values of tree" in (results.path / "report.html").read_text()
    for name in ("report.html", "formulas/linear.xlsx"):
        (results.path / name).write_text("mine")
    assert "explanation.html" in harness.explain(results.path / "models/linear.json").notes[-1]
    assert (results.path / "report.html").read_text() == "mine"
    assert (results.path / "formulas/linear.xlsx").read_text() == "mine"
    again = harness.load_results(results.path)
    assert set(again.tables["shap"].model) == {"tree", "linear"}
    assert {"explain-shapley-tree", "explain-correlations"} <= set(harness.figures(again))
    with pytest.raises(InputError, match="Unknown saved model"):
        harness.explain(results, "svr")


def test_gaps_limits_and_related_features(bench):
    table = samples(60).assign(twin=lambda t: t.x0 + 0.05 * t.x2, y=lambda t: (t.y - 10).clip(0))
    table.loc[::7, "x1"] = np.nan
    results = bench(table.drop(columns="x2"), models="ridge", **QUICK)
    found = harness.explain(results)
    values, made = by_row(found.tables["shap"]), harness.predict(results, table)
    assert (values["(limits)"] > 0).tolist() == (made.predicted == 0).tolist()
    assert "x0 and twin are strongly correlated" in found.cautions[0]


@pytest.mark.parametrize("cuts", [[10], [9, 11]])
def test_a_classifier_is_explained_by_its_probabilities(bench, cuts):
    table = samples(45).assign(y=lambda t: np.array(list("abc"))[np.digitize(t.y, cuts)])
    results = bench(table, models="ridge", **QUICK)
    tables, made = harness.explain(results).tables, harness.predict(results, table)
    assert by_row(tables["shap"]).abs().mean().idxmax() == "x0"
    rows = tables["shap"].drop_duplicates("row")
    expected = [
        made.loc[row, f"p_{label}"] for row, label in zip(rows.row, rows.of_class, strict=True)
    ]
    assert rows.predicted.tolist() == pytest.approx(expected)
    assert set(tables["coefficients"].form) == {"log-odds"}


def test_an_estimator_from_python_is_explained_and_has_a_formula(bench):
    table = samples(30)
    results = bench(table, models=[HuberRegressor(alpha=0)], **QUICK)
    found = harness.explain(results, models=[HuberRegressor(alpha=0)]).tables["coefficients"]
    plain = HuberRegressor(alpha=0).fit(table.drop(columns="y"), table.y)
    assert found.coefficient.tolist() == pytest.approx([plain.intercept_, *plain.coef_], abs=1e-3)


def test_over_time_growth_is_explained_and_said_to_be(bench):
    table = yearly(25)
    found = harness.explain(bench(table, models="linear", lags=1))
    assert "growth of y" in found.verdict[0]
    growth = np.log(table[["a", "y"]]).diff()
    slope = found.tables["coefficients"].set_index("term").coefficient
    assert slope["a"] == pytest.approx(0.7, abs=0.15)
    values = by_row(found.tables["shap"])
    for name, column in {"a": growth.a[2:], "y[t-1]": growth.y.shift()[2:]}.items():
        np.testing.assert_allclose(values[name], slope[name] * (column - column.mean()))


def test_a_series_model_of_a_panel_is_explained_by_its_next_forecast(bench):
    table = panel("AB", 12)
    results = bench(table, group="region", models="stirpat,drift")
    tables = harness.explain(results, "stirpat").tables
    slope = tables["coefficients"].query("term == 'log(a)'").coefficient.iloc[0]
    growth = np.log(table.a).groupby(table.region).diff().dropna()
    expected = slope * (growth - growth.groupby(table.region).transform("mean"))
    np.testing.assert_allclose(by_row(tables["shap"])["a"], expected)
    found = harness.explain(results, "drift")
    assert "No feature changes" in found.verdict[0] and not by_row(found.tables["shap"]).any(
        axis=None
    )


def test_a_default_bench_keeps_the_best_formula_beside_a_black_box(bench, monkeypatch):
    monkeypatch.setattr(
        "harness.commands.command.default_lineup", lambda *_: ["mean", "linear", "tree"]
    )
    results = bench(samples(80).assign(y=lambda t: 5.0 + 4 * (t.x0 > 0)), **QUICK)
    assert list(results.saved) == ["tree", "linear"]
    assert any("best model with a formula is linear" in note for note in results.notes)
    assert set(harness.explain(results).tables["coefficients"].model) == {"linear"}
