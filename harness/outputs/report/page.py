"""The HTML of the report, and of the summary that a notebook shows."""

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from harness.messages import Message
from harness.outputs import facts, tables
from harness.outputs.figures import forecast
from harness.outputs.figures.chart import PAGE, PAGE_TEXT, Box, Chart
from harness.outputs.language import language, say, speaking
from harness.outputs.outline import Section
from harness.outputs.report import grids
from harness.outputs.tables import label
from harness.results import Results

NOTEBOOK_ROWS, NOTEBOOK_FIGURES = 20, 4
_WORDS = {
    "verdict": Message("Verdict"),
    "cautions": Message("Cautions"),
    "notes": Message("Notes"),
    "more": Message("Show the others"),
    "table": Message("Table"),
    "leaking": Message("leaking"),
    "models": Message("What each model is"),
    "sideways": Message("Scroll sideways to see the rest →"),
    "groups": Message("Choose a name to see all the numbers of that group."),
    "methods": Message("Methods"),
    "paste": Message("To paste into a paper: one click selects the text."),
    "report": Message("Full report"),
    "colon": Message(": "),
    "files": Message(
        "The results folder also holds these figures as SVG files, the tables for spreadsheets, "
        "Markdown and LaTeX, and every result as a CSV file. The command “harness export” "
        "makes a manuscript."
    ),
    "not_intervals": Message(
        "Scenarios are not intervals. A scenario is an assumption about the drivers, which are "
        "the columns that help to predict the target. It has no probability, so the gap between "
        "two scenarios does not measure uncertainty. Each band shows the uncertainty within its "
        "scenario."
    ),
}
_FOLDS = {
    "rolling": Message("Models learnt from earlier periods, and were tested on later ones."),
    "group": Message("Models were tested on groups that they had not learnt from."),
    "kfold": Message("Models were tested on random rows that they had not learnt from."),
}


@dataclass
class Drawn:
    """A chart as an SVG file, and cut into parts that the page arranges to fit its window."""

    name: str
    title: str
    caption: str
    wide: bool
    columns: int
    file: str
    legend: Markup
    panels: list[Markup]
    on_a_phone: Markup  # a narrow drawing to stand in for one wide panel, if it has one


def drawn(chart: Chart) -> Drawn:
    figure = chart.figure(PAGE if chart.wide else PAGE / 2 - PAGE_TEXT, PAGE_TEXT)
    svg = figure.svg(chart.title, chart.caption)
    parts = {name: _part(svg, name, box) for name, box in figure.parts.items()}
    narrow = drawn(replace(chart, wide=False)).panels[0] if _has_narrow_form(chart) else Markup()
    about = chart.name, chart.title, chart.caption, chart.wide, chart.columns
    return Drawn(*about, svg, parts.pop("legend", Markup()), list(parts.values()), narrow)


def _has_narrow_form(chart: Chart) -> bool:
    return chart.wide and chart.shrinks and len(chart.panels) == 1


def _part(svg: str, name: str, box: Box) -> Markup:
    """One group of the SVG text, with the clipping paths that it uses."""
    group = re.findall(rf'(^( +)<g id="{name}">.*?^\2</g>)', svg, re.S | re.M)[0][0]
    clips = re.findall(r'(<clipPath id="(\w+)">.*?</clipPath>)', svg, re.S)
    content = group + "".join(clip for clip, identifier in clips if identifier in group)
    content = re.sub(
        r'(?<=<g) id="[^"]*"|(?<=>)\s+(?=<)|font-family: \'Helvetica Neue[^;"]*;?', "", content
    )
    view = " ".join(f"{length:.1f}" for length in box)
    return Markup(f'<svg viewBox="{view}" width="{box.width:.1f}pt">{content}</svg>')


