"""Charts with two numeric axes: lines, points and bands."""

import math

import numpy as np
from numpy.typing import ArrayLike

from harness.outputs.report.drawing.axes import Axis
from harness.outputs.report.drawing.canvas import GREY, GRID, HALF, MUTED, Canvas, text_width

DASH = "5 4"
MARKED_POINTS = 30  # a line through no more points than this shows each of them


def heading(canvas: Canvas, title: str) -> None:
    canvas.text(0, 10, title, room=canvas.width * 0.92, font_weight=600)


def spaced_ticks(axis: Axis, left: float, right: float, width: float) -> list[tuple[float, str]]:
    """A level axis's ticks in pixels: as many, evenly spaced, as can be labelled within `width`."""
    ticks = [
        (x, label)
        for x, label in zip(
            axis.pixels([*axis.ticks], left, right), axis.ticks.values(), strict=True
        )
        if text_width(label) / 2 <= min(x, width - x) + 1
    ]
    if len(ticks) < 2:
        return ticks
    widest = max(text_width(label) for _, label in ticks)
    return ticks[:: math.ceil((widest + 6) / np.diff([x for x, _ in ticks]).min())]


def bottom_axis(canvas: Canvas, axis: Axis, left: float, right: float, bottom: float) -> None:
    """The line, ticks and title under a chart."""
    canvas.line((left, right), (bottom, bottom), GREY)
    for x, label in spaced_ticks(axis, left, right, canvas.width):
        canvas.line((x, x), (bottom, bottom + 4), GREY)
        canvas.text(x, bottom + 14, label, "middle", MUTED)
    canvas.text((left + right) / 2, bottom + 32, axis.title, "middle", MUTED, right - left)


class Plot(Canvas):
    """Axes to draw on in the data's units. Points with an undefined coordinate are left out."""

    def __init__(
        self, x: Axis, y: Axis, title: str = "", width: int = HALF, height: int = 280
    ) -> None:
        super().__init__(width, height)
        self._x, self._y = x, y
        labels = max((text_width(label) for label in y.ticks.values()), default=0)
        self._left, self._right = labels + (30 if y.title else 10), width - 18
        self._top, self._bottom = 28 if title else 10, self.height - (42 if x.title else 24)
        heading(self, title)
        for tick, label in y.ticks.items():
            level = y.pixels(tick, self._bottom, self._top)
            self.line((self._left, self._right), (level, level), GRID)
            self.text(self._left - 7, level, label, "end", MUTED)
        turn = f"translate(7 {(self._top + self._bottom) / 2}) rotate(-90)"
        self.text(0, 0, y.title, "middle", MUTED, self._bottom - self._top, transform=turn)
        bottom_axis(self, x, self._left, self._right, self._bottom)

    def _pixels(self, xs: ArrayLike, ys: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        across = self._x.pixels(xs, self._left, self._right)
        up = self._y.pixels(ys, self._bottom, self._top)
        defined = ~np.isnan(across + up)
        return across[defined], up[defined]

    def series(
        self, xs: ArrayLike, ys: ArrayLike, colour: str, weight: float = 1.8, marked: bool = True
    ) -> None:
        across, up = self._pixels(xs, ys)
        self.line(across, up, colour, stroke_width=weight)
        if len(across) <= (MARKED_POINTS if marked else 2):
            self.dots(across, up, colour, weight + 0.8)

    def steps(self, xs: ArrayLike, ys: ArrayLike, colour: str, dashed: bool = False) -> None:
        """A value that holds until the next one."""
        across, up = self._pixels(xs, ys)
        corners = np.repeat(across, 2)[1:], np.repeat(up, 2)[:-1]
        self.line(*corners, colour, stroke_width=1.8, stroke_dasharray=DASH if dashed else None)
        self.dots(across[-1:], up[-1:], colour, 2.6)

    def scatter(self, xs: ArrayLike, ys: ArrayLike, colour: str) -> None:
        across, up = self._pixels(xs, ys)
        radius, opacity = (3.6, 0.8) if len(across) <= 60 else (2.2, 0.4)
        self.dots(across, up, colour, radius, fill_opacity=opacity)

    def band(self, xs: ArrayLike, lows: ArrayLike, highs: ArrayLike, colour: str) -> None:
        across, up = self._pixels(np.r_[xs, np.flip(xs)], np.r_[lows, np.flip(highs)])
        self.area(across, up, colour, fill_opacity=0.18)

    def guide(self, xs: ArrayLike, ys: ArrayLike) -> None:
        """A faint line to read the data against."""
        self.line(*self._pixels(xs, ys), GREY, stroke_dasharray="3 3")

    def diagonal(self) -> None:
        ends = max(self._x.low, self._y.low), min(self._x.high, self._y.high)
        self.guide(ends, ends)
