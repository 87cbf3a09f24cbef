"""Plans by region, totals, caps, and what the verdict says of them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT

import harness
from harness.errors import InputError
from harness.forecasting.checks import choose
from harness.forecasting.findings import Choice
from harness.models.drivers import continued
from harness.models.trend import DampedTrend

pytestmark = pytest.mark.usefixtures("no_report")
CASES = Path(__file__).parent / "cases"


@pytest.fixture
def provinces(region):
    return region.assign(name=region.name.map({"town": "Anhui", "city": "Inner Mongolia"}))


@pytest.fixture
def plan(forecast, provinces):
    return lambda **options: forecast(provinces, **{"group": "name", "until": 2026} | options)


@pytest.fixture
def case(quiet):
    def run(name, target, **options):
        return harness.forecast(CASES / f"{name}.csv", target=target, **quiet() | options)

    return run


def growth(results, table, scenario="base"):
    """Each group's yearly growth of GDP, from the values that the model was given."""
    given = results.tables["drivers"].query("feature == 'gdp' and scenario == @scenario")
    last = table.groupby("name").gdp.last()
    paths = {name: np.r_[last[name], own] for name, own in given.groupby("group").value}
    return {name: (path[1:] / path[:-1] - 1).round(9).tolist() for name, path in paths.items()}


def walks(groups, together, periods=30):
    """Random walks whose steps have this correlation."""
    noise = np.random.default_rng(0).normal(0, 1, (groups + 1, periods))
    steps = np.sqrt(together) * noise[0] + np.sqrt(1 - together) * noise[1:]
    group, period = (each.ravel() for each in np.indices(steps.shape))
    waste = 100 * np.exp(0.02 * steps.cumsum(axis=1)).ravel()
    return pd.DataFrame(
        {"region": [f"R{at}" for at in group], "year": 1990 + period, "waste": waste}
    )


@pytest.mark.parametrize(
    "options",
    [
        {"growth": ["gdp=2%", "Anhui:gdp=7%"]},
        {"growth": ["gdp:安徽省=7%", "内蒙古/GDP=0.02"]},
        {"growth": {"gdp": {"anhui": "7%", "inner_mongolia": "2%"}}},
        {"scenarios": {"base": {"Anhui": {"gdp": "7%"}, "gdp": "2%"}}},
        {"scenarios": {"base": {"gdp": {"rates": {"2024": "2%"}, "Anhui": {2024: "7%"}}}}},
    ],
)
def test_a_region_has_its_own_rate_however_it_is_written(plan, provinces, options):
    found = growth(plan(models="drift", **options), provinces)
    assert found == {"Anhui": [0.07] * 3, "Inner Mongolia": [0.02] * 3}


def test_growth_takes_several_scenarios_and_rates_are_kept_as_given(plan, provinces):
    results = plan(growth=["price=0%", "slow/gdp=1%", "fast/gdp=5%", "fast/Anhui:gdp:2026=9%"])
    assert growth(results, provinces, "slow") == {"Anhui": [0.01] * 3, "Inner Mongolia": [0.01] * 3}
    assert growth(results, provinces, "fast")["Anhui"] == [0.05, 0.05, 0.09]
    kept = results.tables["assumptions"].query("scenario == 'fast' and group == 'Anhui'")
    assert kept[["feature", "source", "start", "end", "rate"]].values.tolist() == [
        ["gdp", "rates", 2024, 2025, 0.05],
        ["gdp", "rates", 2026, 2026, 0.09],
        ["price", "rates", 2024, 2026, 0],
    ]
    paths = results.forecast.pivot(index=["group", "time"], columns="scenario", values="forecast")
    assert (paths.fast > paths.slow).all()


def test_a_value_serves_one_region_or_a_driver_that_all_share(plan):
    rules = {"Anhui": {"gdp": {"values": {2025: 400}}}, "price": {"values": [5, 6, 7]}}
    results = plan(models="drift", scenarios={"plan": rules})
    drivers = results.tables["drivers"].set_index(["feature", "group", "time"]).value
    assert drivers["gdp", "Anhui", 2025] == 400
    assert drivers["gdp", "Inner Mongolia", 2025] > 2000
    assert drivers["price"].tolist() == [5, 6, 7] * 2
    sources = results.tables["rates"].query("feature == 'gdp'").source.tolist()
    assert sources == ["values, then forecast", "forecast"]
    assert set(sources) <= results.cell_messages.keys()


