"""Grey models that explain a series by its drivers."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from harness.errors import NotApplicable
from harness.models.equation import Equation
from harness.models.grey.base import (
    GreyModel,
    background,
    first_order_line,
    first_order_response,
    least_squares,
    least_squares_with_constant,
    restore,
)


@dataclass
class GM1N(GreyModel):
    """GM(1,N): y(k) = −a z(k) + Σ bᵢXᵢ(k), with the exponential response."""

    min_rows: ClassVar[int] = 4

    def _estimate(self, drivers: np.ndarray, series: np.ndarray) -> None:
        self.kept_ = _closest_drivers(drivers, series, most=len(series) - 3)
        totals = drivers[:, self.kept_].cumsum(axis=0)
        columns = np.column_stack([-background(series.cumsum()), totals[1:]])
        coefficients = least_squares(columns, series[1:])
        self.a_, self.b_ = coefficients[0], coefficients[1:]

    def _respond(self, drivers: np.ndarray) -> np.ndarray:
        forcing = drivers[:, self.kept_].cumsum(axis=0) @ self.b_
        return restore(first_order_response(self.series_[0], self.a_, forcing, len(drivers)))

    def equation(self) -> Equation:
        products, slopes = _products(self.kept_, self.b_)
        return Equation(
            {
                "forcing": f"previous(forcing) + {products}",
                "total": first_order_line(self.a_, "forcing"),
                "y": "total - previous(total)",
            },
            {"a": self.a_, **slopes, "first": self.series_[0]},
            {
                "forcing": self.drivers_[:, self.kept_].sum(axis=0) @ self.b_,
                "total": self.fitted_.sum(),
            },
        )


@dataclass
class GM0N(GreyModel):
    """GM(0,N): Y(k) = c + Σ bᵢXᵢ(k). Past the first, a value depends on its own row alone.

    That value has no intercept, as c cancels in the differences. `intercept` adds a driver of ones.
    """

    intercept: bool = False

    def _columns(self, drivers: np.ndarray) -> np.ndarray:
        kept = drivers[:, self.kept_]
        return np.column_stack([kept, np.ones(len(kept))]) if self.intercept else kept

    def _estimate(self, drivers: np.ndarray, series: np.ndarray) -> None:
        self.kept_ = _closest_drivers(drivers, series, most=len(series) - 2)
        totals = self._columns(drivers).cumsum(axis=0)
        self.b_, self.c_ = least_squares_with_constant(totals, series.cumsum())

    def _respond(self, drivers: np.ndarray) -> np.ndarray:
        values = self._columns(drivers) @ self.b_
        values[0] += self.c_
        return values

    def equation(self) -> Equation:
        products, slopes = _products(self.kept_, self.b_)
        constant = self.b_[-1] if self.intercept else 0.0
        return Equation({"y": f"intercept + {products}"}, {"intercept": constant, **slopes})


def _products(columns: np.ndarray, slopes: np.ndarray) -> tuple[str, dict[str, float]]:
    """Σ bᵢxᵢ as part of an equation, and its coefficients."""
    named = {f"b{column}": slopes[at] for at, column in enumerate(columns)}
    return " + ".join(f"b{column} * x{column}" for column in columns), named


def _closest_drivers(drivers: np.ndarray, series: np.ndarray, most: int) -> np.ndarray:
    """All the drivers or, if the rows cannot determine so many, those most correlated."""
    if not drivers.shape[1]:
        raise NotApplicable("needs at least one driver")
    centred = drivers - drivers.mean(axis=0)
    spread = np.linalg.norm(centred, axis=0)
    strength = np.abs((series - series.mean()) @ centred) / np.where(spread > 0, spread, np.inf)
    return np.sort(np.argsort(-strength, kind="stable")[:most])
