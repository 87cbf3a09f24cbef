"""Generated tables survive every way of saving them, and damaged files end in a message."""

import contextlib
import csv
import io
import random

import numpy as np
import openpyxl
import pandas as pd
import pytest

from harness import InputError, inspect
from harness.data.reading import read_table
from harness.data.reading.table import Hints

pytestmark = pytest.mark.filterwarnings("error")

REGIONS = ["安徽省", "河北省", "北京市", "四川省"]
NAMES = ["人口", "收入(元)", "GDP[a,b]", "R&D", "a<b"]
CALENDARS = {  # the standard label of period n, and other spellings of it
    "year": (lambda n: 2000 + n, ["{y}", "{y}年", "{y}-12-31"]),
    "quarter": (lambda n: f"{2000 + n // 4}Q{n % 4 + 1}", ["{y}Q{p}", "Q{p} {y}", "{y}年{p}季度"]),
    "month": (
        lambda n: f"{2000 + n // 12}-{n % 12 + 1:02}",
        ["{y}-{p:02}", "{y}年{p}月", "{y}/{p}/1"],
    ),
}


def generate(rng):
    """A clean table, and its rows as someone might have laid them out."""
    unit = rng.choice(list(CALENDARS))
    label, spellings = CALENDARS[unit]
    spelling, per_year = rng.choice(spellings), {"year": 1, "quarter": 4, "month": 12}[unit]
    regions = sorted(rng.sample(REGIONS, rng.choice([1, 2, 4])))
    names, count = rng.sample(NAMES, rng.randint(1, 4)), rng.randint(4, 15)
    keys = [(region, n) for region in regions for n in range(count)]
    clean = pd.DataFrame({"省份": [x for x, _ in keys], "period": [label(n) for _, n in keys]})
    for name in names:
        values = [round(rng.uniform(-5e3, 5e6) / 10 ** rng.randint(0, 5), 2) for _ in keys]
        values[rng.randrange(len(keys))] = np.nan
        clean[name] = values

    when = [spelling.format(y=2000 + n // per_year, p=n % per_year + 1) for n in range(count)]
    if rng.random() < 0.3:
        header = ["省份", "指标", *when[::-1]]
        body = [
            [x, name, *clean[name][clean["省份"] == x][::-1]] for x in regions for name in names
        ]
    else:
        header = ["省份", "period", *names]
        body = [[x, when[n], *clean.loc[at, names]] for at, (x, n) in enumerate(keys)]
        rng.shuffle(body)
    body.insert(rng.randrange(len(body) + 1), [])
    titles = rng.choice([[], [["表 1"]], [["Export of figures"], ["Unit: t"], []]])
    notes = rng.choice([[], [["Source: our own"]], [[], ["Some figures are provisional"]]])
    return clean, [*titles, header, *body, *notes]


def as_text(rows, rng):
    separator, (decimal, thousands) = rng.choice(",;\t"), rng.choice([".,", ",.", ", ", (".", "")])
    missing, pad = rng.choice(["", "--", "…", "N/A"]), rng.choice(["", " ", "\u3000"])
    marks = str.maketrans({".": decimal, ",": thousands})

    def spell(x):
        return x if isinstance(x, str) else missing if np.isnan(x) else f"{x:,.2f}".translate(marks)

    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=rng.choice(["\n", "\r\n", "\r"]))
    writer.writerows([spell(cell) + pad for cell in row] for row in rows)
    return text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "gb18030"]))


def as_workbook(rows):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([None if pd.isna(cell) else cell for cell in row])
    book.save(data)
    return data.getvalue()


@pytest.mark.parametrize("seed", range(48))
def test_round_trip(save, seed):
    rng = random.Random(seed)
    clean, rows = generate(rng)
    found = inspect(save(as_text(rows, rng) if seed % 6 else as_workbook(rows))).frame
    pd.testing.assert_frame_equal(found.rename(columns={"year": "period"}), clean)


def portal(rng, layout):
    """A clean monthly panel with two keys, and its rows as a portal might give them."""
    areas = sorted(rng.sample(["01001", "06037", "NA", "Côte Nord"], rng.randint(2, 3)))
    keys = [(area, sex) for area in areas for sex in "FM"]
    names = ["Output", "Jobs"][: rng.randint(1, 2)]
    months = pd.period_range("2019-01", periods=24, freq="M")
    clean = pd.DataFrame([(*key, str(x)) for key in keys for x in months])
    clean.columns = ["area", "sex", "period"]
    gap, flag = rng.choice(["", ":", "no data", "***", -9999.0]), rng.choice([" p", " b", "*"])
    cells = {}
    for name in names:
        clean[name] = [round(rng.uniform(100, 900), 1) for _ in clean.index]
        clean.loc[rng.randrange(len(keys)) * 24 + rng.randint(1, 22), name] = np.nan
        for at, x in enumerate(clean[name]):
            cell = gap if np.isnan(x) else f"{x}{flag}" if rng.random() < 0.1 else x
            cells.setdefault((*keys[at // 24], name), []).append(cell)
    if layout == "long":
        header = ["area", "sex", "Element Code", "Element", "period", "Unit", "Value", "Flag"]
        body = [
            [*key[:2], len(key[2]), key[2], f"{x.year}M{x.month:02}", "t", cell, rng.choice("AE")]
            for key, row in cells.items()
            for x, cell in zip(months, row, strict=True)
        ]
    elif layout == "grid":
        header = ["area", "sex", "item", "year", *months[:12].strftime("%b"), "Total"]
        body = [
            [*key, 2019 + year, *row[12 * year :][:12], rng.randint(1000, 9000)]
            for key, row in cells.items()
            for year in (0, 1)
        ]
    else:
        header = ["freq,area,sex,indic\\TIME_PERIOD", *map(str, months)]
        body = [[",".join(("M", *key)), *row] for key, row in cells.items()]
    rng.shuffle(body)
    return clean, [header, *body]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("layout", ["long", "grid", "packed"])
def test_round_trip_through_a_portal(save, layout, seed):
    rng = random.Random(seed)
    clean, rows = portal(rng, layout)
    if seed % 3 == 0:
        source = pd.DataFrame(rows[1:], columns=rows[0])
    elif seed % 3 == 1:
        source = save(as_workbook(rows))
    else:
        source = save("\n".join("\t".join(map(str, row)) for row in rows).encode())
    found = read_table(source, Hints(target="Output")).frame
    found = found.assign(period=found["period"].str.replace("M", "-"))
    found = found.sort_values(["area", "sex", "period"], ignore_index=True)
    pd.testing.assert_frame_equal(found, clean, check_like=True)


@pytest.mark.parametrize("seed", range(24))
def test_a_mangled_file_is_read_or_refused(save, seed):
    rng = random.Random(seed)
    clean, rows = portal(rng, ["long", "grid", "packed"][seed % 3]) if seed % 2 else generate(rng)
    whole = [as_workbook(rows), clean.to_parquet(), as_text(rows, rng)][min(seed % 8, 2)]
    for _ in range(6):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(data) + 1)
            junk = rng.choice([b"", b'"', b"\n", b",", b";", b"-", b"9e999", rng.randbytes(3)])
            data[at : at + rng.choice([0, 1, 3, 40, 10**6])] = junk
        with contextlib.suppress(InputError):
            str(inspect(save(bytes(data)), target=rng.choice([None, clean.columns[-1]])))
