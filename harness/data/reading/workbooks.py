"""One sheet of an xlsx, xls or ods workbook, as a grid of text."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable
from datetime import datetime, time
from functools import partial

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from harness import limits
from harness.data import columns
from harness.data.reading.numbers import looks_numeric
from harness.data.reading.table import CELLS, Grid, Hints, check_size
from harness.errors import InputError

_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError)
_DIMENSION = re.compile(rb'<dimension ref="(?:[A-Z]+\d+:)?([A-Z]{1,3})(\d{1,9})"')


def read_workbook(data: bytes, hints: Hints) -> Grid:
    try:
        if data.startswith(b"PK"):
            _check_unpacked(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheet = _choose(book, hints)
        check_size(sheet.total_height, sheet.total_width)
        grid = grid_of(sheet.to_python(skip_empty_area=False), hints)
    except _DAMAGE as error:
        raise InputError(
            f"It is damaged, locked by a password or not a workbook ({error}). "
            "Open it in a spreadsheet program and save it again."
        ) from None
    others = [name for name in book.sheet_names if name != sheet.name]
    choice = f"; --sheet picks another: {columns.listed(others)}" if others else ""
    grid.notes.append(f"Read the sheet {sheet.name!r}{choice}.")
    return grid


def grid_of(rows: Iterable[Iterable[object]], hints: Hints) -> Grid:
    """Typed cells as the text that would be read back as the same values."""
    return Grid.of([[cell_text(cell, hints.decimal or ".") for cell in row] for row in rows])


def cell_text(cell: object, decimal: str = ".") -> str:
    if isinstance(cell, float):
        text = repr(float(cell)).removesuffix(".0")
        # 1.234 could be taken for a thousand; 1.2340 cannot.
        return (text + "0" if text[-4:-3] == "." and "e" not in text else text).replace(
            ".", decimal
        )
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell)


def _check_unpacked(data: bytes) -> None:
    """Refuse, before it is unpacked, a workbook that would not fit in memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > limits.UNPACKED_BYTES:
            raise InputError(
                f"It unpacks to {size:,} bytes; the limit is {limits.UNPACKED_BYTES:,}. "
                "Save the one sheet as CSV."
            )
        for member in archive.infolist():
            if member.filename.startswith("xl/worksheets/") and not member.flag_bits & 1:
                with archive.open(member) as sheet:
                    found = _DIMENSION.search(sheet.read(4096))
                if found:
                    width = sum((x - 64) * 26**at for at, x in enumerate(found[1][::-1]))
                    if width * int(found[2]) > CELLS:
                        check_size(int(found[2]), width)


def _choose(book: CalamineWorkbook, hints: Hints) -> CalamineSheet:
    """The named sheet, or else the first that has figures, preferring one with the target."""
    sheet_named = partial(book.get_sheet_by_name, load_merged_cells=False)
    if hints.sheet and (columns.matches(hints.sheet, book.sheet_names) or not hints.any_sheet):
        return sheet_named(columns.find(hints.sheet, book.sheet_names, "sheet"))
    visible = [x.name for x in book.sheets_metadata if x.visible == SheetVisibleEnum.Visible]
    if not visible:
        raise InputError("It has no visible sheet. Name one with --sheet.")

    def promise(sheet: CalamineSheet) -> tuple[bool, bool, bool]:
        rows = sheet.to_python(nrows=40) if sheet.height else []
        cells = [str(cell) for row in rows for cell in row[:200] if cell != ""]
        has_figures = sum(map(looks_numeric, cells)) >= max(3, len(cells) / 4)
        has_target = bool(hints.target and columns.matches(hints.target, cells))
        return has_figures, has_target, len(rows) > 1 and sheet.width > 1

    return max(map(sheet_named, visible), key=promise)
