"""The spellings of a period. Each becomes a unit and an ordinal: years and their parts count
from the year 0, days and seconds from 1970. A week's ordinal is the day of its Monday."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import date

import numpy as np

from harness.data.spellings.names import ERAS, MONTHS, NUMERALS
from harness.errors import InputError

Period = tuple[str, int]

PER_YEAR = {"year": 1, "half-year": 2, "quarter": 4, "month": 12}
DAY = 86_400  # seconds
_EPOCH = date(1970, 1, 1).toordinal()
_ERA = re.compile(rf"^({'|'.join(filter(None, ERAS))}|(?=1[0-4]\d年)) ?(\d{{1,3}}|元) ?(?=年)")

_YEAR = r"(?P<year>[12]\d{3})"
_SHORT_YEAR = r"'?(?P<year>[12]\d{3}|\d\d)"
_FISCAL = rf"fy ?{_SHORT_YEAR}"
_NAME = r"(?P<name>[^\W\d_]{2,12})\.?"
_GAP = r"[-/.:,_ ]{0,3}(?:de |of )?"
_TIME = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)? ?(?P<noon>[ap]m)?"
    r" ?(?:z|utc|gmt|(?P<zone>[+-]\d\d):?(?P<zone_minute>\d\d)?)?"
)
_CLOCK = r"(?:(?:t|,? )\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[+-][\d:]{2,5})?)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_TH = r"(?:st|nd|rd|th|er|\.?[ºo°]|e|\.)?"
_QUARTER = r"(?:q|t|k|qtr|quarter|quartal|kwartaal|kvartal|trim|trimestre|кв|квартал)\.?"
_HALF = r"(?:h|s|hy|hj|half|sem|semester|semestre|halbjahr)\.?"
# A part of a year, which may stand before or after the year.
_PARTS = (
    rf"{_QUARTER} ?0?(?P<quarter>[1-4])",
    rf"(?P<quarter>[1-4]|i{{1,3}}|iv){_TH} ?{_QUARTER}",
    r"第?(?P<quarter>[1-4一二三四]) ?(?:季度?|四半期|분기|/4)",
    rf"{_HALF} ?0?(?P<half>[12])",
    rf"(?P<half>[12]){_TH} ?{_HALF}",
    r"(?P<half>[上下])半?[年期]",
    r"(?:w|wk|week|kw|cw|semaine|semana|woche|v|u)\.? ?(?P<week>\d\d?)",
    r"第?(?P<week>\d\d?) ?[周週주]",
    r"(?P<quarter>jan-mar|apr-jun|jul-sep|oct-dec|1~3|4~6|7~9|10~12)(?:月期?)?",
    r"(?:m|mm|month|tháng) ?(?P<month>\d\d?)",
    r"(?P<month>\d\d?) ?(?:月份?|월)",
    _NAME,
)
_EITHER_ORDER = rf"{_WEEKDAY}(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.]{_SHORT_YEAR}{_CLOCK}"
_SPELLINGS = [
    re.compile(pattern)
    for pattern in (
        rf"(?:fy ?|cy ?|yr|y|x|year ?)?{_YEAR}(?:\.0+| ?年[度末底]?| ?년|jj00| \[yr\d+\])?",
        rf"{_YEAR}\. ?(?P<quarter>[1-4])/4",
        rf"{_YEAR} ?[-/.年년] ?(?P<month>\d\d?) ?[-/.月월] ?(?P<day>\d\d?) ?[日일.]?{_CLOCK}",
        rf"{_YEAR} ?[-/._:年] ?(?P<month>\d\d?)",
        rf"(?P<month>\d\d?)[-/.]{_YEAR}",
        rf"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?:(?P<day>\d\d){_CLOCK})?",
        _EITHER_ORDER,
        _FISCAL,
        rf"(?:fy ?)?{_YEAR}[-/]\d\d(?:\d\d)?{_GAP}{_PARTS[0]}",
        rf"{_PARTS[0]}{_GAP}(?:fy ?)?{_YEAR}[-/]\d\d(?:\d\d)?",
        *(rf"(?:{_YEAR}) ?[年년]?{_GAP}{part}" for part in _PARTS),
        *(rf"{part}{_GAP}(?:fy ?)?{_YEAR}" for part in _PARTS),
        *(rf"{_FISCAL}{_GAP}{part}" for part in _PARTS),
        *(rf"{part}(?:{_GAP}fy ?|[-/ ]|(?='))'?(?P<year>\d\d)" for part in _PARTS[:5]),
        r"(?P<quarter>[1-4])q(?P<year>\d\d)",
        r"(?P<half>[12])h(?P<year>\d\d)",
        r"(?P<year>\d\d)[- ]?(?:q(?P<quarter>[1-4])|h(?P<half>[12]))",
        rf"{_YEAR}[-/. ](?P<quarter>i{{1,3}}|iv)",
        rf"(?P<quarter>i{{1,3}}|iv)[-/. ]{_YEAR}",
        rf"{_NAME}{_GAP}{_SHORT_YEAR}",
        rf"{_WEEKDAY}(?P<day>\d\d?)(?:{_TH}(?![a-z]))?{_GAP}{_NAME}{_GAP}{_SHORT_YEAR}{_CLOCK}",
        rf"{_WEEKDAY}{_NAME}[- ](?P<day>\d\d?){_TH}[-, ]+{_YEAR}{_CLOCK}",
        rf"{_YEAR}[-/ ]{_NAME}[-/ ](?P<day>\d\d?){_CLOCK}",
    )
]
_PART_SPELLINGS = [re.compile(part) for part in _PARTS]
# After a period: a star, (p) for provisional, or a year's A for actual, E for estimate.
_MARK = re.compile(
    r"(?i)(?<=\d) ?(\*+|[(\[]?(?:[aefpr]|est|prov)\.?[)\]])$|(?<=^(?:19|20)\d\d)[aefp]$"
)
# Words before a period, and footnotes after it, that leave it the same period.
_ASIDE = re.compile(
    r"^(mid|end( of)?|as (at|of)|ye|w/[ec]|(year|quarter|week) (end|beginn|commenc)(ed|ing))[- ]"
    r"|(?<=\d)( ?[¹²³⁴-⁹]+\)?| ?\[(note )?\d\d?\]| \(?\d\)| ?г\.?)$"
)
_DECIMAL = re.compile(r"-?(\d{1,3}|\d{5})([.,]\d{1,3})?|\D*")
_SPLIT_YEAR = re.compile(r"(?i:[fsa]y ?)?([12]\d{3}) ?(?:[-/–_]|to) ?(\d\d|\d{4})(?:学?年度?)?")
_DAYS = re.compile(r"(\d{4}-\d\d-\d\d)/(\d{4}-\d\d-\d\d)")  # a week, as pandas writes it
_NUMBERED = re.compile(r"((?:1[89]|20)\d\d)([-/._: ]?(?:K?W|S)?)(\d{1,3})")
_SHORT_PAIR = re.compile(r"(?i:fy ?)?(\d\d?)([-/]?)(\d\d|[^\W\d]{3,})")
# Digits that are periods only if the whole column then runs evenly. Zeros in front may be lost.
_DIGIT_LAYOUTS = {
    "yymm": r"(?P<year>\d\d|[5-9])(?P<month>\d\d)",  # but 101, 102 are rooms or plots
    "yyww": r"(?P<year>\d\d|[5-9])(?P<week>\d\d)",
    "mmyyyy": rf"(?P<month>\d\d?){_YEAR}",
    "yymmdd": r"(?P<year>\d\d?)(?P<month>\d\d)(?P<day>\d\d)",
    "ddmmyy": r"(?P<day>\d\d?)(?P<month>\d\d)(?P<year>\d\d)",
    "mmddyy": r"(?P<month>\d\d?)(?P<day>\d\d)(?P<year>\d\d)",
    "ddmmyyyy": rf"(?P<day>\d\d?)(?P<month>\d\d){_YEAR}",
    "mmddyyyy": rf"(?P<month>\d\d?)(?P<day>\d\d){_YEAR}",
    "yyymm": r"(?P<taiwan>1[0-4]\d|[89]\d)[-/]?(?P<month>\d\d)",
    "yyyy00mmmm": rf"{_YEAR}00(?P<month>\d\d)(?P=month)",  # Japan's e-Stat
}
_LETTERS = {"half-year": "H", "quarter": "Q", "month": "M", "week": "W"}
_LATEST_START, _LATEST_END = 2035, 2049  # of a run of years that are written with two digits


def spelt(value: object) -> str:
    """A cell as text, a whole number without its point."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


