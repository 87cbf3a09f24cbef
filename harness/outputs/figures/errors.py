"""Where the errors lie: their spread, and by period, by group and by step ahead."""

import math
from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd

from harness.messages import Message, paragraph
from harness.numerics import correlations
from harness.outputs import facts
from harness.outputs.figures.chart import Chart, Panel
from harness.outputs.figures.plot import (
    ACTUAL,
    BLUE,
    GREY,
    GRID,
    GUIDE,
    INK,
    MUTED,
    ORANGE,
    Plot,
    finite,
    short_number,
    styles,
)
from harness.outputs.figures.predictions import residual_title
from harness.outputs.figures.scores import best_models, leading
from harness.outputs.tables import label, percent
from harness.protocol.metrics import METRICS, Metric, Scored
from harness.results import Results

PERIODS, GROUPS = 16, 40  # the most columns and rows that stay legible


def _errors(results: Results, models: Iterable[str]) -> dict[str, pd.DataFrame]:
    """Each model's predictions of numbers."""
    table = results.predictions
    if table.empty or facts.classifies(results):
        return {}
    rows = dict(list(table[["actual", "predicted"]].astype(float).groupby(table["model"])))
    return {model: rows[model] for model in models if model in rows}


def error_distributions(results: Results, models: list[str]) -> list[Chart]:
    rows = _errors(results, leading(results, models, 12))
    if not rows:
        return []
    errors = [(own["actual"] - own["predicted"]).to_numpy() for own in rows.values()]
    boxes = np.array([np.quantile(own, [0.05, 0.25, 0.5, 0.75, 0.95]) for own in errors])
    few = len(errors[0]) < 12

    def draw(plot: Plot) -> None:
        plot.rows(list(rows))
        plot.ax.axvline(0, **GUIDE.line())
        plot.segments(boxes[:, 1], boxes[:, 3], "#a9c6e4", plot.size)
        if few:
            places = np.repeat(range(len(errors)), [len(own) for own in errors])
            plot.ax.plot(np.concatenate(errors), places, "o", color=BLUE, ms=3.4, mew=0)
        else:
            plot.segments(boxes[:, 0], boxes[:, 4], BLUE, 0.9, zorder=1.9)
        plot.ax.plot(boxes[:, 2], range(len(boxes)), "|", color=INK, ms=plot.size, mew=1.4)
        drawn, reach = plot.ax.dataLim.intervalx, 4 * np.median(np.abs(boxes).max(axis=1))
        if 0 < reach < np.abs(drawn).max():
            plot.ax.set_xlim(np.clip(1.05 * drawn, -reach, reach))
            plot.arrowheads(boxes)
        plot.titles(x=residual_title(results))

    caption = [
        Message("A box holds the middle half of a model's errors, and its mark is the median."),
        Message("An error above 0 means that the prediction was too low."),
        Message("Each dot is one error.") if few else Message("The line holds 90% of them."),
        *best_models(len(rows), len(facts.scored(results))),
    ]
    title = Message("Error distributions")
    return [Chart("error-distributions", title, paragraph(caption), [Panel(draw)])]


def taylor_points(actual: np.ndarray, predicted: np.ndarray) -> tuple[float, float]:
    """A model's place in a Taylor diagram, where the actual values lie at (1, 0).

    >>> np.round(taylor_points(np.array([1.0, 2, 3]), np.array([6.0, 4, 2])), 6).tolist()
    [-2.0, 0.0]
    """
    spread = predicted.std() / actual.std()
    correlation = correlations(predicted[:, None], actual)[0] if np.ptp(predicted) else 0.0
    return spread * correlation, spread * math.sqrt(max(0, 1 - correlation**2))


