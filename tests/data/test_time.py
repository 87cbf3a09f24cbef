"""Whatever looks like time is used as time, or the command asks; and what it offers works."""

import random
import re
import shlex
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from harness import InputError
from harness.data import sources
from harness.settings import Settings

pytestmark = pytest.mark.filterwarnings("error")

CASES = Path(__file__).parent / "cases"
YEARS = range(2015, 2023)
RNG = np.random.default_rng(0)
SCATTERED = pd.Timestamp("2020") + pd.to_timedelta(np.sort(RNG.choice(900, 60, replace=False)), "D")


def table(**columns):
    frame, rng = pd.DataFrame(columns), np.random.default_rng(1)
    return frame.assign(x=rng.random(len(frame)), y=np.arange(len(frame)) + 10.0)


@pytest.fixture
def drift(tmp_path):
    def forecast(source, target, **options):
        quiet = {"tracking": False, "jobs": 1, "progress": False, "out": tmp_path / "out"}
        found = harness.forecast(source, target=target, models="drift", folds=2, **quiet, **options)
        return found.forecast

    return forecast


@pytest.mark.parametrize(
    ("case", "target", "expected"),
    [
        ("fiscal-year-month", "permits", {"2024-10": [1600]}),
        ("two-digit-year", "freight", {"1956-01": [292]}),
        ("code-as-driver", "co2", {"2024": [338]}),
        ("panel-dates-differ", "sales", {"2023-10-15": [140, 940]}),
        ("nearly-even-dates", "price", {"2023-07-21": [130]}),
        ("time-part-as-group", "cases", {"2024-01-01": [256], "2024-01-08": [257]}),
        ("time-part-as-group-days", "level", {"2024-01-01": [415], "2024-01-02": [416]}),
    ],
)
def test_the_next_figures(drift, case, target, expected):
    found = drift(CASES / f"{case}.csv", target, horizon=len(expected))
    for period, values in expected.items():
        assert set(values) <= set(found["forecast"][found["time"].astype(str) == period].round(6))


@pytest.mark.parametrize(
    ("case", "target", "series", "features", "following"),
    [
        ("silent-shuffle", "OBS_VALUE", 6, (), [2024, 2025]),
        ("silent-shuffle-weeks", "units", 1, ("price",), ["2024-W01", "2024-W02"]),
        ("silent-shuffle-quarters", "Total", 1, ("empleo",), ["2024Q1", "2024T2"]),
        ("constant-drivers", "value", 1, (), [2024, 2025]),
    ],
)
def test_the_series(load, case, target, series, features, following):
    dataset = load(CASES / f"{case}.csv", target=target)
    length = len(dataset.frame) // series
    assert dataset.calendar.index(dataset.frame[dataset.time]).tolist() == [*range(length)] * series
    assert dataset.calendar.index(following).tolist() == [length, length + 1]
    assert dataset.features == features


def test_dates_that_a_spreadsheet_half_swapped(load):
    path = CASES / "half-swapped-dates.xlsx"
    with pytest.raises(InputError, match=r"swapped.*--dates day-first"):
        load(path, target="sales")
    frame = load(path, target="sales", dates="day-first").frame
    assert (frame["Date"].iloc[-1], frame["sales"].tolist()) == ("2023-04-30", [*range(100, 220)])


def test_the_other_order_is_swapped_back_but_honest_dates_are_not(load):
    days = pd.date_range("2023-01-01", periods=30, freq="W")

    def written(early):
        return table(date=[day.strftime(early if day.day <= 12 else "%m/%d/%Y") for day in days])

    with pytest.raises(InputError, match="--dates month-first"):
        load(written("%Y-%d-%m"), target="y")
    for found in (
        load(written("%Y-%d-%m"), target="y", dates="month-first"),
        load(written("%Y-%m-%d"), target="y"),
    ):
        assert found.frame["date"].tolist() == days.strftime("%Y-%m-%d").tolist()


