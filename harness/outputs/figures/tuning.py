"""How searches went: in a bench, and tuner against tuner in a duel."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.ticker import FuncFormatter, NullFormatter

from harness.messages import Message, paragraph
from harness.outputs import facts
from harness.outputs.figures.chart import Chart, Panel
from harness.outputs.figures.plot import BLUE, ORANGE, Plot, Style, finite, short_number, styles
from harness.outputs.figures.scores import best_models, leading
from harness.results import Results

MODELS = 8  # the most curves that can be told apart


def _corners(curve: pd.Series, most: int = 200) -> tuple[np.ndarray, np.ndarray]:
    """Where a best-so-far curve changes. A long one keeps most corners where it falls fastest."""
    across, up = curve.index.to_numpy(float), curve.to_numpy(float)
    kept = np.flatnonzero(np.r_[True, np.diff(up) != 0] | (across == across[-1]))
    if len(kept) > most:
        kept = kept[np.unique(np.geomspace(1, len(kept), most).round().astype(int)) - 1]
    return across[kept], up[kept]


def _curves(
    curves: Mapping[str, pd.Series], looks: Mapping[str, Style], x: str, y: str, plot: Plot
) -> None:
    """Step curves. An axis is logarithmic if that keeps a short or low curve visible."""
    for name, curve in curves.items():
        plot.series(*_corners(curve), looks[name], drawstyle="steps-post", markevery=[-1])
    ends = finite([curve.index[-1] for curve in curves.values()])
    values = finite(*curves.values())
    if len(ends) and ends.max() > 4 * ends.min() > 0:
        plot.ax.set_xscale("log")
        x = Message("{quantity}, log scale", quantity=x)
    elif all(pd.api.types.is_integer_dtype(curve.index) for curve in curves.values()):
        plot.whole_numbers(plot.ax.xaxis)
    if len(values) and values.max() > 30 * values.min() > 0:
        plot.ax.set_yscale("log")
        y = Message("{quantity}, log scale", quantity=y)
    for axis in (plot.ax.xaxis, plot.ax.yaxis):
        if axis.get_scale() == "log":
            axis.set_major_formatter(FuncFormatter(lambda value, _: short_number(value)))
            axis.set_minor_formatter(NullFormatter())
    plot.ax.minorticks_off()
    plot.titles(x, y)


def _inner_loss(results: Results) -> str:
    loss = Message("Inner {loss}", loss=facts.loss_name(results))
    return facts.metric_title(results, quantity=loss)


def searches(results: Results, models: list[str]) -> list[Chart]:
    """Each tuned model's best inner loss so far. A duel has curves of its own instead."""
    trials = results.trials
    shown = leading(results, models, MODELS, trials)
    if not shown or not results.table("curves").empty:
        return []
    trials = trials[["model", "seed", "fold", "trial", "loss"]].sort_values("trial")
    trials["loss"] = trials["loss"].fillna(np.inf)
    trials["best"] = trials.groupby(["model", "seed", "fold"])["loss"].cummin()
    means = trials.groupby(["model", trials["trial"] + 1])["best"].mean().replace(np.inf, np.nan)
    curves, looks = {model: means[model] for model in shown}, styles(shown)
    draw = partial(_curves, curves, looks, Message("Trials"), _inner_loss(results))
    caption = [
        Message(
            "The best score so far in the search for hyper-parameters, averaged over the folds. "
            "“Inner” means that it is measured within the training rows. The search aimed at this "
            "score, so it is no estimate of the error on new data."
        ),
        *best_models(len(shown), trials["model"].nunique()),
    ]
    return [Chart("tuning", Message("Tuning curves"), paragraph(caption), [Panel(draw)], looks)]


def convergence(results: Results, models: list[str]) -> list[Chart]:
    table = results.table("convergence")
    shown = leading(results, models, MODELS, table)
    if not shown:
        return []
    curves, looks = {}, styles(shown)
    for model in shown:  # a search has a row only where its best loss fell
        rows = table[table["model"] == model]
        search = rows.groupby(list(rows.columns.intersection(["fold", "group"])), dropna=False)
        steps = rows.pivot_table("best_loss", "evaluation", search.ngroup())
        curves[model] = steps.ffill().dropna().mean(axis=1)
    y = Message("Training loss (scaled target)")
    draw = partial(_curves, curves, looks, Message("Evaluations"), y)
    caption = [
        Message(
            "The best loss so far in the search for a network's starting weights, averaged over "
            "the folds. It is measured on training rows, so it is no estimate of the error on new "
            "data."
        ),
        *best_models(len(shown), table["model"].nunique()),
    ]
    title = Message("Search for starting weights")
    return [Chart("convergence", title, paragraph(caption), [Panel(draw)], looks)]


def duel_curves(results: Results, models: list[str]) -> list[Chart]:
    table = results.table("curves")
    if table.empty:
        return []
    table = table.sort_values("trial", kind="stable").assign(evaluations=lambda t: t["trial"] + 1)
    looks, charts = styles(table["tuner"].unique()), []
    caption = Message("The best score on the inner folds, averaged over the folds and seeds.")
    for measure, x, title in (
        ("evaluations", Message("Trials"), Message("Best so far, by trials")),
        ("seconds", Message("Time (seconds)"), Message("Best so far, by time")),
    ):
        panels = []
        for base, rows in table.set_index(measure).groupby("base"):
            curves = dict(list(rows.groupby("tuner", sort=False)["best_loss"]))
            panels.append(Panel(partial(_curves, curves, looks, x, _inner_loss(results)), base))
        charts.append(Chart(f"tuning-by-{measure}", title, caption, panels, looks))
    return charts


def overtuning(results: Results, models: list[str]) -> list[Chart]:
    table = results.table("overtuning")
    if table.empty:
        return []
    legend = {
        Message("Inner folds (searched)"): Style(ORANGE, "s").dots,
        Message("Test rows"): Style(BLUE).dots,
    }

    def draw(rows: pd.DataFrame, plot: Plot) -> None:
        plot.linked_dots(rows.set_index("tuner")[["inner_loss", "outer_loss"]], [*legend.values()])
        plot.titles(x=facts.metric_title(results, quantity=facts.loss_name(results)))

    caption = Message(
        "A tuner that does better on the inner folds, but not on the test rows, has only fitted "
        "the noise in the inner folds."
    )
    panels = [Panel(partial(draw, rows), base) for base, rows in table.groupby("base")]
    return [Chart("overtuning", Message("Inner score against test score"), caption, panels, legend)]


def wins(results: Results, models: list[str]) -> list[Chart]:
    table = results.table("wins")
    if table.empty:
        return []

    def draw(rows: pd.DataFrame, plot: Plot) -> None:
        tuners = list(dict.fromkeys([*rows["tuner"], *rows["rival"]]))
        rates = rows.pivot(index="tuner", columns="rival", values="win_rate")
        rates = rates.reindex(index=tuners, columns=tuners)
        plot.heat_map(rates, rates, write="{:.0%}".format)
        plot.titles(Message("Rival"), Message("Tuner"))

    caption = Message("How often a tuner beat its rival on the test rows. At 50% they are equal.")
    panels = [Panel(partial(draw, rows), base) for base, rows in table.groupby("base")]
    return [Chart("wins", Message("Win rates"), caption, panels, columns=2)]
