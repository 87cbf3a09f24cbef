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


@pytest.mark.parametrize("seed", range(120))
def test_round_trip(save, seed):
    rng = random.Random(seed)
    clean, rows = generate(rng)
    found = inspect(save(as_text(rows, rng) if seed % 6 else as_workbook(rows))).frame
    pd.testing.assert_frame_equal(found.rename(columns={"year": "period"}), clean)


@pytest.mark.parametrize("seed", range(40))
def test_a_mangled_file_is_read_or_refused(save, seed):
    rng = random.Random(seed)
    clean, rows = generate(rng)
    whole = [as_workbook(rows), clean.to_parquet(), as_text(rows, rng)][min(seed % 8, 2)]
    for _ in range(6):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(data) + 1)
            junk = rng.choice([b"", b'"', b"\n", b",", b";", b"-", b"9e999", rng.randbytes(3)])
            data[at : at + rng.choice([0, 1, 3, 40, 10**6])] = junk
        with contextlib.suppress(InputError):
            str(inspect(save(bytes(data)), target=rng.choice([None, clean.columns[-1]])))
