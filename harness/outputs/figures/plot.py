"""One panel of a figure: matplotlib's axes, with the marks and labels that our figures share.

Lengths are in points. Titles and names may be messages, which are translated, or users' text.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import Formatter, MaxNLocator, NullLocator
from matplotlib.transforms import ScaledTranslation
from numpy.typing import ArrayLike

from harness.data.spellings.periods import position
from harness.outputs.figures.text import fitted, text_width, wrapped
from harness.outputs.tables import label

INK, MUTED, GRID, GREY = "#1b2430", "#5d6877", "#e6e9ee", "#939daa"
# After Okabe and Ito's colours for colour-blind readers; neighbours also differ in lightness.
BLUE, ORANGE, GREEN, RED = "#1763ae", "#e69500", "#009e73", "#b5321f"
_COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#56b4e9", RED, "#6b4c9a", "#7a6a1c")
_MARKERS = "os^DvPX*<>h"
_DASHES = ("-", (0, (4, 1.6)), (0, (1, 1.4)), (0, (6, 1.5, 1, 1.5)), (0, (8, 2.5)))
MARKED_POINTS = 30  # a longer line has markers at some of its points only


@dataclass(frozen=True)
class Style:
    """How a series looks. Series differ in marker and dashes too, so that grey print works."""

    colour: str
    marker: str = ""
    dashes: Any = "-"  # matplotlib's line style; "none" for markers alone
    weight: float = 1.3
    band: bool = False  # an area, and no line

    @property
    def dots(self) -> "Style":
        return replace(self, marker=self.marker or "o", dashes="none")

    @property
    def unmarked(self) -> "Style":
        return replace(self, marker="")

    def line(self) -> dict[str, Any]:
        """As keywords for `Axes.plot`."""
        return {
            "color": self.colour,
            "marker": self.marker,
            "linestyle": self.dashes,
            "linewidth": self.weight,
            "markersize": 5.5 if self.dashes == "none" else 3.6,
            "markeredgewidth": 0,
        }


ACTUAL = Style(INK, "o", weight=1.9)
GUIDE = Style(GREY, dashes=(0, (3, 2)), weight=0.8)


def styles(names: Iterable[str]) -> dict[str, Style]:
    """A distinct style for each name, by its place."""
    looks = map(Style, cycle(_COLOURS), cycle(_MARKERS), cycle(_DASHES))
    return dict(zip(names, looks, strict=False))


def finite(*arrays: ArrayLike) -> np.ndarray:
    values = np.concatenate([np.asarray(array, float).ravel() for array in arrays])
    return values[np.isfinite(values)]


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """Evenly spaced rows, the first and the last among them."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]


def positions(periods: pd.Series | pd.Index) -> np.ndarray:
    """Periods as numbers that follow the calendar.

    >>> np.diff(positions(pd.Series(["2021Q3", "2021Q4", "2022Q2"])))
    array([1., 2.])
    """
    if periods.empty or pd.api.types.is_numeric_dtype(periods):
        return periods.to_numpy(float)
    codes, labels = pd.factorize(periods)
    return np.array([position(each) for each in labels])[codes]


def short_number(value: float) -> str:
    """About three digits, for a label on a chart.

    >>> [short_number(value) for value in (0, 0.01234, 12.34, 15872.3, 2.5e9)]
    ['0', '0.0123', '12.3', '15,872', '2.5e+09']
    """
    return f"{value:,.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"


class Numbers(Formatter):
    """Tick labels that read true on their own: no offset or factor stands beside the axis."""

    def __init__(self, percent: bool = False) -> None:
        self.factor, self.sign = (100, "%") if percent else (1, "")

    def __call__(self, x: float, pos: int | None = None) -> str:
        return short_number(x * self.factor) + self.sign

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        """
        >>> Numbers().format_ticks([0, 0.25, 0.5]), Numbers().format_ticks([1e9, 1.5e9])
        (['0', '0.25', '0.50'], ['1e+09', '1.5e+09'])
        """
        ticks = np.asarray(values, float) * self.factor
        if len(ticks) < 2:
            return [self(value) for value in values]
        step, largest = np.abs(np.diff(ticks)).min(), np.abs(ticks).max()
        decimals = -math.floor(math.log10(step) + 1e-6)
        decimals += abs(round(step, decimals) - step) > step / 1000
        plain = 1e-4 <= largest < 1e8
        digits = math.floor(math.log10(largest)) + decimals + 1
        spec = f",.{max(0, decimals)}f" if plain else f".{digits}g"
        return [("0" if abs(t) < step / 1000 else format(t, spec)) + self.sign for t in ticks]


