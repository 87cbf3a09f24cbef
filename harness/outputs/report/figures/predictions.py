"""Out-of-fold predictions beside the truth."""

from itertools import cycle

import numpy as np
import pandas as pd

from harness.outputs.report import facts
from harness.outputs.report.drawing.axes import Axis, linear, positions, timeline
from harness.outputs.report.drawing.canvas import FULL, INK, PALETTE, Canvas
from harness.outputs.report.drawing.figure import Figure, key, panel_width
from harness.outputs.report.drawing.plot import Plot
from harness.outputs.report.drawing.rows import heat_map
from harness.results import Results

POINTS, PERIODS, GROUPS, CLASSES = 800, 240, 6, 10  # the most that one figure shows
FEW_POINTS = 30  # up to this many a model, all models share one small chart


def featured(results: Results) -> list[str]:
    """The three models that are drawn in detail: the best, with a baseline always among them."""
    board = facts.scored(results)
    if board.empty:
        return []
    best = list(board["model"][:3])
    baselines = list(board["model"][board["family"] == "baseline"])
    return best if not baselines or baselines[0] in best else [*best[:2], baselines[0]]


def against_actual(results: Results) -> list[Figure]:
    models, table = featured(results), results.predictions
    if table.empty or not models:
        return []
    table = table[table["model"].isin(models)]
    seeds = " Predictions are the first seed's." if table["seed"].nunique() > 1 else ""
    table = table[table["seed"] == table["seed"].min()]
    rows = {model: table[table["model"] == model] for model in models}
    if facts.classifies(results):
        return _confusion(results, models) + _roc(results, rows, seeds)
    over_time = [_over_time(results, rows, seeds)] if table["time"].notna().any() else []
    return [*over_time, _scatter(results, rows, seeds)]


def _over_time(results: Results, rows: dict[str, pd.DataFrame], seeds: str) -> Figure:
    caption = "The leading models, on held-out rows."
    points = len(next(iter(rows.values())))  # with few, this shares a row with the scatter plot
    if results.run["protocol"]["horizon"] > 1:
        rows = {model: own[own["step"] == own["step"].min()] for model, own in rows.items()}
        caption += " Only the first step is shown."
    best = next(iter(rows.values()))
    count, periods = best["group"].nunique(), best["time"].drop_duplicates().sort_values()
    groups = facts.largest_groups(best, "actual", GROUPS) if count else [""]
    latest = periods.iloc[-PERIODS:]
    width = FULL if len(groups) == 1 and points > FEW_POINTS else panel_width(len(groups))
    panels: list[Canvas] = []
    for group in groups:
        lines = [_by_period(own, group, latest) for own in rows.values()]
        title, unit = facts.series_titles(results, group)
        plot = Plot(timeline(latest), linear(*lines, title=unit), title, width)
        for line, colour in reversed(list(zip(lines, PALETTE, strict=False))):
            plot.series(positions(line.index), line["predicted"], colour)
        plot.series(positions(lines[0].index), lines[0]["actual"], INK, weight=2.6)
        panels.append(plot)
    caption += seeds + facts.portion(len(groups), count, "largest", "groups")
    caption += facts.portion(len(latest), len(periods), "latest", "periods")
    legend = [key("actual", INK), *map(key, rows, PALETTE)]
    return Figure("predictions-over-time", "Predictions over time", caption, panels, legend)


def _by_period(rows: pd.DataFrame, group: object, periods: pd.Series) -> pd.DataFrame:
    """One actual and one predicted value a period, although repeated folds give several."""
    chosen = rows["time"].isin(periods)
    if group != "":
        chosen &= rows["group"] == group
    return rows[chosen].groupby("time")[["actual", "predicted"]].mean()


