"""Each column becomes numbers or labels, or else a fault that names the cell."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harness.data import columns
from harness.data.reading import numbers
from harness.data.reading.numbers import Figures, matching
from harness.data.reading.table import Grid, Hints, TypedTable, as_text, cell_text, place
from harness.data.spellings import cells as spellings
from harness.data.spellings import periods
from harness.data.spellings.names import (
    CALENDAR,
    HOUR,
    PERIOD,
    REGION,
    SERIES,
    is_called,
    names_a_code,
)
from harness.messages import Message

_FEW_LABELS = 10
_MOST_LABELS = 5_000  # past this a column holds names or remarks, whose spelling is left alone
_NO_FIGURE = pa.array(spellings.NO_FIGURE | spellings.WITHHELD)


def typed(grid: Grid, hints: Hints) -> TypedTable:
    """Type every column. The table's other columns settle what one column leaves ambiguous."""
    table = TypedTable(pd.DataFrame(), notes=grid.notes)
    every = [_Column(name, cells, hints) for name, cells in grid.cells.items()]
    numeric = [column for column in every if column.is_numeric]
    marks = {x: hints.decimal or x.figures.mark() for x in numeric if x.values is None}
    if grid.separator == ";" or hints.decimal == "," or set(marks.values()) - {"."}:
        # Points may set off thousands here, so even plain numbers need a second look.
        doubted = (x for x in numeric if x not in marks and matching(x.text, r"\.").any())
        for column in doubted:
            column.take_apart()
            marks[column] = hints.decimal or column.figures.mark()
    shown = set(marks.values()) - {None} | ({"."} if grid.separator == "," else set())
    usual = shown.pop() if len(shown) == 1 else None
    for column, mark in marks.items():
        column.read(mark or usual, table)

    among_figures = {mark for x in numeric if x.values is not None for mark in x.gaps}
    table.frame = pd.DataFrame(
        {x.name: x.labels(among_figures, table) if x.values is None else x.values for x in every},
        index=grid.cells.index,
    )
    table.units |= grid.units
    target = [column for column in every if column.is_target]
    for group in (target, [column for column in every if column not in target]):
        _note_gaps([column for column in group if column.gaps], table)
    for column in numeric:
        if column.values is not None:
            column.check_numbers(hints, table)
    return table


def one_spelling(text: pd.Series, notes: list[str]) -> pd.Series:
    """Each label in its commonest spelling: spaces, letter case and a final dot are evened out."""
    codes, found = pd.factorize(text)
    if len(found) > _MOST_LABELS:
        return text
    labels = [spellings.TRUTHS.get(x.lower()) or columns.tidy(x) for x in found]
    # Among short codes, letter case tells them apart: Aa is not aa.
    exact = all(len(x) <= 2 and x.isascii() and x.lower() != "no" for x in labels)
    commonest: dict[str, str] = {}
    chosen = list(labels)
    for at in np.argsort(-np.bincount(codes), kind="stable").tolist():
        spelling = labels[at] if exact else unicodedata.normalize("NFKC", labels[at]).casefold()
        chosen[at] = commonest.setdefault(re.sub(r"(?<=\w\w)\.$", "", spelling), labels[at])
    if pairs := [
        Message("{rare!r} as {usual!r}", rare=rare, usual=usual)
        for rare, usual in zip(labels, chosen, strict=True)
        if rare != usual
    ]:
        notes.append(Message("In {name!r}, read {pairs:4}.", name=text.name, pairs=pairs))
    return pd.Series(pd.array(chosen, "str").take(codes), text.index, name=text.name)


def _note_gaps(marked: list["_Column"], table: TypedTable) -> None:
    if gaps := sum((column.gaps for column in marked), Counter[str]()):
        table.notes.append(
            Message(
                "Read {count:,} {count:cell|cells} of {names} as missing, because "
                "{count:it holds|they hold} {marks}.",
                count=gaps.total(),
                names=[repr(column.name) for column in marked],
                marks=[repr(mark) for mark in gaps],
            )
        )


