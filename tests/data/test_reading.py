import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet

from harness import InputError, inspect, limits

TIDY = {"year": [2019, 2020, 2021], "y": [1200.5, None, -3.0]}


@pytest.mark.parametrize(
    "text",
    [
        "year,y / 2019,1200.5 / 2020, / 2021,-3",
        "year\ty\r2021\t-3\r2019\t1200.5\r2020\tN/A\r",
        'year,y / 2019,"1,200.5" / 2020,-- / 2021,(3)',
        'year, y / 2019, "1,200.5" / 2020, … / 2021, 3-',
        "sep=; / year;y / 2019;1.200,5 / 2020;#DIV/0! / 2021;−3",
        "year;y / 2019;1\u00a0200,5 / 2020;.. / 2021;-3,0",
        "year|y / 2019年|１２００.５ / 2020年|— / 2021年|-3e0",
        "year   y / 2019   1200.5 / 2020   NA / 2021   -3",
        "\u3000year ,y\u3000,, / ,,, / 2019,1200.5%,, /  / 2020,,, / 2021,-3％,, / ,,,",
        "Waste, Anhui / Unit: t / year,y / 2019,1200.5 / 2020, / 2021,-3 / Source: NBS, 2024",
        "Source,NBS / Rows,3 / year,y / 2019,1200.5 / 2020, / 2021,-3 / Some are early, see annex",
        "year,y / ,(t) / 2019,1200.5 / 2020, / 2021,-3 / Total,1197.5",
        "year,y / -,- / 2019,1200.5 / year,y / # revised / 2020, / 2021,-3",
        "year,y / ,(吨) / 年份,产量 / 2019,1200.5 / 2020, / 2021,-3 / 1. 初步数。 / 2. 不含港澳。",
        ",y / 2019,1200.5 / 2020, / 2021,-3",
        "Table 4 / Indicator,2021,2020,2019 / y,-3,--,1200.5 / Note: rounded",
    ],
)
def test_every_form_gives_the_same_table(read, text):
    assert read(text) == TIDY


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "gbk", "big5"])
def test_encodings_are_detected(read, save, encoding):
    path = save("年份,人口,收入 / 2019,1,2 / 2020,3,4", encoding=encoding)
    assert read(path) == {"年份": [2019, 2020], "人口": [1, 3], "收入": [2, 4]}


def test_a_long_file_may_have_its_first_accent_late(read):
    assert read("x,town / " + "1.25,Springfield / " * 15_000 + "2,Orléans")["town"][-1] == "Orléans"


