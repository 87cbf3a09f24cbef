"""Periods and layouts as business spreadsheets have them."""

import numpy as np
import pandas as pd
import pytest

from harness import inspect
from harness.data.checks import jumps
from harness.errors import InputError


def test_fiscal_quarters_and_marked_years(read, save):
    assert read("quarter,y / Q4 FY14,1 / FY15 Q1,2")["quarter"] == ["2014Q4", "2015Q1"]
    assert read("Year,y / 2021,1 / 2022*,2 / 2023 (p),3")["Year"] == [2021, 2022, 2023]
    found = inspect(save("Item,2022A,2023A,2024E / Sales,1,2,3 / Cost,4,6,5"), target="Sales")
    assert found.frame.year.tolist() == [2022, 2023, 2024]
    assert "count as actual: 2024E." in repr(found)


def test_unreadable_periods_stop_but_seasons_do_not(load):
    table = pd.DataFrame({"quarter": [f"P{n} of 14" for n in range(8)], "y": range(8)})
    with pytest.raises(InputError, match=r"'P0 of 14'.*--time none"):
        load(table, target="y")
    assert load(table, target="y", time="none").time is None
    assert load(table.assign(quarter=["Q1", "Q2"] * 4), target="y").features == ("quarter",)


def test_a_total_row_is_turned_and_a_total_column_says_why_not(read, save):
    text = "Indicator,2004,2005,2006,Total / Homes,1,2,3,6 / Works,2,3,5,10"
    assert read(f"{text} / Total,3,5,8,16", target="Total")["Total"] == [3, 5, 8]
    assert "was not turned" in repr(inspect(save(text), target="Total"))


def test_ordinary_steps_of_a_mostly_still_series_are_no_jumps(load):
    steps = pd.DataFrame({"year": range(2000, 2018), "y": np.repeat(np.arange(6.0), 3)})
    assert jumps(load(steps, target="y")) == []
    assert jumps(load(steps.assign(y=steps.y + 50 * (steps.year > 2009)), target="y")) == [
        "2010 (+50)"
    ]
