import html as markup
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from harness.messages import Message
from harness.outputs.language import speaking
from harness.outputs.report import render, summary_html
from harness.results.tables import SCHEMAS

pytestmark = pytest.mark.filterwarnings("error")


def page(results):
    return render(results)["report.html"].decode()


def with_few_figures(results):
    """Far quicker, where only the tables matter."""
    results.tables["predictions"] = results.predictions.groupby("model").head(1)
    for name in ("trials", "importance", "selection"):
        del results.tables[name]
    return results


def rows(html, name):
    """The cells of the first table of that name."""
    table = re.search(rf'<table class="{name}">.*?</table>', html, re.S)[0]
    cells = (re.findall(r">([^<>]+)</t[hd]>", row) for row in table.split("</tr>")[:-1])
    return [[markup.unescape(cell) for cell in row] for row in cells]


def group(html, name):
    return re.search(rf"<details><summary>{name}</summary>.*?</details>", html, re.S)[0]


def test_the_verdict_comes_first_and_terms_follow_their_table(bench):
    results = bench(focus="Anhui")
    results.cautions, results.notes = ["One source."], ["A decision."]
    html = page(results)
    landmarks = [
        *("Only Anhui is scored", "svr is best", "One source.", "A decision.", "A fold is"),
        *("<table", "<b>Tied</b>", "<b>true drivers</b>", "<b>ridge</b> what ridge does"),
        *("<figure", "We compared"),
    ]
    places = [html.index(text) for text in landmarks]
    assert places == sorted(places)


def test_the_leaderboard_follows_the_metric_and_marks_training_scores(bench):
    results = with_few_figures(bench(metric="r2"))
    results.run["ties"]["level"] = 0.99
    results.leaderboard[["r2", "r2_low", "r2_high", "train_r2"]] = [0.5, 0.25, 0.75, 1.0]
    html = page(results)
    head, first = rows(html, "leaderboard")[:2]
    assert head[:4] == ["Model", "Test R²", "R² interval", "Tied"]
    assert first[:4] == ["svr", "0.500", "0.250 to 0.750", "yes"]
    training = head.index("Training R²")
    assert first[training] == "1.000" and training > head.index("MAE")  # after the test scores
    assert "Higher R² is better" in html and "a chance of 99%" in html


def test_any_declared_table_with_a_title_appears(bench, monkeypatch):
    schema = replace(SCHEMAS["parameters"], name="novel", title=Message("Something new"))
    monkeypatch.setitem(SCHEMAS, "novel", schema)
    results = with_few_figures(bench())
    results.tables["novel"] = pd.DataFrame({"model": ["svr"], "odd_measure": [1.5]})
    files = render(results)
    shown = rows(files["report.html"].decode(), "novel")
    assert shown == [["Model", "Odd measure"], ["svr", "1.500"]]
    assert {"tables/novel.md", "tables/novel.tex", "figures/leaderboard.svg"} <= set(files)


def test_classes_appear_by_their_names(bench):
    results = bench(models=("svm",), classes=(0, 1))
    results.run["dataset"]["threshold"] = 35.0
    child = {
        "variable": "gdp",
        "state": "1",
        "given": "coal: up to 1; waste: 1",
        "probability": 1.0,
    }
    table = results.tables["probabilities"]
    results.tables["probabilities"] = pd.concat([table, table[:1].assign(**child)])
    html = page(results)
    assert rows(html, "probabilities") == [
        ["Given", "> 35", "≤ 35"],
        ["coal: low", "25.0%", "75.0%"],
    ]
    assert "coal: ≤ 1; waste: ≤ 35" in html
    assert {row[1] for row in rows(html, "confusion")[1:]} == {"> 35", "≤ 35"}


def test_leaking_results_say_so_in_every_file(bench):
    leaking, honest = bench(cv="kfold", leaking=True), with_few_figures(bench())
    for path, content in render(leaking).items():
        assert path.endswith(".xlsx") or b"LEAKING" in content, path
    assert "LEAKING" in summary_html(leaking)
    assert not any(b"LEAKING" in content for content in render(honest).values())


def test_without_any_score_the_page_gives_the_reasons(bench):
    results = bench()
    board = results.leaderboard.assign(status="failed", reason="it crashed", mae=np.nan)
    results.tables = {"leaderboard": board, "predictions": results.predictions[:0]}
    assert set(render(results)) == {"report.html", "tables.xlsx"}
    assert "it crashed" in page(results)
    assert "it crashed" in summary_html(results)


def test_large_results_are_thinned_but_every_group_has_every_score(bench):
    models = [f"model-{number}" for number in range(12)]
    html = page(bench(models, groups=[f"g{number}" for number in range(31)], periods=range(100)))
    assert "600 of 3,100 points are shown" in html
    assert "The 6 largest of 31 groups are shown" in html
    assert len(html) < 1_000_000
    for number in range(31):
        expected = [[model, f"{500 + 31 * at + number}"] for at, model in enumerate(models)]
        assert rows(group(html, f"g{number}"), "groups")[1:] == expected


def test_every_group_has_its_forecast_and_its_assumptions_as_given(forecast):
    results = with_few_figures(forecast(groups=("b", "a"), future=(9999, 10000)))
    results.forecast[["forecast", "lower", "upper"]] = [[row, 0, 9] for row in range(8)]
    results.tables["assumptions"].loc[7, "rate"] = 0.09
    html = page(results)
    assert "Scenarios are not intervals" in html
    assert rows(html, "forecast") == [
        ["Group", "Period", "low", "high"],
        ["b", "10000", "1 (0 to 9)", "5 (0 to 9)"],
        ["a", "10000", "3 (0 to 9)", "7 (0 to 9)"],
    ]
    assert rows(group(html, "a"), "forecast")[1:] == [
        ["9999", "2 (0 to 9)", "6 (0 to 9)"],
        ["10000", "3 (0 to 9)", "7 (0 to 9)"],
    ]
    assert [row[-2] for row in rows(group(html, "a"), "assumptions")[1:]] == [
        "6.125%",
        "4%",
        "6.125%",
        "9%",
    ]
    assert [row[-1] for row in rows(html, "assumptions")[1:]] == [
        "6.125%",
        "4%",
        "6.125%",
    ]  # shared


def test_a_chinese_page_has_no_english_of_ours(forecast):
    results = forecast(scenarios=("低", "高"), groups=("甲", "乙"))
    results.verdict, results.leaderboard["summary"] = ["结论。"], ""
    with speaking("zh"):
        html = page(results)
    assert '<html lang="zh">' in html
    shown = re.sub(
        r"<(style|footer|title)>.*?</\1>|<section id=.methods.*|<.*?>", " ", html, flags=re.S
    )
    names = {"harness", "forecast", "example", "waste", "tonnes", "year", "coal", "ridge", "naive"}
    assert set(re.findall(r"\b[A-Z]?[a-z]{4,}", shown)) <= {*names, "Optuna", results.title}


def test_the_notebook_summary_styles_only_itself(forecast):
    html = summary_html(forecast())
    rules = re.search(r"<style>(.*)</style>", html, re.S)[1].strip().splitlines()
    assert all(rule.startswith(".harness-results") for rule in rules if rule)
    assert "svr is best" in html
    assert "Scenarios are not intervals" in html
