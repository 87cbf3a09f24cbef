"""How searches went: in a bench, and tuner against tuner in a duel."""

from itertools import cycle

import numpy as np
import pandas as pd

from harness.outputs.report import facts
from harness.outputs.report.drawing.axes import linear, logarithmic
from harness.outputs.report.drawing.canvas import BLUE, GREY, ORANGE, PALETTE, Canvas
from harness.outputs.report.drawing.figure import Figure, key, panel_width
from harness.outputs.report.drawing.plot import Plot
from harness.outputs.report.drawing.rows import Rows, heat_map
from harness.results import Results

PANELS = 9
CHANCE = "random"  # the tuner that the others must beat


def _changes(
    xs: pd.Series | pd.Index, ys: pd.Series, most: int = 200
) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a best-so-far curve; a long one keeps them densest where it falls fastest."""
    across, up = np.asarray(xs, float), np.asarray(ys, float)
    kept = np.flatnonzero(np.r_[True, np.diff(up) != 0] | (across == across[-1]))
    if len(kept) > most:
        kept = kept[np.unique(np.geomspace(1, len(kept), most).round().astype(int)) - 1]
    return across[kept], up[kept]


def searches(results: Results) -> list[Figure]:
    """Each tuned model's best inner loss so far. A duel has curves of its own instead."""
    trials = results.trials
    models = facts.ranked(results, trials)
    if not models or not results.table("curves").empty:
        return []
    trials = trials[["model", "seed", "fold", "trial", "loss"]].sort_values("trial")
    trials["loss"] = trials["loss"].fillna(np.inf)
    trials["best"] = trials.groupby(["model", "seed", "fold"])["loss"].cummin()
    curves = trials.groupby(["model", "trial"])["best"].mean().replace(np.inf, np.nan)
    shown = models[:PANELS]
    panels: list[Canvas] = []
    for model in shown:
        curve = curves[model]
        x = linear([0], curve.index + 1, title="Evaluations", whole=True, count=4)
        y = linear(curve, title=f"Inner {facts.loss_name(results)}", count=4)
        plot = Plot(x, y, model, panel_width(len(shown)), height=190)
        plot.steps(*_changes(curve.index + 1, curve), BLUE)
        panels.append(plot)
    caption = (
        "The best loss found so far on the inner folds, averaged over the outer folds. "
        "It was minimised, so it is no estimate of the error on new data."
    )
    caption += facts.portion(len(shown), len(models), "best", "tuned models")
    return [Figure("tuning", "Tuning curves", caption, panels)]


def duel_curves(results: Results) -> list[Figure]:
    table = results.table("curves")
    if table.empty:
        return []
    table = table.sort_values("trial", kind="stable").assign(evaluations=lambda t: t["trial"] + 1)
    rivals = [tuner for tuner in table["tuner"].unique() if tuner != CHANCE]
    colours = dict(zip(rivals, cycle(PALETTE), strict=False))
    legend = [key(tuner, colour) for tuner, colour in colours.items()]
    if (table["tuner"] == CHANCE).any():
        legend.append(key(CHANCE, GREY, "dashed"))
    bases = list(table.groupby("base"))
    figures = []
    for measure, scale in (("evaluations", linear), ("seconds", logarithmic)):
        panels: list[Canvas] = []
        for base, rows in bases:
            x = scale(rows[measure], title=measure.capitalize())
            y = linear(rows["best_loss"], title=f"Inner {facts.loss_name(results)}")
            plot = Plot(x, y, str(base), panel_width(len(bases)))
            for tuner, own in rows.groupby("tuner", sort=False):
                corners = _changes(own[measure], own["best_loss"])
                plot.steps(*corners, colours.get(tuner, GREY), dashed=tuner == CHANCE)
            panels.append(plot)
        caption = "The best loss on the inner folds, averaged over outer folds and seeds."
        title = f"Best so far, by {measure}"
        figures.append(Figure(f"tuning-by-{measure}", title, caption, panels, legend))
    return figures


def overtuning(results: Results) -> list[Figure]:
    table = results.table("overtuning")
    if table.empty:
        return []
    bases = list(table.groupby("base"))
    panels: list[Canvas] = []
    for base, rows in bases:
        losses = rows[["inner_loss", "outer_loss"]].to_numpy(float)
        axis = linear(losses, title=facts.loss_name(results), count=4)
        chart = Rows(list(rows["tuner"]), axis, str(base), panel_width(len(bases)))
        for row, pair in enumerate(losses):
            chart.linked_dots(row, pair, (ORANGE, BLUE))
        panels.append(chart)
    caption = (
        "A tuner that does better on the inner folds, but not on the held-out rows, "
        "has fitted the inner folds' noise."
    )
    legend = [key("inner folds (searched)", ORANGE, "dot"), key("held-out rows", BLUE, "dot")]
    return [Figure("overtuning", "Inner score against outer score", caption, panels, legend)]


def wins(results: Results) -> list[Figure]:
    table = results.table("wins")
    if table.empty:
        return []
    panels = []
    for base, rows in table.groupby("base"):
        tuners = list(dict.fromkeys([*rows["tuner"], *rows["rival"]]))
        rates = rows.pivot(index="tuner", columns="rival", values="win_rate")
        cells = rates.reindex(index=tuners, columns=tuners).to_numpy(float)
        panels.append(
            heat_map(tuners, tuners, cells, cells, title=str(base), write="{:.0%}".format)
        )
    caption = "How often the row's tuner beat the column's on held-out rows; 50% is a draw."
    return [Figure("wins", "Win rates", caption, panels)]
