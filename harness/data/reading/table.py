"""What passes between the steps of reading: hints in, a grid of cells, a typed table out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time

import numpy as np
import pandas as pd

from harness import limits
from harness.errors import InputError

UNNAMED_FIGURES = "value"


@dataclass(frozen=True)
class Hints:
    """What the user has said that bears on reading."""

    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    missing: Sequence[str] = ()
    where: Sequence[str] = ()
    where_present: Sequence[str] = ()  # conditions for a column that this table may lack
    target: str | None = None
    time: str | None = None
    group: str | None = None  # names, joined by commas
    sample: str | None = None
    name: str | None = None  # for figures that have no name in the file
    mentioned: Sequence[str] = ()  # columns that other options name, so that they must be kept
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)  # those known, by column
    numbers: Sequence[str] = ()  # columns known to hold numbers
    companion: bool = False  # it goes with another table, so it may hold a single period
    any_sheet: bool = False  # `sheet` was named for another file, so this one may lack it

    @property
    def guesses_missing(self) -> bool:
        """`--missing none` keeps codes such as 999 as figures, and marks such as NA as labels."""
        return "none" not in self.missing


@dataclass
class Grid:
    """Cells as they were stored: text, numbers or dates, and NaN where they are empty.

    Rows are indexed by their number in the file. So are columns, until they get their names.
    """

    cells: pd.DataFrame
    separator: str | None = None
    lengths: np.ndarray | None = None  # in a text file, how many cells each row has, from row 1
    merged: Sequence[tuple[int, int, int]] = ()  # the column, first row and last row of each
    title: str | None = None  # the name of the figures, if a line above the table gives it
    across: list[str] = field(default_factory=list)  # the columns that are periods
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, rows: Sequence[Sequence[object]]) -> "Grid":
        check_size(len(rows), width := max(map(len, rows), default=0))
        rows = [row if len(row) == width else [*row, *[None] * (width - len(row))] for row in rows]
        cells = pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype=object)
        return cls(cells.rename(columns=lambda at: at + 1))

    def lines(self, start: int, stop: int) -> list[list[str]]:
        """A few rows as text, to be looked at one by one."""
        rows = self.cells.iloc[start:stop].to_numpy(object)
        return [[cell_text(cell) for cell in row] for row in rows]


@dataclass
class TypedTable:
    """Floats and text, indexed by where each row came from."""

    frame: pd.DataFrame
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)  # raised only if the column is used
    unmet: Sequence[str] = ()  # the conditions of --where whose column is not here

    def require(self, names: Iterable[str | None]) -> None:
        for name in names:
            if name in self.faults:
                raise InputError(self.faults[name])


def cell_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    if pd.isna(cell) is True:
        return ""
    if isinstance(cell, float):
        return repr(float(cell)).removesuffix(".0")
    if isinstance(cell, datetime) and cell.time() == time() and cell.tzinfo is None:
        return str(cell.date())
    return str(cell)


def as_text(column: pd.Series) -> pd.Series:
    """A column's cells as text, which is empty where they are."""
    if column.dtype != "str":
        column = column.astype(object).map(cell_text).astype("str")
    return column.fillna("")


def row_codes(cells: pd.DataFrame) -> np.ndarray:
    """A number for each row, from 0, which equal rows share."""
    if not cells.shape[1]:
        return np.zeros(len(cells), int)
    return cells.groupby(list(cells), dropna=False, sort=False).ngroup().to_numpy()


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
    if rows * columns > limits.CELLS:
        raise InputError(
            f"The table spans {rows:,} rows by {columns:,} columns; the limit is "
            f"{limits.CELLS:,} cells. Use a part, and delete any stray cells far from the table."
        )


def check_unpacked(size: int) -> None:
    if size > limits.UNPACKED_BYTES:
        raise InputError(
            f"It unpacks to {size:,} bytes or more; the limit is {limits.UNPACKED_BYTES:,}. "
            "Save only the rows and columns that you need."
        )
