"""The HTML of the report, and of the summary that a notebook shows."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.outputs import tables
from harness.outputs.report import facts
from harness.outputs.report.figures import forecast
from harness.outputs.report.grids import Grid, grids
from harness.outputs.report.outline import Section
from harness.results import Results

NOTEBOOK_ROWS, NOTEBOOK_FIGURES = 20, 4


def _grids(section: Section, results: Results) -> list[Grid]:
    found = [grid for table in section.tables for grid in grids(table, results)]
    return sorted(found, key=lambda grid: grid.folded)


def _key_facts(results: Results) -> list[tuple[str, str]]:
    """The few things that say what was run."""
    run = results.run
    data, protocol = dict(run.get("dataset", {})), dict(run.get("protocol", {}))
    found = []
    if data.get("target"):
        limit = "" if data.get("threshold") is None else f" ≤ {data['threshold']:g}"
        found += [("Target", facts.target_title(results) + limit), ("Rows", f"{data['rows']:,}")]
    if protocol.get("folds"):
        kind = {"rolling": "rolling", "group": "by group", "kfold": "shuffled"}[str(protocol["cv"])]
        found.append(("Folds", f"{protocol['folds']}, {kind}"))
    if total := len(results.leaderboard):
        scored = len(facts.scored(results))
        found.append(("Models", str(total) if scored == total else f"{scored} of {total} scored"))
    if (expected := run.get("expected_mape")) is not None:
        found.append(("Expected MAPE", tables.percent(expected)))
    return found


def _provenance(results: Results) -> str:
    run = results.run
    parts = [f"{name} {version}" for name, version in run.get("versions", {}).items()]
    if run.get("fingerprint"):
        parts.insert(0, f"Data fingerprint {run['fingerprint']}")
    return " · ".join(filter(None, [run.get("created"), *parts]))


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["zip"] = zip
    return environment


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
            title=results.title,
            key_facts=_key_facts(results),
            sections=[(section, _grids(section, results)) for section in sections],
            methods=methods,
            provenance=_provenance(results),
        )
    )


def summary_html(results: Results) -> str:
    """The verdict and the main table, for a notebook; it takes the notebook's own colours."""
    main = results.command if results.command in ("forecast", "audit") else "leaderboard"
    table = tables.display(results, main)
    return (
        _templates()
        .get_template("summary.html")
        .render(
            _common(results),
            grid=table and grids(table, results, NOTEBOOK_ROWS)[0],
            figures=forecast.fans(results)[:NOTEBOOK_FIGURES],
        )
    )
