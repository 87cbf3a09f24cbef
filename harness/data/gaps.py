"""Where a series is missing, and where it jumps. Both are for the reader; no model uses them."""

import numpy as np
import pandas as pd

from harness.data.calendar import Calendar
from harness.data.dataset import Dataset
from harness.data.ordering import Axes

_NOTICEABLE = 0.05  # in a smooth series even a small change is unusual
_UNUSUAL = 4  # robust standard deviations from the group's usual change


def missing_periods(frame: pd.DataFrame, axes: Axes, target: str | None) -> dict[str, list[str]]:
    """Runs of periods that have no row, and runs whose rows have no target."""
    assert axes.calendar
    numbers = axes.calendar.index(frame[axes.time])
    blank = frame[target].isna().to_numpy() if target else np.zeros(len(frame), bool)
    groups = frame.groupby(axes.group).indices if axes.group else {"": np.arange(len(frame))}
    calendar = np.arange(numbers.max() + 1)
    found: dict[str, list[str]] = {"No row": [], "No target": []}
    for name, rows in groups.items():
        absent = np.setdiff1d(calendar, numbers[rows])
        for spans, missing in zip(
            found.values(), (absent, numbers[rows][blank[rows]]), strict=True
        ):
            spans += [f"{name} {span}".strip() for span in _runs(missing, axes.calendar)]
    return {kind: spans for kind, spans in found.items() if spans}


def _runs(numbers: np.ndarray, calendar: Calendar) -> list[str]:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1) if len(numbers) else []
    return [calendar.span(run) for run in runs]


def jumps(dataset: Dataset) -> list[str]:
    """Changes of the target, from one period to the next, that are far outside its usual ones."""
    frame, y = dataset.frame, dataset.frame[dataset.target]
    holds_classes = dataset.classes and dataset.threshold is None
    if dataset.calendar is None or y.dtype != float or holds_classes:
        return []
    group = frame[dataset.group] if dataset.group else pd.Series("", frame.index)
    period = pd.Series(dataset.calendar.index(frame[dataset.time]))
    relative = y.min() > 0
    change = (np.log(y) if relative else y).diff()[(period.diff() == 1) & (group == group.shift())]
    usual = change.groupby([group, period % dataset.calendar.season]).transform("median")
    distance = (change - usual).abs()
    median, mean = (distance.groupby(group).transform(how) for how in ("median", "mean"))
    # Where most changes are the same the median is zero, and every other change would be a jump.
    score = distance / (1.4826 * median.where(median > 1e-6 * mean, mean))
    enough = change.groupby(group).transform("count") >= 6 * dataset.calendar.season
    unusual = score[
        enough & (score > _UNUSUAL) & (distance > (_NOTICEABLE if relative else 1e-9))
    ].sort_values(ascending=False)
    sizes = np.expm1(change).map("{:+.0%}".format) if relative else change.map("{:+g}".format)
    return [f"{group[at]} {frame[dataset.time][at]} ({sizes[at]})".strip() for at in unusual.index]
