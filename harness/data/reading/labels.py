"""Text cells: one spelling for each label, and the marks that stand for a missing one."""

import re
import unicodedata
from collections import Counter

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harness.data.columns import key
from harness.data.reading.numbers import NO_FIGURE

_SPACES = " \t\r\n\v\f\u00a0\u2002\u2003\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
_MEANINGFUL = {"none", "nil", "missing", "无", "無", "缺"}  # as labels, these say something
_CODES = {"na", "-", "/", "?", ".", ":"}  # and so do these, among other short codes
_MOST_LABELS = 5_000  # past this a column holds names or remarks, whose spelling is left alone


def trim(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim(cells, _SPACES)


def tidy(text: str) -> str:
    """Single spaces, and none inside Chinese words, which yearbooks pad to align them.

    >>> tidy(" 北  京"), tidy("Inner\\u00a0 Mongolia")
    ('北京', 'Inner Mongolia')
    """
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return re.sub(r"(?<=[一-鿿]) (?=[一-鿿])", "", text)


def as_labels(cells: pa.Array) -> tuple[pd.api.extensions.ExtensionArray, list[tuple[str, str]]]:
    """The column as text, and each rarer spelling that was merged into a commoner one."""
    coded = cells.dictionary_encode()
    if len(coded.dictionary) > _MOST_LABELS:
        missing = pc.is_in(pc.utf8_lower(cells), pa.array(NO_FIGURE - _MEANINGFUL))
        return pd.array(pc.if_else(missing, None, cells), "str"), []
    labels = [tidy(label) for label in coded.dictionary.to_pylist()]
    others = [label for label in labels if label.lower() not in NO_FIGURE]
    codes = all(len(label) <= 2 and label.isascii() and label.lower() != "no" for label in others)
    absent = NO_FIGURE - _MEANINGFUL
    if codes and others and (others == ["+"] or all(len(label) == 2 for label in others)):
        absent -= _CODES

    counts: Counter[str] = Counter()
    for item in pc.value_counts(coded.indices.drop_null()).to_pylist():
        counts[labels[item["values"]]] += item["counts"]
    commonest: dict[str, str] = {}
    chosen = {  # among short codes, letter case tells them apart: Aa is not aa
        label: commonest.setdefault(label if codes else _spelling(label), label)
        for label, _ in counts.most_common()
        if label.lower() not in absent
    }
    merged = [(label, usual) for label, usual in chosen.items() if label != usual]
    names = pa.array([chosen.get(label) for label in labels], pa.large_string())
    return pd.array(names.take(coded.indices), "str"), merged


def _spelling(label: str) -> str:
    """Spaces between digits are kept, since '1 23' is not '12 3'."""
    return key(re.sub(r"(?<=\d)[ _](?=\d)", "|", label))
