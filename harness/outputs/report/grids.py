"""Tables as the page shows them: cut to a readable length, and folded where they are detail."""

from dataclasses import dataclass, replace

import pandas as pd

from harness.outputs.report import facts
from harness.outputs.report.figures import forecast, leaderboard
from harness.outputs.tables import Table, percent
from harness.results import Results

MOST_ROWS, OPEN_ROWS = 200, 60  # the files have every row
FOLDED = {  # a figure says the same, or few will look
    *("overtuning", "wins", "confusion", "steps", "selection", "importance"),
    *("factors", "arcs", "pairwise", "ranks", "scores"),
}
_ONLY_IN_FILES = {"rmse", "balanced_accuracy", "log_loss"}  # the leaderboard must fit a page
_ACROSS_DATA_SETS = (
    "Across the data sets, errors and skill are averaged geometrically, and other scores by their "
    "median. Models in blue cannot be told from the best."
)
_LAST = ("family", "knew", "evaluations", "seconds")


@dataclass(frozen=True)
class Grid:
    name: str
    title: str
    styles: list[str]  # a CSS class for each column
    head: list[str]  # cells are text, or a drawing's markup
    rows: list[list[str]]
    marks: list[str]  # a CSS class for each row
    caption: str
    folded: bool


def grids(table: Table, results: Results, most: int = MOST_ROWS) -> list[Grid]:
    if table.name == "leaderboard" and results.command == "suite":
        return [replace(_plain(table), caption=_ACROSS_DATA_SETS, folded=False)]
    if table.name == "leaderboard":
        return [_leaderboard(table, results)]
    if table.name == "probabilities":
        return _probabilities(results)
    if table.name == "grey_checks":
        return [_grey_checks(table)]
    if table.name == "forecast":
        return [_forecast(table, results, most)]
    return [_plain(table, most)]


def _plain(table: Table, most: int = MOST_ROWS) -> Grid:
    rows = table.text.iloc[:most].to_numpy().tolist()
    marks = [""] * len(rows)
    for column, mark in (("tied_with_best", "tied"), ("leaking", "leaking")):
        if column in table.values:
            marks = [mark if flag is True else "" for flag in table.values[column][:most].tolist()]
    return Grid(
        name=table.name,
        title=table.title,
        styles=["number" if numeric else "text" for numeric in table.numeric],
        head=list(table.text.columns),
        rows=rows,
        marks=marks,
        caption=facts.portion(len(rows), len(table.text), "first", "rows"),
        folded=table.name in FOLDED or len(rows) > OPEN_ROWS or "fold" in table.values,
    )


def _leaderboard(table: Table, results: Results) -> Grid:
    """The score and its interval come straight after the name, where a narrow window shows them."""
    grid, names = _plain(table, len(table.text)), list(table.values.columns)
    first = ("model", results.metric.name, f"{results.metric.name}_interval", "tied_with_best")
    shown = [name for name in first if name in names]
    shown += sorted(
        (n for n in names if n not in {*first, *_ONLY_IN_FILES}), key=_LAST.__contains__
    )
    order = [names.index(name) for name in shown]

    def arranged(row: list[str], strip: str) -> list[str]:
        return [*(row[at] for at in order[:2]), strip, *(row[at] for at in order[2:])]

    scale, *strips = (strip.svg() for strip in leaderboard.strips(results))
    return replace(
        grid,
        styles=arranged(grid.styles, "strip"),
        head=arranged(grid.head, scale),
        rows=list(map(arranged, grid.rows, strips)),
        caption=leaderboard.explanation(results),
        folded=False,
    )


def _forecast(table: Table, results: Results, most: int) -> Grid:
    """A row for each period, and the scenarios side by side."""
    text = table.text.set_axis(table.values.columns, axis=1)
    keys = [name for name in ("group", "time") if name in text]
    cells = text["forecast"] + " (" + text["lower"] + " to " + text["upper"] + ")"
    wide = cells.set_axis(pd.MultiIndex.from_frame(text[[*keys, "scenario"]]))
    wide = wide.unstack(sort=False).fillna("").rename_axis([name.capitalize() for name in keys])
    numeric = [False] * len(keys) + [True] * wide.shape[1]
    shown = wide.reset_index(allow_duplicates=True)
    grid = _plain(replace(table, values=shown[[]], text=shown, numeric=numeric), most)
    caption = f"By scenario, each with its {forecast.interval_name(results)}."
    return replace(grid, caption=caption + grid.caption)


def _grey_checks(table: Table) -> Grid:
    last = table.values["fold"] == table.values["fold"].max()
    grid = _plain(replace(table, values=table.values[last], text=table.text[last]))
    caption = (
        "On the last fold's training rows. A series suits GM(1,1) if its class ratios lie within "
        "their bounds; the posterior check grades the fit from 1 (good) to 4."
    )
    return replace(grid, caption=caption + grid.caption, folded=len(grid.rows) > OPEN_ROWS)


def _probabilities(results: Results) -> list[Grid]:
    """For each variable, a row for each state of its parents and a column for each of its own."""
    table, found = results.table("probabilities"), []
    table = table.assign(
        given=table["given"].astype("string").fillna("").replace("", "(no parents)")
    )
    for (model, variable), rows in table.groupby(["model", "variable"], sort=False):
        wide = rows.pivot(index="given", columns="state", values="probability")
        wide = wide.reindex(index=rows["given"].unique(), columns=rows["state"].unique())
        is_target = variable == results.run["dataset"]["target"]
        text = wide.map(percent).reset_index(allow_duplicates=True)
        states = [facts.class_name(results, s) if is_target else str(s) for s in wide.columns]
        text.columns = ["Given", *states]
        title, numeric = f"{model}: probabilities of {variable}", [False] + [True] * len(states)
        grid = _plain(Table("probabilities", title, wide[[]], text, numeric, 1, brief=False))
        found.append(replace(grid, folded=grid.folded or not is_target))
    return found
