"""The table inside a grid: its header and body, without titles, footnotes and totals."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np
import pandas as pd

from harness.data import columns
from harness.data.columns import tidy
from harness.data.reading.numbers import looks_numeric
from harness.data.reading.table import UNNAMED_FIGURES, Grid, Hints, as_text
from harness.data.spellings import periods
from harness.data.spellings.cells import MARGIN, NO_FIGURE, flag_columns
from harness.data.spellings.names import (
    AVERAGE,
    DESCRIPTION,
    PERIOD,
    REGION,
    STATISTIC,
    TOTAL,
    is_called,
)
from harness.errors import InputError
from harness.messages import Message

Row = list[str]
_REMARK = re.compile(
    r"(?i)#\s|©|copyright\b|```|sep=|(注|註|备注|说明|附注|单位|單位|数据库|(数据|资料|資料)?[来來]源|指标|时间|地区)\s*\d*[:：]"
    r"|(data )?(source|note|unit|title|export|generat|download|creat|updat|last updat)[\w ]*:"
)
_DETAIL = re.compile(
    r"(?i)(data )?(source|note|unit|title|export|generated|report|table)\b|.*[:：]$"
)
_WITH_UNIT = re.compile(r"-?\d[\d.,]* ?[^\d\s]{1,8}")
_NUMBERED = re.compile(r"\d[.、)）] ?[^\d\s]|[①-⑨]")
_INDICATOR_TITLE = re.compile(r"(?i)(?:指标|指標|indicator|series)\s*[:：]\s*(.+)")
_LOOKED_AT = 40  # rows at each end, in which titles and footnotes are sought


@dataclass
class Header:
    first: int  # rows before this are titles
    body: int  # and the data begin here
    names: Row
    numeric: list[int]  # the columns that hold figures
    units: Row = field(default_factory=list)
    across: list[int] = field(default_factory=list)  # the columns that are periods


def find_table(grid: Grid, hints: Hints) -> Grid:
    """Cut the grid down to its body, and name its columns."""
    filled = grid.cells.notna()
    grid.cells = grid.cells.loc[filled.any(axis=1), filled.any()]
    if grid.cells.empty:
        raise InputError("It is empty. Export or save the table again.")
    top, numbers = grid.lines(0, _LOOKED_AT), grid.cells.index[:_LOOKED_AT].tolist()
    header = _find_header(top, numbers, hints)
    header_rows = numbers[header.first : header.body]
    if len(header_rows) > 1 and not header.across:  # years above quarters, say
        header.across = periods_across(header.names, hints, top[header.body :])
    if titles := [" ".join(filter(None, row)) for row in top[: header.first]]:
        grid.title = next((found[1] for x in titles if (found := _INDICATOR_TITLE.match(x))), None)
        grid.notes.append(Message("Skipped above the header: {lines:4}.", lines=_quoted(titles)))
    if not header_rows:
        header.names[header.numeric[1]] = hints.name or grid.title or UNNAMED_FIGURES
        grid.notes.append(
            Message(
                "The columns have no names, so they are called {names}.",
                names=_quoted(list(filter(None, header.names))),
            )
        )
    elif len(header_rows) > 1:
        first, *_, last = header_rows
        grid.notes.append(
            Message("Read rows {first} to {last} as the header.", first=first, last=last)
        )
    _keep_body(grid, header, top[header.body - 1] if header_rows else header.names)
    if grid.cells.empty:
        raise InputError(
            f"It has column names (row {numbers[header.first]}) but no rows below them."
        )
    _check_lengths(grid, header_rows or numbers[header.first :][:1])
    _fill_merged(grid)
    _name_columns(grid, header)
    return grid


def _is_figure(cell: str) -> bool:
    """A number or a period, as opposed to a word."""
    cell = re.sub(MARGIN, "", cell) if "±" in cell else cell
    return looks_numeric(cell) or periods.is_period(cell) or bool(_WITH_UNIT.fullmatch(cell))


def is_word(cell: str) -> bool:
    return cell.lower() not in NO_FIGURE and not _is_figure(cell)


def _find_header(rows: list[Row], numbers: list[int], hints: Hints) -> Header:
    """`rows` are the first that are not empty, and `numbers` their places in the file."""
    if hints.time != "none" and (headless := _headless(rows, numbers)):
        return headless
    numeric = _numeric_columns(rows)
    if body := _past_description(rows, numeric):
        return Header(0, body, [tidy(name) for name in rows[0]], numeric)
    width = max(_filled(row) for row in rows)
    full = [at for at, row in enumerate(rows) if _is_full(row, width) and not _is_remark(row)]
    if not full:
        raise InputError("It has no row of column names. Add one above the figures.")
    first = _past_details(rows, numbers, full, numeric)

    for at in range(first, min(first + 2, len(rows))):
        across = periods_across(rows[at], hints, rows[at + 1 :])
        if across and (at == first or len({rows[first][x] for x in across}) < len(across)):
            if _divides_periods(rows[at], rows[at + 1 :][:1], across):
                return _several_rows(at, rows[at : at + 2], numeric)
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
    if first and numbers[first - 1] + 1 == numbers[first] and not _is_remark(rows[first - 1]):
        above = rows[first - 1]
        if any(above[1:]) and (not _names_all(names) or (_names_key(above) and not names[0])):
            return _several_rows(first - 1, [above, names], numeric)
    return Header(first, first + 1, [tidy(name) for name in names], numeric)


def _past_description(rows: list[Row], numeric: list[int]) -> int:
    """Where the periods begin, if the names stand above rows such as 'Unit' and 'Release date'."""
    body = next((at for at, row in enumerate(rows) if periods.is_period(row[0])), 0)
    if body < 3 or not numeric[1:] or not all(is_word(rows[0][at]) for at in numeric[1:]):
        return 0
    has_names = _names_key(rows[body - 1]) and any(rows[body - 1][1:])
    described = sum(is_called(row[0], DESCRIPTION) for row in rows[1:body])
    return body if described >= max(2, body / 2) and not has_names else 0


def _divides_periods(row: Row, below: list[Row], across: list[int]) -> bool:
    """Whether the row below the periods repeats quarters, months or indicators under each."""
    cells = [cell for line in below for cell in line[across[0] :] if cell]
    if len(cells) < 1.5 * len({row[at] for at in across}):
        return False
    counts = Counter(cells)
    is_worded = all(periods.part_of_year(cell) or is_word(cell) for cell in counts)
    return is_worded and 1 < len(counts) <= len(cells) / 2


def _headless(rows: list[Row], numbers: list[int]) -> Header | None:
    """Periods beside one column of figures need no names."""
    given = [[at for at, cell in enumerate(row) if cell] for row in rows]
    for first, used in enumerate(given):
        if len(used) == 2 and all(_is_figure(rows[first][at]) for at in used):
            break
    else:
        return None
    body = rows[first : first + 3]
    heading = periods.heading([row[used[0]] for row in body])
    if not heading or len(body) < 2 or any(set(row) - set(used) for row in given[first:][:3]):
        return None
    for at, row in enumerate(rows[:first]):
        is_detail = _DETAIL.match(row[0]) and numbers[at + 1] > numbers[at] + 1
        if row[used[1]] and not (is_detail or _is_remark(row)):
            return None  # the figures have a name
    names = [""] * len(rows[0])
    names[used[0]], names[used[1]] = heading, UNNAMED_FIGURES
    return Header(first, first, names, used)


def periods_across(row: Row, hints: Hints, below: Sequence[Row] = ()) -> list[int]:
    """The columns of a header that are periods, if the table is laid out that way."""
    numbers = [cell for cell in row if looks_numeric(cell)]
    if hints.time == "none" or not all(map(periods.is_period, numbers)):
        return []
    flags = flag_columns(row)
    across = [at for at, cell in enumerate(row) if periods.is_period(cell) and cell not in flags]
    adds_one = hints.companion and across == [len(row) - 1] and len(row) > 1
    if not adds_one and len(across) < max(2, min(4, (_filled(row) - len(flags) - 4) / 2)):
        return []
    if periods.heading([row[at] for at in across]) is None:
        return []  # wavelengths, say
    # A target that names a row is that row, even if a column, such as Total, has its name too.
    if hints.target and not columns.matches(hints.target, (line[0] for line in below)):
        beside = [cell for at, cell in enumerate(row) if at not in across]
        return [] if columns.matches(hints.target, beside) else across
    return across


def _is_remark(row: Row) -> bool:
    """A line such as 'Source: …', which a separator may have cut into a few cells."""
    cells = [cell for cell in row if cell]
    return bool(cells and _REMARK.match(cells[0])) and (
        len(cells) <= 2 or len(cells) < len(row) / 2
    )


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _numeric_columns(rows: list[Row]) -> list[int]:
    """The columns that mostly hold figures, judged by the lowest rows, which are surely data."""
    lowest = [row for row in rows[1:][-10:] if not _is_remark(row)]
    with_figures = [row for row in lowest if any(map(_is_figure, row))]
    judged = with_figures if 3 * len(with_figures) >= len(lowest) else lowest
    given = (
        [x for x in cells if x.lower() not in NO_FIGURE] for cells in zip(*judged, strict=True)
    )
    return [at for at, cells in enumerate(given) if 2 * sum(map(_is_figure, cells)) > len(cells)]


def _is_full(row: Row, width: int) -> bool:
    blank_corner = not row[0] and _filled(row) == width - 1
    blank_corner |= width > 3 and not any(row[:2]) and all(row[2:])  # above a year and its month
    return 2 * _filled(row) > width or blank_corner


def _names_all(row: Row) -> bool:
    """Whether each column, bar the corner, has a name of its own."""
    return all(row[1:]) and len(set(row)) == len(row)


def _names_key(row: Row) -> bool:
    """Whether the row begins as headers do: with the name of a period or a region."""
    return is_called(row[0], f"{PERIOD}|{REGION}")


def _past_details(rows: list[Row], numbers: list[int], full: list[int], numeric: list[int]) -> int:
    """Skip titles and export details that fill enough cells to pass for a header."""
    first = full[0]
    for at in full[1:8]:
        row, above = rows[at], [line for line in rows[first:at] if not _is_remark(line)]
        if any(_is_figure(line[0]) for line in above) or at + 1 == len(rows):
            break
        names = numeric and all(is_word(row[x]) for x in numeric if x)
        if _is_figure(row[0]) or not (names or periods_across(row, Hints())):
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
    if _is_remark(row):
        return False
    if not row[0] or 0 in numeric or given[0].startswith(("(", "（", "[")):
        return not row[0] or any(map(is_word, given))
    return sum(map(is_word, given)) > 1


def _several_rows(first: int, band: list[Row], numeric: list[int]) -> Header:
    """Names, perhaps under the names of groups of columns, and above units or a translation."""
    names, *below = band
    is_indented = not any(names[:2] + below[0][:2]) and _names_all(names[1:])
    if not (_names_all(names) or is_indented):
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


def _keep_body(grid: Grid, header: Header, last_header_row: Row) -> None:
    numbers, count = grid.cells.index, len(grid.cells)
    wanted = np.arange(count) >= header.body
    start = max(header.body, count - _LOOKED_AT)
    bottom = grid.lines(start, count)
    end = _first_footnote(bottom, np.diff(numbers, prepend=0)[start:] > 1, header)
    if footnotes := [" ".join(filter(None, row)) for row in bottom[end:]]:
        wanted[start + end :] = False
        grid.notes.append(
            Message(
                "Skipped {count} {count:row|rows} below the table: {lines:4}.",
                count=len(footnotes),
                lines=_quoted(footnotes),
            )
        )
    if header.body < count and not "".join(*grid.lines(header.body, header.body + 1)).strip("-—–"):
        wanted[header.body] = False  # a rule below the names, or units that are all "-"
    if not header.across:
        for at, word in _summaries(grid, header.body, start + end).items():
            wanted[at] = False
            grid.notes.append(
                Message(
                    "Skipped row {row}, which sums up others: {word!r}.", row=numbers[at], word=word
                )
            )
    # Pages pasted together repeat the header; comment lines may stand anywhere.
    first = as_text(grid.cells.iloc[:, 0])
    repeated = first.eq(last_header_row[0]).to_numpy() & wanted & bool(header.numeric)
    for at, name in enumerate(last_header_row):
        if repeated.any():
            repeated[repeated] = as_text(grid.cells.iloc[repeated, at]).eq(name)
    if (skipped := repeated | (first.str.startswith("# ").to_numpy() & wanted)).any():
        grid.notes.append(
            Message(
                "Skipped {count} {count:row that is a comment or repeats|rows that are comments or "
                "repeat} the header: {rows}.",
                count=skipped.sum(),
                rows=numbers[skipped],
            )
        )
    grid.cells = grid.cells[wanted & ~skipped]


def _first_footnote(rows: list[Row], gaps: np.ndarray, header: Header) -> int:
    """Where the notes begin: at a remark, prose or a gap after which no row holds data."""
    end = len(rows)
    for at in reversed(range(len(rows))):
        row = rows[at]
        cells = [cell for cell in row if cell]
        opening = cells[0]
        figures = any(_is_figure(row[x]) for x in header.numeric)
        sparse = len(cells) == 1 < len(row) or 2 * len(cells) <= len(row)
        prose = len(opening.split()) > 2 or len(opening.encode()) > 36 or opening[0] == "*"
        numbered = len(cells) == 1 < len(row) and _NUMBERED.match(row[0])
        if _is_remark(row) or numbered or (_REMARK.match(opening) and not figures):
            end = at
        elif figures or not (sparse or (header.numeric and prose)):
            break
        elif gaps[at] or (prose and header.numeric) or (row[0] and 0 in header.numeric):
            end = at
    return end


def _summaries(grid: Grid, first: int, end: int) -> dict[int, str]:
    """The first or last rows that hold a total or a mean, and the words that say so. A word such
    as SD or Max counts only below or beside them, and no word counts if other rows have it too."""
    found = {}
    for at in sorted({first, *range(max(first, end - 8), end)}) if first < end else ():
        words = [(x, cell) for x, cell in enumerate(grid.lines(at, at + 1)[0]) if is_word(cell)]
        for column, word in words[:1]:
            if not is_called(word, f"{TOTAL}|{AVERAGE}|{STATISTIC}"):
                continue
            cells = grid.cells.iloc[first:end, column]
            is_grade = not is_called(word, TOTAL) and cells.nunique() <= min(5, len(cells) / 2)
            if cells.eq(word).sum() == 1 and not is_grade:  # as in poor, average, good
                found[at] = word
    last = list(takewhile(found.__contains__, reversed(range(first, end))))
    sure = [at for at, word in found.items() if not is_called(word, STATISTIC)]
    kept = [at for at in sure if at == first or at >= end - 3] + last * bool({*last} & {*sure})
    return {at: found[at] for at in sorted(kept)}


def _check_lengths(grid: Grid, header_rows: list[int]) -> None:
    """A separator too many or too few would shift a row's cells into the wrong columns."""
    if grid.lengths is None:
        return
    lengths = pd.Series(grid.lengths, range(1, len(grid.lengths) + 1))
    expected, places = lengths[header_rows].max(), grid.cells.columns
    if (long := grid.cells.loc[:, places > expected].notna().any(axis=1)).any():
        raise InputError(
            f"Row {long.idxmax()} has {lengths[long.idxmax()]} cells, but the header "
            f"(row {header_rows[0]}) has {expected}. Put quotation marks around any cell that "
            f"holds {grid.separator!r}, or name every column."
        )
    if len(short := grid.cells.index[lengths[grid.cells.index] < places[places <= expected].max()]):
        grid.notes.append(
            Message("Rows that end early were read as empty from there on: {rows}.", rows=short)
        )


