"""Charts with a named row for each thing: bars, intervals and heat maps."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from harness.outputs.report.drawing.axes import Axis, number
from harness.outputs.report.drawing.canvas import (
    BLUE,
    GREY,
    GRID,
    HALF,
    INK,
    MUTED,
    Canvas,
    text_width,
    tint,
)
from harness.outputs.report.drawing.plot import bottom_axis, heading

ROW = 22


def _label_room(labels: Iterable[str], width: float) -> float:
    return min(max(map(text_width, labels), default=0), 0.45 * width)


def draw_interval(
    canvas: Canvas, axis: Axis, ends: tuple[float, float], y: float, span: ArrayLike, colour: str
) -> None:
    """A low, middle and high value as a dot on a bar. What runs past the axis ends in an arrow."""
    low, middle, high = axis.pixels(span, *ends)
    _, middle_beyond, high_beyond = np.asarray(span) > axis.high
    if not np.isnan(low + high):
        canvas.line((low, high - 5 * high_beyond), (y, y), colour, stroke_width=4, opacity=0.35)
    if middle_beyond or high_beyond:
        x, opacity = ends[1], 1 if middle_beyond else 0.35
        canvas.area((x - 5, x + 3, x - 5), (y - 4.5, y, y + 4.5), colour, opacity=opacity)
    if not (middle_beyond or np.isnan(middle)):
        canvas.dots([middle], [y], colour, 4)


class Rows(Canvas):
    """A label for each row, and one numeric axis."""

    def __init__(
        self, labels: Sequence[str], axis: Axis, title: str = "", width: int = HALF
    ) -> None:
        top = 26 if title else 4
        bottom = top + ROW * len(labels) + 4
        super().__init__(width, bottom + 42)
        room = _label_room(labels, width)
        self._axis, self._span = axis, (room + 12, width - 48)
        self._levels = top + ROW * (np.arange(len(labels)) + 0.5)
        self._ends = top, bottom
        heading(self, title)
        for x in axis.pixels(list(axis.ticks), *self._span):
            self.line((x, x), self._ends, GRID)
        for label, y in zip(labels, self._levels, strict=True):
            self.text(room, y, label, "end", room=room)
        bottom_axis(self, axis, *self._span, bottom)

    def bar(self, row: int, value: float, colour: str = BLUE) -> None:
        if np.isfinite(value):
            start, end = sorted(self._axis.pixels([0, value], *self._span))
            self.box(start, self._levels[row] - 7, (max(end - start, 1), 14), colour, rx=2)
            self.text(end + 5, self._levels[row], number(value), fill=MUTED, font_size=11)

    def interval(self, row: int, span: ArrayLike, colour: str) -> None:
        draw_interval(self, self._axis, self._span, self._levels[row], span, colour)

    def linked_dots(self, row: int, values: np.ndarray, colours: Sequence[str]) -> None:
        pixels = self._axis.pixels(values[~np.isnan(values)], *self._span)
        self.line(pixels, [self._levels[row]] * len(pixels), GREY, opacity=0.6, stroke_width=1.5)
        for value, colour in zip(values, colours, strict=True):
            self.interval(row, (np.nan, value, np.nan), colour)

    def guide(self, value: float) -> None:
        x = self._axis.pixels(value, *self._span)
        self.line((x, x), self._ends, GREY, stroke_dasharray="3 3")


def heat_map(
    rows: Sequence[str],
    columns: Sequence[str],
    values: np.ndarray,
    strengths: np.ndarray,
    *,
    title: str = "",
    across: str = "",
    colour: str = BLUE,
    width: int = HALF,
    write: Callable[[float], str] = number,
) -> Canvas:
    """A cell for each value, tinted by its strength (0 to 1) and written in where it fits."""
    room = _label_room(rows, width)
    left, top = room + 10, 24 + 22 * bool(title) + 18 * bool(across)
    wide, tall = min((width - left) / len(columns), 220), ROW if len(rows) > 6 else 30
    canvas = Canvas(width, top + tall * len(rows) + 2)
    heading(canvas, title)
    canvas.text(left + wide * len(columns) / 2, top - 30, across, "middle", MUTED)
    for index, label in enumerate(columns):
        canvas.text(left + wide * (index + 0.5), top - 11, label, "middle", MUTED, wide - 3)
    for row, label in enumerate(rows):
        y = top + tall * row
        canvas.text(room, y + tall / 2, label, "end", room=room)
        for column in np.flatnonzero(np.isfinite(values[row])):
            x, text = left + wide * column, write(values[row, column])
            strength = float(np.clip(np.nan_to_num(strengths[row, column]), 0, 1))
            fits = text_width(text, 11) <= wide - 2
            fill = tint(colour, 0.04 + 0.96 * strength)
            canvas.box(x, y, (wide - 1, tall - 1), fill, "" if fits else text)
            if fits:
                ink = "#fff" if strength > 0.72 else INK
                canvas.text(x + wide / 2, y + tall / 2, text, "middle", ink, font_size=11)
    return canvas
