"""Doubts about a table that would make good scores mean little. They warn and decide nothing."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from harness.data.calendar import Calendar
from harness.data.dataset import Dataset
from harness.data.ordering import JOINT, Axes
from harness.data.spellings import names
from harness.messages import Message
from harness.numerics import correlations

_SAMPLE = 2_000  # rows
_MOST_COLUMNS = 100
_SAME = 0.99999  # trending series often reach 0.999; a change of unit, rounded, stays above this
_NEARLY = {False: 0.99, True: 0.998}  # the correlation of unordered rows, and of growth over time
_NAMESAKE = {False: 0.7, True: 0.98}  # the same, for a feature that is named after the target
_COLLINEAR = {False: 0.005, True: 0.0005}  # the share of a feature's variance that others leave
_NOTICEABLE = 0.05  # in a smooth series even a small change is unusual
_UNUSUAL = 4  # robust standard deviations from the group's usual change


@np.errstate(all="ignore")
def cautions(dataset: Dataset, trending: bool) -> list[Message]:
    """`trending` says that the rows follow time, even if the data set does not use it."""
    frame = dataset.frame
    numeric = [name for name in dataset.features if frame[name].dtype == float]
    rows = np.arange(0, len(frame), 1 + len(frame) // _SAMPLE)
    has_figures = frame[dataset.target].dtype == float
    values = frame[[*numeric, *[dataset.target] * has_figures]].to_numpy(float)
    levels, before = values[rows], None
    if trending:  # trends alone correlate, so changes are compared, within each group
        before = values[rows - 1]
        starts = frame[dataset.group].ne(frame[dataset.group].shift()) if dataset.group else None
        before[rows == 0 if starts is None else starts.to_numpy()[rows]] = np.nan
    found: list[Message] = []
    if has_figures and numeric:
        found += _restatements(dataset.target, numeric, levels, before)
    if dataset.classes:
        found += _given_away(dataset, frame.iloc[rows])
    count = len(numeric)
    found += _collinear(numeric, levels[:, :count], None if before is None else before[:, :count])
    return [*dict.fromkeys(found), *_aggregates(dataset)]


def _restates(name: str, target: str) -> Message:
    return Message(
        "{name!r} restates the target, {target!r}, so the scores will look too good. If it is not "
        "known before the target is, leave it out with --drop.",
        name=name,
        target=target,
    )


def _restatements(
    target: str, features: list[str], levels: np.ndarray, before: np.ndarray | None
) -> Iterator[Message]:
    """Features that are the target in another unit or on another basis, or that make it up."""
    X, y, over_time = levels[:, :-1], levels[:, -1], before is not None
    forms = ((X, y), (X, _log(y)), (_log(X), y))
    paired = (~np.isnan(X + y[:, None])).sum(axis=0)
    in_levels = np.max([np.abs(correlations(*form)) for form in forms], axis=0) * (paired >= 5)
    strength = in_levels * (paired >= 10)
    if before is not None:
        growth = np.where((levels <= 0).any(axis=0), levels - before, np.log(levels / before))
        in_growth = np.abs(correlations(growth[:, :-1], growth[:, -1]))
        strength = np.minimum(strength, in_growth)
    own = set(names.words_of(target))
    for at, name in enumerate(features):
        is_namesake = len(target) > 2 and own <= set(names.words_of(name))
        is_namesake &= not names.mentions(name, names.EARLIER)
        if in_levels[at] > _SAME:
            yield _restates(name, target)
        elif strength[at] > (_NAMESAKE if is_namesake else _NEARLY)[over_time]:
            yield Message(
                "{name!r} nearly restates the target, {target!r}: their correlation is {r:.3f}. If "
                "it is calculated from the target, or is not known before it, the scores will "
                "look too good. Leave it out with --drop.",
                name=name,
                target=target,
                r=float(in_levels[at]),
            )
    if in_levels.max() > _SAME:
        return
    if parts := _summands(X, y):
        yield Message(
            "Added or subtracted, {names} restate the target, so the scores will look too good. "
            "If they are not known before the target is, leave them out with --drop.",
            names=[repr(features[at]) for at in parts],
        )
    elif parts := _summands(_log(X), _log(y)):
        yield Message(
            "Multiplied or divided, {names} restate the target, so the scores will look too good. "
            "If they are not known before the target is, leave them out with --drop.",
            names=[repr(features[at]) for at in parts],
        )


def _log(values: np.ndarray) -> np.ndarray:
    """NaN throughout a column that is not all positive."""
    return np.log(np.where((values <= 0).any(axis=0), np.nan, values))


def _complete(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns that have few gaps, and the rows in which they have none."""
    usable = np.isfinite(X * X)
    kept = np.flatnonzero(usable.mean(axis=0) >= 0.8)[:_MOST_COLUMNS]
    return kept, usable[:, kept].all(axis=1)


