"""Which of a grid's first rows name its columns, and what they name them."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

from harness.data import columns
from harness.data.reading.labels import tidy
from harness.data.reading.numbers import NO_FIGURE, looks_numeric
from harness.data.reading.table import Hints
from harness.data.spellings import names as vocabulary
from harness.data.spellings import periods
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
    return looks_numeric(cell) or periods.is_period(cell) or bool(_WITH_UNIT.fullmatch(cell))


def is_word(cell: str) -> bool:
    return cell.lower() not in NO_FIGURE and not is_figure(cell)


def find_header(rows: list[Row], numbers: list[int], hints: Hints) -> Header:
    """`rows` are the first that are not empty, and `numbers` their places in the file."""
    numeric = _numeric_columns(rows)
    width = max(_filled(row) for row in rows)
    full = [at for at, row in enumerate(rows) if _is_full(row, width) and not is_remark(row)]
    if not full:
        raise InputError("It has no row of column names. Add one above the figures.")
    first = _past_details(rows, numbers, full, numeric)

    # A target that names a row is that row, even if a column, such as Total, has its name too.
    names_row = hints.target and columns.matches(hints.target, (x[0] for x in rows[first + 1 :]))
    for at in range(first, min(first + 2, len(rows))):
        across = periods_across(rows[at], replace(hints, target=None) if names_row else hints)
        if across and (at == first or len({rows[first][x] for x in across}) < len(across)):
            names = [tidy(own or above) for own, above in zip(rows[at], rows[first], strict=True)]
            below = rows[at + 1 : at + 2]
            units = bool(below) and not below[0][0] and all(is_word(below[0][x]) for x in across)
            return Header(first, at + 1 + units, names, numeric, across=across)

    names = rows[first]
    if numeric and all(looks_numeric(names[at]) for at in numeric) and hints.time != "none":
        counted = [name for name in names if name] == [str(n) for n in range(_filled(names))]
        if not counted and not (hints.target and hints.target in names):
            raise InputError(
                f"Row {numbers[first]} holds figures where column names should be. "
                "Add a row of names above it."
            )
    body = first + 1
    while body + 1 < len(rows) and body < first + 4 and _continues_header(rows[body], numeric):
        body += 1
    if body > first + 1:
        return _several_rows(first, rows[first:body], numeric)
    if first and numbers[first - 1] + 1 == numbers[first] and not is_remark(rows[first - 1]):
        above = rows[first - 1]
        if any(above[1:]) and (not _names_all(names) or (_names_key(above) and not names[0])):
            return _several_rows(first - 1, [above, names], numeric)
    return Header(first, first + 1, [tidy(name) for name in names], numeric)


def periods_across(row: Row, hints: Hints) -> list[int]:
    """The columns of a header that are periods, if the table is laid out that way."""
    numbers = [cell for cell in row if looks_numeric(cell)]
    if hints.time == "none" or not all(map(periods.is_period, numbers)):
        return []
    across = [at for at, cell in enumerate(row) if periods.is_period(cell)]
    if len(across) < max(2, (_filled(row) - 4) / 2):
        return []
    if periods.heading([row[at] for at in across]) is None:
        return []  # wavelengths, say
    beside = [cell for at, cell in enumerate(row) if at not in across]
    return [] if hints.target and columns.matches(hints.target, beside) else across


def is_remark(row: Row) -> bool:
    """A line such as 'Source: …', which a separator may have cut into a few cells."""
    cells = [cell for cell in row if cell]
    return bool(cells and REMARK.match(cells[0])) and (len(cells) <= 2 or len(cells) < len(row) / 2)


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _numeric_columns(rows: list[Row]) -> list[int]:
    """The columns that mostly hold figures, judged by the lowest rows, which are surely data."""
    lowest = [row for row in rows[1:][-10:] if not is_remark(row)]
    with_figures = [row for row in lowest if any(map(is_figure, row))]
    judged = with_figures if 3 * len(with_figures) >= len(lowest) else lowest
    given = (
        [x for x in cells if x.lower() not in NO_FIGURE] for cells in zip(*judged, strict=True)
    )
    return [at for at, cells in enumerate(given) if 2 * sum(map(is_figure, cells)) > len(cells)]


def _is_full(row: Row, width: int) -> bool:
    blank_corner = not row[0] and _filled(row) == width - 1
    return 2 * _filled(row) > width or blank_corner


def _names_all(row: Row) -> bool:
    """Whether each column, bar the corner, has a name of its own."""
    return all(row[1:]) and len(set(row)) == len(row)


def _names_key(row: Row) -> bool:
    """Whether the row begins as headers do: with the name of a period or a region."""
    return vocabulary.is_called(row[0], f"{vocabulary.PERIOD}|{vocabulary.REGION}")


def _past_details(rows: list[Row], numbers: list[int], full: list[int], numeric: list[int]) -> int:
    """Skip titles and export details that fill enough cells to pass for a header."""
    first = full[0]
    for at in full[1:8]:
        row, above = rows[at], [line for line in rows[first:at] if not is_remark(line)]
        if any(is_figure(line[0]) for line in above) or at + 1 == len(rows):
            break
        names = numeric and all(is_word(row[x]) for x in numeric if x)
        if is_figure(row[0]) or not (names or periods_across(row, Hints())):
            continue
        after_gap = numbers[at] > numbers[at - 1] + 1 and row != rows[first]
        narrower = row[0] and all(line[0] and not line[-1] for line in above) and all(row)
        details = all(_DETAIL.match(line[0]) and _filled(line) <= 2 for line in above)
        keyed = _names_key(row) and not any(map(_names_key, above))
        if (after_gap or narrower or details or keyed) and (keyed or _names_all(row)):
            first = at
    return first


def _continues_header(row: Row, numeric: list[int]) -> bool:
    """Whether the row below the names holds units or more names, and no figure."""
    given = [row[at] for at in numeric if row[at].lower() not in NO_FIGURE]
    if not given or any(looks_numeric(cell) or periods.is_period(cell) for cell in row):
        return False
    if is_remark(row):
        return False
    if not row[0] or 0 in numeric or given[0].startswith(("(", "（", "[")):
        return not row[0] or any(map(is_word, given))
    return sum(map(is_word, given)) > 1


def _several_rows(first: int, band: list[Row], numeric: list[int]) -> Header:
    """Names, perhaps under the names of groups of columns, and above units or a translation."""
    names, *below = band
    if not _names_all(names):
        names = _under_groups(names, below.pop(0))
    translated = [row for row in below if _names_key(row) and _names_all(row)]
    units = next((row for row in below if row not in translated), [])
    units = ["" if unit.lower() in NO_FIGURE else unit.strip("()（）[]") for unit in units]
    return Header(first, first + len(band), [tidy(name) for name in names], numeric, units)


def _under_groups(upper: Row, lower: Row) -> Row:
    """A column takes its group's name too, where its own would not tell it apart."""
    repeats, names, group = Counter(lower), [], ""
    for above, own in zip(upper, lower, strict=True):
        group = above or group
        qualified = own and (repeats[own] > 1 or own.startswith(("(", "（")))
        names.append(f"{group} {own}" if qualified else own or above)
    return names
