"""Numbers as people write them: either decimal mark, grouped thousands, signs, units and flags.
Also the numbers that stand for a missing figure."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.data.spellings.cells import CURRENCIES, FLAG, LOOKALIKES, MARGIN, MISSING_CODES

_DIGITS = r"(?:[0-9][0-9.,' ]*[0-9]|[0-9])\.?|[.,][0-9]+"
_FIGURE = (
    rf"^(?P<sign>[-+(]?) ?(?P<currency>[{CURRENCIES}]?) ?(?P<minus>-?)"
    rf"(?P<digits>(?:{_DIGITS})(?:[eE][-+]?[0-9]+)?) ?"
    r"(?P<unit>(?:[^-+0-9 .,:/()][^0-9 ()]{0,11})?)(?P<end>[-)]?)$"
)
_NUMERIC = re.compile(
    rf"[-+−–(]?[{CURRENCIES}]?(?:\d[\d.,'\s]*|[.,]\d+)(?:[eE][-+]?\d+)?\s?[%％)-]?"
)
_EITHER_MARK = r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_OTHER_MARK = {".": ",", ",": "."}


def looks_numeric(text: str) -> bool:
    return _NUMERIC.fullmatch(unicodedata.normalize("NFKC", text)) is not None


def matching(cells: pa.Array, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(cells, pattern).fill_null(False)
    return found.to_numpy(zero_copy_only=False)


def plain(cells: pa.Array) -> np.ndarray | None:
    """The numbers, if every cell is as a program would write it, and finite."""
    try:
        pc.cast(cells[:20], pa.float64())  # a failure costs time for every cell, so fail early
        numbers = pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return None if np.isinf(numbers).any() else numbers


@dataclass(frozen=True)
class Figures:
    """A column's cells taken apart. A cell that is no figure has null digits."""

    digits: pa.Array
    units: pa.Array | None = None
    negative: np.ndarray | bool = False
    flags: tuple[str, ...] = ()  # one for each figure that has a flag

    @classmethod
    def of(cls, cells: pa.Array, stored: int = 0) -> "Figures":
        """`stored` counts the column's other cells, which are numbers already."""
        if matching(cells, "^-?[0-9.,]+$").sum() == len(cells) - cells.null_count:
            return cls(cells)
        if matching(cells, "[^ -~]").any():
            full_width = matching(cells, "[！-～]")
            cells = pc.if_else(full_width, pc.utf8_normalize(cells, "NFKC"), cells)
            for lookalike, usual in LOOKALIKES.items():
                cells = pc.replace_substring_regex(cells, lookalike, usual)
            cells = pc.replace_substring_regex(cells, MARGIN, "±")
        cells, flags = _without_flags(cells, stored)
        sign, currency, minus, digits, unit, end = pc.extract_regex(cells, _FIGURE).flatten()
        marks = pc.binary_join_element_wise(sign, minus, end, "")
        negative, positive = matching(marks, r"^(-|\(\))$"), matching(marks, r"^\+?$")
        units = pc.binary_join_element_wise(currency, unit, "")
        return cls(pc.if_else(negative | positive, digits, None), units, negative, flags)

    def mark(self) -> str | None:
        """The decimal mark that most cells allow and the other does not; None if no cell tells."""
        for digits in (self.digits[:50], self.digits):
            point, comma = (_valid(digits, mark).sum() for mark in ".,")
            if point != comma:
                return "." if point > comma else ","
        return None

    def ambiguous(self) -> np.ndarray:
        """The cells like 1,234 or 1.234."""
        return matching(self.digits, _EITHER_MARK)

    def values(self, mark: str) -> np.ndarray:
        """The numbers under this decimal mark, with NaN where a cell breaks its rules."""
        digits = pc.if_else(_valid(self.digits, mark), self.digits, None)
        digits = pc.replace_substring_regex(digits, f"[{_OTHER_MARK[mark]}' ]", "")
        digits = pc.replace_substring(digits, ",", ".")
        numbers = pc.cast(digits, pa.float64()).to_numpy(zero_copy_only=False)
        return np.where(np.isinf(numbers), np.nan, np.where(self.negative, -numbers, numbers))