def parse(text: str, day_first: bool = True, earliest: int = 1950) -> Period | None:
    """The period that a text names, if any. A year of two digits is not before `earliest`.

    >>> parse("2021年"), parse("3T 2021") == parse("2021年第三季度"), parse("2021-13")
    (('year', 2021), True, None)
    """
    return _period(_fields(text), day_first, earliest)


def is_period(text: str) -> bool:
    if _DECIMAL.fullmatch(text):  # most cells that are asked about, and no period
        return False
    fields = _fields(text)
    return bool(_period(fields, True) or _period(fields, False) or split_year(text))


def part_of_year(text: str) -> tuple[str, int] | None:
    """The month, quarter, half-year or week that a text names without a year.

    >>> part_of_year("janv."), part_of_year("T3"), part_of_year("7")
    (('month', 1), ('quarter', 3), None)
    """
    fields = _first_match(_PART_SPELLINGS, _plain(text))
    for field, unit in zip(("half", "quarter", "month", "week"), _LETTERS, strict=True):
        if 1 <= fields.get(field, 0) <= PER_YEAR.get(unit, 53):
            return unit, fields[field]
    return None


def of_part(year: int, unit: str, number: int) -> Period | None:
    """A year's month, quarter, half-year, week or day, by its number from 1. A 'US week' begins
    on Sunday, as in reports of diseases, and some other years have a 53rd."""
    if unit == "US week":
        fourths = (date(x, 1, 4).toordinal() for x in (year, year + 1))
        first, after = (day - day % 7 - _EPOCH for day in fourths)
        return ("day", sunday) if first <= (sunday := first + 7 * (number - 1)) < after else None
    if unit == "day":
        first, after = (date(x, 1, 1).toordinal() - _EPOCH for x in (year, year + 1))
        return ("day", first + number - 1) if 1 <= number <= after - first else None
    return _period({"year": year, unit.removesuffix("-year"): number}, True)