MONTHS = {
    "en": "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec",
    "es": "enero febrero marzo abril mayo junio julio agosto sept. octubre noviembre diciembre",
    "de": "Jan. Feb. März Apr. Mai Juni Juli Aug. Sept. Okt. Nov. Dez.",
}
# Periods in a year, the standard label, and spellings: a column each where there are several.
SPELLINGS = [
    (1, "{y}", "{y}年度 | FY{yy} | {y}/{next} | FY{yy}/{next} | {y}-12-31 | Y{y}"),
    (2, "{y}H{n}", "{y}-S{n} | H{n} {y} | {n}H{yy} | {y};H{n} | semester={y}{n}"),
    (
        4,
        "{y}Q{n}",
        "{y}T{n} | {n}Q{yy} | {n}. Quartal {y} | {y}{n} | {y}.{n} | {decimal} | {y}-{next} Q{n} | "
        "Año={y};Trimestre={n} | {y};Q{n}",
    ),
    (
        12,
        "{y}-{n:02}",
        "{y}M{n:02} | {y}{n:02} | {en}-{yy} | {es} de {y} | {n:02}/{yy} | {yy}-{en} | "
        "{decimal:.3f} | month={yy}{n:02} | Jahr={y};Monat={de} | 年={y};月={n} | "
        "year={yy};month={n} | Year={y};Period=M{n:02}",
    ),
    (
        52,
        "{monday}",
        "{y}W{n:02} | {y}{n:02} | {y}-{n:02} | KW {n} {y} | année={y};semaine={n} | {y};W{n}",
    ),
]


def spelt(per_year, first):
    """The fields of each period in a run of several years."""
    for year in range(first, first + {1: 12, 2: 6, 4: 4}.get(per_year, 2)):
        for n in range(
            1, date(year, 12, 28).isocalendar().week + 1 if per_year == 52 else per_year + 1
        ):
            fields = {name: words.split()[(n - 1) % 12] for name, words in MONTHS.items()}
            yield fields | {
                "y": year,
                "n": n,
                "yy": f"{year % 100:02}",
                "next": f"{(year + 1) % 100:02}",
                "decimal": year + (n - 1) / per_year,
                "monday": date.fromisocalendar(year, n, 1),
            }


@pytest.mark.parametrize(
    ("per_year", "standard", "spelling"),
    [(count, label, x) for count, label, texts in SPELLINGS for x in texts.split(" | ")],
)
def test_a_calendar_survives_its_spelling(load, tmp_path, per_year, standard, spelling):
    """In a shuffled panel with several keys, and in the rows to predict that follow it."""
    rng = random.Random(spelling)
    run = list(spelt(per_year, rng.choice([1947, 1999, 2019, 2020])))
    keys = rng.choice(
        [[{}], [{"shop": x} for x in "ab"], [{"k": x, "l": z} for x in "ab" for z in "uv"]]
    )
    layout = [part.rpartition("=") for part in spelling.split(";")]
    rows = [
        key
        | {name or f"c{i}": text.format(**fields) for i, (name, _, text) in enumerate(layout)}
        | {"y": at}
        for key in keys
        for at, fields in enumerate(run)
    ]
    rng.shuffle(rows)
    pd.DataFrame(rows).to_csv(path := tmp_path / "table.csv", index=False)
    dataset = load(path, target="y")
    labels = [standard.format(**fields) for fields in run]
    assert dataset.frame[dataset.time].astype(str).tolist() == labels * len(keys)
    assert dataset.frame["y"].tolist() == [*range(len(run))] * len(keys)
    assert dataset.features == ()

    pd.DataFrame(rows[:3]).to_csv(path, index=False)
    later = sources.read_rows(path, dataset, Settings())
    assert dataset.calendar.index(later[dataset.time]).tolist() == [row["y"] for row in rows[:3]]
    assert not dataset.group or later[dataset.group].isin(dataset.frame[dataset.group]).all()


@pytest.mark.parametrize("frequency", ["W", "W-WED", "M", "Q-MAR", "Y", "D", "h"])
def test_any_period_index(load, frequency):
    index = pd.period_range("2020-01-01", periods=30, freq=frequency)
    for found in (index, index.to_timestamp()):
        dataset = load(table(z=RNG.random(30)).set_axis(found), target="y")
        assert dataset.calendar.index(dataset.frame[dataset.time]).tolist() == [*range(30)]


