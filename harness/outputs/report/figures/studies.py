"""The figures of an audit and of a suite."""

from itertools import cycle

import numpy as np

from harness.outputs.report import facts
from harness.outputs.report.drawing.canvas import BLUE, FULL, GREY, INK, MUTED, ORANGE, RED, Canvas
from harness.outputs.report.drawing.figure import Figure, key
from harness.outputs.report.drawing.rows import ROW, Rows, heat_map
from harness.outputs.report.figures.leaderboard import score_axis
from harness.results import Results

MODELS = 10  # the most columns whose names stay legible
_LEAK_COLOURS = (RED, "#e6a419", "#9254b8", ORANGE)


def flattery(results: Results) -> list[Figure]:
    table = results.table("audit")
    if table.empty or facts.scored(results).empty:
        return []
    metric = results.metric.name
    table = table.dropna(subset=metric)
    leaks = dict(zip(table["evaluation"], table["leaking"], strict=True))
    evaluations = sorted(leaks, key=lambda name: not leaks[name])  # the honest one is drawn on top
    warm = cycle(_LEAK_COLOURS)
    colours = [next(warm) if leaks[name] else BLUE for name in evaluations]
    scores = table.pivot(index="model", columns="evaluation", values=metric)
    values = scores.reindex(index=table["model"].unique(), columns=evaluations).to_numpy(float)
    axis = score_axis(results, values[:, -1], values)
    chart = Rows(list(table["model"].unique()), axis, width=FULL)
    for row, own in enumerate(values):
        chart.linked_dots(row, own, colours)
    legend = [
        key(name + " (leaking)" * bool(leaks[name]), colour, "dot")
        for name, colour in zip(evaluations, colours, strict=True)
    ]
    caption = (
        "The same models under each evaluation. Only the blue score says how a model does on new "
        "data; the others leak, and are shown only to measure by how much."
    )
    return [Figure("audit", "Honest and leaking scores", caption, [chart], legend)]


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


def critical_difference(results: Results) -> list[Figure]:
    table, friedman = results.table("ranks"), results.run.get("friedman")
    if table.empty or not friedman:
        return []
    table = table.dropna(subset="mean_rank").sort_values("mean_rank")
    ranks, difference = table["mean_rank"].to_numpy(float), friedman["critical_difference"]
    bars, better_half = cliques(ranks, difference), (len(ranks) + 1) // 2
    left, right, top = 210, FULL - 210, 62
    first_label = top + 26 + 8 * len(bars)
    canvas = Canvas(FULL, first_label + ROW * better_half)

    def x(rank: float) -> float:
        return left + (rank - 1) / max(len(ranks) - 1, 1) * (right - left)

    ruler = min(x(1 + difference), FULL - 2)
    canvas.line((left, left, left, ruler, ruler, ruler), (20, 28, 24, 24, 20, 28), BLUE)
    canvas.text(left, 10, f"Critical difference: {difference:.2f}", fill=BLUE)
    canvas.text(left - 16, top - 15, "Mean rank", "end", MUTED)
    canvas.line((left, right), (top, top), INK)
    for rank in range(1, len(ranks) + 1, len(ranks) // 20 + 1):
        canvas.line((x(rank), x(rank)), (top - 5, top), INK)
        canvas.text(x(rank), top - 15, rank, "middle", MUTED)
    for index, (model, rank) in enumerate(zip(table["model"], ranks, strict=True)):
        side, anchor, edge = (-1, "end", left) if index < better_half else (1, "start", right)
        y = first_label + ROW * min(index, len(ranks) - 1 - index)
        canvas.line((x(rank), x(rank), edge + 10 * side), (top, y, y), GREY)
        canvas.text(edge + 16 * side, y, f"{rank:.2f}", anchor, MUTED)
        canvas.text(edge + 54 * side, y, model, anchor, room=150)
    for level, (first, last) in enumerate(bars):
        ends = x(ranks[first]) - 3, x(ranks[last]) + 3
        canvas.line(ends, [top + 13 + 8 * level] * 2, BLUE, stroke_width=4, stroke_linecap="round")
    caption = (
        f"Mean ranks over {friedman['datasets']} data sets; 1 is best. Models that a bar joins "
        "cannot be told apart by Nemenyi's test."
    )
    if friedman["p"] is not None:
        caption += f" Friedman's test: χ² = {friedman['chi2']:.1f}, p = {friedman['p']:.2g}."
    return [Figure("critical-difference", "Critical-difference diagram", caption, [canvas])]


def ranks_by_data_set(results: Results) -> list[Figure]:
    table = results.table("scores")
    models = facts.ranked(results, table)
    if not models:
        return []
    shown, names = models[:MODELS], list(table["dataset"].unique())
    ranks = table.pivot(index="dataset", columns="model", values="rank")
    cells = ranks.reindex(index=names, columns=shown).to_numpy(float)
    strengths = 0.65 * (len(models) - cells) / max(len(models) - 1, 1)
    chart = heat_map(list(map(str, names)), shown, cells, strengths, width=FULL)
    caption = "Each model's rank on each data set; darker is better."
    caption += facts.portion(len(shown), len(models), "best", "models")
    return [Figure("ranks-by-data-set", "Ranks by data set", caption, [chart])]
