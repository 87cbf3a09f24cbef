"""A chart is a recipe for a matplotlib figure, which can be drawn at any width.

The layout is worked out from the labels' widths, because matplotlib's own layout engines draw
everything twice. Lengths are in points.
"""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text

from harness.outputs.figures import text
from harness.outputs.figures.plot import GREY, GRID, INK, MUTED, RED, Plot, Style
from harness.outputs.language import language, speaking
from harness.outputs.tables import label

MILLIMETRE = 72 / 25.4
ONE_COLUMN, TWO_COLUMNS = 90 * MILLIMETRE, 190 * MILLIMETRE  # of a journal
PAGE = 756.0  # the report's width
JOURNAL_TEXT, PAGE_TEXT = 8.0, 9.0
GAP = 2.0  # between panels, in heights of the text
NARROWEST_PANEL = 19.0  # likewise
LEGEND_WIDTH = 340.0  # a phone can show a legend of this width whole

_RC: dict[Any, Any] = {
    "text.parse_math": False,  # $ is a currency
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": GREY,
    "axes.facecolor": "none",
    "axes.titlesize": "medium",
    "axes.titleweight": "bold",
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.xmargin": 0.04,
    **dict.fromkeys(["axes.spines.left", "axes.spines.right", "axes.spines.top"], False),
    "grid.color": GRID,
    "xtick.color": GREY,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
    "ytick.major.pad": 1,
}


class Panel(NamedTuple):
    draw: Callable[[Plot], None]
    title: str = ""


class Box(NamedTuple):
    """A part of a figure, measured from its top left corner."""

    left: float
    top: float
    width: float
    height: float


class ChartFigure(Figure):
    """A figure that never draws a character as an empty box, and shows itself in a notebook."""

    parts: dict[str, Box]  # the legend and each panel with its labels, by the artist's gid

    def draw(self, renderer: RendererBase) -> None:
        is_svg = type(getattr(renderer, "_renderer", renderer)).__name__ == "RendererSVG"
        if not (is_svg and mpl.rcParams["svg.fonttype"] == "none"):
            text.supply_fonts(each for each in self.findobj(Text) if each.get_visible())
        super().draw(renderer)

    def svg(self, title: str = "", description: str = "") -> str:
        """With its text as text, which the reader's own fonts will draw."""
        buffer = io.StringIO()
        metadata = {"Title": title, "Description": description, "Date": None}
        with _settings({"svg.fonttype": "none", "svg.hashsalt": "harness"}):
            self.savefig(buffer, format="svg", metadata=metadata)
        fonts = r'(<text style="[^"]*font-family: )[^;"]*'
        return re.sub(fonts, lambda found: found[1] + text.BROWSER_FONTS, buffer.getvalue())

    def _repr_svg_(self) -> str:
        return self.svg()


@dataclass
class Chart:
    name: str  # the file's, without its suffix
    title: str
    caption: str
    panels: Sequence[Panel]
    legend: Mapping[Any, Style] = field(default_factory=dict)
    wide: bool = False  # whether it needs a page's whole width; several panels always do
    columns: int = 0  # the most panels in a row; by default, what fills the rows best
    shrinks: bool = False  # whether a wide panel still says all when it is drawn narrow
    warning: str = ""  # stands above the figure, wherever it is pasted
    language: str = field(default_factory=language)  # it may be drawn later

    def __post_init__(self) -> None:
        self.title, self.caption, count = label(self.title), label(self.caption), len(self.panels)
        self.wide |= count > 1
        self.columns = min(count, self.columns or (2 if count in (2, 4) else 3))

    def figure(self, width: float | None = None, size: float = JOURNAL_TEXT) -> ChartFigure:
        """Draw it, by default for one or two columns of a journal. `size` is the text's.

        The title and the caption are left for the page around it.
        """
        width = width or (TWO_COLUMNS if self.wide else ONE_COLUMN)
        look = {"font.size": size, "font.family": text.font_families()}
        with _settings(look), speaking(self.language):
            figure = ChartFigure(dpi=72)
            figure.parts = {}
            heading = text.wrapped(self.warning, width / 1.15, size)
            top = 1.3 * size * (heading.count("\n") + 1) + 2 if heading else 0.0
            legend_top, top = top, top + self._add_legend(figure, width, size, top)
            places, height = self._add_panels(figure, width, size, top)
            figure.set_size_inches(width / 72, height / 72)
            for ax, (left, top, across, down) in zip(figure.axes, places, strict=True):
                bottom = height - top - down
                ax.set_position((left / width, bottom / height, across / width, down / height))
            for legend in figure.legends:
                legend.set_bbox_to_anchor((0, 1 - legend_top / height))
            if heading:
                figure.text(0, 1 - 2 / height, heading, va="top", color=RED, weight="bold")
        figure.set_dpi(150)
        return figure

    def _add_legend(self, figure: ChartFigure, width: float, size: float, top: float) -> float:
        """Returns its height."""
        if not self.legend:
            return 0
        room, key = min(width, LEGEND_WIDTH), 3.7 * size
        labels = text.fitted(list(self.legend), room - key, size)
        widths = np.array([text.text_width(name, size) + key for name in labels])
        for rows in range(1, len(labels) + 1):  # matplotlib fills a legend column by column
            columns = np.array_split(np.arange(len(labels)), -(-len(labels) // rows))
            if sum(widths[column].max() for column in columns) <= room + size:
                break
        handles = [
            Patch(color=style.colour, alpha=0.25, linewidth=0)
            if style.band
            else Line2D([], [], **style.line())
            for style in self.legend.values()
        ]
        figure.legend(
            handles,
            labels,
            loc="upper left",
            ncols=len(columns),
            frameon=False,
            labelcolor=MUTED,
            borderaxespad=0,
            borderpad=0.2,
            columnspacing=1.2,
            handletextpad=0.5,
            labelspacing=0.35,
        ).set_gid("legend")
        heights = np.array([1.5 + 1.25 * name.count("\n") for name in labels])
        lines = max(heights[column].sum() for column in columns)
        figure.parts["legend"] = Box(0, top, room, (lines + 0.4) * size)
        return figure.parts["legend"].height

    def _add_panels(
        self, figure: ChartFigure, width: float, size: float, top: float
    ) -> tuple[list[Box], float]:
        """Returns where each panel's axes belong, and the figure's height."""
        columns = max(1, min(self.columns, int((width / size + GAP) / (NARROWEST_PANEL + GAP))))
        pitch = (width + GAP * size) / columns
        cell, places = pitch - GAP * size, []
        for start in range(0, len(self.panels), columns):
            plots, margins = [], []
            for panel in self.panels[start : start + columns]:
                plots.append(Plot(figure.add_axes((0, 0, 1, 1)), cell, size))
                panel.draw(plots[-1])
                margins.append(plots[-1].margins(panel.title))
            above, bottom = max(margin[2] for margin in margins), top
            for column, (plot, (left, right, _, below)) in enumerate(
                zip(plots, margins, strict=True)
            ):
                plot.ax.set_gid(name := f"panel-{start + column + 1}")
                figure.parts[name] = Box(column * pitch, top, cell, above + plot.height + below)
                places.append(
                    Box(column * pitch + left, top + above, cell - left - right, plot.height)
                )
                bottom = max(bottom, top + figure.parts[name].height)
            top = bottom + size / 2
        return places, top


@contextmanager
def _settings(more: dict[Any, Any]) -> Iterator[None]:
    """Our look, whatever the user's matplotlib settings are. Theirs are back afterwards."""
    with mpl.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        mpl.rcdefaults()
        mpl.rcParams.update(_RC | more)
        yield