def test_a_future_file_may_hold_several_scenarios(forecast, provinces, tmp_path):
    past, later = provinces[provinces.year < 2022], provinces[provinces.year >= 2022]
    both = pd.concat([later.assign(Scenario="a"), later.assign(Scenario="b", gdp=later.gdp * 1.1)])
    both.drop(columns="waste").to_csv(tmp_path / "plans.csv", index=False)
    made = forecast(past, group="name", future=tmp_path / "plans.csv").forecast
    a, b = (made.forecast[made.scenario == name].to_numpy() for name in "ab")
    assert b / a == pytest.approx([1.1**0.8] * 4, abs=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenarios": {"a": {"gdp": {"values": {2026: 400}}}}}, "cannot serve all 2"),
        ({"scenarios": {"a": {"gdp": {"values": [400]}}}}, "cannot serve all 2"),
        ({"growth": "Anhiu:gdp=3%"}, "Did you mean 'Anhui'"),
        ({"growth": {"gdp": {"Anhiu": "3%"}}}, "Did you mean 'Anhui'"),
        ({"growth": "Anhui:gpd=3%"}, "Did you mean 'gdp'"),
        ({"growth": "Anhui=3%"}, "without a driver"),
        ({"growth": ["Anhui:gdp=3%", "安徽:gdp=4%"]}, "two figures for 2024"),
        ({"total": True, "focus": "Anhui"}, "Leave out --focus"),
    ],
)
def test_a_plans_mistakes_are_named(plan, options, message):
    with pytest.raises(InputError, match=message):
        plan(**options)


def test_a_total_is_as_uncertain_as_its_errors_move_together(forecast):
    def width_over_sum_of_widths(together):
        results = forecast(walks(25, together), models="naive", total=True, horizon=1)
        parts, total = results.forecast, results.tables["totals"]
        assert total.forecast.item() == pytest.approx(parts.forecast.sum())
        return (total.upper - total.lower).item() / (parts.upper - parts.lower).sum()

    # For normal errors the ratio is the root of r + (1 - r) / 25. The estimate of r is shrunk.
    assert 0.2 < width_over_sum_of_widths(0) < 0.45
    assert width_over_sum_of_widths(0.9) == pytest.approx(0.9, abs=0.1)


@pytest.mark.parametrize("name", ["全国", "Federation"])
def test_a_group_that_is_the_sum_of_the_others_is_not_added_again(forecast, name):
    parts = walks(3, 0.5)
    whole = parts.groupby("year", as_index=False).waste.sum().assign(region=name)
    results = forecast(pd.concat([parts, whole]), models="naive", total=True, horizon=1)
    assert results.tables["totals"].forecast.item() == pytest.approx(whole.waste.iloc[-1])
    assert f"{name} looks like a sum" in " ".join(results.verdict)


def test_a_sum_that_means_nothing_is_refused_or_doubted(quiet, town):
    def total(name, table=None):
        table = walks(3, 0.5).rename(columns={"waste": name}) if table is None else table
        results = harness.forecast(table, target=name, models="naive", total=True, **quiet())
        return " ".join(results.verdict)

    with pytest.raises(InputError, match="sum of percentages"):
        total("jobless (%)")
    with pytest.raises(InputError, match="adds up groups"):
        total("waste", town)
    for name in ("gdp_per_capita", "人均收入", "yield (t/ha)"):
        assert "means nothing" in total(name)
    assert "means nothing" not in total("output (t/a)")


def test_the_chance_of_passing_an_intervals_end_is_its_tail(plan):
    first = plan(total=True, scenarios="forecast")
    for table in ("forecast", "totals"):
        results = plan(total=True, scenarios="forecast", cap=first.tables[table].upper.iloc[-1])
        assert results.tables[table].p_above.iloc[-1] == pytest.approx(0.1, abs=0.002)
    assert results.forecast.p_above.iloc[0] < 0.01  # one small region is far below the total's cap
    assert "the total is above" in results.verdict[0]
    assert "10%" in results.verdict[0]


