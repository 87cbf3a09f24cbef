"""What a report or a manuscript holds, and in which order."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from harness.messages import Message
from harness.outputs import figures, tables
from harness.outputs.explanations import Words, word_explanation
from harness.outputs.figures.chart import Chart
from harness.outputs.language import say
from harness.outputs.tables import DisplayTable
from harness.results import Results

# By topic: the title and the tables. `figures.DRAWINGS` has the figures.
# A table that has a title and is named nowhere goes to the last section.
_SECTIONS: dict[str, tuple[Message, str]] = {
    "forecast": (Message("Forecast"), "totals forecast realised assumptions rates"),
    "audit": (Message("Audit"), "audit"),
    "ranks": (Message("Ranks"), "ranks scores"),
    "leaderboard": (Message("Leaderboard"), "leaderboard training variants contests families"),
    "duel": (Message("Duel"), "overtuning wins"),
    "predictions": (Message("Predictions"), "confusion"),
    "errors": (Message("Errors"), "steps"),
    "groups": (Message("Groups"), "groups"),
    "tuning": (Message("Tuning"), "parameters forms"),
    "features": (Message("Features"), "selection importance elasticities"),
    "explanation": (Message("What drives the model"), "influence coefficients"),
    "networks": (Message("Bayesian networks"), "factors arcs probabilities"),
    "checks": (Message("Checks"), "grey_checks pairwise"),
    "more": (Message("More results"), ""),
}


@dataclass
class Section:
    topic: str
    title: str
    charts: list[Chart]
    tables: list[DisplayTable]
    explanations: list[Words] = field(default_factory=list)  # in the reader's language


def sections(results: Results, models: Iterable[str] | str | None = None) -> list[Section]:
    """The sections that these results have something for, with only `models` if any are named."""
    charts = figures.charts_by_topic(results, models)
    whole = results  # an explanation may name a model that is not shown
    results = whole if models is None else figures.only(whole, models)
    unplaced = {table.name: table for table in tables.displayed(results, with_untitled=True)}
    found = {
        topic: Section(
            topic,
            say(title),
            charts.get(topic, []),
            [unplaced.pop(name) for name in names.split() if name in unplaced],
        )
        for topic, (title, names) in _SECTIONS.items()
    }
    explained = dict.fromkeys(results.table("influence").get("model", ()))
    found["explanation"].explanations = [word_explanation(whole, model) for model in explained]
    found["more"].tables += unplaced.values()
    first = ["forecast", "groups"] if results.command == "forecast" else []
    return [
        found[topic]
        for topic in dict.fromkeys([*first, *found])
        if found[topic].charts
        or found[topic].tables
        or (topic == "leaderboard" and tables.not_run(results))
    ]
