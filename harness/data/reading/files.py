"""The one way in for every table. A file's kind is told from its bytes, since portals often
give text the extension .xls."""

from pathlib import Path

import pandas as pd

from harness import limits
from harness.data.reading.delimited import read_delimited
from harness.data.reading.frames import read_frame, read_parquet
from harness.data.reading.layout import tidy_table
from harness.data.reading.table import Hints, TypedTable
from harness.data.reading.workbooks import read_workbook
from harness.errors import InputError


def read_table(source: Path | pd.DataFrame, hints: Hints) -> TypedTable:
    if isinstance(source, pd.DataFrame):
        return read_frame(source, hints)
    try:
        return _read(_bytes(source), hints)
    except InputError as error:
        raise InputError(f"Cannot read {source}. {error}") from None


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


def _read(data: bytes, hints: Hints) -> TypedTable:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return tidy_table(read_workbook(data, hints), hints)
    if hints.sheet and not hints.any_sheet:
        raise InputError(f"It is not a workbook, so it has no sheet {hints.sheet!r}. Omit --sheet.")
    if data.startswith(b"PAR1"):
        return read_parquet(data, hints)
    return tidy_table(read_delimited(data, hints), hints)
