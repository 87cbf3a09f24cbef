"""Text in figures: which fonts draw it, how wide it is, and how a long name is made to fit."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from harness.errors import InputError
from harness.outputs.tables import label

BROWSER_FONTS = (
    "'Helvetica Neue', Helvetica, Arial, 'PingFang SC', 'Microsoft YaHei', "
    "'Noto Sans CJK SC', sans-serif"
)
_LATIN = ("Arial", "Liberation Sans", "Arimo")
_BUNDLED = "DejaVu Sans"  # comes with matplotlib
_CHINESE = (
    *("Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "Microsoft YaHei", "SimHei"),
    *("PingFang SC", "Hiragino Sans GB", "WenQuanYi Micro Hei", "Noto Sans CJK JP"),
)
_WORD = re.compile(r"[(（]?(?:[\u2e80-\u9fff]|[^\s_/\-(（\u2e80-\u9fff]+)?[\s_/\-)）]*")


@cache
def font_families() -> list[str]:
    """Installed fonts, in the order in which they are asked for a character."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    latin, chinese = ([name for name in own if name in installed][:1] for own in (_LATIN, _CHINESE))
    return [*latin, _BUNDLED, *chinese]


def _font(family: str) -> FT2Font:
    return font_manager.get_font(
        font_manager.findfont(font_manager.FontProperties(family=[family]))
    )


def _missing(characters: Iterable[str], families: Iterable[str]) -> set[str]:
    fonts = [_font(family) for family in families]
    visible = (each for each in set(characters) if unicodedata.category(each)[0] not in "CZ")
    return {each for each in visible if not any(font.get_char_index(ord(each)) for font in fonts)}


def supply_fonts(texts: Iterable[Text]) -> None:
    """Give each text a font for every character, or else say which font to install."""
    for text in texts:
        families = list(text.get_fontfamily())
        if not text.get_text().isascii():
            while missing := _missing(text.get_text(), families):
                families.append(_family_with(min(missing), text.get_text()))
                text.set_fontfamily(families)


def _family_with(character: str, within: str) -> str:
    manager = font_manager.fontManager
    known = {font.fname for font in manager.ttflist}
    for path in set(font_manager.findSystemFonts()) - known:  # installed since matplotlib looked
        with suppress(OSError, RuntimeError):  # not every font file is one that it can use
            manager.addfont(path)
    installed = sorted({font.name for font in manager.ttflist if "Last Resort" not in font.name})
    for family in [*(name for name in _CHINESE if name in installed), *installed]:
        if not _missing(character, [family]):
            return family
    raise InputError(
        f"No installed font has the character {character} in {label(within)!r}, so it would be "
        "drawn as an empty box. For Chinese, install Noto Sans CJK SC (on Debian or Ubuntu: "
        "apt install fonts-noto-cjk). SVG files and the report need no font."
    )


def text_width(text: str, size: float) -> float:
    """The width of the longest line, in the unit of `size`. Far quicker than laying it out."""
    return size * max(sum(map(_advance, line)) for line in text.split("\n"))


@cache
def _advance(character: str) -> float:
    font = _font(font_families()[0])
    if not font.get_char_index(ord(character)):
        return 1.0
    font.set_size(100, 72)
    return font.load_char(ord(character)).linearHoriAdvance / 65536 / 100


def wrapped(text: object, room: float, size: float) -> str:
    """The whole text, on as many lines as it needs."""
    name, bracket, unit = label(text).rpartition(" (")
    parts = [name, bracket.lstrip() + unit]
    if bracket and max(text_width(part, size) for part in parts) <= room < text_width(
        label(text), size
    ):
        return "\n".join(parts)
    lines = [""]
    for word in _WORD.findall(label(text)):
        for piece in [word] if text_width(word.rstrip(), size) <= room else word:
            if lines[-1] and text_width((lines[-1] + piece).rstrip(), size) > room:
                lines.append("")
            lines[-1] += piece
    return "\n".join(line.strip() for line in lines)


def fitted(names: Sequence[object], room: float, size: float, lines: int = 3) -> list[str]:
    """Names on at most so many lines. One that must be cut keeps what sets it apart.

    >>> fitted(["规模以上工业企业经费内部支出", "规模以上工业企业经费外部支出"], 8, 1, lines=1)
    ['规模以…内部支出', '规模以…外部支出']
    """
    whole = [label(name) for name in names]
    labels = []
    for name in whole:
        short = wrapped(name, room, size)
        if short.count("\n") >= lines:
            shared = (_shared_start(name, other) for other in whole if other != name)
            differs_at, kept = max(shared, default=0), min(len(name), int(3 * lines * room / size))
            while short.count("\n") >= lines and (kept := kept - 1) > 1:
                short = wrapped(_cut(name, kept, differs_at), room, size)
        labels.append(short)
    if len(set(labels)) < len(set(whole)):
        return fitted(names, room, size, lines + 1) if lines < 9 else whole
    return labels


def _shared_start(name: str, other: str) -> int:
    differences = (at for at, (a, b) in enumerate(zip(name, other, strict=False)) if a != b)
    return next(differences, min(len(name), len(other)))


def _cut(name: str, kept: int, differs_at: int) -> str:
    """The start of the name, and either its end or the place where it differs from another."""
    head = kept // 2
    start = len(name) - (kept - head)
    if head <= differs_at < start:
        return f"{name[:head]}…{name[differs_at : differs_at + kept - head]}…"
    return f"{name[:head]}…{name[start:]}"