def time_of_day(text: str) -> int | None:
    """The seconds from midnight to the time with which a text ends, in UTC if it has a zone."""
    found = re.search(rf"(?<![\d:+-]){_TIME}$", _plain(text))
    if not found:
        return None
    hour = int(found["hour"])
    if found["noon"]:
        hour = hour % 12 + 12 * (found["noon"] == "pm")
    minutes = hour * 60 + int(found["minute"])
    if zone := found["zone"]:
        minutes -= int(zone) * 60 + int(zone[0] + (found["zone_minute"] or "0"))
    return minutes * 60 + int(found["second"] or 0)


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", _ASIDE.sub("", text.casefold())).replace("’", "'")
    text = _ERA.sub(lambda era: str(ERAS[era[1]] + int(era[2].replace("元", "1"))), text)
    return _MARK.sub("", text)


def _fields(text: str) -> dict[str, int]:
    if days := _DAYS.fullmatch(text):
        text = days[2]
    return _first_match(_SPELLINGS, _plain(text)) if len(text) < 50 else {}


def _first_match(spellings: Iterable[re.Pattern[str]], text: str) -> dict[str, int]:
    for spelling in spellings:
        if found := spelling.fullmatch(text):
            given = {field: x for field, x in found.groupdict().items() if x}
            word = given.pop("name", None)
            if word is None or word in MONTHS:
                fields = {field: NUMERALS.get(x) or int(x) for field, x in given.items()}
                return fields | {"month": MONTHS[word]} if word else fields
    return {}


def _period(fields: dict[str, int], day_first: bool, earliest: int = 1950) -> Period | None:
    if not fields:
        return None
    year = fields["year"]
    if year < 100:
        year = earliest + (year - earliest) % 100
    if "first" in fields:
        order = ("day", "month") if day_first else ("month", "day")
        fields = dict(zip(order, (fields["first"], fields["second"]), strict=True))
    try:
        if "week" in fields:
            return "week", date.fromisocalendar(year, fields["week"], 1).toordinal() - _EPOCH
        if "day" in fields:
            return "day", date(year, fields["month"], fields["day"]).toordinal() - _EPOCH
    except ValueError:  # no such week or day
        return None
    for field, unit in (("month", "month"), ("quarter", "quarter"), ("half", "half-year")):
        if field in fields:
            count = PER_YEAR[unit]
            return (unit, year * count + fields[field] - 1) if 1 <= fields[field] <= count else None
    return "year", year


def is_provisional(text: str) -> bool:
    """Whether a period carries a mark, other than that for actual or revised figures."""
    mark = _MARK.search(text)
    return mark is not None and mark[0].strip(" ()[]").lower() not in ("a", "r")


def has_either_order(text: str) -> bool:
    """Whether a date is written like 01/02/2024, which does not show which number is the day."""
    return re.fullmatch(_EITHER_ORDER, _plain(text)) is not None


