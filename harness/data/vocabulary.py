"""What columns and rows are commonly called, in English and Chinese tables."""

import re

from harness.data.columns import key, split_unit

YEAR = "year|yr|fiscalyear|calendaryear|年|年份|年度|jahr|année|annee|año|ano"
QUARTER = "(fiscal)?quarter|qtr|季度|季"
MONTH = "month|月|月份"
DATE = "date|datetime|timestamp|ds|日期|datum|fecha"
YEAR_OR_DATE = f"{YEAR}|{DATE}"
CALENDAR = f"{YEAR}|{QUARTER}|{MONTH}|{DATE}|yearmonth|年月|period|time|week|day|时间|時間|时期"
PERIOD = f"{CALENDAR}|t|step"
REGION = (
    "(region|province|state|country|city|county|district|prefecture|area|entity|geo|location)"
    "(name)?|地区|地區|省份|省|省市|省级|城市|市|区域|區域|国家|國家|县|区县|縣市"
)
INDICATOR = "(indicator|series|variable|item|measure|metric)s?(name)?|指标|指標|指标名称|项目|項目"
UNIT = "units?|单位|單位|计量单位"
TOTAL = "(grand|sub)?totals?:?|sum|合计|总计|合計|總計|小计"
AVERAGE = "average|mean|avg|平均|平均值|均值"
AGGREGATE = f"{TOTAL}|全国|全國|全省|national|world"
ROW_NUMBER = r"no\.?|nr|#|n|num|number|index|idx|row|rownames|obs|sample|run|case|record"

_CODE = re.compile(
    r"(?i:(^|[\W_])(id|code|uuid|fips|zip)|^(sample|row|record|case|serial)[\W_]*(no\.?|number))$"
    r"|[a-z](ID|Id|Code)$|(编号|编码|代码|序号|編號|代碼|序號)$"
)
_NAMELESS = re.compile(r"column \d+|Unnamed: \d+")


def is_called(name: str, words: str) -> bool:
    """Whether a name, without its unit, is one of these words.

    >>> is_called("Fiscal Year", YEAR), is_called("year_built", YEAR)
    (True, False)
    """
    return re.fullmatch(words, key(split_unit(name)[0])) is not None


def names_a_code(name: str) -> bool:
    return _CODE.search(name) is not None


def is_nameless(name: str) -> bool:
    """Whether this is a stand-in, ours or pandas', for an empty header cell."""
    return _NAMELESS.fullmatch(name) is not None
