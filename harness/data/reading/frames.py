"""DataFrames and Parquet files, whose columns have types already."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from harness import limits
from harness.data import columns
from harness.data.reading.cells import typed
from harness.data.reading.header import periods_across
from harness.data.reading.labels import tidy, trim
from harness.data.reading.layout import tidy_table
from harness.data.reading.table import Hints, TypedTable, check_size, place
from harness.data.reading.workbooks import cell_text, grid_of
from harness.data.spellings import names as vocabulary
from harness.data.spellings import periods
from harness.errors import InputError


def read_parquet(data: bytes, hints: Hints) -> TypedTable:
    try:
        file = parquet.ParquetFile(io.BytesIO(data))
        about = file.metadata
        check_size(about.num_rows, about.num_columns)
        size = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
        if size > limits.UNPACKED_BYTES:
            raise InputError(
                f"It unpacks to {size:,} bytes; the limit is {limits.UNPACKED_BYTES:,}."
            )
        content = file.read()
        content.validate(full=True)
        frame = content.to_pandas()
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"It is a damaged Parquet file ({error}). Write it again.") from None
    return read_frame(frame, hints)


def read_frame(frame: pd.DataFrame, hints: Hints) -> TypedTable:
    """The caller's frame is never changed. Rows are numbered by position, from 0."""
    check_size(*frame.shape)
    if frame.empty:
        raise InputError("The table is empty: it needs column names and rows.")
    frame = _with_index(frame)
    names = [_name(name) or f"column {at}" for at, name in enumerate(frame.columns, 1)]
    columns.check_distinct(names)
    if periods_across(names, replace(hints, target=None)):
        cells = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
        return tidy_table(grid_of([names, *cells], hints), hints)

    frame = frame.set_axis(names, axis=1).reset_index(drop=True)
    text = [name for name in names if frame[name].dtype.kind not in "iuf"]
    categories = [name for name in text if frame[name].dtype == "category"]
    categories = [name for name in categories if name not in hints.numbers]
    hints = replace(hints, text=[*hints.text, *categories])
    table = typed({name: _cells(frame[name], hints) for name in text}, np.arange(len(frame)), hints)
    values = {
        name: table.frame[name] if name in text else frame[name].to_numpy(float, na_value=np.nan)
        for name in names
    }
    table.frame = pd.DataFrame(values, index=frame.index)
    for name in set(names) - set(text):
        if (infinite := np.isinf(values[name])).any():
            table.faults[name] = (
                f"Column {name!r}, {place(infinite.argmax())}, is infinite. "
                "Correct or empty the cell, or leave the column out with --drop."
            )
    return table


def _name(label: object) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return tidy(" ".join(cell_text(part) for part in parts if part is not None))


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """An index that is named, or holds periods or labels, is a column like any other."""
    index = frame.index
    if not any(index.names) and index.nlevels == 1:
        heading = periods.heading([cell_text(label) for label in (*index[:40], *index[-40:])])
        is_numeric = index.dtype.kind in "iuf"
        if is_numeric and any(vocabulary.is_called(str(x), vocabulary.PERIOD) for x in frame):
            heading = None  # row numbers that happen to look like years
        if heading is None and is_numeric:
            return frame
        index = index.rename(heading or "column 0")
    levels = index.to_frame(index=False)
    levels = levels[[name for name in levels if name not in frame.columns]]
    return pd.concat([levels, frame.reset_index(drop=True)], axis=1)


def _cells(column: pd.Series, hints: Hints) -> pa.Array:
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(object).map(
            lambda cell: cell_text(cell, hints.decimal or "."), na_action="ignore"
        )
    cells = pa.array(column.astype("str").fillna(""))
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    return trim(cells.cast(pa.string()))
