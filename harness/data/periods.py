"""The spellings of a period. Each becomes a unit and an ordinal: years, quarters and months
count from the year 0, days from 1970."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import date

import numpy as np

from harness.errors import InputError

PER_YEAR = {"year": 1, "quarter": 4, "month": 12}
_EPOCH = date(1970, 1, 1).toordinal()
_MONTHS = "january february march april may june july august september october november december"
_WORDS = {
    word: number
    for number, month in enumerate(_MONTHS.split(), 1)
    for word in (month, month[:3], month[:4])
} | {word: number for number, word in enumerate("一二三四", 1)}

_YEAR = r"(?P<year>[12]\d{3})"
_SHORT_YEAR = r"(?P<year>[12]\d{3}|\d\d)"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_CLOCK = r"(?:[t ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m|z|utc|[+-]\d\d:?\d\d)?)?"
_SPELLINGS = [
    re.compile(pattern)
    for pattern in (
        rf"(?:fy ?|yr)?{_YEAR}(?:\.0+| ?年[度末底]?| \[yr\d+\])?",
        rf"{_YEAR} ?[-/.年] ?(?P<month>\d\d?) ?[-/.月] ?(?P<day>\d\d?) ?日?{_CLOCK}",
        rf"{_YEAR} ?[-/.:年]? ?q(?P<quarter>[1-4])",
        rf"{_YEAR} ?年? ?第?(?P<quarter>[1-4一二三四]) ?季度?",
        rf"q(?P<quarter>[1-4])[-/ ]?{_YEAR}",
        rf"(?P<quarter>[1-4])q[- ]?{_YEAR}",
        rf"q(?P<quarter>[1-4])[-/ ]?fy ?{_SHORT_YEAR}",
        rf"fy ?{_SHORT_YEAR}(?:[-/ ]?q(?P<quarter>[1-4]))?",
        rf"{_YEAR} ?(?:[-/.年]|-?m) ?(?P<month>\d\d?) ?(?:月份?)?",
        rf"(?P<month>\d\d?)[-/.]{_YEAR}",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)?",
        rf"{_YEAR}-?w(?P<week>\d\d?)",
        rf"{_YEAR}[- ]{_NAME}",
        rf"{_NAME}[-/, ]*{_SHORT_YEAR}",
        rf"(?P<day>\d\d?)[-. ]+{_NAME}[-, ]+{_SHORT_YEAR}{_CLOCK}",
        rf"{_NAME} (?P<day>\d\d?),? {_YEAR}{_CLOCK}",
        rf"(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.]{_SHORT_YEAR}{_CLOCK}",
    )
]
# After a period: a footnote's star, (p) for provisional, or a year's A for actual, E for estimate.
_MARK = re.compile(r"(?i)(?<=\d) ?(\*+|\((?:[aefpr]|est|prov)\.?\))$|(?<=^(?:19|20)\d\d)[aefp]$")
_DECIMAL = re.compile(r"-?(\d{1,3}|\d{5})([.,]\d{1,3})?|\D*")
_SPLIT_YEAR = re.compile(r"(?:FY ?)?([12]\d{3})[-/–](\d\d|\d{4})")

Period = tuple[str, int]


def spelt(value: object) -> str:
    """A cell as text, a whole number without its point."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


def parse(text: str, day_first: bool = True) -> Period | None:
    """The period that a text names, if any.

    >>> parse("2021年"), parse("Q3 2021") == parse("2021年第三季度"), parse("2021-13")
    (('year', 2021), True, None)
    """
    text = _MARK.sub("", unicodedata.normalize("NFKC", text).casefold())
    found = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if found is None:
        return None
    try:
        parts = {name: _WORDS.get(x) or int(x) for name, x in found.groupdict().items() if x}
        return _period(parts, day_first)
    except ValueError:  # no such month or day
        return None


def _period(parts: dict[str, int], day_first: bool) -> Period:
    year = parts["year"]
    if year < 100:
        year += 1900 if year >= 50 else 2000
    if "first" in parts:
        order = ("day", "month") if day_first else ("month", "day")
        parts |= dict(zip(order, (parts["first"], parts["second"]), strict=True))
    if "week" in parts:
        return "day", date.fromisocalendar(year, parts["week"], 1).toordinal() - _EPOCH
    if "day" in parts:
        return "day", date(year, parts["month"], parts["day"]).toordinal() - _EPOCH
    if "month" in parts:
        return "month", year * 12 + date(year, parts["month"], 1).month - 1
    if "quarter" in parts:
        return "quarter", year * 4 + parts["quarter"] - 1
    return "year", year


def is_provisional(text: str) -> bool:
    """Whether a period carries a mark, other than that for actual or revised figures."""
    mark = _MARK.search(text)
    return mark is not None and mark[0].strip(" ()").lower() not in ("a", "r")


def is_period(text: str) -> bool:
    if _DECIMAL.fullmatch(text):  # most cells that are asked about, and no period
        return False
    return bool(parse(text) or parse(text, day_first=False) or _split_year(text))


def parse_all(texts: Sequence[str], dates: str | None) -> list[Period | None]:
    """One column's periods, in which the order of day and month is the same throughout."""
    years = [_split_year(text) for text in texts]
    if all(years) and (len(texts) > 1 or not parse(texts[0])):
        return years
    first = [parse(text, dates != "month-first") for text in texts]
    if dates or not any(_SPELLINGS[-1].fullmatch(text.casefold()) for text in texts):
        return first
    second = [parse(text, day_first=False) for text in texts]
    if first == second or None in first or None in second:
        return min(first, second, key=lambda periods: periods.count(None))
    # Firsts of months over several years could not be early January alone, year after year.
    monthly = [
        periods
        for periods in (first, second)
        if all(period and name(period).endswith("-01") for period in periods)
    ]
    if monthly and len({name(period)[:4] for period in first if period}) > 1:
        return monthly[0]
    text, one, other = next(x for x in zip(texts, first, second, strict=True) if x[1] != x[2])
    assert one and other
    raise InputError(
        f"The date {text!r} could be {name(one)} or {name(other)}. "
        "Add --dates day-first or --dates month-first."
    )


def _split_year(text: str) -> Period | None:
    """A fiscal year such as 2020/21, named by the year in which it starts."""
    found = _SPLIT_YEAR.fullmatch(text)
    return ("year", int(found[1])) if found and str(int(found[1]) + 1).endswith(found[2]) else None


def name(period: Period) -> str:
    """The standard spelling.

    >>> name(("quarter", 2021 * 4 + 2)), name(("day", 0))
    ('2021Q3', '1970-01-01')
    """
    unit, ordinal = period
    if unit == "quarter":
        return f"{ordinal // 4}Q{ordinal % 4 + 1}"
    if unit == "month":
        return f"{ordinal // 12}-{ordinal % 12 + 1:02}"
    return str(np.datetime64(ordinal, "D")) if unit == "day" else str(ordinal)


def months_of(days: Iterable[int] | np.ndarray) -> np.ndarray:
    """The month in which each day falls."""
    return np.asarray(days).astype("datetime64[D]").astype("datetime64[M]").astype(int) + 1970 * 12


def heading(cells: list[str]) -> str | None:
    """'year' or 'period', as a name for a column of these cells; None unless all are periods."""
    if not all(map(is_period, cells)):
        return None
    if any(cell.isdigit() and len(cell) == 4 and not 1800 <= int(cell) <= 2100 for cell in cells):
        return None
    return "year" if (parse(cells[0]) or ("",))[0] == "year" else "period"
