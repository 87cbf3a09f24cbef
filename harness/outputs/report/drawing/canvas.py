"""A surface to draw on. Every string is escaped here, so callers pass users' text as it is."""

import re
import unicodedata
from collections.abc import Iterable

from markupsafe import Markup, escape

INK, MUTED, GRID, GREY = "#1b2430", "#5d6877", "#e6e9ee", "#939daa"
BLUE, ORANGE, GREEN, RED = "#1f66b3", "#d9730d", "#13876f", "#c0362c"
PALETTE = (BLUE, ORANGE, GREEN, "#9254b8", "#c9457c", "#8c6d1f", "#35a5cf", "#6b9a1e")
FONTS = (
    "'Helvetica Neue', Helvetica, Arial, 'PingFang SC', 'Microsoft YaHei', "
    "'Noto Sans CJK SC', sans-serif"
)
TEXT_SIZE = 12
THIRD, HALF, FULL = 304, 468, 960  # widths of a drawing, as shares of the page

_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def one_line(text: object) -> str:
    """Text without line breaks and the other control characters, which XML forbids."""
    return _CONTROL.sub(" ", str(text))


def text_width(text: str, size: float = TEXT_SIZE) -> float:
    """An estimate in pixels, on the generous side: no font is at hand to measure.

    >>> text_width("安徽") > text_width("ab")
    True
    """
    return size * sum(map(_glyph_width, text))


def _glyph_width(glyph: str) -> float:
    if unicodedata.east_asian_width(glyph) in "WF" or glyph in "MWmw%@…":
        return 1.0
    return 0.33 if glyph in " .,:;'()[]-/fijlrtI" else 0.72 if glyph.isupper() else 0.57


def shorten(text: str, room: float, size: float = TEXT_SIZE) -> str:
    """Cut the middle out of a label that is too long: names often differ only at the end."""
    if text_width(text, size) <= room:
        return text
    for kept in range(min(len(text), int(3 * room / size)), 2, -1):
        short = f"{text[: kept - kept // 3]}…{text[-(kept // 3) :]}"
        if text_width(short, size) <= room:
            return short
    return text[:1] + "…"


def tint(colour: str, strength: float) -> str:
    """The colour mixed with white.

    >>> tint("#000000", 0), tint("#1f66b3", 1)
    ('#ffffff', '#1f66b3')
    """
    mixed = (round(255 + (channel - 255) * strength) for channel in bytes.fromhex(colour[1:]))
    return "#" + bytes(mixed).hex()


def _attributes(values: dict[str, object]) -> str:
    """Keyword arguments as attributes: `stroke_width` is `stroke-width`, and None is left out."""
    return "".join(
        f' {name.replace("_", "-")}="{round(value, 2) if isinstance(value, float) else value}"'
        for name, value in values.items()
        if value is not None
    )


def _points(xs: Iterable[float], ys: Iterable[float]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))


class Canvas:
    """Shapes in pixels from the top left. Attributes are ours; `text` and `tip` may be users'."""

    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = round(width), round(height)
        self._parts: list[str] = []

    @property
    def span(self) -> str:
        """How much of the page's width this takes."""
        return "third" if self.width <= THIRD else "half" if self.width <= HALF else "full"

    def add(self, tag: str, text: str = "", tip: str = "", **attributes: object) -> None:
        """Any element; `tip` shows on hovering."""
        title = f"<title>{escape(one_line(tip))}</title>" if tip else ""
        content = f"{escape(one_line(text))}" if text else ""
        self._parts.append(f"<{tag}{_attributes(attributes)}>{title}{content}</{tag}>")

    def text(
        self,
        x: float,
        y: float,
        text: object,
        anchor: str = "start",
        fill: str = INK,
        room: float | None = None,
        **style: object,
    ) -> None:
        """A label whose middle is at height y. One wider than `room` is whole only in its tip."""
        whole = str(text)
        shown = whole if room is None else shorten(whole, room)
        tip = "" if shown == whole else whole
        self.add("text", shown, tip, x=x, y=y + 4, text_anchor=anchor, fill=fill, **style)

    def line(self, xs: Iterable[float], ys: Iterable[float], colour: str, **style: object) -> None:
        self.add("polyline", "", "", points=_points(xs, ys), fill="none", stroke=colour, **style)

    def area(self, xs: Iterable[float], ys: Iterable[float], colour: str, **style: object) -> None:
        self.add("polygon", "", "", points=_points(xs, ys), fill=colour, **style)

    def box(
        self,
        x: float,
        y: float,
        size: tuple[float, float],
        fill: str,
        tip: str = "",
        **style: object,
    ) -> None:
        self.add("rect", "", tip, x=x, y=y, width=size[0], height=size[1], fill=fill, **style)

    def dots(
        self, xs: Iterable[float], ys: Iterable[float], fill: str, radius: float, **style: object
    ) -> None:
        circles = "".join(
            f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}"/>' for x, y in zip(xs, ys, strict=True)
        )
        self._parts.append(f"<g{_attributes({'fill': fill, **style})}>{circles}</g>")

    def place(self, other: "Canvas", x: float, y: float) -> None:
        self._parts += [f'<g transform="translate({x:.1f} {y:.1f})">', *other._parts, "</g>"]

    def svg(self, label: str = "") -> Markup:
        """An element for a page, which is also a complete file."""
        role = (
            f'role="img" aria-label="{escape(one_line(label))}"' if label else 'aria-hidden="true"'
        )
        return Markup(
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{self.width}" height="{self.height}" '
            f'viewBox="0 0 {self.width} {self.height}" font-family="{FONTS}" '
            f'font-size="{TEXT_SIZE}" stroke-linejoin="round" {role}>'
            f"{''.join(self._parts)}</svg>"
        )