def numbering(texts: Sequence[str], named: str | None = None) -> str:
    """What the last digits count in a column such as 202101, 2021-01 or 2021.1: a unit,
    'fraction' for 2021.25, 'hundredths' where 2021.1 is October, or a layout such as 'mm-yy'.
    `named` is the unit that the column's name gives.

    >>> numbering(["202112", "202113"]), numbering(["20214", "20221"]), numbering(["2021.25"] * 2)
    ('week', 'quarter', 'fraction')
    """
    if layout := _digit_layout(texts) or _short_numbering(texts, named):
        return layout
    if all(re.fullmatch(r"[12]\d{3}(\.\d+)?", text) for text in texts):
        twelfths = np.array(texts, float) % 1 * 12
        at_start, in_middle = np.abs(twelfths - twelfths.round()), np.abs(twelfths % 1 - 0.5)
        if twelfths.max() > 1.5 and min(at_start.max(), in_middle.max() * 0.6) < 0.061:
            return "fraction"
        if twelfths.max() < 1.5 and {".1", ".09"} <= {text[4:] for text in texts}:
            return "hundredths"
    found = [match for text in texts if (match := _NUMBERED.fullmatch(text))]
    if len(found) < len(texts) or re.search("(?<!K)W", texts[0]) or all(map(split_year, texts)):
        return "month"
    numbers, years = {int(x[3]) for x in found}, {x[1] for x in found}
    if all(len(x[3]) == 3 and not x[2] for x in found):
        return "day"
    if named in _LETTERS and (named == "month" or max(numbers) <= PER_YEAR.get(named, 53)):
        return named
    if found[0][2] == "." and max(numbers) <= 12:
        return "quarter" if {x[3] for x in found} == set("1234") else "month"
    if sum(12 < number <= 53 for number in numbers) > 1 or {12, 13} <= numbers:
        return "week"
    if len(years) > 1 and max(numbers) == 4 and (len(numbers) == 4 or len(texts[0]) == 5):
        return "quarter"
    return "half-year" if len(years) > 2 and numbers == {1, 2} else "month"


def _digit_layout(texts: Sequence[str]) -> str | None:
    """The layout in which digits run most evenly, as 2111, 2112, 2201 do in years and months."""
    if len(texts) < 8 or not all(re.fullmatch(r"\d{3,10}|\d{2,3}[-/]\d\d", x) for x in texts):
        return None
    digits = max(len(re.sub(r"\D", "", text)) for text in texts)
    if digits < 4 + (not texts[0].isdecimal()) or (digits > 4 and all(map(parse, texts))):
        return None

    def even_steps(ordinals: Iterable[int], most: float) -> int:
        steps = np.diff(sorted(set(ordinals)))
        usual = np.median(steps) if len(steps) else 0
        return int((np.abs(steps - usual) <= usual / 9).sum()) if usual <= most else 0

    scores = {}
    for layout in _DIGIT_LAYOUTS:
        if all(_period(_layout_fields(text, layout), True) for text in texts):
            found = list(filter(None, parse_all(texts, "day-first", layout)))
            most = {"month": 3, "week": 7, "day": 92}[found[0][0]]
            scores[layout] = even_steps((ordinal for _, ordinal in found), most)
    as_numbers = even_steps((int(re.sub(r"\D", "", text)) for text in texts), np.inf)
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and scores[best] > max(as_numbers, 0.7 * len(texts)) else None


def _short_numbering(texts: Sequence[str], named: str | None) -> str | None:
    """Years of two digits: beside the next year (21/22), or a month (21-Jul, 07/21 and 2107)."""
    found = [match for text in texts if (match := _SHORT_PAIR.fullmatch(text))]
    if len(found) < max(len(texts), 5):
        return None
    first, last = {int(x[1]) for x in found}, {_month_or_year(x[3]) for x in found}
    if all(x[2] and x[3] == f"{(int(x[1]) + 1) % 100:02}" for x in found):
        return "yy/yy"
    months = set(range(1, 13))
    if not all(x[2] for x in found):  # 2101 to 2112 may also be years
        return "yy-mm" if named == "month" and last == months else None
    if last == months and first != months and len(first) < 28:  # or else days, without a year
        return "yy-mm"
    is_dated = first == months and last != months and (len(last) < 28 or max(last) > 31)
    return "mm-yy" if is_dated and all(x[3].isdecimal() for x in found) else None


def _month_or_year(text: str) -> int:
    return int(text) if text.isdecimal() else MONTHS.get(text.casefold(), 0)