def _scatter(results: Results, rows: dict[str, pd.DataFrame], seeds: str) -> Figure:
    pairs = [own[["actual", "predicted"]].to_numpy(float) for own in rows.values()]
    total = len(pairs[0])
    pairs = [_thinned(pair[np.argsort(pair[:, 0])]) for pair in pairs]
    x, y = (linear(*pairs, title=title, count=4) for title in ("Actual", "Predicted"))
    if total <= FEW_POINTS:
        plots = [Plot(x, y, facts.target_title(results))]
        legend = [key(model, colour, "dot") for model, colour in zip(rows, PALETTE, strict=False)]
    else:
        plots, legend = [Plot(x, y, model, panel_width(len(rows))) for model in rows], []
    for plot in plots:
        plot.diagonal()
    for plot, pair, colour in reversed(list(zip(cycle(plots), pairs, PALETTE, strict=False))):
        plot.scatter(pair[:, 0], pair[:, 1], colour)
    caption = f"Perfect predictions would lie on the dashed line.{seeds}"
    if total > POINTS:
        caption += f" Thinned to {POINTS} of {total:,} points, evenly through the actual values."
    return Figure("actual-against-predicted", "Actual against predicted", caption, plots, legend)


def _thinned(ordered: np.ndarray, most: int = POINTS) -> np.ndarray:
    """Evenly spaced rows, the first and the last among them."""
    return ordered[np.linspace(0, len(ordered) - 1, min(most, len(ordered))).round().astype(int)]


def _confusion(results: Results, models: list[str]) -> list[Figure]:
    table = results.table("confusion")
    if table.empty:
        return []
    totals = table.groupby("actual", sort=False)["count"].sum()
    classes = totals.index[totals.index.isin(totals.nlargest(CLASSES).index)]
    labels = [facts.class_name(results, label) for label in classes]
    panels = []
    for model in models:
        counts = table[table["model"] == model].pivot_table("count", "actual", "predicted", "sum")
        sizes = counts.sum(axis=1).reindex(classes).to_numpy(float)
        cells = counts.reindex(index=classes, columns=classes).fillna(0).to_numpy(float)
        width = panel_width(len(models) if len(classes) <= 4 else 1)
        shares = cells / np.maximum(sizes, 1)[:, None]
        panels.append(
            heat_map(labels, labels, cells, shares, title=model, across="Predicted", width=width)
        )
    caption = "Rows are the actual classes; the shade is the share of the row."
    caption += facts.portion(len(classes), len(totals), "commonest", "classes")
    return [Figure("confusion", "Confusion matrices", caption, panels)]


def roc_curve(positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """False and true positive rates, a row for each distinct threshold.

    >>> roc_curve(np.array([True, False, True]), np.array([0.9, 0.5, 0.5])).tolist()
    [[0.0, 0.0], [0.0, 0.5], [1.0, 1.0]]
    """
    order = np.argsort(-scores)
    counts = np.cumsum(np.c_[~positive[order], positive[order]], axis=0)
    ends = np.r_[np.diff(scores[order]) != 0, True]
    return np.r_[[[0, 0]], counts[ends] / counts[-1]]


def _roc(results: Results, rows: dict[str, pd.DataFrame], seeds: str) -> list[Figure]:
    best = next(iter(rows.values()))
    columns = [column for column in best if column.startswith("p_")]
    if len(columns) != 2 or best["actual"].nunique() != 2:
        return []
    label = columns[1].removeprefix("p_")
    ticks = {quarter / 4: f"{quarter / 4:.0%}" for quarter in range(5)}
    x, y = (Axis(0, 1, ticks, f"{kind} positive rate") for kind in ("False", "True"))
    plot, legend = Plot(x, y), []
    plot.diagonal()
    for (model, own), colour in zip(rows.items(), PALETTE, strict=False):
        scores = own[columns[1]].to_numpy(float)
        if np.isfinite(scores).all():
            curve = _thinned(roc_curve((own["actual"].astype(str) == label).to_numpy(), scores))
            plot.series(curve[:, 0], curve[:, 1], colour, marked=False)
            legend.append(key(model, colour))
    positive = facts.class_name(results, label)
    caption = f"The positive class is “{positive}”; the dashed line is chance.{seeds}"
    return [Figure("roc", "ROC curves", caption, [plot], legend)] if legend else []
