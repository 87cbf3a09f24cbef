"""Text cells: one spelling for each label, and the marks that stand for a missing one."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harness.data.reading.numbers import NO_FIGURE, characters

_SPACES = " \t\r\n\v\f\u00a0\u2002\u2003\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
_MEANINGFUL = {"none", "nil", "missing", "无", "無", "缺"}  # as labels, these say something
_CODES = {"na", "-", "/", "?", ".", ":"}  # and so do these, among other short codes
_TRUTHS = {"true": "True", "false": "False"}  # spreadsheets save these in capitals
_PADDING = re.compile(r"(?<=[一-鿿]) (?=[一-鿿])")
_MOST_LABELS = 5_000  # past this a column holds names or remarks, whose spelling is left alone


def trim(cells: pa.Array) -> pa.Array:
    codes = np.frombuffer(characters(cells), np.int8)  # signed, so that non-ASCII bytes are low
    return pc.utf8_trim(cells, _SPACES) if codes.min(initial=127) <= ord(" ") else cells


def tidy(text: str) -> str:
    """Single spaces, and none inside Chinese words, which yearbooks pad to align them.

    >>> tidy(" 北  京"), tidy("Inner\\u00a0 Mongolia")
    ('北京', 'Inner Mongolia')
    """
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return text if text.isascii() or " " not in text else _PADDING.sub("", text)


def as_labels(cells: pa.Array) -> tuple[pd.api.extensions.ExtensionArray, list[tuple[str, str]]]:
    """The column as text, and each rarer spelling that was merged into a commoner one."""
    coded = cells.dictionary_encode()
    if len(coded.dictionary) > _MOST_LABELS:
        missing = pc.is_in(pc.utf8_lower(cells), pa.array(NO_FIGURE - _MEANINGFUL))
        return pd.array(pc.if_else(missing, None, cells), "str"), []
    labels = [_TRUTHS.get(x.lower()) or tidy(x) for x in coded.dictionary.to_pylist()]
    others = {label for label in labels if label.lower() not in NO_FIGURE}
    absent = NO_FIGURE - _MEANINGFUL
    if others == {"+"} or (others and all(re.fullmatch("[A-Z]{2}", x) for x in others)):
        absent -= _CODES
    # Among short codes, letter case tells them apart: Aa is not aa.
    codes = all(len(x) <= 2 and x.isascii() and x.lower() != "no" for x in others)

    commonest: dict[str, str] = {}
    chosen: list[str | None] = [None] * len(labels)
    for at in np.argsort(-np.bincount(coded.indices), kind="stable").tolist():
        if (label := labels[at]).lower() not in absent:
            chosen[at] = commonest.setdefault(label if codes else _spelling(label), label)
    merged = [(x, usual) for x, usual in zip(labels, chosen, strict=True) if usual and x != usual]
    return pd.array(pa.array(chosen, pa.large_string()).take(coded.indices), "str"), merged


def _spelling(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold()
