"""Predictions for test rows beside the truth."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from harness.messages import Message, paragraph
from harness.outputs import facts
from harness.outputs.figures.chart import Chart, Panel
from harness.outputs.figures.plot import (
    ACTUAL,
    BLUE,
    GREY,
    GUIDE,
    ORANGE,
    Plot,
    Style,
    positions,
    styles,
    thinned,
)
from harness.outputs.tables import label
from harness.results import Results

POINTS, PERIODS, GROUPS, CLASSES = 600, 240, 6, 12  # the most that one figure shows
WORST = 10  # so many of the largest errors are never left out
FEW_POINTS = 30  # up to this many a model, all models share one small panel
_FITTED, _TESTED = Style(ORANGE, "s", (0, (4, 1.6))), Style(BLUE, "^")


def largest_groups(table: pd.DataFrame, column: str, most: int) -> tuple[list, list[Message]]:
    """The groups with the greatest mean, and a sentence if there are more. One series is [None]."""
    means = table.groupby("group")[column].mean()
    words = Message(
        "The {shown} largest of {total} groups are shown.", shown=most, total=len(means)
    )
    return list(means.nlargest(most).index) or [None], [words] * (len(means) > most)


def of_group(table: pd.DataFrame, group: object) -> pd.DataFrame:
    return table if group is None else table[table["group"] == group]


def _rows(results: Results, models: list[str]) -> tuple[dict[str, pd.DataFrame], list[Message]]:
    """Each model's predictions, and a sentence if there are other seeds."""
    table = results.predictions
    if table.empty or not models:
        return {}, []
    first = table[table["model"].isin(models) & (table["seed"] == table["seed"].min())]
    words = [Message("The predictions are those of the first seed.")] * (
        table["seed"].nunique() > 1
    )
    return {model: first[first["model"] == model] for model in models}, words


def _latest(periods: pd.Series) -> tuple[pd.Series, list[Message]]:
    periods = periods.drop_duplicates().sort_values()
    words = Message(
        "The latest {shown} of {total:,} periods are shown.", shown=PERIODS, total=len(periods)
    )
    return periods.iloc[-PERIODS:], [words] * (len(periods) > PERIODS)


def _line(plot: Plot, rows: pd.DataFrame, column: str, periods: pd.Series, style: Style) -> None:
    """One value a period, although repeated folds give several."""
    means = rows[rows["time"].isin(periods)].groupby("time")[column].mean()
    plot.series(positions(means.index), means.to_numpy(float), style)


def over_time(results: Results, models: list[str]) -> list[Chart]:
    rows, seeds = _rows(results, models)
    if not rows or facts.classifies(results) or rows[models[0]]["time"].nunique() < 2:
        return []
    caption, points = (
        [Message("Predictions for periods that a model had not seen.")],
        len(rows[models[0]]),
    )
    if (
        rows[models[0]].duplicated(["group", "time"]).any()
        and rows[models[0]]["step"].nunique() > 1
    ):
        rows = {model: own[own["step"] == own["step"].min()] for model, own in rows.items()}
        caption.append(Message("Only the first step ahead is shown."))
    best, looks = rows[models[0]], styles(models)
    (groups, others), (periods, earlier) = (
        largest_groups(best, "actual", GROUPS),
        _latest(best["time"]),
    )

    def draw(group: object, plot: Plot) -> None:
        _line(plot, of_group(best, group), "actual", periods, ACTUAL)
        for model in reversed(models):
            _line(plot, of_group(rows[model], group), "predicted", periods, looks[model])
        plot.timeline(periods, facts.time_title(results))
        plot.titles(y=facts.target_title(results))

    return [
        Chart(
            "predictions-over-time",
            Message("Predictions over time"),
            paragraph(caption + seeds + others + earlier),
            [Panel(partial(draw, group), label(group)) for group in groups],
            {Message("Actual"): ACTUAL} | looks,
            wide=points > FEW_POINTS,
            shrinks=True,
        )
    ]


