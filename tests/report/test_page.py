import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from harness.outputs.report import render, summary_html

SVG = "{http://www.w3.org/2000/svg}"

pytestmark = pytest.mark.filterwarnings("error")


def page(results):
    return render(results)["report.html"].decode()


def figures(files):
    """Every figure by name, parsed; none may hold an undefined coordinate."""
    found = {path[8:-4]: svg for path, svg in files.items() if path.startswith("figures/")}
    for name, svg in found.items():
        assert not re.search(rb"\b(nan|inf)\b", svg), name
    return {name: ElementTree.fromstring(svg) for name, svg in found.items()}


def words(figure):
    return [element.text for element in figure.iter(f"{SVG}text")]


def test_the_verdict_comes_first_and_the_methods_last(bench):
    results = bench()
    results.cautions, results.notes = ["One source."], ["A decision."]
    html = page(results)
    landmarks = ["svr is best", "One source.", "A decision.", "<table", "<figure", "We compared"]
    places = [html.index(text) for text in landmarks]
    assert places == sorted(places)


def test_every_link_leads_to_a_section_or_a_file(bench):
    files = render(bench(classes=("low", "high")))
    html = files["report.html"].decode()
    links = re.findall(r'<a href="(.*?)"', html)
    assert "figures/network.svg" in links
    assert all(link in files or f'id="{link[1:]}"' in html for link in links)


def test_a_regression_has_its_figures(bench):
    results = bench(groups=("a", "b"))
    results.tables["steps"] = pd.DataFrame({"model": "svr", "step": [1, 2], "mae": [3.0, 5.0]})
    assert set(figures(render(results))) == {
        *("leaderboard", "predictions-over-time", "actual-against-predicted", "tuning"),
        *("errors-over-time", "errors-by-group", "errors-by-step", "feature-grades", "importances"),
    }


def test_errors_over_time_are_each_periods_mean_absolute_error(bench):
    results = bench(models=("svr", "naive"), groups=("a", "b"), periods=(2019, 2020))
    misses = [100, 300, -200, -500, 110, 310, 130, 350]  # by model, then group, then year
    results.predictions["predicted"] = results.predictions["actual"] + misses
    shown = [text for text in words(figures(render(results))["errors-over-time"]) if text]
    assert shown[1:-1] == ["2019", "2020*", "svr", "150", "400", "naive", "120", "330"]


def test_the_confusion_matrix_has_actual_classes_in_rows(bench):
    results = bench(models=("svm",), classes=(0, 1))
    results.run["dataset"]["threshold"] = 35.0
    cells = {"actual": [0, 0, 1, 1], "predicted": [0, 1, 0, 1], "count": [50, 7, 9, 20]}
    results.tables["confusion"] = pd.DataFrame({"model": "svm", **cells})
    shown = words(figures(render(results))["confusion"])
    assert shown[-7:-1] == ["> 35", "50", "7", "≤ 35", "9", "20"]


def test_a_network_shows_its_arcs_stability_and_probabilities(bench):
    files = render(bench(classes=("low", "high")))
    assert {"gdp", "coal", "waste", "75%"} <= set(words(figures(files)["network"]))
    assert re.search(r"coal=low</td>.*?25.0%.*?75.0%", files["report.html"].decode())


def test_a_network_without_arcs_is_still_drawn(bench):
    results = bench(classes=("low", "high"))
    del results.tables["arcs"]
    assert {"gdp", "coal", "waste"} <= set(words(figures(render(results))["network"]))


def test_leaking_results_say_so_in_every_file(bench):
    leaking, honest = bench(cv="kfold", leaking=True), bench()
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


@pytest.mark.parametrize("value", [0.0, 5.0, -3e-12, 7e40])
def test_constant_and_extreme_values_are_drawn(bench, value):
    results = bench()
    results.predictions[["actual", "predicted"]] = value
    results.leaderboard[["mae", "mae_low", "mae_high"]] = [abs(value), np.nan, np.nan]
    results.trials["loss"] = np.inf
    assert "actual-against-predicted" in figures(render(results))


def test_one_wild_model_does_not_flatten_the_leaderboard(bench):
    results = bench()
    results.leaderboard.loc[3, ["mae", "mae_low", "mae_high"]] = 1e9
    dots = figures(render(results))["leaderboard"].findall(f".//{SVG}circle")[-3:]
    assert np.ptp([float(dot.get("cx")) for dot in dots]) > 30


def test_large_results_are_thinned_and_say_so(bench):
    models = [f"model-{number}" for number in range(35)]
    html = page(bench(models, groups=[f"g{number}" for number in range(30)], periods=range(300)))
    assert "Thinned to 800 of 9,000 points" in html
    assert "The 6 largest of 30 groups are shown" in html
    assert len(html) < 600_000


def test_each_scenario_has_a_fan_on_the_same_axes(forecast):
    files = render(forecast(scenarios=("low", "../高")))
    drawn = figures(files)
    low, high = drawn["forecast-1-low"], drawn["forecast-2-高"]
    assert (words(low)[0], words(high)[0]) == ("Scenario: low", "Scenario: ../高")
    assert words(low)[1:] == words(high)[1:]
    assert "80% interval" in words(low)
    bands = [figure.find(f".//{SVG}polygon").get("points") for figure in (low, high)]
    assert bands[0] != bands[1]
    assert "Scenarios are not intervals" in files["report.html"].decode()


def test_the_forecast_table_sets_scenarios_side_by_side(forecast):
    results = forecast(scenarios=("low", "high"), groups=("b", "a"), future=(9999, 10000))
    results.forecast[["forecast", "lower", "upper"]] = [[row, 0, 9] for row in range(8)]
    table = re.search(r'<table class="forecast">.*?</table>', page(results), re.S)[0]
    rows = [re.findall(r">([^<>]+)</t[hd]>", row) for row in table.split("</tr>")[:-1]]
    assert rows == [
        ["Group", "Time", "low", "high"],
        ["b", "9999", "0 (0 to 9)", "4 (0 to 9)"],
        ["b", "10000", "1 (0 to 9)", "5 (0 to 9)"],
        ["a", "9999", "2 (0 to 9)", "6 (0 to 9)"],
        ["a", "10000", "3 (0 to 9)", "7 (0 to 9)"],
    ]


def test_a_panel_of_quarters_fans_out_its_largest_groups(forecast):
    groups = [f"region {number}" for number in range(8)]
    results = forecast(["base"], groups, past=["2023Q3", "2023Q4"], future=["2024Q1"])
    shown = words(figures(render(results))["forecast-1-base"])
    assert [text for text in shown if text in groups] == groups[:1:-1]
    assert "2024Q1" in shown


def test_the_notebook_summary_styles_only_itself(forecast):
    html = summary_html(forecast())
    rules = re.search(r"<style>(.*)</style>", html, re.S)[1].strip().splitlines()
    assert all(rule.startswith(".harness-results") for rule in rules)
    assert "svr is best" in html
    assert "Scenarios are not intervals" in html
