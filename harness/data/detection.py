"""The search for the time and the group, where the user has not named them.

A column that looks like time is used as time, or the search stops and asks. Shuffled folds
would let a model learn from the future of the rows on which it is scored.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from harness.data import time_column
from harness.data.calendar import EVEN, evenness, gaps
from harness.data.reading.table import row_codes
from harness.data.spellings import names, periods
from harness.data.spellings.names import is_called, mentions
from harness.data.time_column import Times, is_whole
from harness.errors import InputError
from harness.messages import Message

_SAMPLE = 24
_MOST_KEYS = 30
_WEEKDAYS = re.compile(r"(?i)(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day|\.)?|(星期|周).")
UNORDERED = "add --time none if the rows are unordered samples"


@dataclass
class Search:
    frame: pd.DataFrame
    taken: list[str]  # columns that have a role already
    known_keys: list[str]  # the group's columns, if the user named them
    may_group: bool
    dates: str | None
    cautions: list[str] = field(default_factory=list)

    # Time

    def obvious_time(self) -> str | None:
        """A column that is both named and filled like calendar periods; the finest, of several."""
        found = [x for x in self._named_periods() if self._is_dated(x) or self._is_yearly(x)]
        return max(found, key=lambda name: self.frame[name].nunique(), default=None)

    def time(self) -> str | None:
        """The obvious column, or else one whose values put every row in its place."""
        obvious = self.obvious_time()
        dated = [x for x in self.free() if self._is_dated(x) and not self._is_code(x)]
        if obvious:  # a column such as sale_date is finer than the year beside it
            finer = (x for x in dated if self._refines(x, obvious) and self._orders_rows(x))
            found = next(finer, None)
            return found if found and not self._orders_rows(obvious) else obvious
        candidates = list(dict.fromkeys([*dated, *self._named_periods(), *self._named_in_part()]))
        if found := next(filter(self._orders_rows, candidates), None):
            return found
        for question in self._questions(dated):
            raise InputError(question)
        self.cautions += [
            Message(
                "{name!r} looks like time, but it does not give each row a period of its own. The "
                "rows were shuffled, so the scores do not show how well a model predicts later "
                "rows.",
                name=name,
            )
            for name in candidates
            if is_called(name, names.YEAR_OR_DATE) or (name in dated and self._is_text(name))
        ]
        return None

    def free(self) -> list[str]:
        return [name for name in self.frame if name not in self.taken]

    def read(self, time: str) -> Times:
        """With its parts, unless the groups have whole periods already: in a yearly table of
        rivers, the month of the highest flood is a measurement."""
        others = [name for name in self.free() if name != time]
        times = time_column.read(self.frame, time, others, self.dates)
        period = pd.factorize(self.frame[time].ffill())[0]
        if not times.parts or period.max() < 2:
            return times
        labels = ([x] for x in self._labels([time, *times.parts]) if self._is_label(x))
        for keys in [self.known_keys] if self.known_keys else labels:
            series = series_of(self.frame, keys)
            with_parts = series_of(self.frame, [*keys, *times.parts])
            is_whole_period = series.max() < len(series) / 3 and not _clashes(period, series)
            if is_whole_period and with_parts.max() > series.max():
                return time_column.read(self.frame, time, [], self.dates)
        return times

    def _named_periods(self) -> list[str]:
        return [name for name in self.free() if is_called(name, names.PERIOD)]

    def _named_in_part(self) -> list[str]:
        """Columns such as trial_week or month_index."""
        found = (x for x in self.free() if mentions(x, f"{names.WHEN}|day|time"))
        return [x for x in found if not mentions(x, f"{names.FACT_DATE}|years|per|age|of")]

    def _is_text(self, name: str) -> bool:
        return bool(self.frame[name].dtype != float)

    def _is_code(self, name: str) -> bool:
        is_named = names.names_a_code(name) or is_called(name, names.SAMPLE)
        is_named |= is_called(name, names.SERIAL_NUMBER) and not self._is_text(name)
        return is_named and not mentions(name, f"{names.WHEN}|time")

    def _is_yearly(self, name: str) -> bool:
        """A year or a date for each row is a time series, even if its spelling is unknown."""
        column = self.frame[name]
        is_short = is_called(name, names.YEAR) and column.dtype == float and column.max() < 100
        if is_short and self._has_parts(name):  # 98 and 99, beside their months
            return True
        return is_called(name, names.YEAR_OR_DATE) and column.nunique() > max(1, 0.9 * len(column))

    def _is_dated(self, name: str) -> bool:
        """Whether most cells are calendar periods, and not all the same one."""
        column = self.frame[name]
        if column.dtype == float and not (column.min() >= 100 and column.max() >= 1000):
            return False
        column = time_column.as_dates(column).dropna()
        texts = [periods.spelt(cell) for cell in column.array[:: 1 + len(column) // _SAMPLE]]
        is_named = is_called(name, names.PERIOD)
        if column.dtype == float:
            texts = [periods.spelt(cell) for cell in column.unique()[:400]]
            has_decimals = any("." in text for text in texts)
            if has_decimals and not (is_named or _is_dense(column)):
                return False
        elif texts and len(texts[0]) <= 8:  # such as 07/21, which only the whole column explains
            texts = column.unique()[:2000].tolist()
        numbered = periods.numbering(texts) if texts else "month"
        if column.dtype == float and "yy" not in numbered and not (column >= 1500).mean() >= 0.5:
            return False
        if numbered == "month":
            count = sum(map(periods.is_period, texts))
        else:
            count = sum(map(bool, periods.parse_all(texts, "day-first", numbered)))
        if 2 * count <= len(texts):
            return False
        if len(set(texts)) > 1 or column.nunique() > 1 or len(self.frame) == 1:
            return True
        return len(column) == len(self.frame) and self._has_parts(name)

    def _has_parts(self, name: str) -> bool:
        try:
            return bool(self.read(name).parts)
        except InputError:
            return False

    def _refines(self, name: str, coarser: str) -> bool:
        column = self.frame[name]
        is_finer = column.nunique() > self.frame[coarser].nunique()
        return is_finer and self._is_text(name) and not mentions(name, names.FACT_DATE)

    def _orders_rows(self, name: str) -> bool:
        """Whether a doubtful column is a nearly unbroken run of periods, once in each group."""
        column = self.frame[name]
        try:
            times = self.read(name)
        except InputError:
            is_meant = column.is_unique and self._is_text(name) and self._is_dated(name)
            if is_meant and not (mentions(name, names.FACT_DATE) or self.obvious_time()):
                raise
            return False
        if self.known_keys:
            keys: list[str] | None = self.known_keys
        else:
            keys = self.keys(name, times) if self.may_group else []
        series = series_of(self.frame, keys or [])
        if _clashes(times.ordinals, series) > (0 if self.known_keys else len(column) / 10):
            return False
        calendar, numbers = times.on_calendar(series)
        count, span = len(pd.unique(numbers)), numbers.max() + 1
        if calendar.unit != "step" and (
            self._is_text(name) or times.parts or "yy" in times.numbered
        ):
            steps = gaps(numbers, series)
            is_regular = count >= span / 4 or (len(steps) > 4 and steps.max() <= 1.5 * steps.min())
            return bool(is_regular) and not (keys and mentions(name, names.FACT_DATE))
        # A measurement can pass for a count of periods.
        if count < max(5, 0.8 * span):
            return False
        if calendar.unit != "step":
            return calendar.unit != "year" or calendar.step == 1 or calendar.start >= 1900
        from_one = calendar.start in (0, 1) and calendar.step == 1
        if from_one or name == "T":  # T is a temperature, unless it counts from 0 or 1
            return from_one
        if keys and is_called(name, f"{names.TIME}|t"):  # minutes in an oven, say
            return calendar.step == 1
        return is_called(name, names.PERIOD) or (not keys and column.is_monotonic_increasing)

    def _questions(self, dated: list[str]) -> Iterator[str]:
        """Why the rows cannot be shuffled unasked, though no column could be used as time."""
        for name in self.free():
            column = self.frame[name].dropna()
            if column.nunique() < 3 or self._is_code(name) or mentions(name, names.FACT_DATE):
                continue
            if _cycles(name, column):
                yield (
                    f"{name!r} runs through the months in order, but no column gives their years. "
                    f"Add a column of years such as 2021, or {UNORDERED}."
                )
            elif name in dated and self._suggests_time(name, column):
                yield self._not_one_each(name)
            elif name not in dated and self._is_unreadable(name, column):
                cells = [periods.spelt(cell) for cell in column.unique()[:400]]
                yield (
                    f"{name!r} looks like time, but cells such as "
                    f"{min(cells, key=periods.is_period)[:60]!r} cannot be read as periods. Write "
                    f"them like 2021, 2021Q3, 2021-07, 2021-07-15 or 1, 2, 3, or {UNORDERED}."
                )
            elif column.dtype == float and _rises(name, column):
                yield self._not_one_each(name)
        parts = [x for x in self.free() if is_called(x, f"{names.YEAR}|{names.PART_OF_YEAR}")]
        distinct = len(self.frame[parts].drop_duplicates()) if parts else 0
        if len(parts) > 1 and distinct > max(11, 0.9 * len(self.frame)):
            yield (
                f"{' and '.join(map(repr, parts))} look like parts of a date, but they cannot be "
                f"joined into one. Add a column of dates or of 1, 2, 3, or {UNORDERED}."
            )

    def _suggests_time(self, name: str, column: pd.Series) -> bool:
        """Of periods that do not order the rows. Numbers such as 1990 may be measurements."""
        if self._is_text(name) or mentions(name, names.WHEN):
            return True
        in_order = column.is_monotonic_increasing or column.is_monotonic_decreasing
        dense = column.nunique() >= max(5, 0.8 * (np.ptp(column) + 1))
        return bool(in_order and dense and 1900 <= column.min() <= column.max() <= 2100)

    def _is_unreadable(self, name: str, column: pd.Series) -> bool:
        """Whether a column that was not read as periods is meant as them, and not as seasons."""
        distinct, is_named = column.drop_duplicates(), is_called(name, names.CALENDAR)
        if column.dtype == float:
            parts = f"{names.YEAR}|{names.QUARTER}|{names.MONTH}|{names.WEEK}"
            return is_called(name, parts) and len(distinct) > 4 and distinct.min() > 1900
        if is_named:
            with_years = len(distinct) > 4 and distinct.str.contains(r"\d\d").all()
            return with_years or len(distinct) > 0.9 * len(column)
        if mentions(name, names.CITATION) or distinct.iloc[:2000].str.contains("et al").any():
            return False
        years = distinct.iloc[:2000].str.extract(r"(?<!\d)((?:19|20)\d\d)(?!\d)")[0]
        if years.isna().any() or years.nunique() < 2 or len(years) < 6:
            return False
        # The same few words beside each of several years, as in 'Spring 2020' or '2008-2010'.
        rest = distinct.iloc[:2000].str.replace(r"(?<!\d)(19|20)\d\d(?!\d)", "", regex=True)
        return bool(rest.nunique() <= 53 and len(rest) >= 0.7 * years.nunique() * rest.nunique())

    def _not_one_each(self, name: str) -> str:
        column = self.frame[name]
        count, remedy = column.nunique(), ""
        try:
            if count == len(column) and self.read(name):
                remedy = f"Add --time {quoted(name)} to keep their order, or "
        except InputError:
            pass
        if count == len(column):
            fault = "its values are not evenly spaced periods"
        else:
            fault = f"its {count:,} values do not give each of the {len(column):,} rows a period"
        remedy = remedy or "Give each row its own period, such as 2021-07 or 1, 2, 3, or "
        return f"{name!r} looks like time, but {fault}. {remedy}{UNORDERED}."

    # Groups

    def keys(self, time: str, times: Times) -> list[str] | None:
        """The fewest columns that tell apart the rows of one period. Columns that very nearly do
        are taken too, so that the duplicates can be named."""
        period, distinct = pd.factorize(times.ordinals)
        candidates = self._labels([time, *times.parts])
        if len(distinct) == len(period):
            return self._dated_apart(times, candidates)
        rows, ranked = len(period), []
        for keys in (*([name] for name in candidates), *self._combined(period, candidates)):
            series = series_of(self.frame, keys, period)
            named = all(is_called(name, names.SERIES) for name in keys)
            labels = all(map(self._is_label, keys))
            count, clashes = series.max() + 1, _clashes(period, series)
            if clashes > (max(named, rows / 10) if labels else 0):
                continue
            # Unless its name vouches for it, a column must fill most of the panel that it implies.
            spread = len(distinct)
            if times.unit in ("day", "second") and labels:
                spread = len(pd.unique(times.on_calendar(series)[1]))
            most = rows - 1 if named else min(rows / 2, rows * (3 if labels else 1.3) / spread)
            if 1 < count <= most or (labels and count <= rows / 3 and _unbroken(times, series)):
                ranked.append((clashes, len(keys), not named, not labels, count, keys))
        return min(ranked, key=lambda rank: rank[:-1])[-1] if ranked else None

    def loose_key(self, time: str, times: Times) -> str | None:
        """A column that --group could name, though it is too doubtful to be taken unasked."""
        for name in (x for x in self.free() if x != time and self.frame[x].notna().all()):
            series = series_of(self.frame, [name])
            if series.max() < len(series) / 3 and not _clashes(times.ordinals, series):
                return name if evenness(times.on_calendar(series)[1], series) >= 0.5 else None
        return None

    def _is_label(self, name: str) -> bool:
        return self._is_text(name) or is_called(name, names.SERIES) or names.names_a_code(name)

    def _labels(self, time_columns: Sequence[str]) -> list[str]:
        """The columns that could be part of a group, the likeliest first."""
        found = []
        for name in self.free():
            column = self.frame[name]
            if name in time_columns or is_called(name, f"{names.PART_OF_YEAR}|{names.YEAR}"):
                continue
            if not (self._is_label(name) or is_whole(column.dropna().to_numpy()[:100])):
                continue
            distinct = column.dropna().unique()
            is_weekday = self._is_text(name) and all(map(_WEEKDAYS.fullmatch, distinct))
            if 1 < len(distinct) + column.hasnans < len(column) and not is_weekday:
                found.append(name)
        return sorted(found, key=lambda x: (not self._is_text(x), names.names_a_code(x)))

    def _combined(self, period: np.ndarray, candidates: list[str]) -> Iterator[list[str]]:
        """Sets of columns from which none can be left out: of labels, then of numbers too."""
        most = 3 * np.bincount(period).max()
        few = [name for name in candidates if self.frame[name].nunique() <= most][:_MOST_KEYS]
        for keys in dict.fromkeys((tuple(filter(self._is_label, few)), tuple(few))):
            kept = list(keys)
            fewest = _clashes(period, series_of(self.frame, kept, period))
            for name in reversed(keys) if len(keys) > 1 else ():
                rest = [key for key in kept if key != name]
                if _clashes(period, series_of(self.frame, rest, period)) <= fewest:
                    kept = rest
            if len(kept) > 1:
                yield [name for name in self.frame if name in kept]

    def _dated_apart(self, times: Times, candidates: list[str]) -> list[str] | None:
        """Series that never share a date, such as one shop on Mondays and one on Sundays."""
        if times.unit not in ("day", "second"):
            return None
        rows = len(times.ordinals)
        as_one = evenness(times.on_calendar()[1], np.zeros(rows, int))
        labels = [x for x in candidates if self._is_label(x) and self.frame[x].notna().all()]
        for keys in (*([name] for name in labels), *([labels] if len(labels) > 1 else [])):
            series = series_of(self.frame, keys)
            if series.max() >= rows / 4 or (
                as_one >= EVEN and not is_called(keys[0], names.SERIES)
            ):
                continue
            numbers = times.on_calendar(series)[1]
            if evenness(numbers, series) >= EVEN and len(pd.unique(numbers)) < 0.75 * rows:
                return keys
        return None


def series_of(
    frame: pd.DataFrame, keys: Sequence[str], period: np.ndarray | None = None
) -> np.ndarray:
    """A code for each row's combination of the keys. See `key_cells` for `period`."""
    return row_codes(key_cells(frame, keys, period))