def test_what_happened_is_set_beside_the_forecast(plan, provinces):
    results = plan(train_until=2021, total=True, scenarios="forecast")
    made = results.forecast.set_index(["group", "time"])
    happened = provinces[provinces.year > 2021].set_index(["name", "year"]).waste
    assert made.actual.dropna().to_dict() == happened.to_dict()
    totals = results.tables["totals"].actual.dropna().tolist()
    assert totals == pytest.approx(happened.groupby("year").sum().tolist())
    realised = results.tables["realised"]
    missed = (made.forecast / made.actual - 1).abs().groupby("group").mean()
    assert realised.mape.tolist() == pytest.approx(missed.tolist())
    alone = plan(train_until=2021, until=2023, scenarios="forecast", focus="Anhui")
    assert realised.expected_mape[0] == pytest.approx(alone.run["expected_mape"])


def test_bounds_hold_for_intervals_and_shares_among_the_drivers(forecast, town):
    table = town.assign(**{"urban (%)": np.linspace(50, 96, 24)})
    top = table.waste.max() * 1.02
    results = forecast(table, bounds=(0, top), growth=["urban=3%", "gdp=20%"], models="linear")
    assert results.forecast.upper.max() == top
    urban = results.tables["drivers"].query("feature == 'urban (%)'").value
    assert urban.tolist() == pytest.approx([96 * 1.03, 100, 100, 100, 100])


@pytest.mark.parametrize("model", ["ensemble", "drift", "ridge"])
@pytest.mark.parametrize("last", [2023, 2019, 2009])
def test_focus_changes_no_interval(forecast, provinces, model, last):
    table = provinces[(provinces.name != "Anhui") | (provinces.year <= last)]
    options = {"group": "name", "models": model, "budget": 0, "scenarios": "forecast"}
    whole = forecast(table, **options).forecast.query("group == 'Anhui'")
    pd.testing.assert_frame_equal(forecast(table, focus="Anhui", **options).forecast, whole)


@pytest.mark.parametrize("model", ["ensemble", "linear"])
def test_known_drivers_never_widen_an_interval(quiet, model):
    made = harness.forecast("anhui_msw", until=2035, models=model, **quiet()).forecast
    widths = (
        made.assign(width=made.upper / made.lower).pivot(index="time", columns="scenario").width
    )
    assert widths.le(widths.base * (1 + 1e-9), axis=0).all(axis=None)


def test_a_librarys_interval_is_widened_where_the_drivers_are_forecasts(forecast, town):
    options = {"models": "arima", "params": {"arima": {"order": [0, 1, 0]}}}
    made = forecast(town, **options).forecast.query("time == 2028").set_index("scenario")
    widths = made.upper - made.lower
    assert widths["base"] > 2 * widths["middle"]


def test_each_scenario_has_its_own_expected_error(forecast, town):
    results = forecast(town)
    expected = results.run["forecast"]["expected_mape"]
    assert expected["base"] > 1.5 * expected["middle"]
    for name, value in expected.items():
        assert f"{value:.1%} in {name}" in " ".join(results.verdict)


def test_the_verdict_says_when_the_last_value_did_better(forecast):
    table = pd.DataFrame({"year": range(2000, 2020), "waste": np.minimum(np.arange(1.0, 21), 9)})
    assert "lost to the naive forecast" in " ".join(forecast(table, models="drift").verdict)
    assert "lost to" not in " ".join(forecast(table[:9], models="drift").verdict)


def test_the_default_stays_unless_it_is_clearly_beaten(forecast, town):
    board = pd.DataFrame({"model": ["a", "usual"], "status": "ok", "tied_with_best": True})
    assert choose(board, "usual") == ("usual", Choice.DEFAULT_TIED)
    assert choose(board.assign(tied_with_best=[True, False]), "usual") == (
        "a",
        Choice.DEFAULT_BEATEN,
    )
    assert choose(board, "absent") == ("a", Choice.BEST)
    results = forecast(town, models="naive,ensemble", scenarios="forecast")
    assert {results.run["recommended"]} == set(results.forecast.model) == {"ensemble"}