class Plot:
    """`ax` is there for whatever these methods lack. The margins are worked out afterwards."""

    def __init__(self, ax: Axes, width: float, size: float) -> None:
        self.ax, self.width, self.size = ax, width, size  # the width includes the margins
        self.height = min(max(0.52 * width, 14 * size), 21 * size)  # of the axes alone
        self.x_title = self.y_title = ""
        for axis, count in ((ax.xaxis, min(6, int(width / size / 7) + 1)), (ax.yaxis, 6)):
            axis.set_major_locator(MaxNLocator(count, steps=[1, 2, 2.5, 5, 10]))
            axis.set_major_formatter(Numbers())

    def titles(self, x: str = "", y: str = "") -> None:
        """Name each axis's quantity, with its unit."""
        self.x_title, self.y_title = x or self.x_title, y or self.y_title

    def cover(self, x: ArrayLike = (), y: ArrayLike = ()) -> None:
        """Extend the axes to these values, so that several panels share a range."""
        for place, values in enumerate((finite(x), finite(y))):
            if len(values):
                corners = [(values.min(),) * 2, (values.max(),) * 2]
                self.ax.update_datalim(corners, updatex=place == 0, updatey=place == 1)
                self.ax.autoscale(axis="x" if place == 0 else "y")

    def percent(self, axis: Axis) -> None:
        axis.set_major_formatter(Numbers(percent=True))

    def whole_numbers(self, axis: Axis) -> None:
        count = min(8, int(self.width / self.size / 6))
        axis.set_major_locator(MaxNLocator(count, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))

    def timeline(self, periods: pd.Series | pd.Index, title: str) -> None:
        """Make the horizontal axis one of periods. Draw on it at `positions(periods)`."""
        distinct = pd.Series(periods).drop_duplicates()
        places = positions(distinct)
        self.cover(x=places)
        self.titles(x=title)
        if pd.api.types.is_numeric_dtype(distinct):
            self.whole_numbers(self.ax.xaxis)
            self.ax.xaxis.set_major_formatter("{x:.0f}")
            return
        names = dict(sorted(zip(places, map(str, distinct), strict=True)))
        widest = max(text_width(name, self.size) for name in list(names.values())[:9])
        gap = np.ptp(places) * (1.5 * widest + self.size) / (self.width - 6 * self.size)
        ticks = [places.min()]
        for place in names:
            if place - ticks[-1] >= gap > 0:
                ticks.append(place)
        self.ax.set_xticks(ticks, [names[tick] for tick in ticks])

    def series(self, x: ArrayLike, y: ArrayLike, style: Style, **more: Any) -> None:
        count = np.size(x)
        every = 1 if count <= MARKED_POINTS or style.dashes == "none" else count // 12
        look: dict[str, Any] = style.line() | {"markevery": every} | more
        self.ax.plot(x, y, **look)

    def scatter(self, x: ArrayLike, y: ArrayLike, style: Style) -> None:
        few = np.size(x) <= 3 * MARKED_POINTS
        look: dict[str, Any] = {"alpha": 0.85} if few else {"alpha": 0.45, "markersize": 3.2}
        self.series(x, y, style.dots, **look)

    def band(self, x: ArrayLike, lower: ArrayLike, upper: ArrayLike, colour: str) -> None:
        self.ax.fill_between(x, lower, upper, color=colour, alpha=0.2, linewidth=0)

    def diagonal(self) -> None:
        """The line on which both axes have the same value."""
        ends = finite(self.ax.dataLim.get_points())
        if len(ends):
            self.ax.plot(*[[ends.min(), ends.max()]] * 2, **GUIDE.line(), zorder=1.8)

    def rows(self, names: Sequence[object]) -> None:
        """Make the upright axis a list of names. The first is at the top, at y = 0."""
        labels = fitted(names, 0.42 * self.width, self.size)
        lines = max(each.count("\n") for each in labels) + 1
        self.height = len(labels) * self.size * (0.65 + 1.2 * lines)
        self.ax.set_ylim(len(labels) - 0.5, -0.5)
        self.ax.yaxis.set_major_locator(NullLocator())
        self.ax.grid(axis="x")
        # Plain texts are several times as quick as ticks.
        place = self.ax.get_yaxis_transform() + self._shift(-0.6 * self.size, 0)
        for row, name in enumerate(labels):
            self.ax.text(0, row, name, transform=place, ha="right", va="center", gid="row")
        if self.width < 45 * self.size:
            self.ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))

    def bars(self, names: Sequence[object], values: ArrayLike, colours: Any) -> None:
        """A row for each name, with a bar from zero."""
        self.rows(names)
        lengths = np.asarray(values, float)
        self.segments(np.zeros(len(lengths)), lengths, colours, weight=1.15 * self.size)
        self.ax.axvline(0, color=GREY, linewidth=0.8)

    def segments(
        self, starts: ArrayLike, ends: ArrayLike, colours: Any, weight: float, **more: Any
    ) -> None:
        """A level line in each of the `rows`."""
        self.ax.hlines(range(np.size(starts)), starts, ends, colours, linewidth=weight, **more)

    def linked_dots(self, table: pd.DataFrame, looks: Sequence[Style]) -> None:
        """A row for each of the table's rows, with a dot for each column."""
        self.rows(list(table.index))
        self.segments(table.min(axis=1), table.max(axis=1), GREY, 1)
        for column, style in zip(table, looks, strict=True):
            self.series(table[column].to_numpy(float), range(len(table)), style)

    def arrowheads(self, spans: np.ndarray) -> None:
        """Mark the `rows` whose values run past the ends of the axis."""
        low, high = self.ax.get_xlim()
        for edge, beyond, marker in ((low, spans < low, "<"), (high, spans > high, ">")):
            if len(rows := np.flatnonzero(beyond.any(axis=1))):
                self.series([edge] * len(rows), rows, Style(GREY, marker).dots, clip_on=False)

    def heat_map(
        self,
        cells: pd.DataFrame,
        strengths: ArrayLike,
        colour: str = "#6fa5dc",
        write: Callable[[float], str] = short_number,
    ) -> None:
        """A table of numbers, each shaded by a strength from 0 to 1."""
        ax, values, strengths = self.ax, cells.to_numpy(float), np.asarray(strengths, float)
        self.rows(list(cells.index))
        self.height = max(self.height, min(len(cells) * 3.2, 10) * self.size)
        shades = LinearSegmentedColormap.from_list("shades", ["#fafbfc", colour])
        edges = (np.arange(count + 1) - 0.5 for count in values.shape[::-1])
        ax.pcolormesh(*edges, strengths, cmap=shades, vmin=0, vmax=1, edgecolors="white", lw=0.8)
        room = (self.width - self.row_names_width - 3 * self.size) / values.shape[1]
        names = [label(name) for name in cells.columns]
        upright = room < 5 * self.size and max(text_width(n, self.size) for n in names) > room
        labels = fitted(names, 9 * self.size if upright else room, self.size, 1 if upright else 3)
        ax.set_xticks(range(len(names)), labels, rotation=90 * upright)
        ax.tick_params(length=0, labeltop=len(cells) > 12 and not upright)
        ax.grid(False)
        ax.spines["bottom"].set_visible(False)
        texts = {cell: write(v) for cell, v in np.ndenumerate(values) if np.isfinite(v)}
        size = 0.92 * self.size
        if all(text_width(text, size) <= room for text in texts.values()):
            for (row, column), text in texts.items():
                ax.text(column, row, text, ha="center", va="center", size=size)

    @property
    def row_names_width(self) -> float:
        names = (text.get_text() for text in self.ax.texts if text.get_gid() == "row")
        return max((text_width(name, self.size) for name in names), default=0)

    def _shift(self, x: float, y: float) -> Any:
        return ScaledTranslation(x / 72, y / 72, self.ax.figure.dpi_scale_trans)

    def margins(self, title: str) -> tuple[float, float, float, float]:
        """Put the titles in place. Returns the room needed left, right, above and below."""
        ax, size, line = self.ax, self.size, 1.25 * self.size
        across, upright = _tick_labels(ax.xaxis), _tick_labels(ax.yaxis)
        # Each axis's first tick is made now, with our settings. Later ones copy it.
        first, _ = ax.xaxis.majorTicks[0], ax.yaxis.majorTicks[0]
        widths = [text_width(text, size) for text in across] or [0]
        left = max([self.row_names_width, *(text_width(text, size) for text in upright)]) + size
        below = max((text.count("\n") + 1 for text in across), default=0) * line
        right = min(widths[-1] / 2, 4 * size)
        if across and first.label1.get_rotation():
            below, right = max(widths), 0
        below += 0.8 * size
        y_title = wrapped(self.y_title, max(self.height + 2 * size, 12 * size), size)
        ax.set_ylabel(y_title)
        ax.yaxis.set_label_coords(0, 0.5, ax.transAxes + self._shift(-left, 0))
        left += _lines(y_title) * line + 2
        right += 2
        x_title = wrapped(self.x_title, self.width - left + right, size)
        ax.set_xlabel(x_title)
        ax.xaxis.set_label_coords(0.5, 0, ax.transAxes + self._shift(0, -below))
        title = wrapped(title, (self.width - left) / 1.15, size)
        above = below if first.label2.get_visible() else 0.6 * size
        ax.set_title(title, loc="left", y=1, pad=above)
        above += _lines(title) * line + 0.2 * size
        overhang = (text_width(y_title, size) - self.height) / 2
        return left, right, max(above, overhang), max(below + _lines(x_title) * line, overhang) + 2


def _lines(text: str) -> int:
    return text.count("\n") + 1 if text else 0


def _tick_labels(axis: Axis) -> list[str]:
    """Those within the axis's range, found without making the ticks."""
    low, high = sorted(axis.get_view_interval())
    places: list[float] = list(axis.get_majorticklocs()) if axis.axes.axison else []
    labels = axis.get_major_formatter().format_ticks(places)
    return [text for place, text in zip(places, labels, strict=True) if low <= place <= high]
