import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from harness.errors import InputError

pytestmark = pytest.mark.usefixtures("no_report")
ROOT = Path(__file__).parents[2]


def by_scenario(results):
    return results.forecast.pivot(index="time", columns="scenario", values="forecast")


def driver(results, name):
    return results.tables["drivers"].query("feature == @name").set_index("time")["value"]


def words(results):
    return " ".join([*results.verdict, *results.notes])


def test_a_future_file_sets_the_periods_and_drivers(forecast, town, tmp_path):
    town[:18:-1][["price", "year", "gdp"]].to_csv(tmp_path / "future.csv", index=False)
    results = forecast(town[:19], future=tmp_path / "future.csv")
    made = pd.read_csv(results.path / "forecast.csv")
    assert list(made)[:6] == ["scenario", "group", "time", "forecast", "lower", "upper"]
    assert made.time.tolist() == [*range(2019, 2024)]
    assert set(made.scenario) == {"base"}
    assert made.forecast.to_numpy() == pytest.approx(town.waste[19:], rel=0.03)
    assert (np.diff(made.upper - made.lower) > 0).all()
    assert 0.002 < json.loads((results.path / "run.json").read_text())["expected_mape"] < 0.03
    found = results.tables["elasticities"].elasticity.tolist()
    assert found == pytest.approx([0.8, -0.4], abs=0.1)


@pytest.mark.parametrize(("model", "lags"), [("ensemble", 0), ("linear", 2)])
def test_a_forecast_is_the_backtest_of_the_same_origin(forecast, quiet, town, model, lags):
    options = {"models": model, "lags": lags}
    bench = harness.bench(town, target="waste", horizon=3, folds=1, **options, **quiet())
    poisoned = town.assign(waste=town.waste.where(town.year <= 2020, 1e9))
    made = forecast(poisoned, train_until=2020, future=poisoned[-3:], **options)
    assert made.forecast.forecast.tolist() == pytest.approx(bench.predictions.predicted.tolist())


def test_rows_without_a_target_are_the_future(forecast, town):
    blank = town.assign(waste=town.waste.where(town.year <= 2020))
    assert by_scenario(forecast(blank)).base.tolist() == pytest.approx(town.waste[-3:], rel=0.02)


def test_forecast_drivers_widen_the_intervals(forecast, town):
    def width(**options):
        made = forecast(town[:19], **options).forecast
        return (made.upper - made.lower).to_numpy()

    assert (width(scenarios="forecast") > 2 * width(future=town[19:])).all()


def test_growth_rates_compound_and_the_rest_is_forecast(forecast, town):
    results = forecast(town, growth="gdp=6.5%", until=2026)
    expected = town.gdp.iloc[-1] * 1.065 ** np.arange(1, 4)
    assert driver(results, "gdp").tolist() == pytest.approx(expected)
    rates = results.tables["rates"].set_index("feature")
    assert rates.rate["gdp"] == pytest.approx(0.065)
    assert rates.source["price"] == "forecast"


def test_a_scenario_takes_rates_by_period_or_values(forecast, town):
    plan = {"gdp": {2024: "10%", 2026: 0}, "price": {"values": {2025: 300, 2029: 500}}}
    results = forecast(town, scenarios={"plan": plan}, until=2027)
    gdp, price = town.iloc[-1][["gdp", "price"]]
    assert driver(results, "gdp").tolist() == pytest.approx(gdp * np.array([1.1, 1.21, 1.21, 1.21]))
    assert driver(results, "price").tolist() == pytest.approx([(price + 300) / 2, 300, 350, 400])


def test_built_in_scenarios_use_past_growth_and_declared_signs(forecast, town):
    results = forecast(town, signs="price=-")
    rates = results.tables["rates"].pivot(index="scenario", columns="feature", values="rate")
    past = town.pct_change().quantile([0.25, 0.5, 0.75])
    assert rates.gdp[["low", "middle", "high"]].tolist() == pytest.approx(past.gdp)
    assert rates.price[["high", "middle", "low"]].tolist() == pytest.approx(past.price)
    assert "cross" not in words(results)


def test_extremes_drop_outlying_rates(forecast):
    gdp = 100 * np.cumprod([1, 1.02, 1.03, 1.04, 1.9, 1.05, 1.06, 1.04])
    table = pd.DataFrame({"year": range(2000, 2008), "gdp": gdp, "waste": gdp / 2})
    rates = forecast(table, scenarios="extremes").tables["rates"].rate
    assert rates.tolist() == pytest.approx([0.02, 0.04, 0.06])


def test_anhui_scenarios_are_ordered_whatever_the_seed(quiet):
    first, second = (harness.forecast("anhui_iswg", until=2035, seed=s, **quiet()) for s in (0, 1))
    paths = by_scenario(first)
    assert ((paths.low < paths.middle) & (paths.middle < paths.high)).all()
    assert paths.equals(by_scenario(second))
    assert "only 5 could be tested" in words(first)
    assert "leave the range of the data" in words(first)