def _layout_fields(text: str, numbered: str) -> dict[str, int]:
    if numbered in _DIGIT_LAYOUTS:
        fields = _first_match([re.compile(_DIGIT_LAYOUTS[numbered])], text)
        return {"year": ERAS["民國"] + fields["taiwan"]} | fields if "taiwan" in fields else fields
    if not (found := _SHORT_PAIR.fullmatch(text)):
        return _fields(text)
    first, last = int(found[1]), _month_or_year(found[3])
    if numbered == "yy/yy":
        return {"year": first} if found[2] else _fields(text)
    return {"year": first, "month": last} if numbered == "yy-mm" else {"year": last, "month": first}


def parse_all(
    texts: Sequence[str], dates: str | None, numbered: str = "month", earliest: int | None = None
) -> list[Period | None]:
    """One column's periods, which share a `numbering`, a century and an order of day and month."""
    years = [split_year(text) for text in texts]
    if numbered == "month" and all(years) and (len(texts) > 1 or not parse(texts[0])):
        return years
    is_short = "yy" in numbered
    fields = [(is_short and _layout_fields(text, numbered)) or _fields(text) for text in texts]
    earliest = earliest or first_year({x["year"] for x in fields if x.get("year", 100) < 100})
    first = [_period(x, dates != "month-first", earliest) for x in fields]
    if numbered != "month" and not is_short:
        return [_numbered(text, numbered, x) for text, x in zip(texts, first, strict=True)]
    if dates or not any("first" in x for x in fields):
        return first
    second = [_period(x, False, earliest) for x in fields]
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


def _numbered(text: str, numbered: str, otherwise: Period | None) -> Period | None:
    if numbered in ("fraction", "hundredths"):
        if not re.fullmatch(r"[12]\d{3}(\.\d+)?", text):
            return otherwise
        if numbered == "fraction":
            return "month", int(float(text) * 12 + 0.1)
        return of_part(int(text[:4]), "month", round(float(text) % 1 * 100))
    found = _NUMBERED.fullmatch(text)
    return of_part(int(found[1]), numbered, int(found[3])) if found else otherwise


def first_year(short_years: Iterable[int]) -> int:
    """The year in which years of two digits begin, if they are to make one unbroken run.

    >>> first_year([48, 55]), first_year([98, 99, 0, 1]), first_year([21, 22])
    (1948, 1998, 2021)
    """
    years = np.array(sorted(short_years) or [50])
    gaps = np.diff(years, prepend=years[-1] - 100)
    first, length = 2000 + int(years[gaps.argmax()]), 100 - int(gaps.max())
    return first - 100 * (first > _LATEST_START or first + length > _LATEST_END)


def split_year(text: str) -> Period | None:
    """A fiscal year such as 2020/21, named by the year in which it starts."""
    found = _SPLIT_YEAR.fullmatch(text)
    return ("year", int(found[1])) if found and str(int(found[1]) + 1).endswith(found[2]) else None


def name(period: Period) -> str:
    """The standard spelling.

    >>> name(("quarter", 2021 * 4 + 2)), name(("day", 0)), name(("second", 60))
    ('2021Q3', '1970-01-01', '1970-01-01 00:01:00')
    """
    unit, ordinal = period
    if unit in ("quarter", "half-year"):
        return f"{ordinal // PER_YEAR[unit]}{_LETTERS[unit]}{ordinal % PER_YEAR[unit] + 1}"
    if unit == "month":
        return f"{ordinal // 12}-{ordinal % 12 + 1:02}"
    if unit == "second":
        return str(np.datetime64(ordinal, "s")).replace("T", " ")
    return str(np.datetime64(ordinal, "D")) if unit in ("day", "week") else str(ordinal)


def position(label: object) -> float:
    """A standard label as a number that follows the calendar, for the axis of a chart."""
    text = spelt(label)
    unit, ordinal = parse(text) or ("step", int(text))
    return ordinal + (time_of_day(text) or 0) / DAY if unit == "day" else float(ordinal)


def months_of(days: Iterable[int] | np.ndarray) -> np.ndarray:
    """The month in which each day falls."""
    return np.asarray(days).astype("datetime64[D]").astype("datetime64[M]").astype(int) + 1970 * 12


def heading(cells: list[str]) -> str | None:
    """'year' or 'period', as a name for a column of these cells; None unless all are periods."""
    if not all(map(is_period, cells)):
        return None
    digits = (int(cell[-4:]) for cell in cells if re.fullmatch(r"[xXyY]?\d{4}", cell))
    if any(not 1800 <= year <= 2100 for year in digits):
        return None
    return "year" if (parse(cells[0]) or ("",))[0] == "year" else "period"