@pytest.mark.parametrize(
    ("columns", "spacing"),
    [
        ({"at": pd.date_range("2020-03-27", periods=99, freq="h", tz="Europe/Paris")}, "hour"),
        ({"at": pd.date_range("2020", periods=30, freq="15min")}, "15 minutes"),
        ({"at": pd.date_range("2020", periods=30) + RNG.random(30) * timedelta(0.9)}, "day"),
        ({"date": np.repeat(["2020-01-31", "2020-02-01"], 24), "hour": [*range(24)] * 2}, "hour"),
        ({"at": pd.date_range("2020", periods=30, freq="WOM-1FRI")}, "month"),
        ({"Period": 43831 + 7 * np.arange(30)}, "7 days"),
        ({"timestamp": 1_600_000_000 + 3600 * np.arange(30)}, "hour"),
        ({"year": [2014] * 53 + [2015] * 9, "week": [*range(1, 54), *range(1, 10)]}, "7 days"),
        ({"year": np.repeat([2021, 2022], 365), "doy": [*range(1, 366)] * 2}, "day"),
        ({"year": np.repeat(YEARS, 4), "s": ["Winter", "Spring", "Summer", "Fall"] * 8}, "quarter"),
        ({"year": [96, 97, 98, 99, 0, 1, 2]}, "year"),
        ({"t": range(101, 130)}, "step"),
        ({"week": [f"Week {n}" for n in range(1, 30)]}, "step"),
    ],
)
def test_other_kinds_of_time(load, columns, spacing):
    dataset = load(table(**columns), target="y")
    assert (dataset.calendar.spacing, dataset.group) == (f"every {spacing}", None)
    numbers = dataset.calendar.index(dataset.frame[dataset.time])
    assert numbers.tolist() == (dataset.frame["y"] - 10).tolist()


@pytest.mark.parametrize(
    ("year", "start", "first"),
    [("{}", 10, "2018-10"), ("{}", 7, "2018-07"), ("{}", 4, "2019-04"), ("{}/{}", 7, "2019-07")],
)
@pytest.mark.parametrize("direction", [1, -1])
def test_the_order_of_rows_shows_a_fiscal_year(load, year, start, first, direction):
    months = (MONTHS["en"].split() * 2)[start - 1 :][:12]
    years = [year.format(y, y % 100 + 1) for y in (2019, 2020, 2021, 2022)]
    frame = table(FY=np.repeat(years, 12), Month=months * 4)
    dataset = load(frame[:36][::direction], target="y")
    assert (dataset.frame["FY"][0], dataset.frame["y"].is_monotonic_increasing) == (first, True)
    later = sources.read_rows(frame[36:], dataset, Settings())
    assert dataset.calendar.index(later["FY"]).tolist() == [*range(36, 48)]
    with pytest.raises(InputError, match="order of the rows"):
        load(frame.sample(frac=1, random_state=0), target="y")


@pytest.mark.parametrize("seed", range(8))
def test_weekly_series_may_each_have_a_day_and_holidays(load, seed):
    rng = random.Random(seed)
    rows = [
        (shop, date(2023, 1, 3) + timedelta(7 * week + day - (rng.random() < 0.1)), week)
        for shop, day in zip("abc", rng.sample(range(5), 3), strict=True)
        for week in range(30)
    ]
    dataset = load(pd.DataFrame(rows, columns=["k", "date", "y"]), target="y")
    assert (dataset.group, dataset.calendar.step) == ("k", 7)
    assert dataset.calendar.index(dataset.frame["date"]).tolist() == dataset.frame["y"].tolist()


@pytest.mark.parametrize(
    "columns",
    [
        {"date": SCATTERED},
        {"site visit": SCATTERED},
        {"order_date": RNG.choice(SCATTERED, 200)},
        {"Jahr": RNG.integers(2010, 2020, 90)},
        {"sale_year": RNG.integers(2010, 2020, 90)},
        {"k": np.sort(RNG.integers(2010, 2020, 90))},
        {"term": [f"{term} {year}" for year in YEARS for term in ("Spring", "Fall")]},
        {"month": [*range(1, 13)] * 3},
        {"time": np.arange(30) / 2},
        {"year": np.repeat([2021, 2022], 53), "week": [*range(53)] * 2},
        {"month": np.repeat([1, 2], 20), "day": [*range(1, 21)] * 2},
    ],
    ids=lambda columns: ",".join(columns),
)
def test_doubtful_time_asks_and_each_remedy_works(load, columns):
    frame = table(**columns)
    with pytest.raises(InputError, match="--time none") as error:
        load(frame, target="y")
    for option, value in re.findall(r'[Aa]dd --(\w+) ("[^"]+"|\S+)', str(error.value)):
        shown = repr(harness.inspect(frame, target="y", **{option: shlex.split(value)[0]}))
        assert ("shuffled folds" if value == "none" else "rolling origins") in shown


