"""Which features were chosen, and which ones the models rely on."""

from functools import partial

import numpy as np
import pandas as pd

from harness.messages import Message, paragraph
from harness.outputs import facts
from harness.outputs.figures.chart import Chart, Panel
from harness.outputs.figures.plot import BLUE, Plot, Style
from harness.outputs.figures.scores import best_models, leading
from harness.results import Results

FEATURES = 15
_PALE = "#c3cad3"


def _first_features(total: int) -> list[Message]:
    words = Message("The first {shown} of {total} features are shown.", shown=FEATURES, total=total)
    return [words] * (total > FEATURES)


def grades(results: Results, models: list[str]) -> list[Chart]:
    table = results.table("selection")
    if table.empty:
        return []

    def draw(rows: pd.DataFrame, plot: Plot) -> None:
        rows = rows.sort_values("grade", ascending=False).head(FEATURES)
        plot.bars(list(rows["feature"]), rows["grade"], np.where(rows["kept"] >= 0.5, BLUE, _PALE))
        plot.titles(x=Message("Grade"))

    variants = table["variant"].fillna("") if "variant" in table else np.full(len(table), "")
    panels = [
        Panel(partial(draw, rows), name) for name, rows in table.groupby(variants, sort=False)
    ]
    caption = [
        Message(
            "A grade says how closely a feature follows the target. It is measured on each fold's "
            "training rows, and averaged."
        ),
        *_first_features(table["feature"].nunique()),
    ]
    legend = {
        Message("Kept in half of the folds or more"): Style(BLUE, "s").dots,
        Message("Kept in fewer"): Style(_PALE, "s").dots,
    }
    title = Message("Feature grades")
    return [Chart("feature-grades", title, paragraph(caption), panels, legend, columns=2)]


def importances(results: Results, models: list[str]) -> list[Chart]:
    table = results.table("importance")
    shown = leading(results, models, 4, table)
    if not shown:
        return []
    rows = {m: table[table["model"] == m].nlargest(FEATURES, "importance") for m in shown}
    rise = Message("Rise in {loss}", loss=facts.loss_name(results))

    def draw(model: str, plot: Plot) -> None:
        values = rows[model]["importance"]
        plot.bars(list(rows[model]["feature"]), values, np.where(values > 0, BLUE, _PALE))
        plot.cover(x=pd.concat(rows.values())["importance"])
        plot.titles(x=facts.metric_title(results, quantity=rise))
        if results.metric.unit == "percent":
            plot.percent(plot.ax.xaxis)

    caption = [
        Message(
            "How much worse the predictions for test rows become when a feature's values are "
            "shuffled. This shows what a model relies on. It does not show what causes the target."
        ),
        *best_models(len(shown), table["model"].nunique()),
        *_first_features(table["feature"].nunique()),
    ]
    panels = [Panel(partial(draw, model), model) for model in shown]
    return [
        Chart("importances", Message("Feature importances"), paragraph(caption), panels, columns=2)
    ]
