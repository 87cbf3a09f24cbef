"""Tables as statistics offices and laboratories save them, against the plain table."""

import numpy as np
import pandas as pd
import pytest

from harness import InputError
from harness.data import sources

MONTHS = pd.period_range("2020-01", periods=36, freq="M")
QUARTERS = pd.period_range("2019Q1", periods=16, freq="Q")
YEARS = list(range(2012, 2024))


def labels(periods):
    return [str(period) for period in periods]


def csv(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


def series(cells):
    return csv("x,value", ((cell, 100 + 3 * at) for at, cell in enumerate(cells)))


@pytest.mark.parametrize(
    "spell",
    [
        lambda p: p.strftime("%y%m"),
        lambda p: p.strftime("%m%Y"),
        lambda p: p.strftime("%y%m01"),
        lambda p: p.strftime("28%m%Y"),
        lambda p: p.strftime("%Y00%m%m"),
        lambda p: p.strftime("01%b%Y").upper(),
        lambda p: f"{p.month}.{p.year}",
        lambda p: f"{p.year - 1911}/{p.month:02}",
        lambda p: f"{p.year - 1911}年{p.month}月",
        lambda p: f"令和{p.year - 2018}年{p.month}月",
        lambda p: round(p.year + (p.month - 0.5) / 12, 4),
    ],
)
def test_months_are_found_under_any_name(read, spell):
    assert read(series(map(spell, MONTHS)), target="value")["x"] == labels(MONTHS)


@pytest.mark.parametrize("spelling", ["%Y.%q/4", "%YKW0%q"])
def test_quarters_are_not_taken_for_days_or_weeks(read, spelling):
    assert read(series(QUARTERS.strftime(spelling)), target="value")["x"] == labels(QUARTERS)


@pytest.mark.parametrize("spelling", ["Mid-{}", "{} [note 3]", "{}¹", "{} 1)", "{0} to {1}"])
def test_words_and_footnotes_around_years(read, spelling):
    cells = [spelling.format(year, year + 1) for year in YEARS]
    assert read(series(cells), target="value")["x"] == YEARS


def test_a_workbook_drops_the_zero_of_october(read):
    frame = pd.DataFrame({"period": MONTHS.strftime("%Y.%m").astype(float), "value": range(36)})
    assert read(frame, target="value")["period"] == labels(MONTHS)


def test_digits_for_weeks_and_hours(read):
    mondays = pd.date_range("2021-10-04", periods=30, freq="7D")
    assert read(series(mondays.strftime("%g%V")), target="value")["x"] == labels(mondays.date)
    hours = pd.date_range("2021-10-04", periods=50, freq="h")
    assert read(series(hours.strftime("%Y%m%d%H")), target="value")["x"] == labels(hours)


def test_later_rows_follow_the_layout_of_the_digits(save):
    source, settings = sources.resolve(save(series(MONTHS.strftime("%y%m"))), {"target": "value"})
    assert sources.load(source, settings).calendar.index(["2301", "2023-02"]).tolist() == [36, 37]


def test_unknown_periods_with_years_are_not_shuffled(read):
    with pytest.raises(InputError, match="looks like time"):
        read(series(f"{year}-{year + 2}" for year in YEARS), target="value")


@pytest.mark.parametrize(
    ("name", "cells"),
    [("rpm", np.random.default_rng(0).integers(1000, 2500, 60)), ("No", range(2001, 2061))],
)
def test_other_digits_are_no_time(load, name, cells):
    frame = pd.DataFrame({name: cells, "y": np.random.default_rng(1).normal(size=60)})
    assert load(frame, target="y").time is None


@pytest.mark.parametrize("whole", ["M13", "Annual", "Total"])
def test_a_figure_for_the_year_is_not_a_thirteenth_series(read, whole):
    parts = [*(f"M{month:02}" for month in range(1, 13)), whole]
    rows = [(y, part, y + at) for y in (2020, 2021, 2022) for at, part in enumerate(parts)]
    assert read(csv("year,period,value", rows), target="value")["year"] == labels(MONTHS)


def test_running_seasons_are_months(read):
    rows = [(p.year, "DJFMAMJJASONDJ"[p.month - 1 :][:3], p.ordinal) for p in MONTHS]
    assert read(csv("YR,SEAS,value", rows), target="value")["YR"] == labels(MONTHS)


def test_a_described_series_with_years_above_its_quarters(read):
    header = "Title,Output\nCDID,AB12\nUnit,Index\nRelease date,17-01-2024\nImportant notes,"
    rows = [(year, 400) for year in range(2019, 2023)] + [(q, 90 + q.quarter) for q in QUARTERS]
    found = read(csv(header, rows), target="Output")
    assert found == {"Title": labels(QUARTERS), "Output": [91, 92, 93, 94] * 4}


def test_two_empty_corners_above_a_year_and_its_month(read):
    rows = [(p.year, p.strftime("%B"), p.month, p.ordinal) for p in MONTHS]
    found = read(csv(",,Index,Other\n,,points,tonnes", rows), target="Index")
    assert (found["year"], found["Index"]) == (labels(MONTHS), list(MONTHS.month))


@pytest.mark.parametrize(
    "header",
    [
        "region,gdp_2020,pop_2020,gdp_2021,pop_2021",
        "region,GDP2020,pop2020,GDP2021,pop2021",
        "region,2020,2020,2021,2021\nregion,gdp,pop,gdp,pop",
    ],
)
def test_indicators_and_years_across(read, header):
    found = read(csv(header, [("A", 1, 5, 2, 7), ("B", 3, 6, 4, 9)]), target="gdp")
    assert list(found.values()) == [[*"AABB"], [2020, 2021] * 2, [1, 2, 3, 4], [5, 7, 6, 9]]


def test_years_above_quarters(read):
    header = "region,2019,,,,2020,,,\n," + ",".join(["Q1", "Q2", "Q3", "Q4"] * 2)
    found = read(csv(header, [("A", *range(8)), ("B", *range(8, 16))]), target="value")
    assert (found["period"], found["value"]) == (labels(QUARTERS[:8]) * 2, list(range(16)))


def test_indexes_without_names(load):
    values = pd.Series(np.arange(36.0) ** 2, name="y")
    by_month = values.set_axis(pd.MultiIndex.from_arrays([MONTHS.year, MONTHS.month]))
    assert load(by_month, target="y").frame["year"].tolist() == labels(MONTHS)
    assert load(values.set_axis(pd.to_timedelta(range(36), "h")), target="y").time == "time"


def test_a_sheet_with_margins_and_statistics(read):
    rows = [(f"S{at}", at, f"{at + 10}.5 ± 0.{at + 1}") for at in range(8)]
    rows += [(word, 3, 2) for word in ("Mean", "SD", "Min", "Max")]
    assert read(csv("sample,a,y", rows), target="y")["y"] == [at + 10.5 for at in range(8)]
    states = [("NY", 1), ("TX", 4), ("ND", 2), ("SD", 3)]
    assert read(csv("state,y", states), target="y")["y"] == [1, 4, 2, 3]


def replicates(features, noise):
    random = np.random.default_rng(0)
    values = random.normal(10, 3, (40, features + 1)).repeat(3, axis=0)
    values += random.normal(0, noise, values.shape)
    return pd.DataFrame(values, columns=[*"abc"[:features], "y"])


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("name", "S{}-{}".format),
        ("name", lambda sample, number: f"{sample}{'abc'[number - 1]}"),
        ("name", "soil{}_rep{}".format),
        ("Replicate", lambda _, number: number),
        ("Sample", lambda sample, number: f"S{sample}" if number == 1 else None),
        ("Sample", lambda sample, number: f"S{sample}" if number == 1 else "〃"),
    ],
)
def test_labels_show_replicates(load, name, label):
    frame = replicates(3, 0.8).assign(**{name: [label(x // 3, x % 3 + 1) for x in range(120)]})
    dataset = load(frame[:-1], target="y")  # one sample is short, so the sets differ in size
    assert dataset.features == ("a", "b", "c")
    assert dataset.observations.tolist() == [row // 3 for row in range(119)]


@pytest.mark.parametrize("features", [1, 2])
def test_the_order_shows_replicates_but_sorting_does_not(load, features):
    frame = replicates(features, 0.5)
    assert load(frame, target="y").observations.tolist() == [row // 3 for row in range(120)]
    separate = np.random.default_rng(1).normal(size=frame.shape)
    assert (
        load(pd.DataFrame(separate, columns=frame.columns).sort_values("a"), target="y").linked
        is None
    )


def test_one_mix_at_two_ages_is_two_observations(load):
    random = np.random.default_rng(0)
    ages = [1, 3, 7, 14, 28, 56, 90, 91, 100, 120, 180, 270, 365]
    values = random.normal(size=(30, 5)).repeat(2 * len(ages), axis=0)
    frame = pd.DataFrame(values + random.normal(0, 0.01, values.shape), columns=[*"abcdy"])
    frame["age"] = np.tile(np.repeat(ages, 2), 30)
    dataset = load(frame.sample(frac=1, random_state=0), target="y")
    assert dataset.frame.groupby(dataset.observations)["age"].nunique().max() == 1


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("room", [100 * (1 + at // 12) + at % 12 + 1 for at in range(120)]),
        ("paper", [f"{['Li', 'Wu', 'Roy'][at % 3]} {2010 + at % 7}" for at in range(120)]),
        ("from", [f"Li et al. ({2010 + at % 7})" for at in range(120)]),
        ("repeat", [1, 2, 2, 3, 3, 3] * 20),
        ("probe", [None if at % 3 else at + 0.5 for at in range(120)]),
        ("grade", ["good", "poor"] * 59 + ["good", "average"]),
    ],
)
def test_ordinary_columns_that_resemble_these_stay_as_they_are(load, save, name, cells):
    frame = pd.DataFrame({name: cells, "y": np.random.default_rng(0).normal(size=120).round(3)})
    dataset = load(save(frame.to_csv(index=False)), target="y")
    assert (dataset.time, dataset.features) == (None, (name,))
    assert dataset.frame[name].dropna().tolist() == frame[name].dropna().tolist()