def _without_flags(cells: pa.Array, stored: int) -> tuple[pa.Array, tuple[str, ...]]:
    flagged = cells.filter(matching(cells, rf"[0-9%]{FLAG}$"))
    flags = pc.replace_substring_regex(flagged, r"^.*[0-9%] *", "").to_pylist()
    # The same letters after every figure are a unit, such as s for seconds.
    is_unit = len(set(flags)) == 1 and flags[0].isalpha()
    if not flags or (is_unit and 1 < len(flags) == len(cells) - cells.null_count + stored):
        return cells, ()
    return pc.replace_substring_regex(cells, rf"([0-9%]){FLAG}$", r"\1"), tuple(flags)


def _valid(digits: pa.Array, mark: str) -> np.ndarray:
    group, point = f"[{_OTHER_MARK[mark]}' ]", re.escape(mark)
    indian = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}|" if mark == "." else ""
    whole = rf"(?:{indian}[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)"
    return matching(digits, rf"^-?(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?$")


def equal_to(values: np.ndarray, code: float) -> np.ndarray:
    """Where the values are this code, which may have been stored in single precision."""
    return (values == code) | (values == (float(np.float32(code)) if code % 1 else code))


_CODES = {float(np.float32(x)) if x % 1 else x: x for x in MISSING_CODES}
_CODES |= {code: code for code in MISSING_CODES}


def missing_codes(values: np.ndarray, known: np.ndarray) -> Iterator[tuple[float, bool]]:
    """Each value that may stand for a missing figure, and whether it surely does.

    `known` are more figures of the same kind, to compare with.
    """
    suspect = np.isin(values, list(_CODES))
    if not suspect.any():
        return
    others = np.concatenate([known, values[~suspect]])
    others = others[np.isfinite(others)]
    distinct, counts = np.unique(others, return_counts=True)
    sample = distinct[:: 1 + len(distinct) // 100]
    like_prices = 2 * sum(f"{x:.10g}".endswith("9") for x in sample) > len(sample) > 1
    if len(others) < 3:
        return
    for code in sorted({_CODES[x] for x in values[suspect]} - set(known)):
        cells = equal_to(values, code)
        repeats = int(cells.sum())
        if (code > 0 and like_prices) or (abs(code) < 10 and repeats == 1):
            continue
        spans, share = _distance(code, others)
        only_negative = code < 0 <= distinct[0]
        commonest = counts[distinct != 0].max(initial=1)
        if (spans > 3 and share > 0.5) or (only_negative and (repeats > 1 or code % 1)):
            yield code, True
        elif (
            only_negative
            or (abs(code) > 99 and spans > 1 and share > 1 / 3)
            or (repeats > 2 * commonest and (code < 0 or code >= 9999 or share > 0.2))
            or _breaks_a_series(code, np.where(suspect, np.nan, values), np.flatnonzero(cells))
        ):
            yield code, False


def _distance(code: float, others: np.ndarray) -> tuple[float, float]:
    """How far a code lies outside other values: in their ranges, and as a share of itself."""
    gap = max(float(others.min()) - code, code - float(others.max()), 0)
    return gap / max(float(others.max()) - float(others.min()), 1e-9), gap / abs(code)


def _breaks_a_series(code: float, values: np.ndarray, rows: np.ndarray) -> bool:
    """In a table of large and small regions, a code may be far only from the rows around it."""
    given = values[np.isfinite(values)]
    if len(given) < 10 or np.median(np.abs(np.diff(given))) > np.ptp(given) / 100:
        return False
    for row in rows[:20]:
        around = values[max(row - 3, 0) : row + 4]
        if len(around := around[np.isfinite(around)]) >= 3:
            spans, share = _distance(code, around)
            if spans > 10 and share > 0.5:
                return True
    return False