def key_cells(
    frame: pd.DataFrame, keys: Sequence[str], period: np.ndarray | None = None
) -> pd.DataFrame:
    """The keys' cells. An empty one repeats the cell above it, as a merged cell does, unless
    several keys tell the rows of each period apart as they stand."""
    cells = frame[list(keys)]
    if not cells.isna().to_numpy().any():
        return cells
    stand = len(keys) > 1 and period is not None and not _clashes(period, row_codes(cells))
    return cells if stand else cells.ffill()


def _clashes(period: np.ndarray, series: np.ndarray) -> int:
    """The rows that repeat a period of their series."""
    return len(period) - len(pd.unique(period * (series.max() + 1) + series))


def _unbroken(times: Times, series: np.ndarray) -> bool:
    return evenness(times.on_calendar(series)[1], series) >= 0.95


def _is_dense(column: pd.Series) -> bool:
    """Whether numbers such as 2021.25 fall in each of several years equally often."""
    counts = np.unique(np.floor(column.unique()), return_counts=True)[1]
    fills = len(counts) > max(1, np.ptp(column) - 1) and 1800 <= column.min() < column.max() <= 2100
    return bool(fills and np.median(counts) in (2, 4, 12) and np.median(counts) == counts.max())


def _rises(name: str, column: pd.Series) -> bool:
    """Whether numbers rise from row to row, as a clock or a year with decimals does."""
    if not (len(column) >= 8 and column.is_unique and column.is_monotonic_increasing):
        return False
    steps = np.diff(column)
    as_years = 1800 <= column.min() < column.max() <= 2100 and steps.max() < 0.6
    is_named = (is_called(name, names.PERIOD) and name != "T") or mentions(name, "date|timestamp")
    return bool(is_named or (as_years and np.median(steps) < 1.3 * steps.min()))


def _cycles(name: str, column: pd.Series) -> bool:
    """Whether the rows run through the months in order."""
    if column.nunique() != 12 or (column.dtype == float and not is_called(name, names.MONTH)):
        return False
    if column.dtype != float:
        parts = {text: periods.part_of_year(text) or ("", 0) for text in column.unique()}
        column = column.map({text: x * (unit == "month") for text, (unit, x) in parts.items()})
    return bool((np.diff(column.to_numpy(float)) % 12 == 1).mean() >= 0.9)


def quoted(name: str) -> str:
    """A column's name as it is typed after an option."""
    return name if re.fullmatch(r"[\w.,-]+", name) else f'"{name}"'
