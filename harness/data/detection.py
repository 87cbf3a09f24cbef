"""The search for a time column and a group column that nobody has named."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.data import time_column
from harness.data.spellings import names as vocabulary
from harness.data.spellings import periods
from harness.data.spellings.names import is_called
from harness.errors import InputError

_SAMPLE = 24


@dataclass
class Search:
    frame: pd.DataFrame
    taken: list[str]  # columns that have a role already
    known_group: str | None
    may_group: bool
    dates: str | None

    def obvious_time(self) -> str | None:
        """A column that is both named and filled like calendar periods; the finest, of several."""
        found = [x for x in self._named_periods() if self._is_dated(x) or self._is_yearly(x)]
        if len(found) > 1:
            return max(found, key=lambda name: self.frame[name].nunique())
        return found[0] if found else None

    def time(self, notes: list[str]) -> str | None:
        """The obvious column, or else one whose values put every row in its place."""
        found = self.obvious_time()
        if found is None:
            dated = [
                x for x in self._free() if self._is_dated(x) and not vocabulary.names_a_code(x)
            ]
            candidates = list(dict.fromkeys([*dated, *self._named_periods()]))
            found = next(filter(self._orders_rows, candidates), None)
            for name in filter(self._is_unreadable, () if found else self._named_periods()):
                cells = [periods.spelt(cell) for cell in self.frame[name].dropna().unique()]
                raise InputError(
                    f"{name!r} is named as a period, but cells such as "
                    f"{min(cells, key=periods.is_period)[:60]!r} cannot be read as one. Write them "
                    "like 2021, 2021Q3, 2021-07 or 2021-07-15, or add --time none if the rows are "
                    "unordered samples."
                )
            doubtful = [name for name in candidates if not found and self._suggests_time(name)]
            notes += [
                f"{name!r} does not give each row a period of its own, so the rows were taken as "
                "unordered samples; --time and --group say otherwise."
                for name in doubtful
            ]
        if found:
            notes.append(f"Took {found!r} as the time column; --time none says otherwise.")
        return found

    def group(self, time: str, numbers: np.ndarray) -> str | None:
        """Where periods repeat, the column that tells their rows apart. One that very nearly does
        is taken too, so that the duplicates can be named."""
        period, distinct = pd.factorize(numbers)
        rows, most_at_once = len(numbers), np.bincount(period).max()
        if most_at_once == 1:
            return None
        ranked: list[tuple[int, bool, bool, int, int, str]] = []
        for at, name in enumerate(self._free()):
            column = self.frame[name]
            named = is_called(name, vocabulary.REGION)
            labels = named or column.dtype != float or vocabulary.names_a_code(name)
            if name == time or not (labels or _whole(column.to_numpy()[:100])):
                continue
            codes, groups = pd.factorize(column.ffill())
            # Unless its name vouches for it, a column must fill most of the panel that it implies.
            largest = (
                rows - 1 if named else min(rows / 2, rows * (3 if labels else 1.3) / len(distinct))
            )
            if 1 < len(groups) <= largest:
                clashes = rows - len(pd.unique(period * (len(groups) + 1) + codes))
                if clashes <= (max(named, rows / 10) if labels else 0):
                    ranked.append(
                        (clashes, not named, column.dtype == float, len(groups), at, name)
                    )
        return min(ranked)[-1] if ranked else None

    def _free(self) -> list[str]:
        return [name for name in self.frame if name not in self.taken]

    def _named_periods(self) -> list[str]:
        return [name for name in self._free() if is_called(name, vocabulary.PERIOD)]

    def _suggests_time(self, name: str) -> bool:
        is_dated = self.frame[name].dtype != float and self._is_dated(name)
        return is_dated or is_called(name, vocabulary.YEAR_OR_DATE)

    def _is_unreadable(self, name: str) -> bool:
        """Whether a column that was not read as periods is meant as them, and not as seasons."""
        column = self.frame[name]
        distinct = column.dropna().drop_duplicates()
        each_row = len(distinct) > max(1, 0.9 * len(column))
        if column.dtype == float:  # such as 2014.25 or 20141
            named = is_called(name, f"{vocabulary.QUARTER}|{vocabulary.MONTH}")
            return named and len(distinct) > 4 and distinct.min() > 1900
        with_years = len(distinct) > 4 and distinct.str.contains(r"\d\d").all()
        return is_called(name, vocabulary.CALENDAR) and (each_row or with_years)

    def _is_yearly(self, name: str) -> bool:
        """A year or a date for each row is a time series, even if its spelling is unknown."""
        if not is_called(name, vocabulary.YEAR_OR_DATE):
            return False
        return self.frame[name].nunique() > max(1, 0.9 * len(self.frame))

    def _is_dated(self, name: str) -> bool:
        """Whether most cells are calendar periods, and not all the same one."""
        column = self.frame[name]
        sample = column.array[:: 1 + len(column) // _SAMPLE]
        if is_called(name, vocabulary.DATE):
            sample = time_column.as_dates(pd.Series(sample, name=name)).array
        texts = [periods.spelt(cell) for cell in sample if pd.notna(cell)]
        if column.dtype == float:
            texts = ["" if "." in text else text for text in texts]
        if 2 * sum(map(periods.is_period, filter(None, texts))) <= len(texts):
            return False
        varies = len(set(texts)) > 1 or column.nunique() > 1 or len(column) == 1
        return varies or time_column.with_part_of_year(self.frame, name) is not None

    def _orders_rows(self, name: str) -> bool:
        """Whether a doubtful column is a nearly unbroken run of periods, once in each group."""
        column = self.frame[name]
        if column.dtype == float:
            is_readable = _whole(column.to_numpy())
        else:
            is_readable = column.notna().all() and time_column.is_uniform(column.unique())
        if not is_readable:
            return False
        calendar, numbers = time_column.on_calendar(column, self.dates)
        count, span = len(pd.unique(numbers)), numbers.max() + 1
        if column.dtype == float:  # a measurement can pass for a count of periods
            usual_step = calendar.step == 1 or (calendar.unit == "year" and calendar.start >= 1900)
            counts = calendar.start in (0, 1) or is_called(name, vocabulary.YEAR)
            is_vouched = calendar.unit != "step" or (counts and is_called(name, vocabulary.PERIOD))
            if not (usual_step and is_vouched and count >= max(5, 0.8 * span)):
                return False
        if count < span / 4:
            return False
        if self.known_group:
            return not self.frame.duplicated([self.known_group, name]).any()
        return count == len(column) or (self.may_group and self.group(name, numbers) is not None)


def _whole(values: np.ndarray) -> bool:
    return bool(((values == values.round()) & (abs(values) < 1e15)).all())
