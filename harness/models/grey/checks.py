"""The two checks that grey-system studies report beside a fit."""

from typing import Any

import numpy as np

# The largest C and the smallest P of grades 1 (good) to 4 (poor)
GRADES = ((0.35, 0.95), (0.50, 0.80), (0.65, 0.70), (0.80, 0.60))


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
