"""Tables as the page shows them: of a readable length, folded if they are detail, and by group."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator

from harness.messages import Message, paragraph
from harness.outputs import facts, tables
from harness.outputs.figures import scores
from harness.outputs.figures.plot import Numbers
from harness.outputs.tables import DisplayTable, label
from harness.outputs.terms import Term
from harness.results import Results
from harness.results.tables import SCHEMAS

MOST_ROWS, OPEN_ROWS, MOST_GROUPS = 400, 60, 400  # the files have every row
BY_GROUP = ("forecast", "realised", "assumptions", "rates", "elasticities", "groups")
_ONLY_IN_FILES = {"rmse", "balanced_accuracy", "log_loss"}  # the leaderboard must fit a page
_LAST = ("family", "knew", "evaluations", "seconds")


@dataclass(frozen=True)
class Grid:
    name: str
    title: str
    styles: list[str]  # a CSS class for each column
    head: list[str]  # cells are text, or markup
    rows: list[list[str]]
    marks: list[str]  # a CSS class for each row
    caption: list[str]
    terms: list[Term]
    folded: bool
    hints: dict[str, str] = field(default_factory=dict)  # by a row's first cell: what it is

    def explained(self, *sentences: str) -> "Grid":
        return replace(self, caption=[*sentences, *self.caption])


def grids(table: DisplayTable, results: Results) -> list[Grid]:
    """What stands for the table in its section. The rest is under `group_grids`."""
    if table.name == "leaderboard":
        return [_leaderboard(table, results)]
    if table.name == "probabilities":
        return list(_probabilities(table, results))
    if table.name == "grey_checks":
        last = table.rows(table.values["fold"] == table.values["fold"].max())
        return [plain(last).explained(Message("On the last fold's training rows."))]
    if table.name in ("forecast", "totals"):
        return [plain(tables.overview(table, results), OPEN_ROWS * 100)]
    if _is_by_group(table) and table.name in ("assumptions", "rates"):
        return _shared_by_groups(table)
    if _is_by_group(table) and table.name in ("groups", "elasticities"):
        return []
    return [plain(table)]


def plain(table: DisplayTable, most: int = MOST_ROWS) -> Grid:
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
        caption=[tables.first_rows(table, most)] * (len(table.text) > most),
        terms=table.terms,
        folded=(table.name in SCHEMAS and SCHEMAS[table.name].folded)
        or (len(rows) > OPEN_ROWS and table.name not in ("forecast", "totals")),
    )


def _is_by_group(table: DisplayTable) -> bool:
    return (
        table.name in BY_GROUP
        and "group" in table.values
        and table.values["group"].notna().all()
        and table.values["group"].nunique() > 1
    )


def group_grids(shown: Iterable[DisplayTable], results: Results) -> dict[str, list[Grid]]:
    """For each group, its rows of every table that has some."""
    found: dict[str, list[Grid]] = {}
    for table in sorted(filter(_is_by_group, shown), key=lambda t: BY_GROUP.index(t.name)):
        table = tables.side_by_side(table, results) if table.name == "forecast" else table
        groups = table.values["group"].reset_index(drop=True)
        whole = plain(
            table.columns([name for name in table.values if name != "group"]), len(groups)
        )
        title = label(Message("Scores")) if table.name == "groups" else whole.title
        for group, places in groups.groupby(groups, sort=False).indices.items():
            rows = [whole.rows[place] for place in places]
            own = replace(whole, title=title, rows=rows, marks=[""] * len(rows))
            found.setdefault(label(group), []).append(own)
    return dict(sorted(found.items()))


def _shared_by_groups(table: DisplayTable) -> list[Grid]:
    """The assumptions that every group has."""
    names = [name for name in table.values if name not in ("group", "value")]
    common, groups = table.columns(names), table.values["group"]
    sharing = groups.groupby([common.text.iloc[:, at] for at in range(len(names))])
    shared = sharing.transform("nunique") == groups.nunique()
    grid = plain(common.rows(shared & ~common.text.duplicated()))
    where = Message("Each group's own rates and levels are under its name, in the section Groups.")
    return [grid.explained(*[Message("These hold for every group.")] * bool(grid.rows), where)]


def _leaderboard(table: DisplayTable, results: Results) -> Grid:
    """The score and its interval come straight after the name, where a narrow window shows them."""
    metric, board, names = results.metric, facts.scored(results), list(table.values)
    summaries = zip(board["model"], board.get("summary", [""] * len(board)), strict=True)
    hints = {label(model): tables.cell(results, "summary", text) for model, text in summaries}
    hints = {model: text for model, text in hints.items() if text}
    ties = [Message("Models in bold blue are tied with the best.")] * ("tied_with_best" in names)
    if results.command == "suite":
        averages = Message(
            "Across the data sets, errors and skill are averaged geometrically, and other scores "
            "by their median."
        )
        return replace(plain(table), caption=[averages, *ties], folded=False, hints=hints)
    first = ["model", metric.name, f"{metric.name}_interval", "tied_with_best"]
    rest = sorted((n for n in names if n not in {*first, *_ONLY_IN_FILES}), key=_LAST.__contains__)
    grid = plain(table.columns([name for name in first if name in names] + rest), len(board))
    scale, *strips = _strips(results)
    better = (
        Message("Higher {metric} is better.", metric=metric.label)
        if metric.higher_is_better
        else Message("Lower {metric} is better.", metric=metric.label)
    )

    def with_strip(row: Sequence[str], strip: str) -> list[str]:
        return [*row[:2], strip, *row[2:]]

    return replace(
        grid,
        styles=with_strip(grid.styles, "strip"),
        head=with_strip(grid.head, scale),
        rows=list(map(with_strip, grid.rows, strips)),
        caption=[paragraph([Message("Scores on test rows, best first."), better, *ties])],
        folded=False,
        hints=hints,
    )


def _strips(results: Results) -> list[Markup]:
    """The scale, then each model's score and interval as marks that the style sheet draws."""
    spans = scores.intervals(results)
    low, high = scores.score_range(results.metric, spans[:, 1], spans)

    def mark(kind: str, start: float, end: float | None = None, text: str = "") -> Any:
        left, right = np.clip(
            (np.array([start, start if end is None else end]) - low) / (high - low), 0, 1
        )
        html = Markup('<i class="{}" style="left:{:.1%};right:{:.1%}">{}</i>')
        return html.format(kind, left, 1 - right, text) if np.isfinite(left + right) else ""

    ticks = [
        t for t in MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= t <= high
    ]
    names = Numbers(results.metric.unit == "percent").format_ticks(ticks)
    cells = [[mark("tick", tick, text=name) for tick, name in zip(ticks, names, strict=True)]]
    for start, score, end in spans:
        ends = (
            ("before", low, np.fmin(start, score) < low),
            ("after", high, np.fmax(end, score) > high),
        )
        cells.append([mark("best", spans[0, 1]), mark("bar", start, end)])
        cells[-1] += [mark(kind, edge) for kind, edge, beyond in ends if beyond]
        cells[-1] += [mark("dot", score)] * bool(low <= score <= high)
    return [Markup("<div>{}</div>").format(Markup().join(marks)) for marks in cells]


def _probabilities(table: DisplayTable, results: Results) -> Iterator[Grid]:
    """For each variable, a row for each state of its parents and a column for each of its own."""
    text = table.text.set_axis(table.values.columns, axis=1).reindex(
        columns=["model", "variable", "given", "state", "probability"], fill_value=""
    )
    text["given"] = text["given"].replace("", label(Message("(always)")))
    for (model, variable), rows in text.groupby(["model", "variable"], sort=False):
        cells = rows.set_index(pd.MultiIndex.from_frame(rows[["given", "state"]]))["probability"]
        wide = cells.unstack(sort=False).fillna("")
        title = Message("{model}: probabilities of {variable}", model=model, variable=variable)
        shown = wide.rename_axis(label(Message("Given"))).reset_index(allow_duplicates=True)
        numeric = [False] + [True] * wide.shape[1]
        grid = plain(
            replace(table, title=label(title), values=shown[[]], text=shown, numeric=numeric)
        )
        yield replace(grid, folded=grid.folded or variable != results.run["dataset"]["target"])
