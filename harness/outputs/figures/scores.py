"""Models ranked by their scores: in a bench, an audit and a suite."""

import math
from itertools import cycle

import numpy as np
import pandas as pd

from harness.messages import Message, paragraph
from harness.outputs import facts
from harness.outputs.figures.chart import Chart, Panel
from harness.outputs.figures.plot import (
    BLUE,
    GREY,
    GUIDE,
    MUTED,
    ORANGE,
    RED,
    Plot,
    Style,
    finite,
)
from harness.outputs.figures.text import fitted
from harness.outputs.tables import cell
from harness.protocol.metrics import Metric
from harness.results import Results

MODELS = 10  # the most columns whose names stay legible
_TIED, _WORSE = Style(BLUE).dots, Style(GREY, "s").dots


def best_models(shown: int, total: int) -> list[Message]:
    """A sentence for the caption, if some models are left out."""
    words = Message("{shown} of the {total} models are shown.", shown=shown, total=total)
    return [words] * (shown < total)


def score_range(metric: Metric, scores: np.ndarray, drawn: np.ndarray) -> tuple[float, float]:
    """The range of an axis for `drawn`. It stops before one wild score squeezes the others."""
    values, typical = finite(drawn), np.median(finite(metric.loss(scores)).tolist() or [0])
    if typical > 0 and metric.unit != "share":
        values = metric.loss(np.minimum(metric.loss(values), 3 * typical))
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    margin = 0.04 * (high - low) or 0.1 * abs(low) or 1
    return low - margin, high + margin


def intervals(results: Results) -> np.ndarray:
    """For each scored model: the low end of its interval, its score, and the high end."""
    name = results.metric.name
    columns = [f"{name}_low", name, f"{name}_high"]
    return facts.scored(results).reindex(columns=columns).to_numpy(float)


def _score_axis(plot: Plot, results: Results, limits: tuple[float, float]) -> None:
    plot.ax.set_xlim(limits)
    plot.titles(x=facts.metric_title(results))
    if results.metric.unit == "percent":
        plot.percent(plot.ax.xaxis)


def leaderboard(results: Results, models: list[str]) -> list[Chart]:
    board = facts.scored(results)
    if board.empty:
        return []
    spans, ties = intervals(results), results.run.get("ties")
    tied = np.asarray(board.get("tied_with_best", np.arange(len(board)) == 0), bool)

    def draw(plot: Plot) -> None:
        plot.rows(list(board["model"]))
        _score_axis(plot, results, score_range(results.metric, spans[:, 1], spans))
        plot.ax.axvline(spans[0, 1], **GUIDE.line())
        plot.segments(spans[:, 0], spans[:, 2], np.where(tied, BLUE, GREY), 3, alpha=0.4)
        for rows, style in ((tied, _TIED), (~tied, _WORSE)):
            plot.series(spans[rows, 1], np.flatnonzero(rows), style)
        plot.arrowheads(spans)

    caption, legend = [Message("Scores on test rows, best first.")], {}
    if ties:
        caption.append(Message("Bars are {level:g}% intervals.", level=100 * ties["level"]))
        legend = {Message("Tied with the best"): _TIED, Message("Worse"): _WORSE}
    return [Chart("leaderboard", Message("Leaderboard"), paragraph(caption), [Panel(draw)], legend)]


def leading(
    results: Results, models: list[str], count: int, table: pd.DataFrame | None = None
) -> list[str]:
    """Of the models in the table: `models`, and the best others up to `count`. Best first."""
    ranked = facts.ranked(results, results.leaderboard if table is None else table)
    wanted = [model for model in models if model in ranked]
    chosen = [*dict.fromkeys(wanted + ranked)][: max(count, len(wanted))]
    return sorted(chosen, key=ranked.index)


def honest_and_leaking(results: Results, models: list[str]) -> list[Chart]:
    table, metric = results.table("audit"), results.metric
    if table.empty or not models:
        return []
    table = table.dropna(subset=metric.name)
    leaks = dict(zip(table["evaluation"], table["leaking"], strict=True))
    warm = cycle([Style(RED, "s"), Style(ORANGE, "^"), Style("#cc79a7", "D"), Style(MUTED, "v")])
    looks = {  # the honest one is last, and so on top
        name: (next(warm) if leaks[name] else _TIED).dots
        for name in sorted(leaks, key=lambda name: not leaks[name])
    }
    scores = table.pivot(index="model", columns="evaluation", values=metric.name)
    scores = scores.reindex(index=table["model"].unique(), columns=list(looks))
    values = scores.to_numpy(float)

    def draw(plot: Plot) -> None:
        plot.linked_dots(scores, list(looks.values()))
        _score_axis(plot, results, score_range(metric, values[:, -1], values))
        plot.arrowheads(values)

    legend = {}
    for name, style in reversed(looks.items()):
        shown = cell(results, "evaluation", name)
        legend[Message("{evaluation} (leaking)", evaluation=shown) if leaks[name] else shown] = (
            style
        )
    caption = Message(
        "The same models under each evaluation. Only the blue dot says how well a model does on "
        "new data. In the others, the model had information about its test rows."
    )
    title = Message("Honest and leaking scores")
    return [Chart("audit", title, caption, [Panel(draw)], legend, wide=True, shrinks=True)]