def test_crossing_and_ignored_scenarios_are_flagged(forecast, town):
    assert "high is below low" in words(forecast(town.assign(waste=1e4 / town.gdp), drop="price"))
    assert "theta ignores the scenario" in words(forecast(town, models="theta", growth="gdp=2%"))
    assert "all past rates for gdp" in words(forecast(town, growth="gdp=40%"))


def test_the_best_backtest_is_chosen_and_seeds_show_their_spread(forecast, town):
    results = forecast(town[:19], future=town[19:], models="rf,linear", budget=0)
    assert set(results.forecast.model) == {"linear"}
    other = results.tables["alternatives"]
    assert (other.seed_low < other.seed_high).all()
    assert other.forecast.between(other.seed_low, other.seed_high).all()


def test_a_ragged_panel_continues_each_group_from_its_own_end(forecast, region):
    past = region[(region.year < 2020) | ((region.year == 2020) & (region.name == "city"))]
    made = forecast(past, group="name", future=region[region.year > 2020]).forecast
    actual = region.set_index(["name", "year"]).waste[zip(made.group, made.time, strict=True)]
    assert len(made) == 6
    assert made.forecast.tolist() == pytest.approx(actual.tolist(), rel=0.03)
    focused = forecast(past, group="name", focus="town", future=region[21:24].drop(columns="name"))
    assert focused.forecast.forecast.tolist() == made[made.group == "town"].forecast.tolist()


@pytest.mark.parametrize("waste", [[3, 5, 6, 9, 10], [4, 0, -2, 0, -5, -6, -9]])
def test_a_short_series_without_drivers_can_be_forecast_far_ahead(forecast, waste):
    table = pd.DataFrame({"year": 2000 + np.arange(len(waste)), "waste": waste})
    results = forecast(table, until=2020)
    made = results.forecast
    assert made.time.iloc[-1] == 2020
    assert ((made.lower < made.forecast) & (made.forecast < made.upper)).all()
    assert (results.run["expected_mape"] is None) == (0 in waste)


def test_a_quarterly_series_keeps_its_seasons_under_a_growth_rate(forecast):
    sales = 100 * 1.01 ** np.arange(36) * np.resize([0.8, 1, 1.3, 0.9], 36)
    quarters = pd.period_range("2015Q1", periods=36, freq="Q").astype(str)
    table = pd.DataFrame({"quarter": quarters, "sales": sales, "waste": sales / 2})
    made = forecast(table[:32], time="quarter", growth="sales=1%", until="2023Q4").forecast
    assert made.time.tolist() == list(quarters[32:])
    assert made.forecast.tolist() == pytest.approx(sales[32:] / 2, rel=0.01)


def test_a_long_history_is_backtested_over_the_whole_horizon(forecast):
    waste = 100 + np.random.default_rng(0).normal(0, 1, 60)
    results = forecast(pd.DataFrame({"year": range(1960, 2020), "waste": waste}), horizon=20)
    assert results.predictions.step.max() == 20
    assert "could be tested" not in words(results)


def test_the_plan_template_runs(quiet):
    plan = ROOT / "examples/five_year_plan.toml"
    results = harness.forecast("anhui_iswg", until=2030, scenarios=plan, **quiet())
    assert set(results.forecast.scenario) == {"plan", "slowdown", "targets"}


@pytest.mark.parametrize("name", ["paper000_scenarios", "paper003_forecast"])
def test_the_papers_forecasts_run(quiet, name):
    results = harness.forecast(ROOT / f"experiments/{name}.toml", seeds=1, budget=0, **quiet())
    assert set(results.leaderboard.status) == {"ok"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"until": 2023}, "not after 2023"),
        ({"until": 2300}, "limit is 200"),
        ({"growth": "gpd=3%"}, "Did you mean 'gdp'"),
        ({"growth": "gdp=6.5"}, "such as 6.5%"),
        ({"growth": "gdp=-100%"}, "above -100%"),
        ({"growth": "gdp=3%", "scenarios": "extremes"}, "only one"),
        ({"scenarios": "nowhere.toml"}, "Cannot read"),
        ({"scenarios": {"gdp": "3%"}}, "under a .name."),
        ({"scenarios": {"a": {"gdp": {"value": [1]}}}}, "Did you mean 'values'"),
        ({"scenarios": {"a": {"gdp": {"values": {2020: 1}}}}}, "history"),
        ({"future": pd.DataFrame({"year": [2024], "gdp": [1]})}, "lacks .?price"),
        ({"future": pd.DataFrame({"year": [2020], "gdp": [1]})}, "no row to forecast"),
        ({"future": pd.DataFrame({"year": [2024] * 2, "gdp": [1, 2]})}, "twice"),
        ({"time": "none"}, "needs a time column"),
        ({"threshold": 400}, "numeric target"),
        ({"models": "majority"}, "No model can forecast"),
    ],
)
def test_mistakes_are_named(forecast, town, options, message):
    with pytest.raises(InputError, match=message):
        forecast(town, **options)


def test_a_missing_file_that_begins_with_a_tilde_is_the_users_mistake(quiet):
    with pytest.raises(InputError, match="Cannot read"):
        harness.forecast("anhui_msw", scenarios="~$plans.toml", **quiet())
    with pytest.raises(InputError, match="has no run"):
        harness.predict("~$results", "rows.csv")
