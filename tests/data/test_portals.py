"""Files as statistics portals give them: codes, flags, labels, long tables and grids."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from harness import InputError
from harness.data import sources
from harness.data.reading import read_part
from harness.messages import Message

CASES = Path(__file__).parent / "cases"


@pytest.fixture
def table(save):
    """The typed table of a text, a file or a DataFrame, before its columns have roles."""

    def typed(source, **options):
        found, settings = sources.resolve(save(source) if type(source) is str else source, options)
        result = read_part(found.parts[0], settings)
        assert all(isinstance(note, Message) for note in result.notes)
        result.require(result.frame)
        frame = result.frame
        result.columns = frame.astype(object).where(frame.notna(), None).to_dict("list")
        result.told = " ".join(result.notes)
        return result

    return typed


def series(values):
    return "x,y / " + " / ".join(f"{at},{value}" for at, value in enumerate(values))


@pytest.mark.parametrize(
    ("file", "target", "last", "gaps"),
    [
        ("missing-code.csv", "ppm", [411.79], 2),
        ("missing-words.csv", "value", [53, 103], 3),
        ("value-flags.tsv", "value", [426, 526], 0),
        ("leading-zeros.csv", "sales", [23, 103], 0),
        ("long-table.csv", "Production", [345, 945], 0),
        ("year-month-grid.csv", "value", [171], 0),
        ("prefixed-years.csv", "Maize", [165, 115], 0),
        ("title-no-header.xlsx", "value", [172], 0),
        ("encoding-french.csv", "déchets", [167.1], 0),
        ("encoding-korean.csv", "폐기물", [166.7], 0),
        ("encoding-pounds.csv", "cost", [140.75], 0),
    ],
)
def test_each_series_ends_on_the_right_figure(load, file, target, last, gaps):
    dataset = load(CASES / file, target=target)
    frame = dataset.frame
    groups = frame[dataset.group] if dataset.group else np.zeros(len(frame))
    assert dataset.time
    assert frame[dataset.target].groupby(groups).last().tolist() == last
    assert frame[dataset.target].isna().sum() == gaps


@pytest.mark.parametrize(
    ("file", "target", "classes", "rows"),
    [
        ("na-label.csv", "zone", ("APAC", "EMEA", "NA"), 60),
        ("dash-class-dropped.csv", "y", ("+", "++", "-"), 300),
    ],
)
def test_no_class_is_lost(load, file, target, classes, rows):
    for source in (CASES / file, pd.read_csv(CASES / file, keep_default_na=False)):
        dataset = load(source, target=target)
        assert (dataset.classes, dataset.frame[target].count()) == (classes, rows)


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([400, 401, 403, 404], -99.99),
        ([400, 401, 403, 404], 9999),
        ([-0.4, 0.1, 0.6, -0.2], -999),
        ([-0.4, 0.1, 0.6, -0.2], 999.9),
        ([0, 12, 310, 95], -99.9),
        ([1, 2, 5, 3], 99),
        ([280, 291, 285, 288], 1e20),
    ],
)
def test_a_clear_code_is_a_gap_with_a_note(table, values, code):
    text = series([*values, code])
    single = pd.DataFrame({"y": np.float32([*values, code])})
    assert table(text).columns["y"] == [*values, None]
    assert "Read 1 cell of 'y' as missing" in table(text).told
    assert table(text, missing="none").columns["y"][-1] == code
    assert code > 1e10 or table(single).columns["y"][-1] is None


@pytest.mark.parametrize(
    "values",
    [
        [950, 975, 999, 1020, 1050],
        [990, 991, 990.5, 999],
        [-150, -99, 20, -310],
        [2.1, 3, 2.5, -9.99, 2],
        [9.99, 14.99, 19.99, 99.99],
        [97.5, 99.9, 99.9, 99.9, 98],
        [400, 401, 403, -57],
    ],
)
def test_a_real_figure_stays(table, values):
    assert table(series(values)).columns["y"] == values


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([50, 900, 4000, -99], -99),
        ([300, 450, 550, 999], 999),
        ([-800, 3000, -999, 12, -999, -999], -999),
        ([*range(100, 110), 9999, *range(110, 120), *range(20000, 20020)], 9999),
    ],
)
def test_a_doubtful_code_is_asked_about_and_both_answers_work(table, values, code):
    with pytest.raises(InputError, match=f"--missing={code}.*--missing none"):
        table(series(values))
    assert table(series(values), missing="none").columns["y"] == values
    gaps = [None if value == code else value for value in values]
    assert table(series(values), missing=code).columns["y"] == gaps


@pytest.mark.parametrize("mark", ["no data", "No Data", "***", "n.d.", "(D)", "[x]", ": c", "x"])
def test_words_for_a_missing_figure(table, mark):
    found = table(series([mark, mark, mark, 4.5, 6]), target="y")
    assert found.columns["y"] == [None, None, None, 4.5, 6]
    assert f"Read 3 cells of 'y' as missing, because they hold {mark!r}" in found.told


def test_an_unknown_word_in_most_rows_makes_no_classes_of_figures(table):
    with pytest.raises(InputError, match="--missing='pending'"):
        table(series(["pending"] * 6 + [1.5, 2.5, 3.5, 4.5]), target="y")


def test_other_spellings_of_a_gap_can_be_named(table):
    text = "x;y;kind / 1;5,5;a / 2;Kaputt;kaputt / 3;-1,0;b / 4;7;a"
    with pytest.raises(InputError, match="--missing='Kaputt'"):
        table(text)
    found = table(text, missing="kaputt,-1").columns
    assert (found["y"], found["kind"]) == ([5.5, None, None, 7], ["a", None, "b", "a"])


@pytest.mark.parametrize("flag", [" b", " ep", "p", "*", " (p)", "[e]", " E", "†"])
def test_a_flag_leaves_its_figure(table, flag):
    found = table(series([f"82.5{flag}", 83, f"-84{flag}"]))
    assert found.columns["y"] == [82.5, 83, -84]
    assert "2 figures have a status flag" in found.told


@pytest.mark.parametrize("cell", ["1.2b", "1.2 M", "3 k", "2 m"])
def test_a_multiple_or_a_unit_is_no_flag(table, cell):
    with pytest.raises(InputError, match=f"holds '{cell}'"):
        table(series([900, 950, cell]))


def test_columns_of_flags_are_no_features_unless_named(table):
    text = "year,Value,Flag,promo_flag / 2019,1,A,0 / 2020,0,M,1 / 2021,3,E,0"
    assert table(text).columns == {
        "year": [2019, 2020, 2021],
        "Value": [1, None, 3],
        "promo_flag": [0, 1, 0],
    }
    assert "Flag" in table(text, features="Flag").columns
    assert "status" in table("year,value,status / 2019,1,open / 2020,2,shut").columns


@pytest.mark.parametrize(
    ("labels", "kept"),
    [
        (["EU", "NA", "LATAM"], True),
        (["Europe", "NA", "Asia"], True),
        (["+", "-", "+/-"], True),
        (["*", "**", "***"], True),
        (["low", "NA", "high"], False),
        (["YES", "NA", "NO"], False),
        (["red", "-", "blue"], False),
    ],
)
def test_a_mark_is_a_label_beside_its_like(table, labels, kept):
    if not kept:
        with pytest.raises(InputError, match=f"--missing none.*--missing={labels[1]}"):
            table(series(labels * 3), target="y")
        assert table(series(labels * 3)).columns["y"][1] is None
    found = table(series(labels * 3), target="y", missing=None if kept else labels[1])
    assert found.columns["y"][:3] == [labels[0], labels[1] if kept else None, labels[2]]
    assert kept or "Read 3 cells of 'y' as missing" in found.told
    assert table(series(labels * 3), missing="none").columns["y"][:3] == labels


def test_codes_keep_every_digit(table, load):
    assert load(CASES / "leading-zeros.csv", target="sales").frame["fips"][0] == "01001"
    ids = [1234567890123456789, 1234567890123456788]
    for source in (series(ids), pd.DataFrame({"y": ids})):
        assert table(source).columns["y"] == list(map(str, ids))
    assert table("month,y / 01,007 / 02,012", target="y").columns == {"month": [1, 2], "y": [7, 12]}
    assert table(series([16 * 10**15, 17 * 10**15])).columns["y"] == [1.6e16, 1.7e16]


def long_rows(line):
    """Two areas, two indicators and two years. The figures run from 1 to 8."""
    keys = [(a, i, y) for a in ("Aland", "Borland") for i in ("Output", "Jobs") for y in (20, 21)]
    return " / ".join(
        line.format(area=a, a=a[0] * 3, name=i, i=i[:3].upper(), year=2000 + y, v=v, f="AE"[v % 2])
        for v, (a, i, y) in enumerate(keys, 1)
    )


@pytest.mark.parametrize(
    ("header", "line", "area", "year"),
    [
        (
            "Domain,Area Code,Area,Element Code,Element,Item,Year Code,Year,Unit,Value,Flag,Note",
            "Crops,{a},{area},{i},{name},Maize,{year},{year},{i}s,{v},{f},",
            "Area",
            "Year",
        ),
        (
            "REF_AREA,Reference area,MEASURE,Measure,TIME_PERIOD,Time period,OBS_VALUE,OBS_STATUS",
            "{area},{a},{i},{name},{year},,{v},{f}",
            "REF_AREA",
            "TIME_PERIOD",
        ),
        (
            "geo: Place,NA_ITEM: Item,TIME_PERIOD: Time,OBS_VALUE",
            "{area},{i}: {name},{year},{v}",
            "geo: Place",
            "TIME_PERIOD",
        ),
        (
            "Country Name,Country Code,Indicator Name,Indicator Code,Year,Value",
            "{area},{a},{name},X.{i},{year},{v}",
            "Country Name",
            "Year",
        ),
        ("地区,指标,时间,数值", "{area},{name},{year},{v}", "地区", "时间"),
        ("who,what,year,amount", "{area},{name},{year},{v}", "who", "year"),
    ],
)
def test_a_long_table_is_spread(table, save, header, line, area, year):
    path = save(f"{header} / {long_rows(line)}")
    for source in (path, pd.read_csv(path)):
        assert table(source, target="output").columns == {
            area: ["Aland", "Aland", "Borland", "Borland"],
            year: [2020, 2021] * 2,
            "Output": [1, 2, 5, 6],
            "Jobs": [3, 4, 7, 8],
        }


def test_a_long_table_stays_long_when_its_figures_are_the_target(table):
    found = table(CASES / "silent-shuffle.csv", target="OBS_VALUE").frame
    assert found.equals(
        pd.read_csv(CASES / "silent-shuffle.csv")
        .astype({"TIME_PERIOD": float})
        .set_axis(found.index)
    )


def test_a_long_table_keeps_every_key_and_never_mixes_units(table):
    head = "area,sex,indicator,year,unit,value,people"
    found = table(f"{head} / A,F,u,2020,t,1,7 / A,M,u,2020,t,2,8.5 / A,F,v,2020,%,3,7", target="u")
    assert (found.columns["sex"], found.columns["v"]) == (["F", "M"], [3, None])
    assert (found.units, found.columns["people"]) == ({"u": "t", "v": "%"}, [7, 8.5])
    changed = table(f"{head} / A,F,u,2020,t,1,7 / A,F,u,2021,kg,2000,7", target="u").columns
    assert (changed["u(t)"], changed["u(kg)"]) == ([1, None], [None, 2000])
    with pytest.raises(InputError, match="Rows 2, 3 are all named"):
        table(f"{head} / A,F,u,2020,t,1,7 / A,F,u,2020,t,2,7", target="u")


def test_periods_across_with_several_keys_and_flags(table):
    eurostat = "unit,sex,geo\\time\t2021 \t2020 / T,F,AT\t2 p\t1 / T,M,AT\t: c\t3 / PC,F,AT\t6\t5"
    found = table(eurostat, target="value", where="unit=T")
    assert (found.columns["sex"], found.columns["value"]) == (list("FFMM"), [2, 1, None, 3])
    assert table(eurostat, target="value").columns["unit"] == ["T"] * 4 + ["PC"] * 2
    assert table(eurostat, target="PC").columns["PC"] == [6, 5, None, None]
    for years in ("Y2010,Y2010F,Y2011,Y2011F", "X2010,X2010 flag,X2011,X2011 flag", "2010,,2011,"):
        found = table(f"Area,Item,{years} / A,Maize,1,E,2,A / B,Maize,3,,4,Im", target="Maize")
        assert list(found.columns) == ["Area", "year", "Maize"]
        assert found.columns["Maize"] == [1, 2, 3, 4]


@pytest.mark.parametrize("years", ["2010 [YR2010],2011 [YR2011]", "FY2010,FY2011", "X2010,X2011"])
def test_years_with_a_prefix(read, years):
    assert read(f"Series Name,{years} / u,1,2") == {"year": [2010, 2011], "u": [1, 2]}


@pytest.mark.parametrize(
    "text",
    [
        "Year,Q1,Q2,Q3,Q4,Total / 2020,1,2,3,4,10 / 2021,5,6,,,11",
        "年份,全年,一季度,二季度,三季度,四季度 / 2021年,11,5,6,--,-- / 2020年,10,1,2,3,4",
        "quarter,2020,2021 / Q1,1,5 / Q2,2,6 / Q3,3, / Q4,4, / Year,10,11",
    ],
)
def test_a_grid_of_quarters_is_one_series(read, text):
    quarters = ["2020Q1", "2020Q2", "2020Q3", "2020Q4", "2021Q1", "2021Q2"]
    assert read(text, target="value") == {"period": quarters, "value": [1, 2, 3, 4, 5, 6]}


@pytest.mark.parametrize(
    ("months", "year", "first"),
    [
        ("1,2,3,4,5,6,7,8,9,10,11,12", "2020", "2020-01"),
        ("Jul,Aug,Sep,Oct,Nov,Dec,Jan,Feb,Mar,Apr,May,Jun", "2020/21", "2020-07"),
        ("Oct,Nov,Dec,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep", "2020", "2019-10"),
    ],
)
def test_a_grid_of_months_for_each_station(read, months, year, first):
    rows = [
        f"{name},{year}," + ",".join(map(str, range(n, n + 12)))
        for name, n in (("a", 0), ("b", 12))
    ]
    found = read(" / ".join([f"station,year,{months}", *rows]), target="value")
    assert found["value"] == list(range(24))
    assert found["period"] == list(map(str, pd.period_range(first, periods=12, freq="M"))) * 2


def test_a_month_can_be_the_target_of_a_grid(table):
    found = table(CASES / "year-month-grid.csv", target="Dec")
    assert found.columns["Dec"][0] == 111
    assert "--target value" in found.told


def test_features_named_like_quarters_are_no_grid(load):
    survey = pd.DataFrame(np.arange(24.0).reshape(6, 4) ** 2, columns=["Q1", "Q2", "Q3", "Q4"])
    survey["year"] = range(2010, 2016)
    dataset = load(survey.assign(score=[3, 1, 4, 1, 5, 9]), target="score")
    assert sources.read_rows(survey, dataset, sources.resolve(survey, {})[1]).shape == (6, 5)


def test_where_keeps_rows_and_counts_the_others(table, load):
    path = CASES / "long-table.csv"
    for source in (path, pd.read_csv(path)):
        found = table(source, target="Value", where=["element=production", "Area=Borland"])
        assert found.columns["Value"] == list(range(900, 946, 3))
        assert "Left out 32 rows by --where" in found.told
        assert "Left out 16 rows by --where" in found.told
    found = table(CASES / "prefixed-years.csv", target="Maize", where={"year": [2010, 2011]})
    assert found.columns["Maize(t)"] == [100, 105, 50, 55]
    assert table("a,y / p,1 / ,2 / q,3 / ,4", where="a=p").columns["y"] == [1, 2]
    dataset = load("china_msw")
    region = dataset.frame[dataset.group][0]
    assert set(load("china_msw", where={dataset.group: region}).frame[dataset.group]) == {region}


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("Aera=Aland", "Did you mean 'Area'"),
        ("Area=Alland", "Did you mean 'Aland'"),
        ("Area", "COLUMN=VALUE"),
        (["Element=Production", "Unit=ha"], "No row meets all"),
    ],
)
def test_a_wrong_condition_is_named(table, where, message):
    with pytest.raises(InputError, match=message):
        table(CASES / "long-table.csv", where=where)


def test_a_merged_cell_holds_for_all_its_rows(table, tmp_path):
    book = openpyxl.Workbook()
    for row in [("kind", "dose", "y"), ("a", 5, 1), (None, None, 2), ("b", None, 3), ("c", 6, 4)]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "a.xlsx")
    found = table(tmp_path / "a.xlsx").columns
    assert (found["kind"], found["dose"]) == (list("aabc"), [5, 5, None, 6])


def test_new_rows_take_the_same_options_and_labels(load, save):
    dataset = load(save("zone,x,y / EU,400,1 / NA,401,2 / AS,403,3 / NA,404,5"), target="y")
    new = save("set,zone,x / a,NA,402 / a,NA,-99.99 / a,NA,void / b,EU,1", "new.csv")
    settings = sources.resolve(new, {"where": "set=a", "missing": "void"})[1]
    rows = sources.read_rows(new, dataset, settings)
    assert rows["zone"].tolist() == ["NA"] * 3
    np.testing.assert_equal(rows["x"].to_numpy(), [402, np.nan, np.nan])


@pytest.mark.parametrize(
    ("first", "second", "target"),
    [
        ("region,2019,2020 / A,1,2 / B,4,5", "region,2021 / A,3 / B,6", "value"),
        ("region,2019,2020 / A,1,2 / B,4,5", "region,2020,2021 / A,2,3 / B,5,6", "waste"),
        (
            "site,year,y / A,2019,1 / A,2020,2 / B,2019,4 / B,2020,5",
            "Site,Year,Y / A,2021,3 / B,2021,6",
            "y",
        ),
        (
            "zone,year,value / A,2019,1 / A,2020,2 / B,2019,4 / B,2020,5 / B,2021,6",
            "zone,year,value / A,2021,3",
            "value",
        ),
        ("year,y / 2016,1 / 2017,2 / 2018,3 / 2019,4 / 2020,5", "year,y / 2021,6", "y"),
        ("item,2016,2017,2018,2019,2020 / y,1,2,3,4,5", "item,2021 / y,6", "y"),
    ],
)
def test_a_second_file_adds_a_year(load, save, first, second, target):
    save(first, "waste.csv"), save(second, "latest.csv")
    dataset = load(save('source = ["waste.csv", "latest.csv"]', "e.toml"), target=target)
    assert dataset.frame[dataset.target].tolist() == [1, 2, 3, 4, 5, 6]
    assert dataset.features == ()


def test_each_source_has_its_own_conditions_and_codes(load, save):
    save("year,sex,y / 2019,F,1 / 2019,M,9 / 2020,F,2 / 2020,M,9", "a.csv")
    save("year,kind,x / 2019,p,-1 / 2019,q,8 / 2020,p,4 / 2020,q,8", "b.csv")
    text = (
        'source = ["a.csv", {file = "b.csv", where = {kind = "p"}, missing = -1}] / where = "sex=F"'
    )
    frame = load(save(text, "e.toml"), target="y").frame
    np.testing.assert_equal(frame[["y", "x"]].to_numpy(), [[1, np.nan], [2, 4]])
    with pytest.raises(InputError, match="age"):
        load(save(text, "e.toml"), target="y", where=["sex=F", "age=5"])


def test_tables_with_several_keys_and_split_periods_join(load, save):
    rows = [f"{a},{s},2020,{m},{m}" for a in "AB" for s in "FM" for m in (1, 2, 3)]
    save(" / ".join(["area,sex,year,month,y", *rows]), "a.csv")
    save("sex,area,year,month,y / F,A,2020,4,9", "b.csv")
    save("area,period,x / A,2020-01,5 / A,2020-02,5 / B,2020-01,7 / B,2020-02,7", "c.csv")
    path = save('source = ["a.csv", "b.csv", "c.csv"]', "e.toml")
    for options in ({}, {"group": "area,sex", "time": "year,month"}):
        dataset = load(path, target="y", **options)
        assert dataset.frame["y"].tolist() == [1, 2, 3, 9] + [1, 2, 3] * 3
        assert dataset.frame["x"].dropna().tolist() == [5] * 4 + [7] * 4


@pytest.mark.parametrize("first", ["－０.５", "-0.5 p"])
def test_an_odd_first_figure_is_no_second_header(table, first):
    assert table(f"x,zone / {first},a / 1,b / 2,c").columns["x"] == [-0.5, 1, 2]


def test_periods_beside_figures_need_no_header(read):
    text = "Output,, / Source: NBS,, / ,, / 2019,5, / 2020,6, / 2021,7, / Total,18,"
    assert read(text) == {"year": [2019, 2020, 2021], "value": [5, 6, 7]}


def test_figures_called_value_take_the_names_of_their_files(load, save):
    rows = [(item, year) for item in "ab" for year in (2019, 2020, 2021)]
    for name, scale in (("sales", 1), ("price", 2)):
        lines = [f"{item},{year},{scale * at}" for at, (item, year) in enumerate(rows)]
        save(" / ".join(["item,year,value", *lines]), f"{name}.csv")
    dataset = load(save('source = ["sales.csv", "price.csv"]', "e.toml"), target="sales")
    assert (dataset.group, dataset.frame["price"].tolist()) == ("item", [0, 2, 4, 6, 8, 10])
