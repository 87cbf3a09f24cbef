"""What the report holds, and in which order."""

from collections.abc import Callable
from dataclasses import dataclass, field

from harness.outputs import tables
from harness.outputs.report.drawing.figure import Figure
from harness.outputs.report.figures import (
    errors,
    features,
    forecast,
    network,
    predictions,
    studies,
    tuning,
)
from harness.outputs.tables import Table
from harness.results import Results

Draw = Callable[[Results], list[Figure]]

# Each section's title, its figures and its tables. A table named nowhere goes to the last one.
Outline = list[tuple[str, list[Draw], list[str]]]
_ONE_DATA_SET: Outline = [
    ("Forecast", [forecast.fans], ["rates", "elasticities", "forecast"]),
    ("Audit", [studies.flattery], ["audit"]),
    ("Leaderboard", [], ["leaderboard", "contests", "families"]),
    ("Duel", [tuning.duel_curves, tuning.overtuning, tuning.wins], ["overtuning", "wins"]),
    ("Predictions", [predictions.against_actual], ["confusion"]),
    ("Errors", [errors.over_time, errors.by_step, errors.by_group], ["steps"]),
    ("Tuning", [tuning.searches], []),
    ("Features", [features.grades, features.importances], ["selection", "importance"]),
    ("Bayesian networks", [network.graphs], ["factors", "arcs", "probabilities"]),
    ("Checks", [], ["grey_checks", "pairwise"]),
]
_SUITE: Outline = [
    ("Ranks", [studies.critical_difference], ["contests", "ranks"]),
    ("Leaderboard", [], ["leaderboard"]),
    ("Data sets", [], ["scores"]),
]


@dataclass
class Section:
    title: str
    figures: list[Figure]
    tables: list[Table] = field(default_factory=list)

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")


def sections(results: Results) -> list[Section]:
    """The sections that these results have something for."""
    shown = {table.name: table for table in tables.displayed(results)}
    found = []
    for title, draws, names in _SUITE if results.command == "suite" else _ONE_DATA_SET:
        own = (shown.pop(name, None) or tables.display(results, name) for name in names)
        figures = [figure for draw in draws for figure in draw(results)]
        found.append(Section(title, figures, [table for table in own if table is not None]))
    found[-1].tables += shown.values()
    return [
        section
        for section in found
        if section.figures
        or section.tables
        or (section.title == "Leaderboard" and tables.not_run(results))
    ]
