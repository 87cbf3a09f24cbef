"""Periods as consecutive integers, so that differences and lags can follow the calendar."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from harness.data.spellings import periods
from harness.data.spellings.periods import PER_YEAR
from harness.errors import InputError

_CYCLE = {"quarter": 4, "month": 12, "day": 7, "weekday": 5}
_THURSDAY = np.datetime64("1970-01-01")


@dataclass(frozen=True)
class Calendar:
    """Evenly spaced periods, numbered from the table's first. Its fields are plain JSON values."""

    unit: str  # year, quarter, month, day, weekday (Monday to Friday) or step
    start: int
    step: int = 1

    @classmethod
    def through(cls, unit: str, ordinals: np.ndarray) -> tuple["Calendar", np.ndarray]:
        """The coarsest calendar that holds these periods, and the number of each in it."""
        if unit == "day":
            unit, ordinals = _coarser_than_days(ordinals)
        if unit == "month" and (spacing := _spacing(ordinals)) % 3 == 0 and spacing:
            unit = "quarter" if spacing % 12 else "year"
            ordinals = ordinals // (12 // PER_YEAR[unit])
        start, step = int(ordinals.min()), _spacing(ordinals) or 1
        return cls(unit, start, step), (ordinals - start) // step

    @property
    def season(self) -> int:
        """Periods in a seasonal cycle; 1 where there is none."""
        if (self.unit, self.step) == ("day", 7):
            return 52
        cycle = _CYCLE.get(self.unit, 1)
        return 1 if cycle % self.step else cycle // self.step

    @property
    def spacing(self) -> str:
        """In words: 'every year', 'every 5 years'."""
        return f"every {self.unit}" if self.step == 1 else f"every {self.step} {self.unit}s"

    @property
    def per_year(self) -> float | None:
        """Periods in a year; None for steps, which have no length."""
        count = {**PER_YEAR, "day": 365.25, "weekday": 261}.get(self.unit)
        return count and count / self.step

    def end_of(self, label: object, dates: str | None = None) -> int:
        """As `index`, but a longer period stands for the last one within it.

        >>> Calendar("month", 2020 * 12).end_of(2020), Calendar("day", 0).end_of("1970Q1")
        (11, 89)
        """
        period = periods.parse(periods.spelt(label))
        within = PER_YEAR.get(period[0]) if period else None
        if not (period and within and within < (self.per_year or 0)):
            return int(self.index([label], dates)[0])
        month_after = np.datetime64((period[1] + 1) * 12 // within - 1970 * 12, "M")
        last = month_after.astype("datetime64[D]") - 1
        if self.unit == "weekday":
            last = np.busday_offset(last, 0, roll="backward")
        ordinal = self._ordinal("day", int(last.astype(int)))
        assert ordinal is not None
        return (ordinal - self.start) // self.step

    def index(self, labels: Iterable[object], dates: str | None = None) -> np.ndarray:
        """The number of each period, however it is spelt.

        >>> Calendar("quarter", 2020 * 4).index(["2020Q2", "2021年第一季度", "2020-09-30"]).tolist()
        [1, 4, 2]
        """
        given = list(labels)
        distinct = list(dict.fromkeys(given))
        texts = [periods.spelt(label) for label in distinct]
        parsed = [None] * len(texts) if self.unit == "step" else periods.parse_all(texts, dates)
        numbers = dict(zip(distinct, map(self._number, texts, parsed), strict=True))
        return np.array([numbers[label] for label in given], int)

    def label(self, index: int) -> int | str:
        """The period's name in results: 2021, '2021Q3', '2021-07' or '2021-07-15'."""
        ordinal = self.start + int(index) * self.step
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

    def _number(self, text: str, period: periods.Period | None) -> int:
        if self.unit == "step":
            ordinal = int(text) if re.fullmatch(r"-?\d{1,15}", text) else None
        else:
            ordinal = self._ordinal(*period) if period else None
        if ordinal is None or (ordinal - self.start) % self.step:
            raise InputError(
                f"{text!r} is not a period of this table, which has one {self.spacing}. "
                f"Write it like {self.label(0)} or {self.label(1)}."
            )
        return (ordinal - self.start) // self.step

    def _ordinal(self, unit: str, ordinal: int) -> int | None:
        """A date or a month stands for the month, quarter or year that holds it."""
        unit = unit.replace("week", "day")
        if unit == self.unit:
            return ordinal
        if (unit, self.unit) == ("day", "weekday") and np.is_busday(_THURSDAY + ordinal):
            return int(np.busday_count(_THURSDAY, _THURSDAY + ordinal))
        if unit in ("day", "month") and self.unit in PER_YEAR:
            month = int(periods.months_of([ordinal])[0]) if unit == "day" else ordinal
            return month // (12 // PER_YEAR[self.unit])
        return None


def _spacing(ordinals: np.ndarray) -> int:
    return int(np.gcd.reduce(ordinals - ordinals.min()))


def _coarser_than_days(days: np.ndarray) -> tuple[str, np.ndarray]:
    """Dates are months if no month has two of them, and weekdays if weekends are skipped."""
    months, spacing = periods.months_of(days), _spacing(days)
    distinct = np.unique(days)
    if len(np.unique(months)) == len(distinct) > 1:
        day_of_month = (_THURSDAY + days) - (_THURSDAY + days).astype("datetime64[M]")
        month_ends = (periods.months_of(days + 4) > months).all()  # or their last working days
        if month_ends or np.ptp(day_of_month.astype(int)) <= 3:
            return "month", months
    if spacing == 1 and np.ptp(days) > 7 and np.is_busday(_THURSDAY + distinct).all():
        return "weekday", np.busday_count(_THURSDAY, _THURSDAY + days)
    return "day", days
