"""Which of a grid's first rows name its columns, and what they name them."""

import re
from collections import Counter
from dataclasses import dataclass, field

from harness.data import columns, periods
from harness.data.reading.labels import tidy
from harness.data.reading.numbers import NO_FIGURE, looks_numeric
from harness.data.reading.table import Hints
from harness.errors import InputError

Row = list[str]
REMARK = re.compile(
    r"(?i)#\s|```|sep=|(注|註|备注|说明|附注|单位|單位|数据库|(数据|资料|資料)?[来來]源|指标|时间|地区)\s*\d*[:：]"
    r"|(data )?(source|note|unit|title|export|generat|download|creat|updat|last updat)[\w ]*:"
)
_DETAIL = re.compile(
    r"(?i)(data )?(source|note|unit|title|export|generated|report|table)\b|.*[:：]$"
)
_WITH_UNIT = re.compile(r"\d[\d.,]* ?[^\d\s]{1,8}")


@dataclass
class Header:
    first: int  # rows before this are titles
    body: int  # and the data begin here
    names: Row
    numeric: list[int]  # the columns that hold figures
    units: Row = field(default_factory=list)
    across: list[int] = field(default_factory=list)  # the columns that are periods


def is_figure(cell: str) -> bool:
    """A number or a period, as opposed to a word."""
    if not any(map(str.isdigit, cell)):
        return False
    return looks_numeric(cell) or periods.is_period(cell) or bool(_WITH_UNIT.fullmatch(cell))


def is_word(cell: str) -> bool:
    return cell.lower() not in NO_FIGURE and not is_figure(cell)


def find_header(rows: list[Row], numbers: list[int], hints: Hints) -> Header:
    """`rows` are the first that are not empty, and `numbers` their places in the file."""
    lower = [row for row in rows[1:] if not is_remark(row)]
    lower = lower[-12:][len(lower) > 2 :]
    numeric = [at for at in range(len(rows[0])) if _is_numeric([row[at] for row in lower])]
    width = max(_filled(row) for row in rows)
    full = [at for at, row in enumerate(rows) if _is_full(row, width) and not is_remark(row)]
    if not full:
        raise InputError("It has no row of column names. Add one above the figures.")
    first = _past_details(rows, numbers, full, numeric)

    for at in range(first, min(first + 2, len(rows))):
        across = periods_across(rows[at], hints)
        if across and (at == first or len({rows[first][x] for x in across}) < len(across)):
            names = [tidy(own or above) for own, above in zip(rows[at], rows[first], strict=True)]
            return Header(first, at + 1, names, numeric, across=across)

    names = rows[first]
    if numeric and all(looks_numeric(names[at]) for at in numeric) and hints.time != "none":
        counted = [name for name in names if name] == [str(n) for n in range(_filled(names))]
        if not counted and not (hints.target and hints.target in names):
            raise InputError(
                f"Row {numbers[first]} holds figures where column names should be. "
                "Add a row of names above it."
            )
    if first + 2 < len(rows) and _continues_header(rows[first + 1], numeric):
        return _two_rows(first, names, rows[first + 1], numeric)
    if first and not _names_all(names) and not is_remark(rows[first - 1]):
        above = rows[first - 1]
        if any(above[1:]) and numbers[first - 1] + 1 == numbers[first]:
            return _two_rows(first - 1, above, names, numeric)
    return Header(first, first + 1, [tidy(name) for name in names], numeric)


def periods_across(row: Row, hints: Hints) -> list[int]:
    """The columns of a header that are periods, if the table is laid out that way."""
    across = [at for at, cell in enumerate(row) if periods.is_period(cell)]
    if hints.time == "none" or len(across) < 2 or len(across) < (_filled(row) - 4) / 2:
        return []
    bare = [float(cell) for cell in row if re.fullmatch(r"\d+(\.\d+)?", cell)]
    years = [value for value in bare if value < 10_000]
    if any(looks_numeric(cell) for at, cell in enumerate(row) if at not in across):
        return []
    if not all(1800 <= year <= 2100 and year.is_integer() for year in years):
        return []  # wavelengths, say
    beside = [cell for at, cell in enumerate(row) if at not in across]
    return [] if hints.target and columns.matches(hints.target, beside) else across


def is_remark(row: Row) -> bool:
    """A line such as 'Source: …', which a separator may have cut into a few cells."""
    cells = [cell for cell in row if cell]
    return bool(cells and REMARK.match(cells[0])) and (len(cells) <= 2 or len(cells) < len(row) / 2)


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _is_numeric(cells: Row) -> bool:
    given = [cell for cell in cells if cell.lower() not in NO_FIGURE]
    return 2 * sum(map(is_figure, given)) > len(given)


def _is_full(row: Row, width: int) -> bool:
    blank_corner = not row[0] and _filled(row) == width - 1
    return 2 * _filled(row) > width or blank_corner


def _names_all(row: Row) -> bool:
    """Whether each column, bar the corner, has a name of its own."""
    return all(row[1:]) and len(set(row)) == len(row)


def _past_details(rows: list[Row], numbers: list[int], full: list[int], numeric: list[int]) -> int:
    """Skip titles and export details that are as wide as a narrow table."""
    first = full[0]
    for at in full[1:]:
        if at > full[0] + 12 or at + 1 == len(rows):
            break
        row = rows[at]
        names = all(is_word(row[x]) for x in numeric if x) and not is_figure(row[0])
        if not (numeric and names) and not (periods_across(row, Hints()) and is_word(row[0])):
            continue
        above = rows[first:at]
        after_gap = numbers[at] > numbers[at - 1] + 1 and row != rows[first] and len(above) < 8
        narrower = all(_filled(line) < _filled(row) and line[0] and not line[-1] for line in above)
        wordy_first = all(is_word(line[0]) for line in above)
        if wordy_first and (
            after_gap
            or (narrower and row[0])
            or (all(_DETAIL.match(line[0]) for line in above)
            and _filled(above[0]) <= 2)
        ):
            first = at
    return first


def _continues_header(row: Row, numeric: list[int]) -> bool:
    """Whether the row below the names holds units or more names, and no figure."""
    words = sum(is_word(row[at]) for at in numeric)
    if not words or any(looks_numeric(cell) or periods.is_period(cell) for cell in row):
        return False
    return words > 1 or not row[0] or 0 in numeric or row[numeric[0]].startswith(("(", "（", "["))


def _two_rows(first: int, upper: Row, lower: Row, numeric: list[int]) -> Header:
    """Names above units, or the names of groups of columns above the columns' own."""
    if _names_all(upper):
        units = [unit.strip("()（）[]") if is_word(unit) else "" for unit in lower]
        return Header(first, first + 2, [tidy(name) for name in upper], numeric, units)
    repeats, names, group = Counter(lower), [], ""
    for above, own in zip(upper, lower, strict=True):
        group = above or group
        qualified = own and (repeats[own] > 1 or own.startswith(("(", "（")))
        names.append(tidy(f"{group} {own}" if qualified else own or above))
    return Header(first, first + 2, names, numeric)
