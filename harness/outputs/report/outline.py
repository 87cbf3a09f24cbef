"""What the report holds, and in which order."""

from collections.abc import Callable
from dataclasses import dataclass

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
Outline = list[tuple[str, list[Draw], list[str]]]

# Each section's title, figures and tables. A table goes to the first section that names it, and
# one that is named nowhere goes to the last.
_BACKTEST: Outline = [
    ("Leaderboard", [], ["leaderboard", "contests", "families"]),
    ("Duel", [tuning.duel_curves, tuning.overtuning, tuning.wins], ["overtuning", "wins"]),
    ("Predictions", [predictions.against_actual], ["confusion"]),
    ("Errors", [errors.over_time, errors.by_step, errors.by_group], ["steps"]),
    ("Tuning", [tuning.searches], []),
    (
        "Features",
        [features.grades, features.importances],
        ["selection", "importance", "elasticities"],
    ),
    ("Bayesian networks", [network.graphs], ["factors", "arcs", "probabilities"]),
    ("Checks", [], ["grey_checks", "pairwise"]),
]
_OUTLINES: dict[str, Outline] = {
    "forecast": [("Forecast", [forecast.fans], ["forecast", "rates", "elasticities"]), *_BACKTEST],
    "audit": [("Audit", [studies.flattery], ["audit"]), *_BACKTEST],
    "suite": [
        ("Ranks", [studies.critical_difference], ["contests", "ranks"]),
        ("Leaderboard", [], ["leaderboard"]),
        ("Data sets", [studies.ranks_by_data_set], ["scores"]),
    ],
}


@dataclass
class Section:
    title: str
    figures: list[Figure]
    tables: list[Table]

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")


def sections(results: Results) -> list[Section]:
    """The sections that these results have something for."""
    outline = _OUTLINES.get(results.command, _BACKTEST)
    unplaced = {table.name: table for table in tables.displayed(results)}
    for name in {name for _, _, names in outline for name in names} - set(unplaced):
        if table := tables.display(results, name):
            unplaced[name] = table
    found = [
        Section(
            title,
            [figure for draw in draws for figure in draw(results)],
            [unplaced.pop(name) for name in names if name in unplaced],
        )
        for title, draws, names in outline
    ]
    found[-1].tables += unplaced.values()
    return [
        section
        for section in found
        if section.figures
        or section.tables
        or (section.title == "Leaderboard" and tables.not_run(results))
    ]
