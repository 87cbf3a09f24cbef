"""What columns, rows, months and eras are commonly called. Each text is a pattern for a whole
name, in lower case and without spaces or underscores."""

import re

from harness.data.columns import key, split_unit

FISCAL_YEAR = "(fiscal|financial|fin|budget|school|academic|water|crop|tax)(year|yr)|fy|财年|財年"
YEAR = (
    f"{FISCAL_YEAR}|years?|yr|yyyy|(calendar|iso|epi|mmwr|ref|reference|report(ing)?)year|"
    "年|年份|年度|年別|年次|연도|년도|년|jahr|année|annee|año|ano|anio|anno|jaar|år|vuosi|rok|év|год|рік|"
    "yıl|yil|tahun|năm|ปี|سال|السنة|سنة|वर्ष|έτος|ejercicio|exercice"
)
HALF = "half(-?year)?|semester|semestre|halbjahr|halfjaar|半年|半期|полугодие"
QUARTER = (
    "(fiscal|calendar)?(quarter|qtr)|季度|季|四半期|분기|trimestre|quartal|kwartaal|kvartal|"
    "kwartał|квартал|triwulan|çeyrek|quý"
)
MONTH = (
    "(fiscal|calendar)?(month|mnth|mth)(name|no|num|number|ofyear)?|月|月份|月度|월|monat|mois|mes|"
    "mês|mese|maand|månad|måned|kuukausi|miesiąc|měsíc|месяц|bulan|tháng|เดือน|الشهر"
)
WEEK = (
    "(iso|epi|mmwr|calendar|fiscal)?(week|wk)(no|num|number|ofyear)?|周|週|周次|주|주차|woche|"
    "kalenderwoche|semaine|semana|settimana|vecka|uge|tydzień|неделя|minggu|hafta|tuần"
)
DAY = "day(ofmonth|ofyear)?|doy|julianday|日|일|tag|jour|día|dia|giorno|dag|dzień|день|hari|gün"
WEEKDAY = "weekday|dayofweek|dayname|dow|星期|曜日|wochentag"
HOUR = "hour(ofday)?|hr|小时|时|時|stunde|heure|hora|ora|uur|час"
DATE = (
    "date|datetime|timestamp|ds|日期|日付|年月日|날짜|일자|datum|fecha|dato|дата|tarih|"
    "tanggal|ngày|วันที่|التاريخ|week(end|start|beginn|commenc)(ing)?"
)
TIME = "time|时间|時間|시간|zeit|temps|tiempo|tempo|tijd|tid|время"
YEAR_OR_DATE = f"{YEAR}|{DATE}"
PARTS = {"month": MONTH, "week": WEEK, "quarter": QUARTER, "half-year": HALF, "day": DAY}
SHORT_PARTS = {"month": "m|mm|mo|mon", "week": "ww?", "quarter": "q", "day": "d|dd|dy"}  # by a year
PART_OF_YEAR = "|".join((*PARTS.values(), WEEKDAY, HOUR))
CALENDAR = (
    f"{YEAR_OR_DATE}|{'|'.join(PARTS.values())}|{TIME}|year[-/]?(month|quarter|week)|"
    "(yy)?yy-?(mm|ww|q)|年月|(time|ref|reference|report(ing)?)?period|refdate|p[eé]r[ií]od[eo]|"
    "zeitraum|период|dönem|时期|時期|期间|期間|시점|기간"
)
PERIOD = f"{CALENDAR}|t|step|time(step|index|idx|point)|wave|期"
REGION = (
    "(region|province|state|country|city|county|district|prefecture|(ref)?area|entity|geo|location)"
    "(name)?|地区|地區|省份|省|省市|省级|城市|市|区域|區域|国家|國家|县|区县|縣市"
)
SERIES = f"{REGION}|(store|shop|site|station|branch|plant|firm|company|product|series|unique)(id)?"
TOTAL = "(grand|sub)?totals?:?|sum|合计|总计|合計|總計|小计"
AVERAGE = "average|mean|avg|平均|平均值|均值"
STATISTIC = (
    r"s\.?[de]\.?m?|rsd|cv|std\.?(dev)?|stdev|standarddeviation|median|m(in|ax)(imum)?|n|count|"
    "标准差|最[大小]值"
)
WHOLE_YEAR = f"{TOTAL}|{AVERAGE}|annual(total|average|mean)?|year|m13|q0?5|全年|年计|年計"
AGGREGATE = f"{TOTAL}|全国|全國|全省|national|world"
SERIAL_NUMBER = r"no\.?|nr|#|num|number|run|case|record"
ROW_NUMBER = f"{SERIAL_NUMBER}|n|index|idx|row|rownames|obs|sample"
REPLICATE = (
    r"(rep|repl|replicate|replication|repeat|repetition|répétition|repetición|réplica|wiederholung)"
    r"\.?(no\.?|nr|number|id|#)?|重复|重複|平行|平行样|反復|반복"
)
DESCRIPTION = (  # rows between a series' name and its figures
    "(pre)?units?|(series|source|data)(dataset)?(id|type|start|end)?|cdid|idbank|frequency|"
    "(next)?release(date)?|(important)?notes|lastupdated?|dernièremiseàjour"
)
SAMPLE = (
    "(sample|specimen|subject|subj|patient|participant|individual|person|respondent|animal|mouse|"
    "batch|lot|probe|proband|échantillon|echantillon|muestra|amostra|campione|paciente|sujeto|"
    "образец|样品|样本|试样|试件|樣品|樣本|試料|検体|患者|受试者|시료)"
    r"[-.]?(id|no\.?|nr|num|number|#|code|name|label|编号|編號|号|名称|名|番号)?|id|编号|編號"
)
# Single words of a longer name, for `mentions`.
WHEN = f"{YEAR}|{MONTH}|{QUARTER}|{WEEK}|date|datetime|timestamp|period|fecha|datum"
FACT_DATE = (  # when something was made or recorded, which does not order what is predicted
    "birth|born|dob|built|build|construction|constructed|renovated|remod|remodel(l?ed)?|blt|"
    "founded|established|model|manufactured?|vintage|hired?|joined|graduation|"
    "publication|published|submit(ted)?|submission|entered|updated?|modified|expiry|"
    "analysis|analy[sz]ed|出生|建成|成立"
)
CITATION = (
    "refs?|references?|cite|citation|source|study|paper|authors?|literature|standard|文献|来源"
)
EARLIER = r"lag(ged)?\d*|prev(ious)?|prior|last|past|baseline|initial|pre|before|上年|上期|滞后"

