"""A data set as plain arrays, which is all that a worker needs of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

    from harness.data.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Table:
    """Rows are the cleaned table's, in any order. Classes and categories are codes; gaps NaN."""

    y: np.ndarray
    X: np.ndarray
    group: np.ndarray  # all 0 without a group column
    period: np.ndarray | None  # numbered along the calendar, from 0
    target: str
    features: tuple[str, ...]
    categories: tuple[tuple[str, ...] | None, ...]  # per feature; None for a number
    groups: tuple[str, ...]  # empty without a group column
    classes: tuple[str | int, ...]  # empty for regression
    signs: tuple[int, ...]
    season: int
    per_year: float | None
    observation: np.ndarray  # rows that share a number are copies or replicates of one another

    @classmethod
    def of(cls, dataset: "Dataset") -> "Table":
        frame, calendar = dataset.frame, dataset.calendar
        X = np.empty((len(frame), len(dataset.features)))
        categories: list[tuple[str, ...] | None] = []
        for at, name in enumerate(dataset.features):
            if frame[name].dtype.kind in "fiub":
                X[:, at], labels = frame[name].to_numpy(float), None
            else:
                X[:, at], labels = _codes(frame[name])
            categories.append(labels)
        group, groups = np.zeros(len(frame)), tuple[str, ...]()
        if dataset.group:
            group, groups = _codes(frame[dataset.group])
        return cls(
            y=_target(dataset),
            X=X,
            group=group.astype(int),
            period=calendar.index(frame[dataset.time]) if calendar and dataset.time else None,
            target=dataset.target,
            features=dataset.features,
            categories=tuple(categories),
            groups=groups,
            classes=dataset.classes or (),
            signs=tuple(dataset.signs.get(name, 0) for name in dataset.features),
            season=calendar.season if calendar else 1,
            per_year=calendar.per_year if calendar else None,
            observation=dataset.observations,
        )

    @property
    def periods(self) -> np.ndarray:
        """`period`, for code that is only reached over time."""
        assert self.period is not None
        return self.period

    @property
    def task(self) -> str:
        return "classification" if self.classes else "regression"

    @cached_property
    def class_rows(self) -> np.ndarray:
        """How many rows each class has; empty for regression."""
        codes = self.y[~np.isnan(self.y)].astype(int) if self.classes else np.array([], int)
        return np.bincount(codes, minlength=len(self.classes))

    @property
    def positive(self) -> int:
        """Of two classes, the code of the rarer; of the later one if they are equal."""
        return 0 if len(self.classes) == 2 and self.class_rows[0] < self.class_rows[1] else 1

    @cached_property
    def numeric(self) -> np.ndarray:
        """Which features are numbers."""
        return np.array([labels is None for labels in self.categories], bool)

    @cached_property
    def span(self) -> int:
        """The number of periods from the first to the last."""
        return int(self.periods.max()) + 1

    @cached_property
    def _grid(self) -> np.ndarray:
        grid = np.full((self.group.max() + 1, self.span), -1)
        grid[self.group, self.periods] = np.arange(len(self.y))
        return grid

    def at(self, values: np.ndarray, group: np.ndarray | int, period: np.ndarray) -> np.ndarray:
        """Per-row `values` by group and period; NaN where the calendar has no row."""
        inside = (period >= 0) & (period < self.span)
        rows = np.where(inside, self._grid[group, np.where(inside, period, 0)], -1)
        found = values[rows].astype(float)
        found[rows < 0] = np.nan
        return found

    def earlier(self, values: np.ndarray, rows: np.ndarray, steps: int) -> np.ndarray:
        """The values `steps` periods before each row, in the row's own group."""
        if steps == 0:
            return values[rows]
        return self.at(values, self.group[rows], self.periods[rows] - steps)

    def last_observed(self, rows: np.ndarray) -> np.ndarray:
        """Each group's latest period with a target among `rows`; -1 if it has none."""
        seen = rows[~np.isnan(self.y[rows])]
        last = np.full(self.group.max() + 1, -1)
        np.maximum.at(last, self.group[seen], self.periods[seen])
        return last


def _codes(column: "pd.Series") -> tuple[np.ndarray, tuple[str, ...]]:
    codes, labels = column.factorize(sort=True)
    return np.where(codes < 0, np.nan, codes), tuple(map(str, labels))


def _target(dataset: "Dataset") -> np.ndarray:
    column = dataset.frame[dataset.target]
    if dataset.classes is None:
        return column.to_numpy(float)
    if dataset.threshold is not None:
        values = column.to_numpy(float)
        return np.where(np.isnan(values), np.nan, values <= dataset.threshold)
    return column.map({label: code for code, label in enumerate(dataset.classes)}).to_numpy(float)