def fitted_and_tested(results: Results, models: list[str]) -> list[Chart]:
    """With one split: the rows that a model learnt from, beside those that it was tested on."""
    table = results.table("fitted")
    models = [model for model in facts.ranked(results, table) if model in models]
    tested, seeds = _rows(results, models)
    if not tested or facts.classifies(results):
        return []
    trained = {model: table[table["model"] == model] for model in models}
    known = pd.concat([trained[models[0]], tested[models[0]]])
    caption = [
        Message(
            "Fitted values are for rows that the model learnt from. Only the test rows "
            "show its accuracy."
        ),
        *seeds,
    ]
    legend = {Message("Fitted (training rows)"): _FITTED, Message("Predicted (test rows)"): _TESTED}

    def draw_series(model: str, group: object, periods: pd.Series, plot: Plot) -> None:
        _line(plot, of_group(known, group), "actual", periods, ACTUAL)
        _line(plot, of_group(trained[model], group), "fitted", periods, _FITTED)
        _line(plot, of_group(tested[model], group), "predicted", periods, _TESTED)
        plot.timeline(periods, facts.time_title(results))
        plot.titles(y=facts.target_title(results))
        learnt, test = positions(table["time"]).max(), positions(tested[model]["time"]).min()
        if learnt < test:
            start, end = plot.ax.set_xlim(plot.ax.get_xlim())
            plot.ax.axvspan(max(start, (learnt + test) / 2), end, color=GREY, alpha=0.14, lw=0)

    def draw_points(model: str, plot: Plot) -> None:
        fitted, predicted = _pairs(trained[model], "fitted"), _pairs(tested[model])
        for pairs, style in ((fitted, _FITTED), (predicted, _TESTED)):
            plot.scatter(pairs[:, 0], pairs[:, 1], style)
        _square(results, plot)

    if known["time"].isna().any():
        panels = [Panel(partial(draw_points, model), model) for model in models]
        legend = {name: style.dots for name, style in legend.items()}
    else:
        groups, others = largest_groups(known, "actual", max(1, GROUPS // len(models)))
        periods, earlier = _latest(known["time"])
        panels = [
            Panel(
                partial(draw_series, model, group, periods),
                model if group is None else f"{model}: {group}",
            )
            for group in groups
            for model in models
        ]
        caption += others + earlier
        legend = {Message("Actual"): ACTUAL} | legend
    title = Message("Training rows and test rows")
    return [Chart("fitted-and-test", title, paragraph(caption), panels, legend)]


def _pairs(rows: pd.DataFrame, column: str = "predicted") -> np.ndarray:
    pairs = rows[["actual", column]].to_numpy(float)
    by_error = pairs[np.argsort(np.abs(pairs[:, 0] - pairs[:, 1]))]
    return np.r_[thinned(by_error[:-WORST], POINTS - WORST), by_error[-WORST:]]


def _square(results: Results, plot: Plot) -> None:
    plot.diagonal()
    plot.titles(Message("Actual {target}", target=facts.target_title(results)), _predicted(results))


def _predicted(results: Results) -> Message:
    return Message("Predicted {target}", target=facts.target_title(results))


def residual_title(results: Results) -> Message:
    return Message("Residual of {target}", target=facts.target_title(results))


def _scatter(
    results: Results,
    models: list[str],
    chart: Chart,
    points: Callable[[np.ndarray], np.ndarray],
    finish: Callable[[Plot], None],
) -> list[Chart]:
    """Fill the chart with `points`, which turns pairs of actual and predicted into x and y."""
    rows, seeds = _rows(results, models)
    if not rows or facts.classifies(results):
        return []
    drawn = {model: points(_pairs(own)) for model, own in rows.items()}
    total, looks = len(rows[models[0]]), styles(models)

    def draw(shown: list[str], plot: Plot) -> None:
        for model in reversed(shown):
            plot.scatter(drawn[model][:, 0], drawn[model][:, 1], looks[model])
        plot.cover(*np.concatenate(list(drawn.values())).T)
        finish(plot)

    caption = [chart.caption, *seeds]
    if total > POINTS:
        caption.append(
            Message(
                "{shown} of {total:,} points are shown, among them the largest errors.",
                shown=POINTS,
                total=total,
            )
        )
    if total <= FEW_POINTS:
        panels, legend = [Panel(partial(draw, models))], {m: s.dots for m, s in looks.items()}
    else:
        panels, legend = [Panel(partial(draw, [model]), model) for model in models], {}
    return [Chart(chart.name, chart.title, paragraph(caption), panels, legend)]


def against_actual(results: Results, models: list[str]) -> list[Chart]:
    caption = Message("Perfect predictions would lie on the dashed line.")
    chart = Chart("actual-against-predicted", Message("Actual against predicted"), caption, [])
    return _scatter(results, models, chart, lambda pairs: pairs, partial(_square, results))


def residuals(results: Results, models: list[str]) -> list[Chart]:
    def finish(plot: Plot) -> None:
        plot.ax.axhline(0, **GUIDE.line())
        plot.titles(_predicted(results), residual_title(results))

    caption = Message(
        "A residual is the actual value minus the prediction. A good model's residuals "
        "lie around zero, without a pattern."
    )
    chart = Chart("residuals", Message("Residuals"), caption, [])
    return _scatter(results, models, chart, lambda p: np.c_[p[:, 1], p[:, 0] - p[:, 1]], finish)


def confusion(results: Results, models: list[str]) -> list[Chart]:
    table = results.table("confusion")
    if table.empty or not models:
        return []
    totals = table.groupby("actual", sort=False)["count"].sum()
    classes = totals.index[totals.index.isin(totals.nlargest(CLASSES).index)]
    names = [facts.class_name(results, each) for each in classes]

    def draw(model: str, plot: Plot) -> None:
        counts = table[table["model"] == model].pivot_table("count", "actual", "predicted", "sum")
        sizes = counts.sum(axis=1).reindex(classes).to_numpy(float)
        cells = counts.reindex(index=classes, columns=classes).fillna(0).to_numpy(float)
        plot.heat_map(pd.DataFrame(cells, names, names), cells / np.maximum(sizes, 1)[:, None])
        plot.titles(Message("Predicted class"), Message("Actual class"))

    caption = [
        Message("The number of test rows. A darker cell is a larger share of its actual class.")
    ]
    if len(classes) < len(totals):
        caption.append(
            Message(
                "The {shown} most common of {total} classes are shown.",
                shown=CLASSES,
                total=len(totals),
            )
        )
    panels = [Panel(partial(draw, model), model) for model in models]
    title = Message("Confusion matrices")
    return [Chart("confusion", title, paragraph(caption), panels, columns=2 * (len(classes) > 4))]


def roc_curve(positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """False and true positive rates, a row for each distinct threshold.

    >>> roc_curve(np.array([True, False, True]), np.array([0.9, 0.5, 0.5])).tolist()
    [[0.0, 0.0], [0.0, 0.5], [1.0, 1.0]]
    """
    order = np.argsort(-scores)
    counts = np.cumsum(np.c_[~positive[order], positive[order]], axis=0)
    ends = np.r_[np.diff(scores[order]) != 0, True]
    return np.r_[[[0, 0]], counts[ends] / counts[-1]]


def roc(results: Results, models: list[str]) -> list[Chart]:
    rows, seeds = _rows(results, models)
    positive, curves = results.run["dataset"]["positive"], {}
    for model, own in rows.items():
        if positive is not None and own["actual"].nunique() == 2:
            scores = own[f"p_{positive}"].to_numpy(float)
            if np.isfinite(scores).all():
                is_positive = own["actual"].map(label).to_numpy() == label(positive)
                curves[model] = thinned(roc_curve(is_positive, scores), POINTS)
    legend = {model: style.unmarked for model, style in styles(models).items() if model in curves}

    def draw(plot: Plot) -> None:
        for model, curve in curves.items():
            plot.series(curve[:, 0], curve[:, 1], legend[model])
        plot.diagonal()
        plot.percent(plot.ax.xaxis)
        plot.percent(plot.ax.yaxis)
        plot.titles(Message("False positive rate"), Message("True positive rate"))

    if not curves:
        return []
    caption = Message(
        "How many rows of the class “{name}” are found (upwards), against how many other rows are "
        "wrongly put in it (across). The diagonal is guessing.",
        name=facts.class_name(results, positive),
    )
    return [
        Chart("roc", Message("ROC curves"), paragraph([caption, *seeds]), [Panel(draw)], legend)
    ]
