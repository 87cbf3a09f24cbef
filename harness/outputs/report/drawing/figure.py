"""A figure is panels and a legend: they reflow in the page, and form a fixed grid in a file."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.outputs.report.drawing.canvas import (
    FULL,
    HALF,
    INK,
    MUTED,
    RED,
    THIRD,
    Canvas,
    text_width,
)
from harness.outputs.report.drawing.plot import DASH

GAP = 24


def key(label: str, colour: str, mark: str = "line") -> Canvas:
    """One entry of a legend; `mark` is line, dashed, dot or band."""
    room = min(text_width(label), 260)
    canvas = Canvas(room + 30, 20)
    if mark == "dot":
        canvas.dots([13], [10], colour, 4)
    elif mark == "band":
        canvas.box(0, 4, (20, 12), colour, fill_opacity=0.25)
    else:
        dash = DASH if mark == "dashed" else None
        canvas.line((0, 20), (10, 10), colour, stroke_width=2.2, stroke_dasharray=dash)
    canvas.text(26, 10, label, fill=MUTED, room=room)
    return canvas


def panel_width(count: int) -> int:
    """The width at which this many panels fill their rows best."""
    return HALF if count in (1, 2, 4) else THIRD


def _flow(canvases: Sequence[Canvas], gap: int) -> Canvas:
    """Left to right, wrapping at the page's width."""
    places, x, y, bottom = [], 0, 0, 0
    for canvas in canvases:
        if x and x + canvas.width > FULL:
            x, y = 0, bottom + gap // 2
        places.append((canvas, x, y))
        x, bottom = x + canvas.width + gap, max(bottom, y + canvas.height)
    whole = Canvas(max((x + canvas.width for canvas, x, _ in places), default=0), bottom)
    for place in places:
        whole.place(*place)
    return whole


def _paragraph(text: str, width: int, colour: str, **style: object) -> Canvas:
    lines = textwrap.wrap(text, int(0.95 * width * len(text) / text_width(text))) if text else []
    canvas = Canvas(width, 16 * len(lines))
    for index, line in enumerate(lines):
        canvas.text(0, 8 + 16 * index, line, "start", colour, None, **style)
    return canvas


@dataclass
class Figure:
    name: str  # the file's, without its suffix
    title: str
    caption: str
    panels: Sequence[Canvas]
    legend: list[Canvas] = field(default_factory=list)

    @property
    def wide(self) -> bool:
        return len(self.panels) > 1 or self.panels[0].span == "full"

    def file(self, warning: str = "") -> str:
        """A standalone SVG file, which carries its caption and warning wherever it is pasted."""
        drawings = [_flow(self.legend, 12), _flow(self.panels, GAP)]
        width = max(HALF, *(drawing.width for drawing in drawings))
        blocks = [
            _paragraph(self.title, width, INK, font_weight=600),
            _paragraph(warning, width, RED, font_weight=600),
            *drawings,
            _paragraph(self.caption, width, MUTED),
        ]
        sheet = Canvas(width + GAP, sum(block.height + 6 for block in blocks) + GAP)
        sheet.box(0, 0, (sheet.width, sheet.height), "#fff")
        y = GAP // 2
        for block in blocks:
            sheet.place(block, GAP // 2, y)
            y += block.height + 6
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{sheet.svg(self.title)}\n'
