"""Plans and tables that would give a wrong or misleading number if taken as they come."""

import numpy as np
import pandas as pd
import pytest

import harness
from harness.errors import InputError

pytestmark = pytest.mark.usefixtures("no_report")


def words(results):
    return " ".join([*results.verdict, *results.notes])


def yearly(values, name="waste"):
    return pd.DataFrame({"year": 2000 + np.arange(len(values)), name: values})


def test_future_drivers_in_another_unit_are_refused(forecast, town):
    with pytest.raises(InputError, match=r"'gdp' in %.*--growth"):
        forecast(town[:20], future=town[20:].assign(gdp="5%"))
    with pytest.raises(InputError, match=r"takes gdp from .* in 2019 to .* in 2020"):
        forecast(town[:20], future=town[20:].assign(gdp=town.gdp * 1e4))
    assert len(forecast(town[:20], future=town[20:].assign(gdp=town.gdp * 2)).forecast) == 4


def test_quarterly_rates_and_years_as_ends(forecast, town):
    quarters = pd.period_range("2018Q1", periods=24, freq="Q").astype(str)
    table = town.drop(columns="year").assign(quarter=quarters)
    results = forecast(table, train_until=2022, until=2023, growth={"gdp": "5%"})
    assert results.forecast.time.tolist() == list(quarters[-4:])
    assert "5.0% a period is 21.6% a year" in words(results)
    missed = np.mean(np.abs(results.forecast.forecast.to_numpy() / town.waste[-4:] - 1))
    assert f"realised MAPE of base is {missed:.1%}" in words(results)


@pytest.mark.parametrize("model", ["ensemble", "drift"])
def test_only_a_target_that_has_been_negative_goes_below_zero(forecast, model):
    falling = np.array([100, 90, 82, 70, 61, 50, 42, 30, 22, 12, 5, 0])
    made = forecast(yearly(falling), models=model).forecast
    assert made[["forecast", "lower"]].min().tolist() == [0, 0]
    assert forecast(yearly(falling - 1), models=model).forecast.forecast.max() < 0


@pytest.mark.parametrize("model", ["ensemble", "drift"])
def test_a_share_stops_at_100_unless_its_bounds_say_otherwise(quiet, model):
    table = yearly(np.linspace(50, 99, 20), "rate(%)")
    results = harness.forecast(table, target="rate", models=model, **quiet())
    assert results.forecast.upper.max() == 100
    assert "looks like a share" in words(results)
    freed = harness.forecast(table, target="rate", models=model, bounds="0,500", **quiet())
    assert freed.forecast.forecast.max() > 105


def test_a_history_too_short_for_seasons_says_so(forecast):
    months = pd.period_range("2020-01", periods=24, freq="M").astype(str)
    table = pd.DataFrame({"month": months, "waste": 100 + 30 * np.sin(np.arange(24) * np.pi / 6)})
    assert "--models seasonal-drift" in words(forecast(table))
    made = forecast(table, models="seasonal-drift", horizon=12).forecast
    assert made.forecast.to_numpy() == pytest.approx(table.waste[:12])


def test_growth_starts_from_known_drivers(forecast, town):
    table = town.assign(waste=town.waste[:22])
    drivers = forecast(table, until=2024, growth={"gdp": "5%"}).tables["drivers"]
    expected = [*town.gdp[22:], 1.05 * town.gdp[23]]
    assert drivers.query("feature == 'gdp'").value.tolist() == pytest.approx(expected)


def test_groups_that_are_left_out_or_end_early_are_named(forecast, region):
    past = region[region.year < region.name.map({"town": 2021, "city": 2018})]
    said = words(forecast(past, future=region[21:24]))
    assert "no rows in --future: city" in said
    assert "ends before 2020 in city (2017)" in said