def blank_codes(table: TypedTable, name: str, hints: Hints, known: np.ndarray | None) -> None:
    """Empty the cells that hold a number for "missing", whether it was named or is clear."""
    values = table.frame[name].to_numpy(copy=True)

    def blank(code: float) -> int:
        values[cells := numbers.equal_to(values, code)] = np.nan
        table.frame[name] = values.copy()
        return int(cells.sum())

    for text in hints.missing:
        with suppress(ValueError):
            if count := blank(float(text.replace("−", "-").replace(",", "."))):
                table.notes.append(
                    Message(
                        "Read {count:,} {count:cell|cells} of {name!r} as missing, because "
                        "--missing names {code}.",
                        count=count,
                        name=name,
                        code=text,
                    )
                )
    if known is None or not hints.guesses_missing:
        return
    for code, is_sure in list(numbers.missing_codes(values, known)):
        text = cell_text(code)
        if is_sure:
            table.notes.append(
                Message(
                    "Read {count:,} {count:cell|cells} of {name!r} as missing: {code} is a usual "
                    "code for a missing figure, and is far from the other figures. If it is a real "
                    "figure, add --missing none.",
                    count=blank(code),
                    name=name,
                    code=text,
                )
            )
        else:
            row = table.frame.index[numbers.equal_to(values, code).argmax()]
            table.faults[name] = (
                f"Column {name!r}, {place(row)}, holds {text}, which is often a code for a missing "
                f"figure. If it is, add --missing={text}. If it is real, add --missing none."
            )