def _summands(X: np.ndarray, y: np.ndarray) -> list[int]:
    """The columns that give the target with coefficients of ±1, such as GDP's three sectors."""
    X, y = X[np.isfinite(y * y)], y[np.isfinite(y * y)]
    if not len(y):
        return []
    kept, rows = _complete(X)
    X, y = X[rows][:, kept], y[rows]
    if len(y) < len(kept) + 3 or len(kept) < 2:
        return []
    weights = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=None)[0].round()
    if np.abs(weights).max() != 1 or np.std(y - X @ weights) >= 1e-3 * np.std(y):
        return []
    return kept[np.flatnonzero(weights)].tolist()


def _given_away(dataset: Dataset, frame: pd.DataFrame) -> Iterator[Message]:
    """Features whose values and the classes correspond one to one, in nearly every row."""
    y, threshold = frame[dataset.target], dataset.threshold
    labels = y if threshold is None else y.le(threshold).where(y.notna())
    for name in dataset.features:
        if frame[name].nunique() == labels.nunique() > 1:
            counts = pd.crosstab(frame[name], labels).to_numpy()
            if counts.sum() >= 10 and all(
                (counts.max(axis) >= 0.97 * counts.sum(axis)).all() for axis in (0, 1)
            ):
                yield _restates(name, dataset.target)


def _collinear(
    features: list[str], levels: np.ndarray, before: np.ndarray | None
) -> Iterator[Message]:
    """Small sets of features of which each follows from the others."""
    X, limit = levels if before is None else levels - before, _COLLINEAR[before is not None]
    if before is not None:  # exact curves, as of planned growth, are alike whatever they measure
        growth = pd.DataFrame(levels / before)
        X[:, (growth.std() < 0.05 * (growth - 1).abs().mean()).to_numpy()] = np.nan
    kept, rows = _complete(X)
    X = X[rows][:, kept]
    if len(X) < 10:
        return
    low, high = np.quantile(X, [0.01, 0.99], axis=0)
    X = X[((low - (high - low) <= X) & (high + (high - low) >= X) | (low == high)).all(axis=1)]
    spread = X.std(axis=0)
    varies = spread > 1e-9 * np.abs(X).max(axis=0)
    X, basis, sets = (X - X.mean(axis=0)) / spread, list[int](), []
    for at in np.flatnonzero(varies).tolist():
        needed = basis[-max(1, (len(X) - 6) // 2) :]
        if not needed or _unexplained(X, at, needed) > limit:
            basis.append(at)
            continue
        weights = np.abs(np.linalg.lstsq(X[:, needed], X[:, at], rcond=None)[0])
        for other in np.array(needed)[np.argsort(weights)]:
            rest = [column for column in needed if column != other]
            if rest and _unexplained(X, at, rest) <= limit:
                needed = rest
        if len(needed) <= (len(X) - 6) / 4:
            sets.append([*needed, at])
        if len(sets) == 3:
            break
    for found in sets:
        yield Message(
            "{names:8} are nearly collinear: each can be calculated from the rest. So the effect "
            "or importance of any one of them means little, and a new row must keep the same "
            "relation between them. To compare effects, leave one out with --drop.",
            names=[repr(features[kept[at]]) for at in found],
        )


def _unexplained(X: np.ndarray, at: int, others: list[int]) -> float:
    """The share of a column's variance that others leave, but for a typing error in a hundred."""
    A, y = np.c_[X[:, others], np.ones(len(X))], X[:, at]
    errors = np.abs(y - A @ np.linalg.lstsq(A, y, rcond=None)[0])
    rows = np.argsort(errors)[: len(y) - len(y) // 100]
    A, y = A[rows], y[rows]
    left = ((y - A @ np.linalg.lstsq(A, y, rcond=None)[0]) ** 2).sum() / (len(y) - A.shape[1])
    return float(left / y.var()) if y.var() > 1e-6 else 1.0


def _aggregates(dataset: Dataset) -> list[Message]:
    """Groups such as 全国 or Total, which exports list among the regions."""
    groups = dataset.frame[dataset.group].unique().tolist() if dataset.group else []
    is_sum = re.compile(names.AGGREGATE, re.IGNORECASE).fullmatch
    found = [repr(name) for name in groups if any(map(is_sum, name.split(JOINT)))]
    caution = Message(
        "The {names:group|groups} {names} {names:looks|look} like a sum of the others, so "
        "{names:its|their} errors will count for more than those of the others. Leave out those "
        "rows, or score one group with --focus.",
        names=found,
    )
    return [caution] if found else []


# What `inspect` shows besides. No model uses it.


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
