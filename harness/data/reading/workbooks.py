"""One sheet of an xlsx, xls or ods workbook, as a grid whose cells keep their types."""

import io
import re
import zipfile
import zlib
from collections import defaultdict
from contextlib import suppress
from xml.parsers import expat

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from harness import limits
from harness.data import columns
from harness.data.reading.numbers import looks_numeric
from harness.data.reading.table import Grid, Hints, check_size, check_unpacked
from harness.data.spellings.cells import SPACES
from harness.errors import InputError
from harness.messages import Message

Merged = list[tuple[int, int, int]]  # as in Grid
_DAMAGE = (
    *(CalamineError, zipfile.BadZipFile, zlib.error, expat.ExpatError),
    *(EOFError, RuntimeError, OSError, ValueError),
)


def read_workbook(data: bytes, hints: Hints) -> Grid:
    try:
        merged_in_ods = _check_archive(data) if data.startswith(b"PK") else {}
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        name = _choose(book, hints)
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            spans = sheet.merged_cell_ranges or ()
            merged = [(left + 1, top + 1, end[0] + 1) for (top, left), end in spans]
        except MergedCellsNotSupported:
            sheet, merged = _sheet(book, name), merged_in_ods.get(name, [])
        check_size(sheet.total_height, sheet.total_width)
        rows = sheet.to_python(skip_empty_area=False)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"It is damaged, locked by a password or not a workbook ({error}). "
            "Open it in a spreadsheet program and save it again."
        ) from None
    grid = Grid.of([[(x.strip(SPACES) or None) if type(x) is str else x for x in r] for r in rows])
    grid.merged = [(column, first, last) for column, first, last in merged if last > first]
    grid.notes.append(Message("Read the sheet {name!r}.", name=name))
    if others := [other for other in book.sheet_names if other != name]:
        grid.notes.append(Message("--sheet chooses another sheet: {names:40}.", names=others))
    return grid


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _choose(book: CalamineWorkbook, hints: Hints) -> str:
    """The named sheet, or else the first that has figures, preferring one with the target."""
    if hints.sheet and (columns.matches(hints.sheet, book.sheet_names) or not hints.any_sheet):
        return columns.find(hints.sheet, book.sheet_names, "sheet")
    visible = [x.name for x in book.sheets_metadata if x.visible == SheetVisibleEnum.Visible]
    if not visible:
        raise InputError("It has no visible sheet. Name one with --sheet.")

    def promise(name: str) -> tuple[bool, bool, bool]:
        sheet = _sheet(book, name)
        rows = sheet.to_python(nrows=40) if sheet.height else []
        cells = [str(cell) for row in rows for cell in row[:200] if cell != ""]
        has_figures = sum(map(looks_numeric, cells)) >= max(3, len(cells) / 8)
        has_target = bool(hints.target and columns.matches(hints.target, cells))
        return has_figures, has_target, len(rows) > 1 and sheet.width > 1

    return max(visible, key=promise) if len(visible) > 1 else visible[0]


def _check_archive(data: bytes) -> dict[str, Merged]:
    """Refuse a workbook that would not fit in memory. For ods, return each sheet's merged cells."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()))
        members = {name: archive.read(name) for name in archive.namelist()}
    if "content.xml" in members:
        return _OdsOutline(members["content.xml"]).merged
    texts = re.split(rb"<(?:\w+:)?si>", members.get("xl/sharedStrings.xml", b""))[1:]
    lengths = [len(text) for text in texts]
    for name, sheet in members.items():
        if name.startswith("xl/worksheets/"):
            _check_xlsx_sheet(sheet, lengths)
    return {}


def _check_xlsx_sheet(sheet: bytes, text_lengths: list[int]) -> None:
    """A far cell costs memory for all the empty ones before it, and a text for each of its uses."""
    if far := set(re.findall(rb' r="([A-Z]{2,3})\d+"[^>/]*>', sheet)):
        letters = max(far, key=lambda column: (len(column), column))
        width = sum((letter - 64) * 26**at for at, letter in enumerate(letters[::-1]))
        height = max(map(int, re.findall(rb' r="[A-Z]+(\d{1,9})"[^>/]*>', sheet)), default=0)
        if height * width > limits.CELLS:
            check_size(height, width)
    if max(text_lengths, default=0) * sheet.count(b' t="s"') > limits.UNPACKED_BYTES:
        uses = re.findall(rb' t="s"[^>]*>\s*<(?:\w+:)?v>(\d{1,9})<', sheet)
        with suppress(IndexError):  # damage, which the reader reports
            check_unpacked(sum(text_lengths[int(at)] for at in uses))


class _OdsOutline:
    """The merged cells of an ods file, and a check of its size: a row or cell may say "repeat"."""

    def __init__(self, content: bytes) -> None:
        self.merged: dict[str, Merged] = defaultdict(list)
        self.sheet, self.size = "", 0
        self.row = self.rows = self.column = self.copies = self.width = 0
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.CharacterDataHandler = self._open, self._text
        parser.Parse(content, True)

    def _open(self, tag: str, given: dict[str, str]) -> None:
        if tag == "table:table":
            self.sheet, self.row, self.rows, self.width = given.get("table:name", ""), 1, 0, 0
        elif tag == "table:table-row":
            self.row, self.column = self.row + self.rows, 0
            self.rows = int(given.get("table:number-rows-repeated", 1))
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            if span := int(given.get("table:number-rows-spanned", 0)):
                self.merged[self.sheet].append((self.column + 1, self.row, self.row + span - 1))
            repeats = int(given.get("table:number-columns-repeated", 1))
            self.column, self.copies = self.column + repeats, repeats * self.rows
            if "office:value-type" in given:
                self.width = max(self.width, self.column)
                if self.width * (height := self.row + self.rows - 1) > limits.CELLS:
                    check_size(height, self.width)
                self._text(given.get("office:string-value", "12345678"))

    def _text(self, text: str) -> None:
        self.size += len(text.strip()) * self.copies
        check_unpacked(self.size)