def taylor(results: Results, models: list[str]) -> list[Chart]:
    rows = _errors(results, leading(results, models, 6))
    points = {
        model: taylor_points(*own.to_numpy().T)
        for model, own in rows.items()
        if len(own) > 2 and np.ptp(own["actual"]) > 0
    }
    points = {model: point for model, point in points.items() if math.hypot(*point) <= 4}
    if not points:
        return []
    looks = {name: own.dots for name, own in styles([*dict.fromkeys([*models, *points])]).items()}
    radius = max(1.25, math.ceil(4.2 * max(math.hypot(*p) for p in points.values())) / 4)
    both_sides = any(x < 0 for x, _ in points.values())

    def draw(plot: Plot) -> None:
        _taylor_frame(plot, radius, both_sides)
        plot.series([1], [0], ACTUAL.dots, clip_on=False, zorder=3)
        for model, (x, y) in reversed(points.items()):
            plot.series([x], [y], looks[model], clip_on=False, markersize=6.5, zorder=3)

    caption = [
        Message("The nearer a model is to the black dot, the better it follows the actual values."),
        Message("Dashed arcs mark equal RMSE after bias is removed, in standard deviations."),
        *best_models(len(points), len(facts.scored(results))),
    ]
    legend = {Message("Actual"): ACTUAL.dots} | {model: looks[model] for model in points}
    return [Chart("taylor", Message("Taylor diagram"), paragraph(caption), [Panel(draw)], legend)]


def _taylor_frame(plot: Plot, radius: float, both_sides: bool) -> None:
    ax = plot.ax
    write = partial(ax.text, size=0.88 * plot.size, color=MUTED, ha="center", va="center")
    turn = np.linspace(0, np.pi, 91)
    circle = np.array([np.cos(turn), np.sin(turn)])
    rim = circle if both_sides else circle[:, :46]
    step = 0.25 if radius <= 1.5 and not both_sides else 0.5 if radius <= 2 else 1
    spreads = np.arange(step, radius + 0.01, step)
    for spread in spreads:
        ax.plot(*spread * rim, color=GREY if spread == 1 else GRID, linewidth=0.8)
    for error in spreads[:4]:
        x, y = error * circle + [[1], [0]]
        inside = (np.hypot(x, y) <= radius) & (both_sides | (x >= 0))
        ax.plot(np.where(inside, x, np.nan), y, **GUIDE.line())
        write(x[60], y[60], f"{error:g}", bbox={"fc": "white", "lw": 0, "pad": 0.6})
    wide = (-0.99, -0.9, -0.7, -0.4, 0, 0.4, 0.7, 0.9, 0.99)
    for correlation in wide if both_sides else (0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.99):
        end = radius * np.array([correlation, math.sqrt(1 - correlation**2)])
        ax.plot([0, end[0]], [0, end[1]], color=GRID if correlation else GREY, lw=0.8, zorder=1)
        x, y = (1.06 + 0.06 * abs(correlation)) * end
        write(x, y, f"{correlation:g}")
    ax.plot(*radius * rim, color=GREY, linewidth=0.8)
    x, y, angle = (0, 1.2 * radius, 0) if both_sides else (0.85 * radius, 0.85 * radius, -45)
    write(x, y, label(Message("Correlation")), size=plot.size, rotation=angle)
    left = -radius * both_sides
    ticks = [*-spreads[::-1][: both_sides * len(spreads)], 0, *spreads]
    ax.set_xticks(ticks, [f"{abs(tick):g}" for tick in ticks])
    ax.set(xlim=(1.2 * left, 1.2 * radius), ylim=(0, (1.1 + 0.16 * both_sides) * radius), yticks=[])
    ax.spines["bottom"].set_bounds(left, radius)
    ax.set_aspect("equal", anchor="S")
    plot.height = min(
        (plot.width - 3 * plot.size) * (0.525 if both_sides else 0.92), 25 * plot.size
    )
    plot.titles(x=Message("Standard deviation, divided by that of the actual values"))


def _error_metric(results: Results) -> Metric | None:
    """One that means something within a period or a group. None stands for the error rate."""
    if facts.classifies(results):
        return None
    return METRICS["mae"] if results.metric.higher_is_better else results.metric


def _mean_errors(results: Results, table: pd.DataFrame, by: list[object]) -> pd.DataFrame:
    """The first key names the rows, and the second the columns."""
    metric = _error_metric(results)
    if metric is None:
        return (table["actual"] != table["predicted"]).groupby(by).mean().unstack()
    actual, predicted, scale = table.reindex(columns=["actual", "predicted", "scale"]).T.to_numpy(
        float
    )
    losses = pd.Series(metric.row_losses(Scored(actual, predicted, scale=scale)), table.index)
    return losses.groupby(by).mean().unstack().map(metric.from_mean_loss)