def test_a_promotion_does_not_stay_on(case):
    made = case("flag-driver", "sales").forecast.groupby("scenario").forecast.mean()
    assert made[["low", "base", "high"]].tolist() == pytest.approx([100, 100, 150], rel=0.03)
    planned = case("flag-driver", "sales", scenarios={"a": {"promo": {"values": {"2024-03": 1}}}})
    assert planned.forecast.forecast.tolist() == pytest.approx([100, 100, 150, 100, 100], rel=0.03)
    with pytest.raises(InputError, match="either on or off"):
        case("flag-driver", "sales", growth="promo=5%")


def test_an_amount_that_has_just_begun_can_grow_and_a_group_may_never_switch(forecast, provinces):
    table = provinces.assign(subsidy=5.0 * ((provinces.year > 2021) & (provinces.name == "Anhui")))
    options = {"group": "name", "models": "linear", "horizon": 2, "features": "subsidy"}
    grown = forecast(table, growth="subsidy=10%", **options).tables["drivers"].value
    assert grown.tolist() == pytest.approx([5.5, 6.05, 0, 0])
    assert not forecast(table, focus="内蒙古", **options).tables["drivers"].value.any()


def test_a_law_stays_on_and_a_holiday_returns():
    law, holiday = np.arange(12.0) > 8, np.arange(12) % 4 == 1
    ahead = continued(np.c_[np.array([law, holiday]), np.full((2, 4), np.nan)], "damped", 4)
    assert ahead[:, -4:].tolist() == [[1, 1, 1, 1], [0, 1, 0, 0]]


def test_drivers_are_forecast_together_as_each_would_be_alone():
    values = np.exp(np.random.default_rng(0).normal(-0.1, 0.2, (30, 20)).cumsum(axis=1))
    values[:, 15:] = values[::3, 12:] = values[::4, 3] = np.nan
    for row, filled in zip(values, continued(values, "damped"), strict=True):
        end = np.flatnonzero(~np.isnan(row))[-1] + 1
        run = row[4 * np.isnan(row[3]) : end]
        alone = DampedTrend().fit(np.empty((len(run), 0)), run).predict(np.empty((20 - end, 0)))
        assert filled[end:] == pytest.approx(alone)


def test_a_closed_day_has_no_forecast(case):
    made = case("season-lost-closed", "sales", horizon=8).forecast
    assert pd.to_datetime(made.time).dt.day_of_week.tolist() == [0, 1, 2, 3, 4, 5]
    assert made.forecast.tolist() == pytest.approx([80, 85, 90, 100, 130, 200], rel=0.06)


def test_a_group_with_one_row_is_the_least_certain(case):
    made = case("zero-width-interval", "sales", horizon=1).forecast.set_index("group")
    rows = pd.read_csv(CASES / "zero-width-interval.csv").item.value_counts()
    assert ((made.upper - made.lower) / made.forecast).idxmax() == rows.idxmin()


def test_the_verdict_names_a_last_jump_and_an_elasticitys_interval(case):
    assert "unusual jump" in " ".join(case("last-year-shock", "y").verdict)
    results = case("unrelated-driver", "y")
    lower, upper = results.tables["elasticities"].loc[0, ["lower", "upper"]]
    assert f"interval: {lower:.2f} to {upper:.2f}" in " ".join(results.verdict)
    assert "jump" not in " ".join(results.verdict)


def test_drivers_that_never_move_give_one_scenario(case):
    for options in ({}, {"features": "decimal"}):
        assert set(case("constant-drivers", "value", **options).forecast.scenario) == {"base"}


def test_the_example_plans_china_to_2030(quiet, monkeypatch):
    monkeypatch.undo()  # with its report
    scenarios = ROOT / "examples/china_2030.toml"
    options = {"until": 2030, "scenarios": scenarios, "total": True, "cap": 32000}
    results = harness.forecast("china_msw", **options, **quiet())
    totals = pd.read_csv(results.path / "totals.csv")
    assert list(totals) == ["scenario", "time", "forecast", "lower", "upper", "p_above"]
    end = totals[totals.time == 2030].set_index("scenario")
    assert end.p_above["plan"] > end.p_above["slowdown"]
    assert len(results.forecast) == 2 * 31 * 8
    drivers = results.tables["drivers"].set_index(["scenario", "group", "feature", "time"]).value
    assert drivers["plan", "Guangdong", "gdp_100m_yuan", 2030] == 200000