def test_an_encoding_can_be_named(read, save):
    assert "Größe" in read(save("x,Größe / 1,2", encoding="mac-roman"), encoding="mac-roman")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "empty"),
        ("year,y", {}, "no rows"),
        ("2019,1.5,3 / 2020,2.5,4", {}, "Row 1 holds figures"),
        ("a,a / 1,2", {}, "2 columns are named 'a'"),
        ("t / x,y / 1,5 / 2,about 6 / 3,7", {}, "'y', row 4, holds 'about 6'"),
        ("x,y / 1,5 / 2,inf / 3,7", {}, "row 3, holds 'inf'"),
        ("x,y / 1,5 / 2,6① / 3,7", {}, "row 3, holds '6①'"),
        ("x,y / 1,5% / 2,0.06 / 3,7%", {}, "row 3, holds '0.06', among numbers in %"),
        ("x,y / 1,5 kg / 2,6 t / 3,7 kg", {}, "holds '6 t'"),
        ("x;y / 1;5,5 / 2;6.5 / 3;7,5", {}, "holds '6.5'.*--decimal"),
        ("x;y / 1;1.234 / 2;2.345", {}, "holds '1.234'.*--decimal"),
        ("x\ty / 1\t1,234 / 2\t2,345", {}, "holds '1,234'.*--decimal"),
        ('x,y / "1,5",1.234 / "2,5",2.345', {}, "holds '1.234'.*--decimal"),
        ("x,y / 1,999 / 2,1,234 / 3,5", {}, "Row 3 has 3 cells"),
        ('x,y / 1,a / 2,"b / 3,c', {}, "quotation mark in row 3"),
        ("地区,2019,2020 / 安徽,1,2 / 河北,3,y", {}, "河北 in 2020, holds 'y'"),
        ("item,2019,2020 / a,1,2 / a,3,4", {}, "Rows 2, 3 are all named 'a'"),
        ("<html><table>", {}, "web page"),
        ("x,y / 1,2", {"encoding": "klingon"}, "Unknown --encoding"),
        ("x,产量 / 1,2", {"encoding": "ascii"}, "not ascii text"),
        ("x,y / 1,2", {"sheet": "Data"}, "not a workbook"),
        ("PK\x03\x04 cut short", {}, "damaged"),
        ("PAR1 cut short", {}, "damaged Parquet"),
    ],
)
def test_a_fault_is_named(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_an_ambiguous_mark_is_settled_by_the_option_or_by_other_columns(read):
    assert read("x;y / 1;1.234", decimal=",")["y"] == [1234]
    assert read("x;y / 1;1.234", decimal=".")["y"] == [1.234]
    assert read("x;y / 0,5;1.234")["y"] == [1234]
    assert read("x;y / 0.5;1.234")["y"] == [1.234]


def test_a_stray_word_matters_only_in_a_column_that_is_used(read):
    assert read("x,y / 1,5 / two,6 / 3,7", drop="x")["y"] == [5, 6, 7]


def test_labels_keep_their_meaning(read):
    table = read("a,b,c,d / Urban,NA,Aa,none / urban,US,aa,N/A / Urban,GB,AA,some")
    assert table == {
        "a": ["Urban"] * 3,
        "b": ["NA", "US", "GB"],
        "c": ["Aa", "aa", "AA"],
        "d": ["none", None, "some"],
    }
    assert read("doors,y / " + "2,1 / 4,1 / 5+,1 / " * 3)["doors"][:3] == ["2", "4", "5+"]


def test_two_header_rows_and_merged_cells(read):
    table = read(
        "地区,年份,城镇,,农村, / ,,收入,支出,收入,支出 / 安 徽,2019,1,2,3,4 / ,2020,5,6,7,8",
        group="地区",
    )
    assert list(table) == ["地区", "年份", "城镇收入", "城镇支出", "农村收入", "农村支出"]
    assert table["地区"] == ["安徽", "安徽"]
    assert table["农村收入"] == [3, 7]


def test_yearbook_layouts_are_turned(read):
    regions = "指标：产量(万吨) / 地区,2020年,2019年 / 合计,6,4 / 河北省,4,3 / 安徽省,2,1 / 注：略"
    assert read(regions) == {
        "地区": ["安徽省", "安徽省", "河北省", "河北省"],
        "year": [2019, 2020, 2019, 2020],
        "产量(万吨)": [1, 2, 3, 4],
    }
    indicators = "指标,单位,2019,2020 / 经济,,, / GDP,亿元,1,2 / 人口,万人,3,4"
    assert read(indicators) == {"year": [2019, 2020], "GDP(亿元)": [1, 2], "人口(万人)": [3, 4]}
    both = "Country Name,Country Code,Series Name,2019,2020 / A,AA,u,1,2 / A,AA,v,3,4 / B,BB,u,5,6"
    assert read(both)["v"] == [3, 4, None, None]
    assert list(read(regions, time="none")) == ["地区", "2020年", "2019年"]
    assert list(read("sample,1900,1902,fat / a,1,2,3 / b,4,5,6", target="fat"))[1] == "1900"


def test_the_sheet_with_the_table_is_found(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for name, scale in (("Data", 1), ("Revised", 2)):
        sheet = book.create_sheet(name)
        sheet.append([])
        for row in [("when", "y"), *((date(2020, m, 1), 1.125 * scale) for m in (1, 2, 3))]:
            sheet.append([None, *row])
    book.save(path := tmp_path / "book.xlsx")
    assert read(path) == {"when": ["2020-01", "2020-02", "2020-03"], "y": [1.125] * 3}
    assert read(path, decimal=",")["y"][0] == 1.125
    assert read(path, sheet="revised")["y"][0] == 2.25
    with pytest.raises(InputError, match="Did you mean 'Revised'"):
        read(path, sheet="Revise")


def ods_cell(x, more=""):
    kind = f'"float" office:value="{x}"' if isinstance(x, int | float) else '"string"'
    text = f"<text:p>{x}</text:p>"
    return f"<table:table-cell office:value-type={kind} {more}>{text}</table:table-cell>"


def ods_file(folder, body):
    with zipfile.ZipFile(folder / "a.ods", "w") as ods:
        ods.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        ods.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        ods.writestr("content.xml", f'<x><table:table table:name="S">{body}</table:table></x>')
    return folder / "a.ods"


def test_ods_and_parquet(read, tmp_path):
    rows = [("year", "y"), (2019, 1200.5), (2020, "--"), (2021, -3)]
    body = "".join(f"<table:table-row>{''.join(map(ods_cell, x))}</table:table-row>" for x in rows)
    pd.DataFrame(TIDY).to_parquet(tmp_path / "a.parquet")
    assert read(ods_file(tmp_path, body)) == read(tmp_path / "a.parquet") == TIDY


def test_dataframes_are_read_and_left_alone(read):
    frame = pd.DataFrame({"y": ["-3", "1,200.5", "--"]}, index=[2021, 2019, 2020])
    before = frame.copy()
    assert read(frame) == TIDY
    pd.testing.assert_frame_equal(frame, before)
    assert read(pd.DataFrame(TIDY).set_index("year").T) == TIDY
    kinds = pd.DataFrame({0: pd.Categorical([1, 2]), 1: [True, False], 2: pd.array([1, None])})
    assert read(kinds) == {"0": ["1", "2"], "1": ["True", "False"], "2": [1, None]}
    with pytest.raises(InputError, match="row 1, is infinite"):
        read(pd.DataFrame({"y": [1, np.inf]}))


@pytest.mark.parametrize("limit", ["FILE_BYTES", "UNPACKED_BYTES", "ROWS", "COLUMNS"])
def test_limits_are_refused_with_their_value(monkeypatch, tmp_path, limit):
    pd.DataFrame(np.ones((120, 3)), columns=list("abc")).to_excel(tmp_path / "a.xlsx", index=False)
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=r"the limit is 2\."):
        inspect(tmp_path / "a.xlsx")


def test_a_stray_cell_far_from_the_table_is_refused_before_it_is_loaded(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ200000"] = "y", "x"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="stray cells"):
        inspect(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1252", "Größe der Fläche"),
        ("cp932", "ごみ総排出量①"),
        ("cp949", "폐기물 발생량"),
        ("cp1251", "Отходы производства"),
        ("utf-16-le", "déchets"),
    ],
)
def test_a_header_alone_shows_the_encoding(read, save, encoding, name):
    assert name in read(save(f"year,{name} / 2019,1 / 2020,2", encoding=encoding))


def test_stored_numbers_are_never_read_as_text(read, tmp_path):
    pd.DataFrame({"y": [1.234, "2,5", 1e-20]}).to_excel(tmp_path / "a.xlsx", index=False)
    assert read(tmp_path / "a.xlsx")["y"] == [1.234, 2.5, 1e-20]
    with pytest.raises(InputError, match="among numbers in %"):
        read(pd.DataFrame({"y": [0.05, "6%", "7%"]}))


LONG = "x" * 20_000


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ([LONG] * 100, {}),
        ([LONG] * 100, {"store_schema": False, "row_group_size": 20}),
        ([LONG] * 100, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
        (pa.array([LONG] * 100, pa.large_string()), {}),
        (pa.array([LONG.encode()] * 100, pa.binary(len(LONG))), {}),
        ([[{"a": LONG}]] * 100, {}),
        ([[0] * 2_000] * 100, {}),
    ],
)
def test_a_parquet_file_is_measured_as_it_unpacks(monkeypatch, tmp_path, values, options):
    parquet.write_table(pa.table({"y": values}), path := tmp_path / "a.parquet", **options)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1_000_000)
    with pytest.raises(InputError, match="unpacks to"):
        inspect(path)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 3_000_000)
    assert len(inspect(path).frame) == 100


def test_a_text_that_a_workbook_stores_once_counts_each_time(monkeypatch, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write_column(0, 0, [LONG] * 100)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1_000_000)
    with pytest.raises(InputError, match="unpacks to"):
        inspect(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("rows", "columns", "text", "message"),
    [(900_000, 1_000, "a", "the limit is 50,000,000 cells"), (900_000, 1, LONG, "unpacks to")],
    ids=["cells", "text"],
)
def test_repeats_in_an_ods_file_are_counted(tmp_path, rows, columns, text, message):
    cell = ods_cell(text, f'table:number-columns-repeated="{columns}"')
    row = f'<table:table-row table:number-rows-repeated="{rows}">{cell}</table:table-row>'
    with pytest.raises(InputError, match=message):
        inspect(ods_file(tmp_path, row))


def test_merged_cells_in_an_ods_file(read, tmp_path):
    rows = [
        ods_cell("kind") + ods_cell("y"),
        ods_cell("a", 'table:number-rows-spanned="2"') + ods_cell(1),
        "<table:covered-table-cell/>" + ods_cell(2),
        ods_cell("b") + ods_cell(3),
    ]
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    assert read(ods_file(tmp_path, body))["kind"] == ["a", "a", "b"]
