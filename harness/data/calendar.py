"""Periods as consecutive integers, so that differences and lags can follow the calendar."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from harness.data.spellings import periods
from harness.data.spellings.periods import DAY, PER_YEAR
from harness.errors import InputError

_CYCLE = {"half-year": 2, "quarter": 4, "month": 12, "day": 7, "weekday": 5, "second": DAY}
_LONGEST_SEASON = 288  # a day of five-minute periods
_USUAL_STEPS = {"day": (7, 14, 28), "second": (60, 300, 600, 900, 1800, 3600, 7200, 10800, 21600)}
_THURSDAY = np.datetime64("1970-01-01")
EVEN = 0.8  # the `evenness` from which periods count as evenly spaced


@dataclass(frozen=True)
class Calendar:
    """Periods numbered from the table's first. Saved models store its fields as JSON."""

    unit: str  # year, half-year, quarter, month, day, weekday (Monday to Friday), second or step
    start: int
    step: int = 1
    early: int | None = None  # if dates vary: a period begins this many units before its label
    uneven: tuple[int, ...] = ()  # periods that count as one step each; later ones follow `step`
    numbered: str = "month"  # what the last digits of 202103 count in this table
    year_start: int = 0  # of a fiscal year: see `time_column.first_part`

    def __post_init__(self) -> None:
        object.__setattr__(self, "uneven", tuple(self.uneven))

    @classmethod
    def through(
        cls, unit: str, ordinals: np.ndarray, series: np.ndarray | None = None
    ) -> tuple["Calendar", np.ndarray]:
        """The coarsest calendar that holds these periods, and the number of each in it. With
        `series`, a code for each row, the series may date one period differently."""
        series = np.zeros(len(ordinals), int) if series is None else series
        if unit == "second" and _keeps_apart(ordinals // DAY, ordinals, series):
            unit, ordinals = "day", ordinals // DAY
        if unit == "day":
            unit, ordinals = _coarser_than_days(ordinals, series)
        if unit == "month" and (spacing := _spacing(ordinals)) % 3 == 0 and spacing:
            unit = "quarter" if spacing % 12 else "year"
            ordinals = ordinals // (12 // PER_YEAR[unit])
        start, step = int(ordinals.min()), _spacing(ordinals) or 1
        exact = cls(unit, start, step), (ordinals - start) // step
        if unit in _USUAL_STEPS and evenness(exact[1], series) < 0.5:
            return next(_nearly_even(unit, ordinals, series), exact)
        return exact

    def in_order(self, numbers: np.ndarray) -> tuple["Calendar", np.ndarray]:
        """The calendar in which each of these periods directly follows the one before."""
        distinct, ranks = np.unique(numbers, return_inverse=True)
        ordinals, unit = self.start + distinct * self.step, self.unit
        if unit == "weekday":
            ordinals, unit = np.busday_offset(_THURSDAY, ordinals).astype(int), "day"
        step = int(np.median(np.diff(ordinals)))
        return Calendar(unit, int(ordinals[0]), step, uneven=ordinals.tolist()), ranks

    @property
    def season(self) -> int:
        """Periods in a seasonal cycle; 1 where there is none."""
        if self.uneven:
            return 1
        if (self.unit, self.step) == ("day", 7):
            return 52
        cycle = _CYCLE.get(self.unit, 1)
        return 1 if cycle % self.step or cycle > _LONGEST_SEASON * self.step else cycle // self.step

    @property
    def spacing(self) -> str:
        """In words: 'every year', 'every 5 years'."""
        unit, step = self.unit, self.step
        if unit == "second" and step % 60 == 0:
            unit, step = ("minute", step // 60) if step % 3600 else ("hour", step // 3600)
        return f"every {unit}" if step == 1 else f"every {step} {unit}s"

    @property
    def per_year(self) -> float | None:
        """Periods in a year; None for steps, which have no length."""
        count = {**PER_YEAR, "day": 365.25, "weekday": 261, "second": 365.25 * DAY}.get(self.unit)
        return count and count / self.step

    def end_of(self, label: object, dates: str | None = None) -> int:
        """As `index`, but a longer period stands for the last one within it.

        >>> Calendar("month", 2020 * 12).end_of(2020), Calendar("day", 0).end_of("1970Q1")
        (11, 89)
        """
        text = periods.spelt(label)
        period = self._parsed([text], dates)[0]
        if period is None or (last := self._last_day(period, text)) is None:
            return int(self.index([label], dates)[0])
        if self.unit == "weekday":
            last = int(np.busday_offset(_THURSDAY + last, 0, roll="backward").astype(int))
        ordinal = (last + 1) * DAY - 1 if self.unit == "second" else self._ordinal("day", last)
        assert ordinal is not None
        if self.uneven and ordinal <= self.uneven[-1]:
            return int(np.searchsorted(self.uneven, ordinal, "right")) - 1
        return self._last_known[0] + (ordinal - self._last_known[1]) // self.step

    def index(self, labels: Iterable[object], dates: str | None = None) -> np.ndarray:
        """The number of each period, however it is spelt.

        >>> Calendar("quarter", 2020 * 4).index(["2020Q2", "2021年第一季度", "2020-09-30"]).tolist()
        [1, 4, 2]
        """
        given = list(labels)
        distinct = list(dict.fromkeys(given))
        texts = [periods.spelt(label) for label in distinct]
        found = map(self._number, texts, self._parsed(texts, dates))
        numbers = dict(zip(distinct, found, strict=True))
        return np.array([numbers[label] for label in given], int)

    def label(self, index: int) -> int | str:
        """The period's name in results: 2021, '2021Q3', '2021-07' or '2021-07-15'."""
        if 0 <= index < len(self.uneven):
            ordinal = self.uneven[index]
        else:
            ordinal = self._last_known[1] + (int(index) - self._last_known[0]) * self.step
        if self.unit in ("year", "step"):
            return ordinal
        if self.unit == "weekday":
            return str(np.busday_offset(_THURSDAY, ordinal))
        return periods.name((self.unit, ordinal))

    def span(self, numbers: np.ndarray) -> str:
        """From the first of these periods to the last, in words.

        >>> years = Calendar("year", 2020)
        >>> years.span(np.array([0, 3])), years.span(np.array([1]))
        ('2020 to 2023', '2021')
        """
        return " to ".join(str(self.label(end)) for end in sorted({numbers.min(), numbers.max()}))

    @property
    def _last_known(self) -> tuple[int, int]:
        """The number and the ordinal of the period from which `step` counts."""
        return (len(self.uneven) - 1, self.uneven[-1]) if self.uneven else (0, self.start)

    def _parsed(self, texts: list[str], dates: str | None) -> list[periods.Period | None]:
        if self.unit == "step":
            return [None] * len(texts)
        earliest = int(str(self.label(0))[:4]) - 10
        if self.unit == "year":
            texts = [f"FY{x:0>2}" if x.isdigit() and len(x) <= 2 else x for x in texts]
        return periods.parse_all(texts, dates, self.numbered, earliest)

    def _last_day(self, period: periods.Period, text: str) -> int | None:
        """The day on which a period ends, if it is longer than this calendar's own."""
        unit, ordinal = period
        if unit in PER_YEAR and PER_YEAR[unit] < (self.per_year or 0):
            month_after = np.datetime64((ordinal + 1) * 12 // PER_YEAR[unit] - 1970 * 12, "M")
            return int(month_after.astype("datetime64[D]").astype(int)) - 1
        if unit == "week" and (self.per_year or 0) > 53:
            return ordinal + 6
        is_whole_day = unit == "day" and periods.time_of_day(text) is None
        return ordinal if is_whole_day and (self.unit == "second" or self.uneven) else None

    def _number(self, text: str, period: periods.Period | None) -> int:
        if self.unit == "step":
            found = re.fullmatch(r"(?:[^\d-]*|\D+-)(-?\d{1,15})\D*", text)
            ordinal = int(found[1]) if found else None
        elif self.unit == "second" and period and period[0] == "day":
            ordinal = period[1] * DAY + (periods.time_of_day(text) or 0)
        else:
            ordinal = self._ordinal(*period) if period else None
        if ordinal is None or (number := self._holding(ordinal)) is None:
            spacing = "uneven periods" if self.uneven else f"one {self.spacing}"
            raise InputError(
                f"{text!r} is not a period of this table, which has {spacing}. "
                f"Write it like {self.label(0)} or {self.label(1)}."
            )
        return number

    def _holding(self, ordinal: int) -> int | None:
        if self.uneven:
            number, last = self._last_known
            if ordinal > last:
                return number + max(1, round((ordinal - last) / self.step))
            at = int(np.searchsorted(self.uneven, ordinal))
            return at if self.uneven[at] == ordinal else None
        number, rest = divmod(ordinal - self.start + (self.early or 0), self.step)
        return None if rest and self.early is None else number

    def _ordinal(self, unit: str, ordinal: int) -> int | None:
        """A date or a month stands for the longer period that holds it, and a week for its date."""
        if unit == "week":
            unit, ordinal = "day", ordinal + (self.start - ordinal) % 7 * (self.step % 7 == 0)
        if unit == self.unit:
            return ordinal
        if (unit, self.unit) == ("day", "weekday") and np.is_busday(_THURSDAY + ordinal):
            return int(np.busday_count(_THURSDAY, _THURSDAY + ordinal))
        if unit in ("day", "month") and self.unit in PER_YEAR:
            month = int(periods.months_of([ordinal])[0]) if unit == "day" else ordinal
            return month // (12 // PER_YEAR[self.unit])
        return None


def gaps(numbers: np.ndarray, series: np.ndarray) -> np.ndarray:
    """The distance from each period to the next in its own series."""
    order = np.lexsort((numbers, series))
    steps = np.diff(numbers[order])
    return steps[(np.diff(series[order]) == 0) & (steps > 0)]


def evenness(numbers: np.ndarray, series: np.ndarray) -> float:
    """The share of periods that directly follow another of their series."""
    steps = gaps(numbers, series)
    return float((steps == 1).mean()) if len(steps) else 1.0


def _spacing(ordinals: np.ndarray) -> int:
    return int(np.gcd.reduce(ordinals - ordinals.min()))


def _keeps_apart(coarse: np.ndarray, fine: np.ndarray, series: np.ndarray) -> bool:
    """Whether longer periods still tell apart the rows of each series."""
    return len(gaps(coarse, series)) == len(gaps(fine, series))


def _coarser_than_days(days: np.ndarray, series: np.ndarray) -> tuple[str, np.ndarray]:
    """Dates are months if no month has two of them, and weekdays if weekends are skipped."""
    months, steps = periods.months_of(days), gaps(days, series)
    if np.ptp(months) and _keeps_apart(months, days, series):
        day_of_month = (_THURSDAY + days) - (_THURSDAY + days).astype("datetime64[M]")
        month_ends = (periods.months_of(days + 4) > months).all()  # or their last working days
        if month_ends or np.ptp(day_of_month.astype(int)) <= 3:
            return "month", months
        # One date in each month, quarter or year, on any day of it.
        for unit in ("year", "quarter", "month") if len(steps) >= 5 and np.ptp(steps) else ():
            coarse = months // (12 // PER_YEAR[unit])
            if _keeps_apart(coarse, days, series) and evenness(coarse, series) >= EVEN:
                return unit, coarse
    skips_weekends = _spacing(days) == 1 and np.is_busday(_THURSDAY + days).all()
    if skips_weekends and np.ptp(days) > 7 and (not len(steps) or np.median(steps) < 6):
        return "weekday", np.busday_count(_THURSDAY, _THURSDAY + days)
    return "day", days


def _nearly_even(
    unit: str, ordinals: np.ndarray, series: np.ndarray
) -> Iterator[tuple[Calendar, np.ndarray]]:
    """Calendars that fit if some dates move a little, as a Friday's does for a holiday."""
    steps = gaps(ordinals, series)
    usual = int(np.median(steps))
    near = [step for step in _USUAL_STEPS[unit] if abs(step - usual) <= step / 6]
    for step in dict.fromkeys([*near, usual]) if len(steps) >= 4 and usual >= 4 else ():
        offsets, counts = np.unique(ordinals % step, return_counts=True)
        label = int(offsets[counts.argmax()])
        first_rows, own = np.unique(series, return_index=True, return_inverse=True)[1:]
        moved = (ordinals - ordinals[first_rows][own]) % step
        if abs(np.exp(2j * np.pi * moved / step).mean()) < 0.5:  # the dates drift round the step
            continue
        free = np.diff(offsets, prepend=offsets[-1] - step)
        fits = []
        for at in np.argsort(-free, kind="stable")[:7]:  # a period begins where no date falls
            early = int(label - offsets[at] + (free[at] - 1) // 2) % step
            numbers = (ordinals - label + early) // step
            if _keeps_apart(numbers, ordinals, series) and evenness(numbers, series) >= EVEN:
                fits.append((np.ptp(numbers), early, numbers))
        if fits:
            _, early, numbers = min(fits, key=lambda fit: fit[0])
            first = int(numbers.min())
            yield Calendar(unit, label + first * step, step, early), numbers - first
