"""A window as a series model sees it: one group's raw levels, a row per calendar period."""

from dataclasses import dataclass

import numpy as np

from harness.protocol.window import Window


@dataclass(frozen=True)
class History:
    """Ends with the group's last observed target."""

    periods: np.ndarray
    X: np.ndarray
    y: np.ndarray
    cut: bool  # whether observations before a gap were left out


def driver_columns(window: Window) -> np.ndarray:
    """The features that a series model gets: the selected, numeric ones."""
    return window.kept[window.table.numeric[window.kept]]


def history_of(window: Window, group: int, gaps: bool) -> History:
    """With `gaps`, everything, NaN included; otherwise the latest unbroken run, drivers filled."""
    table = window.table
    seen = np.flatnonzero(~np.isnan(table.at(table.y, group, np.arange(table.span))))
    breaks = np.flatnonzero(np.diff(seen) > 1)
    cut = bool(len(breaks)) and not gaps
    periods = np.arange(seen[breaks[-1] + 1] if cut else seen[0], seen[-1] + 1)
    X = table.at(table.X, group, periods)[:, driver_columns(window)]
    return History(periods, X if gaps else bridged(X), table.at(table.y, group, periods), cut)


def bridged(X: np.ndarray) -> np.ndarray:
    """Fill gaps by straight lines, holding the ends; a column with no value at all is zero."""
    filled, at = X.copy(), np.arange(len(X))
    for column in np.flatnonzero(np.isnan(X).any(axis=0)):
        seen = ~np.isnan(X[:, column])
        filled[:, column] = np.interp(at, at[seen], X[seen, column]) if seen.any() else 0.0
    return filled


def carried_forward(last: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Fill each gap with the value before it, so that no period borrows from a later one."""
    filled = np.vstack([last, X])
    for step in range(1, len(filled)):
        filled[step] = np.where(np.isnan(filled[step]), filled[step - 1], filled[step])
    return filled[1:]
