"""From a file or a DataFrame to a typed table, whose columns have no roles yet.

delimited, workbooks   a file's cells, as a Grid
layout                 the header and the body, without titles, totals and footnotes
frames                 a DataFrame or Parquet file, which has names and a body already
selecting              without the rows that --where leaves out, totals and columns of flags
reshaping, spreading   one row per observation and one column per indicator
cells, numbers         each column as numbers or labels: a TypedTable
"""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from harness import limits
from harness.data import catalogue
from harness.data.reading.cells import typed
from harness.data.reading.delimited import read_delimited
from harness.data.reading.frames import read_frame, read_parquet
from harness.data.reading.layout import find_table
from harness.data.reading.reshaping import reshape
from harness.data.reading.table import Grid, Hints, TypedTable
from harness.data.reading.workbooks import read_workbook
from harness.data.sources import Part
from harness.errors import InputError
from harness.settings import Settings


def read_part(part: Part, settings: Settings) -> TypedTable:
    """One table of a source. Its own options for reading come before the command's."""
    own = Settings.of({key: value for key, value in part.options.items() if key != "name"})
    time, group = (
        name and ("none" if name.lower() == "none" else name)
        for name in (settings.time, settings.group)
    )
    hints = Hints(
        sheet=own.sheet or settings.sheet,
        encoding=own.encoding or settings.encoding,
        decimal=own.decimal or settings.decimal,
        missing=(*own.missing, *settings.missing),
        where=own.where if part.joined else (*own.where, *settings.where),
        where_present=settings.where if part.joined else (),
        target=settings.target,
        time=time,
        group=group,
        name=part.options.get("name"),
        mentioned=(*(settings.features or ()), *settings.drop),
        sample=settings.sample,
        companion=part.joined,
    )
    if not isinstance(card := part.origin, catalogue.Card):
        return read_table(card, hints)
    exact = Hints(encoding="utf-8", missing=["none"])
    frame = read_table(catalogue.table_file(card), exact).frame
    if card.download:
        frame = catalogue.coal_samples(frame)
    return read_table(frame, replace(hints, missing=[*hints.missing, "none"], time="none"))


def read_table(source: Path | pd.DataFrame, hints: Hints) -> TypedTable:
    if isinstance(source, pd.DataFrame):
        return _table(read_frame(source, hints), hints)
    try:
        return _table(_grid(_bytes(source), hints), hints)
    except InputError as error:
        raise InputError(f"Cannot read {source}. {error}") from None


def _table(grid: Grid, hints: Hints) -> TypedTable:
    unmet = reshape(grid, hints)
    return replace(typed(grid, hints), unmet=unmet)


def _bytes(path: Path) -> bytes:
    try:
        size = path.stat().st_size
        if size <= limits.FILE_BYTES:
            with path.open("rb") as file:
                data = file.read(size or limits.FILE_BYTES + 1)  # a pipe has no size
            size = len(data)
    except OSError as error:
        raise InputError(f"{error.strerror}. Check its name, folder and permissions.") from None
    if size > limits.FILE_BYTES:
        raise InputError(f"It has {size:,} bytes; the limit is {limits.FILE_BYTES:,}. Use a part.")
    return data


def _grid(data: bytes, hints: Hints) -> Grid:
    """A file's kind is told from its bytes, since portals often give text the extension .xls."""
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return find_table(read_workbook(data, hints), hints)
    if hints.sheet and not hints.any_sheet:
        raise InputError(f"It is not a workbook, so it has no sheet {hints.sheet!r}. Omit --sheet.")
    if data.startswith(b"PAR1"):
        return read_frame(read_parquet(data), hints)
    return find_table(read_delimited(data, hints), hints)
