"""Where the errors lie: in which periods, in which groups, and how far ahead."""

import math

import numpy as np
import pandas as pd

from harness.analysis.standing import losses
from harness.outputs.report import facts
from harness.outputs.report.drawing.axes import finite, linear, number, period_label
from harness.outputs.report.drawing.canvas import FULL, HALF, ORANGE, PALETTE, Canvas
from harness.outputs.report.drawing.figure import Figure, key
from harness.outputs.report.drawing.plot import Plot
from harness.outputs.report.drawing.rows import heat_map
from harness.outputs.report.figures.predictions import featured
from harness.outputs.tables import header
from harness.results import Results

PERIODS, GROUPS = 16, 15  # the most columns and rows that stay legible


def _shaded(means: pd.DataFrame, width: int) -> Canvas:
    """The darkest shade is a high quantile, so that one wild cell does not bleach the others."""
    values = means.to_numpy(float)
    darkest = np.quantile(finite(values, [0]), 0.95) or 1
    rows, columns = list(map(period_label, means.index)), list(map(str, means.columns))
    strengths = 0.7 * np.minimum(values / darkest, 1)
    decimals = max(0, 2 - math.floor(math.log10(darkest)))

    def write(value: float) -> str:
        return f"{value:,.{decimals}f}" if decimals < 6 and value < 1e7 else number(value)

    return heat_map(rows, columns, values, strengths, colour=ORANGE, width=width, write=write)


def over_time(results: Results) -> list[Figure]:
    table, board = results.predictions, facts.scored(results)
    if table.empty or board.empty:
        return []
    codes, periods = pd.factorize(table["time"], sort=True)
    if len(periods) < 2:
        return []
    names = [period_label(period) for period in periods]
    span = 1 if len(names) <= PERIODS else math.ceil(len(names) / 12)
    means = losses(results, table).groupby([table["model"], codes // span]).mean().unstack()
    caption = f"Each model's {facts.loss_name(results)} by test period; darker is worse."
    breaks = {period_label(period) for period in results.run["dataset"].get("breaks") or ()}
    if span > 1:
        caption += f" A column pools {span} test periods, from the one named."
    elif breaks & set(names):
        names = [f"{name}*" if name in breaks else name for name in names]
        caption += " * marks a declared break in the data."
    means = means.reindex(board["model"]).set_axis(names[::span], axis=1)
    return [Figure("errors-over-time", "Errors over time", caption, [_shaded(means, FULL)])]


def by_group(results: Results) -> list[Figure]:
    table, models = results.predictions, featured(results)
    if table.empty or not models:
        return []
    table = table[table["model"].isin(models)]
    if table["group"].nunique() < 2:
        return []
    means = losses(results, table).groupby([table["group"], table["model"]]).mean().unstack()
    hardest = means[models].nlargest(GROUPS, models[0])
    caption = f"The {facts.loss_name(results)} in each group; darker is worse."
    caption += facts.portion(len(hardest), len(means), "hardest", "groups")
    return [Figure("errors-by-group", "Errors by group", caption, [_shaded(hardest, HALF)])]


def by_step(results: Results) -> list[Figure]:
    table, models = results.table("steps"), featured(results)
    if table.empty or not models:
        return []
    table, metric = table[table["model"].isin(models)].sort_values("step"), results.metric.name
    x = linear(table["step"], title="Steps ahead", whole=True)
    plot = Plot(x, linear([0], table[metric], title=header(metric)))
    for model, colour in zip(models, PALETTE, strict=False):
        own = table[table["model"] == model]
        plot.series(own["step"], own[metric], colour)
    caption = "Scores by the number of periods between the origin and the prediction."
    legend = list(map(key, models, PALETTE))
    return [Figure("errors-by-step", "Errors by step ahead", caption, [plot], legend)]
