"""The table inside a grid: without titles, footnotes, totals and empty rows, and turned tidy."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from harness.data import columns
from harness.data.reading import yearbook
from harness.data.reading.cells import typed
from harness.data.reading.header import (
    REMARK,
    Header,
    Row,
    find_header,
    is_figure,
    is_remark,
    periods_across,
)
from harness.data.reading.labels import trim
from harness.data.reading.table import Grid, Hints, TypedTable
from harness.data.spellings import names as vocabulary
from harness.data.spellings import periods
from harness.errors import InputError

_NUMBERED = re.compile(r"\d[.、)）] ?[^\d\s]|[①-⑨]")
_LOOKED_AT = 40  # rows at each end, in which titles and footnotes are sought


def tidy_table(grid: Grid, hints: Hints) -> TypedTable:
    places = _drop_blanks(grid)
    top = grid.cells(0, _LOOKED_AT)
    header = find_header(top, grid.rows[:_LOOKED_AT].tolist(), hints)
    header_rows = grid.rows[header.first : header.body]
    titles = [" ".join(filter(None, row)) for row in top[: header.first]]
    if titles:
        grid.notes.append(f"Skipped above the header: {_quoted(titles)}.")
    if len(header_rows) > 1:
        grid.notes.append(f"Read rows {header_rows[0]} to {header_rows[-1]} as the header.")
    _keep_body(grid, header, top[header.body - 1])
    if not len(grid.rows):
        raise InputError(f"It has column names (row {header_rows[0]}) but no rows below them.")
    _check_lengths(grid, places, header_rows)

    if header.across:
        names, units = yearbook.turn(grid, header, titles, hints), {}
    else:
        units = {name: unit for name, unit in zip(header.names, header.units, strict=False) if unit}
        names = _names(grid, header, places)
        if periods_across(header.names, replace(hints, target=None)):
            grid.notes.append(
                f"The table has periods across, but was not turned: the target, {hints.target!r}, "
                "is a column beside them. To turn it, name one of its rows as --target."
            )
    table = typed(dict(zip(names, grid.columns, strict=True)), grid.rows, hints, grid.separator)
    table.units |= units
    table.notes[:0] = grid.notes
    return table


def _drop_blanks(grid: Grid) -> list[int]:
    """Drop empty rows and columns, and return where the remaining columns were, from 1."""
    trimmed = [trim(column) for column in grid.columns]
    filled = [np.asarray(pc.binary_length(column)) > 0 for column in trimmed]
    used = [at for at, cells in enumerate(filled) if cells.any()]
    if not used:
        raise InputError("It is empty. Export or save the table again.")
    grid.columns = [trimmed[at] for at in used]
    grid.keep(np.logical_or.reduce(filled))
    return [at + 1 for at in used]


def _keep_body(grid: Grid, header: Header, last_header_row: Row) -> None:
    count = len(grid.rows)
    wanted = np.arange(count) >= header.body
    start = max(header.body, count - _LOOKED_AT)
    bottom = grid.cells(start, count)
    gaps = np.diff(grid.rows[start - 1 :]) > 1
    end = _first_footnote(bottom, gaps, header)
    if end < len(bottom):
        wanted[start + end :] = False
        lines = [" ".join(filter(None, row)) for row in bottom[end:]]
        grid.notes.append(f"Skipped below the table: {_quoted(lines)}.")
    if header.body < count and not "".join(*grid.cells(header.body, header.body + 1)).strip("-—–"):
        wanted[header.body] = False  # a rule below the names, or units that are all "-"
    if not header.across:
        for at in {header.body, *range(max(header.body, start + end - 3), start + end)}:
            if at < start + end and (word := _summary(grid, at, header)):
                wanted[at] = False
                grid.notes.append(f"Skipped row {grid.rows[at]}, which sums up others: {word!r}.")
    # Pages pasted together repeat the header; comment lines may stand anywhere.
    first = grid.columns[0]
    repeated = np.asarray(pc.equal(first, last_header_row[0])) & wanted
    for column, name in zip(grid.columns, last_header_row, strict=True):
        if repeated.any():
            repeated &= np.asarray(pc.equal(column, name))
    comments = np.asarray(pc.starts_with(first, "# ")) & wanted
    if (skipped := (repeated & bool(header.numeric)) | comments).any():
        rows = columns.listed(grid.rows[skipped], 5)
        grid.notes.append(f"Skipped comments and repeats of the header, in rows {rows}.")
    grid.keep(wanted & ~skipped)


def _first_footnote(rows: list[Row], gaps: np.ndarray, header: Header) -> int:
    """Where the notes begin: at a remark, prose or a gap after which no row holds data."""
    end = len(rows)
    for at in reversed(range(len(rows))):
        row = rows[at]
        cells = [cell for cell in row if cell]
        opening = cells[0]
        figures = any(is_figure(row[x]) for x in header.numeric)
        sparse = len(cells) == 1 < len(row) or 2 * len(cells) <= len(row)
        prose = len(opening.split()) > 2 or len(opening.encode()) > 36 or opening[0] == "*"
        numbered = len(cells) == 1 < len(row) and _NUMBERED.match(row[0])
        if is_remark(row) or numbered or (REMARK.match(opening) and not figures):
            end = at
        elif figures or not (sparse or (header.numeric and prose)):
            break
        elif gaps[at] or (prose and header.numeric) or (row[0] and 0 in header.numeric):
            end = at
    return end


def _summary(grid: Grid, at: int, header: Header) -> str | None:
    """The word that marks a row as a total, unless it is a label that other rows have too."""
    for column, cell in enumerate(grid.cells(at, at + 1)[0]):
        if cell and not is_figure(cell):
            words = vocabulary.TOTAL
            if column in header.numeric:
                words += f"|{vocabulary.AVERAGE}"
            if vocabulary.is_called(cell, words):
                return cell if pc.equal(grid.columns[column], cell).true_count == 1 else None
    return None


def _check_lengths(grid: Grid, places: list[int], header_rows: np.ndarray) -> None:
    """A separator too many or too few would shift a row's cells into the wrong columns."""
    if grid.lengths is None:
        return
    expected = grid.lengths[header_rows].max()
    for column, where in zip(grid.columns, places, strict=True):
        if where > expected and (at := pc.index(pc.not_equal(column, ""), True).as_py()) >= 0:
            raise InputError(
                f"Row {grid.rows[at]} has {grid.lengths[grid.rows[at]]} cells, but the header "
                f"(row {header_rows[0]}) has {expected}. Put quotation marks around any cell that "
                f"holds {grid.separator!r}, or name every column."
            )
    named = sum(where <= expected for where in places)
    short = grid.rows[grid.lengths[grid.rows] < places[named - 1]]
    if len(short):
        rows = columns.listed(short, 5)
        grid.notes.append(f"Rows that end early were read as empty from there on: {rows}.")


def _names(grid: Grid, header: Header, places: list[int]) -> list[str]:
    """Name the nameless columns, or drop them where only a title or a footnote stood in them."""
    names: list[str] = []
    kept = []
    for name, column, where in zip(header.names, grid.columns, places, strict=True):
        if not name:
            cells = column.filter(pc.not_equal(column, ""))[:_LOOKED_AT].to_pylist()
            if not cells:
                continue
            name = f"column {where}"
            if (unit := periods.heading(cells)) not in (None, *header.names, *names):
                name = str(unit)
        names.append(name)
        kept.append(column)
    columns.check_distinct(names)
    grid.columns = kept
    return names


def _quoted(lines: list[str]) -> str:
    return columns.listed((repr(line[:40] + "…" * (len(line) > 40)) for line in lines), 4)
