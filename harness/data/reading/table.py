"""What passes between the steps of reading: hints in, a grid of text, a typed table out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa

from harness import limits
from harness.errors import InputError

CELLS = limits.UNPACKED_BYTES // 10  # rows × columns, empty cells included


@dataclass(frozen=True)
class Hints:
    """What the user has said that bears on reading."""

    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    target: str | None = None
    time: str | None = None
    group: str | None = None
    name: str | None = None  # for the figures of a table that has regions by years
    text: Sequence[str] = ()  # columns known to hold labels, even if these look like numbers
    numbers: Sequence[str] = ()  # columns known to hold numbers
    any_sheet: bool = False  # `sheet` was named for another file, so this one may lack it


@dataclass
class Grid:
    """A file's cells as text, a column at a time."""

    columns: list[pa.Array]
    rows: np.ndarray  # each row's number in the file, from 1; after turning, its period and region
    separator: str | None = None
    lengths: np.ndarray | None = None  # in a ragged file, the cells in each row, by its number
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]]) -> "Grid":
        check_size(len(rows), max(map(len, rows), default=0))
        columns = [pa.array(cells, pa.string()) for cells in zip_longest(*rows, fillvalue="")]
        return cls(columns, np.arange(1, len(rows) + 1))

    def cells(self, start: int, stop: int) -> list[list[str]]:
        """A few rows, to be looked at one by one."""
        pieces = (column[start:stop].to_pylist() for column in self.columns)
        return [list(row) for row in zip(*pieces, strict=True)]

    def keep(self, wanted: np.ndarray) -> None:
        """Drop the other rows."""
        at = np.flatnonzero(wanted)
        if len(at) and at[-1] - at[0] + 1 == len(at):
            self.columns = [column[at[0] : at[-1] + 1] for column in self.columns]
        else:
            self.columns = [column.take(at) for column in self.columns]
        self.rows = self.rows[at]


@dataclass
class TypedTable:
    """Floats and text, indexed by where each row came from."""

    frame: pd.DataFrame
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)  # raised only if the column is used

    def require(self, names: Iterable[str | None]) -> None:
        for name in names:
            if name in self.faults:
                raise InputError(self.faults[name])


def place(row: object) -> str:
    """Where a row is, for a message."""
    return row if isinstance(row, str) else f"row {row}"


def check_size(rows: int, columns: int) -> None:
    margin = 100  # for the header, titles and footnotes
    if rows > limits.ROWS + margin:
        raise InputError(f"The table has {rows:,} rows; the limit is {limits.ROWS:,}. Use a part.")
    if columns > limits.COLUMNS:
        raise InputError(
            f"The table has {columns:,} columns; the limit is {limits.COLUMNS:,}. Remove some."
        )
    if rows * columns > CELLS:
        raise InputError(
            f"The table spans {rows:,} rows by {columns:,} columns; the limit is "
            f"{CELLS:,} cells. Use a part, and delete any stray cells far from the table."
        )
