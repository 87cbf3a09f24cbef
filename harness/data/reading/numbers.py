"""Numbers as people write them: either decimal mark, grouped thousands, signs and units."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# What stands for "no figure" among numbers, in lower case.
NO_FIGURE = frozenset(
    [
        *("", "-", "--", "---", "–", "—", "——", "－", "―", ".", "..", "...", "…", "……", "?", "/"),
        *(":", "na", "n/a", "n.a.", "n.a", "nan", "null", "none", "nil", "<na>", "missing"),
        *("无", "無", "缺", "缺失", "暂无", "#n/a", "#div/0!", "#value!", "#ref!", "#num!"),
        *("#name?", "#null!"),
    ]
)
_NO_FIGURE = pa.array({form for x in NO_FIGURE for form in (x, x.upper(), x.title())} | {"NaN"})
_DIGITS = r"(?:[0-9][0-9.,' ]*[0-9]|[0-9])\.?|[.,][0-9]+"
_FIGURE = (
    rf"^(?P<sign>[-+(]?) ?(?P<currency>[$€£¥￥]?) ?(?P<minus>-?)"
    rf"(?P<digits>(?:{_DIGITS})(?:[eE][-+]?[0-9]+)?) ?"
    r"(?P<unit>(?:[^-+0-9 .,:/()][^0-9 ()]{0,11})?)(?P<end>[-)]?)$"
)
_LOOKALIKES = {"[−–]": "-", "[\u00a0\u2009\u202f]": " ", "’": "'"}
_NUMERIC = re.compile(r"[-+−(]?[$€£¥]?(?:\d[\d.,'\s]*|[.,]\d+)(?:[eE][-+]?\d+)?\s?[%％)-]?")
_EITHER_MARK = r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_OTHER_MARK = {".": ",", ",": "."}


def looks_numeric(text: str) -> bool:
    return _NUMERIC.fullmatch(text) is not None


def characters(cells: pa.Array) -> bytes:
    """All of a column's text in a row, to tell quickly what it does not contain."""
    _, ends, text = cells.buffers()
    first, last = np.frombuffer(ends, np.int32)[[cells.offset, cells.offset + len(cells)]]
    return text[first:last].to_pybytes() if text else b""


def blank_out(cells: pa.Array) -> pa.Array:
    """Nulls in place of the marks for a missing figure."""
    missing = pc.is_in(cells, _NO_FIGURE)
    return pc.if_else(missing, None, cells) if missing.true_count else cells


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

    @classmethod
    def of(cls, cells: pa.Array) -> "Figures":
        others = characters(cells).translate(None, b"0123456789.,")
        if not others or len(others) == pc.starts_with(cells, "-").true_count:
            return cls(cells)
        if not others.isascii():
            full_width = pc.match_substring_regex(cells, "[！-～]")
            cells = pc.if_else(full_width, pc.utf8_normalize(cells, "NFKC"), cells)
            for lookalike, usual in _LOOKALIKES.items():
                cells = pc.replace_substring_regex(cells, lookalike, usual)
        parts = pc.extract_regex(cells, _FIGURE)
        sign, currency, minus, digits, unit, end = parts.flatten()
        marks = pc.binary_join_element_wise(sign, minus, end, "")
        negative = pc.is_in(marks, pa.array(["-", "()"]))
        signed = pc.or_(negative, pc.is_in(marks, pa.array(["", "+"])))
        units = pc.binary_join_element_wise(currency, unit, "")
        return cls(pc.if_else(signed, digits, None), units, np.asarray(negative))

    def mark(self) -> str | None:
        """The decimal mark that most cells allow and the other does not; None if no cell tells."""
        for digits in (self.digits[:50], self.digits):
            point, comma = (_valid(digits, mark).true_count for mark in ".,")
            if point != comma:
                return "." if point > comma else ","
        return None

    def ambiguous(self) -> int:
        """The position of the first cell like 1,234 or 1.234, or -1."""
        return pc.index(pc.match_substring_regex(self.digits, _EITHER_MARK), True).as_py()

    def values(self, mark: str) -> np.ndarray:
        """The numbers under this decimal mark, with NaN where a cell breaks its rules."""
        if self.units is None and _OTHER_MARK[mark].encode() not in characters(self.digits):
            validity, ends, text = self.digits.buffers()
            swapped = pa.py_buffer(text.to_pybytes().replace(b",", b"."))
            layout = (len(self.digits), ends, swapped, validity, -1, self.digits.offset)
            if (numbers := plain(pa.StringArray.from_buffers(*layout))) is not None:
                return numbers
        digits = pc.if_else(_valid(self.digits, mark), self.digits, None)
        for grouping in (_OTHER_MARK[mark], " ", "'"):
            if grouping.encode() in characters(digits):
                digits = pc.replace_substring(digits, grouping, "")
        if mark == ",":
            digits = pc.replace_substring(digits, ",", ".")
        numbers = pc.cast(digits, pa.float64()).to_numpy(zero_copy_only=False)
        return np.where(np.isinf(numbers), np.nan, np.where(self.negative, -numbers, numbers))


def _valid(digits: pa.Array, mark: str) -> pa.Array:
    group, point = f"[{_OTHER_MARK[mark]}' ]", re.escape(mark)
    indian = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}|" if mark == "." else ""
    whole = rf"(?:{indian}[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)"
    pattern = rf"^-?(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?$"
    return pc.match_substring_regex(digits, pattern)
