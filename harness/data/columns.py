"""Names of columns and regions as people type them: in any letter case, loosely spaced, without
the unit, and with or without a rank (北京, 北京市, Beijing)."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from harness.errors import InputError, unknown

_UNIT = re.compile(r"(.+?)\s*[(\[（【]([^()（）]*)[)\]）】]")
_PADDING = re.compile(r"(?<=[一-鿿]) (?=[一-鿿])")
_PROVINCES = (
    "北京 beijing 天津 tianjin 河北 hebei 山西 shanxi 内蒙古 innermongolia 辽宁 liaoning "
    "吉林 jilin 黑龙江 heilongjiang 上海 shanghai 江苏 jiangsu 浙江 zhejiang 安徽 anhui "
    "福建 fujian 江西 jiangxi 山东 shandong 河南 henan 湖北 hubei 湖南 hunan 广东 guangdong "
    "广西 guangxi 海南 hainan 重庆 chongqing 四川 sichuan 贵州 guizhou 云南 yunnan 西藏 tibet "
    "陕西 shaanxi 甘肃 gansu 青海 qinghai 宁夏 ningxia 新疆 xinjiang"
)
_ENGLISH = dict(re.findall(r"(\S+) (\S+)", _PROVINCES))
_RANK = re.compile("(省|市|(壮族|回族|维吾尔)?自治区)$")


def key(name: object) -> str:
    """What two spellings of one name have in common.

    >>> key(" GDP （亿元）") == key("gdp(亿元)")
    True
    """
    return "".join(unicodedata.normalize("NFKC", str(name)).replace("_", "").split()).casefold()


def tidy(text: str) -> str:
    """Single spaces, and none inside Chinese words, which yearbooks pad to align them.

    >>> tidy(" 北  京"), tidy("Inner\\u00a0 Mongolia")
    ('北京', 'Inner Mongolia')
    """
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return text if text.isascii() or " " not in text else _PADDING.sub("", text)


def split_unit(name: str) -> tuple[str, str]:
    """A name and the unit in brackets at its end, if any.

    >>> split_unit("GDP (亿元)")
    ('GDP', '亿元')
    """
    found = _UNIT.fullmatch(name)
    return (found[1], found[2].strip()) if found else (name, "")


def is_percent(unit: str) -> bool:
    return re.match("%|percent|百分比", key(unit)) is not None


def matches(name: str, columns: Iterable[str]) -> list[str]:
    """The columns that a name can mean, at the strictest level at which it means any."""
    names, wanted = list(columns), key(name)
    return (
        [column for column in names if column == name]
        or [column for column in names if key(column) == wanted]
        or [column for column in names if key(split_unit(str(column))[0]) == wanted]
    )


def alike(name: str, columns: Iterable[str]) -> list[str]:
    """As `matches`, for two tables: either may be the one that leaves the unit off."""
    names = list(columns)
    bare = key(split_unit(name)[0])
    return matches(name, names) or [column for column in names if key(column) == bare]


def find(name: str, columns: Iterable[str], kind: str = "column") -> str:
    """The one column that a name means.

    >>> find("gdp", ["year", "GDP(亿元)"])
    'GDP(亿元)'
    """
    names = list(columns)
    found = matches(name, names)
    if len(found) > 1:
        raise InputError(f"{name!r} could be {' or '.join(map(repr, found))}. Give the full name.")
    if found:
        return found[0]
    begun = [column for column in names if key(name) and key(column).startswith(key(name))]
    if begun:
        hint = " or ".join(map(repr, begun[:3]))
        raise InputError(f"Unknown {kind} {name!r}. Did you mean {hint}?")
    raise unknown(kind, name, names)


def find_all(items: Iterable[str], columns: Iterable[str]) -> list[str]:
    """The columns in comma-joined lists, where a name may itself hold commas.

    >>> find_all(["产量,万吨,gdp"], ["GDP", "产量,万吨"])
    ['产量,万吨', 'GDP']
    """
    names, found = list(columns), []
    longest = 1 + max((key(name).count(",") for name in names), default=0)
    for item in items:
        parts = [item] if item in names else re.split("[,，]", item)
        while parts:
            lengths = range(min(longest, len(parts)), 0, -1)
            taken = next((n for n in lengths if matches(",".join(parts[:n]), names)), 1)
            name, parts = ",".join(parts[:taken]), parts[taken:]
            if name.strip():
                found.append(find(name.strip(), names))
    return list(dict.fromkeys(found))


def mentioned(items: Iterable[str], columns: Iterable[str]) -> list[str]:
    """As `find_all`, but a name that means no column is passed over.

    >>> mentioned(["sex,age,产量,万吨"], ["Sex", "year", "产量,万吨"])
    ['Sex', '产量,万吨']
    """
    lists = [f",{key(item)}," for item in items if item]
    return [
        name
        for name in columns
        if any(f",{key(form)}," in text for text in lists for form in (name, split_unit(name)[0]))
    ]


def listed(names: Iterable[object], most: int = 40) -> str:
    """Names for a message, cut short where there are many."""
    shown = [str(name) for name in names]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def check_distinct(names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}. Give each a name of its own.")


def region_key(name: str) -> str:
    """What two names of one region have in common.

    >>> region_key("广西壮族自治区") == region_key("广 西") == region_key("Guangxi")
    True
    """
    if name.isdigit():
        return name.lstrip("0")  # a spreadsheet drops the zeros in front of a code
    return _ENGLISH.get(_RANK.sub("", key(name)), key(name))


def is_province(name: str) -> bool:
    return region_key(name) in _ENGLISH.values()
