"""How cells are written: missing figures, status flags, signs, and the columns that describe them.

Words are in lower case. Patterns for column names are for `is_called`, which ignores letter case,
spaces and underscores.
"""

import re
from collections.abc import Collection


def _words(text: str) -> frozenset[str]:
    return frozenset(word.strip() for word in text.split("|"))


SPACES = " \t\r\n\v\f\u00a0\u2002\u2003\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"

# Missing, among figures or among labels.
NO_VALUE = _words("""
    | - | -- | --- | – | — | —— | － | ― | . | .. | ... | … | …… | ? | / | : | na | n/a | n.a. | n.a
    | nan | null | <na> | (na) | no data | not available | 缺失 | 暂无 | 无数据
    | #n/a | #div/0! | #value! | #ref! | #num! | #name? | #null!
""")
# Missing among figures. As labels, some of these say something.
NO_FIGURE = NO_VALUE | _words(r"""
    none | nil | missing | unknown | unavailable | nodata | no_data | no value | no figure | blank
    | (blank) | empty | not applicable | not reported | not recorded | not measured | not stated
    | not collected | not published | data not available | suppressed | confidential | withheld
    | n.d. | n.d | n/d | n. a. | n.r. | n/r | n.p. | n.s. | tbd | tba | \n | * | ** | *** | ****
    | ***** | .... | ---- | _ | ?? | · | k.a. | k. a. | keine daten | keine angabe | s/d | s.d.
    | sin datos | sin dato | no disponible | sem dados | non disponible | н/д | нет данных
    | 无 | 無 | 缺 | 缺测 | 空 | 不详 | 未知 | 未统计 | 暂无数据 | 無資料 | 欠測
    | 不明 | なし | 秘匿 | 없음 | . . . | s.o. | n.v. | n.c.
""")
# Letters with which agencies withhold a figure. They count only in a column of figures.
WITHHELD = _words("x | c | w | s | f | m | nd | nr | np | ns | ×") | {
    form for letter in "cdlnswxz" for form in (f"({letter})", f"[{letter}]")
}

# Labels among which NA is North America or Namibia, and labels among which it is not.
CONTINENTS = _words("""
    africa | asia | asia pacific | asia-pacific | europe | oceania | south america | latin america
    | emea | apac | latam | eu
""")
DOUBTFUL_LABELS = ("NA", "-", "--")  # often missing, but often a class
ANSWERS = _words("yes | no | y | n | t | f | true | false | male | female | low | high | pos | neg")
TRUTHS = {"true": "True", "false": "False"}  # spreadsheets save these in capitals

# Numbers that often stand for a missing figure. The other figures of a column decide if they do.
_NINES = [float("9" * whole + "." + "9" * part) for whole in range(2, 11) for part in range(4)]
MISSING_CODES = (
    *_NINES,
    *(-code for code in _NINES),
    *(-9.99, -9.999, -777.0, -888.0, -7777.0, -8888.0, 8888.0, -32767.0, -32768.0),
    *(-111111111.0 * digit for digit in (2, 3, 5, 6, 8)),  # the US Census Bureau's
    *(1e20, 1e30, -1e30, 9.96921e36, -3.4e38),
)

# A status after a figure: Eurostat's letters, a letter in brackets, or the mark of a footnote.
# A `b` that touches its figure may mean billions, so it is no flag.
FLAG = (
    r"(?: +(?:[bcdefimnprsuz]?[bcdefnprsuz]{1,2}|[AEFPR])| *(?:[eprEPR]|\*{1,3}|[†‡±]"
    r"|[(\[](?:[A-Za-z]{1,2}|est\.?|prov\.?)[)\]]))"
)
MARGIN = r" ?± ?[0-9.,]+ ?[a-f]{0,3}"  # of error, perhaps with the letters of a test
DITTO = ("〃", "同上", "ditto", "Ditto", '"', "″")
FLAGS_OF_NO_FIGURE = ("M", "L", "O")  # in a column of flags; the figure may be written as 0
CURRENCIES = "$€£¥￥₹₩"
# Ł and Ј have the byte of £ in other encodings. A file with no other accent cannot tell them apart.
LOOKALIKES = {"[−–]": "-", "[\u00a0\u2009\u202f]": " ", "’": "'", "^[ŁЈ]": "£"}

CODE_AND_LABEL = re.compile(r"([A-Z0-9_.-]+): (.+)")  # SDMX: "REF_AREA: Reference area"
VALUE = (
    "(obs|observation|data|fact|numeric)?values?|valeur|valor|valore|wert"
    "|数值|數值|值|指标值|数据|値"
)
INDICATOR = (
    "(indicator|series|variable|item|measure|metric|element|subject|parameter)s?(name)?"
    "|indicateur|indicador|指标|指標|指标名称|项目|項目"
)
ITEM = "items?|series"  # these may also name what is measured on, such as a product
UNIT = "units?(of)?(measure)?(name)?|uom|unité|unidad|einheit|单位|單位|计量单位"
MULTIPLIER = "unitmult(iplier)?|powercode|scalarfactor"
# Columns that describe figures: always; beside a column of values; there, if they hold flags.
ANNOTATION = "obs(flag|status|comment)|(conf|observation)status|flag(codes?|description)"
REMARKS = "(value)?(foot)?notes?|备注|lastupdated?|sourceyear"
STATUS = "flags?|status|symbol|qualifier"
CLOCK = "minute|min|second|hh|mm|dd"  # their leading zeros make no code
_FLAG_OF = re.compile(
    r"(?i)(.+?)[ _.]*\(?(?:flags?|status|footnotes?)\)?|(?:flag|status)[ _.]*(.+)|(.*\d{4})[FN]"
)


def flag_columns(names: Collection[str]) -> list[str]:
    """The columns that are named as the flags of another column.

    >>> flag_columns(["Y2010", "Y2010F", "2011F", "gdp", "gdp_flag", "holiday_flag"])
    ['Y2010F', 'gdp_flag']
    """
    found = filter(None, map(_FLAG_OF.fullmatch, names))
    return [match[0] for match in found if (match[1] or match[2] or match[3]) in names]
