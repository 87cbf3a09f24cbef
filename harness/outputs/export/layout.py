"""How a table fits a printed page: columns wrap, and a wide table is cut into parts.

The type is never made smaller. Lengths are in ems, which are heights of the type.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from harness.outputs.tables import DisplayTable

PADDING = 0.9  # between columns
LONGEST_WORD = 10.0  # a longer one may break anywhere
SHORT_HEADING = 4.5  # stays on one line, as four Chinese characters should
COMFORTABLE = 13.0  # a column of text wraps to this width before the table is cut
_WORDS = re.compile(r"（?[\u2e80-\uffef][，。、；：）]*|[^\s_/+\u2e80-\uffef]+[_/+]*\s*|.")
_NAME = re.compile(r"\w+", re.ASCII)  # Word does not break a line at an underscore
_ONE_DIGIT = str.maketrans("123456789", "0" * 9)  # they all have one width
# A little over the widths of Computer Modern, which is wider than Times
_WIDTHS = {
    **dict.fromkeys(" .,:;!'|[]ilj", 0.32),
    **dict.fromkeys("()-frstI", 0.41),
    **dict.fromkeys("0123456789–/aceogz", 0.52),
    **dict.fromkeys("%mwMW@#&—", 1.05),
}


@dataclass(frozen=True)
class Part:
    """Some of a table's columns. Each part repeats those that identify a row."""

    head: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    widths: list[float]

    @property
    def width(self) -> float:
        return sum(self.widths) + PADDING * len(self.widths)

    @property
    def lines(self) -> int:
        """How tall it is, at most."""
        return sum(
            max(len(wrapped(cell, room)) for cell, room in zip(row, self.widths, strict=True))
            for row in [self.head, *self.rows]
        )


def width(text: str) -> float:
    return sum(map(_character_width, text))


@cache
def _character_width(character: str) -> float:
    if character in _WIDTHS:
        return _WIDTHS[character]
    if character.isascii():
        return 0.58 if character.islower() else 0.82
    return 0.7 if unicodedata.category(character) in ("Ll", "No") else 1.1


def words(text: str) -> list[str]:
    """The pieces between which a line may break.

    >>> words("raw_coal 产量")
    ['raw_', 'coal ', '产', '量']
    """
    found = _WORDS.findall(text)
    return [part for word in found for part in ([word] if _fits(word, LONGEST_WORD) else word)]


def _fits(text: str, room: float) -> bool:
    return width(text.rstrip()) <= room + 1e-6


def wrapped(text: str, room: float) -> list[str]:
    if _fits(text, room):
        return [text]
    lines = [""]
    for word in words(text):
        if lines[-1] and not _fits(lines[-1] + word, room):
            lines.append("")
        lines[-1] += word
    return [line.rstrip() for line in lines]


def parts(table: DisplayTable, room: float, slack: float = 1) -> list[Part]:
    """The table in as few parts as fit, with about the same number of columns in each.

    No word or number breaks, even in a font that is `slack` times as wide as we expect.
    """
    heads, columns = list(table.text.columns), table.text.to_numpy().T.tolist()
    needs = (_needs(*each, slack) for each in zip(heads, columns, table.numeric, strict=True))
    least, liked, *_ = steps = list(zip(*needs, strict=True))

    def total(places: list[int], widths: tuple[float, ...]) -> float:
        return sum(widths[place] + PADDING for place in places)

    keys, rest = list(range(len(heads)))[: table.keys], list(range(table.keys, len(heads)))
    while keys and total(keys + sorted(rest, key=least.__getitem__)[-1:], least) > room:
        rest.insert(0, keys.pop())  # too wide to repeat

    def packed(most_columns: int) -> list[list[int]]:
        groups: list[list[int]] = [[]]
        for place in rest:
            full = (
                len(groups[-1]) == most_columns or total([*keys, *groups[-1], place], liked) > room
            )
            if groups[-1] and full:
                groups.append([])
            groups[-1].append(place)
        return groups

    fewest = len(packed(len(rest)))
    even = (groups for count in range(len(heads) + 1) if len(groups := packed(count + 1)) == fewest)
    found = []
    for places in (keys + group for group in next(even)):
        too_wide = (pair for pair in pairwise(steps) if total(places, pair[1]) > room)
        low, high = next(too_wide, steps[-2:])
        wanted = total(places, high) - total(places, low)
        share = min(1, (room - total(places, low)) / wanted) if wanted else 0
        found.append(
            Part(
                head=[heads[place] for place in places],
                rows=[list(row) for row in zip(*(columns[place] for place in places), strict=True)],
                numeric=[table.numeric[place] for place in places],
                widths=[low[place] + share * (high[place] - low[place]) for place in places],
            )
        )
    return found


def _needs(head: str, cells: list[str], numeric: bool, slack: float) -> tuple[float, ...]:
    """A column's widths: the least, one that reads well, one for whole cells, and the most."""
    texts = {text.translate(_ONE_DIGIT) for text in cells}
    longest = max(map(width, texts), default=0)
    pieces = (word.rstrip() for text in {head, *texts} for word in words(text))
    names = (min(width(name), COMFORTABLE) for text in texts for name in _NAME.findall(text))
    least = slack * max([1, *map(width, pieces), *names])
    wrap_at = 1.5 * COMFORTABLE if numeric else COMFORTABLE
    heading = width(head) if width(head) < SHORT_HEADING else width(head) / 2.4
    liked = max(least, min(longest, wrap_at), min(heading, COMFORTABLE))
    whole = max(liked, slack * longest)
    return least, liked, whole, max(whole, slack * width(head))