def _fill_merged(grid: Grid) -> None:
    """A cell that is merged down several rows holds for all of them."""
    rows, filled = grid.cells.index, {}
    for column, first, last in grid.merged:
        if column in grid.cells and first in rows:
            if column not in filled:
                filled[column] = grid.cells[column].to_numpy(object, copy=True)
            start, stop = rows.searchsorted([first, last + 1])
            filled[column][start:stop] = filled[column][start]
    for column, cells in filled.items():
        grid.cells[column] = pd.Series(cells, rows, object)


def _name_columns(grid: Grid, header: Header) -> None:
    """Name the nameless columns, or drop them where only a title or a footnote stood in them."""
    names: dict[int, str] = {}
    for name, (at, cells) in zip(header.names, grid.cells.items(), strict=True):
        if not name and (given := as_text(cells.dropna().iloc[:_LOOKED_AT]).tolist()):
            unit = periods.heading(given)
            is_free = unit and unit not in (*header.names, *names.values())
            name = str(unit) if is_free else f"column {at}"
        if name:
            names[at] = name
    columns.check_distinct(list(names.values()))
    grid.cells = grid.cells[list(names)].rename(columns=names)
    grid.across = [header.names[at] for at in header.across]
    grid.units = {
        name: unit for name, unit in zip(header.names, header.units, strict=False) if unit
    }


def _quoted(lines: list[str]) -> list[str]:
    return [repr(line[:40] + "…" * (len(line) > 40)) for line in lines]
