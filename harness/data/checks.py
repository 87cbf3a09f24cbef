"""Doubts about a table that would make good scores mean little. They warn and decide nothing."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from harness.data import columns
from harness.data.spellings import names as vocabulary

_SAMPLE = 1_000
_SAME = 0.99999  # trending series often reach 0.999; a change of unit, rounded, stays above this
_REMEDY = "Scores with it flatter; if it is not known before the target, leave it out with --drop."


def restatements(
    frame: pd.DataFrame,
    target: str,
    features: Sequence[str],
    classes: Sequence[object] | None,
    threshold: float | None,
) -> list[str]:
    """Features that are the target in another unit or under other labels, or that sum to it."""
    sample = frame.iloc[:: 1 + len(frame) // _SAMPLE]
    y = sample[target]
    numeric = [name for name in features if sample[name].dtype == float]
    found: list[str] = []
    if y.dtype == float and numeric:
        values, X = y.to_numpy(), sample[numeric].to_numpy()
        found += [name for name, x in zip(numeric, X.T, strict=True) if _is_rescaled(x, values)]
        if not found and (parts := _summands(X, values)):
            names = columns.listed(repr(numeric[at]) for at in parts)
            return [f"Added or subtracted, {names} restate the target. {_REMEDY}"]
    if classes is not None:
        labels = y if threshold is None else y.le(threshold).where(y.notna())
        found += [x for x in features if x not in found and _gives_away(sample[x], labels)]
    return [f"{name!r} restates the target, {target!r}. {_REMEDY}" for name in found]


def aggregates(frame: pd.DataFrame, group: str | None) -> list[str]:
    """Groups such as 全国 or Total, which exports list among the regions."""
    groups = frame[group].unique().tolist() if group else []
    return [
        f"The group {name!r} looks like a sum of the others, and its errors would outweigh theirs. "
        "Delete its rows, or score one group with --focus."
        for name in filter(re.compile(vocabulary.AGGREGATE, re.IGNORECASE).fullmatch, groups)
    ]


@np.errstate(all="ignore")
def _is_rescaled(x: np.ndarray, y: np.ndarray) -> bool:
    both = ~np.isnan(x + y)
    if both.sum() < 5:
        return False
    x, y = x[both], y[both]
    pairs = ((x, y), (x, np.log(y)), (np.log(x), y))
    return any(abs(_correlation(*pair)) > _SAME for pair in pairs)


def _correlation(x: np.ndarray, y: np.ndarray) -> float:
    x, y = x - x.mean(), y - y.mean()
    return x @ y / np.sqrt((x @ x) * (y @ y))


@np.errstate(all="ignore")
def _summands(X: np.ndarray, y: np.ndarray) -> list[int]:
    """The columns that give the target with coefficients of ±1, such as GDP's three sectors."""
    complete = ~np.isnan(X.sum(axis=1) + y)
    X, y = X[complete], y[complete]
    if len(y) < X.shape[1] + 3 or X.shape[1] > 100 or not np.isfinite(X.T @ X + y @ y).all():
        return []
    weights = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0].round()
    if np.abs(weights).max() != 1 or np.std(y - X @ weights) >= 1e-3 * np.std(y):
        return []
    return np.flatnonzero(weights).tolist()


def _gives_away(feature: pd.Series, labels: pd.Series) -> bool:
    """Whether the feature's values and the classes correspond one to one."""
    both = feature.notna() & labels.notna()
    values, classes = (pd.factorize(column[both])[0] for column in (feature, labels))
    return len(values) >= 10 and classes.any() and bool((values == classes).all())