def _error_map(results: Results, means: pd.DataFrame, across: str, down: str = "") -> Panel:
    """The darkest shade is a high quantile, so that one wild cell does not pale the others."""
    metric = _error_metric(results)
    darkest = np.quantile(finite(means, [0]), 0.95) or 1
    decimals = max(0, 2 - math.floor(math.log10(darkest)))

    def write(value: float) -> str:
        if metric is None or metric.unit == "percent":
            return percent(value)
        return f"{value:,.{decimals}f}" if decimals < 6 and value < 1e7 else short_number(value)

    def draw(plot: Plot) -> None:
        plot.heat_map(means, 0.7 * np.minimum(means / darkest, 1), ORANGE, write)
        plot.titles(across, down)

    return Panel(draw, facts.metric_title(results, metric) if metric else Message("Error rate"))


def over_time(results: Results, models: list[str]) -> list[Chart]:
    table = results.predictions
    if not models or table.empty:
        return []
    codes, periods = pd.factorize(table["time"], sort=True)
    if len(periods) < 2:
        return []
    names = [label(period) for period in periods]
    most = PERIODS if len(names[0]) <= 7 else 10
    span = 1 if len(names) <= most else math.ceil(len(names) / 10)
    means = _mean_errors(results, table, [table["model"], codes // span])
    caption = [Message("Each model's error in each test period. Darker is worse.")]
    breaks = {label(period) for period in results.run["dataset"]["breaks"]}
    if span > 1:
        caption.append(Message("A column covers {span} periods, from the one named.", span=span))
    elif breaks & set(names):
        names = [f"{name}*" if name in breaks else name for name in names]
        caption.append(Message("* marks a declared break in the data."))
    means = means.reindex(facts.scored(results)["model"]).set_axis(names[::span], axis=1)
    panel = _error_map(results, means, facts.time_title(results))
    title, wide = Message("Errors over time"), means.shape[1] > 5
    return [Chart("errors-over-time", title, paragraph(caption), [panel], wide=wide)]


def by_group(results: Results, models: list[str]) -> list[Chart]:
    table = results.predictions
    if not models or table.empty or table["group"].nunique() < 2 or not results.forecast.empty:
        return []
    models = leading(results, models, 6)
    table = table[table["model"].isin(models)]
    means = _mean_errors(results, table, [table["group"], table["model"]])[models]
    hardest = means.nlargest(GROUPS, models[0])
    caption = [
        Message("Each model's error in each group. Darker is worse."),
        *best_models(len(models), len(facts.scored(results))),
    ]
    if len(hardest) < len(means):
        caption.append(
            Message(
                "The {shown} groups with the largest errors are shown, of {total}.",
                shown=len(hardest),
                total=len(means),
            )
        )
    panel = _error_map(results, hardest, Message("Model"), results.run["dataset"]["group"] or "")
    title = Message("Errors by group")
    return [Chart("errors-by-group", title, paragraph(caption), [panel], wide=len(models) > 3)]


def by_step(results: Results, models: list[str]) -> list[Chart]:
    table, metric = results.table("steps"), results.metric
    if table.empty or not models:
        return []
    legend = styles(models)

    def draw(plot: Plot) -> None:
        for model, style in legend.items():
            own = table[table["model"] == model].sort_values("step")
            plot.series(own["step"], own[metric.name], style)
        plot.cover(y=[] if metric.higher_is_better else [0])
        plot.whole_numbers(plot.ax.xaxis)
        plot.titles(Message("Periods ahead"), facts.metric_title(results))
        if metric.unit == "percent":
            plot.percent(plot.ax.yaxis)

    caption = Message("Scores by the number of periods after the last one that a model had seen.")
    return [
        Chart("errors-by-step", Message("Errors by step ahead"), caption, [Panel(draw)], legend)
    ]
