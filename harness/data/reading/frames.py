"""DataFrames and Parquet files, whose columns have names and types already."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from harness import limits
from harness.data import columns
from harness.data.reading.layout import periods_across
from harness.data.reading.table import Grid, Hints, as_text, cell_text, check_size, check_unpacked
from harness.data.spellings import periods
from harness.data.spellings.cells import SPACES
from harness.data.spellings.names import PERIOD, is_called
from harness.errors import InputError


def read_parquet(data: bytes) -> pd.DataFrame:
    try:
        _check_parquet(data)
        content = parquet.ParquetFile(io.BytesIO(data)).read()
        content.validate(full=True)
        return content.to_pandas()
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"It is a damaged Parquet file ({error}). Write it again.") from None


def _check_parquet(data: bytes) -> None:
    """Parquet stores a repeated value once, so the sizes that it declares are not enough."""
    about = parquet.read_metadata(io.BytesIO(data))
    check_size(about.num_rows, about.num_columns)
    chunks = [
        (about.schema.column(at), about.row_group(group).column(at))
        for group in range(about.num_row_groups)
        for at in range(about.num_columns)
    ]
    check_unpacked(sum(chunk.total_uncompressed_size for _, chunk in chunks))
    check_unpacked(sum(chunk.num_values * max(8, kind.length or 0) for kind, chunk in chunks))

    # Text is measured as a dictionary. Delta-coded text has none, and is read a little at a time.
    text = {kind.path for kind, _ in chunks if kind.physical_type == "BYTE_ARRAY"}
    delta = [(kind, chunk) for kind, chunk in chunks if "DELTA" in "".join(chunk.encodings)]
    delta = [(kind, chunk) for kind, chunk in delta if kind.path in text]
    longest_row = sum(chunk.total_uncompressed_size for _, chunk in delta)
    rows = min(max(16, limits.UNPACKED_BYTES // (longest_row + 1)), limits.ROWS)
    coded = list(text - {kind.path for kind, _ in delta})
    file, size = parquet.ParquetFile(io.BytesIO(data), read_dictionary=coded), 0
    for group in range(about.num_row_groups):
        for batch in file.iter_batches(rows, row_groups=[group]):
            size += sum(map(_unpacked_size, batch.columns))
            check_unpacked(size)


def _unpacked_size(values: pa.Array) -> int:
    if isinstance(values, pa.DictionaryArray) and not pa.types.is_primitive(values.type.value_type):
        return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    if isinstance(values, pa.StructArray):
        return sum(map(_unpacked_size, values.flatten()))
    return _unpacked_size(values.values) if pa.types.is_nested(values.type) else values.nbytes


def read_frame(frame: pd.DataFrame, hints: Hints) -> Grid:
    """The caller's frame is never changed. Rows are numbered by position, from 0."""
    check_size(*frame.shape)
    if frame.empty:
        raise InputError("The table is empty: it needs column names and rows.")
    frame = _with_index(frame).reset_index(drop=True)
    names = [_name(name) or f"column {at}" for at, name in enumerate(frame.columns, 1)]
    columns.check_distinct(names)
    grid = Grid(pd.DataFrame({name: _cells(frame.iloc[:, at]) for at, name in enumerate(names)}))
    grid.across = [names[at] for at in periods_across(names, hints, grid.lines(0, 40))]
    return grid


def _name(label: object) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return columns.tidy(" ".join(map(cell_text, parts)))


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """An index that is named, or holds periods or labels, is a column like any other."""
    names = list(frame.index.names)
    levels = frame.index.set_names([*range(len(names))]).to_frame(index=False)
    for at, (_, level) in enumerate(levels.items()):
        if names[at] is not None:
            continue
        heading = periods.heading([cell_text(label) for label in (*level[:40], *level[-40:])])
        if level.dtype.kind == "m":
            heading = "time"
        elif level.dtype.kind in "iuf":
            if any(is_called(str(x), PERIOD) for x in frame):
                heading = None  # row numbers that happen to look like years
            elif names[:at][-1:] == ["year"] and level.max() in (4, 12, 52, 53):
                heading = "period"
            if heading is None and len(names) == 1:
                return frame
        stand_in = "column 0" if len(names) == 1 else f"level {at}"
        names[at] = heading if heading and heading not in names else stand_in
    levels.columns = names
    levels = levels[[name for name in levels if name not in frame.columns]]
    return pd.concat([levels, frame.reset_index(drop=True)], axis=1)


def _cells(column: pd.Series) -> pd.Series:
    """Floats, text, or a mix. Whole numbers too long for a float are written out."""
    kind = column.dtype.kind
    if kind == "m":
        return column.dt.total_seconds()
    if kind in "iuf":
        numbers = pd.Series(column.to_numpy(float, na_value=np.nan))
        if kind == "f" or not (numbers.abs() >= 2**53).any():
            return numbers
    if column.dtype == object:
        return column.map(lambda x: (x.strip(SPACES) or None) if isinstance(x, str) else x)
    text = as_text(column).str.strip(SPACES)
    text = text.where(text != "")
    return text.astype("category") if column.dtype == "category" else text
