"""Small questions about results that several parts of the report ask."""

import pandas as pd

from harness import results as stored
from harness.results import Results

LEAK_WARNING = "LEAKING: this evaluation flatters the models"


def leak_warning(results: Results) -> str:
    """The warning for every figure and table, if any score in the results leaks."""
    leaks = results.leaking or any(results.leaderboard.get("leaking", ()))
    return LEAK_WARNING if leaks else ""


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
    return results.run.get("task") == "classification"


def class_name(results: Results, label: object) -> str:
    """With a threshold, the classes 1 and 0 are named for what they mean."""
    threshold = results.run["dataset"].get("threshold")
    if threshold is None:
        return str(label)
    return f"{'≤' if str(label) == '1' else '>'} {threshold:g}"


def loss_name(results: Results) -> str:
    return "error rate" if classifies(results) else "MAE"


def target_title(results: Results) -> str:
    """The target with its unit, for an axis."""
    dataset = results.run["dataset"]
    target, unit = str(dataset["target"]), dataset.get("unit")
    return f"{target} ({unit})" if unit and unit not in target else target


def series_titles(results: Results, group: object) -> tuple[str, str]:
    """A time chart's heading and the title of its upright axis. A single series has group ""."""
    dataset = results.run["dataset"]
    target, unit = str(dataset["target"]), dataset.get("unit") or ""
    return (target, unit) if group == "" else (str(group), unit or target)


def largest_groups(frame: pd.DataFrame, column: str, count: int) -> list:
    """The groups with the greatest mean."""
    return list(frame.groupby("group")[column].mean().nlargest(count).index)


def portion(shown: int, total: int, which: str, things: str) -> str:
    """A sentence that owns up to what a figure leaves out, if anything.

    >>> portion(6, 31, "largest", "groups"), portion(6, 6, "largest", "groups")
    (' The 6 largest of 31 groups are shown.', '')
    """
    return f" The {shown:,} {which} of {total:,} {things} are shown." if shown < total else ""
