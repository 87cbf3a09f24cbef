"""Regions' names, which differ from one export to the next: 北京, 北京市, Beijing."""

import re

from harness.data.columns import key

_PROVINCES = (
    "北京 beijing 天津 tianjin 河北 hebei 山西 shanxi 内蒙古 innermongolia 辽宁 liaoning "
    "吉林 jilin 黑龙江 heilongjiang 上海 shanghai 江苏 jiangsu 浙江 zhejiang 安徽 anhui "
    "福建 fujian 江西 jiangxi 山东 shandong 河南 henan 湖北 hubei 湖南 hunan 广东 guangdong "
    "广西 guangxi 海南 hainan 重庆 chongqing 四川 sichuan 贵州 guizhou 云南 yunnan 西藏 tibet "
    "陕西 shaanxi 甘肃 gansu 青海 qinghai 宁夏 ningxia 新疆 xinjiang"
)
_ENGLISH = dict(re.findall(r"(\S+) (\S+)", _PROVINCES))
_RANK = re.compile("(省|市|(壮族|回族|维吾尔)?自治区)$")


def region_key(name: str) -> str:
    """What two names of one region have in common.

    >>> region_key("广西壮族自治区") == region_key("广 西") == region_key("Guangxi")
    True
    """
    return _ENGLISH.get(_RANK.sub("", key(name)), key(name))


def is_province(name: str) -> bool:
    return region_key(name) in _ENGLISH.values()