def _key_facts(results: Results) -> list[tuple[Message, str]]:
    """The few things that say what was run."""
    run = results.run
    found: list[tuple[Message, str]] = []
    if "dataset" in run:
        target, threshold = label(facts.target_title(results)), run["dataset"]["threshold"]
        found.append(
            (Message("Target"), target + ("" if threshold is None else f" ≤ {threshold:g}"))
        )
        found.append((Message("Rows"), f"{run['dataset']['rows']:,}"))
    if total := len(results.leaderboard):
        scored = len(facts.scored(results))
        some = Message("{scored} of {total} scored", scored=scored, total=total)
        found.append((Message("Models"), str(total) if scored == total else some))
        found.append((Message("Ranked by"), results.metric.label))
    if model := run.get("recommended"):
        found.append((Message("Recommended"), model))
    if (expected := run.get("expected_mape")) is not None:
        found.append((Message("Expected MAPE"), tables.percent(expected)))
    return found


def _testing(results: Results) -> list[Message]:
    """How the models were tested, in words that explain a fold."""
    protocol = results.run.get("protocol")
    if not protocol or not protocol["folds"]:
        return []
    folds = Message(
        "There {count:was|were} {count} {count:fold|folds}. A fold is one division of the table "
        "into training rows and test rows.",
        count=protocol["folds"],
    )
    own = protocol["given_by"] in ("fold_column", "splitter")
    return [Message("You chose the test rows.") if own else _FOLDS[protocol["cv"]], folds]


def _provenance(results: Results) -> str:
    run = results.run
    parts: list[str] = [f"{name} {version}" for name, version in run["versions"].items()]
    if "fingerprint" in run:
        parts.insert(0, label(Message("Data fingerprint {digest}", digest=run["fingerprint"])))
    return " · ".join([run["created"], *parts])


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: say(value) if isinstance(value, Message) else value,
    )
    environment.globals |= {"zip": zip, "words": _WORDS}
    return environment


def _render(template: str, results: Results, **values: Any) -> str:
    return (
        templates()
        .get_template(template)
        .render(
            values,
            results=results,
            title=facts.title(results),
            language=language(),
            warning=facts.leak_warning(results),
            focus=facts.focus(results),
            not_run=tables.not_run(results),
        )
    )


def report(
    results: Results, sections: list[Section], figures: dict[str, Drawn], methods: list[str]
) -> str:
    groups = grids.group_grids((table for each in sections for table in each.tables), results)
    left_out = Message(
        "The first {shown} of {total:,} groups are shown. The CSV files have all of them.",
        shown=grids.MOST_GROUPS,
        total=len(groups),
    )
    terms = (term for own in groups.values() for grid in own for term in grid.terms)
    shown = [
        (
            section,
            [figures[chart.name] for chart in section.charts if chart.name != "leaderboard"],
            [grid for table in section.tables for grid in grids.grids(table, results)],
        )
        for section in sections
    ]
    return _render(
        "report.html",
        results,
        key_facts=_key_facts(results),
        testing=_testing(results),
        sections=[
            each for each in shown if any(each[1:]) or each[0].topic in ("leaderboard", "groups")
        ],
        groups=list(groups.items())[: grids.MOST_GROUPS],
        group_terms=list(dict.fromkeys(terms)),
        groups_left_out=left_out if len(groups) > grids.MOST_GROUPS else "",
        methods=methods,
        provenance=_provenance(results),
    )


def summary_html(results: Results) -> str:
    """The verdict and the main table, for a notebook. It takes the notebook's own colours."""
    with speaking(results.run["settings"]["lang"]):
        table, grid = tables.main_table(results), None
        if table and table.name == "leaderboard":
            (grid,) = grids.grids(table, results)
        elif table:
            grid = grids.plain(table, NOTEBOOK_ROWS)
        charts = forecast.fans(results, [])[:NOTEBOOK_FIGURES] or forecast.by_group(results, [])[:1]
        return _render("summary.html", results, grid=grid, figures=list(map(drawn, charts)))
