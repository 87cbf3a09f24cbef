"""Small questions about results that the console, the report, figures and exports all ask."""

import pandas as pd

from harness import results as stored
from harness.messages import Message
from harness.outputs.language import say
from harness.protocol.metrics import Metric
from harness.results import Results

LEAK_WARNING = Message("LEAKING: these scores look better than they would be on new data")


def leak_warning(results: Results) -> str:
    """The warning for every figure and table, if any score in the results leaks."""
    leaks = results.leaking or any(results.leaderboard.get("leaking", ()))
    return LEAK_WARNING if leaks else ""


def title(results: Results) -> str:
    """The data set's, in the reader's language; or else what was predicted."""
    if results.command == "suite":
        count = len(results.studies)
        return say(Message("Comparison on {count} data {count:set|sets}", count=count))
    if results.title == "dataframe":
        return say(Message("Predicting {target}", target=results.run["dataset"]["target"]))
    return say(results.title)


def focus(results: Results) -> str:
    """Who is scored, if it is only one group."""
    group = results.run["protocol"]["focus"] if "protocol" in results.run else None
    words = Message(
        "Only {group} is scored. Other groups serve only as training rows.", group=group
    )
    return "" if group is None else words


def scored(results: Results) -> pd.DataFrame:
    """The leaderboard's rows that have a score, best first."""
    return stored.scored(results.leaderboard)


def ranked(results: Results, table: pd.DataFrame) -> list[str]:
    """The scored models that occur in a table, best first."""
    board = scored(results)
    if table.empty or board.empty:
        return []
    present = set(table["model"].unique())
    return [model for model in board["model"] if model in present]


def classifies(results: Results) -> bool:
    return results.run["task"] == "classification"


def class_name(results: Results, label: object) -> str:
    """With a threshold, the classes 1 and 0 are named for what they mean."""
    data = results.run["dataset"]
    if data["threshold"] is not None:
        return f"{'≤' if str(label).removesuffix('.0') == '1' else '>'} {data['threshold']:g}"
    return f"{data['target']} = {label}" if data["classes"] == [0, 1] else str(label)


def with_unit(quantity: str, unit: str | None) -> str:
    if not unit or f"({unit})" in quantity or f"（{unit}）" in quantity:
        return quantity
    return Message("{quantity} ({unit})", quantity=quantity, unit=say(unit))


def column_title(results: Results, column: str) -> str:
    """One of the user's columns with its unit, for an axis."""
    return with_unit(column, results.run["dataset"]["units"].get(column))


def target_title(results: Results) -> str:
    return column_title(results, results.run["dataset"]["target"])


def time_title(results: Results) -> str:
    return results.run["dataset"]["time"] or Message("Period")


def of_target(results: Results, quantity: str) -> Message:
    """A quantity that has the target's unit, such as an error."""
    return Message("{quantity} of {target}", quantity=quantity, target=target_title(results))


def metric_title(results: Results, metric: Metric | None = None, quantity: str = "") -> str:
    """A metric, or a `quantity` that is measured like it, with its unit."""
    metric = metric or results.metric
    quantity = quantity or metric.label
    if metric.unit != "target" or "dataset" not in results.run:
        return quantity
    return of_target(results, quantity)


def loss_name(results: Results) -> Message:
    """What tuners minimise: the metric, turned so that lower is better."""
    metric = results.metric
    if metric.name == "accuracy":
        return Message("error rate")
    return Message("1 − {metric}", metric=metric.label) if metric.higher_is_better else metric.label


def interval_name(results: Results) -> Message:
    """Of a forecast's interval."""
    return Message("{level:g}% interval", level=100 * results.run["settings"]["coverage"])