# Each month in English, German, French, Spanish, Portuguese, Italian, Dutch, Russian, Turkish,
# Indonesian, Polish and Chinese. A name may be cut short, down to three letters.
_MONTH_NAMES = (
    "january januar jänner janvier enero janeiro gennaio januari январь января ocak styczeń 一月",
    "february februar février fevrier febrero fevereiro febbraio februari февраль февраля şubat "
    "luty 二月",
    "march märz maerz mrz mars marzo março maart mrt март марта mart maret marzec 三月",
    "april avril abril aprile апрель апреля nisan kwiecień 四月",
    "may mai mayo maio maggio mei май мая mayıs maj 五月",
    "june juni juin junio junho giugno июнь июня haziran czerwiec 六月",
    "july juli juillet julio julho luglio июль июля temmuz lipiec 七月",
    "august août aout agosto augustus август августа ağustos agustus sierpień 八月",
    "september septembre septiembre setembro settembre сентябрь сентября eylül wrzesień 九月",
    "october oktober octobre octubre outubro ottobre октябрь октября ekim październik 十月",
    "november novembre noviembre novembro ноябрь ноября kasım listopad 十一月",
    "december dezember décembre decembre diciembre dezembro dicembre декабрь декабря aralık "
    "desember grudzień 十二月",
)
MONTHS = {
    word[:length]: number
    for number, words in enumerate(_MONTH_NAMES, 1)
    for word in words.split()
    for length in range(min(3, len(word)), len(word) + 1)
}
_SEASONS = (
    "winter djf 冬 冬季",
    "spring mam 春 春季",
    "summer jja 夏 夏季",
    "autumn fall son 秋 秋季",
)
CYCLES = {  # words that divide a year, where a column holds all of them
    "quarter": {word: at for at, words in enumerate(_SEASONS, 1) for word in words.split()},
    "month": {"djfmamjjasondj"[at : at + 3]: at + 1 for at in range(12)},  # by the middle month
}
NUMERALS = {"上": 1, "下": 2} | {
    word: number
    for number, words in enumerate(
        ("i 一 jan-mar 1~3", "ii 二 apr-jun 4~6", "iii 三 jul-sep 7~9", "iv 四 oct-dec 10~12"), 1
    )
    for word in words.split()
}
# The year before each era of Japan and Taiwan. A year such as 109年 is Taiwan's too.
ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "民國": 1911, "民国": 1911, "": 1911}

_CODE = re.compile(
    r"(?i:(^|[\W_])(id|code|uuid|fips|zip|iso[23]?)"
    r"|^(sample|row|record|case|serial)[\W_]*(no\.?|number))$"
    r"|[a-z](ID|Id|Code)$|(编号|编码|代码|序号|編號|代碼|序號)$"
)
_NAMELESS = re.compile(r"column \d+|Unnamed: \d+")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+")


def is_called(name: str, words: str) -> bool:
    """Whether a name, without its unit, is one of these words.

    >>> is_called("Fiscal Year", YEAR), is_called("year_built", YEAR)
    (True, False)
    """
    return re.fullmatch(words, key(split_unit(name)[0])) is not None


def part_called(name: str, parts: dict[str, str] = PARTS) -> str | None:
    """The part of a year that a column is named after."""
    return next((unit for unit, words in parts.items() if is_called(name, words)), None)


def words_of(name: str) -> list[str]:
    """The words of a name, without its unit.

    >>> words_of("BtuMoistMMF (per lb)"), words_of("sale_year")
    (['btu', 'moist', 'mmf'], ['sale', 'year'])
    """
    return [word.casefold() for word in _WORD.findall(split_unit(name)[0])]


def mentions(name: str, words: str) -> bool:
    """Whether one of these words is in a name. Chinese has no spaces, so its ends are tried.

    >>> mentions("SaleYear", WHEN), mentions("统计年份", WHEN), mentions("yearly", WHEN)
    (True, True, False)
    """
    found = words_of(name)
    found += [end for word in found if word >= "\u2e80" for end in (word[:2], word[-2:])]
    return any(re.fullmatch(words, word) for word in found)


def names_a_code(name: str) -> bool:
    return _CODE.search(split_unit(name)[0]) is not None


def is_nameless(name: str) -> bool:
    """Whether this is a stand-in, ours or pandas', for an empty header cell."""
    return _NAMELESS.fullmatch(name) is not None


def is_row_number(name: str, is_unique: bool) -> bool:
    """Whether a column only numbers the rows, if `is_unique` says that no value repeats."""
    return is_unique and (is_nameless(name) or names_a_code(name) or is_called(name, ROW_NUMBER))