class _Column:
    """One column while it is typed. `values` are its numbers, once they are known."""

    def __init__(self, name: str, cells: pd.Series, hints: Hints) -> None:
        self.name, self.cells, self.hints = name, cells, hints
        self.is_target = bool(hints.target and columns.matches(hints.target, [name]))
        self.is_group = bool(columns.mentioned([hints.group or "", hints.sample or ""], [name]))
        self.is_time = bool(columns.mentioned([hints.time or ""], [name]))
        self.must_be_numbers = any(columns.alike(other, [name]) for other in hints.numbers)
        self.values: np.ndarray | None = None
        self.gaps = Counter[str]()  # the marks that were read as missing
        self.stored, self.text = _split(cells)
        self.stored_count = int(np.count_nonzero(~np.isnan(self.stored)))
        self.is_numeric = False
        self.known = next((hints.labels[x] for x in hints.labels if columns.alike(x, [name])), None)
        is_text = self.is_group or self.known is not None or self._names_series()
        if self.must_be_numbers or not (is_text or cells.dtype == "category" or self._is_periods()):
            self._look_for_numbers()

    def _names_series(self) -> bool:
        """Labels such as 007, NA and 1e3 under a name like 'region'. But 'area' and 'city' may
        be measurements, so the cells must be spelt like codes, or each recur equally often."""
        if self.is_target or self.stored_count or not is_called(self.name, SERIES):
            return False
        counts = Counter(self.text.drop_null().to_pylist())
        if all(map(str.isdecimal, counts)) or any(re.search(r"\d[.,]\d", x) for x in counts):
            return False
        is_coded = any(re.fullmatch(r"0\d+|\d+[eE]\d+", label) for label in counts)
        return is_coded or ("NA" in counts and set(counts.values()) == {max(3, counts["NA"])})

    def _is_periods(self) -> bool:
        """Periods that would pass for numbers: 2021年, 01.02.2021, and 2021.10 (not 2021.1)."""
        first = next(filter(None, map(cell_text, self.cells.iloc[:12])), "")
        if periods.part_of_year(first):  # 1月, but not 3 t
            return all(map(periods.part_of_year, as_text(self.cells.dropna().iloc[:40])))
        if first.isdigit() or not periods.is_period(first):
            return False
        is_named = is_called(self.name, PERIOD) or self.is_time
        if re.fullmatch(r"\d+\.\d+", first):
            if is_named or not re.fullmatch(r"\d\d?\.(19|20)\d\d", first):
                return is_named and not float(first).is_integer()
            return all(map(periods.is_period, as_text(self.cells.dropna().iloc[:40])))  # 7.2021
        if is_named or not re.fullmatch(rf"\d+{spellings.FLAG}", first):
            return True
        return periods.heading(as_text(self.cells.dropna().iloc[:40]).tolist()) is not None

    def _look_for_numbers(self) -> None:
        values = numbers.plain(self.text)
        if values is None:
            named = pa.array([word.lower() for word in self.hints.missing], pa.string())
            lower = pc.replace_substring(pc.utf8_lower(self.text), "\u00a0", " ")
            marked = pc.or_(pc.is_in(lower, _NO_FIGURE), pc.is_in(lower, named))
            marked = marked.to_numpy(zero_copy_only=False) | matching(lower, "^: ?@?[a-z]{1,3}$")
            gaps = Counter(self.text.filter(marked).to_pylist())
            self.text = pc.if_else(marked, None, self.text)
            if not (self.must_be_numbers or self._is_mostly_figures(gaps)):
                return
            self.gaps, values = gaps, numbers.plain(self.text)
        if not self.must_be_numbers and not self.is_target and self._holds_codes():
            return
        self.is_numeric = True
        if values is None:
            self.take_apart()
        else:
            self.values = np.where(np.isnan(values), self.stored, values)

    def _is_mostly_figures(self, gaps: Counter[str]) -> bool:
        given, stored = self.text.drop_null(), self.stored_count
        marks = {mark.lower() for mark in gaps} - {word.lower() for word in self.hints.missing}
        if not len(given) and not stored:
            return marks <= spellings.NO_VALUE
        letters = sum(gaps[mark] for mark in gaps if mark.lower() in marks & spellings.WITHHELD)
        if letters and self._is_category(letters):
            return False
        sample = given.take(np.arange(0, len(given), 1 + len(given) // 100))
        digits = Figures.of(sample).digits
        few_words = len(sample.filter(digits.is_null()).unique()) <= 2
        if self.is_target and few_words and len(digits.drop_null().unique()) + stored > 3:
            return True  # measurements are no classes, however often a word stands among them
        words = digits.null_count / max(len(digits), 1) * len(given)
        return 2 * words <= len(given) + stored

    def _holds_codes(self) -> bool:
        """Digits that a number would lose: zeros in front, or more than a float can hold."""
        if self.is_time or is_called(self.name, f"{PERIOD}|{HOUR}|{spellings.CLOCK}"):
            return False
        given = self.text.drop_null()
        if not len(given) or not pc.all(pc.ascii_is_decimal(given)).as_py():
            return False
        if matching(given, "^0.").any():
            return True
        shortest, longest = pc.min_max(pc.binary_length(given)).as_py().values()
        if longest < 16:
            return False
        distinct = given.unique().to_pylist()
        merges = len(set(map(float, distinct))) < len(distinct)
        return merges or shortest >= 18 or names_a_code(self.name)

    def _is_category(self, strays: int) -> bool:
        """A few labels that each recur, some of them numerals: 2, 3, 4, 5+."""
        counts = self.cells.map(cell_text, na_action="ignore").value_counts()
        recurring = len(counts) <= _FEW_LABELS and counts.sum() >= 3 * len(counts)
        return bool(recurring and (not strays or strays >= max(3, counts.sum() / 10)))

    def take_apart(self) -> None:
        self.figures, self.values = Figures.of(self.text, self.stored_count), None

    def read(self, mark: str | None, table: TypedTable) -> None:
        """Read figures that are not as a program writes them. They may turn out to be labels."""
        if mark is None and (unclear := self.figures.ambiguous()).any():
            table.faults[self.name] = (
                f"{self._cell(unclear)}, whose mark could set off decimals or thousands. "
                "Name the decimal mark: --decimal . or --decimal ,"
            )
            return
        values = self.figures.values(mark or ".")
        unit, other_unit = self._unit(values)
        stray = self.text.is_valid().to_numpy(zero_copy_only=False) & (
            np.isnan(values) | other_unit
        )
        if unit == "%":  # a workbook stores 5% as 0.05
            stray |= np.nan_to_num(self.stored) != 0
        is_wordy = unit not in ("", "%", *spellings.CURRENCIES)
        strays = int(stray.sum())
        if (strays or is_wordy) and not self.must_be_numbers and self._is_category(strays):
            return
        is_lettered = matching(self.text, "^[0-9]+[a-hA-H]$").all() and unit in ("a", "A")
        if strays and is_lettered and not (self.must_be_numbers or self.is_target):
            return  # labels such as 7a and 7b
        if strays:
            table.faults[self.name] = self._fault(stray, other_unit, unit, mark or ".")
            return
        self.values = np.where(np.isnan(values), self.stored, values)
        if unit:
            table.units[self.name] = unit
        if mark == "," and (note := Message("Read ',' as the decimal mark.")) not in table.notes:
            table.notes.append(note)
        if flags := self.figures.flags:
            table.notes.append(
                Message(
                    "In {name!r}, {count:,} {count:figure has|figures have} a status flag "
                    "({flags}). The figures are used, and the flags are not.",
                    name=self.name,
                    count=len(flags),
                    flags=sorted(set(flags)),
                )
            )

    def _unit(self, values: np.ndarray) -> tuple[str, np.ndarray]:
        """The unit that most cells carry, and the cells that carry another. Zero needs none."""
        units = self.figures.units
        if units is None or units.null_count == len(units):
            return "", np.zeros(len(values), bool)
        counts = pc.value_counts(units.drop_null())
        unit = counts.field("values")[int(np.argmax(counts.field("counts")))].as_py()
        differs = pc.not_equal(units, unit).fill_null(False).to_numpy(zero_copy_only=False)
        if unit.isalpha() and self.stored_count > len(units) - units.null_count:
            return "", matching(units, ".")  # most cells are stored numbers, which have no unit
        return unit, differs & (values != 0)

    def _cell(self, faulty: np.ndarray) -> str:
        at = int(faulty.argmax())
        text = cell_text(self.cells.iloc[at])[:60]
        return f"Column {self.name!r}, {place(self.cells.index[at])}, holds {text!r}"

    def _fault(self, stray: np.ndarray, other_unit: np.ndarray, unit: str, mark: str) -> str:
        at, more = int(stray.argmax()), int(stray.sum()) - 1
        text = cell_text(self.cells.iloc[at])
        expected = f"numbers in {unit}" if unit else "numbers"
        if numbers.looks_numeric(text) and not other_unit[at] and np.isnan(self.stored[at]):
            expected += f" with the decimal mark {mark!r} (see --decimal)"
        return (
            f"{self._cell(stray)}, among {expected}{f' (such cells: {more + 1})' * (more > 0)}. "
            f"If it means that the figure is missing, add --missing={text[:60]!r}. Otherwise "
            "correct the cell, or leave the column out with --drop."
        )

    def check_numbers(self, hints: Hints, table: TypedTable) -> None:
        assert self.values is not None
        if (infinite := np.isinf(self.values)).any():
            table.faults[self.name] = (
                f"Column {self.name!r}, {place(self.cells.index[infinite.argmax()])}, is infinite. "
                "Correct or empty the cell, or leave the column out with --drop."
            )
        if self.is_time or is_called(self.name, CALENDAR):
            return
        is_key = names_a_code(self.name) or is_called(self.name, REGION)
        is_judged = self.is_target or not (is_key or self.must_be_numbers)
        blank_codes(table, self.name, hints, np.empty(0) if is_judged else None)

    def labels(
        self, among_figures: set[str], table: TypedTable
    ) -> pd.api.extensions.ExtensionArray:
        """The column as text. `among_figures` are the marks that other columns use for a gap."""
        text = as_text(self.cells)
        absent = self._absent(text.unique()[:_MOST_LABELS].tolist(), "NA" in among_figures)
        is_absent = text.str.lower().isin(absent)
        self.gaps = Counter(text[is_absent & text.ne("")].tolist())
        labels = one_spelling(text.mask(is_absent, ""), table.notes)
        for mark in spellings.DOUBTFUL_LABELS if self.is_target else ():
            is_settled = mark in among_figures or mark.lower() in map(str.lower, self.hints.missing)
            if 10 * self.gaps[mark] >= len(text) and not is_settled:
                table.faults[self.name] = (
                    f"{self.gaps[mark]} of {len(text)} cells of {self.name!r} hold {mark!r}, which "
                    f"could be a class or a missing cell. If it is a class, add --missing none. "
                    f"Otherwise add --missing={mark}"
                )
        return labels.where(labels != "").array

    def _absent(self, labels: list[str], na_is_missing: bool) -> set[str]:
        """The marks that mean "missing" here. Beside some labels, NA and - are labels too."""
        named = {"", *(word.lower() for word in self.hints.missing if word != "none")}
        if not self.hints.guesses_missing or self.is_group or self._names_series():
            return named
        absent = set(spellings.NO_VALUE)
        others = [label for label in labels if label.lower() not in absent]
        words = {label.lower() for label in others}
        if any(re.fullmatch(r"[-+±/()]*[+±][-+±/()]*|\d\+", label) for label in others):
            absent -= {"-", "--", "---", "–", "－"}
        are_codes = bool(others) and not words & spellings.ANSWERS
        are_codes = are_codes and all(re.fullmatch("[A-Z][A-Z0-9&_-]{1,5}", x) for x in others)
        if are_codes and all(len(label) == 2 for label in others):
            absent -= {"na", "-", "/", "?", ".", ":"}
        is_place = is_called(self.name, REGION) or words & spellings.CONTINENTS
        if "NA" in labels and (is_place or (are_codes and not na_is_missing)):
            absent.discard("na")
        return absent - {label.lower() for label in self.known or ()} | named


def _split(cells: pd.Series) -> tuple[np.ndarray, pa.Array]:
    """The cells that are stored as numbers, and the text of the others."""
    stored = np.full(len(cells), np.nan)
    if cells.dtype == float:
        return cells.to_numpy(), pa.nulls(len(cells), pa.string())
    if cells.dtype == object:
        given = cells.to_numpy()
        is_number = np.array([isinstance(x, float) or _fits_a_float(x) for x in given], bool)
        stored[is_number] = given[is_number]
        texts = np.full(len(cells), None, object)
        texts[~is_number] = [cell_text(cell) or None for cell in given[~is_number]]
        return stored, pa.array(texts, pa.string())
    text = pa.array(cells.astype("str")).cast(pa.string())
    return stored, text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def _fits_a_float(cell: object) -> bool:
    return isinstance(cell, Real) and not isinstance(cell, bool) and abs(float(cell)) < 2**53
