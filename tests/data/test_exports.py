"""Real exports, cell by cell against a plain reading that is told where everything is."""

import csv

import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from harness import inspect


def cells(path):
    if path.suffix != ".csv":
        book = CalamineWorkbook.from_path(path)
        return book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    text = path.read_text(encoding="gbk" if "gbk" in path.name else "utf-8-sig")
    return list(csv.reader(text.splitlines()))


def year(cell):
    return int(cell.removesuffix("年"))


def tidy(rows):
    return {
        (None, year(r[0]), x): c for r in rows[1:] for x, c in zip(rows[0][1:], r[1:], strict=True)
    }


def panel(rows):
    return {
        (r[1], year(r[2]), x): c
        for r in rows[1:]
        for x, c in zip(rows[0], r, strict=True)
        if x not in ("省份", "年份")
    }


def across(rows, name=None):
    return {
        (row[0], year(when), name) if name else (None, year(when), row[0].strip()): cell
        for row in rows[1:]
        for when, cell in zip(rows[0][1:], row[1:], strict=True)
    }


@pytest.mark.parametrize(
    ("file", "time", "group", "expect"),
    [
        ("blank_corner.csv", "year", None, tidy),
        ("descending_years.csv", "年份", None, tidy),
        ("long_panel.csv", "年份", "省份", panel),
        ("nbs_indicators.xlsx", "year", None, lambda rows: across(rows[2:-1])),
        ("nbs_provinces.xls", "year", "地区", lambda rows: across(rows[:-2], "value")),
        (
            "nbs_provinces_gbk.csv",
            "year",
            "地区",
            lambda rows: across(rows[3:-2], "第二产业增加值(亿元)"),
        ),
    ],
)
def test_export(shared, file, time, group, expect):
    path = shared / "data/external/exports" / file
    expected = {key: float(x) if x != "" else None for key, x in expect(cells(path)).items()}
    dataset = inspect(path, target=list(expected)[-1][2]).dataset
    assert (dataset.time, dataset.group) == (time, group)
    assert "省份编码" not in dataset.features
    found = {
        (row.get(group), row[time], name): None if pd.isna(value) else value
        for row in dataset.frame.to_dict("records")
        for name, value in row.items()
        if name not in (time, group)
    }
    assert found == expected


@pytest.mark.parametrize(
    ("file", "target", "unused"),
    [("auto_mpg", "mpg", {"name"}), ("biomass_hhv", "HHV", {"sample"})],
)
def test_unordered_samples(shared, load, file, target, unused):
    dataset = load(shared / f"data/external/tabular/{file}.csv", target=target)
    assert (dataset.time, dataset.group) == (None, None)
    assert set(dataset.frame) - {target, *dataset.features} == unused