@pytest.mark.parametrize(
    "columns",
    [
        {"year_built": RNG.integers(1950, 2020, 90)},
        {"date_of_birth": RNG.permutation(SCATTERED)},
        {"price": RNG.integers(1800, 2100, 60)},
        {"exported": ["12/02/24 23:00"] * 30},
        {"birth date": [None, *SCATTERED]},
        {"T": range(300, 500, 10)},
        {"time": [10, 20, 30] * 9, "heat": np.repeat([1, 2, 3], 9)},
        {"month": RNG.choice(MONTHS["en"].split(), 90), "day": RNG.choice(["mon", "tue"], 90)},
        {"sample_id": [f"2019-{n:04}" for n in range(40)]},
    ],
    ids=lambda columns: ",".join(columns),
)
def test_unordered_tables_still_run(load, columns):
    assert load(table(**columns), target="y").time is None


@pytest.mark.parametrize("peak", ["peak", "month"])
def test_a_month_that_is_a_measurement_is_not_joined(load, peak):
    frame = table(river=np.repeat(list("abcd"), 8), year=[*YEARS] * 4)
    dataset = load(frame.assign(**{peak: RNG.choice(MONTHS["en"].split()[:4], 32)}), target="y")
    assert (dataset.calendar.unit, dataset.group, dataset.features) == (
        "year",
        "river",
        ("x", peak),
    )


@pytest.mark.parametrize("name", ["region", "store"])
@pytest.mark.parametrize("labels", [["007", "1e3", "NA"], ["1", "2", "NA"], ["1000", "1e3", "7"]])
def test_labels_of_groups_may_look_like_numbers(load, name, labels):
    dataset = load(table(**{name: np.repeat(labels, 8), "year": [*YEARS] * 3}), target="y")
    assert dataset.frame[dataset.group].unique().tolist() == labels
    areas = load(table(area=["120", "NA", "85", "85", "64", "97"]), target="y")
    assert areas.frame["area"].sum() == 451


def test_a_group_of_columns_whose_names_hold_commas(drift):
    frame = table(
        **{"area, name": np.repeat(["n", "s"], 24), "sex": np.tile(np.repeat([1, 2], 12), 2)}
    )
    frame = frame.assign(year=[*range(2012, 2024)] * 4)
    future = pd.DataFrame({"Sex": [2], "area, name": ["s"], "year": [2024], "x": [0.5]})
    found = drift(frame, "y", group="area, name,sex", future=future)
    assert found[["group", "forecast"]].round(6).to_numpy().tolist() == [["s / 2", 58]]


@pytest.mark.parametrize(
    ("periods", "following"),
    [
        ([f"{year}-S{n}" for year in YEARS for n in (1, 2)], "2023H1"),
        (pd.date_range("2020", periods=30, freq="h"), "2020-01-02 06:00:00"),
        (SCATTERED, str((SCATTERED[-1] + SCATTERED.diff().median()).date())),
    ],
)
def test_every_calendar_can_be_forecast(drift, periods, following):
    found = drift(table(at=periods).drop(columns="x"), "y", time="at", horizon=1)
    assert (found["time"][0], found["forecast"][0]) == (following, pytest.approx(10 + len(periods)))


def test_a_saved_model_reads_keys_and_fiscal_months(tmp_path):
    months = (MONTHS["en"].split() * 2)[9:21]
    rows = [(a, s, y, m) for a in "ab" for s in "FM" for y in (2020, 2021, 2022) for m in months]
    frame = pd.DataFrame(rows, columns=["area", "sex", "FY", "month"]).assign(y=np.arange(144.0))
    quiet = {"tracking": False, "jobs": 1, "progress": False}
    harness.bench(frame, target="y", models="drift", folds=2, out=tmp_path / "out", **quiet)
    later = pd.DataFrame({"area": ["a"], "sex": ["M"], "FY": [2023], "month": ["Nov"]})
    found = harness.predict(tmp_path / "out", later)
    assert found["predicted"].tolist() == pytest.approx([73])


def test_copies_and_rows_without_a_target_are_counted(load):
    frame = table(year=YEARS)
    frame.loc[2, "y"] = np.nan
    dataset = load(pd.concat([frame, frame[-2:]], ignore_index=True), target="y")
    notes = " ".join(dataset.notes)
    assert len(dataset.frame) == 8
    assert "Left out 2 rows that are copies" in notes
    assert "1 of 8 rows has no value for 'y'" in notes