def cliques(ranks: np.ndarray, difference: float) -> list[tuple[int, int]]:
    """The first and last index of each longest run of sorted ranks within the difference.

    >>> cliques(np.array([1.0, 1.5, 2.4, 5.0]), 1.0)
    [(0, 1), (1, 2)]
    """
    lasts = np.searchsorted(ranks, ranks + difference, side="right") - 1
    return [
        (first, int(last))
        for first, last in enumerate(lasts)
        if last > first and (first == 0 or last > lasts[first - 1])
    ]


def critical_difference(results: Results, models: list[str]) -> list[Chart]:
    table, friedman = results.table("ranks"), results.run.get("friedman")
    if table.empty or not friedman:
        return []
    table = table.dropna(subset="mean_rank").sort_values("mean_rank")
    ranks, difference = table["mean_rank"].to_numpy(float), friedman["critical_difference"]

    def draw(plot: Plot) -> None:
        bars, half = cliques(ranks, difference), (len(ranks) + 1) // 2
        ax, last, first_row = plot.ax, max(2, len(ranks), math.ceil(ranks[-1])), 1 + len(bars) / 2
        side = (last - 1) / 2  # the room for names: a quarter of the width on each side
        names = fitted(list(table["model"]), plot.width / 4 - 5 * plot.size, plot.size, 2)
        for index, (name, rank) in enumerate(zip(names, ranks, strict=True)):
            y = first_row + min(index, len(ranks) - 1 - index)
            edge = 1 - side / 20 if index < half else last + side / 20
            ax.plot([rank, rank, edge], [0, y, y], color=GREY, linewidth=0.8)
            words = f"{name} ({rank:.2f})\u00a0" if index < half else f"\u00a0({rank:.2f}) {name}"
            ax.text(edge, y, words, ha="right" if index < half else "left", va="center")
        for level, ends in enumerate(bars, 1):
            ax.plot(ranks[[*ends]], [level / 2] * 2, color=BLUE, lw=3, solid_capstyle="round")
        ax.set(xlim=(1 - side, last + side), ylim=(0, first_row + half - 0.3), yticks=[])
        ax.set_xticks(range(1, last + 1, last // 20 + 1))
        ax.spines["bottom"].set_bounds(1, last)
        plot.height = (first_row + half) * plot.size * (2.5 if "\n" in "".join(names) else 1.8)
        plot.titles(x=Message("Mean rank (1 is best)"))

    caption = [
        Message(
            "Mean ranks over {count} data sets. A bar joins models whose ranks differ by less than "
            "{difference:.2f}, the critical difference of Nemenyi's test. They are tied.",
            count=friedman["datasets"],
            difference=difference,
        )
    ]
    if friedman["p"] is not None:
        chi2, p = friedman["chi2"], friedman["p"]
        caption.append(Message("Friedman's test: χ² = {chi2:.1f}, p = {p:.2g}.", chi2=chi2, p=p))
    title = Message("Critical-difference diagram")
    return [Chart("critical-difference", title, paragraph(caption), [Panel(draw)], wide=True)]


def ranks_by_data_set(results: Results, models: list[str]) -> list[Chart]:
    table = results.table("scores")
    shown = leading(results, models, MODELS)
    if table.empty or not shown:
        return []
    ranks = table.pivot(index="dataset", columns="model", values="rank")
    ranks = ranks.reindex(index=table["dataset"].unique(), columns=shown)
    last = max(2, table["rank"].max())

    def draw(plot: Plot) -> None:
        plot.heat_map(ranks, (last - ranks) / (last - 1))
        plot.titles(Message("Model"), Message("Data set"))

    caption = [
        Message("Each model's rank on each data set. Darker is better."),
        *best_models(len(shown), len(facts.scored(results))),
    ]
    title = Message("Ranks by data set")
    return [Chart("ranks-by-data-set", title, paragraph(caption), [Panel(draw)], wide=True)]
