"""Each model's score with its interval: as a figure, and as a strip in each row of the table."""

from typing import NamedTuple

import numpy as np

from harness.outputs.report import facts
from harness.outputs.report.drawing.axes import Axis, finite, linear
from harness.outputs.report.drawing.canvas import BLUE, GREY, MUTED, Canvas
from harness.outputs.report.drawing.figure import Figure, key
from harness.outputs.report.drawing.plot import spaced_ticks
from harness.outputs.report.drawing.rows import Rows, draw_interval
from harness.outputs.tables import header
from harness.results import Results

STRIP = 160


class _Scores(NamedTuple):
    models: list[str]
    spans: np.ndarray  # a row of low, value and high for each model
    colours: list[str]
    axis: Axis


def score_axis(results: Results, scores: np.ndarray, drawn: np.ndarray) -> Axis:
    """An axis for `drawn`. It stops before one wild error among `scores` squeezes the rest."""
    if facts.classifies(results):
        return linear(drawn, title=header(results.metric.name))
    typical, title = finite(scores), f"MAE of {facts.target_title(results)}"
    limit = 3 * np.median(typical) if len(typical) else 0
    return linear(np.minimum(finite(drawn), limit or np.inf), title=title)


def _scores(results: Results) -> _Scores:
    board, metric = facts.scored(results), results.metric.name
    spans = board.reindex(columns=[f"{metric}_low", metric, f"{metric}_high"]).to_numpy(float)
    axis = score_axis(results, spans[:, 1], spans)
    tied = board.get("tied_with_best", np.arange(len(board)) == 0)
    return _Scores(list(board["model"]), spans, [BLUE if tie else GREY for tie in tied], axis)


def explanation(results: Results) -> str:
    """How to read the dots and bars."""
    better = "Higher accuracy" if facts.classifies(results) else "Lower MAE"
    words = f"Scores on held-out rows, best first. {better} is better."
    if ties := results.run.get("ties"):
        words += (
            f" Bars are {ties['level']:.0%} intervals; models in blue cannot be told from the best."
        )
    return words


def strips(results: Results) -> list[Canvas]:
    """The scale, then a drawing for each row of the leaderboard with a line at the best score."""
    scores = _scores(results)
    best = scores.axis.pixels(scores.spans[0, 1], 5, STRIP - 5)
    canvases = [Canvas(STRIP, 24) for _ in scores.models]
    for row, canvas in enumerate(canvases):
        canvas.line([best] * 2, (0, 24), GREY, stroke_dasharray="2 2")
        draw_interval(
            canvas, scores.axis, (5, STRIP - 5), 12, scores.spans[row], scores.colours[row]
        )
    scale = Canvas(STRIP, 20)
    for x, label in spaced_ticks(scores.axis, 5, STRIP - 5, STRIP):
        scale.text(x, 7, label, "middle", MUTED, font_size=10.5, font_weight=400)
        scale.line((x, x), (15, 20), GREY)
    return [scale, *canvases]


def intervals(results: Results) -> list[Figure]:
    if results.command == "suite" or facts.scored(results).empty:
        return []
    scores = _scores(results)
    chart = Rows(scores.models, scores.axis, width=640)
    chart.guide(scores.spans[0, 1])
    for row, span in enumerate(scores.spans):
        chart.interval(row, span, scores.colours[row])
    legend = []
    if ties := results.run.get("ties"):
        legend = [
            key("cannot be told from the best", BLUE, "dot"),
            key("worse", GREY, "dot"),
            key(f"{ties['level']:.0%} interval", GREY, "band"),
        ]
    return [Figure("leaderboard", "Leaderboard", explanation(results), [chart], legend)]
