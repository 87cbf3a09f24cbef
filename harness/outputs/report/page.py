"""The HTML of the report, and of the summary that a notebook shows."""

from functools import cache
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.outputs import tables
from harness.outputs.report import facts
from harness.outputs.report.figures import forecast, leaderboard, network
from harness.outputs.report.outline import Section
from harness.outputs.tables import Table
from harness.results import Results

MOST_ROWS = 200  # in a table on the page; the files have them all
OPEN_ROWS = 60  # a longer table starts folded
NOTEBOOK_ROWS = 40
_DRAWN = {"overtuning", "wins", "confusion", "steps", "importance", "arcs", "probabilities"}

Cells = list[tuple[str, str]]  # a CSS class, and text or a drawing's markup


class Grid(NamedTuple):
    """A table as the templates take it."""

    name: str
    title: str
    head: Cells
    rows: list[tuple[str, Cells]]  # each with its CSS class
    omitted: str
    folded: bool


def _grid(table: Table, results: Results, most: int = MOST_ROWS) -> Grid:
    head, total = list(table.text.columns), len(table.text)
    styles = ["number" if numeric else "text" for numeric in table.numeric]
    cells = table.text.to_numpy()[:most].tolist()
    marks = [""] * total
    for column, mark in (("tied_with_best", "tied"), ("leaking", "leaking")):
        if column in table.values:
            marks = [mark if flag is True else "" for flag in table.values[column].tolist()]
    if table.name == "leaderboard" and results.command != "suite":
        # The score and its interval come straight after the name, where a narrow window shows them.
        names, metric = list(table.values.columns), results.metric
        first = [names.index(n) for n in ("model", metric, f"{metric}_interval") if n in names]
        order = first + [at for at in range(len(names)) if at not in first]

        def arranged(row: list[str], drawing: str) -> list[str]:
            return [*(row[at] for at in order[:2]), drawing, *(row[at] for at in order[2:])]

        strips = leaderboard.strips(results)
        cells = [arranged(row, strip.svg()) for row, strip in zip(cells, strips, strict=False)]
        head, styles = arranged(head, ""), arranged(styles, "strip")
    minor = table.name in _DRAWN or not table.brief or total > OPEN_ROWS
    folded = minor and table.name != "leaderboard" and (total > 12 or table.name in _DRAWN)
    header, *body = (list(zip(styles, row, strict=True)) for row in (head, *cells))
    omitted = facts.portion(len(body), total, "first", "rows")
    return Grid(
        table.name, table.title, header, list(zip(marks, body, strict=False)), omitted, folded
    )


def _grids(section: Section, results: Results) -> list[Grid]:
    grids = []
    for table in section.tables:
        if table.name == "probabilities":
            target = str(results.run["dataset"]["target"])
            grids += [
                _grid(each, results)._replace(folded=variable != target)
                for variable, each in network.probability_tables(results)
            ]
        else:
            grids.append(_grid(table, results))
    return sorted(grids, key=lambda grid: grid.folded)


def _key_facts(results: Results) -> list[tuple[str, str]]:
    """The few things that say what was run."""
    run = results.run
    data, protocol = run.get("dataset") or {}, run.get("protocol") or {}
    found = []
    if data.get("target"):
        limit = "" if data.get("threshold") is None else f" ≤ {data['threshold']:g}"
        found += [("Target", facts.target_title(results) + limit), ("Rows", f"{data['rows']:,}")]
    if protocol.get("folds"):
        kind = {"rolling": "rolling", "group": "by group", "kfold": "shuffled"}[protocol["cv"]]
        found.append(("Folds", f"{protocol['folds']}, {kind}"))
    if total := len(results.leaderboard):
        scored = len(facts.scored(results))
        found.append(("Models", str(total) if scored == total else f"{scored} of {total} scored"))
    if run.get("expected_mape") is not None:
        found.append(("Expected MAPE", tables.percent(run["expected_mape"])))
    return found


def _provenance(results: Results) -> str:
    run = results.run
    parts = [f"{name} {version}" for name, version in run.get("versions", {}).items()]
    if run.get("fingerprint"):
        parts.insert(0, f"Data fingerprint {run['fingerprint']}")
    return " · ".join(filter(None, [run.get("created"), *parts]))


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _common(results: Results) -> dict[str, Any]:
    return {
        "results": results,
        "warning": facts.leak_warning(results),
        "not_run": tables.not_run(results),
        "not_intervals": "" if results.forecast.empty else forecast.NOT_INTERVALS,
    }


def report(results: Results, sections: list[Section], methods: str) -> str:
    return (
        _templates()
        .get_template("report.html")
        .render(
            _common(results),
            title=(results.run.get("dataset") or {}).get("title") or results.name,
            key_facts=_key_facts(results),
            sections=[(section, _grids(section, results)) for section in sections],
            explanation=leaderboard.explanation(results),
            methods=methods,
            provenance=_provenance(results),
        )
    )


def summary(results: Results) -> str:
    name = {"forecast": "forecast", "audit": "audit", "suite": "ranks"}.get(results.command)
    table = tables.display(results, name or "leaderboard")
    return (
        _templates()
        .get_template("summary.html")
        .render(
            _common(results),
            grid=table and _grid(table, results, NOTEBOOK_ROWS),
            figures=forecast.fans(results)[:4],
        )
    )
