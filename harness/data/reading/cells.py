"""Each column of text becomes numbers or labels, or else a fault that names the cell."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harness.data import columns
from harness.data.reading import numbers
from harness.data.reading.labels import as_labels
from harness.data.reading.numbers import Figures
from harness.data.reading.table import Hints, TypedTable, place
from harness.data.spellings import names as vocabulary
from harness.data.spellings import periods

_FEW_LABELS = 10


def typed(
    cells: Mapping[str, pa.Array], rows: np.ndarray, hints: Hints, separator: str | None = None
) -> TypedTable:
    """Type every column. The table's other columns settle what one column leaves ambiguous."""
    table = TypedTable(pd.DataFrame())
    known_text = {x for name in hints.text for x in columns.alike(name, cells)}
    known_numbers = {x for name in hints.numbers for x in columns.alike(name, cells)}
    filled = {
        name: numbers.blank_out(column)
        for name, column in cells.items()
        if name not in known_text and not _holds_periods(name, column)
    }
    values: dict[str, Any] = {name: numbers.plain(column) for name, column in filled.items()}
    figures = {
        name: Figures.of(column)
        for name, column in filled.items()
        if values[name] is None and (name in known_numbers or _mostly_figures(column))
    }
    marks = {name: hints.decimal or found.mark() for name, found in figures.items()}
    if separator == ";" or hints.decimal == "," or set(marks.values()) - {"."}:
        # Points may set off thousands here, so even plain numbers need a second look.
        for name, column in filled.items():
            if values[name] is not None and b"." in numbers.characters(column):
                figures[name] = Figures.of(column)
                marks[name] = hints.decimal or figures[name].mark()
    usual = _usual_mark(set(marks.values()) - {None}, separator)
    for name, found in figures.items():
        column = _Column(name, filled[name], found, rows)
        values[name] = column.read(marks[name] or usual, name in known_numbers, table)
    for name, column in cells.items():
        if values.get(name) is None:
            values[name], merged = as_labels(column)
            if merged:
                pairs = (f"{rare!r} as {common!r}" for rare, common in merged)
                table.notes.append(f"In {name!r}, read {columns.listed(pairs, 3)}.")
    table.frame = pd.DataFrame({name: values[name] for name in cells}, index=rows, copy=False)
    return table


def _usual_mark(shown: set[str | None], separator: str | None) -> str | None:
    """The decimal mark for columns that show none. Commas as separators speak for the point."""
    signs = shown | {"."} if separator == "," else shown
    return next(iter(signs)) if len(signs) == 1 else None


def _holds_periods(name: str, cells: pa.Array) -> bool:
    """Periods that would pass for numbers: 2021年, 01.02.2021, and 2021.10, which is not 2021.1."""
    first = [cell for cell in cells[:12].to_pylist() if cell]
    if not first or not periods.is_period(first[0]) or re.fullmatch(r"\d+", first[0]):
        return False
    if re.fullmatch(r"\d+\.\d+", first[0]):
        return vocabulary.is_called(name, vocabulary.PERIOD) and not float(first[0]).is_integer()
    return True


def _mostly_figures(cells: pa.Array) -> bool:
    given = np.flatnonzero(cells.is_valid())
    sample = cells.take(given[:: 1 + len(given) // 100])
    if not re.search(rb"[0-9\xef]", numbers.characters(sample)):  # \xef begins a full-width digit
        return False
    digits = Figures.of(sample).digits
    return 2 * digits.null_count <= len(digits)


class _Column:
    """A column that is mostly figures, though not as a program writes them."""

    def __init__(self, name: str, cells: pa.Array, figures: Figures, rows: np.ndarray) -> None:
        self.name, self.cells, self.figures, self.rows = name, cells, figures, rows

    def read(self, mark: str | None, must_be_numbers: bool, table: TypedTable) -> np.ndarray | None:
        """Its numbers; or None for labels, and for a fault, which is left with the table."""
        if mark is None and (at := self.figures.ambiguous()) >= 0:
            table.faults[self.name] = (
                f"{self._cell(at)}, whose mark could set off decimals or thousands. "
                "Name the decimal mark: --decimal . or --decimal ,"
            )
            return None
        values = self.figures.values(mark or ".")
        unit, other_unit = self._unit(values)
        stray = np.asarray(self.cells.is_valid()) & (np.isnan(values) | other_unit)
        wordy = unit not in ("", "%", *"$€£¥")
        if (stray.any() or wordy) and not must_be_numbers and self._is_category(stray):
            return None
        if stray.any():
            at, more = int(stray.argmax()), int(stray.sum()) - 1
            expected = f"numbers in {unit}" if unit else "numbers"
            if numbers.looks_numeric(self.cells[at].as_py()) and not other_unit[at]:
                expected += f" with the decimal mark {mark or '.'!r} (see --decimal)"
            table.faults[self.name] = (
                f"{self._cell(at)}, among {expected}{f' ({more} more such cells)' * (more > 0)}. "
                "Correct or empty the cell, or leave the column out with --drop."
            )
            return None
        if unit:
            table.units[self.name] = unit
        if mark == "," and (note := "Read ',' as the decimal mark.") not in table.notes:
            table.notes.append(note)
        return values

    def _cell(self, at: int) -> str:
        text = self.cells[at].as_py()[:60]
        return f"Column {self.name!r}, {place(self.rows[at])}, holds {text!r}"

    def _unit(self, values: np.ndarray) -> tuple[str, np.ndarray]:
        """The unit that most cells carry, and the cells that carry another. Zero needs none."""
        units = self.figures.units
        if units is None or units.null_count == len(units):
            return "", np.zeros(len(values), bool)
        counts = pc.value_counts(units.drop_null())
        unit = counts.field("values")[int(np.argmax(counts.field("counts")))].as_py()
        return unit, np.asarray(pc.not_equal(units, unit).fill_null(False)) & (values != 0)

    def _is_category(self, stray: np.ndarray) -> bool:
        """A few labels that each recur, some of them numerals: 2, 3, 4, 5+."""
        counts = np.asarray(pc.value_counts(self.cells.drop_null()).field("counts"))
        recurring = len(counts) <= _FEW_LABELS and counts.sum() >= 3 * len(counts)
        return bool(recurring and (not stray.any() or stray.sum() >= max(3, counts.sum() / 10)))
