"""CSV and its relatives, as a grid of text."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

import chardetng_py
import numpy as np
import pyarrow as pa

from harness.data.reading.numbers import looks_numeric, matching
from harness.data.reading.table import Grid, Hints, check_size
from harness.data.spellings.cells import SPACES
from harness.errors import InputError
from harness.messages import Message

_SEPARATORS = {
    "\t": Message("tabs"),
    ";": Message("semicolons"),
    "|": Message("bars"),
    ",": Message("commas"),
}
# The detector gives the web's names, which stand for Windows' larger sets of characters.
_CODECS = {"EUC-KR": "cp949", "Shift_JIS": "cp932", "Big5": "cp950"}
_SAMPLE_LINES = 60
_NOT_TEXT = "It is not a text table. Save it as CSV or xlsx, or give its --encoding."


def read_delimited(data: bytes, hints: Hints) -> Grid:
    text, encoding = _decode(data, hints.encoding)
    if "\0" in text:
        raise InputError(_NOT_TEXT)
    if re.match(r"(?i)\s*(<(!doctype|html|table|\?xml|meta)|[\[{]\s*[{\"])", text):
        raise InputError("It holds a web page, XML or JSON. Save the table as CSV or xlsx.")
    sample = [line[0] for line in islice(re.finditer(r"[^\r\n]{1,100000}", text), _SAMPLE_LINES)]
    separator, width = _dialect(sample)
    if width == 1 and (width := _aligned_width(sample)) > 1:
        text, separator = re.sub(r"(?m)(?<=\S) +(?=\S)", "\t", text), "\t"
    grid = _parse(text, separator, width)
    grid.notes.append(
        Message(
            "Read as {encoding} text, separated by {separators}.",
            encoding=encoding.lower(),
            separators=_SEPARATORS[separator],
        )
    )
    return grid


def _decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    # The first bytes tell UTF-16 and UTF-32, which the detector does not know.
    if not encoding and (encoding := json.detect_encoding(data)) == "utf-8":
        found = chardetng_py.detect(data, allow_utf8=True)
        encoding = _CODECS.get(found, found)
    try:
        return data.decode(encoding).removeprefix("\ufeff"), encoding
    except LookupError:
        raise InputError(f"Unknown --encoding {encoding!r}. Try utf-8, gbk or big5.") from None
    except UnicodeError:
        raise InputError(
            f"It is not {encoding} text. Give its --encoding, such as utf-8, gbk or big5, "
            "or save it as CSV or xlsx."
        ) from None


def _split(lines: Iterable[str], separator: str) -> list[list[str]]:
    try:
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"A row cannot be split ({error}). Check its quotation marks.") from None


def _dialect(sample: list[str]) -> tuple[str, int]:
    """The separator, and the usual number of cells in a row.

    Of the separators that split most lines evenly, it is the one that sets most numbers free.
    Commas lose ties, since they also stand in numbers and in titles.
    """
    lines = [line for line in sample if line.strip()]
    splits: dict[str, list[list[str]]] = {}
    for separator in _SEPARATORS:
        rows = [_split([line], separator)[0] for line in lines if separator in line]
        if widths := Counter(len(row) for row in rows if len(row) > 1):
            width = max(widths, key=lambda cells: (widths[cells], cells))
            splits[separator] = [row for row in rows if len(row) == width]
    if not splits:
        return ",", 1
    most = max(map(len, splits.values()))

    def merit(separator: str) -> tuple[bool, int, int]:
        rows = splits[separator]
        numbers = max(sum(looks_numeric(x.strip()) for x in row[:50]) for row in rows[-5:])
        return 2 * len(rows) > most, numbers, 0 if numbers else len(rows)

    best = max(splits, key=merit)
    return best, len(splits[best][0])


def _aligned_width(sample: list[str]) -> int:
    """The width of a table of numbers set apart by spaces alone; 1 for anything else."""
    rows = [line.split() for line in sample if line.strip()]
    aligned = len({len(row) for row in rows}) == 1 and any(map(looks_numeric, rows[-1]))
    return len(rows[0]) if aligned else 1


def _parse(text: str, separator: str, width: int) -> Grid:
    text += "" if text.endswith(("\n", "\r")) else "\n"
    lines = max(text.count("\n"), text.count("\r"))
    check_size(lines, max(width, text.count(separator) // (lines + 1)))
    rows = _split(io.StringIO(text, newline=""), separator)
    grid = Grid.of(rows)
    grid.separator, grid.lengths = separator, np.array([len(row) for row in rows], int)
    # A quotation mark that is never closed would swallow the rows after it.
    whole_row = rf"[\r\n]([^\r\n]*{re.escape(separator)}){{{min(width - 1, 20)}}}[^\r\n]*[\r\n]"
    for at, cells in grid.cells.items():
        cells = cells.astype("str")
        if len(rows) < lines and (swallows := matching(pa.array(cells), whole_row)).any():
            raise InputError(
                f"A quotation mark in row {swallows.argmax() + 1} is not closed, so its cell takes "
                "in the rows after it. Close it or remove it."
            )
        cells = cells.str.strip(SPACES)
        grid.cells[at] = cells.where(cells != "")
    return grid
