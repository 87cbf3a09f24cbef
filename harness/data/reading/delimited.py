"""CSV and its relatives, as a grid of text."""

import csv
import re
from collections import Counter
from itertools import islice

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from harness.data.reading.numbers import looks_numeric
from harness.data.reading.table import Grid, Hints, check_size
from harness.errors import InputError

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_SAMPLE_LINES = 60
_NOT_TEXT = "It is not a text table. Save it as CSV or xlsx, or give its --encoding."


def read_delimited(data: bytes, hints: Hints) -> Grid:
    text, encoding = _decode(data, hints.encoding)
    if "\0" in text:
        raise InputError(_NOT_TEXT)
    if re.match(r"(?i)\s*(<(!doctype|html|table|\?xml|meta)|[\[{]\s*[{\"])", text):
        raise InputError("It holds a web page, XML or JSON. Save the table as CSV or xlsx.")
    sample = [line[0] for line in islice(re.finditer(r"[^\r\n]{1,200000}", text), _SAMPLE_LINES)]
    separator, width = _dialect(sample)
    if any(f'{separator} "' in line for line in sample):
        text = text.replace(f'{separator} "', f'{separator}"')
    if width == 1 and (width := _aligned_width(sample)) > 1:
        text, separator = re.sub(r"(?m)(?<=\S) +(?=\S)", "\t", text), "\t"
    grid = _parse(text, separator, width)
    grid.notes.append(f"Read as {encoding} text, separated by {_SEPARATORS[separator]}.")
    return grid


def _decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    encoding = encoding or chardet.detect(data, max_bytes=len(data) + 1)["encoding"]
    if encoding is None:
        raise InputError(_NOT_TEXT)
    try:
        return data.decode(encoding).removeprefix("\ufeff"), encoding
    except LookupError:
        raise InputError(f"Unknown --encoding {encoding!r}. Try utf-8, gbk or big5.") from None
    except UnicodeError:
        raise InputError(
            f"It is not {encoding} text. Give its --encoding, such as utf-8, gbk or big5, "
            "or save it as CSV or xlsx."
        ) from None


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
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
        rows = [_split(line, separator) for line in lines if separator in line]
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
    """Arrow reads the rows of the usual width; the others are split here and put back."""
    data = (text if text.endswith(("\n", "\r")) else text + "\n").encode(errors="replace")
    codes = np.frombuffer(data, np.uint8)
    lines = max(int(np.count_nonzero(codes == end)) for end in b"\r\n")
    check_size(lines, width)
    ragged: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        ragged[row.number] = row.text
        return "skip"

    names = [str(at) for at in range(width)]
    table = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(use_threads=False, column_names=names, block_size=len(data) + 1),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    rows = np.arange(1, len(table) + len(ragged) + 1)
    grid = Grid([column.combine_chunks() for column in table.columns], rows, separator)
    if ragged:
        _put_back(grid, {row: _split(line, separator) for row, line in ragged.items()})
    if len(rows) < lines:
        _refuse_open_quotes(grid, separator, width)
    return grid


def _put_back(grid: Grid, ragged: dict[int, list[str]]) -> None:
    width = len(grid.columns)
    check_size(len(grid.rows), max(map(len, ragged.values())))
    odd = Grid.of([*ragged.values(), [""] * width]).columns
    is_odd = np.isin(grid.rows, list(ragged))
    order = np.argsort(np.argsort(is_odd, kind="stable"))
    blank = pa.repeat("", len(grid.columns[0]))
    even = grid.columns + [blank] * (len(odd) - width)
    grid.columns = [pa.concat_arrays(pair).take(order) for pair in zip(even, odd, strict=True)]
    grid.lengths = np.full(len(grid.rows) + 1, width)
    grid.lengths[list(ragged)] = [len(cells) for cells in ragged.values()]


def _refuse_open_quotes(grid: Grid, separator: str, width: int) -> None:
    """A quotation mark that is never closed would swallow the rows after it."""
    whole_row = rf"[\r\n]([^\r\n]*{re.escape(separator)}){{{min(width - 1, 20)}}}[^\r\n]*[\r\n]"
    for column in grid.columns:
        at = pc.index(pc.match_substring_regex(column, whole_row), True).as_py()
        if at >= 0:
            raise InputError(
                f"A quotation mark in row {grid.rows[at]} is not closed, so its cell takes in "
                "the rows after it. Close it or remove it."
            )
