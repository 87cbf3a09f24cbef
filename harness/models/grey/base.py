"""What all grey models share: the conditions on the series, the fitted values and the checks."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from harness.errors import NotApplicable
from harness.messages import Message

# A response has blown up once it passes this multiple of the series' peak, doubled per step ahead
BLOW_UP = 100
# The largest C and the smallest P of grades 1 (good) to 4 (poor)
GRADES = ((0.35, 0.95), (0.50, 0.80), (0.65, 0.70), (0.80, 0.60))


class GreyModel(ABC):
    """A subclass estimates its coefficients, and gives its response from the first period on."""

    min_rows: ClassVar[int] = 3

    @abstractmethod
    def _estimate(self, drivers: np.ndarray, series: np.ndarray) -> None: ...

    @abstractmethod
    def _respond(self, drivers: np.ndarray) -> np.ndarray:
        """A value for each row of `drivers`: the training periods, then any that follow."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        series = np.asarray(y, dtype=float)
        if len(series) < self.min_rows:
            raise NotApplicable(
                Message(
                    "needs {needed} periods in a row, and has {found}",
                    needed=self.min_rows,
                    found=len(series),
                )
            )
        if not (series > 0).all():
            raise NotApplicable(
                Message(
                    "grey models need positive values, and one is {value:g}", value=series.min()
                )
            )
        self.series_ = series
        self.drivers_ = np.asarray(X, dtype=float)
        self._estimate(self.drivers_, series)
        self.fitted_ = self._checked_response(self.drivers_)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """The next `len(X)` periods."""
        return self._checked_response(np.vstack([self.drivers_, X]))[len(self.series_) :]

    def explain(self) -> dict[str, list[dict[str, Any]]]:
        checks = class_ratio_check(self.series_) | posterior_check(self.series_, self.fitted_)
        return {"grey_checks": [{"periods": len(self.series_), **checks}]}

    def _checked_response(self, drivers: np.ndarray) -> np.ndarray:
        ahead = np.maximum(np.arange(1, len(drivers) + 1) - len(self.series_), 0)
        with np.errstate(all="ignore"):
            values = self._respond(drivers)
            sound = np.abs(values) / self.series_.max() < BLOW_UP * 2.0**ahead
        if not sound.all():
            period = int(sound.argmin()) + 1
            raise NotApplicable(
                Message(
                    "the curve fitted to {count} periods grows without limit at period {period}",
                    count=len(self.series_),
                    period=period,
                )
            )
        return values


def first_order_line(a: float, forcing: str) -> str:
    """`first_order_response` as a line of an equation, with the coefficients `a` and `first`."""
    if abs(a) < 1e-9:
        return f"first + ({forcing}) * (k - 1)"
    return f"(first - ({forcing}) / a) * exp(-a * (k - 1)) + ({forcing}) / a"


def least_squares(columns: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Coefficients without a constant. Columns are scaled, so that their units do not matter."""
    sizes = np.abs(columns).max(axis=0)
    sizes[sizes == 0] = 1
    return np.linalg.lstsq(columns / sizes, target)[0] / sizes


def least_squares_with_constant(
    columns: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, float]:
    """Coefficients and a constant. A flat target is left to the constant alone."""
    centre = columns.mean(axis=0)
    slopes = least_squares(columns - centre, target - target.mean())
    return slopes, float(target.mean() - centre @ slopes)


def background(total: np.ndarray) -> np.ndarray:
    """z(k) for k = 2..n: the mean of neighbouring accumulated values."""
    return (total[1:] + total[:-1]) / 2


def restore(total: np.ndarray) -> np.ndarray:
    """Undo a running sum."""
    return np.diff(total, prepend=0)


def first_order_response(
    start: float, a: float, forcing: float | np.ndarray, periods: int
) -> np.ndarray:
    """The solution of dX/dt + aX = forcing from X(0) = start, in a form that holds at a = 0."""
    t = np.arange(periods)
    return start * np.exp(-a * t) + forcing * (-np.expm1(-a * t) / a if a else t)


def class_ratios(series: np.ndarray) -> np.ndarray:
    return series[:-1] / series[1:]


def class_ratio_check(series: np.ndarray) -> dict[str, Any]:
    """Whether each value is near enough to the next for an exponential to suit the series."""
    ratios = class_ratios(series)
    bound = 2 / (len(series) + 1)
    return {
        "ratio_min": float(ratios.min()),
        "ratio_max": float(ratios.max()),
        "ratio_lower": float(np.exp(-bound)),
        "ratio_upper": float(np.exp(bound)),
        "ratio_passed": bool((np.abs(np.log(ratios)) < bound).all()),
    }


def posterior_check(series: np.ndarray, fitted: np.ndarray) -> dict[str, Any]:
    """The residuals' relative spread C, the share P of small ones, and the worse of their grades.

    Grade 5 means that the fit reaches none of the four. A constant series has no check.
    """
    if np.ptp(series) == 0:
        return {"c": None, "p": None, "grade": None}
    errors = (series - fitted) / series.std()
    c = float(errors.std())
    p = float((np.abs(errors - errors.mean()) < 0.6745).mean())
    missed = sum(c > most or p < least for most, least in GRADES)
    return {"c": c, "p": p, "grade": 1 + missed}
